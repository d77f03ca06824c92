package alchemist.internal.transfer

import java.nio.ByteBuffer

import scala.collection.mutable.ArrayBuffer

import com.fasterxml.jackson.databind.JsonNode

import alchemist.internal.control.{Description, Lease, Session}
import alchemist.internal.wire.{Json, Links}

/** An exact copy of a small array on the driver, in the blocks that `get` gives and `put` takes. */
private[alchemist] object Snapshot {
  private val MostBytes = 64L << 20

  /** An upload cannot have both positions and keys. */
  def suits(array: Description): Boolean = {
    val values = array.entries.fold(BigInt(array.storedRows) * array.columns)(BigInt(_) * 2)
    8 * (values + array.storedRows) <= MostBytes && !(array.hasAbsentRows && array.keys.isDefined)
  }

  def of(lease: Lease): Source = {
    val (session, array) = (lease.session, lease.description)
    val location = Location.find(session.context, array.id, None, session)
    val parts = Seq(
      "sparse" -> array.entries.isDefined,
      "indices" -> array.hasAbsentRows,
      "keys" -> array.keys.isDefined
    )
    val blocks = ArrayBuffer.empty[(JsonNode, Array[Byte])]
    var done = 0L
    while (done < array.storedRows) {
      location.get(done, array.storedRows - done, parts, session) { (link, count) =>
        val end = done + count
        while (done < end) {
          val frame = link.receive()
          blocks += frame -> link.read(ByteBuffer.allocate(link.payloadBytes.toInt)).array
          done += frame.path("rows").asLong
        }
      }
    }
    source(array, blocks.toVector)
  }

  /** Apart from `of`, so that the source holds on to no lease. */
  private def source(array: Description, blocks: Seq[(JsonNode, Array[Byte])]) =
    new Source("copy", blocks.map(_._2.length.toLong).sum)((session, _) =>
      Seq(put(session, array, blocks))
    )

  /** All goes to one worker. The commit evens that out if it is worth it. */
  private def put(session: Session, array: Description, blocks: Seq[(JsonNode, Array[Byte])]) =
    session.creating(repeatable = true) { id =>
      val labels =
        Seq[(String, Any)]("indexed" -> array.hasAbsentRows, "keys" -> array.keys.map(_.toJson))
      val upload =
        session.request("begin", Seq("array" -> id, "dtype" -> array.dtype) ++ labels: _*)
      val receipts = Links.borrow(session.context.worker(upload.path("workers").path(0)), session) {
        link =>
          for ((frame, bytes) <- blocks) yield {
            val size = Seq[(String, Any)](
              "rows" -> frame.path("rows"),
              "entries" -> Option(frame.get("entries"))
            )
            val rest = Seq[(String, Any)](
              "handle" -> upload.path("handle"),
              "columns" -> array.columns,
              "last" -> true
            )
            link.send(Json.request("put", size ++ rest: _*), bytes.length.toLong)
            link.write(ByteBuffer.wrap(bytes))
            link.receive()
          }
      }
      val form = Seq[(String, Any)]("shape" -> array.shape, "sparse" -> array.entries.isDefined)
      session.adopt(
        session.request(
          "commit",
          Seq[(String, Any)]("array" -> id, "receipts" -> receipts) ++ form: _*
        )
      )
    }
}
