package alchemist.internal.transfer

import java.nio.ByteBuffer

import scala.collection.mutable
import scala.collection.mutable.ArrayBuffer

import alchemist.internal.wire.{Address, Endpoint, Json, Link, Links, Watch}

/** A row's place in its partition, and its index or key if it has told that. */
private[transfer] final case class Place(offset: Long, label: Option[String])

/**
 * What became of one partition.
 *
 * @param read how many rows it has, of which `kept` were sent
 * @param sparse for each target, how many of those were sparse; empty if none was sent
 * @param first the place of the first row kept, and the width of each of its fields
 * @param receipts in JSON: for each piece in order, one for each target
 * @param fault the row at which it stopped, and why
 */
private[transfer] final case class Staged(
    read: Long,
    kept: Long,
    sparse: Seq[Long],
    first: Option[(Place, Seq[Int])],
    receipts: Seq[Seq[String]],
    fault: Option[(Place, String)]
)

/**
 * Stages one partition's rows on the workers, in one pass, asking `route` for each piece. The
 * targets share one buffer, and each piece's worker, so their rows lie together. Until the last row
 * has gone, every piece ends with its link, so an attempt that fails or is killed leaves nothing.
 *
 * @param handles the workers' number for each target's upload
 */
private[transfer] final class Sender[T](
    source: Iterator[T],
    layout: Layout[T],
    handles: Vector[Long],
    watch: Watch,
    route: () => Endpoint
) {
  import Sender._

  private val fields = layout.fields.toArray
  private val widths = fields.map(_.declared.getOrElse(Field.Elastic))
  private val label = new LabelWriter(layout.labels, layout.rows)
  private val pieces = ArrayBuffer.empty[Seq[String]]

  // The source may overwrite `row` as soon as it is asked for another.
  private var row: T = _
  private var isPending = false
  private var read = 0L
  private var kept = 0L
  private var sparse = Vector.empty[Long]

  def stage(): Staged = {
    var first: Option[(Place, Seq[Int])] = None
    try {
      if (hasRow) {
        for (f <- fields.indices if widths(f) == Field.Elastic) widths(f) = fields(f).width(row)
        first = Some(place -> widths.toVector)
        if (!widths.contains(Field.Elastic)) Buffers.borrow(putAll)
      }
      Staged(read, kept, sparse, first, pieces.toVector, None)
    } catch {
      case BadRow(problem) => Staged(read, kept, Nil, first, Nil, Some(place -> problem))
    }
  }

  private def place = Place(read - 1, label.shown)

  /** Moves to the next row to send, unless `row` is still to be sent. */
  private def hasRow: Boolean = {
    while (!isPending && source.hasNext) {
      row = source.next()
      read += 1
      label.read(row)
      isPending = layout.keeps(row)
    }
    isPending
  }

  private def putAll(buffer: ByteBuffer): Unit = Links.lending(watch) { lend =>
    val blocks = new BlockWriter(layout, widths, label, handles, buffer)
    val held = mutable.Map.empty[Address, Seq[Link]]
    while (hasRow) {
      val worker = route()
      putPiece(blocks, held.getOrElseUpdate(worker.address, handles.map(_ => lend(worker))))
    }
    held.values.flatten.foreach(_.request(Json.request("keep")))
    sparse = blocks.sparseRows.toVector
  }

  /** Fills each block while the worker takes in the one before. */
  private def putPiece(blocks: BlockWriter[T], links: Seq[Link]): Unit = {
    var room = PieceBytes
    var last = false
    var unanswered = false
    while (!last) {
      if (room < Buffers.BlockBytes || !hasRow) {
        last = true
        blocks.put(links, last)
      } else if (blocks.begin(row)) {
        while (blocks.add(take()) && hasRow) {}
        last = room < 2L * Buffers.BlockBytes || !hasRow
        room -= blocks.put(links, last)
      } else room -= blocks.putAlone(take(), links)
      if (unanswered) links.foreach(_.receive())
      unanswered = true
    }
    pieces += links.map(_.receive().toString)
  }

  private def take(): T = {
    isPending = false
    kept += 1
    row
  }
}

private object Sender {
  private val PieceBytes = 64L << 20
}
