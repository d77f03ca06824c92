package alchemist

import org.apache.spark.mllib.linalg.{DenseMatrix, Matrices, Matrix}

class AlgebraSuite extends SparkSuite {
  private val Epsilon = Math.ulp(1.0)

  private def dense(a: Matrix) = new DenseMatrix(a.numRows, a.numCols, a.toArray)

  private def magnitudes(a: Matrix) = Matrices.dense(a.numRows, a.numCols, a.toArray.map(_.abs))

  private def assertOrthonormal(q: Matrix): Unit = assertClose(
    q.transpose.multiply(dense(q)),
    Matrices.eye(q.numCols),
    100 * Epsilon * Math.sqrt(q.numCols.toDouble)
  )

  test("a product is MLlib's, by a distributed or a local matrix") {
    val (a, b) = (normal(70, 33), normal(33, 21, seed = 2))
    val expected = local(byRows(a).multiply(b).rows.collect().toSeq)
    onOneToFourWorkers { ac =>
      val left = ac.send(byRows(a))
      assertClose(left.multiply(ac.send(byRows(b))).toLocalMatrix(), expected, 1e-13)
      assertClose(left.multiply(b).toLocalMatrix(), expected, 1e-13)
      assertClose(left.multiply(b.toSparse).toLocalMatrix(), expected, 1e-13)
    }
  }

  test("QR is MLlib's up to signs, and R's diagonal is positive") {
    val a = normal(200, 12)
    val expected = byRows(a).tallSkinnyQR().R
    onOneToFourWorkers { ac =>
      val sent = ac.send(byRows(a))
      val qr = sent.tallSkinnyQR(computeQ = true)
      val q = qr.Q.toLocalMatrix()
      assertOrthonormal(q)
      assertClose(q.multiply(dense(qr.R)), a, 1e-13)
      assertClose(magnitudes(qr.R), magnitudes(expected), 1e-12)
      assert((0 until 12).forall(j => qr.R(j, j) > 0))
      assert(sent.tallSkinnyQR().Q == null)
      assertClose(sent.tallSkinnyQR().R, qr.R, 1e-12)
    }
  }

  test("an SVD is MLlib's up to signs") {
    val a = normal(150, 20)
    val expected = byRows(a).computeSVD(5, computeU = true)
    val expectedU = local(expected.U.rows.collect().toSeq)
    onOneToFourWorkers { ac =>
      val sent = ac.send(byRows(a))
      val svd = sent.computeSVD(5, computeU = true)
      val u = svd.U.toLocalMatrix()
      assertClose(Matrices.diag(svd.s), Matrices.diag(expected.s), 1e-10)
      assertClose(magnitudes(svd.V), magnitudes(expected.V), 1e-8)
      assertClose(magnitudes(u), magnitudes(expectedU), 1e-8)
      assertClose(a.multiply(dense(svd.V)), u.multiply(DenseMatrix.diag(svd.s)), 1e-12)
      assert(sent.computeSVD(5).U == null)
    }
  }

  test("rCond drops small singular values, with their vectors, as in MLlib") {
    val a = normal(30, 3).multiply(normal(3, 8, seed = 2))
    val expected = byRows(a).computeSVD(6, rCond = 1e-6).s
    withContext { ac =>
      val svd = ac.send(indexed(a, (0L until 30L).map(_ * 2))).computeSVD(6, computeU = true)
      assertClose(Matrices.diag(svd.s), Matrices.diag(expected), 1e-10)
      assert(svd.s.size == 3 && svd.V.numCols == 3 && svd.U.numRows() == 59)
      val u = local(svd.U.rows.collect().toSeq)
      assertClose(u.multiply(DenseMatrix.diag(svd.s)).multiply(dense(svd.V.transpose)), a, 1e-12)
      assert(ac.send(a).computeSVD(6, rCond = 0).s.size == 6)
    }
  }

  test("k may exceed the rows of a wide matrix, as in MLlib") {
    val a = normal(3, 8)
    val expected = Matrices.diag(byRows(a).computeSVD(8, rCond = 1e-6).s)
    withContext(ac => assertClose(Matrices.diag(ac.send(a).computeSVD(8).s), expected, 1e-10))
  }

  test("indices near 2^33 take no memory, and follow Q, U and a product") {
    val indices = Seq(0L, 1L, 1L << 33, (1L << 33) + 1)
    val a = normal(4, 2)
    onOneToFourWorkers { ac =>
      val sent = ac.send(indexed(a, indices))
      val factors = Seq(sent.tallSkinnyQR(true).Q, sent.computeSVD(2, true).U)
      for (result <- factors :+ sent.multiply(normal(2, 3))) {
        val copy = result.toIndexedRowMatrix()
        assert(copy.rows.map(_.index).collect().toSeq == indices)
        assert(copy.numRows() == indices.last + 1)
      }
      factors.foreach(factor => assertOrthonormal(local(factor.rows.collect().toSeq)))
      assert(memoryUsed(ac) < (4 << 20))
      assertFails[OutOfMemoryException]("8589934594 × 2")(sent.toLocalMatrix())
    }
  }

  test("local operands and local factors leave nothing on the server") {
    withContext { ac =>
      val a = ac.send(normal(40, 6))
      val before = memoryUsed(ac)
      a.multiply(normal(6, 6)).free()
      a.tallSkinnyQR(computeQ = true).Q.free()
      a.computeSVD(4, computeU = true, rCond = 0.99).U.free()
      assert(memoryUsed(ac) == before)
      assert(a.numRows() == 40)
    }
  }

  test("the profile has every send, call and fetch, and prints as a table") {
    withContext { ac =>
      assert(ac.profile().records.isEmpty)
      ac.send(byRows(normal(300, 20))).multiply(normal(20, 5)).toRowMatrix()
      val profile = ac.profile()
      assert(profile.records.map(_.name) == Seq("send", "send", "linalg.matmul", "fetch"))
      assert(profile.records.map(_.bytesTransferred) == Seq(48000, 800, 0, 12000))
      val (send, product) = (profile.records(0), profile.records(2))
      assert(send.transfer > 0 && send.transfer <= send.seconds && product.compute > 0)
      assert(product.ranks.size == 2 && product.bytesMoved >= 800 && product.peakMemory > 24000)
      val lines = profile.toString.split("\n")
      assert(lines.length == 5 && lines.map(_.length).distinct.length == 1)
      assert(lines(0).matches("name +method +seconds +transfer .* GFLOP/s +peak memory"))
      assert(lines(4).matches("fetch +dense rows +\\d+\\.\\d{4} .* 11\\.7 KiB +- .*B"))
      assert(profile.takeRight(1).toString == profile.records.last.toString)
    }
  }

  test("threads share a context") {
    withContext { ac =>
      val threads = (1 to 6).map { seed =>
        val (a, b) = (normal(30, 9, seed.toLong), normal(9, 4, -seed.toLong))
        new Background({
          assertClose(ac.send(byRows(a)).multiply(b).toLocalMatrix(), a.multiply(b), 1e-13)
        })
      }
      threads.foreach(_.result())
    }
  }
}
