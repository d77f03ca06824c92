package alchemist

import java.io.File
import java.nio.file.Paths

import org.apache.spark.mllib.linalg.distributed.RowMatrix
import org.apache.spark.{SparkConf, TaskContext}

import alchemist.Alchemist.AlchemistContext

/** Spark runs a speculative twin only on another host, so one executor joins under another name. */
class SpeculationSuite extends SparkSuite("local-cluster[1,1,1024]") {
  import ClusterSuite._

  override protected def conf: SparkConf = super.conf
    .set("spark.executor.extraClassPath", ClassPath)
    .set("spark.speculation", "true")
    .set("spark.speculation.quantile", "0.5")
    .set("spark.speculation.multiplier", "1")
    .set("spark.speculation.efficiency.enabled", "false")

  override def beforeAll(): Unit = executor

  override def afterAll(): Unit =
    try executor.destroyForcibly()
    finally super.afterAll()

  private lazy val executor: Process = {
    val driver = s"${sc.getConf.get("spark.driver.host")}:${sc.getConf.get("spark.driver.port")}"
    val home = sys.env("SPARK_HOME")
    val java = Paths.get(sys.props("java.home"), "bin", "java").toString
    val command = Seq(java, "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED", "-Xmx1g") ++
      Seq(
        "-cp",
        s"$home/jars/*:$ClassPath",
        "org.apache.spark.executor.CoarseGrainedExecutorBackend"
      ) ++
      Seq(
        "--driver-url",
        s"spark://CoarseGrainedScheduler@$driver",
        "--app-id",
        sc.applicationId
      ) ++
      Seq("--executor-id", "100", "--hostname", "127.0.0.1", "--cores", "1")
    val folder = server.folder.toFile
    val builder = new ProcessBuilder(command: _*).directory(folder).redirectErrorStream(true)
    builder.redirectOutput(new File(folder, "executor.log")).start()
  }

  test("speculative twins that both send all their rows count once", OnOneSpark) {
    val marker = server.folder.resolve("original-has-sent").toString
    val rows = sc.range(0, 2, 1, 2).flatMap { partition =>
      val task = TaskContext.get()
      if (partition == 1 && task.attemptNumber() == 0) {
        task.addTaskCompletionListener[Unit] { _ =>
          mark(marker)
          while (!task.isInterrupted()) Thread.sleep(20)
        }
      } else if (partition == 1) await(marker)
      filled(5, if (partition == 0) 7 else task.attemptNumber().toDouble)
    }
    withContext { ac =>
      val sent = ac.send(new RowMatrix(rows)).toLocalMatrix()
      assert(sent.colIter.next().toArray.toSeq == Seq.fill(5)(7) ++ Seq.fill(5)(1))
    }
  }

  test("a twin that finds no room does not fail a send that fits", OnOneSpark) {
    val (sent, refused) = (s"${server.folder}/sent", s"${server.folder}/refused")
    val rows = sc.range(0, 2, 1, 2).flatMap { partition =>
      val task = TaskContext.get()
      if (partition == 1 && task.attemptNumber() == 0) {
        task.addTaskCompletionListener[Unit] { _ =>
          mark(sent)
          await(refused)
          Thread.sleep(300) // Spark should hear from the twin first.
        }
      } else if (partition == 1) {
        await(sent)
        task.addTaskCompletionListener[Unit](_ => mark(refused))
      }
      filled(if (partition == 0) 1 else 2500, task.attemptNumber().toDouble)
    }
    closing(new AlchemistContext(sc, 1, options = Map("memory" -> "32M"))) { ac =>
      assert(ac.send(new RowMatrix(rows)).numRows() == 2501)
    }
  }
}
