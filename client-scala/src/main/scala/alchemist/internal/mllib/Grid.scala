package alchemist.internal.mllib

import org.apache.spark.TaskContext
import org.apache.spark.mllib.linalg.Matrix
import org.apache.spark.mllib.linalg.distributed.{BlockMatrix, IndexedRow}

import alchemist.InputException

/**
 * A block matrix's sizes. A block may be smaller than its cell, and the rest is zero.
 *
 * A strip is one row of a cell. Strips are numbered along the rows of the whole matrix.
 */
private[mllib] final case class Grid(rows: Long, columns: Int, height: Int, width: Int) {
  val stripWidth: Int = width.min(columns)
  val across: Int = (columns - 1) / width + 1

  def stripCount: Long = rows * across

  /** Each strip of a block, with its number. A dense one is overwritten by the next. */
  def strips(cell: ((Int, Int), Matrix)): Iterator[IndexedRow] = {
    val ((i, j), block) = cell
    def refuse(problem: String) =
      throw new InputException(
        s"block ($i, $j) (partition ${TaskContext.getPartitionId()}) $problem"
      )
    if (block == null) refuse("is null")
    if (i < 0 || j < 0) refuse("has a negative index; indices count from 0")
    val (top, left) = (i.toLong * height, j.toLong * width)
    val size = s"is ${block.numRows} × ${block.numCols}"
    if (block.numRows > height || block.numCols > width) {
      refuse(s"$size, but the matrix declares blocks of $height × $width")
    }
    if (top + block.numRows > rows || left + block.numCols > columns) {
      refuse(s"$size, and so reaches beyond the $rows × $columns that the matrix declares")
    }
    if (block.numCols == 0) Iterator.empty
    else {
      // The first strip goes even if it is empty, so that a repeated block is found.
      MatrixRows.numbered(block, stripWidth).map { case (values, k) =>
        IndexedRow((top + k) * across + j, values)
      }
    }
  }

  def blockOf(strip: Long): String = s"block (${strip / across / height}, ${strip % across})"
}

private[mllib] object Grid {
  def of(matrix: BlockMatrix): Grid = {
    val (rows, columns) = (matrix.numRows(), matrix.numCols())
    if (!columns.isValidInt || !(BigInt(rows) * columns).isValidLong) {
      throw new InputException(s"a BlockMatrix of $rows × $columns is too large to send")
    }
    Grid(rows, columns.toInt, matrix.rowsPerBlock, matrix.colsPerBlock)
  }
}
