package alchemist.internal.transfer

import java.nio.{ByteBuffer, DoubleBuffer}

import scala.util.control.NoStackTrace

import alchemist.internal.control.Dtype

/** How to read rows of type `T` as one matrix of doubles. Any method may throw `BadRow`. */
private[alchemist] trait RowFormat[-T] extends Serializable {

  /** Whether rows carry their positions. If not, they count in the order in which they come. */
  def indexed: Boolean = false

  /** Asked only if `indexed`. */
  def position(row: T): Long = throw new UnsupportedOperationException("rows have no positions")

  /** What a message calls the row at `position`. */
  def name(position: Long): String = s"row $position"

  def width(row: T): Int

  /** Appends the values in the columns from `from` up to `until`. */
  def copy(row: T, from: Int, until: Int, out: DoubleBuffer): Unit

  def isSparse(row: T): Boolean

  /** Asked only if `isSparse`. */
  def copyEntries(row: T, out: Entries): Unit
}

/** `problem` completes a sentence that starts with the row's name, such as "is null". */
private[alchemist] final case class BadRow(problem: String)
    extends Exception(problem)
    with NoStackTrace

/**
 * The sizes that a source declares, which its rows must bear out.
 *
 * @param fill whether the rows that an indexed source leaves out are stored, as zeros
 * @param fold the number of columns of the array, if the rows are strips of its rows
 * @param sparse as in `Layout`
 */
private[alchemist] final case class Declared(
    rows: Option[Long],
    columns: Option[Int],
    fill: Boolean = false,
    fold: Option[Int] = None,
    sparse: Option[Boolean] = None
)

private[transfer] object RowFormat {
  def layout[T](format: RowFormat[T], declared: Declared): Layout[T] = Layout[T](
    Vector(Target(Dtype.Float64, Vector(new WholeRow(format, declared.columns)), flat = false)),
    if (format.indexed) Labels.Positions[T](format.position, declared.fill, declared.fold)
    else Labels.Absent(),
    _ => true,
    declared.rows,
    declared.sparse
  )

  private final class WholeRow[T](format: RowFormat[T], override val declared: Option[Int])
      extends Field[T] {

    override def width(row: T): Int = {
      val width = format.width(row)
      if (width < 0) throw BadRow(s"has the negative size $width") else width
    }

    override def write(row: T, from: Int, until: Int, out: ByteBuffer): Unit = {
      format.copy(row, from, until, out.asDoubleBuffer())
      out.position(out.position() + 8 * (until - from))
    }

    override def isSparse(row: T): Boolean = format.isSparse(row)

    override def writeEntries(row: T, out: Entries): Unit = format.copyEntries(row, out)

    override def mismatch(width: Int, expected: Int): String =
      if (declared.isEmpty) s"has ${Field.values(width)}, but earlier rows have $expected"
      else s"has ${Field.values(width)}, but the matrix declares $expected columns"

    override def unmeasurable: String =
      "the matrix has no rows, so its number of columns is unknown; give it to its constructor"
  }
}
