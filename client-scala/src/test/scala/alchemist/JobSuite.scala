package alchemist

import java.io.File
import java.lang.management.{BufferPoolMXBean, ManagementFactory}
import java.nio.file.{Files, Paths}
import java.util.concurrent.atomic.AtomicLong
import java.util.concurrent.{ConcurrentLinkedQueue, CountDownLatch, CyclicBarrier, TimeUnit}

import scala.sys.process.stringSeqToProcess

import org.apache.spark.mllib.linalg.Vectors
import org.apache.spark.mllib.linalg.distributed.RowMatrix
import org.apache.spark.scheduler.{SparkListener, SparkListenerJobStart}
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.functions.{col, udf}
import org.apache.spark.{SparkConf, SparkContext, SparkException}

import alchemist.Alchemist.AlchemistContext
import alchemist.internal.control.Progress

/** How transfers and routines behave among Spark's jobs: cancelled, watched, and under load. */
class JobSuite extends SparkSuite {
  import ClusterSuite.filled
  import JobSuite._

  // Else the status tracker learns that a task has ended only at the next heartbeat.
  override protected def conf: SparkConf = super.conf
    .set("spark.ui.liveUpdate.period", "0")

  private lazy val spark = SparkSession.builder().config(sc.getConf).getOrCreate()

  private def activeJobs = sc.statusTracker.getActiveJobIds().toSeq

  /** Cancels `call` in each way there is, once `isUnderWay`. A wait for it would never end. */
  private def assertCancellable(ac: AlchemistContext, isUnderWay: => Boolean)(
      call: => Any
  ): Unit = {
    val ways = Seq[(String, Background[Any] => Unit)](
      "group" -> (_ => sc.cancelJobGroup("group")),
      "tag" -> (_ => sc.cancelJobsWithTag("tag")),
      "all jobs" -> (_ => sc.cancelAllJobs()),
      "interrupt" -> (_.interrupt())
    )
    for ((way, cancel) <- ways) withClue(s"$way: ") {
      val running = new Background[Any]({
        if (way == "group") sc.setJobGroup("group", "mine", interruptOnCancel = true)
        else if (way == "tag") sc.addJobTag("tag")
        call
      })
      eventually(assert(activeJobs.nonEmpty && isUnderWay))
      cancel(running)
      if (way == "interrupt") intercept[InterruptedException](running.result())
      else assertFails[SparkException]("cancelled")(running.result())
      eventually(assert(activeJobs.isEmpty && busyTasks == 0 && memoryUsed(ac) == 0))
      closing(ac.send(byRows(normal(3, 2))))(sent => assert(sent.tallSkinnyQR().R.numCols == 2))
    }
  }

  private def busyTasks = sc.statusTracker.getExecutorInfos.map(_.numRunningTasks).sum

  test("every way of cancelling stops a send, and the context lives on") {
    val rows = sc.range(0, 2, 1, 2).flatMap(_ => filled(9000, 1) ++ slowly(filled(1 << 30, 1)))
    withContext(ac =>
      assertCancellable(ac, memoryUsed(ac) > (64 << 20))(ac.send(new RowMatrix(rows)))
    )
  }

  test("every way of cancelling stops the stages of a query that come before its send") {
    val slow = udf { (id: Long) => Thread.sleep(5); id }
    val frame = spark.range(0, 20000, 1, 2).select(slow(col("id"))).repartition(2)
    withContext(ac => assertCancellable(ac, busyTasks > 0)(ac.send(frame)))
  }

  test("every way of cancelling stops a routine, and the context lives on") {
    withContext { ac =>
      ac.registerLibrary("probe", server.probe)
      assertCancellable(ac, true)(ac.run("probe", "endless"))
    }
  }

  /** Runs `body` while the workers other than the coordinator stand still. */
  private def whileStalled[T](ac: AlchemistContext)(body: => T): T = {
    val workers = ac.status().workers.tail.map(_.pid.toString)
    (Seq("kill", "-STOP") ++ workers).!!
    try body
    finally (Seq("kill", "-CONT") ++ workers).!!
  }

  /** Cancels the group of `call` once a stand-in for `what` is active. */
  private def assertHeard(what: String)(call: => Any): Unit = {
    val started = new CountDownLatch(1)
    val listener = new SparkListener {
      override def onJobStart(job: SparkListenerJobStart): Unit =
        if (s"${job.properties.get("spark.job.description")}".contains(s"$what is running")) {
          started.countDown()
        }
    }
    sc.addSparkListener(listener)
    try {
      val running = new Background[Any]({ sc.setJobGroup("heard", ""); call })
      assert(started.await(30, TimeUnit.SECONDS))
      sc.cancelJobGroup("heard")
      assertFails[SparkException]("cancelled")(running.result())
    } finally sc.removeSparkListener(listener)
  }

  test("a cancelled group stops a commit, a local send and a local fetch") {
    closing(new AlchemistContext(sc, 4, server.file)) { ac =>
      ac.registerLibrary("probe", server.probe)
      val a = ac.send(normal(8, 2))
      whileStalled(ac)(assertHeard("fetch 8 × 2")(a.toLocalMatrix()))
      a.free()
      // A commit waits for its turn.
      val busy = new Background(ac.run("probe", "endless"))
      eventually(assert(activeJobs.nonEmpty))
      assertHeard("the commit of a send")(ac.send(byRows(normal(8, 2))))
      assertHeard("send 8 × 2")(ac.send(normal(8, 2)))
      busy.interrupt()
      eventually(assert(activeJobs.isEmpty && memoryUsed(ac) == 0))
      assertClose(ac.send(normal(8, 2)).toLocalMatrix(), normal(8, 2), 0)
    }
  }

  test("a session's tag stops a send and a routine, where Spark has such tags") {
    def invoke(name: String) = spark.getClass.getMethod(name, classOf[String]).invoke(spark, "mine")
    val rows = new RowMatrix(sc.range(0, 1, 1, 1).flatMap(_ => slowly(filled(1 << 30, 1))))
    if (!sc.version.startsWith("3.")) withContext { ac =>
      ac.registerLibrary("probe", server.probe)
      invoke("addTag")
      try {
        for (call <- Seq(() => ac.send(rows), () => ac.run("probe", "endless"))) {
          val running = new Background[Any](call())
          eventually(assert(activeJobs.nonEmpty))
          invoke("interruptTag")
          assertFails[SparkException]("cancelled")(running.result())
          eventually(assert(activeJobs.isEmpty))
        }
      } finally invoke("removeTag")
    }
  }

  test("a send that starts again, to learn a length, first stops its other tasks") {
    // The first pass over partition 1 would never end by itself.
    val cell = udf { (id: Long) =>
      if (id == 0) {
        while (passes.get == 0) Thread.sleep(10)
      } else if (passes.getAndIncrement() == 0) {
        try Thread.sleep(Long.MaxValue)
        finally stopped.countDown()
      }
      Some(Seq(1.0)).filter(_ => id > 0)
    }.asNondeterministic()
    withContext { ac =>
      val sent = ac.send(spark.range(0, 2, 1, 2).select(cell(col("id"))), nulls = "nan")
      assert(sent.numRows() == 2 && stopped.await(30, TimeUnit.SECONDS))
    }
  }

  test("Spark survives a Ctrl-C that both cancels all jobs and interrupts a routine") {
    withContext { ac =>
      ac.registerLibrary("probe", server.probe)
      val call = new Background(ac.run("probe", "endless"))
      eventually(assert(activeJobs.nonEmpty))
      sc.cancelAllJobs()
      call.interrupt()
      intercept[Exception](call.result())
      eventually(assert(activeJobs.isEmpty))
      assert(sc.range(0, 3).count() == 3)
    }
  }

  test("a routine takes no core from Spark, and ignores another group's cancellation") {
    withContext { ac =>
      ac.registerLibrary("probe", server.probe)
      val call = new Background({ sc.setJobGroup("mine", ""); ac.run("probe", "endless") })
      eventually(assert(activeJobs.nonEmpty))
      sc.cancelJobGroup("another")
      sc.range(0, 2, 1, 2).foreach(_ => bothCores.await(10, TimeUnit.SECONDS))
      Thread.sleep(300)
      assert(!call.isDone)
      call.interrupt()
      intercept[InterruptedException](call.result())
      eventually(assert(activeJobs.isEmpty))
    }
  }

  test("transfers are described in Spark's UI, beside the user's own description") {
    val described = new ConcurrentLinkedQueue[String]
    val listener = new SparkListener {
      override def onJobStart(job: SparkListenerJobStart): Unit =
        if (job.properties.getProperty("spark.jobGroup.id") == "described") {
          described.add(job.properties.getProperty("spark.job.description"))
        }
    }
    sc.addSparkListener(listener)
    sc.setJobGroup("described", "nightly")
    try {
      withContext { ac =>
        ac.send(spark.range(3)).toDF()
        ac.send(byRows(normal(3, 2))).rows.count()
      }
      val transfers = Seq("send a DataFrame", "fetch 3 × 1", "send a matrix", "fetch 3 × 2")
      val expected = transfers.map(what => s"Alchemist: $what (nightly)") :+ "nightly"
      // A commit that is slow has a stand-in.
      eventually(
        assert(described.toArray.toSeq.filterNot(_.toString.contains("is running")) == expected)
      )
      assert(sc.getJobTags().isEmpty)
    } finally {
      sc.clearJobGroup()
      sc.removeSparkListener(listener)
    }
  }

  test("long work shows a bar in a terminal, and none in a log", OnOneSpark) {
    val java = Seq(
      Paths.get(sys.props("java.home"), "bin", "java").toString,
      "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
      "-XX:TieredStopAtLevel=1",
      "-cp",
      sys.props("java.class.path")
    )
    val program = java :+ "alchemist.JobSuite"
    val inTerminal = Seq("python", "-c", "import pty, sys; pty.spawn(sys.argv[1:])") ++ program ++
      Seq(server.file, server.probe)
    def output(command: Seq[String]) = {
      val log = File.createTempFile("output", "", server.folder.toFile)
      val builder = new ProcessBuilder(command: _*).redirectErrorStream(true).redirectOutput(log)
      builder.environment.put("TERM", "xterm")
      val process = builder.start()
      try process.waitFor()
      finally {
        process.descendants.forEach(_.destroyForcibly())
        process.destroyForcibly()
      }
      new String(Files.readAllBytes(log.toPath))
    }
    val logging = new Background(output(program))
    val (terminal, log) = (output(inTerminal), logging.result())
    assert(terminal.contains("probe.endless [###############               ]  50% 2 s"))
    assert(!terminal.contains("probe.echo") && terminal.contains(s"\r${27.toChar}[Kfinished"))
    assert(log.contains("finished") && !log.contains("probe."))
  }

  test("many tiny partitions, half of them empty, need few links and buffers", OnOneSpark) {
    val count = if (sys.env.get("ALCHEMIST_LARGE_TESTS").contains("1")) 10000 else 1000
    val before = (openFiles, directBytes)
    val most = sc.collectionAccumulator[(Int, Long)]
    val rows = sc.range(0, count.toLong, 1, count).filter(_ % 2 == 0).map { i =>
      if (i % (count / 20) == 0) most.add(openFiles -> directBytes)
      Vectors.dense(i.toDouble)
    }
    withContext { ac =>
      val sent = ac.send(new RowMatrix(rows))
      assert(sent.toLocalMatrix().toArray.toSeq == (0 until count by 2))
      eventually(assert(memoryUsed(ac) < (1 << 20)))
    }
    assert(most.value.size == 20)
    most.value.forEach { case (files, bytes) =>
      assert(files < before._1 + 60 && bytes < before._2 + (32 << 20))
    }
  }

  test("skewed rows are shared evenly among the workers, in their order") {
    val frame = spark.range(0, 800000, 1, 8).where("id < 100000 or id % 100000 = 0")
    closing(new AlchemistContext(sc, 4, server.file)) { ac =>
      val sent = ac.send(frame.selectExpr("array_repeat(id, 20)"))
      eventually {
        val used = ac.status().workers.map(_.memoryUsed)
        assert(used.max < used.min * 1.3)
      }
      val order = sent.rows.map(_(19).toLong).collect().toSeq
      assert(order == (0L until 100000L) ++ (100000L until 800000L by 100000L))
    }
  }

  test("a stalled worker holds the input back, and the send then goes on") {
    closing(new AlchemistContext(sc, 1, server.file)) { ac =>
      val workers = ac.status().workers.map(_.pid.toString)
      val rows = sc.range(0, 12000, 1, 1).flatMap { i =>
        if (taken.incrementAndGet() == 10) (Seq("kill", "-STOP") ++ workers).!!
        filled(1, i.toDouble)
      }
      val send = new Background(ac.send(new RowMatrix(rows)))
      try {
        eventually(assert(taken.get > 10))
        Thread.sleep(1000)
        assert(taken.get * 8000 < (16 << 20))
      } finally (Seq("kill", "-CONT") ++ workers).!!
      assert(send.result().numRows() == 12000)
    }
  }
}

object JobSuite {
  private val taken = new AtomicLong
  private val passes = new AtomicLong
  private val stopped = new CountDownLatch(1)
  private val bothCores = new CyclicBarrier(2)

  private def slowly[T](rows: Iterator[T]): Iterator[T] = rows.map { row => Thread.sleep(20); row }

  private def openFiles: Int = new File("/proc/self/fd").list().length

  private def directBytes: Long =
    ManagementFactory
      .getPlatformMXBeans(classOf[BufferPoolMXBean])
      .stream
      .mapToLong(_.getMemoryUsed)
      .sum

  /** With no server named, a wait of 3 s stands for the routines, and spares the start of Spark. */
  def main(arguments: Array[String]): Unit =
    if (arguments.nonEmpty) runRoutines(arguments(0), arguments(1))
    else {
      Progress.shown("probe.endless")(Thread.sleep(3000))
      println("finished")
    }

  /** A quick one, and one of 3 s. */
  private def runRoutines(connectionFile: String, probe: String): Unit = {
    val sc = new SparkContext("local", "bar", new SparkConf().set("spark.ui.enabled", "false"))
    val ac = new AlchemistContext(sc, 1, connectionFile)
    ac.registerLibrary("probe", probe)
    ac.run("probe", "echo")
    val call = new Thread(() =>
      try ac.run("probe", "endless")
      catch { case _: InterruptedException => () }
    )
    call.start()
    call.join(3000)
    call.interrupt()
    call.join()
    println("finished")
    sc.stop()
  }
}
