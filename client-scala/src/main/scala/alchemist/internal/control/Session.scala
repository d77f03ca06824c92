package alchemist.internal.control

import scala.collection.concurrent.TrieMap
import scala.concurrent.duration._
import scala.util.control.NonFatal

import com.fasterxml.jackson.databind.JsonNode

import alchemist.internal.wire._
import alchemist.{AlchemistException, OutOfMemoryException}

/**
 * The driver's side of a context on one start of the server. Once lost, it stays so. Thread-safe.
 *
 * The context lives as long as `lifeline`, which carries nothing more, so its end shows at once
 * that the server is lost. As a `Watch`, the session then ends every wait, as it does on `close`.
 * A session with no lifeline has borrowed its context from another client, and never closes it.
 */
private[alchemist] final class Session private (
    val context: ContextRef,
    @volatile var workers: Int,
    ids: Iterator[String],
    lifeline: Option[Link],
    onLoss: () => Unit
) extends Watch
    with AutoCloseable {
  import Session._

  /** The digest of each library that has been registered, by its name. */
  val libraries: TrieMap[String, String] = TrieMap.empty

  private val reaper = new Reaper(release)
  @volatile private var ending: Option[Refusal] = None

  private val sentinel = lifeline.map { link =>
    Daemon.start("lifeline") {
      try link.awaitEnd()
      catch {
        case _: InterruptedException => ()
        case error: AlchemistException => lose(error.getMessage)
      } finally link.close()
    }
  }

  override def check(): Unit = ending.foreach(reason => throw reason.toException)

  override def report(fraction: Double): Unit = Progress.report(fraction)

  /** How it was lost, as far as is known without asking. */
  def loss: Option[String] = ending.filter(_.kind == "lost").map(_.message)

  /** An error may also mean that one link broke, or that an executor cannot reach a sound server. */
  def isLostAfter(error: Throwable): Boolean = {
    if (error.getCause.isInstanceOf[Silence]) lose(error.getMessage)
    else if (error.isInstanceOf[AlchemistException]) {
      try request("ping")
      catch { case failure: AlchemistException => lose(failure.getMessage) }
    }
    loss.isDefined
  }

  def request(op: String, fields: (String, Any)*): JsonNode = ask(Watch.Never, op, fields: _*)

  /** `cancellation` may end the wait, and so the request. */
  def ask(cancellation: Watch, op: String, fields: (String, Any)*): JsonNode = {
    check()
    context.request(or(cancellation), op, fields: _*)
  }

  /** This session as a watch that `cancellation` too may end. */
  def or(cancellation: Watch): Watch = new Watch {
    override def check(): Unit = {
      Session.this.check()
      cancellation.check()
    }
    override def report(fraction: Double): Unit = Session.this.report(fraction)
    override def started(): Unit = cancellation.started()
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
  def adopt(description: JsonNode): Lease = {
    val lease = new Lease(this, Description.from(description))
    if (lifeline.isDefined) reaper.track(lease.description.id, lease)
    lease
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

  override def close(): Unit = if (lifeline.isEmpty) reaper.close()
  else {
    try {
      // Dropping the lifeline would do, but the answer tells that the memory is free.
      if (end(Closed)) context.request(Watch.Never.within(CloseLimit), "close")
    } catch { case _: AlchemistException => () }
    finally {
      sentinel.foreach(_.interrupt())
      Links.closeIdle(context.coordinator)
    }
  }

  private def lose(how: String): Unit = if (end(Refusal("lost", how))) onLoss()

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
}

private[alchemist] object Session {
  val Closed: Refusal = Refusal("input", "the Alchemist context is closed; open a new one")

  private val CloseLimit = 10.seconds

  /** Opens a context that lives as long as `link`. A server that is dying does not count. */
  def open(link: Link, coordinator: Endpoint, workers: Option[Int])(onLoss: () => Unit): Session = {
    val answer = link.request(Json.request("open", "workers" -> workers))
    val context = ContextRef(coordinator, answer.path("context").asLong)
    link.request(Json.request("ping", "context" -> context.number))
    val ids = Iterator.iterate(1L)(_ + 1).map(_.toString)
    new Session(context, answer.path("workers").size, ids, Some(link), onLoss)
  }

  /** Works in another client's context. That client chooses the `ids`, and owns the arrays. */
  def borrow(context: ContextRef, ids: Iterator[String]): Session =
    new Session(context, workers = 0, ids, None, () => ())
}
