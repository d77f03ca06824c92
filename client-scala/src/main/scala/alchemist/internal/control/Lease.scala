package alchemist.internal.control

/** Keeps an array in one session, until it is freed or unreachable. */
private[alchemist] final class Lease(val session: Session, val description: Description) {

  /** A few numbers that depend on its first rows, once the driver has read those. */
  @volatile var witness: Option[Array[Double]] = None

  def free(): Unit = session.free(description.id)
}

/** A name by which tasks find an array on a restarted server, and how long they wait for that. */
private[alchemist] final case class Label(name: String, seconds: Double)

/** An array that can be fetched, from whichever session has it. */
private[alchemist] trait Fetchable {

  /** Its id is not to be used: a lease has the present one. */
  def description: Description

  /** `work` may be run again, if the server is lost meanwhile. */
  def fetching[T](work: Lease => T): T

  /** Has the array kept within reach of tasks, even if the server restarts. */
  def labelled(): Option[Label]
}
