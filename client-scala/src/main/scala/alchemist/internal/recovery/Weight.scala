package alchemist.internal.recovery

import scala.collection.mutable

/** What a history costs the driver: its steps, and the bytes of its local sources. */
private[recovery] final case class Weight(steps: Long, bytes: Long) {

  /** It saturates: a sum counts a shared step once for each path to it. */
  def +(other: Weight): Weight =
    Weight(
      (steps + other.steps).min(Int.MaxValue.toLong),
      (bytes + other.bytes).min(Long.MaxValue / 2)
    )

  def exceeds(limit: Weight): Boolean = steps > limit.steps || bytes > limit.bytes
}

private[recovery] object Weight {

  /** Above this, a small array's history gives way to a copy of it. */
  val ForCopying: Weight = Weight(1000, 256L << 20)

  /** Above this, a large array's history is dropped. */
  val ForDropping: Weight = Weight(10000, 1L << 30)

  /** So many sources are taken to be the user's own data, which would be kept anyway. */
  private val Exempt = 4

  def estimate(step: Step): Weight =
    step.inputs.foldLeft(Weight(1, step.driverBytes))(_ + _.step.weight)

  def exact(history: Iterable[Node]): Weight = {
    val steps = history.iterator.map(_.step).toVector.distinct
    Weight(steps.size.toLong, steps.map(_.driverBytes).filter(_ > 0).sorted.dropRight(Exempt).sum)
  }

  /** `node`, and all that it was made from. */
  def history(node: Node): Iterable[Node] = {
    val (found, pending) = (mutable.Set(node), mutable.Queue(node))
    while (pending.nonEmpty) pending ++= pending.dequeue().step.inputs.filter(found.add)
    found
  }
}
