package alchemist

import java.util.Random
import java.util.concurrent.{ExecutionException, FutureTask, TimeUnit}

import scala.reflect.ClassTag

import org.apache.spark.mllib.linalg.distributed.{IndexedRow, IndexedRowMatrix, RowMatrix}
import org.apache.spark.mllib.linalg.{DenseMatrix, Matrix, Vector, Vectors}
import org.apache.spark.{SparkConf, SparkContext}
import org.scalatest.concurrent.{Eventually, Signaler, ThreadSignaler, TimeLimitedTests}
import org.scalatest.funsuite.AnyFunSuite
import org.scalatest.time.{Millis, Seconds, Span}
import org.scalatest.{BeforeAndAfterAll, Tag}

import alchemist.Alchemist.AlchemistContext

/** Marks a slow test of code that is the same for every Spark, which runs on the latest alone. */
object OnOneSpark extends Tag("OnOneSpark")

/** A suite with its own Spark and its own server of four ranks. */
abstract class SparkSuite(master: String = "local[2,2]")
    extends AnyFunSuite
    with BeforeAndAfterAll
    with Eventually
    with TimeLimitedTests {

  override val timeLimit: Span = Span(120, Seconds)
  override val defaultTestSignaler: Signaler = ThreadSignaler
  implicit override val patienceConfig: PatienceConfig =
    PatienceConfig(Span(20, Seconds), Span(50, Millis))

  protected def conf: SparkConf =
    new SparkConf().setMaster(master).setAppName(suiteName).set("spark.ui.enabled", "false")

  protected def newServer(): TestServer = new TestServer(4)

  protected lazy val server = newServer()
  protected lazy val sc = new SparkContext(conf)

  override def afterAll(): Unit =
    try sc.stop()
    finally server.close()

  protected def closing[R <: AutoCloseable, T](resource: R)(body: R => T): T =
    try body(resource)
    finally resource.close()

  protected def withContext[T](body: AlchemistContext => T): T =
    closing(new AlchemistContext(sc, 2, server.file))(body)

  /** Spark's version has no bearing on how rows are shared, so on 3.5 one number stands for all. */
  protected def onOneToFourWorkers(body: AlchemistContext => Any): Unit =
    for (workers <- if (sc.version.startsWith("3.")) Seq(3) else 1 to 4) {
      withClue(s"on $workers workers: ") {
        closing(new AlchemistContext(sc, workers, server.file))(body)
      }
    }

  protected def memoryUsed(ac: AlchemistContext): Long = ac.status().workers.map(_.memoryUsed).sum

  protected def normal(rows: Int, columns: Int, seed: Long = 1): DenseMatrix =
    DenseMatrix.randn(rows, columns, new Random(seed))

  protected def byRows(matrix: Matrix, partitions: Int = 3): RowMatrix =
    new RowMatrix(sc.parallelize(matrix.rowIter.toVector, partitions))

  protected def indexed(
      matrix: Matrix,
      indices: Seq[Long],
      partitions: Int = 3
  ): IndexedRowMatrix = {
    val rows = indices.zip(matrix.rowIter.toVector).map { case (i, row) => IndexedRow(i, row) }
    new IndexedRowMatrix(sc.parallelize(rows, partitions))
  }

  protected def vector(values: Double*): Vector = Vectors.dense(values.toArray)

  protected def local(rows: Seq[Vector]): DenseMatrix =
    new DenseMatrix(rows.size, rows.head.size, rows.flatMap(_.toArray).toArray, true)

  protected def assertClose(found: Matrix, expected: Matrix, tolerance: Double): Unit = {
    assert((found.numRows, found.numCols) == (expected.numRows -> expected.numCols))
    val (a, b) = (found.toArray, expected.toArray)
    val error = a.indices.foldLeft(0.0)((worst, i) => worst.max((a(i) - b(i)).abs))
    assert(error <= tolerance)
  }

  protected def assertFails[E <: Throwable: ClassTag](phrases: String*)(body: => Any): E = {
    val error = intercept[E](body)
    phrases.foreach(phrase => assert(error.getMessage.contains(phrase)))
    error
  }

  /** Runs `body` on another thread. */
  protected final class Background[T](body: => T) {
    private val task = new FutureTask[T](() => body)
    private val thread = new Thread(task)
    thread.start()

    def interrupt(): Unit = thread.interrupt()

    def isDone: Boolean = task.isDone

    def result(): T =
      try task.get(10, TimeUnit.SECONDS)
      catch { case error: ExecutionException => throw error.getCause }
  }
}
