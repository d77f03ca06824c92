package alchemist

import org.apache.spark.mllib.linalg._
import org.apache.spark.mllib.linalg.distributed._
import org.apache.spark.mllib.stat.MultivariateStatisticalSummary
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.{DataFrame, Dataset}

import alchemist.Alchemist.AlchemistContext
import alchemist.internal.array.{Evaluation, View}
import alchemist.internal.mllib.{ColumnSummary, Sinks}
import alchemist.internal.recovery.{RemoteArray, Value}
import alchemist.internal.sql.FrameSink
import alchemist.internal.transfer.LocalCopy

/**
 * An immutable matrix on an Alchemist server. Its methods follow MLlib's.
 *
 * It ends with `free()`, with its context, or once it is unreachable. What the `to...` methods
 * return is a copy, made before they return, that outlives all of these. With `streaming` they
 * copy nothing: tasks read from the server, and the result keeps this matrix reachable.
 *
 * @param context the one that holds it, in which a wrapper of a plugin calls `run`
 */
final class AlMatrix private[alchemist] (
    val context: AlchemistContext,
    @transient private val remote: RemoteArray,
    private[alchemist] val isTransposed: Boolean = false
) extends Arithmetic
    with AutoCloseable
    with Serializable {

  // Serializable so that a closure can use the local factors of a decomposition, as in MLlib.
  private val description = remote.description

  /** A transpose is a view, until something must read it by rows. */
  @transient private var transposedCopy: RemoteArray = _

  /** The number of rows, absent ones included. */
  def numRows(): Long = if (isTransposed) description.columns else description.rows

  /** The number of columns: the product of the lengths of all axes but the first. */
  def numCols(): Long = if (isTransposed) description.rows else description.columns

  /** The length of each axis. An array from a file may have more than two, or one. */
  def shape: Seq[Long] = if (isTransposed) Seq(numRows(), numCols()) else description.shape

  /** Whether the server keeps only its entries. Its rows then come back as sparse vectors. */
  def isSparse: Boolean = description.entries.isDefined

  /** The rows of `toRowMatrix()`, copied to Spark on first use. */
  @transient lazy val rows: RDD[Vector] = toRowMatrix().rows

  /** The stored rows with their indices, in order. Absent rows stay absent. */
  def toIndexedRowMatrix(): IndexedRowMatrix = toIndexedRowMatrix(streaming = false)

  /** As `toIndexedRowMatrix()`. With `streaming`, tasks read from the server. */
  def toIndexedRowMatrix(streaming: Boolean): IndexedRowMatrix =
    Sinks.indexedRowMatrix(context.sc, array, streaming)

  /** The stored rows, in order. Like `IndexedRowMatrix.toRowMatrix`, it skips absent rows. */
  def toRowMatrix(): RowMatrix = toRowMatrix(streaming = false)

  /** As `toRowMatrix()`. With `streaming`, tasks read from the server. */
  def toRowMatrix(streaming: Boolean): RowMatrix = Sinks.rowMatrix(context.sc, array, streaming)

  /** The same as `toDF("features")`. */
  def toDF(): DataFrame = toDF("features")

  /**
   * The stored rows, in order: the key column under its own name, else `index` (the position), and
   * `column`, which holds ml vectors, or numbers if the array has one axis.
   *
   * @param streaming copy nothing: tasks read from the server, and the result keeps this alive
   */
  def toDF(column: String = "features", streaming: Boolean = false): DataFrame =
    FrameSink.fetch(FrameSink.activeSession(), array, column, streaming)

  /** The same as `toBlockMatrix(1024, 1024)`. */
  def toBlockMatrix(): BlockMatrix = toBlockMatrix(streaming = false)

  /** Blocks that are sparse if this matrix is. One with no stored row or entry is left out. */
  def toBlockMatrix(
      rowsPerBlock: Int = 1024,
      colsPerBlock: Int = 1024,
      streaming: Boolean = false
  ): BlockMatrix = Sinks.blockMatrix(context.sc, array, rowsPerBlock, colsPerBlock, streaming)

  /** The entries that are not zero. */
  def toCoordinateMatrix(): CoordinateMatrix = toCoordinateMatrix(streaming = false)

  /** As `toCoordinateMatrix()`. With `streaming`, tasks read from the server. */
  def toCoordinateMatrix(streaming: Boolean): CoordinateMatrix =
    Sinks.coordinateMatrix(context.sc, array, streaming)

  /**
   * A matrix on the driver, sparse if this one is, with zeros for absent rows.
   *
   * @throws OutOfMemoryException if the driver cannot hold it
   */
  def toLocalMatrix(): Matrix = Sinks.matrix(context.sc, held, isTransposed)

  /**
   * Has the workers write a file, which is whole or absent.
   *
   * @param dataset the name to give it in an HDF5 file
   * @param format such as "hdf5" or "npy"; by default, the extension's
   */
  def write(
      path: String,
      dataset: String = null,
      format: String = null,
      overwrite: Boolean = false
  ): Unit = {
    context.run(
      "io",
      "write",
      "a" -> this,
      "path" -> FileArguments.absolute(path),
      "dataset" -> Option(dataset),
      "format" -> Option(format),
      "overwrite" -> overwrite
    )
  }

  /**
   * Keeps this matrix, with its keys, in the server's state folder, whole or not at all. Any
   * context may then `load` it.
   *
   * @param name of letters, digits, `_`, `.` and `-`
   */
  def save(name: String, overwrite: Boolean = false): Unit = {
    val stored = if (isTransposedMatrix) held else array
    context.recovery.save(stored, isTransposedMatrix, Alchemist.savedName(name), overwrite)
  }

  /** The same values, row by row, in another shape. One length may be -1, for what is left. */
  def reshape(lengths: Long*): AlMatrix = evaluated(_.reshape(view, lengths))

  /** The product of this matrix and `B`, which must be in the same context. */
  def multiply(B: AlMatrix): AlMatrix = product(B, B.numRows(), B.numCols())

  /** The product of this matrix and a local one. */
  def multiply(B: Matrix): AlMatrix = product(B, B.numRows.toLong, B.numCols.toLong)

  /**
   * The transpose, in which each absent row is a column of zeros. It copies nothing yet, but holds
   * this matrix's memory until it too is freed or collected.
   */
  def transpose(): AlMatrix = {
    if (description.shape.size > 2) {
      throw new InputException(
        s"transpose needs a matrix, but this array has ${description.shape.size} dimensions"
      )
    }
    new AlMatrix(context, held.shared(), !isTransposed)
  }

  /**
   * The reduced factorisation A = Q R, for any shape. R has a non-negative diagonal, and Q is
   * orthonormal whatever the rank.
   *
   * @param computeQ if false, Q is null
   */
  def tallSkinnyQR(computeQ: Boolean = false): QRDecomposition[AlMatrix, Matrix] =
    context.asOne("tallSkinnyQR") {
      LocalCopy.checkRoom(storedRows.min(numCols()), numCols(), keptBy("linalg", "qr"))
      val mode = if (computeQ) "reduced" else "r"
      val result = context.run("linalg", "qr", "a" -> this, "mode" -> mode)
      try
        QRDecomposition(
          if (computeQ) result.matrix("q") else null,
          result.matrix("r").toDense
        )
      finally result.freeExcept("q")
    }

  /**
   * The leading singular values and vectors: A ≈ U diag(s) Vᵀ.
   *
   * @param k how many to find, from 1 to `numCols()`. Fewer come back if the rest are zero.
   * @param computeU if false, U is null
   * @param rCond singular values below `rCond` times the largest count as zero
   */
  def computeSVD(
      k: Int,
      computeU: Boolean = false,
      rCond: Double = 1e-9
  ): SingularValueDecomposition[AlMatrix, Matrix] = context.asOne("computeSVD") {
    checkRank(k)
    if (rCond.isNaN) throw new InputException("rCond is NaN; it must be a number, such as 1e-9")
    val found = storedRows.min(k.toLong).max(1).toInt
    LocalCopy.checkRoom(numCols(), found.toLong, keptBy("linalg", "svd"))
    val result = context.run("linalg", "svd", "a" -> this, "k" -> found, "compute_u" -> computeU)
    val (all, vt) =
      try result.vector("s").toArray -> result.vector("vt").toArray
      finally result.freeExcept("u")
    val s = all.takeWhile(_ >= rCond * all(0))
    val n = numCols().toInt
    SingularValueDecomposition(
      if (computeU) result.matrix("u").cutTo(s.length) else null,
      Vectors.dense(s),
      Matrices.dense(n, s.length, vt.take(n * s.length))
    )
  }

  /**
   * The leading principal components of the stored rows, as columns, and the share of the total
   * variance that each explains. No covariance matrix is formed.
   *
   * @param k how many to find, from 1 to `numCols()`. Those beyond the rank explain nothing.
   */
  def computePrincipalComponentsAndExplainedVariance(k: Int): (Matrix, Vector) = {
    checkRank(k)
    LocalCopy.checkRoom(numCols(), k.toLong, keptBy("stats", "pca"))
    consume("computePrincipalComponents", context.run("stats", "pca", "a" -> this, "k" -> k)) {
      result =>
        val components = Matrices.dense(numCols().toInt, k, result.vector("components").toArray)
        components -> result.vector("variance_ratio")
    }
  }

  /** The components of `computePrincipalComponentsAndExplainedVariance`. */
  def computePrincipalComponents(k: Int): Matrix =
    computePrincipalComponentsAndExplainedVariance(k)._1

  /**
   * Aᵀ A, on the driver.
   *
   * @throws OutOfMemoryException before any work, if the driver cannot hold it
   */
  def computeGramianMatrix(): Matrix = {
    LocalCopy.checkRoom(numCols(), numCols(), "a.transpose().multiply(a) keeps it distributed")
    def left: Value = if (isTransposedMatrix) Value.Stored(held) else Value.Transposed(array)
    def gram = context.run("linalg", "matmul", "a" -> left, "b" -> this)
    consume("computeGramianMatrix", gram)(_.matrix("c").toDense)
  }

  /**
   * The sample covariance of the columns, over the stored rows, on the driver.
   *
   * @throws OutOfMemoryException before any work, if the driver cannot hold it
   */
  def computeCovariance(): Matrix = {
    LocalCopy.checkRoom(numCols(), numCols(), keptBy("stats", "cov"))
    consume("computeCovariance", context.run("stats", "cov", "a" -> this))(
      _.matrix("c").toDense
    )
  }

  /** Statistics of each column, over the stored rows. NaN propagates, to the extremes too. */
  def computeColumnSummaryStatistics(): MultivariateStatisticalSummary =
    consume("computeColumnSummaryStatistics", context.run("stats", "summary", "a" -> this))(
      result => new ColumnSummary(result.long("count"), result.vector)
    )

  /** The cosine of each pair of columns i < j, where it is not zero. */
  def columnSimilarities(): CoordinateMatrix =
    consume("columnSimilarities", context.run("stats", "cosines", "a" -> this)) { result =>
      Sinks.aboveDiagonal(context.sc, result.matrix("c").array)
    }

  /**
   * The same as `columnSimilarities()`. In MLlib a threshold is no filter: it permits estimates,
   * which are poor below it. Here every value is exact.
   */
  def columnSimilarities(threshold: Double): CoordinateMatrix =
    if (threshold >= 0) columnSimilarities()
    else throw new InputException(s"threshold is $threshold; it must be 0 or more")

  /**
   * Releases the server's memory now, unless a transpose shares it. An unnamed one, as in
   * `a.transpose().multiply(a)`, does so until the JVM collects it: name it, and free it too.
   * Freeing twice is harmless.
   */
  def free(): Unit = {
    held.free()
    synchronized(Option(transposedCopy)).foreach(_.free())
  }

  /** The same as `free()`. */
  override def close(): Unit = free()

  override def toString: String = s"AlMatrix($size)"

  /** The array whose rows are this matrix's. */
  private[alchemist] def array: RemoteArray =
    if (!isTransposed) held
    else {
      synchronized {
        if (transposedCopy == null) {
          transposedCopy =
            context.run("linalg", "transpose", "a" -> Value.Stored(held)).matrix("t").array
        }
        transposedCopy
      }
    }

  /** A routine sees a transpose as such, and so can tell whether Xᵀ y pairs the right rows. */
  private[alchemist] def argument: Value =
    if (isTransposedMatrix) Value.Transposed(held) else Value.Stored(array)

  private[alchemist] def held: RemoteArray = Alchemist.onDriver(remote)

  private[alchemist] def view: View = View(held, isTransposed)

  private[alchemist] def evaluated(work: Evaluation => View): AlMatrix = {
    val result = work(new Evaluation(context.recovery))
    new AlMatrix(context, result.array, result.isTransposed)
  }

  private def toDense: Matrix = Sinks.denseMatrix(context.sc, held, isTransposed)

  private def isTransposedMatrix = isTransposed && description.shape.size == 2

  private def storedRows = if (isTransposed) numRows() else description.storedRows

  private def size = s"${numRows()} × ${numCols()}"

  private def checkRank(k: Int): Unit = if (k < 1 || k > numCols()) {
    throw new InputException(s"k is $k, but for a $size matrix it must be from 1 to ${numCols()}")
  }

  private def keptBy(library: String, routine: String) =
    s"""ac.run("$library", "$routine", ...) keeps it distributed"""

  /** Frees the result's arrays once `copy` has read them. */
  private def consume[T](what: String, call: => Result)(copy: Result => T): T =
    context.asOne(what) {
      val result = call
      try copy(result)
      finally result.freeExcept()
    }

  /** Checks the sizes here, to spare a send, and because the server takes one axis as a vector. */
  private def product(right: AnyRef, rows: Long, columns: Long): AlMatrix = {
    if (numCols() != rows) {
      throw new InputException(
        s"cannot multiply $size by $rows × $columns: " +
          s"the inner sizes differ (${numCols()} and $rows)"
      )
    }
    def times(left: Value) = context.run("linalg", "matmul", "a" -> left, "b" -> right).matrix("c")
    if (description.shape.size > 1) times(argument)
    else if (isTransposed && description.shape.nonEmpty) {
      val column = times(Value.Stored(held))
      if (column.description.shape.isEmpty) column else column.tradedFor(_.transpose())
    } else reshape(numRows(), 1L).tradedFor(column => times(column.argument))
  }

  /** Gives up this matrix for what `make` makes of it. */
  private[alchemist] def tradedFor[T](make: AlMatrix => T): T =
    try make(this)
    finally free()

  /** Gives up this matrix for its leading columns. */
  private def cutTo(columns: Int): AlMatrix =
    if (columns == numCols()) this
    else {
      val ones = Seq.tabulate(columns)(j => (j, j, 1.0))
      tradedFor(_.multiply(SparseMatrix.fromCOO(numCols().toInt, columns, ones).toDense))
    }
}

/** Sends a matrix to the latest context still open, or, with none, to a new one. */
object AlMatrix {

  /** Sends any of MLlib's four distributed matrices, as `AlchemistContext.send` does. */
  def apply(matrix: DistributedMatrix): AlMatrix =
    Alchemist.current(Alchemist.runningSpark()).send(matrix)

  /** Sends a local matrix, which stays dense or sparse. */
  def apply(matrix: Matrix): AlMatrix = Alchemist.current(Alchemist.runningSpark()).send(matrix)

  /** Sends a distributed matrix, in the storage given. */
  def apply(matrix: DistributedMatrix, sparse: Boolean): AlMatrix =
    Alchemist.current(Alchemist.runningSpark()).send(matrix, sparse)

  /** Sends a local matrix, in the storage given. */
  def apply(matrix: Matrix, sparse: Boolean): AlMatrix =
    Alchemist.current(Alchemist.runningSpark()).send(matrix, sparse)

  /** The arguments are those of `AlchemistContext.send`. */
  def apply(
      df: Dataset[_],
      columns: Columns = Columns.All,
      id: String = null,
      nulls: String = "error",
      sparse: java.lang.Boolean = null
  ): AlMatrix = {
    if (df == null) throw new InputException("the DataFrame is null")
    Alchemist.current(df.sparkSession.sparkContext).send(df, columns, id, nulls, sparse)
  }
}
