package alchemist

import java.io.File
import java.lang.management.ManagementFactory
import java.nio.file.{Files, Paths}
import java.util.concurrent.atomic.{AtomicBoolean, AtomicLong}

import org.apache.spark.ml.linalg.{Vector => MlVector}
import org.apache.spark.mllib.linalg.distributed.{IndexedRow, IndexedRowMatrix, RowMatrix}
import org.apache.spark.mllib.linalg.{Vector, Vectors}
import org.apache.spark.scheduler.{SparkListener, SparkListenerTaskEnd}
import org.apache.spark.sql.SparkSession
import org.apache.spark.{SparkConf, SparkException, TaskContext}

import alchemist.Alchemist.AlchemistContext

/** Executors are processes of their own here. */
class ClusterSuite extends SparkSuite("local-cluster[2,1,1024]") {
  import ClusterSuite._

  override protected def conf: SparkConf = super.conf
    .set("spark.executor.extraClassPath", ClassPath)
    .set("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
    .set("spark.scheduler.minRegisteredResourcesRatio", "1")
    .set("spark.cores.max", "2")
    .set("spark.executor.memory", "480m")

  private lazy val spark = SparkSession.builder().config(sc.getConf).getOrCreate()

  test("rows go from executors to workers and back, and outlive the context") {
    val (a, b) = (normal(500, 20), normal(20, 6, seed = 2))
    val product = withContext(_.send(indexed(a, 0L until 500L, 7)).multiply(b).toIndexedRowMatrix())
    assertClose(local(product.rows.map(_.vector).collect().toSeq), a.multiply(b), 1e-13)
  }

  test("a bad row is an InputException") {
    val rows = sc.parallelize(Seq(vector(1), vector(2), vector(3, 4)), 2)
    withContext(ac =>
      assertFails[InputException]("row 2 (partition 1)")(ac.send(new RowMatrix(rows)))
    )
  }

  test("a task that fails half-way contributes only its retry's rows") {
    // The first attempt finishes one piece, and is well into another.
    val rows = sc.range(0, 2, 1, 2).flatMap { partition =>
      if (partition == 0 || TaskContext.get().attemptNumber() > 0) filled(30, partition + 1.0)
      else filled(10000, -1) ++ Iterator.continually[Vector](sys.error("half-way"))
    }
    withContext { ac =>
      val sent = ac.send(new RowMatrix(rows))
      assert(sent.rows.map(_(0)).collect().toSeq == Seq.fill(30)(1) ++ Seq.fill(30)(2))
      eventually(assert(memoryUsed(ac) < (1 << 20)))
    }
  }

  test("an attempt that fails after its last row contributes none") {
    val rows = sc.range(0, 2, 1, 2).flatMap { partition =>
      val attempt = TaskContext.get().attemptNumber()
      TaskContext.get().addTaskCompletionListener[Unit](_ => require(attempt > 0))
      Seq(IndexedRow(partition, Vectors.dense(attempt.toDouble)))
    }
    withContext { ac =>
      assert(ac.send(new IndexedRowMatrix(rows)).toLocalMatrix().toArray.toSeq == Seq(1, 1))
    }
  }

  test("executors that cannot reach the server name its address and the fix") {
    // The driver connects through a tunnel, which then takes no more connections.
    val tunnel = new Tunnel(server)
    closing(new AlchemistContext(sc, 2, tunnel.file)) { ac =>
      ac.status()
      tunnel.close()
      val send = new Background(ac.send(byRows(normal(4, 2))))
      assertFails[ServerLostException](s"127.0.0.1:${tunnel.port}", "--listen")(send.result())
      assert(memoryUsed(ac) == 0)
    }
  }

  test("executors that meet a server of another protocol say which side to upgrade") {
    for ((version, older) <- Seq(0 -> "the server", 2 -> "this client")) {
      // The driver has its links by the time that new ones are greeted in another version.
      val isOther = new AtomicBoolean
      def greeting(said: String) =
        if (isOther.get && said.contains("challenge")) Tunnel.speaking(version) else said
      closing(new Tunnel(server, greeting)) { tunnel =>
        closing(new AlchemistContext(sc, 1, tunnel.file)) { ac =>
          val a = ac.send(normal(4, 2))
          isOther.set(true)
          val phrases = Seq(s"speaks version $version", s"upgrade $older")
          assertFails[ServerLostException](phrases: _*)(ac.send(byRows(normal(4, 2))))
          assertFails[ServerLostException](phrases: _*)(a.toRowMatrix())
        }
      }
    }
  }

  test("a DataFrame's keys and rows go from executors to workers and back") {
    val frame = spark.range(0, 1000, 1, 3).selectExpr("concat('k', id) as k", "id")
    withContext { ac =>
      val sent = ac.sendAll(frame, Seq("id", Seq("id", "id")), "k", "drop")
      assert(sent(0).toDF("id").collect().toSeq == frame.collect().toSeq)
      assert(sent(1).toDF(streaming = true).collect().last.toString == "[k999,[999.0,999.0]]")
    }
  }

  test(
    "a partition larger than an executor's heap goes out and back, and never to the driver",
    OnOneSpark
  ) {
    val (tasks, results) = (new AtomicLong, new AtomicLong)
    val listener = new SparkListener {
      override def onTaskEnd(end: SparkListenerTaskEnd): Unit = {
        tasks.incrementAndGet()
        results.accumulateAndGet(end.taskMetrics.resultSize, _ max _)
      }
    }
    def driversHeap() = {
      System.gc()
      ManagementFactory.getMemoryMXBean.getHeapMemoryUsage.getUsed
    }
    sc.addSparkListener(listener)
    try
      withContext { ac =>
        val heaps = for (rows <- Seq(7000, 70000)) yield {
          val sent =
            ac.send(new RowMatrix(sc.range(0, rows, 1, 1).flatMap(i => filled(1, i.toDouble))))
          val copy = sent.toRowMatrix().rows.map(_(999))
          val slowReader = sent.toDF(streaming = true).rdd.map { row =>
            if (row.getLong(0) % 10000 == 1) Thread.sleep(200)
            row.getAs[MlVector](1).apply(999)
          }
          for (back <- Seq(copy, slowReader)) assert(back.sum() == rows * (rows - 1.0) / 2)
          driversHeap()
        }
        assert(heaps(1) - heaps(0) < (16 << 20))
        eventually(assert(tasks.get > 10 && results.get < (32 << 10)))
      }
    finally sc.removeSparkListener(listener)
  }

  test("a full server is a clear error, which leaves nothing staged") {
    val endless = new RowMatrix(sc.range(0, 2, 1, 2).flatMap(_ => filled(Int.MaxValue, 1)))
    closing(new AlchemistContext(sc, 2, options = Map("memory" -> "100M"))) { ac =>
      assertFails[OutOfMemoryException]("--memory")(ac.send(endless))
      eventually(assert(memoryUsed(ac) == 0))
      assert(ac.send(byRows(normal(5, 2))).numRows() == 5)
    }
  }

  test("a job that fails after it has sent whole pieces leaves nothing staged") {
    val rows = sc.range(0, 1, 1, 1).flatMap { _ =>
      filled(9000, 1) ++ Iterator.continually[Vector](sys.error("always"))
    }
    withContext { ac =>
      assertFails[SparkException]("always")(ac.send(new RowMatrix(rows)))
      eventually(assert(memoryUsed(ac) == 0))
    }
  }

  test("an executor that dies half-way gives each row once, and leaves its room to the retry") {
    // It has finished one piece, of 64 MB, and is in the middle of another.
    val rows = sc.range(0, 4, 1, 4).flatMap { partition =>
      if (partition != 2) filled(30, partition.toDouble)
      else if (TaskContext.get().attemptNumber() > 0) filled(6000, 2)
      else filled(10000, -1) ++ { Runtime.getRuntime.halt(9); Iterator.empty }
    }
    closing(new AlchemistContext(sc, 1, options = Map("memory" -> "100M"))) { ac =>
      val expected = (0 until 4).flatMap(i => Seq.fill(if (i == 2) 6000 else 30)(i))
      assert(ac.send(new RowMatrix(rows)).toLocalMatrix().colIter.next().toArray.toSeq == expected)
      eventually(assert(memoryUsed(ac) < (52 << 20)))
    }
  }
}

object ClusterSuite {

  /** What executors lack: they have Spark's own jars. */
  val ClassPath: String = sys
    .props("java.class.path")
    .split(File.pathSeparator)
    .filter(entry => entry.endsWith("classes") || entry.matches(".*/scala(test|ctic)[^/]*"))
    .mkString(File.pathSeparator)

  def mark(marker: String): Unit = Files.write(Paths.get(marker), Array.emptyByteArray)

  def await(marker: String): Unit = while (!Files.exists(Paths.get(marker))) Thread.sleep(20)

  def filled(rows: Int, value: Double): Iterator[Vector] =
    Iterator.fill(rows)(Vectors.dense(Array.fill(1000)(value)))
}
