package alchemist.internal.transfer

import java.util.UUID

import alchemist.internal.control.{Lease, Session}

/**
 * Rows that make one array or several, and may be sent again. For one thread at a time.
 *
 * @param name what a message calls it
 * @param driverBytes what keeping it costs the driver
 */
private[alchemist] final class Source(
    val name: String,
    val driverBytes: Long = 0
)(work: (Session, Pass) => Seq[Lease]) {

  /** Names the rows' order to the server: the same every time, so that arrays still pair. */
  private val order = UUID.randomUUID.toString
  private val rowOrder = new RowOrder

  /** @param expected the checksums of the first send, if this repeats it */
  def send(session: Session, checksums: Boolean, expected: Option[Seq[String]]): Seq[Lease] =
    work(session, Pass(order, checksums, expected, rowOrder))
}

/** One send of a source. `checksums` tells whether it may have to be repeated. */
private[alchemist] final case class Pass(
    order: String,
    checksums: Boolean,
    expected: Option[Seq[String]],
    rowOrder: RowOrder
)
