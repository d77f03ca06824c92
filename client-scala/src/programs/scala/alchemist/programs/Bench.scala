package alchemist.programs

import scala.collection.mutable.ArrayBuffer

import com.fasterxml.jackson.databind.node.ObjectNode
import dev.ludovic.netlib.arpack.ARPACK
import dev.ludovic.netlib.blas.{BLAS, NativeBLAS}
import dev.ludovic.netlib.lapack.{LAPACK, NativeLAPACK}
import org.apache.spark.{SparkConf, SparkContext}

import alchemist.Alchemist.AlchemistContext
import alchemist.internal.wire.Json

/** Times the two transfers of one run. */
final class Clock {
  var sending: Double = 0
  var fetching: Double = 0

  def send[T](work: => T): T = Clock.timed(work)(sending += _)

  def fetch[T](work: => T): T = Clock.timed(work)(fetching += _)
}

object Clock {
  def timed[T](work: => T)(record: Double => Unit): T = {
    val start = System.nanoTime()
    try work
    finally record((System.nanoTime() - start) / 1e9)
  }
}

/** `Bench JOB ROWS COLUMNS PARTITIONS` times a job on both sides, and prints one line of JSON. */
object Bench {

  /** Each side's best of this many runs counts, or of as many as start within the patience. */
  private val Runs = 3
  private val PatienceSeconds = 30

  def main(arguments: Array[String]): Unit = {
    val sc = new SparkContext(new SparkConf().setAppName("Alchemist benchmark"))
    try {
      val make = Job.ByName(arguments(0))
      val size = Size(arguments(1).toInt, arguments(2).toInt, arguments(3).toInt)
      val kernels = nativeKernels()
      val ac = new AlchemistContext(sc)

      // The JIT compiler warms up on a sixteenth of the values.
      val small = make(sc, size.copy(rows = size.rows / 4, columns = size.columns / 4))
      small.alchemist(ac, new Clock)
      small.mllib.foreach { case (_, run) => run() }
      sc.getPersistentRDDs.values.foreach(_.unpersist(blocking = true))

      val job = make(sc, size)
      val ours = best(sc)(withSplit(ac, job))
      ours.put("server_peak", ac.status().workers.map(_.memoryPeak).sum)
      val peers = job.mllib.map { case (name, run) =>
        best(sc)((run(), Json.obj("method" -> name)))
      }
      println(Json.obj("alchemist" -> ours, "mllib" -> peers, "kernels" -> kernels))
    } finally sc.stop()
  }

  /** Refuses to race against MLlib on its slow Java kernels. */
  def nativeKernels(): Seq[String] = {
    val (blas, lapack) = (BLAS.getInstance(), LAPACK.getInstance())
    require(
      blas.isInstanceOf[NativeBLAS] && lapack.isInstanceOf[NativeLAPACK],
      "MLlib found no libblas.so.3 or liblapack.so.3; add their folder to LD_LIBRARY_PATH"
    )
    Seq[AnyRef](blas, lapack, ARPACK.getInstance()).map(_.getClass.getSimpleName)
  }

  private def withSplit(ac: AlchemistContext, job: Job): (() => Double, ObjectNode) = {
    val (clock, before) = (new Clock, ac.profile().records.size)
    val check = job.alchemist(ac, clock)
    val calls = ac.profile().records.drop(before).filter(_.name.contains('.'))
    check -> Json.obj(
      "send" -> clock.sending,
      "redistribute" -> calls.map(_.redistribute).sum,
      "compute" -> calls.map(_.compute).sum,
      "fetch" -> clock.fetching
    )
  }

  /** Every run starts with only the input cached, and a collected heap. */
  private def best(sc: SparkContext)(run: => (() => Double, ObjectNode)): ObjectNode = {
    val input = sc.getPersistentRDDs.keySet.toSet
    val runs = ArrayBuffer.empty[(Double, ObjectNode)]
    while (runs.size < Runs && runs.map(_._1).sum < PatienceSeconds) {
      Heap.reset()
      var seconds = 0.0
      val (check, report) = Clock.timed(run)(seconds = _)
      report.put("seconds", seconds).put("heap_peak", Heap.peak())
      runs += seconds -> report.put("error", check())
      for ((id, rdd) <- sc.getPersistentRDDs if !input(id)) rdd.unpersist(blocking = true)
    }
    runs.minBy(_._1)._2.setAll[ObjectNode](Json.obj("runs" -> runs.map(_._1)))
  }
}
