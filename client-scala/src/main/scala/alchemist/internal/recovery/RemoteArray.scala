package alchemist.internal.recovery

import java.util.concurrent.atomic.AtomicReference

import alchemist.InputException
import alchemist.internal.control.{Description, Fetchable, Label, Lease}

/** A hold on an array on the server, which is freed once every hold is freed or unreachable. */
private[alchemist] final class RemoteArray private[recovery] (
    owner: Recovery,
    private[recovery] val node: Node,
    taken: Holds
) extends Fetchable {

  /** Null once this one is freed. */
  private val holds = new AtomicReference(taken)

  override def description: Description = node.description

  override def fetching[T](work: Lease => T): T = owner.fetching(this)(work)

  override def labelled(): Option[Label] = owner.label(this)

  /** Another hold, which outlives this one's `free`. */
  def shared(): RemoteArray = {
    val live = holdsFor(owner)
    owner.checkOpen()
    if (live.add()) new RemoteArray(owner, node, live) else throw freed
  }

  def free(): Unit = Option(holds.getAndSet(null)).foreach(_.drop())

  private[recovery] def holdsFor(user: Recovery): Holds = {
    val live = Option(holds.get).getOrElse(throw freed)
    if (user eq owner) live
    else throw new InputException(s"$node belongs to another context; send it to this one")
  }

  private def freed = new InputException(s"$node has been freed; send or compute it again")
}
