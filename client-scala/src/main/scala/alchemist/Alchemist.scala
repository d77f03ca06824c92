package alchemist

import scala.concurrent.duration._

import org.apache.spark.mllib.linalg.distributed.DistributedMatrix
import org.apache.spark.mllib.linalg.{Matrix, SparseMatrix}
import org.apache.spark.scheduler.{SparkListener, SparkListenerApplicationEnd}
import org.apache.spark.sql.Dataset
import org.apache.spark.{SparkContext, SparkEnv}

import alchemist.internal.control.{NamedServer, PrivateServer}
import alchemist.internal.mllib.Sources
import alchemist.internal.recovery.{Recovery, RemoteArray}
import alchemist.internal.sql.FrameSource
import alchemist.internal.transfer.{Source, StandIn}
import alchemist.internal.wire.Versions

/** The entry point: `new Alchemist.AlchemistContext(sc)`. */
object Alchemist {
  private val DefaultWorkers = Int.MinValue
  private val LongestTimeout = 365.days

  /** The open contexts, latest first. */
  private var open = List.empty[AlchemistContext]
  private val connecting = new Object

  /** The version of this client, such as "0.1.0". */
  def version: String = Versions.release

  /**
   * A group of a server's workers, and the matrices on them. It is thread-safe, and interrupting
   * a thread, or cancelling its Spark job group, cancels its call.
   * It ends with `stop()`, with `sc`, or with the JVM.
   *
   * @param workers how many ranks to use: by default all, or for a private server what is fastest
   * @param server the server's connection file. By default `spark.alchemist.server`, then
   *   `ALCHEMIST_SERVER`, then the contents of `ALCHEMIST_CONNECTION`. With none of these, a
   *   private server is started on this host.
   * @param timeout seconds to wait for the file and the server, and for a server to restart
   * @param options a private server's flags, such as `Map("memory" -> "1G")`
   * @param recover whether to remember how each matrix was made, and rebuild it if the server is lost
   */
  final class AlchemistContext(
      @transient private[alchemist] val sc: SparkContext,
      workers: Int = DefaultWorkers,
      server: String = null,
      timeout: Double = 30,
      options: Map[String, Any] = Map.empty,
      recover: Boolean = true
  ) extends AutoCloseable
      with Serializable {

    // Serializable only so that a closure which captures a context by accident can still run.
    @transient private val opened = connect(sc, workers, Option(server), timeout, options, recover)

    @transient private val listener = new SparkListener {
      override def onApplicationEnd(end: SparkListenerApplicationEnd): Unit = release()
    }
    sc.addSparkListener(listener)
    Alchemist.synchronized(open ::= this)

    /** How many workers this context has. */
    def numWorkers: Int = recovery.session.workers

    /**
     * Sends any of MLlib's four distributed matrices. Declared sizes are kept.
     *
     * It is read once, but a `BlockMatrix` is read again if the server has no room for two copies.
     *
     * A `RowMatrix` is in partition order. The absent rows of an `IndexedRowMatrix` are zero, and
     * take no part in statistics. In a `BlockMatrix` or a `CoordinateMatrix` every row counts:
     * what is missing is zero, and repeated entries add up. A `CoordinateMatrix` is stored sparse,
     * and so is another matrix if most of its rows or blocks are.
     */
    def send(matrix: DistributedMatrix): AlMatrix = sent(Sources.of(matrix, None)).head

    /** As `send(matrix)`, in the storage given. */
    def send(matrix: DistributedMatrix, sparse: Boolean): AlMatrix =
      sent(Sources.of(matrix, Some(sparse))).head

    /** Sends a local matrix, which stays dense or sparse. */
    def send(matrix: Matrix): AlMatrix = send(matrix, matrix.isInstanceOf[SparseMatrix])

    /** As `send(matrix)`, in the storage given. */
    def send(matrix: Matrix, sparse: Boolean): AlMatrix =
      sent(Sources.of(sc, matrix, sparse)).head

    /**
     * Sends columns of a DataFrame, reading it once. Its rows are in partition order. Floats,
     * integers and booleans keep their type; decimals and mixed columns become doubles.
     *
     * @param columns a name or a sequence of names: by default, every column but `id`
     * @param id an integer or string column of keys, which follow the rows into results
     * @param nulls "error", "nan" to send them as NaN, or "drop" to leave their rows out
     * @param sparse the storage: by default sparse if sparse vectors make up most of most rows
     */
    def send(
        df: Dataset[_],
        columns: Columns = Columns.All,
        id: String = null,
        nulls: String = "error",
        sparse: java.lang.Boolean = null
    ): AlMatrix = sendAll(df, Seq(columns), id, nulls, sparse).head

    /**
     * Sends several matrices with the same rows, from one pass, so that routines may pair them:
     * `val Seq(x, y) = ac.sendAll(df, Seq(Seq("a", "b"), "y"))`. Otherwise as `send`.
     */
    def sendAll(
        df: Dataset[_],
        columns: Seq[Columns],
        id: String = null,
        nulls: String = "error",
        sparse: java.lang.Boolean = null
    ): Seq[AlMatrix] = {
      if (df == null) throw new InputException("the DataFrame is null")
      if (columns == null || columns.isEmpty) {
        throw new InputException("columns is empty; give it an entry for each matrix")
      }
      val wanted = columns.map(Option(_).getOrElse(Columns.All).wanted)
      val storage = Option(sparse).map(_.booleanValue)
      sent(FrameSource.of(df, wanted, Option(id), nulls, storage))
    }

    /**
     * Has the workers read files, each its own share. No value passes through Spark. The data keeps
     * its shape, and several files are stacked.
     *
     * @param path a file, a folder or a pattern, or a sequence of them, as the workers see them
     * @param dataset HDF5's dataset or NetCDF's variable: by default the only one
     * @param format by default, what the extension or the first bytes tell
     * @param rows a range, or a sequence of positions
     * @param columns a range, or a sequence of names or positions. A bare one gives one axis.
     * @param id the column of keys
     * @param options for text, such as `Map("header" -> true, "skip_rows" -> 2)`
     */
    def read(
        path: Locations,
        dataset: String = null,
        format: String = null,
        rows: collection.Seq[_] = null,
        columns: Any = null,
        id: String = null,
        options: Map[String, Any] = Map.empty
    ): AlMatrix = readAll(path, dataset, format, rows, columns, id, options) match {
      case Seq(only) => only
      case several =>
        several.foreach(_.free())
        throw new InputException(
          "a LIBSVM file holds two arrays; use val Seq(x, y) = ac.readAll(path)"
        )
    }

    /** As `read`, for a file with several arrays: LIBSVM gives the features and the labels. */
    def readAll(
        path: Locations,
        dataset: String = null,
        format: String = null,
        rows: collection.Seq[_] = null,
        columns: Any = null,
        id: String = null,
        options: Map[String, Any] = Map.empty
    ): Seq[AlMatrix] = {
      val names = Seq("dataset" -> Option(dataset), "format" -> Option(format), "id" -> Option(id))
      val chosen =
        FileArguments.paths(path) +: (FileArguments.rows(rows) ++ FileArguments.columns(columns))
      val result = run("io", "read", chosen ++ names ++ options: _*)
      result.names.map(result.matrix)
    }

    /** Loads the plugin at `path` on the workers, as `name`. A rebuilt file loads its new code. */
    def registerLibrary(name: String, path: String): Unit = {
      if (name == null || path == null)
        throw new InputException("a library needs a name and a path")
      recovery.register(name, FileArguments.absolute(path))
    }

    /**
     * Runs a routine of a registered or a bundled library.
     *
     * An argument is an `AlMatrix`, a number, a boolean, a string, an `Array[Byte]`, or a sequence
     * of these. A matrix of MLlib's is sent first. `None` leaves an optional argument out.
     */
    def run(library: String, routine: String, arguments: (String, Any)*): Result =
      Arguments.converted(this, arguments) { values =>
        new Result(this, routine, recovery.call(library, routine, values))
      }

    /** A matrix that any context has saved on this server. While it is in memory, nothing is copied. */
    def load(name: String): AlMatrix = wrap(recovery.load(savedName(name)))

    /** The names of the saved matrices, sorted. */
    def saved(): Seq[String] = recovery.saved()

    /** Removes a saved matrix. Those who have loaded it keep it. */
    def delete(name: String): Unit = recovery.delete(savedName(name))

    /** Grows or shrinks this context's group of workers, and keeps its matrices. */
    def resize(workers: Int): Unit = recovery.resize(checkedCount(workers))

    /** The server's workers and contexts, as `alchemist status` shows them. */
    def status(): Status = Status.from(recovery.request("status"))

    /** The method, times, traffic and memory of this context's latest calls, sends and fetches. */
    def profile(): Profile = Profile.from(recovery.request("profile"))

    /** Frees this context's matrices, and stops its private server. Copies in Spark live on. */
    def stop(): Unit = {
      release()
      if (!sc.isStopped) sc.removeSparkListener(listener)
    }

    /** The same as `stop()`. */
    override def close(): Unit = stop()

    override def toString: String =
      Option(opened).map(_.session).fold("AlchemistContext") { session =>
        s"AlchemistContext(${session.context.coordinator.address}, ${session.workers} workers)"
      }

    private[alchemist] def recovery: Recovery = onDriver(opened)

    private[alchemist] def wrap(array: RemoteArray): AlMatrix = new AlMatrix(this, array)

    /** Makes calls and local fetches one piece of work, which Spark can cancel between them too. */
    private[alchemist] def asOne[T](what: String)(steps: => T): T =
      StandIn.during(onDriver(sc), what)(_ => steps)

    private def sent(source: Source) = recovery.send(source).map(wrap)

    private def release(): Unit = {
      Alchemist.synchronized { open = open.filter(_ ne this) }
      recovery.close()
    }
  }

  /** The latest context still open, or else a new one on `sc`. */
  private[alchemist] def current(sc: => SparkContext): AlchemistContext = connecting.synchronized {
    synchronized(open.headOption).getOrElse(new AlchemistContext(sc))
  }

  private[alchemist] def runningSpark(): SparkContext = {
    if (SparkEnv.get == null) throw new InputException("Spark is not running; start it first")
    SparkContext.getOrCreate()
  }

  /** Guards a transient field, which is null in the copy that a task has. */
  private[alchemist] def onDriver[T <: AnyRef](field: T): T =
    if (field != null) field
    else throw new InputException("Alchemist's contexts and matrices work only on the driver")

  private[alchemist] def savedName(name: String): String =
    if (name != null) name else throw new InputException("the name of a saved matrix is null")

  private def checkedCount(workers: Int): Int =
    if (workers >= 1) workers
    else throw new InputException(s"workers is $workers; it must be at least 1")

  private def connect(
      sc: SparkContext,
      workers: Int,
      name: Option[String],
      timeout: Double,
      options: Map[String, Any],
      recover: Boolean
  ): Recovery = {
    if (sc == null || sc.isStopped) throw new InputException("a running SparkContext is needed")
    val count = Some(workers).filter(_ != DefaultWorkers).map(checkedCount)
    if (!(timeout >= 0)) throw new InputException(s"timeout is $timeout; it must be 0 or more")
    val limit = (timeout * 1000).toLong.min(LongestTimeout.toMillis).millis
    val named = NamedServer.find(name, sc.getConf, sys.env)
    for (running <- named if options.nonEmpty) {
      throw new InputException(
        s"the options ${options.keys.mkString(", ")} are for a private server, but " +
          s"${running.source} names a running one; give them to its `alchemist serve`"
      )
    }
    val server = named.getOrElse(PrivateServer.start(count, options, limit))
    try new Recovery(sc, server, count, limit, recover)
    catch {
      case error: Throwable =>
        server.close()
        throw error
    }
  }
}
