package alchemist.internal.transfer

import java.nio.ByteBuffer

import alchemist.internal.control.{ContextRef, Description, Dtype, Label}
import alchemist.internal.wire.{Link, Watch}
import alchemist.{AlchemistException, InputException, OutOfMemoryException}

/** Reads an array's stored rows from the workers that hold them. */
private[transfer] final class Fetcher(
    context: ContextRef,
    array: Description,
    label: Option[Label],
    watch: Watch
) {
  import Fetcher._

  private val columns = checkedColumns(array)
  private val dtype = Dtype.named(array.dtype)
  private val hasTextKeys = array.keys.exists(_.isText)
  private val parts = Seq(
    "sparse" -> array.hasSparseRows,
    "indices" -> array.hasAbsentRows,
    "keys" -> array.keys.isDefined
  )
  private var location = Location.find(context, array.id, label, watch)

  /** Fetches a block or a few at a time, and holds no link or buffer in between. */
  def blocks(from: Long, until: Long): Iterator[Block] = {
    val keyBytes = if (hasTextKeys) TextKeyAllowance else 0
    if (array.hasSparseRows) {
      val step =
        (Buffers.BlockBytes / (array.bytes / array.storedRows.max(1) + keyBytes).max(1)).max(1)
      var start = from
      Iterator.continually(start).takeWhile(_ < until).flatMap { first =>
        val found = following(sparseBlocks(first, step.min(until - first), _))
        start += found.map(_.rows).sum
        found
      }
    } else {
      val step = (Buffers.BlockBytes / (8L * columns.max(1) + keyBytes)).max(1)
      Iterator.iterate(from)(_ + step).takeWhile(_ < until).map { start =>
        following(denseBlock(start, step.min(until - start).toInt, _))
      }
    }
  }

  private def denseBlock(start: Long, rows: Int, buffer: ByteBuffer): Block = {
    val block = allocate(start, rows, None)
    var done = 0
    while (done < rows) {
      location.get(start + done, rows.toLong - done, parts, watch) { (link, count) =>
        val end = done + count
        while (done < end) {
          val more = link.receive().path("rows").asInt
          readFrame(link, buffer, block, done, more)
          done += more
        }
      }
    }
    block
  }

  /** A block for each frame. It stops early where rows are much longer than their mean. */
  private def sparseBlocks(start: Long, rows: Long, buffer: ByteBuffer): Seq[Block] =
    location.get(start, rows, parts, watch) { (link, count) =>
      var found = Vector.empty[Block]
      var done, entries = 0L
      while (done < count && entries < MostEntries) {
        val frame = link.receive()
        val block =
          allocate(start + done, frame.path("rows").asInt, Some(frame.path("entries").asInt))
        readFrame(link, buffer, block, 0, block.rows)
        found :+= block
        done += block.rows
        entries += block.values.length
      }
      if (done < count) link.close()
      found
    }

  /** Repeats `read` if the rows have moved meanwhile. */
  private def following[T](read: ByteBuffer => T): T =
    try Buffers.borrow(read)
    catch {
      case error: AlchemistException if error.isInstanceOf[InputException] || label.isDefined =>
        val before = location
        location = Location.find(context, array.id, label, watch)
        if (location.isSameAs(before)) throw error
        following(read)
    }

  private def allocate(start: Long, rows: Int, entries: Option[Int]): Block = {
    def longs(wanted: Boolean) = if (wanted) Some(new Array[Long](rows)) else None
    new Block(
      start,
      rows,
      columns,
      new Array[Double](entries.getOrElse(rows * columns)),
      entries.map(count => Pattern(new Array[Int](rows + 1), new Array[Int](count))),
      integers = longs(dtype == Dtype.Int64 && columns == 1 && entries.isEmpty),
      positions = longs(array.hasAbsentRows),
      integerKeys = longs(array.keys.isDefined && !hasTextKeys),
      textKeys = if (hasTextKeys) Some(new Texts(rows)) else None
    )
  }

  /** Reads the payload of a frame of `rows` rows into `block`, from row `first` on. */
  private def readFrame(
      link: Link,
      buffer: ByteBuffer,
      block: Block,
      first: Int,
      rows: Int
  ): Unit = {
    def inParts(from: Int, count: Int, size: Int)(take: (Int, Int) => Unit): Unit =
      for (done <- 0 until count by PartBytes / size) {
        val part = (count - done).min(PartBytes / size)
        link.read(buffer.clear().limit(part * size)).flip()
        take(from + done, part)
      }
    val stored = if (block.pattern.isDefined) block.values.length else rows * columns
    inParts(first * columns, stored, dtype.size) { (from, count) =>
      block.integers.foreach(buffer.asLongBuffer.get(_, from, count))
      widen(dtype, buffer, block.values, from, count)
    }
    for (pattern <- block.pattern) {
      inParts(0, stored, 4)(buffer.asIntBuffer.get(pattern.columns, _, _))
      inParts(1, rows, 8) { (from, count) =>
        for (i <- from until from + count) pattern.starts(i) = buffer.getLong().toInt
      }
    }
    for (numbers <- Seq(block.positions, block.integerKeys).flatten)
      inParts(first, rows, 8)(buffer.asLongBuffer.get(numbers, _, _))
    for (keys <- block.textKeys) {
      inParts(first, rows, 4) { (from, count) =>
        for (i <- from until from + count) keys.reserve(i, buffer.getInt())
      }
      val origin = keys.start(first)
      inParts(origin, keys.start(first + rows) - origin, 1)(buffer.get(keys.utf8, _, _))
    }
  }
}

private[transfer] object Fetcher {

  /** The longest array that every JVM can make. */
  val MaxLength: Int = Int.MaxValue - 8

  /** Small enough to be still in the core's cache when it is copied to the heap. */
  private val PartBytes = 256 << 10

  /** The entries of a sparse array that a task takes at once, give or take a frame. */
  private val MostEntries = 2 << 20

  /** The bytes that a block allows for each string key, whose length is not known ahead. */
  private val TextKeyAllowance = 256

  def checkedColumns(array: Description): Int = {
    if (array.columns > MaxLength) {
      throw new OutOfMemoryException(
        s"rows of ${array.columns} values are too long for the JVM, which allows $MaxLength"
      )
    }
    array.columns.toInt
  }

  private def widen(
      dtype: Dtype,
      in: ByteBuffer,
      out: Array[Double],
      from: Int,
      count: Int
  ): Unit = {
    val places = from until from + count
    dtype match {
      case Dtype.Float64 => in.asDoubleBuffer.get(out, from, count)
      case Dtype.Float32 => for (i <- places) out(i) = in.getFloat().toDouble
      case Dtype.Int64 => for (i <- places) out(i) = in.getLong().toDouble
      case _ => for (i <- places) out(i) = if (in.get() == 0) 0 else 1
    }
  }
}
