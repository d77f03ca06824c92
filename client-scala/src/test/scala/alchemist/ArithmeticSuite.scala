package alchemist

import org.apache.spark.mllib.linalg.distributed.{CoordinateMatrix, MatrixEntry}
import org.apache.spark.mllib.linalg.{DenseMatrix, Matrices, Matrix, Vector, Vectors}
import org.apache.spark.sql.{Row, SparkSession}

class ArithmeticSuite extends SparkSuite {
  private val a = normal(7, 4)

  private def tabulated(like: Matrix)(value: (Int, Int) => Double) = {
    val values = for (j <- 0 until like.numCols; i <- 0 until like.numRows) yield value(i, j)
    new DenseMatrix(like.numRows, like.numCols, values.toArray)
  }

  private def check(found: AlMatrix, like: Matrix = a)(value: (Int, Int) => Double): Unit =
    assertClose(found.toLocalMatrix(), tabulated(like)(value), 1e-12)

  private def column(values: Vector) = Matrices.dense(values.size, 1, values.toArray)

  private def indices(matrix: AlMatrix) =
    matrix.toIndexedRowMatrix().rows.map(_.index).collect().toSeq

  test("a term is a matrix, a number, a row or a column, on the server or local") {
    val (b, row, col) = (normal(7, 4, 2), normal(1, 4, 3), normal(7, 1, 4))
    withContext { ac =>
      val x = ac.send(indexed(a, 0L until 7L))
      val terms = Seq[(Term, (Int, Int) => Double)](
        (ac.send(b), b(_, _)),
        (ac.send(b.transpose).transpose(), b(_, _)),
        (b, b(_, _)),
        (3, (_, _) => 3.0),
        (Vectors.dense(row.values), (_, j) => row(0, j)),
        (ac.send(row).reshape(4L).transpose(), (_, j) => row(0, j)),
        (col, (i, _) => col(i, 0)),
        (ac.send(col).reshape(7L), (i, _) => col(i, 0))
      )
      for ((term, value) <- terms) check(x - term)((i, j) => a(i, j) - value(i, j))
      check(ac.send(row) - x)((i, j) => row(0, j) - a(i, j))
      check(x.transpose() - b.transpose, a.transpose)((j, i) => a(i, j) - b(i, j))
      check(x.transpose() - ac.send(col).transpose(), a.transpose)((j, i) => a(i, j) - col(i, 0))
    }
  }

  test("operators and functions are those of scala.math") {
    val b = normal(7, 4, 2)
    withContext { ac =>
      val (x, y) = (ac.send(a), ac.send(b))
      val pairs = Seq[(AlMatrix, (Double, Double) => Double)](
        (x + y, _ + _),
        (x *:* y, _ * _),
        (x /:/ y, _ / _),
        (x.minimum(y), math.min),
        (x.maximum(y), math.max),
        (y.exp().pow(x), (p, q) => math.exp(p * q))
      )
      for ((found, function) <- pairs) check(found)((i, j) => function(a(i, j), b(i, j)))
      val singles = Seq[(AlMatrix, Double => Double)](
        (-x * 2 / 8, -_ / 4),
        (x.abs().sqrt().log(), p => math.log(p.abs) / 2),
        (x.expm1().log1p(), p => p),
        (x.signum(), math.signum),
        (x.floor(), math.floor),
        (x.ceil(), math.ceil),
        (x.rint(), math.rint),
        (x.sin(), math.sin),
        (x.cos(), math.cos),
        (x.tanh(), math.tanh),
        (x.minimum(Double.PositiveInfinity), p => p)
      )
      for ((found, function) <- singles) check(found)((i, j) => function(a(i, j)))
      assert((x + Double.NaN).toLocalMatrix().toArray.forall(_.isNaN))
    }
  }

  test("reductions are MLlib's statistics, which skip absent rows", OnOneSpark) {
    def ofColumns(x: AlMatrix) =
      Seq(x.colSums(), x.colMeans(), x.colMins(), x.colMaxes(), x.colVariances()).map(column)
    def ofRows(x: AlMatrix) =
      Seq(x.rowSums(), x.rowMeans(), x.rowMins(), x.rowMaxes(), x.rowVariances())
        .map(_.toLocalMatrix())
    for (values <- Seq(a, normal(1, 4))) {
      val summary = byRows(values).computeColumnSummaryStatistics()
      val sums = Vectors.dense(summary.mean.toArray.map(_ * values.numRows))
      val expected = Seq(sums, summary.mean, summary.min, summary.max, summary.variance).map(column)
      withContext { ac =>
        val (x, t) = (ac.send(values), ac.send(values.transpose))
        val gaps = ac.send(indexed(values, (1 to values.numRows).map(_.toLong << 31)))
        val ways = Seq(x, gaps, t.transpose()).map(ofColumns) ++ Seq(t, x.transpose()).map(ofRows)
        for (way <- ways; (ours, theirs) <- way.zip(expected)) assertClose(ours, theirs, 1e-14)
      }
    }
  }

  test("where zeros stay zero, sparse stays sparse and absent rows stay absent", OnOneSpark) {
    val far = Seq(0L, 1L << 33)
    val entries = sc.parallelize(Seq(MatrixEntry(0, 1, -4), MatrixEntry(2, 999999, 9)))
    withContext { ac =>
      val s = ac.send(new CoordinateMatrix(entries, 3, 1000000))
      val result = (s.abs().sqrt() * 2 + s *:* s).toCoordinateMatrix()
      assert(
        result.entries.collect().toSet == Set(MatrixEntry(0, 1, 20), MatrixEntry(2, 999999, 87))
      )
      val x = ac.send(indexed(normal(2, 3), far))
      for (
        kept <- Seq(x.abs(), x * 2, x - x, x *:* vector(1, 2, 3), x.rowSums(), x.reshape(-1, 3, 1))
      ) {
        assert(indices(kept) == far)
      }
      assert(memoryUsed(ac) < (4 << 20))
      assert((s + s).isSparse && !(s + 1).isSparse)
      val (near, other) = (indexed(normal(2, 3), Seq(0L, 3L)), indexed(normal(2, 3), Seq(1L, 3L)))
      assert(indices(ac.send(near) + 1) == (0L to 3L))
      assert(indices(ac.send(near) + ac.send(other)).containsSlice(Seq(0L, 1L)))
    }
  }

  test("keys follow, integers become doubles, and floats stay floats", OnOneSpark) {
    val spark = SparkSession.builder().config(sc.getConf).getOrCreate()
    val frame = spark.range(1, 3).selectExpr("concat('k', id) key", "array(id, 3) n", "float(id) f")
    withContext { ac =>
      val Seq(n, f) = ac.sendAll(frame, Seq("n", "f"), id = "key"): @unchecked
      val shares = (n /:/ n.rowSums()).rowMins().toDF().collect().toSeq
      assert(shares == Seq(Row("k1", 0.25), Row("k2", 0.4)))
      assert(f.reshape(2, 1).toDF().head().getString(0) == "k1")
      assert((f / 3).toDF().head() == Row("k1", 1.0f / 3))
      assert((f + n.rowMaxes()).toDF().head() == Row("k1", 4.0))
    }
  }

  test("reshaping keeps the values row by row, with their type and storage") {
    def byRow(matrix: Matrix) = matrix.transpose.toArray.toSeq
    withContext { ac =>
      val (x, s) = (ac.send(a), ac.send(a, sparse = true))
      val shapes = Seq(Seq(7L, 4L), Seq(2L, 14L), Seq(28L), Seq(7L, 2L, 2L), Seq(1L, 28L))
      for (shape <- shapes; source <- Seq(x, s, x.transpose(), x.reshape(-1).transpose())) {
        val found = source.reshape(shape.updated(0, -1L): _*)
        assert(found.shape == shape && found.isSparse == source.isSparse)
        assert(byRow(found.toLocalMatrix()) == byRow(source.toLocalMatrix()))
      }
      x.reshape(7, 4).free()
      assertClose(x.toLocalMatrix(), a, 0)
      ac.registerLibrary("probe", server.probe)
      val integers = ac.run("probe", "types").matrix("int64").reshape(2, 3)
      assert(integers.array.description.dtype == "int64")
      for (shape <- Seq(Seq(5L, -1L), Seq(-1L, -1L), Seq(-7L, -4L), Seq(0L, -1L), Seq(27L))) {
        assertFails[InputException]("7 × 4", "28 elements")(x.reshape(shape: _*))
      }
    }
  }

  test("bad terms are refused, and local ones leave nothing on the server") {
    withContext { ac =>
      val x = ac.send(a)
      assertFails[InputException]("7 × 4 and 1 × 7")(x + Vectors.zeros(7))
      assertFails[InputException]("7 × 1 and 1 × 7")(closing(x.rowSums())(_ + Vectors.zeros(7)))
      assertFails[InputException]("null")(x + (null: AlMatrix))
      (x - x.colMeans()).free()
      assert(ac.status().contexts.map(_.arrays) == Seq(1))
      x.free()
      assertFails[InputException]("freed")(x.abs())
    }
  }
}
