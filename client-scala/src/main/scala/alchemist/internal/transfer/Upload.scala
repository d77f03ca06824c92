package alchemist.internal.transfer

import java.net.InetAddress

import scala.util.Try

import com.fasterxml.jackson.databind.JsonNode
import org.apache.spark.SparkContext
import org.apache.spark.rdd.RDD

import alchemist.InputException
import alchemist.internal.control.{KeyColumn, Lease, Progress, Session}
import alchemist.internal.wire.{Json, Watch}

/** Makes arrays on the server from rows. A failed upload leaves nothing there. */
private[alchemist] object Upload {
  private lazy val thisHost = Try(InetAddress.getLocalHost.getHostName).getOrElse("localhost")

  /** The `order` of all rows with indices: they pair with each other, but not with an accident. */
  private val ByIndex = "indices"

  // The server's refusals of repeated labels, which know nothing of partitions.
  private val RepeatedRow = """row index (\d+) is repeated""".r.unanchored
  private val RepeatedKey = """(?s)(.* is repeated, in) row (\d+) and row (\d+)(.*)""".r

  /** Sends a matrix of doubles from Spark. */
  def distributed[T](session: Session, pass: Pass)(
      rows: RDD[T],
      format: RowFormat[T],
      declared: Declared,
      identity: Option[RowIdentity[T]] = None
  ): Lease = Jobs.transfer(rows.sparkContext, "send a matrix") {
    try arrays(session, pass)(rows, RowFormat.layout(format, declared), identity).head
    catch {
      case error: InputException if format.indexed =>
        throw withPartitions(error, session, rows, format)
    }
  }

  /**
   * Makes each target of `layout` from one pass, inside `Jobs.transfer`. Each task sends its rows
   * straight to the workers. Only receipts reach the driver.
   *
   * @param identity for rows whose places depend on the order in which they come
   */
  def arrays[T](session: Session, pass: Pass)(
      rows: RDD[T],
      layout: Layout[T],
      identity: Option[RowIdentity[T]]
  ): Seq[Lease] = {
    val records = pass.checksums && pass.expected.isEmpty && RowOrder.mayChange(rows)
    val made = once(session, pass)(rows, layout, identity.filter(_ => records))
    if (pass.expected.forall(_ == made.flatMap(_.description.checksum)) || !pass.rowOrder.isKnown)
      made
    else {
      made.foreach(_.free())
      once(session, pass)(pass.rowOrder.restored(rows, identity.get), layout, None)
    }
  }

  private def once[T](session: Session, pass: Pass)(
      rows: RDD[T],
      layout: Layout[T],
      recorded: Option[RowIdentity[T]]
  ): Seq[Lease] = session.creatingMany(layout.targets.size, repeatable = true) { ids =>
    val context = session.context
    val manifest = new Manifest(layout)
    val handles = begin(session, ids, layout, None).map(_.path("handle").asLong)
    val task = (partition: Iterator[T]) => {
      val watch = Jobs.taskWatch()
      def route() = {
        val answer = context.request(watch, "route", "array" -> ids.head, "host" -> thisHost)
        context.worker(answer.path("worker"))
      }
      new Sender(partition, layout, handles, watch, () => route()).stage()
    }
    recorded.fold(Jobs.run(session, rows)(task)(manifest.add)) { identity =>
      pass.rowOrder.recording(rows, identity, task)(Jobs.run(session, _)(_.next())(manifest.add))
    }
    val order = if (layout.labels.isInstanceOf[Labels.Positions[_]]) ByIndex else pass.order
    StandIn.during(rows.sparkContext, "the commit of a send") { cancellation =>
      commit(session, session.or(cancellation), ids, layout, manifest, Some(order), pass.checksums)
    }
  }

  /** Sends rows from the driver, an even share to each worker. Both sizes must be `declared`. */
  def local[T](sc: SparkContext, session: Session, pass: Pass)(
      rows: () => Iterator[T],
      format: RowFormat[T],
      declared: Declared
  ): Lease = StandIn.shown(sc, s"send ${declared.rows.get} × ${declared.columns.get}") {
    cancellation =>
      session.creating(repeatable = true) { id =>
        val watch = session.or(cancellation)
        val layout = RowFormat.layout(format, declared)
        val manifest = new Manifest(layout)
        val shape = Seq(declared.rows.get, declared.columns.get.toLong)
        val upload = begin(session, Vector(id), layout, Some(shape)).head
        val workers = Json.items(upload.path("workers")).map(session.context.worker)
        val handles = Vector(upload.path("handle").asLong)
        val source = rows()
        def start(rank: Int) = (declared.rows.get * rank / workers.size).toInt
        for ((worker, rank) <- workers.zipWithIndex) {
          val share = Iterator.fill(start(rank + 1) - start(rank))(source.next())
          manifest.add(new Sender(share, layout, handles, watch, () => worker).stage())
          Progress.report((rank + 1.0) / workers.size)
        }
        commit(session, watch, Vector(id), layout, manifest, None, pass.checksums).head
      }
  }

  /** Given its `shape`, the server keeps a tiny array on one worker. */
  private def begin[T](
      session: Session,
      ids: Vector[String],
      layout: Layout[T],
      shape: Option[Seq[Long]]
  ): Vector[JsonNode] = {
    val labels: Seq[(String, Any)] = layout.labels match {
      case Labels.Absent() => Nil
      case Labels.Positions(_, _, fold) => Seq("indexed" -> true, "fold" -> fold)
      case Labels.IntegerKeys(name, _) => Seq("keys" -> KeyColumn(name, isText = false).toJson)
      case Labels.StringKeys(name, _) => Seq("keys" -> KeyColumn(name, isText = true).toJson)
    }
    ids.zip(layout.targets).map { case (id, target) =>
      val array = Seq[(String, Any)]("array" -> id, "dtype" -> target.dtype.name, "shape" -> shape)
      session.request("begin", array ++ labels: _*)
    }
  }

  private def commit[T](
      session: Session,
      watch: Watch,
      ids: Vector[String],
      layout: Layout[T],
      manifest: Manifest[T],
      order: Option[String],
      checksum: Boolean
  ): Vector[Lease] = {
    val fill = PartialFunction.cond(layout.labels) { case Labels.Positions(_, fill, _) => fill }
    def describe(id: String, target: Int) = session.context.request(
      watch,
      "commit",
      "array" -> id,
      "shape" -> manifest.shape(target),
      "receipts" -> manifest.receipts(target),
      "order" -> order,
      "fill" -> fill,
      "checksum" -> checksum,
      "sparse" -> manifest.isSparse(target)
    )
    try ids.zipWithIndex.map { case (id, target) => describe(id, target) }.map(session.adopt)
    catch {
      case error: InputException =>
        throw error.getMessage match {
          case RepeatedKey(before, first, again, after) =>
            val places = Seq(first, again).map(row => manifest.origin(row.toLong)).distinct
            new InputException(s"$before ${places.mkString(" and ")}$after")
          case _ => error
        }
    }
  }

  /** Finds where a repeated row lies. It reads the input again, but only after a failure. */
  private def withPartitions[T](
      error: InputException,
      session: Session,
      rows: RDD[T],
      format: RowFormat[T]
  ): InputException = error.getMessage match {
    case RepeatedRow(digits) =>
      val position = digits.toLong
      val counts = Vector.newBuilder[Int]
      Jobs.run(session, rows)(_.count(format.position(_) == position))(counts += _)
      val places = counts.result().zipWithIndex.flatMap { case (count, partition) =>
        Seq.fill(count.min(2))(partition)
      }
      if (places.size < 2) error
      else {
        new InputException(
          s"${format.name(position)} (partition ${places(1)}) repeats an index from partition " +
            s"${places(0)}; an index is a position, so each may appear only once"
        )
      }
    case _ => error
  }
}
