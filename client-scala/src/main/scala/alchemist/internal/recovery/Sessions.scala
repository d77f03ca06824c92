package alchemist.internal.recovery

import java.util.concurrent.locks.ReentrantLock

import scala.annotation.tailrec
import scala.concurrent.duration.FiniteDuration
import scala.util.control.NonFatal

import org.apache.spark.SparkContext
import org.slf4j.LoggerFactory

import alchemist.ServerLostException
import alchemist.internal.control.{Server, Session}
import alchemist.internal.transfer.StandIn
import alchemist.internal.wire.Watch

/** A context's present session. If it `recovers`, one that is lost is replaced. Thread-safe. */
private[recovery] final class Sessions(
    sc: SparkContext,
    server: Server,
    workers: Option[Int],
    timeout: FiniteDuration,
    recovers: Boolean
) extends AutoCloseable {

  /** Is called on any thread, and must not wait. */
  @volatile var onLoss: () => Unit = () => ()

  private val replacing = new ReentrantLock
  @volatile private var isClosed = false
  @volatile private var latest = open(workers, Watch.Never, persists = true)

  /** It may be lost or closed. */
  def current: Session = latest

  /** Runs `work` until it gets through with no loss. */
  def retrying[T](work: Attempt => T, mostLosses: Int = Sessions.MostLosses): T = {
    val attempt = new Attempt
    @tailrec def run(losses: Int): T = {
      val session = attempt.session
      val outcome =
        try Some(work(attempt))
        catch { case NonFatal(error) if session.isLostAfter(error) => None }
      outcome match {
        case Some(result) => result
        case None =>
          attempt.session = present()
          attempt.judge()
          if (losses + 1 < mostLosses) run(losses + 1)
          else {
            throw new ServerLostException(
              s"the server was lost $mostLosses times in one operation; last, ${session.loss.get}"
            )
          }
      }
    }
    attempt.session = present()
    run(0)
  }

  override def close(): Unit = {
    synchronized { isClosed = true }
    var interrupted = Thread.interrupted()
    for (part <- Seq[AutoCloseable](latest, server)) {
      try part.close()
      catch { case _: InterruptedException => interrupted = true }
    }
    if (interrupted) Thread.currentThread.interrupt()
  }

  private def present(): Session = {
    checkOpen()
    if (latest.loss.isDefined) {
      replacing.lockInterruptibly()
      try latest.loss.foreach(replace)
      finally replacing.unlock()
    }
    latest
  }

  private def replace(loss: String): Unit = {
    latest.close()
    if (!recovers)
      throw new ServerLostException(s"$loss; this context does not recover, so open a new one")
    val fresh = StandIn.shown(sc, "the wait for a restart") { cancellation =>
      val watch: Watch = () => {
        checkOpen()
        cancellation.check()
      }
      try open(Some(latest.workers), watch, server.isSupervised)
      catch {
        case error: ServerLostException =>
          throw new ServerLostException(s"$loss. It has not come back: ${error.getMessage}")
      }
    }
    synchronized { latest = fresh }
    if (isClosed) fresh.close()
    checkOpen()
    Sessions.Log.warn(s"$loss. It is back, and matrices will be rebuilt as they are needed")
  }

  private def open(size: Option[Int], watch: Watch, persists: => Boolean): Session =
    server.reach(timeout, watch, persists)(Session.open(_, _, size)(() => onLoss()))

  private def checkOpen(): Unit = if (isClosed) throw Session.Closed.toException
}

private[recovery] object Sessions {
  private val MostLosses = 8

  private val Log = LoggerFactory.getLogger("alchemist")
}
