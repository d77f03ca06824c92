package alchemist.internal.recovery

import java.lang.ref.WeakReference
import java.util.concurrent.atomic.AtomicLong

import scala.collection.concurrent.TrieMap

import org.apache.spark.{SparkContext, SparkException}

import alchemist.internal.control.{Description, Lease}
import alchemist.internal.transfer.{Source, StandIn, Witness}
import alchemist.{AccessException, InputException, ServerLostException}

/**
 * How some arrays were made.
 *
 * @param serial is above that of each step that it needs
 */
private[recovery] abstract class Step(val inputs: Seq[Node], val serial: Long = Step.nextSerial()) {

  /** What it gave at first. */
  var outputs: Seq[Description] = Nil
  var nodes: Seq[WeakReference[Node]] = Nil

  /** Of the outputs that have left the server, by index, if they could have come out otherwise. */
  val witnesses: TrieMap[Int, Array[Double]] = TrieMap.empty

  /** At least the weight of all the history behind it. */
  @volatile var weight: Weight = Weight(0, 0)

  /** What a message calls it. */
  def name: String

  def driverBytes: Long = 0

  /** Whether its outputs need not be unique, but must fit each other. */
  def givesFactors: Boolean = false

  /** Why it cannot be run again. */
  def obstacle: Option[String] = None

  def run(attempt: Attempt, leases: Seq[Lease]): Seq[Lease]

  /** Runs it again, and refuses any other answer. */
  final def replay(attempt: Attempt, leases: Seq[Lease]): Seq[Lease] = {
    val isSource = outputs.exists(_.checksum.isDefined)
    def refuse(problem: String) = new InputException(
      s"the server was lost, and $name $problem, so its matrix cannot be rebuilt; make it again, " +
        "and save it if its source may change"
    )
    val made =
      try run(attempt, leases)
      catch {
        case error @ (_: InputException | _: AccessException | _: SparkException)
            if isSource && !String.valueOf(error.getMessage).contains("cancelled") =>
          attempt.session.check()
          throw refuse(s"has changed or can no longer be read (${error.getMessage})")
            .initCause(error)
      }
    try {
      def essence(array: Description) = (array.shape, array.dtype, array.checksum)
      if (made.map(lease => essence(lease.description)) != outputs.map(essence)) {
        throw refuse(if (isSource) "has changed" else "has changed the form of its results")
      }
      for ((index, first) <- witnesses) {
        if (!Witness.agree(first, Witness.of(made(index)), outputs(index).dtype)) {
          throw new ServerLostException(
            s"the server was lost, and $name now gives other factors, which would not fit " +
              "those that you have fetched; call it again, and use all of its new results"
          )
        }
      }
      made
    } catch {
      case error: Throwable =>
        made.foreach(_.free())
        throw error
    }
  }
}

private[recovery] object Step {
  private val serials = new AtomicLong

  def nextSerial(): Long = serials.incrementAndGet()
}

private[recovery] final class Sent(
    source: Source,
    checksums: Boolean,
    place: Long = Step.nextSerial()
) extends Step(Nil, place) {

  override def name: String = s"the ${source.name} that was sent"

  override def driverBytes: Long = source.driverBytes

  override def run(attempt: Attempt, leases: Seq[Lease]): Seq[Lease] =
    source.send(attempt.session, checksums, Some(outputs.flatMap(_.checksum)).filter(_.nonEmpty))
}

private[recovery] final class Loaded(sc: SparkContext, savedAs: String) extends Step(Nil) {

  /** That of the save which the latest run found. */
  var stamp: String = _

  override def name: String = s"the saved array '$savedAs'"

  override def run(attempt: Attempt, leases: Seq[Lease]): Seq[Lease] =
    StandIn.shown(sc, s"load $savedAs") { cancellation =>
      attempt.session.creating(repeatable = true) { id =>
        val answer = attempt.session.ask(cancellation, "load", "array" -> id, "name" -> savedAs)
        stamp = answer.path("stamp").asText
        Seq(attempt.session.adopt(answer))
      }
    }
}

/** Stands where a history is not kept. `reason` completes a sentence about an array. */
private[recovery] final class Forgotten(reason: String) extends Step(Nil) {
  override def name: String = "a forgotten step"

  override def obstacle: Option[String] = Some(reason)

  override def run(attempt: Attempt, leases: Seq[Lease]): Seq[Lease] =
    throw new IllegalStateException(reason)
}
