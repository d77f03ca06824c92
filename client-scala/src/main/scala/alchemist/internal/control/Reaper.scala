package alchemist.internal.control

import java.lang.ref.{ReferenceQueue, WeakReference}
import java.util.concurrent.ConcurrentHashMap

import scala.collection.mutable.ArrayBuffer

/** Frees, on a thread of its own, the arrays of one context that nothing refers to any more. */
private[control] final class Reaper(free: Seq[String] => Unit) extends AutoCloseable {
  private val unreachable = new ReferenceQueue[AnyRef]
  private val tracked = new ConcurrentHashMap[String, WeakReference[AnyRef]]
  @volatile private var total = 0L

  private val thread = Daemon.start("reaper") {
    try {
      while (true) {
        unreachable.remove()
        while (unreachable.poll() != null) {}
        sweep()
      }
    } catch { case _: InterruptedException => () }
  }

  def track(id: String, lease: Lease): Unit =
    tracked.put(id, new WeakReference[AnyRef](lease, unreachable))

  def forget(id: String): Unit = tracked.remove(id)

  /** Has `id` freed soon, without waiting for the server. */
  def abandon(id: String): Unit = {
    val nothing = new WeakReference[AnyRef](null, unreachable)
    tracked.put(id, nothing)
    nothing.enqueue()
  }

  /** How many ids it has freed so far. */
  def reaped: Long = total

  /** Frees all that is unreachable now. Handles are too small to prompt the collector. */
  def collect(): Unit = if (!tracked.isEmpty) {
    System.gc()
    sweep()
  }

  override def close(): Unit = thread.interrupt()

  private def sweep(): Unit = synchronized {
    val ids = ArrayBuffer.empty[String]
    tracked.forEach((id, reference) => if (reference.get == null) ids += id)
    if (ids.nonEmpty) {
      free(ids.toVector)
      total += ids.size
      ids.foreach(forget)
    }
  }
}
