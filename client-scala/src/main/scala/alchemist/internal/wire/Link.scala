package alchemist.internal.wire

import java.io.IOException
import java.nio.{ByteBuffer, ByteOrder}

import scala.annotation.tailrec
import scala.concurrent.duration._

import com.fasterxml.jackson.databind.JsonNode

import alchemist.{AlchemistException, ServerLostException}

/**
 * One connection that speaks frames, for one thread at a time. After an exception it may be in the
 * middle of a frame, and must be closed.
 */
private[alchemist] final class Link private (address: Address, certificate: Option[String])
    extends AutoCloseable {
  import Link._

  private val socket = new Socket(Watch.Never)
  private val tls = certificate.map(new Tls(socket, _))
  private val bytes: Bytes = tls.getOrElse(socket)
  private var established, relayed = false
  private var payload = 0L

  def watch: Watch = socket.watch

  def watch_=(next: Watch): Unit = socket.watch = next

  def isRelayed: Boolean = relayed

  /** The size of the latest answer's payload. */
  def payloadBytes: Long = payload

  def request(header: JsonNode): JsonNode = {
    send(header)
    receive()
  }

  /** Starts a frame. The caller must then `write` its payload. */
  def send(header: JsonNode, payloadBytes: Long = 0): Unit = {
    orLost(socket.checkWanted())
    val text = Json.encode(header)
    val frame = ByteBuffer.allocate(PrefixBytes + text.length).order(ByteOrder.LITTLE_ENDIAN)
    write(frame.putInt(Start).putInt(text.length).putLong(payloadBytes).put(text).flip())
  }

  def write(from: ByteBuffer): Unit = orLost(bytes.writeAll(from))

  /** The next answer's `ok`. The caller must then `read` its payload. Throws an error answer. */
  @tailrec def receive(): JsonNode = {
    val prefix = readPrefix()
    val length = prefix.getInt(4)
    if (length < 0 || length > MaxHeaderBytes) throw foreign
    val header = Json.decode(read(ByteBuffer.allocate(length)).array).getOrElse(throw foreign)
    payload = prefix.getLong(8)
    if (header.has("ok") || header.has("error")) Refusal.unwrap(header)
    else {
      if (header.has("progress")) watch.report(header.path("progress").asDouble)
      if (header.has("started")) watch.started()
      receive()
    }
  }

  /** Fills `into` to its limit. */
  def read(into: ByteBuffer): ByteBuffer = orLost {
    while (into.hasRemaining) bytes.readSome(into)
    into
  }

  /** Turns a link to the coordinator into one to a worker. */
  def relayTo(rank: Int): Unit = {
    request(Json.request("relay", "rank" -> rank))
    relayed = true
  }

  /** Waits, however long, on a link that carries nothing more, and throws how it ended. */
  def awaitEnd(): Unit = {
    watch = Watch.Never
    socket.patienceMillis = Long.MaxValue
    while (true) receive()
  }

  /** Whether a link with no request under way is still open at both ends. */
  def isUsable: Boolean =
    try bytes.isQuiet
    catch { case _: IOException => false }

  def closedOnFailure[T](work: => T): T =
    try work
    catch {
      case error: Throwable =>
        close()
        throw error
    }

  override def close(): Unit = socket.close()

  /** Gives the server's incarnation. One that is not `wanted` gets no proof. */
  private def greet(credentials: Credentials, wanted: Option[String]): String = {
    orLost {
      socket.connect(address)
      tls.foreach(_.shakeHands(address))
    }
    val greeting = receive()
    val incarnation = greeting.path("incarnation").asText
    if (wanted.exists(_ != incarnation)) {
      throw new ServerLostException(
        s"another Alchemist server answers at $address: ours was restarted, or has a --listen " +
          "address that means another host here"
      )
    }
    request(Json.request("hello", "proof" -> credentials.prove(greeting.path("challenge").asText)))
    val patience = greeting.path("patience")
    if (patience.isNumber) socket.patienceMillis = (patience.asDouble * 1000).toLong
    established = true
    incarnation
  }

  /** Only a frame's first four bytes have the same form in every version of the protocol. */
  private def readPrefix(): ByteBuffer = {
    val prefix = ByteBuffer.allocate(PrefixBytes).order(ByteOrder.LITTLE_ENDIAN)
    orLost(while (prefix.position() < 4) bytes.readSome(prefix))
    if ((prefix.getInt(0) & 0xffffff) != Magic) throw foreign
    Versions.checkProtocol(s"the Alchemist server at $address", prefix.getInt(0) >>> 24)
    read(prefix)
  }

  private def orLost[T](io: => T): T =
    try io
    catch {
      case cause: IOException =>
        val reason = cause.getMessage
        if (established) {
          throw new ServerLostException(
            s"lost the Alchemist server at $address ($reason); see its log"
          )
            .initCause(cause)
        }
        throw new ServerLostException(
          s"cannot reach the Alchemist server at $address ($reason); check that it is running, " +
            "and that its --listen names an address which the driver and every executor can reach"
        )
    }

  private def foreign = new AlchemistException(
    s"$address does not speak Alchemist's protocol; check the connection file"
  )
}

private[alchemist] object Link {
  private val Magic = 'A' | 'L' << 8 | 'C' << 16
  private val Start = Magic | Versions.Protocol << 24
  private val PrefixBytes = 16
  private val MaxHeaderBytes = 16 << 20
  private val OpeningLimit = 8.seconds

  /**
   * Connects and proves the token. Gives the link, and which start of the server answered.
   *
   * @param incarnation the start that it must be
   */
  def open(
      address: Address,
      credentials: Credentials,
      watch: Watch,
      incarnation: Option[String] = None,
      limit: FiniteDuration = OpeningLimit
  ): (Link, Endpoint) = {
    val link = new Link(address, credentials.certificate)
    link.closedOnFailure {
      link.watch = watch.within(limit)
      val found = link.greet(credentials, incarnation)
      link.watch = watch
      (link, Endpoint(address, found, credentials))
    }
  }

  /** Whether `error` is the failure of a link that had been working. */
  def broke(error: ServerLostException): Boolean = error.getCause.isInstanceOf[IOException]
}
