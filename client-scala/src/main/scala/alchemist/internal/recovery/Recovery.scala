package alchemist.internal.recovery

import java.lang.ref.Reference
import java.util.UUID

import scala.collection.concurrent.TrieMap
import scala.collection.mutable.ArrayBuffer
import scala.concurrent.duration.FiniteDuration
import scala.util.Try

import com.fasterxml.jackson.databind.JsonNode
import org.apache.spark.SparkContext

import alchemist.InputException
import alchemist.internal.control._
import alchemist.internal.transfer.{Source, StandIn}
import alchemist.internal.wire.Json

/**
 * A context that outlives the server's crashes, if it `recovers`. Thread-safe.
 *
 * Each operation takes the present session, rebuilds there the arrays that it needs, and does its
 * work. After a loss it goes round again.
 */
private[alchemist] final class Recovery(
    sc: SparkContext,
    server: Server,
    workers: Option[Int],
    timeout: FiniteDuration,
    recovers: Boolean
) extends AutoCloseable {

  private val sessions = new Sessions(sc, server, workers, timeout, recovers)
  private val history = new History
  private val libraries = TrieMap.empty[String, Library]

  // No call of the user's need come between a loss and a job on a streaming result.
  sessions.onLoss = () =>
    if (history.hasStreams) Daemon.start("streams")(Try(sessions.retrying(history.restoreStreams)))

  /** The latest, which may be lost. */
  def session: Session = sessions.current

  def checkOpen(): Unit = if (session.loss.isEmpty) session.check()

  /** For a request that names no array, and may be repeated. */
  def request(op: String, fields: (String, Any)*): JsonNode =
    sessions.retrying(_.session.request(op, fields: _*))

  def send(source: Source): Seq[RemoteArray] = made(new Sent(source, recovers))

  def load(name: String): RemoteArray = made(new Loaded(sc, name)).head

  /** Every routine is run through here. */
  def call(
      library: String,
      routine: String,
      arguments: Seq[(String, Value)]
  ): Seq[(String, Value)] =
    StandIn.during(sc, s"$library.$routine") { cancellation =>
      val arrays = ArrayBuffer.empty[RemoteArray]
      def idOf(array: RemoteArray) = (arrays += array).size - 1
      val encoded = Json.obj(arguments.map { case (name, value) =>
        name -> Value.encode(value, idOf)
      }: _*)
      val code = libraries.getOrElseUpdate(
        library,
        sessions.retrying(attempt => Library.load(attempt.session, library, None, cancellation))
      )
      val step = new Called(sc, code, routine, encoded, arrays.map(_.node).toVector, recovers)
      val (outputs, leases) = using(arrays.toVector) { (attempt, inputs) =>
        for ((node, lease) <- step.inputs.zip(inputs) if recovers) {
          history.bound(node, lease)
          if (!step.isPure) history.observeHistory(node, attempt.session)
        }
        step.answer(attempt, inputs)
      }
      val kept =
        if (step.isPure) step
        else new Forgotten(s"came from ${step.name}, a routine not marked pure")
      val results = recorded(kept, leases).iterator
      outputs.map(output =>
        output.path("name").asText -> Value.decode(output.path("value"), results)
      )
    }

  /** A plugin that crashes as it is loaded is given fewer chances than other work. */
  def register(name: String, path: String): Unit = StandIn.during(sc, s"the loading of $name") {
    cancellation =>
      val library = sessions.retrying(
        attempt => Library.load(attempt.session, name, Some(path), cancellation),
        3
      )
      libraries.put(name, library).foreach(_.isReplaced = true)
  }

  def save(array: RemoteArray, transposed: Boolean, name: String, overwrite: Boolean): Unit = {
    val (stamp, saved) = (UUID.randomUUID.toString, new Loaded(sc, name))
    var wasSent = false

    /** What the lost server saved, if it got that far. */
    def earlier(attempt: Attempt): Option[Description] =
      try {
        val found = saved.run(attempt, Nil).head
        found.free()
        Some(found.description).filter(_ => saved.stamp == stamp)
      } catch { case _: InputException => None }

    def write(attempt: Attempt) = StandIn.shown(sc, s"save $name") { cancellation =>
      val lease = leasesOf(attempt, Seq(array)).head
      if (recovers) history.observeHistory(array.node, attempt.session)
      wasSent = true
      val how =
        Seq[(String, Any)]("transposed" -> transposed, "overwrite" -> overwrite, "stamp" -> stamp)
      val what = Seq("array" -> lease.description.id, "name" -> name)
      Description.from(attempt.session.ask(cancellation, "save", what ++ how: _*))
    }
    saved.outputs = Seq(
      sessions.retrying(attempt =>
        (if (wasSent) earlier(attempt) else None).getOrElse(write(attempt))
      )
    )
    if (!transposed) array.node.saved = Some(saved)
    Reference.reachabilityFence(array)
  }

  def saved(): Seq[String] = Json.items(request("saved").path("names")).map(_.asText)

  def delete(name: String): Unit = {
    var wasSent = false
    sessions.retrying { attempt =>
      val isDone = wasSent && !saved().contains(name)
      wasSent = true
      if (!isDone) attempt.session.request("delete", "name" -> name)
    }
  }

  def resize(count: Int): Unit = StandIn.shown(sc, s"resize to $count") { cancellation =>
    sessions.retrying { attempt =>
      attempt.session.workers =
        attempt.session.ask(cancellation, "resize", "workers" -> count).path("workers").size
    }
  }

  override def close(): Unit = sessions.close()

  private[recovery] def fetching[T](array: RemoteArray)(work: Lease => T): T =
    using(Seq(array)) { (_, leases) =>
      val result = work(leases.head)
      if (recovers) history.observe(array.node, leases.head)
      result
    }

  private[recovery] def label(array: RemoteArray): Option[Label] =
    if (!recovers || !server.isSupervised) None
    else {
      val node = array.node
      val name = node.synchronized {
        if (node.label.isEmpty) node.label = Some(UUID.randomUUID.toString)
        node.label.get
      }
      history.addStream(node)
      using(Seq(array)) { (attempt, leases) =>
        attempt.session.request("label", "array" -> leases.head.description.id, "label" -> name)
      }
      Some(Label(name, timeout.toMillis / 1000.0))
    }

  private def using[T](arrays: Seq[RemoteArray])(work: (Attempt, Seq[Lease]) => T): T =
    try sessions.retrying(attempt => work(attempt, leasesOf(attempt, arrays)))
    finally Reference.reachabilityFence(arrays)

  private def leasesOf(attempt: Attempt, arrays: Seq[RemoteArray]): Seq[Lease] = {
    val leases = history.leases(attempt, arrays.map(array => array.node -> array.holdsFor(this)))
    // Only another thread's `free` leaves one missing, and this says so.
    if (leases.size < arrays.size) arrays.foreach(_.holdsFor(this))
    leases
  }

  private def made(step: Step) = recorded(step, sessions.retrying(step.run(_, Nil)))

  private def recorded(step: Step, leases: Seq[Lease]): Seq[RemoteArray] =
    history.record(if (recovers) step else new Forgotten("has no history"), leases).map {
      case (node, holds) => new RemoteArray(this, node, holds)
    }
}
