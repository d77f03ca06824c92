package alchemist.programs

import scala.util.Random

import org.apache.spark.mllib.linalg.distributed._
import org.apache.spark.mllib.linalg.{Matrix, Vector, Vectors}

/**
 * Relative errors of results, measured in Spark without the server. Each identity is applied to
 * a random vector, which costs one pass over each matrix, and is disturbed by any wrong entry.
 */
object Residuals {

  /** Numbers the rows in partition order. */
  def numbered(a: RowMatrix): IndexedRowMatrix =
    new IndexedRowMatrix(a.rows.zipWithIndex().map { case (row, i) => IndexedRow(i, row) })

  /** Of C = A. */
  def copy(a: IndexedRowMatrix, c: IndexedRowMatrix): Double = {
    val x = probe(a.numCols())
    distance(times(c, x), times(a, x))
  }

  /** Of C = A B. */
  def product(a: IndexedRowMatrix, b: IndexedRowMatrix, c: IndexedRowMatrix): Double = {
    val x = probe(b.numCols())
    distance(times(c, x), times(a, times(b, x)))
  }

  def product(a: BlockMatrix, b: BlockMatrix, c: BlockMatrix): Double = {
    val x = probe(b.numCols())
    distance(times(c, x), times(a, times(b, x)))
  }

  /** Of A = Q R. */
  def qr(a: IndexedRowMatrix, q: IndexedRowMatrix, r: Matrix): Double = {
    val x = probe(a.numCols())
    distance(times(q, r.multiply(x)), times(a, x))
  }

  /** The worse of A V = U Σ and Aᵀ U = V Σ. */
  def svd(a: IndexedRowMatrix, u: IndexedRowMatrix, s: Vector, v: Matrix): Double = {
    val x = probe(s.size.toLong)
    val scaled = Vectors.dense(Array.tabulate(s.size)(j => s(j) * x(j)))
    val left = distance(times(a, v.multiply(x)), times(u, scaled))
    left.max(distance(transposeTimes(a, times(u, x)), v.multiply(scaled)))
  }

  /** Of Qᵀ Q = I. */
  def orthonormality(q: IndexedRowMatrix): Double = {
    val x = probe(q.numCols())
    distance(transposeTimes(q, times(q, x)), x)
  }

  def distance(found: Vector, expected: Vector): Double =
    Math.sqrt(Vectors.sqdist(found, expected)) / Vectors.norm(expected, 2)

  private def probe(size: Long): Vector = {
    val random = new Random(0)
    Vectors.dense(Array.fill(size.toInt)(random.nextGaussian()))
  }

  private def times(a: IndexedRowMatrix, x: Vector): Vector = {
    val y = new Array[Double](a.numRows().toInt)
    for ((i, value) <- a.rows.map(row => (row.index, row.vector.dot(x))).collect())
      y(i.toInt) += value
    Vectors.dense(y)
  }

  private def times(a: BlockMatrix, x: Vector): Vector = {
    val (height, width, y) = (a.rowsPerBlock, a.colsPerBlock, new Array[Double](a.numRows().toInt))
    val parts = a.blocks.map { case ((i, j), block) =>
      i -> block.multiply(Vectors.dense(x.toArray.slice(j * width, j * width + block.numCols)))
    }
    for ((i, part) <- parts.collect(); k <- 0 until part.size) y(i * height + k) += part(k)
    Vectors.dense(y)
  }

  private def transposeTimes(a: IndexedRowMatrix, y: Vector): Vector = Vectors.dense(
    a.rows.aggregate(new Array[Double](a.numCols().toInt))(
      (sum, row) => {
        val weight = y(row.index.toInt)
        row.vector.foreachActive((j, value) => sum(j) += weight * value)
        sum
      },
      (left, right) => Array.tabulate(left.length)(j => left(j) + right(j))
    )
  )
}
