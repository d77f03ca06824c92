package alchemist.internal.transfer

import org.apache.spark.mllib.linalg.SparseMatrix
import org.apache.spark.rdd.RDD
import org.apache.spark.storage.StorageLevel
import org.apache.spark.{Partition, SparkContext, TaskContext}

import alchemist.internal.control.{ContextRef, Description, Progress, RemoteArray}
import alchemist.internal.wire.Refusal
import alchemist.{AlchemistException, OutOfMemoryException}

/** Copies arrays from the server, so that the copies outlive the context. */
private[alchemist] object Download {
  private val SmallestPartition = 1L << 20
  private val LargestPartition = 128L << 20

  /**
   * The stored rows in order: in the checkpoint folder if one is set, else on the executors.
   *
   * @param streaming copy nothing: tasks read from the server, and the result keeps `array` alive
   * @param keyed whether the blocks are to have the array's keys
   */
  def distributed(
      sc: SparkContext,
      array: RemoteArray,
      streaming: Boolean = false,
      keyed: Boolean = false
  ): RDD[Block] = reshaped(sc, array, streaming, keyed)(identity)

  /**
   * As `distributed`, but what Spark keeps is the result of `reshape`, which may shuffle.
   *
   * @param band each partition starts at a multiple of so many stored rows
   */
  def reshaped[T](
      sc: SparkContext,
      array: RemoteArray,
      streaming: Boolean = false,
      keyed: Boolean = false,
      band: Int = 1
  )(reshape: RDD[Block] => RDD[T]): RDD[T] = array.keptFor {
    val description = if (keyed) array.description else array.description.copy(keys = None)
    Fetcher.checkedColumns(description)
    val size = s"${description.rows} × ${description.columns}"
    val blocks =
      new Blocks(sc, array.session.context, description, band, Some(array).filter(_ => streaming))
    val result = reshape(blocks).setName(s"Alchemist matrix, $size")
    if (streaming) result else Jobs.transfer(sc, s"fetch $size")(copied(array, result))
  }

  private def copied[T](array: RemoteArray, blocks: RDD[T]): RDD[T] = {
    val sc = blocks.sparkContext
    blocks.persist(StorageLevel.MEMORY_AND_DISK)
    try {
      Jobs.run(array.session, blocks)(_.size)(_ => ())
      if (sc.getCheckpointDir.isDefined) {
        // Spark writes a checkpoint after the next action, here from the cache.
        blocks.checkpoint()
        blocks.foreachPartition(_ => ())
        blocks.unpersist()
      }
      blocks
    } catch {
      case error: Throwable =>
        if (!sc.isStopped) blocks.unpersist()
        throw error
    }
  }

  /** Every value, absent rows too, in one array on the driver: by columns, or by rows. */
  def local(sc: SparkContext, array: RemoteArray, byColumns: Boolean): Array[Double] =
    array.keptFor {
      val values = allocate(array.description)
      val (rows, columns) = (array.description.rows.toInt, array.description.columns.toInt)
      foreachBlock(sc, array, dense = true) { block =>
        block.foreachRun { (first, count) =>
          val (source, top) =
            (Lines(block.values, first * columns, columns), block.position(first).toInt)
          if (byColumns) source.transposeTo(Lines(values, top, rows), count, columns)
          else System.arraycopy(block.values, source.start, values, top * columns, count * columns)
        }
      }
      values
    }

  /** A sparse array on the driver, stored by rows. */
  def localSparse(sc: SparkContext, array: RemoteArray): SparseMatrix = array.keptFor {
    val (rows, columns) = (array.description.rows, array.description.columns)
    val count = array.description.entries.getOrElse(0L)
    val advice = "toCoordinateMatrix() keeps it distributed"
    if (count.max(rows + 1).max(columns) > Fetcher.MaxLength) {
      val reason = s"a local matrix has at most ${Fetcher.MaxLength} rows, columns and entries"
      throw tooLarge(rows, columns, reason, advice)
    }
    def allocated[T](make: => T): T =
      try make
      catch {
        case _: OutOfMemoryError => throw noRoom(rows, columns, 4 * rows + 12 * count, advice)
      }
    val starts = allocated(new Array[Int](rows.toInt + 1))
    val places = allocated(new Array[Int](count.toInt))
    val values = allocated(new Array[Double](count.toInt))
    var done = 0
    foreachBlock(sc, array, dense = false) { block =>
      for (i <- 0 until block.rows) {
        starts(block.position(i).toInt + 1) = block.rowStart(i + 1) - block.rowStart(i)
      }
      block.pattern.foreach(_.columns.copyToArray(places, done))
      block.values.copyToArray(values, done)
      done += block.values.length
    }
    for (i <- 0 until rows.toInt) starts(i + 1) += starts(i)
    new SparseMatrix(rows.toInt, columns.toInt, starts, places, values, true)
  }

  private def foreachBlock(sc: SparkContext, array: RemoteArray, dense: Boolean)(
      take: Block => Unit
  ): Unit = {
    val wanted =
      array.description.copy(keys = None, entries = array.description.entries.filterNot(_ => dense))
    StandIn.shown(sc, s"fetch ${wanted.rows} × ${wanted.columns}") { cancellation =>
      val fetcher = new Fetcher(array.session.context, wanted, array.session.or(cancellation))
      for (block <- fetcher.blocks(0, wanted.storedRows)) {
        Progress.report(block.position(0).toDouble / wanted.rows)
        take(block)
      }
    }
  }

  /** Refuses a matrix that the driver could not hold. `advice` says what to do instead. */
  def checkLocal(rows: Long, columns: Long, advice: String): Unit = {
    val length = BigInt(rows) * columns
    if (length.max(rows).max(columns) > Fetcher.MaxLength) {
      val reason = s"a local matrix holds at most ${Fetcher.MaxLength} values"
      throw tooLarge(rows, columns, reason, advice)
    }
    if (length * 8 > Runtime.getRuntime.maxMemory)
      throw noRoom(rows, columns, 8 * rows * columns, advice)
  }

  private def allocate(array: Description): Array[Double] = {
    val advice = "toIndexedRowMatrix() keeps it distributed"
    checkLocal(array.rows, array.columns, advice)
    try new Array[Double]((array.rows * array.columns).toInt)
    catch {
      case _: OutOfMemoryError =>
        throw noRoom(array.rows, array.columns, 8 * array.rows * array.columns, advice)
    }
  }

  private def noRoom(rows: Long, columns: Long, bytes: Long, advice: String) = {
    val reason = s"its heap (--driver-memory) has no room for ${bytes >> 20} MiB"
    tooLarge(rows, columns, reason, advice)
  }

  private def tooLarge(rows: Long, columns: Long, reason: String, advice: String) =
    new OutOfMemoryException(
      s"a $rows × $columns matrix is too large for the driver: $reason; $advice"
    )

  /** Even ranges of stored rows: one for each core, within the bounds on a partition's size. */
  private def split(array: Description, band: Int, cores: Int): Seq[(Long, Long)] = {
    val bytes = array.bytes
    val wanted = (bytes / SmallestPartition).min(cores.toLong).max(bytes / LargestPartition + 1)
    val bands = (array.storedRows + band - 1) / band
    val count = wanted.min(bands).max(1).toInt
    def start(i: Int) = (BigInt(bands) * i / count * band).min(array.storedRows).toLong
    Vector.tabulate(count)(i => (start(i), start(i + 1)))
  }

  private final case class Rows(index: Int, from: Long, until: Long) extends Partition

  /** Reads from the server whenever Spark computes it, perhaps after the array has gone. */
  private final class Blocks(
      sc: SparkContext,
      owner: ContextRef,
      array: Description,
      band: Int,
      @transient val keptAlive: Option[RemoteArray]
  ) extends RDD[Block](sc, Nil) {

    private val advice =
      if (keptAlive.isEmpty) "If Spark lost an earlier copy, use setCheckpointDir"
      else "A streaming result needs its array and its context; without streaming it is a copy"

    override protected def getPartitions: Array[Partition] =
      split(array, band, sparkContext.defaultParallelism).zipWithIndex.map {
        case ((from, until), index) => Rows(index, from, until): Partition
      }.toArray

    override def compute(partition: Partition, task: TaskContext): Iterator[Block] = {
      val fetcher =
        try new Fetcher(owner, array, Jobs.taskWatch())
        catch {
          case error: AlchemistException =>
            val message = s"cannot copy a ${array.rows} × ${array.columns} matrix to Spark: " +
              s"${error.getMessage}. $advice"
            throw Refusal.of(error).copy(message = message).toException.initCause(error.getCause)
        }
      val rows = partition.asInstanceOf[Rows]
      fetcher.blocks(rows.from, rows.until)
    }
  }
}
