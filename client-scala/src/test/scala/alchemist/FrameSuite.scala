package alchemist

import java.math.BigDecimal

import scala.util.Random

import org.apache.spark.ml.linalg.{Vector => MlVector, Vectors => MlVectors}
import org.apache.spark.mllib.linalg.Vectors
import org.apache.spark.sql.functions.{col, lit, rand, udf}
import org.apache.spark.sql.types._
import org.apache.spark.sql.{DataFrame, Row, SparkSession}
import org.apache.spark.{SparkConf, SparkException}

/** DataFrames, in and out. */
class FrameSuite extends SparkSuite {
  override protected def conf: SparkConf = super.conf
    .set("spark.sql.shuffle.partitions", "3")
    .set("spark.sql.warehouse.dir", server.folder.toString)

  private lazy val spark = SparkSession.builder().config(sc.getConf).getOrCreate()

  /** A partition for each two rows. */
  private def table(schema: String, rows: Seq[Any]*): DataFrame = spark.createDataFrame(
    sc.parallelize(rows.map(Row.fromSeq), (rows.size / 2).max(1)),
    StructType.fromDDL(schema)
  )

  private def range(rows: Long, columns: String*): DataFrame =
    spark.range(0, rows, 1, 2).selectExpr(columns: _*)

  /** As text, so that NaN equals itself. */
  private def shown(matrix: AlMatrix): String =
    matrix.toLocalMatrix().rowIter.map(_.toArray.mkString(" ")).mkString("; ")

  private def keyed(frame: DataFrame): Seq[(Any, Seq[Double])] =
    frame.collect().toSeq.map(row => row.get(0) -> row.getAs[MlVector](1).toArray.toSeq)

  test("every kind of column gives the same matrix") {
    val frames = Seq(
      spark.createDataFrame(
        Seq(MlVectors.dense(1, 0), MlVectors.sparse(2, Seq(1 -> 4.0))).map(Tuple1(_))
      ),
      spark.createDataFrame(Seq(Vectors.sparse(2, Seq(0 -> 1.0)), vector(0, 4)).map(Tuple1(_))),
      table("a array<float>", Seq(Seq(1f, 0f)), Seq(Seq(0f, 4f))),
      table("a array<double>", Seq(Seq(1.0, 0.0)), Seq(Seq(0.0, 4.0))),
      table("a array<int>", Seq(Seq(1, 0)), Seq(Seq(0, 4))),
      table("a array<long>", Seq(Seq(1L, 0L)), Seq(Seq(0L, 4L))),
      table("a decimal(30, 2), b int", Seq(new BigDecimal(1), 0), Seq(new BigDecimal(0), 4)),
      table("a boolean, b array<short>", Seq(true, Seq(0.toShort)), Seq(false, Seq(4.toShort))),
      table("`a.b` byte, `c``` float", Seq[Any](1.toByte, 0f), Seq[Any](0.toByte, 4f)),
      table("a long, a double", Seq[Any](1L, 0.0), Seq[Any](0L, 4.0))
    )
    withContext { ac =>
      for (frame <- frames) assert(shown(ac.send(frame)) == "1.0 0.0; 0.0 4.0", frame.schema)
    }
  }

  test("columns lie side by side as listed, and by default are all but the key") {
    val frame = range(2, "id + 1 as a", "array(id + 3, id + 5) as b", "id", "id + 7.5 as c")
    withContext { ac =>
      assert(shown(ac.send(frame, id = "id")) == "1.0 3.0 5.0 7.5; 2.0 4.0 6.0 8.5")
      assert(shown(AlMatrix(frame, Seq("c", "B", "c"), "id")) == "7.5 3.0 5.0 7.5; 8.5 4.0 6.0 8.5")
      assert(shown(ac.send(frame, frame.columns.take(1))) == "1.0; 2.0")
      assert(ac.send(frame, "b").toDF("v").columns.toSeq == Seq("index", "v"))
      assert(ac.send(frame.limit(0), Seq("a", "c")).numCols() == 2)
    }
  }

  test("a bare number column comes back as numbers of its own type") {
    val big = (1L << 60) + 1
    val frame = range(3, s"id + $big as l", "int(id) as i", "float(id / 3) as f", "id = 1 as b")
    withContext { ac =>
      def back(name: String) = ac.send(frame, name).toDF().collect().toSeq.map(_.get(1))
      assert(back("l") == Seq(big, big + 1, big + 2))
      assert(back("b") == Seq(false, true, false))
      assert(back("f") == Seq(0f, 1f / 3, 2f / 3))
      val mixes = Seq(Seq("l", "i"), Seq("f"), Seq("b"), Seq("f", "i"), Seq("b", "i"))
      val dtypes = ac.sendAll(frame, mixes.map(Columns.fromNames)).map(_.array.description.dtype)
      assert(dtypes == Seq("int64", "float32", "bool", "float64", "float64"))
    }
  }

  test("each row of U comes back with its own key from a shuffled DataFrame") {
    val a = normal(300, 4)
    val names = (0 until 300).map(i => if (i == 0) "" else s"clé-$i-${"x" * (i % 7)}")
    val rows = names.zip(a.rowIter.map(_.asML).toSeq)
    val frame = spark.createDataFrame(rows).toDF("user", "v").orderBy(rand(1)).repartition(5)
    onOneToFourWorkers { ac =>
      val svd = ac.send(frame, "v", "user").computeSVD(4, computeU = true)
      val u = svd.U.toDF("u")
      assert(u.columns.toSeq == Seq("user", "u"))
      val found = keyed(u).toMap
      val scaled = names.map(found(_).zip(svd.s.toArray).map { case (x, s) => x * s })
      assertClose(local(scaled.map(vector(_: _*))).multiply(local(svd.V.colIter.toSeq)), a, 1e-13)
    }
  }

  test("keys stay with their rows over many blocks") {
    val rows = 600000L
    withContext { ac =>
      for (key <- Seq("7 - id", "concat('a rather long key, number ', id)")) {
        val back = ac.send(range(rows, s"$key as k", "id as x"), "x", "k").toDF("id")
        assert(back.where(s"k = $key").count() == rows)
      }
    }
  }

  test("rows longer than a block keep their keys, beside another array") {
    val long = udf((id: Long) => MlVectors.sparse(600000, Seq(599999 - id.toInt -> (id + 1.0))))
    val frame = range(3, "id", "string(id) as k").withColumn("v", long(col("id")))
    withContext { ac =>
      val sent = ac.sendAll(frame, Seq(Seq("id", "v"), "id"), "k")
      for (((key, values), i) <- keyed(sent(0).toDF()).zipWithIndex) {
        assert((key, values(600000 - i), values.sum) == ((s"$i", i + 1.0, 2 * i + 1.0)))
      }
      assert(sent(1).toDF().collect().toSeq == (0L until 3L).map(i => Row(s"$i", i)))
    }
  }

  test("arrays from one pass may be paired, and from two only by their keys") {
    val reads = sc.longAccumulator
    val noise = udf { () => reads.add(1); Random.nextDouble() }.asNondeterministic()
    val frame = range(50, "id").withColumn("x", noise()).withColumn("y", -col("x"))
    withContext { ac =>
      def sum(a: AlMatrix, b: AlMatrix) = Vectors.dense(a.add(b).toLocalMatrix().toArray)
      val both = ac.sendAll(frame, Seq("x", "y"))
      assert(reads.value == 50)
      assert(sum(both(0), both(1)) == Vectors.zeros(50))
      assertFails[InputException]("sendAll")(sum(ac.send(frame, "x"), ac.send(frame, "y")))
      val (x, y) = (both(0).transpose(), ac.sendAll(frame, Seq("y", Seq("y", "y"))))
      y.foreach(other => assertFails[InputException]("sendAll")(x.multiply(other)))
      val square = x.multiply(both(0)).toLocalMatrix().apply(0, 0)
      assert((square - Math.pow(Vectors.norm(x.rows.first(), 2), 2)).abs < 1e-12)
      assert(
        y.map(y(0).transpose().multiply(_).toString) == Seq("AlMatrix(1 × 1)", "AlMatrix(1 × 2)")
      )
      assert(sum(ac.send(frame, "x", "id"), ac.send(frame, "y", "id")).size == 50)
    }
  }

  test("nulls are refused, sent as NaN, or dropped with their rows") {
    val frame = table(
      "k int, a int, v array<double>",
      Seq(10, 1, Seq(2.0, 3.0)),
      Seq(11, 4, Seq[Any](5.0, null)),
      Seq(12, 6, null),
      Seq(13, null, Seq(7.0, 8.0))
    )
    withContext { ac =>
      assertFails[InputException]("row 3 (partition 1)", "column 'a'", "nulls=")(
        ac.send(frame, "a")
      )
      assertFails[InputException]("row 1 (key 11, partition 0)", "column 'v', at element 1")(
        ac.send(frame, id = "k")
      )
      assert(
        shown(ac.send(frame, id = "k", nulls = "nan")) ==
          "1.0 2.0 3.0; 4.0 5.0 NaN; 6.0 NaN NaN; NaN 7.0 8.0"
      )
      assert(shown(ac.send(frame, "a", nulls = "nan")) == "1.0; 4.0; 6.0; NaN")
      val dropped = ac.sendAll(frame, Seq(Seq("a"), "v"), "k", "drop")
      assert(dropped.map(m => keyed(m.toDF())) == Seq(Seq(10 -> Seq(1)), Seq(10 -> Seq(2, 3))))
      assertFails[InputException]("only nulls")(ac.send(frame.where("k = 12"), "v", nulls = "nan"))
    }
  }

  test("a bad row is named with its partition and its cause, and leaves nothing behind") {
    def lengths(sizes: (Int, Int)*) = table(
      "a array<int>, b array<int>",
      sizes.map { case (a, b) => Seq(Seq.fill(a)(0), Seq.fill(b)(0)) }: _*
    )
    def keys(names: String*) = table("k string, x int", names.map(Seq[Any](_, 1)): _*)
    withContext { ac =>
      def refused(frame: DataFrame, id: String, phrases: String*) =
        assertFails[InputException](phrases: _*)(ac.send(frame, id = id))
      refused(lengths(1 -> 2, 1 -> 3), null, "row 1 (partition 0) has 3 values in column 'b'")
      refused(lengths(1 -> 2, 1 -> 2, 2 -> 1, 2 -> 1), null, "row 2 (partition 1)", "column 'a'")
      refused(keys("a", "b", "c", null), "k", "row 3 (partition 1) has a null key")
      refused(keys("a", "b", "c", "b"), "k", "b", "row 1 (partition 0) and row 3 (partition 1)")
      eventually(assert(memoryUsed(ac) == 0))
    }
  }

  test("a wrong request is refused before any job") {
    val frame = range(1, "id", "'text' as s", "0.5d as d", "array(id) as v")
      .where(udf(() => sys.error("read"): Boolean).asNondeterministic()())
    withContext { ac =>
      assertFails[InputException]("no column 'x'", "'id', 's'")(ac.send(frame, "x"))
      assertFails[InputException]("column 's' holds string")(ac.send(frame))
      assertFails[InputException]("integers or strings")(ac.send(frame, "id", "d"))
      assertFails[InputException]("\"skip\"", "\"drop\"")(ac.send(frame, "d", nulls = "skip"))
      assertFails[InputException]("columns is empty")(ac.send(frame, Seq.empty[String]))
      assertFails[InputException]("2 columns")(ac.send(frame.select(col("d"), lit(1).as("d")), "d"))
      assertFails[InputException]("foreachBatch")(ac.send(spark.readStream.format("rate").load()))
      assertFails[InputException]("column 'v' is unknown")(ac.send(frame.limit(0), "v"))
      assertFails[InputException]("'index'")(ac.send(normal(1, 1)).toDF("index"))
      assertFails[SparkException]("read")(ac.send(frame, "d"))
    }
  }

  test("a result has its rows' positions, and outlives the context") {
    val a = normal(3, 2)
    val frame = withContext(_.send(indexed(a, Seq(0, 1, 1L << 33))).toDF())
    assert(keyed(frame) == Seq(0L, 1L, 1L << 33).zip(a.rowIter.map(_.toArray.toSeq).toSeq))
  }

  test("a streaming result copies nothing, keeps its array alive, and needs its context") {
    val frame = withContext { ac =>
      val cached = sc.getPersistentRDDs.keySet
      val streamed = ac.send(range(5, "id", "id * 2 as x"), "x", "id").toDF("x", streaming = true)
      assert(sc.getPersistentRDDs.keySet.subsetOf(cached))
      val doubled = streamed.where("x = id * 2")
      val unreachable = ac.send(normal(1000, 100)).numRows()
      eventually {
        System.gc()
        assert(memoryUsed(ac) < unreachable * 100)
      }
      assert(doubled.count() == 5)
      doubled
    }
    assertFails[SparkException]("A streaming result needs")(frame.collect())
  }
}
