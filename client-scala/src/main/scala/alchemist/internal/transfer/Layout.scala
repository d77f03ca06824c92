package alchemist.internal.transfer

import java.nio.ByteBuffer

import alchemist.internal.control.Dtype

/**
 * How one pass over rows of type `T` makes arrays, which all get the same rows and labels. Any
 * function in it may throw `BadRow`. None may keep a row, since Spark reuses them.
 *
 * @param keeps false for a row to leave out
 * @param rows how many the source declares
 * @param sparse the storage; by default, that of most of a target's rows
 */
private[alchemist] final case class Layout[T](
    targets: Vector[Target[T]],
    labels: Labels[T],
    keeps: T => Boolean,
    rows: Option[Long],
    sparse: Option[Boolean]
) {
  def fields: Vector[Field[T]] = targets.flatMap(_.fields)

  /** The number of columns of each target, given the widths of `fields`. */
  def columns(widths: Seq[Int]): Vector[Long] = {
    val remaining = widths.iterator
    targets.map(_.fields.map(_ => remaining.next().toLong).sum)
  }
}

/** One array, whose rows are `fields` side by side. A `flat` one has one number a row. */
private[alchemist] final case class Target[T](dtype: Dtype, fields: Vector[Field[T]], flat: Boolean)

/** A stretch of each row, which must be as wide in all of them. */
private[alchemist] trait Field[T] extends Serializable {

  /** Its width, if that is known before any row is read. */
  def declared: Option[Int]

  /** May be `Field.Elastic`. */
  def width(row: T): Int

  /** Appends the values from `from` up to `until`, in the type of the target. */
  def write(row: T, from: Int, until: Int, out: ByteBuffer): Unit

  /** Whether this row has it as a sparse vector. Only a field of doubles may. */
  def isSparse(row: T): Boolean = false

  /** Asked only if `isSparse`. */
  def writeEntries(row: T, out: Entries): Unit = ()

  /** Completes a sentence that starts with the row's name. */
  def mismatch(width: Int, expected: Int): String

  /** The error for a source that has no row to take the width from. */
  def unmeasurable: String
}

private[alchemist] object Field {

  /** The width of a value that can take any. */
  val Elastic: Int = -1

  /** A partition starts with an elastic value, so the field must declare its width. */
  final class WidthNeeded extends Exception("a field must declare its width")

  def values(count: Int): String = if (count == 1) "1 value" else s"$count values"
}

/** What tells rows apart, besides their order. */
private[alchemist] sealed trait Labels[T] extends Serializable

private[alchemist] object Labels {
  final case class Absent[T]() extends Labels[T]

  /** `fill` and `fold` are as in `Declared`. */
  final case class Positions[T](of: T => Long, fill: Boolean, fold: Option[Int]) extends Labels[T]

  final case class IntegerKeys[T](name: String, of: T => Long) extends Labels[T]

  final case class StringKeys[T](name: String, utf8: T => Array[Byte]) extends Labels[T]
}
