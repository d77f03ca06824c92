package alchemist

import org.apache.spark.mllib.linalg.distributed._
import org.apache.spark.mllib.linalg.{DenseMatrix, Matrices, Matrix, Vector, Vectors}
import org.apache.spark.mllib.stat.MultivariateStatisticalSummary

import alchemist.linalg.Matmul

/** Each method beside MLlib's, on the same input. Products and factors are in `AlgebraSuite`. */
class MllibMethodSuite extends SparkSuite {

  /** Half its values are zero, as is all of column 3. Rows are dense and sparse in turn. */
  private lazy val patchy: RowMatrix = {
    val rows = normal(60, 7).rowIter.zipWithIndex.map { case (row, i) =>
      val values = Array.tabulate(7)(j => if (j == 3 || (i * 7 + j) % 4 < 2) 0 else row(j) + j)
      if (i % 2 == 0) Vectors.dense(values) else Vectors.dense(values).toSparse
    }
    new RowMatrix(sc.parallelize(rows.toVector, 5))
  }

  private def withGaps: IndexedRowMatrix =
    indexed(normal(6, 3), Seq(9, 0, 1, 3, 1L << 33, (1L << 33) + 1))

  private def assertClose(found: Vector, expected: Vector, tolerance: Double): Unit =
    assertClose(local(Seq(found)), local(Seq(expected)), tolerance)

  private def assertSameUpToSigns(found: Matrix, expected: Matrix): Unit = {
    assert(found.numCols == expected.numCols)
    for ((ours, theirs) <- found.colIter.zip(expected.colIter)) {
      val sign = Math.signum(ours.dot(theirs))
      assertClose(Vectors.dense(ours.toArray.map(_ * sign)), theirs, 1e-10)
    }
  }

  private def assertSame(
      found: MultivariateStatisticalSummary,
      expected: MultivariateStatisticalSummary
  ): Unit = {
    def figures(s: MultivariateStatisticalSummary) =
      local(Seq(s.mean, s.variance, s.numNonzeros, s.max, s.min, s.normL1, s.normL2))
    assert((found.count, found.weightSum) == (expected.count -> expected.weightSum))
    assertClose(figures(found), figures(expected), 1e-12)
  }

  private def assertSame(found: CoordinateMatrix, expected: CoordinateMatrix): Unit = {
    def sorted(matrix: CoordinateMatrix) = matrix.entries.collect().sortBy(e => (e.i, e.j)).toSeq
    val (ours, theirs) = (sorted(found), sorted(expected))
    assert((found.numRows(), found.numCols()) == (expected.numRows() -> expected.numCols()))
    assert(ours.map(e => (e.i, e.j)) == theirs.map(e => (e.i, e.j)))
    assertClose(vector(ours.map(_.value): _*), vector(theirs.map(_.value): _*), 1e-14)
  }

  test("four rows in eight partitions give the known Gram matrix and variance ratios") {
    val rows = local(Seq(vector(0, 1, 2), vector(3, 4, 5), vector(6, 7, 8), vector(9, 0, 1)))
    onOneToFourWorkers { ac =>
      val a = ac.send(byRows(rows, partitions = 8))
      val gram = local(Seq(vector(126, 54, 72), vector(54, 66, 78), vector(72, 78, 94)))
      assertClose(a.computeGramianMatrix(), gram, 0)
      assertClose(ac.send(rows.transpose).multiply(a).toLocalMatrix(), gram, 0)
      val (_, ratios) = a.computePrincipalComponentsAndExplainedVariance(3)
      assertClose(ratios, vector(4.0 / 7, 3.0 / 7, 0), 1e-14)
    }
  }

  test("the Gram matrix, the covariance and the summary are MLlib's, and leave nothing behind") {
    val (gram, covariance) = (patchy.computeGramianMatrix(), patchy.computeCovariance())
    val summary = patchy.computeColumnSummaryStatistics()
    onOneToFourWorkers { ac =>
      val a = ac.send(patchy)
      assertClose(a.computeGramianMatrix(), gram, 1e-11)
      assertClose(a.computeCovariance(), covariance, 1e-13)
      assertSame(a.computeColumnSummaryStatistics(), summary)
      assert(ac.status().contexts.map(_.arrays) == Seq(1))
    }
  }

  test("principal components are MLlib's up to signs") {
    val (components, ratios) = patchy.computePrincipalComponentsAndExplainedVariance(4)
    onOneToFourWorkers { ac =>
      val a = ac.send(patchy)
      val found = a.computePrincipalComponentsAndExplainedVariance(4)
      assertSameUpToSigns(found._1, components)
      assertClose(found._2, ratios, 1e-14)
      assertClose(a.computePrincipalComponents(4), found._1, 1e-13)
    }
  }

  test("components beyond the rank, and beyond the rows, are orthonormal and explain nothing") {
    val wide = byRows(normal(3, 6))
    val (_, expected) = wide.computePrincipalComponentsAndExplainedVariance(6)
    onOneToFourWorkers { ac =>
      val (components, ratios) = ac.send(wide).computePrincipalComponentsAndExplainedVariance(6)
      assertClose(ratios, expected, 1e-14)
      val square = components.transpose.multiply(new DenseMatrix(6, 6, components.toArray))
      assertClose(square, Matrices.eye(6), 1e-14)
    }
  }

  test("similarities are MLlib's exact ones, whatever the threshold, and outlive the context") {
    val expected = patchy.columnSimilarities()
    expected.entries.cache()
    onOneToFourWorkers { ac =>
      val a = ac.send(patchy)
      val found = Seq(a.columnSimilarities(), a.columnSimilarities(0.5))
      ac.stop()
      found.foreach(assertSame(_, expected))
    }
    // MLlib too keeps the pairs below its threshold.
    assert(patchy.columnSimilarities(0.5).entries.collect().exists(_.value < 0.5))
  }

  test("absent rows take no part in statistics, as in MLlib") {
    val rows = withGaps.toRowMatrix()
    val (gram, covariance) = (withGaps.computeGramianMatrix(), rows.computeCovariance())
    val (summary, components) =
      (rows.computeColumnSummaryStatistics(), rows.computePrincipalComponents(2))
    val similarities = withGaps.columnSimilarities()
    onOneToFourWorkers { ac =>
      val a = ac.send(withGaps)
      assertClose(a.computeGramianMatrix(), gram, 1e-13)
      assertClose(a.computeCovariance(), covariance, 1e-14)
      assertSame(a.computeColumnSummaryStatistics(), summary)
      assertSameUpToSigns(a.computePrincipalComponents(2), components)
      assertSame(a.columnSimilarities(), similarities)
    }
  }

  test("sums, differences and transposes are MLlib's, whichever rows are absent") {
    val a = indexed(normal(5, 4), Seq(6, 0, 2, 3, 5))
    val b = indexed(normal(4, 4, seed = 2), Seq(1, 6, 3, 0), partitions = 2)
    val (left, right) = (a.toBlockMatrix(3, 3).cache(), b.toBlockMatrix(3, 3).cache())
    val expected = Seq(left.add(right), left.subtract(right), left.transpose).map(_.toLocalMatrix())
    onOneToFourWorkers { ac =>
      for ((x, y) <- Seq(ac.send(a) -> ac.send(b), ac.send(left) -> ac.send(right))) {
        val found = Seq(x.add(y), x.subtract(y), x.transpose()).map(_.toLocalMatrix())
        found.zip(expected).foreach { case (ours, theirs) => assertClose(ours, theirs, 0) }
      }
    }
  }

  test("one row has a summary, as in MLlib, but no covariance") {
    val one = byRows(normal(1, 3))
    withContext { ac =>
      val a = ac.send(one)
      assertSame(a.computeColumnSummaryStatistics(), one.computeColumnSummaryStatistics())
      assertFails[InputException]("at least 2 rows")(a.computeCovariance())
      assertFails[InputException]("at least 2 rows")(a.computePrincipalComponents(1))
    }
  }

  test("a summary works in a closure") {
    val summary = withContext(_.send(patchy).computeColumnSummaryStatistics())
    assert(patchy.rows.map(_(6) - summary.mean(6)).sum().abs < 1e-12)
  }

  test("70,000 columns have components and a summary, and are refused only a local square") {
    val n = 70000
    val rows = Seq(3.0 -> 0, -3.0 -> 0, 1.0 -> (n - 1), -1.0 -> (n - 1)).map { case (value, j) =>
      Vectors.sparse(n, Array(j), Array(value))
    }
    withContext { ac =>
      val a = ac.send(new RowMatrix(sc.parallelize(rows, 2)))
      val (components, ratios) = a.computePrincipalComponentsAndExplainedVariance(2)
      assertClose(vector(components(0, 0), components(n - 1, 1)), vector(1, 1), 1e-14)
      assertClose(ratios, vector(0.9, 0.1), 1e-14)
      assert(a.computeColumnSummaryStatistics().normL1(n - 1) == 2)

      val before = ac.profile().records.size
      val tooLarge = Seq("70000 × 70000", "too large for the driver", "keeps it distributed")
      assertFails[OutOfMemoryException](tooLarge: _*)(a.computeGramianMatrix())
      assertFails[OutOfMemoryException](tooLarge: _*)(a.computeCovariance())
      assertFails[OutOfMemoryException](tooLarge: _*)(a.computePrincipalComponents(n))
      assert(ac.profile().records.size == before)
    }
  }

  test("bad arguments are refused with their numbers") {
    withContext { ac =>
      val a = ac.send(normal(4, 3))
      for (k <- Seq(0, 4)) {
        assertFails[InputException](s"k is $k", "from 1 to 3")(a.computePrincipalComponents(k))
      }
      for (threshold <- Seq(-0.1, Double.NaN)) {
        assertFails[InputException](s"threshold is $threshold")(a.columnSimilarities(threshold))
      }
      assertFails[InputException]("4 × 3 and 3 × 4")(a.add(a.transpose()))
    }
  }

  test("rows whose order is an accident pair only with themselves, or with local ones") {
    val values = normal(6, 2)
    val (positioned, gram) = (indexed(values, 0L until 6L), values.transpose.multiply(values))
    val padded = new CoordinateMatrix(sc.parallelize(Seq(MatrixEntry(0, 0, 1))), 6, 2)
    withContext { ac =>
      val accident = ac.send(byRows(values))
      val placed = Seq(positioned, positioned.toBlockMatrix(4, 1), positioned.toCoordinateMatrix())
        .map(ac.send)
      for (other <- placed ++ Seq(byRows(values), padded).map(ac.send)) {
        assertFails[InputException]("sendAll")(accident.add(other))
        assertFails[InputException]("sendAll")(other.multiply(Matrices.eye(2)).subtract(accident))
        assertFails[InputException]("sendAll")(accident.transpose().multiply(other))
      }
      val pairs = placed.map(placed.head -> _) ++ Seq(accident -> accident) ++
        (accident +: placed).map(_ -> ac.send(values))
      for ((a, b) <- pairs) {
        assertClose(a.subtract(b).toLocalMatrix(), Matrices.zeros(6, 2), 0)
        assertClose(a.transpose().multiply(b).toLocalMatrix(), gram, 1e-14)
      }
    }
  }

  test("transposes pair only the rows that their origins would") {
    val values = normal(6, 1)
    withContext { ac =>
      val (x, y) = (ac.send(byRows(values)), ac.send(byRows(values)))
      for (other <- Seq(y, y.reshape(6L))) {
        assertFails[InputException]("sendAll")(Matmul(other.transpose(), x))
        assertFails[InputException]("sendAll")(x.transpose().add(other.transpose()))
        assertFails[InputException]("sendAll")(other.transpose().subtract(x.transpose()))
        val square = values.transpose.multiply(values)
        assertClose(Matmul(other.transpose(), y).toLocalMatrix(), square, 1e-14)
        val twice = other.transpose().add(y.transpose())
        assertClose(twice.subtract(y.transpose()).toLocalMatrix(), values.transpose, 0)
      }
      assertFails[InputException]("1 × 6 and 2 × 5")(
        x.transpose().add(ac.send(normal(5, 2)).transpose())
      )
    }
  }

  test("one axis on the left of a product is a column, and leaves nothing behind") {
    val (v, w) = (normal(5, 1), normal(3, 1, seed = 2))
    val outer = v.multiply(w.transpose)
    withContext { ac =>
      val sent = Seq(ac.send(byRows(v)), ac.send(byRows(w)))
      val (left, column) = (sent(0).reshape(5L), sent(1).reshape(3L))
      val row = column.transpose()
      val products = Seq(left.multiply(row), Matmul(left, row), left.multiply(w.transpose))
      products.foreach(found => assertClose(found.toLocalMatrix(), outer, 1e-15))
      (sent ++ products ++ Seq(left, column, row)).foreach(_.free())
      assert(ac.status().contexts.map(_.arrays) == Seq(0))
    }
  }

  test("the Gram matrix of a transpose makes no copy, whichever rows are absent") {
    withContext { ac =>
      for (rows <- Seq[Seq[Long]](Seq(0L, 1L, 2L), Seq(4L, 0L, 2L))) {
        val a = ac.send(indexed(normal(3, 2), rows))
        val values = local(a.toLocalMatrix().rowIter.toVector)
        assertClose(a.transpose().computeGramianMatrix(), values.multiply(values.transpose), 1e-14)
      }
      assert(!ac.profile().records.exists(_.name == "linalg.transpose"))
    }
  }

  test("a transpose is a matrix like any other, which outlives its origin") {
    val values = normal(5, 3)
    withContext { ac =>
      val a = ac.send(byRows(values))
      val (t, again) = (a.transpose(), a.transpose())
      val back = again.transpose()
      Seq(a, again).foreach(_.free())
      assertFails[InputException]("freed")(again.toLocalMatrix())
      assertClose(back.toLocalMatrix(), values, 0)
      assertClose(local(t.rows.collect().toSeq), values.transpose, 0)
      assertClose(t.computeGramianMatrix(), values.multiply(values.transpose), 1e-14)
      assertClose(t.computeCovariance(), byRows(values.transpose).computeCovariance(), 1e-14)
      assertClose(t.computeSVD(5).s, back.computeSVD(3).s, 1e-14)
      assertClose(t.subtract(ac.send(values.transpose)).toLocalMatrix(), Matrices.zeros(3, 5), 0)
      Seq(t, back).foreach(_.free())
      eventually {
        System.gc()
        assert(memoryUsed(ac) == 0)
      }
    }
  }

  test("the Gram matrix of rows with indices near 2^33 is also their transpose's product") {
    val gram = withGaps.computeGramianMatrix()
    withContext { ac =>
      val a = ac.send(withGaps)
      assertClose(a.transpose().multiply(a).toLocalMatrix(), gram, 1e-13)
      assert(memoryUsed(ac) < (4 << 20))
    }
  }
}
