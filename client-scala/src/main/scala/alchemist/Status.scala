package alchemist

import com.fasterxml.jackson.databind.JsonNode

import alchemist.internal.wire.Json

/**
 * A server at one moment.
 *
 * @param workers all of its ranks, in order
 * @param contexts those that are open, of every client
 */
final class Status private (val workers: Seq[Status.Worker], val contexts: Seq[Status.Context]) {
  override def toString: String = s"Status(${workers.mkString(", ")}; ${contexts.mkString(", ")})"
}

/** The parts of a `Status`. */
object Status {

  /** One rank. Memory is in bytes, and counts arrays and workspace. */
  final class Worker private[Status] (json: JsonNode) {

    /** Its number in the server, from 0. */
    val rank: Int = json.path("rank").asInt

    /** The name of its host. */
    val host: String = json.path("host").asText

    /** Its process on that host. */
    val pid: Long = json.path("pid").asLong

    /** What it holds now. */
    val memoryUsed: Long = json.path("memory_used").asLong

    /** The most that it has held. */
    val memoryPeak: Long = json.path("memory_peak").asLong

    /** Its budget. */
    val memoryLimit: Long = json.path("memory_limit").asLong

    override def toString: String = s"Worker($rank on $host, $memoryUsed of $memoryLimit bytes)"
  }

  /** One open context. */
  final class Context private[Status] (json: JsonNode) {

    /** The server's number for it. */
    val id: Long = json.path("id").asLong

    /** Its workers' ranks. */
    val ranks: Seq[Int] = Json.items(json.path("ranks")).map(_.asInt)

    /** How many arrays it holds. */
    val arrays: Int = json.path("arrays").size

    override def toString: String = s"Context($id on ${ranks.mkString("+")}, $arrays arrays)"
  }

  private[alchemist] def from(json: JsonNode): Status = new Status(
    Json.items(json.path("workers")).map(new Worker(_)),
    Json.items(json.path("contexts")).map(new Context(_))
  )
}
