package alchemist.internal.control

import com.fasterxml.jackson.databind.JsonNode

import alchemist.internal.wire._

/** Names a context on a server. Tasks carry it to the executors. */
private[alchemist] final case class ContextRef(coordinator: Endpoint, number: Long) {

  /** Null in the copy that a task has: all of Spark's rows must not pass through one rank. */
  @transient private val mayRelay = new Object

  def request(watch: Watch, op: String, fields: (String, Any)*): JsonNode =
    Links.request(coordinator, watch, Json.request(op, ("context" -> number) +: fields: _*))

  /** From the protocol's description of a worker. */
  def worker(description: JsonNode): Endpoint = coordinator.copy(
    address = Address(description.path("address").asText, description.path("port").asInt),
    relay = Option(mayRelay).map(_ => Relay(coordinator.address, description.path("rank").asInt))
  )
}
