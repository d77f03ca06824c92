package alchemist.internal.transfer

import java.nio.{ByteBuffer, ByteOrder}
import java.util.concurrent.ConcurrentLinkedQueue

/** This process's transfer buffers: one for each transfer under way, kept for the next. */
private[transfer] object Buffers {

  /**
   * The most that a block holds. Just under 4 MiB, so that with its header it fills whole huge
   * pages on the server and whole regions of the JVM's heap, and spills into no further one.
   */
  val BlockBytes: Int = (4 << 20) - 4096

  // None is dropped: tasks may outnumber the cores, and its memory would wait for a collection.
  private val spare = new ConcurrentLinkedQueue[ByteBuffer]

  def borrow[T](work: ByteBuffer => T): T = {
    val buffer = Option(spare.poll()).getOrElse(ByteBuffer.allocateDirect(BlockBytes))
    try work(buffer.clear().order(ByteOrder.LITTLE_ENDIAN))
    finally spare.offer(buffer)
  }
}
