package alchemist.internal.wire

import java.net.SocketTimeoutException

import scala.concurrent.duration.FiniteDuration

/** Ends a wait that has lost its purpose. Whatever waits consults it several times a second. */
private[alchemist] trait Watch {

  /** Throws the reason to stop waiting, if there is one. */
  def check(): Unit

  /** Hears how far the awaited work has come, from 0 to 1. */
  def report(fraction: Double): Unit = ()

  /** Hears that the ranks are about to begin a call that runs alone. */
  def started(): Unit = ()

  /** This watch, which also gives up `limit` from now. */
  final def within(limit: FiniteDuration): Watch = {
    val deadline = limit.fromNow
    () => {
      check()
      if (deadline.isOverdue()) throw new SocketTimeoutException(s"no answer in $limit")
    }
  }
}

private[alchemist] object Watch {
  val PeriodMillis: Long = 100

  val Never: Watch = () => ()
}
