package alchemist.internal.mllib

import java.util.Arrays

import scala.collection.mutable
import scala.collection.mutable.ArrayBuffer

import org.apache.spark.mllib.linalg.distributed._
import org.apache.spark.mllib.linalg.{SparseVector, Vector, Vectors}
import org.apache.spark.rdd.RDD
import org.apache.spark.{Partitioner, TaskContext}

import alchemist.InputException

/**
 * Gathers blocks or entries into rows, by one shuffle. Its sort can spill, so a task needs memory
 * for only one row. MLlib's own conversions refuse repeated entries, and check no bounds.
 */
private[mllib] object WholeRows extends Serializable {

  /** Fragments with their rows' positions, in order within each partition. */
  type Sorted = RDD[(Long, Array[Byte])]

  /** So many entries are grouped by row before the shuffle, whose cost is mostly per record. */
  private val EntriesGrouped = 1 << 18

  /** Rows that stay together, where their total is unknown. */
  private val RowsInRun = 1024L

  /** A row is dense if any of its strips is, unless all are to be `sparse`. */
  def of(strips: RDD[IndexedRow], grid: Grid, sparse: Boolean): RDD[IndexedRow] = {
    val fragments = strips.map { strip =>
      val origin = (strip.index % grid.across).toInt * grid.width
      strip.index / grid.across -> Fragment.encode(origin, grid.columns - origin, strip.vector)
    }
    sorted(fragments, Some(grid.rows)).mapPartitions(byRow).map { case (row, parts) =>
      val origins = parts.map(_.origin)
      for (origin <- origins.diff(origins.distinct)) {
        val block = grid.blockOf(row * grid.across + origin / grid.width)
        throw new InputException(s"$block is repeated; each may appear only once")
      }
      val isDense = !sparse && parts.exists(_.isDense)
      IndexedRow(
        row,
        if (isDense) denseSum(parts, grid.columns) else sparseSum(parts, grid.columns)
      )
    }
  }

  /** Checks each entry against the sizes that are declared. */
  def fragments(entries: RDD[MatrixEntry], rows: Option[Long], columns: Option[Int]): Sorted = {
    val (rowLimit, columnLimit) = (rows.getOrElse(Long.MaxValue), columns.getOrElse(Int.MaxValue))
    def check(entry: MatrixEntry): MatrixEntry = {
      def refuse(problem: String) = throw new InputException(
        s"the entry at row ${entry.i}, column ${entry.j} (partition $partition) $problem"
      )
      def beyond(size: Option[Any], axis: String) = refuse(
        size.fold("has too large an index")(n =>
          s"lies beyond the $n $axis that the matrix declares"
        )
      )
      if (entry == null) throw new InputException(s"an entry in partition $partition is null")
      if (entry.i < 0 || entry.j < 0) refuse("has a negative index; indices count from 0")
      if (entry.i >= rowLimit) beyond(rows, "rows")
      if (entry.j >= columnLimit) beyond(columns, "columns")
      entry
    }
    val grouped = entries.mapPartitions { all =>
      all.map(check).grouped(EntriesGrouped).flatMap { some =>
        val groups = mutable.LongMap.empty[ArrayBuffer[MatrixEntry]]
        some.foreach(entry => groups.getOrElseUpdate(entry.i, new ArrayBuffer(1)) += entry)
        groups.iterator.map { case (row, group) =>
          row -> Fragment.encode(0, group.map(_.j.toInt).toArray, group.map(_.value).toArray)
        }
      }
    }
    sorted(grouped, rows)
  }

  /** One more than the last column in use. */
  def width(fragments: Iterator[(Long, Array[Byte])]): Int = {
    var last = -1
    fragments.foreach(part => new Fragment(part._2).foreach((j, _) => last = last.max(j)))
    last + 1
  }

  /** Repeated entries add up. */
  def of(fragments: Sorted, columns: Int): RDD[IndexedRow] =
    fragments.mapPartitions(byRow).map { case (row, parts) =>
      IndexedRow(row, sparseSum(parts, columns))
    }

  private def partition = TaskContext.getPartitionId()

  private def sorted(fragments: RDD[(Long, Array[Byte])], rows: Option[Long]): Sorted = {
    val partitions = fragments.sparkContext.defaultParallelism
    val run = rows.fold(RowsInRun)(count => (count - 1) / partitions + 1)
    fragments.repartitionAndSortWithinPartitions(Runs(run, partitions))
  }

  private def byRow(fragments: Iterator[(Long, Array[Byte])]): Iterator[(Long, Seq[Fragment])] = {
    val rest = fragments.buffered
    Iterator.continually(rest).takeWhile(_.hasNext).map { _ =>
      val row = rest.head._1
      var parts = List.empty[Fragment]
      while (rest.hasNext && rest.head._1 == row) parts ::= new Fragment(rest.next()._2)
      row -> parts
    }
  }

  private def denseSum(parts: Seq[Fragment], columns: Int): Vector = {
    val values = new Array[Double](columns)
    parts.foreach(_.foreach((j, value) => values(j) += value))
    Vectors.dense(values)
  }

  /** Repeats add up in order of value, so the sum has the same bits however the shuffle went. */
  private def sparseSum(parts: Seq[Fragment], columns: Int): Vector = {
    val count = Math.toIntExact(parts.map(_.count.toLong).sum)
    // Each is a column, and below it where its value is.
    val (places, unsorted) = (new Array[Long](count), new Array[Double](count))
    var k = 0
    parts.foreach(_.foreach { (j, value) =>
      places(k) = j.toLong << 32 | k
      unsorted(k) = value
      k += 1
    })
    Arrays.sort(places)
    val (indices, values) = (new Array[Int](count), new Array[Double](count))
    var from, distinct = 0
    for (k <- 0 until count) {
      values(k) = unsorted(places(k).toInt)
      if (k + 1 == count || places(k + 1) >> 32 != places(k) >> 32) {
        Arrays.sort(values, from, k + 1)
        var sum = 0.0
        for (repeat <- from to k) sum += values(repeat)
        indices(distinct) = (places(k) >> 32).toInt
        values(distinct) = sum
        distinct += 1
        from = k + 1
      }
    }
    new SparseVector(columns, Arrays.copyOf(indices, distinct), Arrays.copyOf(values, distinct))
  }

  /** Deals out runs of consecutive rows, which the server describes in little space. */
  private final case class Runs(length: Long, numPartitions: Int) extends Partitioner {
    override def getPartition(row: Any): Int =
      (row.asInstanceOf[Long] / length % numPartitions).toInt
  }
}
