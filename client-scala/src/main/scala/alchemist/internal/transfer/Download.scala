package alchemist.internal.transfer

import org.apache.spark.rdd.RDD
import org.apache.spark.storage.StorageLevel
import org.apache.spark.{Partition, SparkContext, TaskContext}

import alchemist.AlchemistException
import alchemist.internal.control._
import alchemist.internal.wire.Refusal

/** Brings arrays to the executors. */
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
      array: Fetchable,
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
      array: Fetchable,
      streaming: Boolean = false,
      keyed: Boolean = false,
      band: Int = 1
  )(reshape: RDD[Block] => RDD[T]): RDD[T] = {
    val label = if (streaming) array.labelled() else None
    array.fetching { lease =>
      val description = if (keyed) lease.description else lease.description.copy(keys = None)
      Fetcher.checkedColumns(description)
      val size = s"${description.rows} × ${description.columns}"
      val blocks =
        new Blocks(
          sc,
          lease.session.context,
          description,
          label,
          band,
          Some(array).filter(_ => streaming)
        )
      val result = reshape(blocks).setName(s"Alchemist matrix, $size")
      if (streaming) result else Jobs.transfer(sc, s"fetch $size")(copied(lease.session, result))
    }
  }

  private def copied[T](session: Session, blocks: RDD[T]): RDD[T] = {
    val sc = blocks.sparkContext
    blocks.persist(StorageLevel.MEMORY_AND_DISK)
    try {
      Jobs.run(session, blocks)(_.size)(_ => ())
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
      label: Option[Label],
      band: Int,
      @transient val keptAlive: Option[Fetchable]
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
        try new Fetcher(owner, array, label, Jobs.taskWatch())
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
