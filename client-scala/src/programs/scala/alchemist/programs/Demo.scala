package alchemist.programs

import org.apache.spark.mllib.linalg.Vectors
import org.apache.spark.mllib.linalg.distributed.{IndexedRowMatrix, RowMatrix}
import org.apache.spark.{SparkConf, SparkContext}

import alchemist.{AlMatrix, Alchemist}

/** Multiplies and factors the matrix in a CSV file on a server, and checks that in Spark. */
object Demo {
  private val Rank = 10

  /** About 500 ε: what a backward-stable method may leave on a matrix of a few thousand rows. */
  private val Tolerance = 1e-13

  def main(arguments: Array[String]): Unit = {
    val sc = new SparkContext(new SparkConf().setAppName("Alchemist demo"))
    val passed =
      try run(sc, arguments(0))
      finally sc.stop()
    sys.exit(if (passed) 0 else 1)
  }

  /** Tells whether every residual is within the limit. */
  def run(sc: SparkContext, file: String): Boolean = {
    val lines = sc.textFile(file, 4)
    val rows = lines.map(line => Vectors.dense(line.split(',').map(_.toDouble))).cache()
    val a = Residuals.numbered(new RowMatrix(rows))
    val transposed: IndexedRowMatrix = a.toBlockMatrix().transpose.toIndexedRowMatrix()

    val ac = new Alchemist.AlchemistContext(sc)
    val alA = AlMatrix(a)
    println(s"Sent ${alA.numRows()} x ${alA.numCols()} from Spark to ${ac.numWorkers} MPI ranks.")
    val gram = AlMatrix(transposed).multiply(alA).toIndexedRowMatrix()
    val qr = alA.tallSkinnyQR(computeQ = true)
    val q = qr.Q.toIndexedRowMatrix()
    val svd = alA.computeSVD(Rank, computeU = true, rCond = 0)
    val u = svd.U.toIndexedRowMatrix()
    ac.stop()
    println(s"Ran a product, QR and a rank-$Rank SVD there, and brought the results back.")

    val expected = Vectors.dense(a.computeSVD(a.numCols().toInt, rCond = 0).s.toArray.take(Rank))
    println(f"%n${"Singular value"}%-16s${"Alchemist"}%18s${"MLlib"}%18s")
    for (j <- 0 until Rank) println(f"${j + 1}%-16d${svd.s(j)}%18.10f${expected(j)}%18.10f")

    val residuals = Seq(
      "Product  C = A'A" -> Residuals.product(transposed, a, gram),
      "QR       A = QR" -> Residuals.qr(a, q, qr.R),
      "         Q'Q = I" -> Residuals.orthonormality(q),
      "SVD      AV = US, A'U = VS" -> Residuals.svd(a, u, svd.s, svd.V),
      "         U'U = I" -> Residuals.orthonormality(u),
      "         S = MLlib's" -> Residuals.distance(svd.s, expected)
    )
    println(f"%n${"Relative residual"}%-34s       limit $Tolerance%.0e")
    for ((name, residual) <- residuals) {
      println(f"$name%-34s$residual%12.1e${if (residual <= Tolerance) "ok" else "BAD"}%6s")
    }
    residuals.forall(_._2 <= Tolerance)
  }
}
