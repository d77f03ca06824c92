package alchemist.internal.mllib

import java.nio.DoubleBuffer

import org.apache.spark.SparkContext
import org.apache.spark.mllib.linalg._
import org.apache.spark.mllib.linalg.distributed._

import alchemist.internal.control.{RemoteArray, Session}
import alchemist.internal.transfer.{BadRow, Declared, Entries, Jobs, RowFormat, Upload}
import alchemist.{InputException, OutOfMemoryException}

/** Sends MLlib's matrices. */
private[alchemist] object Sources {

  def send(session: Session, matrix: DistributedMatrix, sparse: Option[Boolean]): RemoteArray = matrix match {
    case plain: RowMatrix =>
      val sizes = declared(classOf[RowMatrix], plain).copy(sparse = sparse)
      Upload.distributed(session, plain.rows, VectorRows, sizes)
    case indexed: IndexedRowMatrix =>
      val sizes = declared(classOf[IndexedRowMatrix], indexed).copy(sparse = sparse)
      Upload.distributed(session, indexed.rows, new IndexedRows, sizes)
    case blocks: BlockMatrix => sendBlocks(session, blocks, sparse)
    case coordinates: CoordinateMatrix =>
      val sizes = declared(classOf[CoordinateMatrix], coordinates)
      val fragments = WholeRows.fragments(coordinates.entries, sizes.rows, sizes.columns)
      val columns = sizes.columns.getOrElse(measured(session, fragments))
      val filled = Declared(sizes.rows, Some(columns), fill = true, sparse = sparse.orElse(Some(true)))
      Upload.distributed(session, WholeRows.of(fragments, columns), new IndexedRows, filled)
    case _ =>
      val found = Option(matrix).fold("null")("a " + _.getClass.getName)
      throw new InputException(
        s"cannot send $found; pass a RowMatrix, IndexedRowMatrix, BlockMatrix or CoordinateMatrix"
      )
  }

  def send(sc: SparkContext, session: Session, matrix: Matrix, sparse: Boolean): RemoteArray = {
    val (rows, columns) = (matrix.numRows, matrix.numCols)
    Upload.local(sc, session, rows, columns, VectorRows)(sparse, () => MatrixRows(matrix, columns))
  }

  /** The server joins strips far faster than a shuffle, but needs room for them and their rows. */
  private def sendBlocks(session: Session, matrix: BlockMatrix, sparse: Option[Boolean]): RemoteArray = {
    val grid = Grid.of(matrix)
    val strips = matrix.blocks.flatMap(grid.strips)
    val whole = Declared(Some(grid.rows), Some(grid.columns), fill = true, sparse = sparse)
    if (grid.across == 1) Upload.distributed(session, strips, new Strips(grid), whole)
    else {
      val folded = Declared(Some(grid.stripCount), Some(grid.width), fold = Some(grid.columns), sparse = sparse)
      try Upload.distributed(session, strips, new Strips(grid), folded)
      catch {
        case _: OutOfMemoryException =>
          Upload.distributed(session, WholeRows.of(strips, grid, sparse.contains(true)), new IndexedRows, whole)
      }
    }
  }

  /** Reads the private fields, since `numRows` and `numCols` run a job when those are unset. */
  private def declared[M](kind: Class[M], matrix: M): Declared = {
    def size(name: String) = {
      val field = kind.getDeclaredField(name)
      field.setAccessible(true)
      Some(field.getLong(matrix)).filter(_ > 0)
    }
    for (columns <- size("nCols") if !columns.isValidInt) {
      throw new InputException(
        s"the matrix has $columns columns, but a row in Spark holds at most ${Int.MaxValue}"
      )
    }
    Declared(size("nRows"), size("nCols").map(_.toInt))
  }

  /** Counts the columns after the shuffle, so that the entries are still read only once. */
  private def measured(session: Session, fragments: WholeRows.Sorted): Int = {
    var columns = 0
    Jobs.transfer(fragments.sparkContext, "gather entries into rows") {
      Jobs.run(session, fragments)(WholeRows.width)(width => columns = columns.max(width))
    }
    if (columns > 0) columns
    else {
      throw new InputException(
        "the matrix has no entries, so its size is unknown; give it to its constructor"
      )
    }
  }

  private object VectorRows extends RowFormat[Vector] {
    private val zeros = new Array[Double](1024)

    override def width(row: Vector): Int = if (row == null) throw BadRow("is null") else row.size

    override def copy(row: Vector, from: Int, until: Int, out: DoubleBuffer): Unit = row match {
      case dense: DenseVector => out.put(dense.values, from, until - from)
      case sparse: SparseVector =>
        val origin = out.position() - from
        for (start <- from until until by zeros.length) {
          out.put(zeros, 0, zeros.length.min(until - start))
        }
        for (k <- sparse.indices.indices) {
          val j = column(sparse, k)
          if (j >= from && j < until) out.put(origin + j, out.get(origin + j) + sparse.values(k))
        }
    }

    override def isSparse(row: Vector): Boolean = row.isInstanceOf[SparseVector]

    override def copyEntries(row: Vector, out: Entries): Unit = {
      val sparse = row.asInstanceOf[SparseVector]
      for (k <- sparse.indices.indices) out.add(column(sparse, k), sparse.values(k))
    }

    /** MLlib's constructor lets through entries that are unsorted, repeated or out of range. */
    private def column(row: SparseVector, k: Int): Int = {
      val j = row.indices(k)
      if (j >= 0 && j < row.size) j
      else throw BadRow(s"has an entry in column $j, but its size is ${row.size}")
    }
  }

  private class IndexedRows extends RowFormat[IndexedRow] {
    override def indexed: Boolean = true

    override def position(row: IndexedRow): Long =
      if (row == null) throw BadRow("is null") else row.index

    override def width(row: IndexedRow): Int = VectorRows.width(row.vector)

    override def copy(row: IndexedRow, from: Int, until: Int, out: DoubleBuffer): Unit =
      VectorRows.copy(row.vector, from, until, out)

    override def isSparse(row: IndexedRow): Boolean = VectorRows.isSparse(row.vector)

    override def copyEntries(row: IndexedRow, out: Entries): Unit =
      VectorRows.copyEntries(row.vector, out)
  }

  private final class Strips(grid: Grid) extends IndexedRows {
    override def name(position: Long): String = grid.blockOf(position)
  }
}
