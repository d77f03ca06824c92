package alchemist.internal.wire

import java.io.{EOFException, IOException}
import java.net.{InetSocketAddress, StandardSocketOptions, UnknownHostException}
import java.nio.channels.{SelectionKey, Selector, SocketChannel}
import java.nio.{ByteBuffer, ByteOrder}
import jdk.net.ExtendedSocketOptions

import scala.annotation.tailrec
import scala.concurrent.duration._

import com.fasterxml.jackson.databind.JsonNode

import alchemist.{AlchemistException, ServerLostException}

/**
 * One TCP connection that speaks frames, for one thread at a time.
 *
 * The socket never blocks, so that an interrupt or `watch` can end any wait. After an exception
 * the link may be in the middle of a frame, and must be closed.
 */
private[alchemist] final class Link private (address: Address, var watch: Watch)
    extends AutoCloseable {
  import Link._

  private val channel = SocketChannel.open().configureBlocking(false).asInstanceOf[SocketChannel]
  private val selector = Selector.open()
  private val key = channel.register(selector, 0)
  private var established = false

  def request(header: JsonNode): JsonNode = {
    send(header)
    receive()
  }

  /** Starts a frame. The caller must then `write` its payload. */
  def send(header: JsonNode, payloadBytes: Long = 0): Unit = {
    orLost(checkWanted())
    val text = Json.encode(header)
    val frame = ByteBuffer.allocate(PrefixBytes + text.length).order(ByteOrder.LITTLE_ENDIAN)
    write(frame.putInt(Magic).putInt(text.length).putLong(payloadBytes).put(text).flip())
  }

  def write(bytes: ByteBuffer): Unit = orLost {
    val end = bytes.limit()
    while (bytes.position() < end) {
      // The JDK copies all that it is offered from the heap, for every attempt to write.
      if (!bytes.isDirect) bytes.limit(bytes.position() + (end - bytes.position()).min(HeapBytes))
      if (channel.write(bytes) == 0) await(SelectionKey.OP_WRITE)
    }
  }

  /** The next answer's `ok`. The caller must then `read` its payload. Throws an error answer. */
  @tailrec def receive(): JsonNode = {
    val prefix = read(ByteBuffer.allocate(PrefixBytes).order(ByteOrder.LITTLE_ENDIAN))
    val length = prefix.getInt(4)
    if (prefix.getInt(0) != Magic || length < 0 || length > MaxHeaderBytes) throw foreign
    val header = Json.decode(read(ByteBuffer.allocate(length)).array).getOrElse(throw foreign)
    if (header.has("ok") || header.has("error")) Refusal.unwrap(header)
    else {
      if (header.has("progress")) watch.report(header.path("progress").asDouble)
      receive()
    }
  }

  /** Fills `bytes` to its limit. */
  def read(bytes: ByteBuffer): ByteBuffer = orLost {
    while (bytes.hasRemaining) {
      val count = channel.read(bytes)
      if (count < 0) throw new EOFException("it closed the connection")
      if (count == 0) await(SelectionKey.OP_READ)
    }
    bytes
  }

  /** Whether a link with no request under way is still open at both ends. */
  def isUsable: Boolean =
    try channel.read(ByteBuffer.allocate(1)) == 0
    catch { case _: IOException => false }

  override def close(): Unit = {
    selector.close()
    channel.close()
  }

  private def orLost[T](io: => T): T =
    try io
    catch {
      case cause: IOException =>
        val reason = cause.getMessage
        if (established) {
          throw new ServerLostException(
            s"lost the Alchemist server at $address ($reason); see its log, start it again and " +
              "open a new context"
          ).initCause(cause)
        }
        throw new ServerLostException(
          s"cannot reach the Alchemist server at $address ($reason); check that it is running, " +
            "and that its --listen names an address which the driver and every executor can reach"
        )
    }

  private def foreign = new AlchemistException(
    s"$address does not speak version $Version of Alchemist's protocol; check the connection " +
      "file, and use the jar that the server's `alchemist jar` names"
  )

  private def checkWanted(): Unit = {
    if (Thread.interrupted()) throw new InterruptedException("the Alchemist call was cancelled")
    watch.check()
  }

  private def await(operation: Int): Unit = {
    checkWanted()
    key.interestOps(operation)
    selector.select(Watch.PeriodMillis)
    selector.selectedKeys.clear()
  }

  private def connect(): Unit = orLost {
    channel.setOption(StandardSocketOptions.TCP_NODELAY, Boolean.box(true))
    channel.setOption(StandardSocketOptions.SO_KEEPALIVE, Boolean.box(true))
    for ((option, value) <- KeepAlive if channel.supportedOptions.contains(option)) {
      channel.setOption(option, Int.box(value))
    }
    val target = new InetSocketAddress(address.host, address.port)
    if (target.isUnresolved) throw new UnknownHostException("unknown host")
    if (!channel.connect(target)) while (!channel.finishConnect()) await(SelectionKey.OP_CONNECT)
  }
}

private[alchemist] object Link {
  val Version: Int = 1

  private val Magic = 'A' | 'L' << 8 | 'C' << 16 | Version << 24
  private val PrefixBytes = 16
  private val MaxHeaderBytes = 16 << 20
  private val HeapBytes = 256 << 10
  private val OpeningLimit = 8.seconds

  /** An idle link notices a vanished host in 3 + 4 × 1 seconds. */
  private val KeepAlive = Seq(
    ExtendedSocketOptions.TCP_KEEPIDLE -> 3,
    ExtendedSocketOptions.TCP_KEEPCOUNT -> 4,
    ExtendedSocketOptions.TCP_KEEPINTERVAL -> 1
  )

  /** Connects and proves the token. Gives the link, and which start of the server answered. */
  def open(address: Address, token: Token, watch: Watch): (Link, Endpoint) = {
    val link = new Link(address, watch.within(OpeningLimit))
    try {
      link.connect()
      val greeting = link.receive()
      link.request(Json.request("hello", "proof" -> token.prove(greeting.path("challenge").asText)))
      link.watch = watch
      link.established = true
      (link, Endpoint(address, greeting.path("incarnation").asText, token))
    } catch {
      case error: Throwable =>
        link.close()
        throw error
    }
  }

  /** Whether `error` is the failure of a link that had been working. */
  def broke(error: ServerLostException): Boolean = error.getCause.isInstanceOf[IOException]
}
