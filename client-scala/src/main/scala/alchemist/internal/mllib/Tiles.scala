package alchemist.internal.mllib

import scala.collection.mutable

import org.apache.spark.mllib.linalg.{DenseMatrix, Matrix, SparseMatrix}
import org.apache.spark.rdd.RDD

import alchemist.InputException
import alchemist.internal.transfer.{Block, Lines}

/** Cuts a `rows` × `columns` matrix into the blocks of a `BlockMatrix`. */
private[mllib] final case class Tiles(rows: Long, columns: Long, height: Int, width: Int) {

  /** Some rows of a tile: their places in it, and their values, row by row. */
  private type Strip = (Array[Int], Array[Double])

  /** Some entries of a tile, row by row: their rows and columns in it, and their values. */
  private type Scatter = (Array[Int], Array[Int], Array[Double])

  private def refuse(problem: String) = throw new InputException(
    s"cannot cut a $rows × $columns matrix into blocks of $height × $width: $problem"
  )

  if (height < 1 || width < 1) refuse("rowsPerBlock and colsPerBlock must be at least 1")
  if (rows == 0 || columns == 0) refuse("a BlockMatrix cannot be empty")

  private val down = (rows - 1) / height + 1
  private val across = (columns - 1) / width + 1

  if (!down.isValidInt) refuse(s"a BlockMatrix has at most ${Int.MaxValue} rows of blocks")

  def checkDense(): Unit = if (!(heightOf(0).toLong * widthOf(0)).isValidInt) {
    refuse(s"a block holds at most ${Int.MaxValue} values")
  }

  /** Whether a task may hold a whole band: the tiles that lie side by side. */
  def bandIsSmall: Boolean = across == 1 || heightOf(0) * columns <= Tiles.LargestBand

  /** The tiles of whole bands, which come in order and with no row absent. */
  def ofBands(blocks: Iterator[Block]): Iterator[((Int, Int), Matrix)] = {
    var band = Vector.empty[DenseMatrix]
    blocks.flatMap { block =>
      val (from, until) = (block.position(0), block.position(0) + block.rows)
      ((from / height).toInt to ((until - 1) / height).toInt).iterator.flatMap { i =>
        val (top, bottom) = (i.toLong * height, i.toLong * height + heightOf(i))
        val (first, end) = (from.max(top), until.min(bottom))
        if (first == top) {
          band = Vector.tabulate(across.toInt)(j => DenseMatrix.zeros(heightOf(i), widthOf(j)))
        }
        for ((tile, j) <- band.zipWithIndex) {
          val start = (first - from).toInt * block.columns + j * width
          val target = Lines(tile.values, (first - top).toInt, tile.numRows)
          Lines(block.values, start, block.columns).transposeTo(
            target,
            (end - first).toInt,
            tile.numCols
          )
        }
        if (end < bottom) Nil
        else band.zipWithIndex.map { case (tile, j) => (i, j) -> (tile: Matrix) }
      }
    }
  }

  /** For any rows, by a shuffle. A tile whose rows are all absent is left out. */
  def shuffled(blocks: RDD[Block]): RDD[((Int, Int), Matrix)] =
    blocks.flatMap(cut).groupByKey(partitions(blocks)).map { case ((i, j), strips) =>
      (i, j) -> join(heightOf(i), widthOf(j), strips)
    }

  /** Sparse tiles of sparse blocks, by a shuffle. A tile with no entries is left out. */
  def sparse(blocks: RDD[Block]): RDD[((Int, Int), Matrix)] =
    blocks.flatMap(scatter).groupByKey(partitions(blocks)).map { case ((i, j), parts) =>
      val inOrder = parts.toArray.sortBy(_._1.head)
      val starts = new Array[Int](heightOf(i) + 1)
      for ((places, _, _) <- inOrder; k <- places.indices) starts(places(k) + 1) += 1
      for (row <- 0 until heightOf(i)) starts(row + 1) += starts(row)
      val (places, values) =
        (Array.concat(inOrder.toSeq.map(_._2): _*), Array.concat(inOrder.toSeq.map(_._3): _*))
      (i, j) -> new SparseMatrix(heightOf(i), widthOf(j), starts, places, values, true)
    }

  private def partitions(blocks: RDD[Block]) =
    (down * across).min(blocks.getNumPartitions.toLong).toInt

  private def scatter(block: Block): Iterator[((Int, Int), Scatter)] = {
    val rowOf = new Array[Int](block.values.length)
    val members = mutable.LongMap.empty[mutable.ArrayBuilder.ofInt]
    for (row <- 0 until block.rows; k <- block.rowStart(row) until block.rowStart(row + 1)) {
      rowOf(k) = (block.position(row) % height).toInt
      val tile = block.position(row) / height * across + block.column(k) / width
      members.getOrElseUpdate(tile, new mutable.ArrayBuilder.ofInt) += k
    }
    members.iterator.map { case (tile, builder) =>
      val entries = builder.result()
      val part =
        (entries.map(rowOf), entries.map(block.column(_) % width), entries.map(block.values))
      ((tile / across).toInt, (tile % across).toInt) -> part
    }
  }

  private def heightOf(i: Int) = (rows - i.toLong * height).min(height.toLong).toInt

  private def widthOf(j: Int) = (columns - j.toLong * width).min(width.toLong).toInt

  private def cut(block: Block): Iterator[((Int, Int), Strip)] = for {
    (i, members) <- Array.range(0, block.rows).groupBy(block.position(_) / height).iterator
    places = members.map(row => (block.position(row) % height).toInt)
    j <- Iterator.range(0, across.toInt)
  } yield {
    val count = widthOf(j)
    val values = new Array[Double](members.length * count)
    for (k <- members.indices) {
      val start = members(k) * block.columns + j * width
      System.arraycopy(block.values, start, values, k * count, count)
    }
    (i.toInt, j) -> (places -> values)
  }

  /** By columns, as MLlib's own blocks are. */
  private def join(m: Int, n: Int, strips: Iterable[Strip]): Matrix = {
    val tile = new Array[Double](m * n)
    for ((places, values) <- strips; j <- 0 until n) {
      var k = 0
      while (k < places.length) {
        tile(j * m + places(k)) = values(k * n + j)
        k += 1
      }
    }
    new DenseMatrix(m, n, tile)
  }
}

private[mllib] object Tiles {

  /** In values: as many as the largest partition of a result has. */
  private val LargestBand = 16L << 20
}
