package alchemist.internal.transfer

import org.apache.spark.SparkContext
import org.apache.spark.mllib.linalg.SparseMatrix

import alchemist.OutOfMemoryException
import alchemist.internal.control.{Description, Fetchable, Lease, Progress}

/** Copies arrays to the driver. */
private[alchemist] object LocalCopy {

  /** Every value, absent rows too, in one array on the driver: by columns, or by rows. */
  def dense(sc: SparkContext, array: Fetchable, byColumns: Boolean): Array[Double] =
    array.fetching { lease =>
      val values = allocate(array.description)
      val (rows, columns) = (array.description.rows.toInt, array.description.columns.toInt)
      foreachBlock(sc, lease, dense = true) { block =>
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
  def sparse(sc: SparkContext, array: Fetchable): SparseMatrix = array.fetching { lease =>
    val (rows, columns) = (array.description.rows, array.description.columns)
    val count = array.description.entries.getOrElse(0L)
    val advice = "toCoordinateMatrix() keeps it distributed"
    if (count.max(rows + 1).max(columns) > Fetcher.MaxLength) {
      val reason = s"a local matrix has at most ${Fetcher.MaxLength} rows, columns and entries"
      throw tooLarge(rows, columns, reason, advice)
    }
    def allocated[T](make: => T): T = withinHeap(rows, columns, 4 * rows + 12 * count, advice)(make)
    val starts = allocated(new Array[Int](rows.toInt + 1))
    val places = allocated(new Array[Int](count.toInt))
    val values = allocated(new Array[Double](count.toInt))
    var done = 0
    foreachBlock(sc, lease, dense = false) { block =>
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

  private def foreachBlock(sc: SparkContext, lease: Lease, dense: Boolean)(
      take: Block => Unit
  ): Unit = {
    val stored = lease.description
    val wanted = stored.copy(keys = None, entries = stored.entries.filterNot(_ => dense))
    StandIn.shown(sc, s"fetch ${wanted.rows} × ${wanted.columns}") { cancellation =>
      val fetcher = new Fetcher(lease.session.context, wanted, None, lease.session.or(cancellation))
      val witness = new Witness(wanted)
      for (block <- fetcher.blocks(0, wanted.storedRows)) {
        Progress.report(block.position(0).toDouble / wanted.rows)
        witness.add(block)
        take(block)
      }
      lease.witness = Some(witness.sums)
    }
  }

  /** Refuses a matrix that the driver could not hold. `advice` says what to do instead. */
  def checkRoom(rows: Long, columns: Long, advice: String): Unit = {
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
    checkRoom(array.rows, array.columns, advice)
    val length = array.rows * array.columns
    withinHeap(array.rows, array.columns, 8 * length, advice)(new Array[Double](length.toInt))
  }

  private def withinHeap[T](rows: Long, columns: Long, bytes: Long, advice: String)(make: => T): T =
    try make
    catch { case _: OutOfMemoryError => throw noRoom(rows, columns, bytes, advice) }

  private def noRoom(rows: Long, columns: Long, bytes: Long, advice: String) = {
    val reason = s"its heap (--driver-memory) has no room for ${bytes >> 20} MiB"
    tooLarge(rows, columns, reason, advice)
  }

  private def tooLarge(rows: Long, columns: Long, reason: String, advice: String) =
    new OutOfMemoryException(
      s"a $rows × $columns matrix is too large for the driver: $reason; $advice"
    )
}
