package alchemist.internal.transfer

import scala.collection.mutable
import scala.reflect.ClassTag

import org.apache.spark.rdd.RDD
import org.apache.spark.storage.StorageLevel
import org.apache.spark.{InterruptibleIterator, Partitioner, ShuffleDependency, TaskContext}

/** Tells rows of type `T` apart by what they hold. */
private[alchemist] abstract class RowIdentity[T](implicit val kind: ClassTag[T])
    extends Serializable {

  def hash(row: T): Long

  /** One that Spark will not overwrite. */
  def copy(row: T): T
}

/**
 * Remembers the order in which a shuffle gave its rows. Read again, a partition has the same rows,
 * but in the order in which its parts happen to arrive. So the executors keep a hash of each row of
 * the first send, by which a later one can be sorted.
 */
private[alchemist] final class RowOrder {
  import RowOrder._

  private var hashes: Option[RDD[Long]] = None

  def isKnown: Boolean = hashes.isDefined

  /** Runs `task` on each partition through `job`, and notes the order that each one saw. */
  private[transfer] def recording[T](
      rows: RDD[T],
      identity: RowIdentity[T],
      task: Iterator[T] => Staged
  )(
      job: RDD[Staged] => Unit
  ): Unit = {
    val recorder = new Recorder(identity, task)
    val outcomes = rows.mapPartitions(recorder.run).setName("Alchemist: the order of the rows sent")
    outcomes.persist(StorageLevel.MEMORY_AND_DISK)
    try job(outcomes.map(_._1))
    finally recorder.isOver = true
    hashes = Some(outcomes.flatMap(_._2))
  }

  /** The same rows, each in its first place. Those that had none come last. */
  def restored[T](rows: RDD[T], identity: RowIdentity[T]): RDD[T] = {
    implicit val kind: ClassTag[T] = identity.kind
    rows
      .zipPartitions(hashes.get)(placed(identity))
      .repartitionAndSortWithinPartitions(InPlace(rows.getNumPartitions))
      .values
  }
}

private[transfer] object RowOrder extends Serializable {

  /** The hashes of a longer partition would crowd its executor, and are not kept. */
  private val MostRows = 1 << 24

  /** Whether a shuffle lies between `rows` and data that Spark has stored. */
  def mayChange(rows: RDD[_]): Boolean = {
    val (seen, pending) = (mutable.Set.empty[Int], mutable.Queue[RDD[_]](rows))
    var shuffles = false
    while (pending.nonEmpty && !shuffles) {
      val rdd = pending.dequeue()
      if (seen.add(rdd.id) && rdd.getStorageLevel == StorageLevel.NONE) {
        shuffles = rdd.dependencies.exists(_.isInstanceOf[ShuffleDependency[_, _, _]])
        rdd.dependencies.foreach(dependency => pending.enqueue(dependency.rdd))
      }
    }
    shuffles
  }

  private final class Recorder[T](identity: RowIdentity[T], task: Iterator[T] => Staged)
      extends Serializable {

    /** Each job ships this afresh, so a later one that misses the cache does not send again. */
    @volatile var isOver = false

    def run(rows: Iterator[T]): Iterator[(Staged, Array[Long])] =
      if (isOver) Iterator.empty
      else {
        val hashes = new mutable.ArrayBuilder.ofLong
        var count = 0L
        val staged = task(new InterruptibleIterator(TaskContext.get(), rows).map { row =>
          count += 1
          if (count <= MostRows) hashes += identity.hash(row)
          row
        })
        Iterator(staged -> hashes.result())
      }
  }

  /** Each row's key is its partition, and below that its place. */
  private def placed[T](identity: RowIdentity[T])(
      rows: Iterator[T],
      recorded: Iterator[Long]
  ): Iterator[(Long, T)] = {
    val hashes = recorded.toArray
    // Equal rows form a chain of places.
    val (first, next) = (mutable.LongMap.empty[Int], new Array[Int](hashes.length))
    for (i <- hashes.indices.reverse) next(i) = first.put(hashes(i), i).getOrElse(Int.MaxValue)
    val partition = TaskContext.getPartitionId().toLong << 32
    rows.map { row =>
      val hash = identity.hash(row)
      val place = first.getOrElse(hash, Int.MaxValue)
      if (place < Int.MaxValue) first(hash) = next(place)
      (partition | place) -> identity.copy(row)
    }
  }

  private final case class InPlace(numPartitions: Int) extends Partitioner {
    override def getPartition(key: Any): Int = (key.asInstanceOf[Long] >> 32).toInt
  }
}
