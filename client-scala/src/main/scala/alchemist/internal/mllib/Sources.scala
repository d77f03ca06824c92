package alchemist.internal.mllib

import org.apache.spark.SparkContext
import org.apache.spark.mllib.linalg.Matrix
import org.apache.spark.mllib.linalg.distributed._

import alchemist.internal.control.{Lease, Session}
import alchemist.internal.transfer.{Declared, Jobs, Pass, Source, Upload}
import alchemist.{InputException, OutOfMemoryException}

/** Sends MLlib's matrices. */
private[alchemist] object Sources {

  def of(matrix: DistributedMatrix, sparse: Option[Boolean]): Source = {
    def source(name: String)(send: (Session, Pass) => Lease) =
      new Source(name)((session, pass) => Seq(send(session, pass)))
    matrix match {
      case plain: RowMatrix =>
        val sizes = declared(classOf[RowMatrix], plain).copy(sparse = sparse)
        source("RowMatrix")(
          Upload.distributed(_, _)(plain.rows, VectorRows, sizes, Some(VectorIdentity))
        )
      case indexed: IndexedRowMatrix =>
        val sizes = declared(classOf[IndexedRowMatrix], indexed).copy(sparse = sparse)
        source("IndexedRowMatrix")(Upload.distributed(_, _)(indexed.rows, new IndexedRows, sizes))
      case blocks: BlockMatrix => source("BlockMatrix")(sendBlocks(_, _, blocks, sparse))
      case entries: CoordinateMatrix =>
        source("CoordinateMatrix")(sendEntries(_, _, entries, sparse.getOrElse(true)))
      case _ =>
        val found = Option(matrix).fold("null")("a " + _.getClass.getName)
        throw new InputException(
          s"cannot send $found; pass a RowMatrix, IndexedRowMatrix, BlockMatrix or CoordinateMatrix"
        )
    }
  }

  def of(sc: SparkContext, matrix: Matrix, sparse: Boolean): Source = {
    if (matrix == null) throw new InputException("cannot send null; pass a matrix")
    val sizes = Declared(Some(matrix.numRows.toLong), Some(matrix.numCols), sparse = Some(sparse))
    val rows = () => MatrixRows(matrix, matrix.numCols)
    new Source("local matrix", 8L * matrix.numActives)({ (session, pass) =>
      Seq(Upload.local(sc, session, pass)(rows, VectorRows, sizes))
    })
  }

  private def sendEntries(
      session: Session,
      pass: Pass,
      matrix: CoordinateMatrix,
      sparse: Boolean
  ) = {
    val sizes = declared(classOf[CoordinateMatrix], matrix)
    val fragments = WholeRows.fragments(matrix.entries, sizes.rows, sizes.columns)
    val columns = sizes.columns.getOrElse(measured(session, fragments))
    val filled = Declared(sizes.rows, Some(columns), fill = true, sparse = Some(sparse))
    Upload.distributed(session, pass)(WholeRows.of(fragments, columns), new IndexedRows, filled)
  }

  /** The server joins strips far faster than a shuffle, but needs room for them and their rows. */
  private def sendBlocks(
      session: Session,
      pass: Pass,
      matrix: BlockMatrix,
      sparse: Option[Boolean]
  ) = {
    val grid = Grid.of(matrix)
    val strips = matrix.blocks.flatMap(grid.strips)
    val whole = Declared(Some(grid.rows), Some(grid.columns), fill = true, sparse = sparse)
    if (grid.across == 1) Upload.distributed(session, pass)(strips, new Strips(grid), whole)
    else {
      val folded = Declared(
        Some(grid.stripCount),
        Some(grid.width),
        fold = Some(grid.columns),
        sparse = sparse
      )
      try Upload.distributed(session, pass)(strips, new Strips(grid), folded)
      catch {
        case _: OutOfMemoryException =>
          val rows = WholeRows.of(strips, grid, sparse.contains(true))
          Upload.distributed(session, pass)(rows, new IndexedRows, whole)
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
}
