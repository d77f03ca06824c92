package alchemist.internal.control

import com.fasterxml.jackson.databind.JsonNode

import alchemist.InputException
import alchemist.internal.wire.{Address, Credentials, Json, Versions}

/** What a connection file holds. */
private[alchemist] final case class Connection(
    address: Address,
    credentials: Credentials,
    isSupervised: Boolean
)

private[alchemist] object Connection {

  /** `source` names the text in errors, which never quote it. */
  def parse(text: Array[Byte], source: String): Connection =
    from(Json.decode(text).getOrElse(Json.obj()), source)

  def from(json: JsonNode, source: String): Connection = {
    // First, since another version's file may have other fields.
    val version = json.path("version")
    if (version.isInt) Versions.checkProtocol(s"the Alchemist server of $source", version.asInt)
    val (host, port, token) = (json.path("host"), json.path("port"), json.path("token"))
    val isPort = port.isInt && port.asInt > 0 && port.asInt <= 0xffff
    if (!host.isTextual || !isPort || !token.isTextual || token.asText.isEmpty) {
      throw new InputException(
        s"$source is not an Alchemist connection file, which is JSON with a version, host, port " +
          "and token; `alchemist serve --connection-file FILE` writes one"
      )
    }
    val certificate = Option(json.get("certificate")).filterNot(_.isNull).map(_.asText)
    val credentials = new Credentials(token.asText, certificate)
    Connection(Address(host.asText, port.asInt), credentials, json.path("supervised").asBoolean)
  }
}
