package alchemist.internal.recovery

import com.fasterxml.jackson.databind.JsonNode
import com.fasterxml.jackson.databind.node.ObjectNode
import org.apache.spark.SparkContext

import alchemist.internal.control.Lease
import alchemist.internal.transfer.StandIn
import alchemist.internal.wire.{Json, Watch}

/**
 * A call of a routine, as a plain value.
 *
 * @param arguments as the protocol has them, but each array's id is its place in `arrays`
 */
private[recovery] final class Called(
    sc: SparkContext,
    library: Library,
    routine: String,
    arguments: ObjectNode,
    arrays: Seq[Node],
    checksums: Boolean
) extends Step(arrays) {

  val isPure: Boolean = library.isPure(routine)

  override val name: String = s"${library.name}.$routine"

  override val driverBytes: Long = {
    var bytes = 0L
    arguments.findValues("bytes").forEach(text => bytes += text.asText.length)
    bytes
  }

  override def givesFactors: Boolean = outputs.size > 1 && outputs.forall(_.checksum.isEmpty)

  override def run(attempt: Attempt, leases: Seq[Lease]): Seq[Lease] = answer(attempt, leases)._2

  /** The protocol's `outputs`, and the arrays among them. */
  def answer(attempt: Attempt, leases: Seq[Lease]): (Seq[JsonNode], Seq[Lease]) =
    StandIn.shown(sc, name) { cancellation =>
      val session = attempt.session
      val named = arguments.deepCopy()
      for (array <- Called.arraysIn(named))
        array.put("id", leases(array.path("id").asInt).description.id)
      val loaded = library.nameIn(session, cancellation)
      val watch = new Watch {
        override def check(): Unit = cancellation.check()
        override def started(): Unit = attempt.hasStarted = true
      }
      // So that a loss from before is not blamed on a call that cannot be repeated.
      if (!isPure) session.ask(cancellation, "ping")
      session.creating(repeatable = isPure) { id =>
        attempt.inFlight = Some(this)
        val answer = session.ask(
          watch,
          "call",
          "id" -> id,
          "library" -> loaded,
          "routine" -> routine,
          "arguments" -> named,
          "alone" -> attempt.suspects(this),
          "checksum" -> (checksums && isPure && library.readsFiles(routine, arguments))
        )
        attempt.endCall()
        val outputs = Json.items(answer.path("outputs"))
        outputs -> outputs
          .flatMap(output => Option(output.path("value").get("array")))
          .map(session.adopt)
      }
    }
}

private object Called {
  private def arraysIn(arguments: ObjectNode): Seq[ObjectNode] = {
    def within(value: JsonNode): Seq[ObjectNode] =
      if (value.has("array")) Seq(value.get("array").asInstanceOf[ObjectNode])
      else Json.items(value.path("list")).flatMap(within)
    val found = Vector.newBuilder[ObjectNode]
    arguments.forEach(value => found ++= within(value))
    found.result()
  }
}
