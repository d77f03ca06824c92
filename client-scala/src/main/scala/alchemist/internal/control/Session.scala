package alchemist.internal.control

import java.lang.ref.Reference
import java.util.concurrent.atomic.AtomicInteger

import scala.concurrent.duration._
import scala.util.control.NonFatal

import com.fasterxml.jackson.databind.JsonNode

import alchemist._
import alchemist.internal.wire._

/**
 * The driver's side of an open context. Thread-safe.
 *
 * The context lives as long as `lifeline`, which carries nothing more, so its end shows at once
 * that the server is lost. As a `Watch`, the session then ends every wait, as it does on `close`.
 * A session with no lifeline has borrowed its context from another client, and never closes it.
 */
private[alchemist] final class Session private (
    val context: ContextRef,
    val workers: Int,
    ids: Iterator[String],
    lifeline: Option[Link],
    privateServer: Option[PrivateServer]
) extends Watch
    with AutoCloseable {
  import Session._

  private val reaper = new Reaper(release)
  @volatile private var ending: Option[Refusal] = None

  private val sentinel = lifeline.map { link =>
    Daemon.start("lifeline") {
      try link.awaitEnd()
      catch {
        case _: InterruptedException => ()
        case error: AlchemistException => end(Refusal("lost", error.getMessage))
      } finally link.close()
    }
  }

  override def check(): Unit = ending.foreach(reason => throw reason.toException)

  override def report(fraction: Double): Unit = Progress.report(fraction)

  def request(op: String, fields: (String, Any)*): JsonNode = {
    check()
    context.request(this, op, fields: _*)
  }

  /** This session as a watch that `cancellation` too may end. */
  def or(cancellation: Watch): Watch = new Watch {
    override def check(): Unit = Seq(Session.this, cancellation).foreach(_.check())
    override def report(fraction: Double): Unit = Session.this.report(fraction)
  }

  /** Every routine is run through here. `cancellation` may end the wait, and so the routine. */
  def call(call: Call, cancellation: Watch): Seq[(String, Value)] = {
    check()
    val arguments = call.arguments.map { case (name, value) => name -> Value.encode(value, this) }
    try
      creating(repeatable = isPure(call)) { id =>
        val answer = context.request(
          or(cancellation),
          "call",
          "id" -> id,
          "library" -> call.library,
          "routine" -> call.routine,
          "arguments" -> Json.obj(arguments: _*)
        )
        Json.items(answer.path("outputs")).map { output =>
          output.path("name").asText -> Value.decode(output.path("value"), this)
        }
      }
    finally Reference.reachabilityFence(call)
  }

  def creating[T](repeatable: => Boolean)(work: String => T): T =
    creatingMany(1, repeatable)(fresh => work(fresh.head))

  /**
   * Runs `work` with new array ids, and frees all under them if it fails. If the server is full
   * of arrays that have become unreachable, frees those and, if `repeatable`, tries again.
   */
  def creatingMany[T](count: Int, repeatable: => Boolean)(work: Vector[String] => T): T = {
    def attempt(): T = {
      val fresh = ids.synchronized(Vector.fill(count)(ids.next()))
      try work(fresh)
      catch {
        case error: Throwable =>
          fresh.foreach(if (NonFatal(error)) free else reaper.abandon)
          throw error
      }
    }
    val reaped = reaper.reaped
    try attempt()
    catch {
      case full: OutOfMemoryException =>
        reaper.collect()
        if (reaper.reaped > reaped && repeatable) attempt() else throw full
    }
  }

  /** Takes charge of an array that the server has just described. */
  def adopt(description: JsonNode): RemoteArray = {
    val holds = new AtomicInteger
    val array = new RemoteArray(this, Description.from(description), holds)
    if (lifeline.isDefined) reaper.track(array.description.id, holds)
    array
  }

  def free(id: String): Unit =
    try {
      reaper.forget(id)
      release(Seq(id))
    } catch {
      case _: InterruptedException =>
        reaper.abandon(id)
        Thread.currentThread.interrupt()
    }

  override def close(): Unit = if (lifeline.isEmpty) reaper.close() else closeContext()

  private def closeContext(): Unit = {
    val wasOpen = end(Refusal("input", "the Alchemist context is closed; open a new one"))
    var interrupted = Thread.interrupted()
    def tolerantly(step: => Unit): Unit =
      try step
      catch {
        case _: AlchemistException => ()
        case _: InterruptedException => interrupted = true
      }
    // Dropping the lifeline would do, but the answer tells that the memory is free.
    if (wasOpen) tolerantly(context.request(Watch.Never.within(CloseLimit), "close"))
    sentinel.foreach(_.interrupt())
    tolerantly(privateServer.foreach(_.close()))
    Links.closeIdle(context.coordinator)
    if (interrupted) Thread.currentThread.interrupt()
  }

  /** Keeps the first reason. Tells whether this is it. */
  private def end(reason: Refusal): Boolean = synchronized {
    val wasOpen = ending.isEmpty
    if (wasOpen) ending = Some(reason)
    reaper.close()
    wasOpen
  }

  /** Freeing fails only when the context has ended, and then its arrays are gone. */
  private def release(arrays: Seq[String]): Unit =
    try request("free", "arrays" -> arrays)
    catch { case _: AlchemistException => () }

  private def isPure(call: Call): Boolean =
    Json.items(request("library", "name" -> call.library, "path" -> None).path("routines")).exists {
      routine => routine.path("name").asText == call.routine && routine.path("pure").asBoolean
    }
}

private[alchemist] object Session {
  private val CloseLimit = 10.seconds

  /** Opens a context on `named`, or else on a private server started with `options`. */
  def open(
      named: Option[NamedServer],
      workers: Option[Int],
      timeout: FiniteDuration,
      options: Map[String, Any]
  ): Session = named match {
    case Some(server) if options.nonEmpty =>
      throw new InputException(
        s"the options ${options.keys.mkString(", ")} are for a private server, but " +
          s"${server.source} names a running one; give them to its `alchemist serve`"
      )
    case Some(server) => on(server.connect(timeout), workers, None)
    case None =>
      val server = PrivateServer.start(workers, options)
      closingOnFailure(server)(on(server.connect(timeout), workers, Some(server)))
  }

  /** Works in another client's context. That client chooses the `ids`, and owns the arrays. */
  def borrow(context: ContextRef, ids: Iterator[String]): Session =
    new Session(context, workers = 0, ids, None, None)

  private def on(opened: (Link, Endpoint), workers: Option[Int], own: Option[PrivateServer]) = {
    val (link, coordinator) = opened
    closingOnFailure(link) {
      link.watch = Watch.Never
      val answer = link.request(Json.request("open", "workers" -> workers))
      val context = ContextRef(coordinator, answer.path("context").asLong)
      val ids = Iterator.iterate(1L)(_ + 1).map(_.toString)
      new Session(context, answer.path("workers").size, ids, Some(link), own)
    }
  }

  private def closingOnFailure[T](resource: AutoCloseable)(work: => T): T =
    try work
    catch {
      case error: Throwable =>
        resource.close()
        throw error
    }
}
