package alchemist.internal.mllib

import java.nio.DoubleBuffer

import org.apache.spark.mllib.linalg.distributed.IndexedRow
import org.apache.spark.mllib.linalg.{DenseVector, SparseVector, Vector}
import org.apache.spark.sql.catalyst.expressions.XXH64
import org.apache.spark.unsafe.Platform

import alchemist.internal.transfer.{BadRow, Entries, RowFormat, RowIdentity}

/** Reads MLlib's vectors as rows. */
private[mllib] object VectorRows extends RowFormat[Vector] {
  private val zeros = new Array[Double](1024)

  override def width(row: Vector): Int = if (row == null) throw BadRow("is null") else row.size

  override def copy(row: Vector, from: Int, until: Int, out: DoubleBuffer): Unit = row match {
    case dense: DenseVector => out.put(dense.values, from, until - from)
    case sparse: SparseVector =>
      val origin = out.position() - from
      for (start <- from until until by zeros.length) {
        out.put(zeros, 0, zeros.length.min(until - start))
      }
      for (k <- sparse.indices.indices) {
        val j = column(sparse, k)
        if (j >= from && j < until) out.put(origin + j, out.get(origin + j) + sparse.values(k))
      }
  }

  override def isSparse(row: Vector): Boolean = row.isInstanceOf[SparseVector]

  override def copyEntries(row: Vector, out: Entries): Unit = {
    val sparse = row.asInstanceOf[SparseVector]
    for (k <- sparse.indices.indices) out.add(column(sparse, k), sparse.values(k))
  }

  /** MLlib's constructor lets through entries that are unsorted, repeated or out of range. */
  private def column(row: SparseVector, k: Int): Int = {
    val j = row.indices(k)
    if (j >= 0 && j < row.size) j
    else throw BadRow(s"has an entry in column $j, but its size is ${row.size}")
  }
}

private[mllib] class IndexedRows extends RowFormat[IndexedRow] {
  override def indexed: Boolean = true

  override def position(row: IndexedRow): Long =
    if (row == null) throw BadRow("is null") else row.index

  override def width(row: IndexedRow): Int = VectorRows.width(row.vector)

  override def copy(row: IndexedRow, from: Int, until: Int, out: DoubleBuffer): Unit =
    VectorRows.copy(row.vector, from, until, out)

  override def isSparse(row: IndexedRow): Boolean = VectorRows.isSparse(row.vector)

  override def copyEntries(row: IndexedRow, out: Entries): Unit =
    VectorRows.copyEntries(row.vector, out)
}

private[mllib] final class Strips(grid: Grid) extends IndexedRows {
  override def name(position: Long): String = grid.blockOf(position)
}

private[mllib] object VectorIdentity extends RowIdentity[Vector] {
  override def hash(row: Vector): Long = row match {
    case dense: DenseVector => hash(dense.values, 0L)
    case sparse: SparseVector =>
      hash(sparse.values, sparse.indices.foldLeft(1L)((seed, j) => XXH64.hashInt(j, seed)))
    case _ => 0
  }

  override def copy(row: Vector): Vector = if (row == null) null else row.copy

  private def hash(values: Array[Double], seed: Long): Long =
    XXH64.hashUnsafeWords(
      values,
      Platform.DOUBLE_ARRAY_OFFSET.toLong,
      8 * values.length.min(1 << 27),
      seed
    )
}
