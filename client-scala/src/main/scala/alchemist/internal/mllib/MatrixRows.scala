package alchemist.internal.mllib

import scala.collection.mutable.ArrayBuilder

import org.apache.spark.mllib.linalg._

import alchemist.InputException
import alchemist.internal.transfer.Lines

/** Reads a local matrix by rows. MLlib's `rowIter` misses the cache at every value. */
private[mllib] object MatrixRows {

  /** A band of rows has at most so many values, to stay in a core's cache, or else one row. */
  private val BandValues = 32 << 10

  /** Each row, with zeros up to `width`. A dense one is overwritten by the next. */
  def apply(matrix: Matrix, width: Int): Iterator[Vector] = matrix match {
    case dense: DenseMatrix =>
      val row = new DenseVector(new Array[Double](width))
      starts(dense).map { case (values, start) =>
        System.arraycopy(values, start, row.values, 0, dense.numCols)
        row
      }
    case sparse: SparseMatrix =>
      val rows = byRows(sparse)
      Iterator.tabulate(rows.numRows)(row(rows, _, width))
  }

  /** As `apply`, with the number of each row, but less the empty sparse ones after the first. */
  def numbered(matrix: Matrix, width: Int): Iterator[(Vector, Int)] = matrix match {
    case sparse: SparseMatrix =>
      val rows = byRows(sparse)
      val wanted = new ArrayBuilder.ofInt
      for (i <- 0 until rows.numRows)
        if (i == 0 || rows.colPtrs(i) < rows.colPtrs(i + 1)) wanted += i
      wanted.result().iterator.map(i => row(rows, i, width) -> i)
    case _ => apply(matrix, width).zipWithIndex
  }

  private def row(rows: SparseMatrix, i: Int, width: Int): Vector = {
    val (from, until) = (rows.colPtrs(i), rows.colPtrs(i + 1))
    new SparseVector(width, rows.rowIndices.slice(from, until), rows.values.slice(from, until))
  }

  /** The same matrix, stored by rows. MLlib's constructor leaves the places unchecked. */
  private def byRows(matrix: SparseMatrix): SparseMatrix = {
    val (pointers, places) = (matrix.colPtrs, matrix.rowIndices)
    val (axis, size) =
      if (matrix.isTransposed) "column" -> matrix.numCols else "row" -> matrix.numRows
    def refuse(problem: String) = throw new InputException(
      s"a sparse matrix $problem; build it again"
    )
    for (j <- 1 until pointers.length) {
      if (pointers(j) < pointers(j - 1) || pointers(0) != 0)
        refuse("has colPtrs that do not ascend from 0")
    }
    for (k <- places.indices) {
      if (places(k) < 0 || places(k) >= size)
        refuse(s"has an entry in $axis ${places(k)}, but $size ${axis}s")
    }
    if (matrix.isTransposed) matrix
    else {
      val starts = new Array[Int](size + 1)
      for (k <- places.indices) starts(places(k) + 1) += 1
      for (i <- 0 until size) starts(i + 1) += starts(i)
      val (next, columns, values) =
        (starts.clone, new Array[Int](places.length), new Array[Double](places.length))
      for (j <- 0 until matrix.numCols; k <- pointers(j) until pointers(j + 1)) {
        columns(next(places(k))) = j
        values(next(places(k))) = matrix.values(k)
        next(places(k)) += 1
      }
      new SparseMatrix(size, matrix.numCols, starts, columns, values, true)
    }
  }

  /** For each row, an array in which its values follow each other, and where they start. */
  private def starts(matrix: DenseMatrix): Iterator[(Array[Double], Int)] = {
    val (rows, columns) = (matrix.numRows, matrix.numCols)
    if (matrix.isTransposed) Iterator.tabulate(rows)(i => matrix.values -> i * columns)
    else {
      val height = (BandValues / columns.max(1)).min(rows).max(1)
      val band = new Array[Double](height * columns)
      Iterator.tabulate(rows) { i =>
        if (i % height == 0) {
          Lines(matrix.values, i, rows).transposeTo(
            Lines(band, 0, columns),
            columns,
            height.min(rows - i)
          )
        }
        band -> i % height * columns
      }
    }
  }
}
