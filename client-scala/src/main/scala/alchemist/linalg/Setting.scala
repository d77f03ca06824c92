package alchemist.linalg

import scala.language.implicitConversions

/** An argument whose default the server chooses. Pass a plain value, or an `Option`. */
final class Setting[+T] private (private[linalg] val value: Option[T])

/** The forms that a setting may take. */
object Setting {

  /** A count. */
  implicit def fromInt(value: Int): Setting[Int] = new Setting(Some(value))

  /** A number. */
  implicit def fromDouble(value: Double): Setting[Double] = new Setting(Some(value))

  /** `None` leaves the choice to the server. */
  implicit def fromOption[T](value: Option[T]): Setting[T] = new Setting(value)
}
