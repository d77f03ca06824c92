package alchemist.internal.transfer

import java.nio.{ByteBuffer, ByteOrder}

import alchemist.internal.control.Dtype
import alchemist.internal.wire.Link

/** The values and column numbers of a sparse block that is being filled. */
private[alchemist] final class Entries(dtype: Dtype) {
  import Entries._

  private var values = allocate(dtype.size * Stretch)
  private var columns = allocate(4 * Stretch)
  private val scratch = allocate(dtype.size * Stretch)
  private val isWhole = dtype == Dtype.Int64
  private var origin = 0

  def count: Int = columns.position() / 4

  /** `column` counts from the start of the field. Entries may be unsorted, and repeats add up. */
  def add(column: Int, value: Double): Unit = {
    addColumn(column)
    values.putDouble(value)
  }

  /** Appends a field that starts at the column `start`: of a dense one, all but its zeros. */
  private[transfer] def append[T](field: Field[T], row: T, start: Int, width: Int): Unit = {
    origin = start
    if (field.isSparse(row)) field.writeEntries(row, this)
    else {
      for (from <- 0 until width by Stretch) {
        val length = Stretch.min(width - from)
        field.write(row, from, from + length, scratch.clear())
        for (j <- 0 until length) if (!isZero(j)) {
          addColumn(from + j)
          values.put(scratch.array, j * dtype.size, dtype.size)
        }
      }
    }
  }

  /** Writes them all, and forgets them. */
  private[transfer] def flush(link: Link): Unit = for (part <- Seq(values, columns)) {
    link.write(part.flip())
    part.clear()
  }

  private def addColumn(column: Int): Unit = {
    if (!columns.hasRemaining) {
      if (count >= MostInBlock) throw BadRow(s"has more entries than the limit of $MostInBlock")
      values = allocate(2 * values.capacity).put(values.flip())
      columns = allocate(2 * columns.capacity).put(columns.flip())
    }
    columns.putInt(origin + column)
  }

  private def isZero(j: Int): Boolean =
    if (dtype.size == 1) scratch.get(j) == 0
    else if (dtype.size == 4) scratch.getFloat(4 * j) == 0
    else if (isWhole) scratch.getLong(8 * j) == 0
    else scratch.getDouble(8 * j) == 0
}

private[alchemist] object Entries {

  /** A block ends with the row that brings it to so many: its values then fill about 4 MiB. */
  private[transfer] val Full = 500000

  private val MostInBlock = 1 << 27
  private val Stretch = 1024

  private def allocate(bytes: Int) = ByteBuffer.allocate(bytes).order(ByteOrder.LITTLE_ENDIAN)
}
