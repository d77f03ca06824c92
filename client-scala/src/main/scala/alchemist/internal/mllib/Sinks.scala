package alchemist.internal.mllib

import org.apache.spark.SparkContext
import org.apache.spark.mllib.linalg.distributed._
import org.apache.spark.mllib.linalg.{DenseMatrix, Matrix, Vector, Vectors}

import alchemist.internal.control.Fetchable
import alchemist.internal.transfer.{Download, LocalCopy}

/** Fetches arrays as MLlib's types. Spark keeps blocks, and makes rows of them when asked. */
private[alchemist] object Sinks {

  def indexedRowMatrix(
      sc: SparkContext,
      array: Fetchable,
      streaming: Boolean
  ): IndexedRowMatrix = {
    val rows = Download.distributed(sc, array, streaming).flatMap { block =>
      Iterator.tabulate(block.rows)(i => IndexedRow(block.position(i), block.row(i)))
    }
    new IndexedRowMatrix(rows, array.description.rows, array.description.columns.toInt)
  }

  def rowMatrix(sc: SparkContext, array: Fetchable, streaming: Boolean): RowMatrix = {
    val rows = Download.distributed(sc, array, streaming).flatMap { block =>
      Iterator.tabulate(block.rows)(block.row)
    }
    new RowMatrix(rows, array.description.storedRows, array.description.columns.toInt)
  }

  def blockMatrix(
      sc: SparkContext,
      array: Fetchable,
      height: Int,
      width: Int,
      streaming: Boolean
  ): BlockMatrix = {
    val tiles = Tiles(array.description.rows, array.description.columns, height, width)
    if (!array.description.hasSparseRows) tiles.checkDense()
    val blocks =
      if (array.description.hasSparseRows) Download.reshaped(sc, array, streaming)(tiles.sparse)
      else if (array.description.hasAbsentRows || !tiles.bandIsSmall) {
        Download.reshaped(sc, array, streaming)(tiles.shuffled)
      } else Download.reshaped(sc, array, streaming, band = height)(_.mapPartitions(tiles.ofBands))
    new BlockMatrix(blocks, height, width, tiles.rows, tiles.columns)
  }

  def coordinateMatrix(sc: SparkContext, array: Fetchable, streaming: Boolean): CoordinateMatrix =
    nonzeros(sc, array, streaming)(_ => 0)

  def aboveDiagonal(sc: SparkContext, square: Fetchable): CoordinateMatrix =
    nonzeros(sc, square, streaming = false)(_.toInt + 1)

  def matrix(sc: SparkContext, array: Fetchable, transposed: Boolean): Matrix =
    if (!array.description.hasSparseRows) denseMatrix(sc, array, transposed)
    else {
      val matrix = LocalCopy.sparse(sc, array)
      if (transposed) matrix.transpose else matrix
    }

  def denseMatrix(sc: SparkContext, array: Fetchable, transposed: Boolean): Matrix = {
    val values = LocalCopy.dense(sc, array, byColumns = !transposed)
    val (rows, columns) = (array.description.rows.toInt, array.description.columns.toInt)
    if (transposed) new DenseMatrix(columns, rows, values)
    else new DenseMatrix(rows, columns, values)
  }

  /** Every value, row by row. */
  def vector(sc: SparkContext, array: Fetchable): Vector =
    Vectors.dense(LocalCopy.dense(sc, array, byColumns = false))

  /** The entries that are not zero, in each row from the column that `first` gives for it. */
  private def nonzeros(sc: SparkContext, array: Fetchable, streaming: Boolean)(
      first: Long => Int
  ): CoordinateMatrix = {
    val entries = Download.distributed(sc, array, streaming).flatMap { block =>
      Iterator.range(0, block.rows).flatMap { i =>
        val row = block.position(i)
        Iterator
          .range(block.rowStart(i), block.rowStart(i + 1))
          .filter(k => block.values(k) != 0 && block.column(k) >= first(row))
          .map(k => MatrixEntry(row, block.column(k).toLong, block.values(k)))
      }
    }
    new CoordinateMatrix(entries, array.description.rows, array.description.columns)
  }
}
