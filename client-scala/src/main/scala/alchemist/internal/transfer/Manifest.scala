package alchemist.internal.transfer

import java.nio.charset.StandardCharsets.UTF_8

import scala.collection.mutable.ArrayBuffer

import com.fasterxml.jackson.databind.JsonNode

import alchemist.InputException
import alchemist.internal.wire.Json

/**
 * Adds up an upload's partitions, in order. Only here is it known which row of the whole matrix
 * is the first bad one, and what its number is.
 */
private[transfer] final class Manifest[T](layout: Layout[T]) {
  private val fields = layout.fields
  private val indexed = layout.labels.isInstanceOf[Labels.Positions[_]]
  private val accepted = ArrayBuffer.empty[Seq[String]]
  private val widths = fields.map(_.declared).toArray
  private val sparseRows = new Array[Long](layout.targets.size)
  private var read = 0L

  /** How many rows were kept before each partition, and in all. */
  private val starts = ArrayBuffer(0L)

  def add(staged: Staged): Unit = {
    for ((place, found) <- staged.first; (width, f) <- found.zipWithIndex) {
      if (width == Field.Elastic) throw new Field.WidthNeeded
      for (earlier <- widths(f) if earlier != width)
        refuse(place, fields(f).mismatch(width, earlier))
      widths(f) = Some(width)
    }
    for ((place, problem) <- staged.fault) refuse(place, problem)
    accepted ++= staged.receipts
    for ((count, target) <- staged.sparse.zipWithIndex) sparseRows(target) += count
    read += staged.read
    starts += starts.last + staged.kept
  }

  def receipts(target: Int): Seq[JsonNode] =
    accepted.flatMap(piece => Json.decode(piece(target).getBytes(UTF_8))).toVector

  /** Among sparse blocks, the rows and strips that are left out count as sparse. */
  def isSparse(target: Int): Boolean = layout.sparse.getOrElse {
    val all = layout.labels match {
      case Labels.Positions(_, fill, fold) if fill || fold.isDefined => layout.rows
      case _ => None
    }
    sparseRows(target) > 0 && 2 * (starts.last - sparseRows(target)) < all.getOrElse(starts.last)
  }

  /** As `commit` takes it. */
  def shape(target: Int): Seq[Option[Long]] = {
    for (expected <- layout.rows if !indexed && expected != read) {
      throw new InputException(s"the matrix declares $expected rows, but it has $read")
    }
    val known = fields.zip(widths).map { case (field, width) =>
      width.getOrElse(throw new InputException(field.unmeasurable))
    }
    if (layout.targets(target).flat) Seq(layout.rows)
    else Seq(layout.rows, Some(layout.columns(known)(target)))
  }

  /** Where the server's row `number` came from. If rows were left out, the numbers differ. */
  def origin(number: Long): String = {
    val partition = starts.lastIndexWhere(_ <= number)
    if (read == starts.last) s"row $number (partition $partition)" else s"partition $partition"
  }

  private def refuse(place: Place, problem: String): Nothing = {
    val partition = s"partition ${starts.size - 1}"
    val name = place.label match {
      case Some(index) if indexed => s"row $index ($partition)"
      case None if indexed => s"row ${place.offset} of $partition"
      case Some(key) => s"row ${read + place.offset} (key $key, $partition)"
      case None => s"row ${read + place.offset} ($partition)"
    }
    throw new InputException(s"$name $problem")
  }
}
