package alchemist.programs

import java.util.SplittableRandom

import org.apache.spark.SparkContext
import org.apache.spark.mllib.linalg.distributed.{IndexedRow, IndexedRowMatrix, RowMatrix}
import org.apache.spark.mllib.linalg.{DenseMatrix, Matrix, Vector, Vectors}
import org.apache.spark.rdd.RDD
import org.apache.spark.storage.StorageLevel

import alchemist.Alchemist.AlchemistContext

/** The size of a job's input. */
final case class Size(rows: Int, columns: Int, partitions: Int)

/** One piece of work, from cached input to results that Spark holds, on Alchemist and on MLlib. */
abstract class Job(sc: SparkContext, size: Size) {

  /** A finished run. Called after the clock has stopped, it gives the run's relative error. */
  type Check = () => Double

  def alchemist(ac: AlchemistContext, clock: Clock): Check

  /** MLlib's ways, by name. The target is set against the first. */
  def mllib: Seq[(String, () => Check)]

  /** Cached normal rows. */
  protected def input(seed: Long): RDD[Vector] =
    cached(Job.normal(sc, size, seed, _ => 1).map(_.vector))

  protected def indexedInput(seed: Long): IndexedRowMatrix =
    new IndexedRowMatrix(cached(Job.normal(sc, size, seed, _ => 1)), size.rows.toLong, size.columns)

  protected def cached[T](rows: RDD[T]): RDD[T] = counted(
    rows.persist(StorageLevel.MEMORY_AND_DISK)
  )

  /** Alchemist's copy is cached already, as blocks. This adds the cost of making every row. */
  protected def counted[T](rows: RDD[T]): RDD[T] = {
    rows.count()
    rows
  }

  protected def numbered(rows: RDD[Vector]): IndexedRowMatrix =
    Residuals.numbered(new RowMatrix(rows))
}

object Job {
  val ByName: Map[String, (SparkContext, Size) => Job] =
    Map(
      "product" -> (new ProductJob(_, _)),
      "blocks" -> (new BlocksJob(_, _)),
      "qr" -> (new QrJob(_, _)),
      "svd" -> ((sc, size) => new SvdJob(sc, size, normal(sc, size, 1, decay))),
      "sparse" -> ((sc, size) => new SvdJob(sc, size, scattered(sc, size)))
    )

  val SvdRank = 20

  private val EntriesInRow = 20.0

  /** Scales the columns so that the spectrum decays slowly. */
  def decay(column: Int): Double = 1 / Math.sqrt(1.0 + column)

  def normal(sc: SparkContext, size: Size, seed: Long, scale: Int => Double): RDD[IndexedRow] = {
    val scales = Array.tabulate(size.columns)(scale)
    sc.range(0, size.rows.toLong, 1, size.partitions).map { i =>
      val random = new java.util.Random(new SplittableRandom(seed << 32 | i).nextLong())
      IndexedRow(i, Vectors.dense(Array.tabulate(scales.length)(scales(_) * random.nextGaussian())))
    }
  }

  /** Normal entries, scaled by `decay`, at uniformly random places: so many a row on average. */
  def scattered(sc: SparkContext, size: Size): RDD[IndexedRow] =
    sc.range(0, size.rows.toLong, 1, size.partitions).map { i =>
      val random = new java.util.Random(new SplittableRandom(i).nextLong())
      val absent = Math.log1p(-EntriesInRow / size.columns)
      def after(j: Int) = j + 1 + (Math.log1p(-random.nextDouble()) / absent).toInt
      val places = Iterator.iterate(after(-1))(after).takeWhile(_ < size.columns).toArray
      IndexedRow(
        i,
        Vectors.sparse(size.columns, places, places.map(decay(_) * random.nextGaussian()))
      )
    }
}

/** A trip to the server and back, which MLlib has no need of. */
final class CopyJob(sc: SparkContext, size: Size) extends Job(sc, size) {
  private val a = new RowMatrix(input(1), size.rows.toLong, size.columns)

  override def alchemist(ac: AlchemistContext, clock: Clock): Check = {
    val sent = clock.send(ac.send(a))
    val copy = clock.fetch(sent.rows)
    sent.free()
    () => Residuals.copy(numbered(a.rows), numbered(copy))
  }

  override def mllib: Seq[(String, () => Check)] = Nil
}

/** C = A B, for square matrices. */
final class ProductJob(sc: SparkContext, size: Size) extends Job(sc, size) {
  private val BlockSize = 1000
  private val (a, b) = (indexedInput(1), indexedInput(2))

  override def alchemist(ac: AlchemistContext, clock: Clock): Check = {
    val (left, right) = clock.send((ac.send(a), ac.send(b)))
    val product = left.multiply(right)
    val c = clock.fetch(counted(product.toIndexedRowMatrix().rows))
    Seq(left, right, product).foreach(_.free())
    check(c)
  }

  override def mllib: Seq[(String, () => Check)] =
    Seq(
      "BlockMatrix.multiply" -> (() => byBlocks()),
      "multiply by a collected B" -> (() => byRows())
    )

  /** The result is left in blocks, which spares MLlib a shuffle. */
  private def byBlocks(): Check = {
    val c = a.toBlockMatrix(BlockSize, BlockSize).multiply(b.toBlockMatrix(BlockSize, BlockSize))
    cached(c.blocks)
    check(c.toIndexedRowMatrix().rows)
  }

  private def byRows(): Check = {
    val values = new Array[Double](size.rows * size.columns)
    for (row <- b.rows.collect())
      row.vector.toArray.copyToArray(values, row.index.toInt * size.columns)
    check(cached(a.multiply(new DenseMatrix(size.rows, size.columns, values, true)).rows))
  }

  private def check(c: RDD[IndexedRow]): Check =
    () => Residuals.product(a, b, new IndexedRowMatrix(c, size.rows.toLong, size.columns))
}

/** A = Q R, with Q. */
final class QrJob(sc: SparkContext, size: Size) extends Job(sc, size) {
  private val a = new RowMatrix(input(1), size.rows.toLong, size.columns)

  override def alchemist(ac: AlchemistContext, clock: Clock): Check = {
    val sent = clock.send(ac.send(a))
    val qr = sent.tallSkinnyQR(computeQ = true)
    val q = clock.fetch(counted(qr.Q.rows))
    Seq(sent, qr.Q).foreach(_.free())
    () => error(q, qr.R)
  }

  override def mllib: Seq[(String, () => Check)] = Seq("tallSkinnyQR" -> { () =>
    val qr = a.tallSkinnyQR(computeQ = true)
    val q = cached(qr.Q.rows)
    () => error(q, qr.R)
  })

  private def error(rows: RDD[Vector], r: Matrix) = {
    val q = numbered(rows)
    Residuals.qr(numbered(a.rows), q, r).max(Residuals.orthonormality(q))
  }
}

/** The leading singular triplets, with U, of a matrix whose spectrum decays slowly. */
final class SvdJob(sc: SparkContext, size: Size, rows: RDD[IndexedRow]) extends Job(sc, size) {
  private val a = new RowMatrix(cached(rows.map(_.vector)), size.rows.toLong, size.columns)

  override def alchemist(ac: AlchemistContext, clock: Clock): Check = {
    val sent = clock.send(ac.send(a))
    val svd = sent.computeSVD(Job.SvdRank, computeU = true)
    val u = clock.fetch(counted(svd.U.rows))
    Seq(sent, svd.U).foreach(_.free())
    () => error(u, svd.s, svd.V)
  }

  override def mllib: Seq[(String, () => Check)] = Seq("computeSVD" -> { () =>
    val svd = a.computeSVD(Job.SvdRank, computeU = true)
    val u = cached(svd.U.rows)
    () => error(u, svd.s, svd.V)
  })

  private def error(left: RDD[Vector], s: Vector, v: Matrix) = {
    val u = numbered(left)
    Residuals.svd(numbered(a.rows), u, s, v).max(Residuals.orthonormality(u))
  }
}
