package alchemist

import java.util.Random

import org.apache.spark.ml.linalg.{SparseVector => MlSparse, Vector => MlVector}
import org.apache.spark.mllib.linalg._
import org.apache.spark.mllib.linalg.distributed._
import org.apache.spark.sql.SparkSession

/** Matrices that stay sparse, out and back. */
class SparseSuite extends SparkSuite {
  private lazy val spark = SparkSession.builder().config(sc.getConf).getOrCreate()

  private def random(rows: Int, columns: Int) =
    SparseMatrix.sprandn(rows, columns, 0.1, new Random(1))

  private def rowsOf(rows: Seq[Vector], partitions: Int = 2) = new RowMatrix(
    sc.parallelize(rows, partitions)
  )

  test("every sparse source stays sparse, and comes back so in every form") {
    val a = random(23, 17)
    val positioned = indexed(a, (0L until 23L).map(i => i))
    val entries = new CoordinateMatrix(positioned.toCoordinateMatrix().entries, 23, 17)
    val sources =
      Seq(byRows(a), positioned, entries, entries.toBlockMatrix(4, 5), entries.toBlockMatrix())
    for (workers <- Seq(1, 3)) closing(new Alchemist.AlchemistContext(sc, workers, server.file)) {
      ac =>
        for (sent <- sources.map(ac.send) :+ ac.send(a) :+ ac.send(a.transpose).transpose()) {
          assert(sent.isSparse && sent.toLocalMatrix().isInstanceOf[SparseMatrix])
          assertClose(sent.toLocalMatrix(), a, 0)
        }
        val sent = ac.send(a)
        val rows = sent.rows.collect().toSeq
        assert(rows == a.rowIter.toSeq && rows.forall(_.isInstanceOf[SparseVector]))
        assert(sent.toCoordinateMatrix().entries.collect().toSet == entries.entries.collect().toSet)
        val blocks = sent.toBlockMatrix(6, 1 + ac.numWorkers)
        blocks.validate()
        assert(
          blocks.blocks.values
            .collect()
            .forall(block => block.isInstanceOf[SparseMatrix] && block.numActives > 0)
        )
        assertClose(blocks.toLocalMatrix(), a, 0)
    }
  }

  test("storage follows most of the rows, whichever comes first, unless it is given") {
    val (dense, sparse) =
      (vector(1, 0, Double.NaN), Vectors.sparse(3, Array(2, 0, 2), Array(1, 5, 2)))
    def shown(matrix: AlMatrix) = matrix.toLocalMatrix().transpose.toArray.mkString(" ")
    withContext { ac =>
      for (kinds <- Seq("sds", "dss", "sdd", "dds", "sd"); partitions <- Seq(1, 3)) {
        val rows = rowsOf(kinds.map(kind => if (kind == 's') sparse else dense), partitions)
        val expected =
          kinds.map(kind => if (kind == 's') "5.0 0.0 3.0" else "1.0 0.0 NaN").mkString(" ")
        val sent = Seq(ac.send(rows), ac.send(rows, sparse = true), ac.send(rows, sparse = false))
        assert(sent.map(_.isSparse) == Seq(kinds.count(_ == 's') == 2, true, false))
        assert(sent.map(shown).distinct == Seq(expected))
      }
      assert(
        AlMatrix(normal(2, 2), sparse = true).isSparse && !ac
          .send(random(9, 9), sparse = false)
          .isSparse
      )
      assert(ac.send(rowsOf(Seq(vector(-0.0, 2))), sparse = true).toLocalMatrix().numActives == 1)
    }
  }

  test("a DataFrame's sparse vectors lie beside its other columns, and keep their keys") {
    val rows = Seq[(String, Double, MlVector)](
      ("a", 7, new MlSparse(4, Array(3), Array(1))),
      ("b", 0, new MlSparse(4, Array(), Array())),
      ("c", 9, null)
    )
    val frame = spark.createDataFrame(sc.parallelize(rows, 1)).toDF("k", "x", "v")
    def back(matrix: AlMatrix) = matrix.toDF().collect().mkString
    withContext { ac =>
      val sent = ac.sendAll(frame, Seq(Seq("x", "v", "x"), "x"), "k", "drop")
      assert(sent.map(_.isSparse) == Seq(true, false))
      assert(back(sent(0)) == "[a,(6,[0,4,5],[7.0,1.0,7.0])][b,(6,[],[])]")
      assert(back(ac.send(frame, "v", "k", "nan")).endsWith("[c,(4,[0,1,2,3],[NaN,NaN,NaN,NaN])]"))
      assert(back(ac.send(frame, "x", "k", sparse = true)) == "[a,7.0][b,0.0][c,9.0]")
      for (kind <- Seq("float", "long", "boolean")) {
        val cast = frame.selectExpr(s"cast(x as $kind)")
        val narrow = ac.send(cast, sparse = true).toLocalMatrix()
        assert(narrow.numActives == 2 && narrow == ac.send(cast).toLocalMatrix())
      }
      assert(
        back(ac.send(frame, "v", "k", "drop", sparse = false)).startsWith("[a,[0.0,0.0,0.0,1.0]]")
      )
    }
  }

  test("memory follows the entries, however many the columns or uneven the rows") {
    val n = Int.MaxValue - 8
    // Six long rows are more than a task takes at once.
    val rows = sc.range(0, 2000, 1, 2).map { i =>
      val count = if (i >= 3 && i < 9) 600000 else (i % 3).toInt
      IndexedRow(
        i << 22,
        Vectors.sparse(n, Array.tabulate(count)(n - count + _), Array.fill(count)(i + 1.0))
      )
    }
    def outline(matrix: IndexedRowMatrix) =
      matrix.rows.map(row => (row.index, row.vector.numActives, row.vector(n - 1))).collect().toSeq
    closing(new Alchemist.AlchemistContext(sc, 1, server.file)) { ac =>
      val sent = ac.send(new IndexedRowMatrix(rows))
      assert(memoryUsed(ac) < (64 << 20))
      assert(outline(sent.toIndexedRowMatrix()) == outline(new IndexedRowMatrix(rows)))
      assertFails[OutOfMemoryException]("toCoordinateMatrix")(sent.toLocalMatrix())
      assertFails[OutOfMemoryException]("--memory")(
        ac.send(new IndexedRowMatrix(rows), sparse = false)
      )
    }
  }

  test("an entry beyond its row or its matrix is named") {
    val rows = Seq(0, 1, -1).map(j => Vectors.sparse(2, Array(j), Array(1)))
    val stray = new SparseMatrix(2, 1, Array(0, 1), Array(2), Array(1))
    withContext { ac =>
      assertFails[InputException]("row 2 (partition 1)", "column -1")(ac.send(rowsOf(rows)))
      assertFails[InputException]("entry in row 2")(ac.send(stray))
      assertFails[InputException]("entry in column 2")(ac.send(stray.transpose))
      eventually(assert(memoryUsed(ac) == 0))
    }
  }

  test("blocks and entries of a million rows and columns cost what they store") {
    val (n, last) = (1000000, 999999L)
    val places = Seq((0L, 0L, 1.0), (5L, last, 2.0), (last, 1024L, 3.0), (last, last, 4.0))
    val entries = places.map((MatrixEntry.apply _).tupled)
    val coordinates = new CoordinateMatrix(sc.parallelize(entries, 2), n.toLong, n.toLong)
    withContext { ac =>
      val blocks = ac.send(coordinates).toBlockMatrix()
      val sent = ac.send(blocks)
      assert(blocks.blocks.count() == 4 && sent.isSparse && memoryUsed(ac) < (32 << 20))
      assert(sent.toCoordinateMatrix().entries.collect().toSeq == entries)
    }
  }

  test("MLlib's methods give MLlib's results for sparse rows") {
    val (a, b) = (SparseMatrix.sprandn(60, 8, 0.3, new Random(1)), random(8, 30))
    val theirs = byRows(a)
    def column(values: Vector) = new DenseMatrix(values.size, 1, values.toArray)
    def cosines(pairs: CoordinateMatrix) = pairs.toBlockMatrix().toLocalMatrix()
    withContext { ac =>
      val ours = ac.send(theirs)
      val (gram, qr) = (ours.computeGramianMatrix(), ours.tallSkinnyQR(computeQ = true))
      assert(Seq(gram, qr.R, ours.computeCovariance()).forall(_.isInstanceOf[DenseMatrix]))
      assertClose(gram, theirs.computeGramianMatrix(), 1e-13)
      assertClose(qr.Q.multiply(qr.R).toLocalMatrix(), a, 1e-13)
      assertClose(ours.computeCovariance(), theirs.computeCovariance(), 1e-13)
      assertClose(column(ours.computeSVD(3, true).s), column(theirs.computeSVD(3).s), 1e-12)
      assertClose(
        column(ours.computePrincipalComponentsAndExplainedVariance(3)._2),
        column(theirs.computePrincipalComponentsAndExplainedVariance(3)._2),
        1e-12
      )
      assertClose(
        column(ours.computeColumnSummaryStatistics().variance),
        column(theirs.computeColumnSummaryStatistics().variance),
        1e-13
      )
      assertClose(cosines(ours.columnSimilarities()), cosines(theirs.columnSimilarities()), 1e-13)
      assertClose(ours.multiply(b).toLocalMatrix(), a.multiply(b.toDense), 1e-13)
      assertClose(ours.add(ours).subtract(ours).toLocalMatrix(), a, 0)
    }
  }
}
