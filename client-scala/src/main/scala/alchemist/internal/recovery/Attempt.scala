package alchemist.internal.recovery

import scala.collection.mutable

import alchemist.internal.control.Session
import alchemist.{LibraryException, ServerLostException}

/** One operation's session, and what it has learnt from the losses that it met. */
private[recovery] final class Attempt {
  var session: Session = _

  /** The call that has been sent and not answered, and whether it is known to have begun. */
  var inFlight: Option[Called] = None
  var hasStarted = false

  /** The calls that were in flight at a loss. Each goes alone next, so that blame is sure. */
  val suspects: mutable.Set[Called] = mutable.Set.empty

  /** After a loss: throws if the call in flight must not be sent again. */
  def judge(): Unit = for (call <- inFlight) {
    if (!call.isPure) {
      throw new ServerLostException(
        s"the server was lost during ${call.name}, which is not marked pure, so it is not run " +
          "again; check what it has done, and repeat it if that is safe"
      )
    }
    if (hasStarted) {
      throw new LibraryException(s"${call.name} crashed the server twice; see the server's log")
    }
    suspects += call
    endCall()
  }

  def endCall(): Unit = {
    inFlight = None
    hasStarted = false
  }
}
