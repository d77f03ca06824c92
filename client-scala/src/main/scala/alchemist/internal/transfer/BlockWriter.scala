package alchemist.internal.transfer

import java.nio.{ByteBuffer, ByteOrder}

import alchemist.internal.wire.{Json, Link}

/**
 * The next block of every target, side by side in `buffer` after their labels. A block is dense or
 * sparse as its first row is, unless the array is to be sparse. The server converts those that are
 * not as the array turns out to be.
 *
 * @param widths of the layout's fields, which every row must have
 */
private[transfer] final class BlockWriter[T](
    layout: Layout[T],
    widths: Array[Int],
    label: LabelWriter[T],
    handles: Vector[Long],
    buffer: ByteBuffer
) {
  private val fields = layout.fields.toArray
  private val columns = layout.columns(widths.toVector).toArray
  private val sizes = layout.targets.map(_.dtype.size)

  /** Target `t` has the fields from `firstField(t)` up to `firstField(t + 1)`. */
  private val firstField = layout.targets.scanLeft(0)(_ + _.fields.size).toArray

  // Of a sparse block, `regions` has only the ends of the rows.
  private val entries = Array.fill[Option[Entries]](columns.length)(None)
  private var rowBytes = Array.emptyLongArray
  private var regions = Array.empty[ByteBuffer]
  private var labels, spare = buffer
  private var capacity, count = 0

  /** For each target, how many of its rows have been sparse. */
  val sparseRows: Array[Long] = new Array[Long](columns.length)

  /** Starts a block that suits `row`. False if that row is too long for one: see `putAlone`. */
  def begin(row: T): Boolean = {
    for (t <- columns.indices) {
      val compresses = (layout.sparse.contains(true) || isSparse(row, t)) && columns(t).isValidInt
      entries(t) =
        if (compresses) entries(t).orElse(Some(new Entries(layout.targets(t).dtype))) else None
    }
    rowBytes = Array.tabulate(columns.length) { t =>
      if (entries(t).isDefined) 8L else columns(t) * sizes(t)
    }
    capacity = (Buffers.BlockBytes / (rowBytes.sum + label.size).max(1)).toInt
    buffer.clear()
    labels = region(label.size.toLong * capacity.max(1))
    regions = Array.tabulate(columns.length) { t =>
      region(rowBytes(t) * (if (entries(t).isDefined) capacity.max(1) else capacity))
    }
    spare = region(buffer.remaining.toLong)
    capacity > 0
  }

  /** Adds a row, with the current label. Tells whether the block has room for another. */
  def add(row: T): Boolean = {
    var hasRoom = true
    var t = 0
    while (t < columns.length) {
      checkWidths(row, t)
      if (entries(t).isDefined) hasRoom &= addEntries(row, t, entries(t).get)
      else if (capacity > 0) {
        var f = firstField(t)
        while (f < firstField(t + 1)) {
          fields(f).write(row, 0, widths(f), regions(t))
          f += 1
        }
      }
      if (isSparse(row, t)) sparseRows(t) += 1
      t += 1
    }
    label.append(labels)
    count += 1
    hasRoom && count < capacity && !label.isFull
  }

  /** Sends the rows that were added, if any, and gives their bytes. */
  def put(links: Seq[Link], last: Boolean): Long =
    putEach(links, last)((link, t) => link.write(regions(t).flip()))

  /** A row that is too long is a block by itself, and passes through in parts. */
  def putAlone(row: T, links: Seq[Link]): Long = {
    add(row)
    putEach(links, last = false) { (link, t) =>
      val step = spare.capacity / sizes(t)
      for (f <- firstField(t) until firstField(t + 1); from <- 0 until widths(f) by step) {
        fields(f).write(row, from, from + step.min(widths(f) - from), spare.clear())
        link.write(spare.flip())
      }
    }
  }

  /** Whether sparse vectors cover most of the target's columns. */
  private def isSparse(row: T, t: Int): Boolean = {
    var covered = 0L
    var f = firstField(t)
    while (f < firstField(t + 1)) {
      if (fields(f).isSparse(row)) covered += widths(f)
      f += 1
    }
    2 * covered > columns(t)
  }

  private def checkWidths(row: T, t: Int): Unit = {
    var f = firstField(t)
    while (f < firstField(t + 1)) {
      val width = fields(f).width(row)
      if (width != widths(f) && width != Field.Elastic) {
        throw BadRow(fields(f).mismatch(width, widths(f)))
      }
      f += 1
    }
  }

  private def addEntries(row: T, t: Int, out: Entries): Boolean = {
    var start = 0
    for (f <- firstField(t) until firstField(t + 1)) {
      out.append(fields(f), row, start, widths(f))
      start += widths(f)
    }
    regions(t).putLong(out.count.toLong)
    out.count < Entries.Full
  }

  private def putEach(links: Seq[Link], last: Boolean)(writeDense: (Link, Int) => Unit): Long = {
    var total = 0L
    for ((link, t) <- links.zipWithIndex) {
      val stored = entries(t).map(_.count)
      val bytes =
        count * (rowBytes(t) + label.size) + label.textBytes + (4L + sizes(t)) * stored.getOrElse(0)
      val size = Seq[(String, Any)]("rows" -> count, "columns" -> columns(t), "entries" -> stored)
      val end = Seq("last" -> last, "hold" -> last)
      link.send(Json.request("put", ("handle" -> handles(t)) +: (size ++ end): _*), bytes)
      entries(t).foreach(_.flush(link))
      if (stored.isDefined) link.write(regions(t).flip()) else writeDense(link, t)
      label.write(labels, link)
      total += bytes
    }
    (labels +: regions).foreach(_.clear())
    label.clear()
    count = 0
    total
  }

  private def region(bytes: Long): ByteBuffer = {
    val slice = buffer.slice().limit(bytes.toInt).slice().order(ByteOrder.LITTLE_ENDIAN)
    buffer.position(buffer.position() + bytes.toInt)
    slice
  }
}
