package alchemist.internal.wire

import java.nio.charset.StandardCharsets.UTF_8

import scala.util.control.NoStackTrace

import alchemist.ServerLostException

/** This client's versions, and the error for a server of another protocol. */
private[alchemist] object Versions {
  val Protocol: Int = 1

  /** Maven writes it into the jar. */
  lazy val release: String = {
    val stream = getClass.getResourceAsStream("/alchemist/version")
    try new String(stream.readAllBytes(), UTF_8).trim
    finally stream.close()
  }

  private final class Mismatch extends Exception("the protocols differ") with NoStackTrace

  /** @param server the subject of the message */
  def checkProtocol(server: => String, version: Int): Unit = if (version != Protocol) {
    val older = if (version < Protocol) "the server" else "this client"
    throw new ServerLostException(
      s"$server speaks version $version of the protocol, but this client (Alchemist $release) " +
        s"speaks version $Protocol; upgrade $older"
    ).initCause(new Mismatch)
  }

  /** Whether `error` is that of `checkProtocol`, which no wait will mend. */
  def differ(error: Throwable): Boolean = error.getCause.isInstanceOf[Mismatch]
}
