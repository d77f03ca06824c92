package alchemist.internal.python

import java.nio.charset.StandardCharsets.UTF_8
import java.util.concurrent.ConcurrentHashMap

import scala.concurrent.duration.Duration

import com.fasterxml.jackson.databind.JsonNode
import org.apache.spark.api.java.JavaSparkContext
import org.apache.spark.mllib.linalg.distributed.DistributedMatrix
import org.apache.spark.sql.{DataFrame, Dataset, SparkSession}

import alchemist.InputException
import alchemist.internal.control._
import alchemist.internal.mllib.Sources
import alchemist.internal.sql.{FrameSink, FrameSource, Wanted}
import alchemist.internal.transfer.{Source, StandIn}
import alchemist.internal.wire.{Endpoint, Json, Watch}

/**
 * Moves rows for the Python client, which calls it through Py4J. It is no part of the Scala API.
 *
 * It borrows Python's context, and Python owns every array. Requests are JSON, each with a ticket
 * by which another thread can follow or cancel the call. Jobs run in the calling thread's group.
 * Python refuses a jar of another version, so any release may change all this.
 *
 * @param connection what a connection file holds
 */
private[python] final class Bridge(
    sc: JavaSparkContext,
    connection: String,
    incarnation: String,
    context: Long
) {
  private val running = new ConcurrentHashMap[String, (Thread, Progress)]

  private val borrowed = {
    val server = Connection.parse(connection.getBytes(UTF_8), "Python's connection")
    ContextRef(Endpoint(server.address, incarnation, server.credentials), context)
  }

  /**
   * What `send` takes, on this bridge or a later one, for a Dataset or a distributed matrix.
   *
   * @param request `arrays` (each with `columns` and `bare`), `key`, `nulls` and `sparse`
   */
  def source(data: AnyRef, request: String): AnyRef = {
    val fields = parse(request)
    val sparse = Some(fields.path("sparse")).filter(_.isBoolean).map(_.asBoolean)
    data match {
      case frame: Dataset[_] =>
        val arrays = Json.items(fields.path("arrays")).map(wanted)
        val key = Option(fields.path("key").textValue)
        FrameSource.of(frame, arrays, key, fields.path("nulls").asText, sparse)
      case matrix: DistributedMatrix => Sources.of(matrix, sparse)
      case _ => throw new InputException(s"cannot send a ${data.getClass.getName}")
    }
  }

  /**
   * Gives a list of descriptions.
   *
   * @param request `ticket`, `ids` (enough for four attempts), `checksums` and `expected`
   */
  def send(source: AnyRef, request: String): String = {
    val fields = parse(request)
    val expected = Some(fields.path("expected")).filter(_.isArray).map(Json.items(_).map(_.asText))
    inSession(fields, Json.items(fields.path("ids")).iterator.map(_.asText)) { session =>
      val sent =
        source.asInstanceOf[Source].send(session, fields.path("checksums").asBoolean, expected)
      sent.map(_.description.toJson).mkString("[", ",", "]")
    }
  }

  /** @param request `ticket`, `array`, `column`, `streaming`, and perhaps `label` and `comeback` */
  def fetch(spark: SparkSession, request: String): DataFrame = {
    val fields = parse(request)
    inSession(fields, Iterator.empty) { session =>
      val located = session.request("locate", "array" -> fields.path("array").asText)
      val array = new Fetchable {
        override val description: Description = Description.from(located.path("array"))

        override def fetching[T](work: Lease => T): T = work(new Lease(session, description))

        override def labelled(): Option[Label] =
          Option(fields.path("label").textValue).map(Label(_, fields.path("comeback").asDouble))
      }
      FrameSink.fetch(
        spark,
        array,
        fields.path("column").asText,
        fields.path("streaming").asBoolean
      )
    }
  }

  /** Returns after `cancel`. Throws if Spark cancels the thread's job group, a tag, or all jobs. */
  def watch(ticket: String, description: String): Unit = ticketed(ticket) {
    val standIn = new StandIn(sc.sc, description, Duration.Zero)
    try {
      while (true) {
        standIn.check()
        Thread.sleep(Watch.PeriodMillis)
      }
    } catch { case _: InterruptedException => () }
    finally standIn.close()
  }

  /** Makes the call with this ticket stop its jobs and throw, if it is under way. */
  def cancel(ticket: String): Unit = running.synchronized {
    Option(running.remove(ticket)).foreach(_._1.interrupt())
  }

  /** From 0 to 1. */
  def progress(ticket: String): Double = Option(running.get(ticket)).fold(0.0)(_._2.fraction)

  private def parse(request: String): JsonNode =
    Json
      .decode(request.getBytes(UTF_8))
      .getOrElse(throw new InputException("a request is not JSON"))

  private def wanted(array: JsonNode): Wanted = Wanted(
    Some(array.path("columns")).filter(_.isArray).map(Json.items(_).map(_.asText)),
    array.path("bare").asBoolean
  )

  private def inSession[T](request: JsonNode, ids: Iterator[String])(work: Session => T): T =
    ticketed(request.path("ticket").asText) {
      val session = Session.borrow(borrowed, ids)
      try work(session)
      finally session.close()
    }

  private def ticketed[T](ticket: String)(work: => T): T = {
    val progress = new Progress
    running.put(ticket, Thread.currentThread -> progress)
    try progress.following(work)
    finally {
      running.synchronized(running.remove(ticket))
      Thread.interrupted() // The thread is Py4J's, and must not meet a late cancellation.
    }
  }
}
