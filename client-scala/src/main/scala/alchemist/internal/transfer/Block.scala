package alchemist.internal.transfer

import java.util.Arrays

import org.apache.spark.mllib.linalg.{DenseVector, SparseVector, Vector}

/**
 * Consecutive stored rows, row by row, from number `start`.
 *
 * @param pattern the places of `values`, if the block is sparse
 * @param integers the exact values of a single column of int64, which `values` may round
 * @param positions left out when no row is absent, as each row's number is then its position
 */
private[alchemist] final class Block(
    start: Long,
    val rows: Int,
    val columns: Int,
    val values: Array[Double],
    val pattern: Option[Pattern],
    val integers: Option[Array[Long]],
    val positions: Option[Array[Long]],
    val integerKeys: Option[Array[Long]],
    val textKeys: Option[Texts]
) extends Serializable {

  def position(i: Int): Long = positions.fold(start + i)(_(i))

  /** Visits the first row and the length of each run of consecutive positions. */
  def foreachRun(visit: (Int, Int) => Unit): Unit = {
    var first = 0
    for (i <- 1 to rows if i == rows || position(i) != position(i - 1) + 1) {
      visit(first, i - first)
      first = i
    }
  }

  /** Where row `i` starts in `values`, and the one before it ends. */
  def rowStart(i: Int): Int = if (pattern.isEmpty) i * columns else pattern.get.starts(i)

  /** The column of `values(k)`. */
  def column(k: Int): Int = if (pattern.isEmpty) k % columns else pattern.get.columns(k)

  def row(i: Int): Vector = {
    val (from, until) = (rowStart(i), rowStart(i + 1))
    val stored = Arrays.copyOfRange(values, from, until)
    pattern.fold[Vector](new DenseVector(stored)) { places =>
      new SparseVector(columns, Arrays.copyOfRange(places.columns, from, until), stored)
    }
  }
}

/** Compressed sparse rows: `starts` has one more entry than there are rows. */
private[alchemist] final case class Pattern(starts: Array[Int], columns: Array[Int])

/** Strings end to end, so that a cached block is a few objects. */
private[alchemist] final class Texts(count: Int) extends Serializable {
  private val starts = new Array[Int](count + 1)
  private var bytes = Array.emptyByteArray

  def utf8: Array[Byte] = bytes

  /** Where string `i` starts in `utf8`, and the one before it ends. */
  def start(i: Int): Int = starts(i)

  /** Makes room for string `i`, after all those before it. */
  private[transfer] def reserve(i: Int, length: Int): Unit = {
    val end = Math.addExact(starts(i), length)
    starts(i + 1) = end
    if (end > bytes.length) bytes = Arrays.copyOf(bytes, end.max(bytes.length / 2 * 3))
  }
}
