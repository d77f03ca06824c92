package alchemist.internal.wire

import java.nio.charset.StandardCharsets.UTF_8
import javax.crypto.Mac
import javax.crypto.spec.SecretKeySpec

/**
 * The server's secret, which can be proved, but not read or printed.
 *
 * @param certificate the SHA-256 of the one that the server must show, if it uses TLS
 */
private[alchemist] final class Credentials(secret: String, val certificate: Option[String])
    extends Serializable {

  def prove(challenge: String): String = {
    val mac = Mac.getInstance("HmacSHA256")
    mac.init(new SecretKeySpec(secret.getBytes(UTF_8), mac.getAlgorithm))
    Credentials.hex(mac.doFinal(challenge.getBytes(UTF_8)))
  }

  override def toString: String = "Credentials(hidden)"
}

private object Credentials {
  def hex(bytes: Array[Byte]): String = bytes.map(byte => f"$byte%02x").mkString
}

private[alchemist] final case class Address(host: String, port: Int) {
  override def toString: String = if (host.contains(':')) s"[$host]:$port" else s"$host:$port"
}

/** The way to a worker through the coordinator. */
private[alchemist] final case class Relay(coordinator: Address, rank: Int)

/**
 * The coordinator or a worker, of one start of a server. Tasks carry it to the executors.
 *
 * @param relay the way to take if `address` cannot be reached
 */
private[alchemist] final case class Endpoint(
    address: Address,
    incarnation: String,
    credentials: Credentials,
    relay: Option[Relay] = None
)
