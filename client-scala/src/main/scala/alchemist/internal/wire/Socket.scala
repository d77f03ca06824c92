package alchemist.internal.wire

import java.io.EOFException
import java.net.{
  InetSocketAddress,
  SocketTimeoutException,
  StandardSocketOptions,
  UnknownHostException
}
import java.nio.ByteBuffer
import java.nio.channels.SelectionKey.{OP_CONNECT, OP_READ, OP_WRITE}
import java.nio.channels.{Selector, SocketChannel}
import jdk.net.ExtendedSocketOptions

/** Bytes to and from a server. Its methods throw `IOException`. */
private[wire] trait Bytes {

  /** Waits for at least one byte. */
  def readSome(into: ByteBuffer): Unit

  def writeAll(from: ByteBuffer): Unit

  /** Whether it is open at both ends, with nothing to read. */
  def isQuiet: Boolean
}

/** The server said nothing and took nothing for as long as its patience. */
private[alchemist] final class Silence(millis: Long)
    extends SocketTimeoutException(s"it was silent for ${millis / 1000.0} s")

/** A TCP connection. It never blocks, so that an interrupt or `watch` can end any wait. */
private[wire] final class Socket(var watch: Watch) extends Bytes with AutoCloseable {
  import Socket._

  var patienceMillis: Long = Long.MaxValue

  private val channel = SocketChannel.open().configureBlocking(false).asInstanceOf[SocketChannel]
  private val selector = Selector.open()
  private val key = channel.register(selector, 0)

  /** What came while a write had to wait: mostly heartbeats, which show that the wait is sound. */
  private val early = ByteBuffer.allocate(EarlyBytes)

  /** Counted in waits that ran out, so a pause of this JVM is not held against the server. */
  private var silentMillis = 0L

  def connect(address: Address): Unit = {
    channel.setOption(StandardSocketOptions.TCP_NODELAY, Boolean.box(true))
    channel.setOption(StandardSocketOptions.SO_KEEPALIVE, Boolean.box(true))
    for ((option, value) <- KeepAlive if channel.supportedOptions.contains(option)) {
      channel.setOption(option, Int.box(value))
    }
    val target = new InetSocketAddress(address.host, address.port)
    if (target.isUnresolved) throw new UnknownHostException("unknown host")
    if (!channel.connect(target)) while (!channel.finishConnect()) await(OP_CONNECT)
  }

  override def readSome(into: ByteBuffer): Unit =
    if (early.position() == 0) while (!receive(into)) await(OP_READ)
    else {
      Socket.move(early.flip(), into)
      early.compact()
    }

  override def writeAll(from: ByteBuffer): Unit = {
    val end = from.limit()
    while (from.position() < end) {
      // The JDK copies all that it is offered from the heap, for every attempt to write.
      if (!from.isDirect) from.limit(from.position() + (end - from.position()).min(HeapBytes))
      if (channel.write(from) > 0) silentMillis = 0
      else if (!early.hasRemaining) await(OP_WRITE)
      else if (!receive(early)) await(OP_WRITE | OP_READ)
    }
  }

  override def isQuiet: Boolean = early.position() == 0 && !receive(early)

  def checkWanted(): Unit = {
    if (Thread.interrupted()) throw new InterruptedException("the Alchemist call was cancelled")
    watch.check()
  }

  override def close(): Unit = {
    selector.close()
    channel.close()
  }

  private def receive(into: ByteBuffer): Boolean = {
    val count = channel.read(into)
    if (count < 0) throw new EOFException("it closed the connection")
    if (count > 0) silentMillis = 0
    count > 0
  }

  private def await(operations: Int): Unit = {
    checkWanted()
    if (silentMillis >= patienceMillis) throw new Silence(patienceMillis)
    key.interestOps(operations)
    if (selector.select(Watch.PeriodMillis) == 0) silentMillis += Watch.PeriodMillis
    selector.selectedKeys.clear()
  }
}

private[wire] object Socket {
  private val HeapBytes = 256 << 10
  private val EarlyBytes = 16 << 10

  /** An idle link notices a vanished host in 10 + 6 × 5 seconds. */
  private val KeepAlive = Seq(
    ExtendedSocketOptions.TCP_KEEPIDLE -> 10,
    ExtendedSocketOptions.TCP_KEEPCOUNT -> 6,
    ExtendedSocketOptions.TCP_KEEPINTERVAL -> 5
  )

  /** As many bytes as there are, or as fit. */
  def move(from: ByteBuffer, to: ByteBuffer): Unit = {
    val end = from.limit()
    to.put(from.limit(from.position() + from.remaining.min(to.remaining)))
    from.limit(end)
  }
}
