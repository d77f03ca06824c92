package alchemist.internal.recovery

import scala.collection.mutable

import alchemist.internal.control.Lease
import alchemist.{InputException, ServerLostException}

/** Makes arrays again in a session that lacks them. One may run at a time in a context. */
private[recovery] final class Rebuild private (attempt: Attempt) {
  private val session = attempt.session
  private val steps = mutable.Set.empty[Step]

  /** What the steps still to run need, and how many times. */
  private val held = mutable.Map.empty[Node, Holds]
  private val uses = mutable.Map.empty[Node, Int].withDefaultValue(0)

  private def run(wanted: Seq[Node]): Unit =
    try {
      plan(wanted)
      steps.toVector.sortBy(_.serial).foreach(replay)
    } finally held.values.foreach(_.drop())

  /** Without recursion, since a history may be long. */
  private def plan(wanted: Seq[Node]): Unit = {
    var pending = wanted.toList
    while (pending.nonEmpty) {
      val node = pending.head
      pending = pending.tail
      uses(node) += 1
      if (!held.contains(node)) {
        held(node) = node.hold()
        val step = node.step
        if (held(node).in(session).isEmpty && !loadSaved(node) && steps.add(step)) {
          for (reason <- step.obstacle) {
            throw new ServerLostException(
              s"the server was lost, and with it $node, which $reason; make it again, and " +
                "save such a matrix to keep it through a loss"
            )
          }
          pending = step.inputs.toList ::: pending
        }
      }
    }
  }

  /** False if there is none, or it has been deleted, overwritten or damaged. */
  private def loadSaved(node: Node): Boolean = node.saved.exists { saved =>
    try {
      adopt(node, saved.replay(attempt, Nil).head)
      true
    } catch { case _: InputException => false }
  }

  private def replay(step: Step): Unit = {
    val made = step.replay(attempt, step.inputs.map(held(_).in(session).get))
    for ((lease, node) <- made.zip(step.nodes)) Option(node.get).fold(lease.free())(adopt(_, lease))
    for (input <- step.inputs) {
      uses(input) -= 1
      if (uses(input) == 0) held.remove(input).foreach(_.drop())
    }
  }

  /** Keeps `lease` if the array is wanted, by the user or by a later step, and is still missing. */
  private def adopt(node: Node, lease: Lease): Unit = node.heldAgain().fold(lease.free()) { holds =>
    try {
      if (holds.in(session).isDefined) lease.free()
      else {
        for (label <- node.label)
          session.request("label", "array" -> lease.description.id, "label" -> label)
        holds.set(lease)
      }
    } finally holds.drop()
  }
}

private[recovery] object Rebuild {
  def apply(attempt: Attempt, wanted: Seq[Node]): Unit = new Rebuild(attempt).run(wanted)
}
