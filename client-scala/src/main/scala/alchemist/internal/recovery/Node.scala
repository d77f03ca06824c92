package alchemist.internal.recovery

import java.lang.ref.WeakReference

import alchemist.internal.control.{Description, Lease, Session}

/** An array in the history: output `index` of `step`. It does not keep the array on the server. */
private[recovery] final class Node(val description: Description, first: Step, firstIndex: Int) {

  /** A shorter history may take its place. */
  @volatile var origin: (Step, Int) = first -> firstIndex

  /** Is tried before `origin`. */
  @volatile var saved: Option[Loaded] = None

  /** The name by which the tasks of its streaming results find it. */
  @volatile var label: Option[String] = None

  private var holds = new WeakReference[Holds](null)

  def step: Step = origin._1

  /** One more hold, which the caller must drop. */
  def hold(): Holds = synchronized {
    heldAgain().getOrElse {
      val fresh = new Holds
      holds = new WeakReference(fresh)
      fresh
    }
  }

  /** As `hold`, but only if something else holds it. */
  def heldAgain(): Option[Holds] = synchronized(Option(holds.get).filter(_.add()))

  override def toString: String = s"the ${description.rows} × ${description.columns} matrix"
}

/** Counts those who want an array on the server, from one, and frees it after the last. */
private[recovery] final class Holds {
  private var count = 1
  private var lease: Option[Lease] = None

  def in(session: Session): Option[Lease] = synchronized(lease.filter(_.session eq session))

  /** For a holder. */
  def set(fresh: Lease): Unit = synchronized { lease = Some(fresh) }

  /** False if it is too late. */
  def add(): Boolean = synchronized {
    if (count > 0) count += 1
    count > 0
  }

  def drop(): Unit = {
    val unwanted = synchronized {
      count -= 1
      val last = lease.filter(_ => count == 0)
      if (count == 0) lease = None
      last
    }
    unwanted.foreach(_.free())
  }
}
