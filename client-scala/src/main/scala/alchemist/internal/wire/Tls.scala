package alchemist.internal.wire

import java.io.EOFException
import java.nio.ByteBuffer
import java.security.MessageDigest
import java.security.cert.{CertificateException, X509Certificate}
import javax.net.ssl.SSLEngineResult.{HandshakeStatus, Status}
import javax.net.ssl._

import scala.collection.concurrent.TrieMap

import alchemist.AccessException

/** Encrypts a socket's bytes. The server must show the very certificate that is `pinned`. */
private[wire] final class Tls(socket: Socket, pinned: String) extends Bytes {
  import Tls._

  private val engine = contexts.getOrElseUpdate(pinned, context(pinned)).createSSLEngine()
  engine.setUseClientMode(true)

  // The first two are always ready to be read from.
  private val incoming = ByteBuffer.allocate(BufferBytes).flip()
  private val plain = ByteBuffer.allocate(RecordBytes).flip()
  private val outgoing = ByteBuffer.allocate(BufferBytes)

  /** Comes before anything else is sent, so the token is never proved to a stranger. */
  def shakeHands(address: Address): Unit =
    try {
      engine.beginHandshake()
      while (owesNothing() != HandshakeStatus.NOT_HANDSHAKING) unwrap()
    } catch {
      case error: SSLException =>
        val problem =
          if (error.getCause.isInstanceOf[CertificateException]) "shows another certificate"
          else s"does not use TLS (${error.getMessage})"
        throw new AccessException(
          s"the server at $address $problem, unlike the one in the connection file; use the " +
            "file that this server wrote"
        )
    }

  override def readSome(into: ByteBuffer): Unit = {
    while (!plain.hasRemaining) {
      unwrap()
      owesNothing()
    }
    Socket.move(plain, into)
  }

  override def writeAll(from: ByteBuffer): Unit = while (from.hasRemaining) {
    wrap(from)
    while (from.hasRemaining && outgoing.remaining >= RecordBytes) wrap(from)
    flush()
  }

  override def isQuiet: Boolean = !plain.hasRemaining && !incoming.hasRemaining && socket.isQuiet

  /** Does what the engine asks for, until that is to read, or nothing. */
  private def owesNothing(): HandshakeStatus = {
    while (Owed(engine.getHandshakeStatus)) {
      if (engine.getHandshakeStatus == HandshakeStatus.NEED_TASK) engine.getDelegatedTask.run()
      else {
        wrap(ByteBuffer.allocate(0))
        flush()
      }
    }
    engine.getHandshakeStatus
  }

  private def unwrap(): Unit = {
    val status = engine.unwrap(incoming, plain.compact()).getStatus
    plain.flip()
    if (status == Status.BUFFER_UNDERFLOW) {
      socket.readSome(incoming.compact())
      incoming.flip()
    } else checkOpen(status)
  }

  private def wrap(from: ByteBuffer): Unit = checkOpen(engine.wrap(from, outgoing).getStatus)

  private def flush(): Unit = {
    socket.writeAll(outgoing.flip())
    outgoing.clear()
  }
}

private object Tls {

  /** More than any record takes, plain or not. */
  private val RecordBytes = 40 << 10
  private val BufferBytes = 160 << 10
  private val Owed = Set(HandshakeStatus.NEED_TASK, HandshakeStatus.NEED_WRAP)

  private val contexts = TrieMap.empty[String, SSLContext]

  private def checkOpen(status: Status): Unit =
    if (status != Status.OK) throw new EOFException("it closed the connection")

  private def context(pinned: String): SSLContext = {
    val pin = new X509TrustManager {
      override def checkServerTrusted(chain: Array[X509Certificate], kind: String): Unit = {
        val digest = MessageDigest.getInstance("SHA-256").digest(chain.head.getEncoded)
        if (!Credentials.hex(digest).equalsIgnoreCase(pinned)) throw new CertificateException
      }

      override def checkClientTrusted(chain: Array[X509Certificate], kind: String): Unit =
        throw new CertificateException

      override def getAcceptedIssuers: Array[X509Certificate] = Array.empty
    }
    val made = SSLContext.getInstance("TLS")
    made.init(null, Array[TrustManager](pin), null)
    made
  }
}
