package alchemist.internal.wire

import java.util.concurrent.{ConcurrentHashMap, ConcurrentLinkedDeque}
import java.util.{Timer, TimerTask}

import scala.annotation.tailrec
import scala.concurrent.duration._

import com.fasterxml.jackson.databind.JsonNode

import alchemist.AlchemistException

/**
 * The links of this process, which tasks and calls take turns with. It holds no more to an
 * endpoint than were lately in use at once, and closes each that stays idle, since an executor
 * is never told that a context has ended.
 */
private[alchemist] object Links {
  private val IdleLimit = 30.seconds

  /** How long a worker has to answer before the relay is used. */
  private val DirectLimit = 2.seconds

  /** The workers that needed the relay, by incarnation and address. */
  private val unreachable = ConcurrentHashMap.newKeySet[(String, Address)]

  private final class Idle(val endpoint: Endpoint, val link: Link) {
    val expiry: Deadline = IdleLimit.fromNow

    def reaches(other: Endpoint): Boolean =
      endpoint.address == other.address && endpoint.incarnation == other.incarnation &&
        (!link.isRelayed || endpoint.relay == other.relay)
  }

  /** The most recently used comes first. Whoever removes an entry owns its link. */
  private val idle = new ConcurrentLinkedDeque[Idle]

  new Timer("alchemist-links", true).schedule(
    new TimerTask { override def run(): Unit = closeIdle(_.expiry.isOverdue()) },
    IdleLimit.toMillis,
    IdleLimit.toMillis
  )

  def request(endpoint: Endpoint, watch: Watch, header: JsonNode): JsonNode =
    borrow(endpoint, watch)(_.request(header))

  /** Lends a link. If `work` throws, the link is closed, which cancels its request. */
  def borrow[T](endpoint: Endpoint, watch: Watch)(work: Link => T): T =
    lending(watch)(lend => work(lend(endpoint)))

  /** Lends a further link each time that `work` asks. If it throws, all are closed. */
  def lending[T](watch: Watch)(work: (Endpoint => Link) => T): T = {
    var lent = List.empty[(Endpoint, Link)]
    def lend(endpoint: Endpoint) = {
      val link = reuse(endpoint).getOrElse(open(endpoint, watch))
      link.watch = watch
      lent ::= endpoint -> link
      link
    }
    try {
      val result = work(lend)
      for ((endpoint, link) <- lent) {
        link.watch = Watch.Never
        idle.addFirst(new Idle(endpoint, link))
      }
      result
    } catch {
      case error: Throwable =>
        lent.foreach(_._2.close())
        throw error
    }
  }

  /** Closes the idle links to every process of the coordinator's server. */
  def closeIdle(coordinator: Endpoint): Unit = {
    closeIdle(_.endpoint.incarnation == coordinator.incarnation)
    unreachable.removeIf(_._1 == coordinator.incarnation)
  }

  private def closeIdle(unwanted: Idle => Boolean): Unit =
    idle.forEach(entry => if (unwanted(entry) && idle.remove(entry)) entry.link.close())

  @tailrec private def reuse(endpoint: Endpoint): Option[Link] = {
    val found = idle.stream.filter(_.reaches(endpoint)).findFirst()
    if (!found.isPresent) None
    else if (!idle.remove(found.get)) reuse(endpoint)
    else if (found.get.link.isUsable) Some(found.get.link)
    else {
      found.get.link.close()
      reuse(endpoint)
    }
  }

  private def open(endpoint: Endpoint, watch: Watch): Link = {
    val (address, credentials, start) =
      (endpoint.address, endpoint.credentials, endpoint.incarnation)
    def direct =
      try Some(Link.open(address, credentials, watch, Some(start), DirectLimit)._1)
      catch {
        case _: AlchemistException =>
          watch.check()
          None
      }
    endpoint.relay.fold(Link.open(address, credentials, watch, Some(start))._1) { relay =>
      (if (unreachable.contains(start -> address)) None else direct).getOrElse {
        val (link, _) = Link.open(relay.coordinator, credentials, watch, Some(start))
        link.closedOnFailure(link.relayTo(relay.rank))
        unreachable.add(start -> address)
        link
      }
    }
  }
}
