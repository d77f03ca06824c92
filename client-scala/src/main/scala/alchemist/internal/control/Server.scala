package alchemist.internal.control

import scala.annotation.tailrec
import scala.concurrent.duration._

import alchemist.ServerLostException
import alchemist.internal.wire.{Endpoint, Link, Versions, Watch}

/** A server across its restarts. Closing it stops it, if it is private. */
private[alchemist] abstract class Server extends AutoCloseable {

  /** As it is now. */
  protected def connection(): Connection

  /** Whether something will start it again after a crash. */
  def isSupervised: Boolean

  /**
   * Gives `open` a link, as often as that finds the server lost or absent.
   *
   * @param persists false once it is no use to wait
   */
  final def reach[T](timeout: FiniteDuration, watch: Watch, persists: => Boolean)(
      open: (Link, Endpoint) => T
  ): T = {
    val deadline = timeout.fromNow
    def attempt(): Either[ServerLostException, T] =
      try {
        val server = connection()
        val patience = (deadline.timeLeft.toSeconds.max(0) + 1).seconds
        val (link, coordinator) =
          Link.open(server.address, server.credentials, watch.within(patience))
        link.watch = watch
        Right(link.closedOnFailure(open(link, coordinator)))
      } catch { case error: ServerLostException => Left(error) }

    @tailrec def persist(): T = attempt() match {
      case Right(opened) => opened
      case Left(error) if Versions.differ(error) || !persists => throw error
      case Left(error) if deadline.isOverdue() =>
        throw new ServerLostException(s"after ${timeout.toCoarsest}: ${error.getMessage}")
      case Left(_) =>
        Thread.sleep(Server.RetryMillis)
        watch.check()
        persist()
    }
    persist()
  }
}

private[alchemist] object Server {
  private val RetryMillis = 20L
}
