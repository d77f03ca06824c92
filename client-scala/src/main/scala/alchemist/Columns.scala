package alchemist

import scala.language.implicitConversions

import alchemist.internal.sql.Wanted

/**
 * Which columns of a DataFrame make a matrix. Write a name, or a sequence or array of names.
 *
 * Number, array and vector columns lie side by side. One number column's bare name gives an array
 * with one axis, which `toDF` brings back as numbers rather than vectors.
 */
final class Columns private (private[alchemist] val wanted: Wanted)

/** The forms that `columns` may take. */
object Columns {

  /** Every column but the key. */
  val All: Columns = new Columns(Wanted(None, bare = false))

  /** One column. A number column gives an array with one axis. */
  implicit def fromName(name: String): Columns = new Columns(Wanted(Some(Seq(name)), bare = true))

  /** These columns, side by side. */
  implicit def fromNames(names: collection.Seq[String]): Columns = {
    if (names.isEmpty) throw new InputException("columns is empty; name some, or pass Columns.All")
    new Columns(Wanted(Some(names.toVector), bare = false))
  }

  /** The same as `fromNames`, for such as `df.columns`. */
  implicit def fromArray(names: Array[String]): Columns = fromNames(names.toVector)
}
