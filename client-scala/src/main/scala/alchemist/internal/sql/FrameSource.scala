package alchemist.internal.sql

import org.apache.spark.rdd.RDD
import org.apache.spark.sql.Dataset
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{UnsafeRow, XXH64}
import org.apache.spark.sql.execution.SQLExecution

import alchemist.InputException
import alchemist.internal.control.Session
import alchemist.internal.transfer._

/** Sends DataFrames, reading Spark's own binary rows. */
private[alchemist] object FrameSource {

  /** One array for each of `wanted`, all from one pass. */
  def of(
      frame: Dataset[_],
      wanted: Seq[Wanted],
      id: Option[String],
      nulls: String,
      sparse: Option[Boolean]
  ): Source = {
    if (frame.isStreaming) {
      throw new InputException(
        "a streaming DataFrame has no last row; send each batch in foreachBatch"
      )
    }
    val selection = new Selection(frame, wanted, id, nulls, sparse)
    // Planned once, so that a later send has the same partitions, and reuses their shuffles.
    val query = selection.pruned.queryExecution
    new Source("DataFrame")({ (session, pass) =>
      session.check()
      Jobs.transfer(frame.sparkSession.sparkContext, "send a DataFrame") {
        // As for any action: tasks get the session's settings, and the UI shows the query.
        SQLExecution.withNewExecutionId(query, Some("alchemist")) {
          val (rows, layout) = (query.toRdd, selection.layout())
          def send(how: Layout[InternalRow]) =
            Upload.arrays(session, pass)(rows, how, Some(Identity))
          try send(layout)
          catch {
            case _: Field.WidthNeeded =>
              send(selection.layout(measure(session, rows, layout.fields)))
          }
        }
      }
    })
  }

  private object Identity extends RowIdentity[InternalRow] {
    override def hash(row: InternalRow): Long = row match {
      case packed: UnsafeRow =>
        XXH64.hashUnsafeBytes(packed.getBaseObject, packed.getBaseOffset, packed.getSizeInBytes, 0)
      case _ => row.hashCode.toLong
    }

    override def copy(row: InternalRow): InternalRow = row.copy()
  }

  /** The first width that each field has. Needed only when a partition starts with a null. */
  private def measure(
      session: Session,
      rows: RDD[InternalRow],
      fields: Vector[Field[InternalRow]]
  ): Seq[Int] = {
    var widths = fields.map(_ => Field.Elastic)
    Jobs.run(session, rows) { partition =>
      var found = fields.map(_ => Field.Elastic)
      while (found.contains(Field.Elastic) && partition.hasNext) {
        val row = partition.next()
        found = firstKnown(found, fields.map(_.width(row)))
      }
      found
    }(found => widths = firstKnown(widths, found))
    for ((field: SequenceColumn, Field.Elastic) <- fields.zip(widths)) {
      throw new InputException(
        s"column '${field.name}' holds only nulls, so its length is unknown; leave it out"
      )
    }
    widths
  }

  private def firstKnown(earlier: Vector[Int], later: Vector[Int]): Vector[Int] =
    earlier.zip(later).map { case (first, second) => if (first == Field.Elastic) second else first }
}
