package alchemist.internal.array

import alchemist.internal.control.Description
import alchemist.internal.recovery.RemoteArray

/** An array as a matrix: its first axis by the rest, or the transpose of that. */
private[alchemist] final case class View(array: RemoteArray, isTransposed: Boolean) {
  def stored: Description = array.description

  def rows: Long = if (isTransposed) stored.columns else stored.rows

  def columns: Long = if (isTransposed) stored.rows else stored.columns

  override def toString: String = s"$rows × $columns"
}
