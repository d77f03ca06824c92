package alchemist

import java.nio.file.Path

import scala.language.implicitConversions

/** What to read. Write a file, a folder or a pattern, or a sequence or array of them. */
final class Locations private (private[alchemist] val paths: Seq[String])

/** The forms that `path` may take. */
object Locations {

  /** A file, a folder or a pattern. */
  implicit def fromName(path: String): Locations = new Locations(Seq(path))

  /** A file or a folder. */
  implicit def fromPath(path: Path): Locations = fromName(path.toString)

  /** Several, which are stacked in this order. */
  implicit def fromNames(paths: collection.Seq[String]): Locations = new Locations(paths.toVector)

  /** The same as `fromNames`. */
  implicit def fromArray(paths: Array[String]): Locations = fromNames(paths.toVector)
}
