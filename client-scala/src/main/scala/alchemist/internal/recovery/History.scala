package alchemist.internal.recovery

import java.lang.ref.WeakReference
import java.util.concurrent.locks.ReentrantLock
import java.util.{Collections, WeakHashMap}

import alchemist.AlchemistException
import alchemist.internal.control.{Lease, Session}
import alchemist.internal.transfer.{Snapshot, Witness}

/** Remembers how a context's arrays were made, within bounds, and rebuilds them. Thread-safe. */
private[recovery] final class History {
  private val rebuilding = new ReentrantLock
  private val streamed =
    Collections.synchronizedSet(Collections.newSetFromMap(new WeakHashMap[Node, java.lang.Boolean]))
  private var streamsAreIn: Session = _

  /** Gives a node for each array that `step` has just made, with one hold. */
  def record(step: Step, made: Seq[Lease]): Seq[(Node, Holds)] = {
    val nodes = made.zipWithIndex.map { case (lease, i) => new Node(lease.description, step, i) }
    step.outputs = made.map(_.description)
    step.nodes = nodes.map(new WeakReference(_))
    step.weight = Weight.estimate(step)
    for ((node, lease) <- nodes.zip(made)) yield {
      val holds = node.hold()
      holds.set(lease)
      node -> holds
    }
  }

  /** Rebuilds those that the attempt's session lacks. */
  def leases(attempt: Attempt, arrays: Seq[(Node, Holds)]): Seq[Lease] = {
    def found = arrays.flatMap(_._2.in(attempt.session))
    if (found.size < arrays.size) exclusively {
      restoreStreams(attempt)
      Rebuild(attempt, arrays.map(_._1))
    }
    found
  }

  /** Notes that an array has left the server, so that a replay must agree with it. */
  def observe(node: Node, lease: Lease): Unit = {
    val (step, index) = node.origin
    if (
      step.givesFactors && node.description.shape.size > 1 && node.description.columns.isValidInt
    ) {
      step.witnesses.getOrElseUpdate(index, Witness.of(lease))
    }
  }

  /** For an array that is not made again after a loss: all that it came from must agree with it. */
  def observeHistory(node: Node, session: Session): Unit =
    for (old <- Weight.history(node) if old.step.givesFactors; holds <- old.heldAgain()) {
      try holds.in(session).foreach(observe(old, _))
      finally holds.drop()
    }

  /** Shortens the history of an array that is about to be used, if it has grown too heavy. */
  def bound(node: Node, lease: Lease): Unit = {
    val copies = Snapshot.suits(node.description)
    val limit = if (copies) Weight.ForCopying else Weight.ForDropping
    if (node.step.weight.exceeds(limit)) exclusively {
      val history = Weight.history(node)
      node.step.weight = Weight.exact(history)
      if (node.step.weight.exceeds(limit)) {
        if (copies) replaceByCopy(node, lease)
        else {
          val saved = history.filter(old => old.saved.isDefined && old.step.obstacle.isEmpty)
          for (old <- if (saved.isEmpty) Seq(node) else saved) {
            old.origin = new Forgotten("had too long a history to keep") -> 0
          }
        }
      }
    }
  }

  def addStream(node: Node): Unit = streamed.add(node)

  def hasStreams: Boolean = !streamed.isEmpty

  /** Tasks may be waiting for these, even those of another rebuild, so they come first. */
  def restoreStreams(attempt: Attempt): Unit = exclusively {
    if (streamsAreIn ne attempt.session) {
      for (
        node <- streamed.toArray(Array.empty[Node]).sortBy(_.step.serial); holds <- node.heldAgain()
      ) {
        try Rebuild(attempt, Seq(node))
        catch {
          // Whoever uses the array itself is told why.
          case error: AlchemistException if !attempt.session.isLostAfter(error) =>
            attempt.endCall()
        } finally holds.drop()
      }
      streamsAreIn = attempt.session
    }
  }

  private def replaceByCopy(node: Node, lease: Lease): Unit = {
    observeHistory(node, lease.session)
    val copy = new Sent(Snapshot.of(lease), checksums = false, node.step.serial)
    copy.outputs = Seq(node.description.copy(checksum = None))
    copy.nodes = Seq(new WeakReference(node))
    copy.weight = Weight.estimate(copy)
    node.origin = copy -> 0
  }

  private def exclusively(work: => Unit): Unit = {
    rebuilding.lockInterruptibly()
    try work
    finally rebuilding.unlock()
  }
}
