package alchemist.internal.transfer

import java.util.Arrays

import scala.annotation.tailrec
import scala.concurrent.duration._

import com.fasterxml.jackson.databind.JsonNode
import org.apache.spark.TaskContext

import alchemist.internal.control.{ContextRef, Label}
import alchemist.internal.wire.{Json, Link, Links, Versions, Watch}
import alchemist.{AlchemistException, InputException, ServerLostException}

/** Where an array's stored rows are, until a resize or a restart. */
private[transfer] final class Location private (
    context: ContextRef,
    private val incarnation: String,
    located: JsonNode
) {
  private val handle = located.path("handle").asLong
  private val segments = Json.items(located.path("segments")).filter(_.path(1).asLong > 0)
  private val starts = segments.scanLeft(0L)(_ + _.path(1).asLong).toArray
  private val workers = Json
    .items(located.path("workers"))
    .map(worker =>
      worker.path("rank").asInt -> context.worker(worker).copy(incarnation = incarnation)
    )
    .toMap

  def isSameAs(other: Location): Boolean =
    incarnation == other.incarnation && handle == other.handle

  /** Asks for `rows` rows, or as many as their segment has. `read` is told how many will come. */
  def get[T](start: Long, rows: Long, parts: Seq[(String, Any)], watch: Watch)(
      read: (Link, Long) => T
  ): T = {
    val found = Arrays.binarySearch(starts, start)
    val segment = if (found >= 0) found else -found - 2
    val count = (starts(segment + 1) - start).min(rows)
    Links.borrow(workers(segments(segment).path(0).asInt), watch) { link =>
      val range =
        Seq[(String, Any)]("handle" -> handle, "start" -> start, "count" -> count, "values" -> true)
      link.send(Json.request("get", range ++ parts: _*))
      read(link, count)
    }
  }
}

private[transfer] object Location {

  /** A server that is silent for longer is not restarting, or is out of this executor's reach. */
  private val RestartLimit = 10.seconds

  def find(context: ContextRef, id: String, label: Option[Label], watch: Watch): Location =
    try
      new Location(
        context,
        context.coordinator.incarnation,
        context.request(watch, "locate", "array" -> id)
      )
    catch {
      case error: AlchemistException if label.isDefined => awaited(context, label.get, error, watch)
    }

  /** Waits while the driver rebuilds the array. Spark's further attempts look only once. */
  private def awaited(
      context: ContextRef,
      label: Label,
      first: AlchemistException,
      watch: Watch
  ) = {
    val isRetry = Option(TaskContext.get()).exists(_.attemptNumber() > 0)
    val limit = if (isRetry) Duration.Zero else (label.seconds * 1000).toLong.millis
    val (deadline, server) = (limit.fromNow, context.coordinator)

    @tailrec def persist(answerBy: Deadline): Location = {
      var isRestarted = false
      val found =
        try {
          val (link, now) = Link.open(server.address, server.credentials, watch)
          isRestarted = now.incarnation != server.incarnation
          try
            Some(
              new Location(
                context,
                now.incarnation,
                link.request(Json.request("locate", "label" -> label.name))
              )
            )
          finally link.close()
        } catch {
          case _: InputException if !isRestarted && first.isInstanceOf[InputException] =>
            throw first
          case _: InputException => None
          case lost: ServerLostException if !Versions.differ(lost) => None
        }
      found match {
        case Some(location) => location
        case None if isRestarted && deadline.isOverdue() =>
          throw new ServerLostException(
            "the server was restarted, and the array has not been rebuilt; if the rebuild was " +
              "waiting for Spark's cores, run the job again"
          )
        case None if !isRestarted && (deadline.isOverdue() || answerBy.isOverdue()) => throw first
        case None =>
          Thread.sleep(Watch.PeriodMillis)
          watch.check()
          persist(if (isRestarted) RestartLimit.fromNow else answerBy)
      }
    }
    persist(RestartLimit.fromNow)
  }
}
