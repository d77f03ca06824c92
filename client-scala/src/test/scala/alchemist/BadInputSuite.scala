package alchemist

import org.apache.spark.SparkException
import org.apache.spark.mllib.linalg.distributed.{IndexedRow, IndexedRowMatrix, RowMatrix}
import org.apache.spark.mllib.linalg.{Matrices, Matrix, Vector, Vectors}

import alchemist.Alchemist.AlchemistContext

class BadInputSuite extends SparkSuite {
  private val good = vector(1, 2)

  /** Six rows in three partitions, with `row` at number `at`. */
  private def rowsWith(at: Int, row: Vector) = sc.parallelize(Seq.fill(6)(good).updated(at, row), 3)

  private def rowsAt(indices: Long*) = sc.parallelize(indices.map(IndexedRow(_, good)), 2)

  private def assertRefused(phrases: String*)(send: AlchemistContext => Any): Unit =
    withContext { ac =>
      assertFails[InputException](phrases: _*)(send(ac))
      eventually(assert(memoryUsed(ac) == 0))
      assert(ac.send(rowsWithNoFault).numRows() == 6)
    }

  private def rowsWithNoFault = new RowMatrix(rowsWith(0, good))

  test("a row of another length is named, wherever it lies in its partition") {
    for (at <- 1 to 5) {
      assertRefused(s"row $at (partition ${at / 2}) has 3 values, but earlier rows have 2") {
        _.send(new RowMatrix(rowsWith(at, vector(1, 2, 3))))
      }
    }
  }

  test("a null is named") {
    assertRefused("row 4 (partition 2) is null")(_.send(new RowMatrix(rowsWith(4, null))))
    def indexedWith(row: IndexedRow) =
      new IndexedRowMatrix(sc.parallelize(Seq(IndexedRow(0, good), row), 1))
    assertRefused("row 9 (partition 0) is null")(_.send(indexedWith(IndexedRow(9, null))))
    assertRefused("row 1 of partition 0 is null")(_.send(indexedWith(null)))
    assertRefused("cannot send null")(_.send(null: Matrix))
  }

  test("a sparse entry beyond its row is named") {
    assertRefused("row 3 (partition 1)", "column -1") {
      _.send(new RowMatrix(rowsWith(3, Vectors.sparse(2, Array(-1), Array(1)))))
    }
  }

  test("a negative index is named") {
    assertRefused("row -4 (partition 1)", "negative")(_.send(new IndexedRowMatrix(rowsAt(0, -4))))
  }

  test("a repeated index is named, with both of its partitions") {
    assertRefused("row 7 (partition 1)", "from partition 0") {
      _.send(new IndexedRowMatrix(rowsAt(7, 1, 2, 7)))
    }
    assertRefused("row 2 (partition 1)", "from partition 1") {
      _.send(new IndexedRowMatrix(rowsAt(0, 1, 2, 2)))
    }
  }

  test("rows that contradict the declared size are refused") {
    assertRefused("declares 5 rows", "has 6")(_.send(new RowMatrix(rowsWith(0, good), 5, 2)))
    assertRefused("row 0", "declares 3 columns")(_.send(new RowMatrix(rowsWith(0, good), 6, 3)))
    assertRefused("row 5", "the 5 rows")(_.send(new IndexedRowMatrix(rowsAt(0, 5), 5, 2)))
  }

  test("a matrix with no rows must declare its columns") {
    assertRefused("no rows")(_.send(new RowMatrix(sc.emptyRDD[Vector])))
  }

  test("a failed job keeps its own error, and leaves nothing staged") {
    val rows = sc.range(0, 40000, 1, 4).map { i =>
      if (i == 39999) throw new java.io.IOException("the source broke")
      Vectors.zeros(100)
    }
    withContext { ac =>
      assertFails[SparkException]("the source broke")(ac.send(new RowMatrix(rows)))
      eventually(assert(memoryUsed(ac) == 0))
    }
  }

  test("bad sizes are refused with their numbers") {
    withContext { ac =>
      val a = ac.send(normal(50, 20))
      assertFails[InputException]("50 × 20 by 30 × 4")(a.multiply(normal(30, 4)))
      assertFails[InputException]("20 and 50")(a.multiply(a))
      for (k <- Seq(-1, 0, 21)) assertFails[InputException](s"k is $k", "20")(a.computeSVD(k))
    }
  }

  test("a factorisation names the first NaN, and the context still works") {
    val values = normal(10, 4).toArray.updated(7 + 2 * 10, Double.NaN)
    withContext { ac =>
      val a = ac.send(byRows(Matrices.dense(10, 4, values)))
      assertFails[InputException]("row 7, column 2")(a.tallSkinnyQR())
      assertFails[InputException]("row 7, column 2")(a.computeSVD(2))
      assert(ac.send(normal(10, 4)).computeSVD(2).s.size == 2)
    }
  }

  test("a freed matrix, another context's and a closed context's are refused") {
    val orphan = withContext { ac =>
      val (a, b) = (ac.send(normal(2, 2)), ac.send(normal(2, 2)))
      a.free()
      a.close()
      assertFails[InputException]("freed")(a.toIndexedRowMatrix())
      assertFails[InputException]("freed")(b.multiply(a))
      withContext { other =>
        assertFails[InputException]("another context")(other.send(normal(2, 2)).multiply(b))
      }
      b
    }
    assertFails[InputException]("closed")(orphan.toLocalMatrix())
    assertFails[InputException]("closed")(orphan.computeSVD(1))
    orphan.free()
  }

  test("a matrix beyond the driver's heap is refused") {
    withContext { ac =>
      val a = ac.send(new IndexedRowMatrix(rowsAt(0, 1000000000)))
      assertFails[OutOfMemoryException]("--driver-memory")(a.toLocalMatrix())
    }
  }
}
