package alchemist.internal.recovery

import com.fasterxml.jackson.databind.JsonNode

import alchemist.LibraryException
import alchemist.internal.control.Session
import alchemist.internal.wire.{Json, Watch}

/** One registration of a plugin, or with no `path` a bundled one. */
private[recovery] final class Library private (
    val name: String,
    path: Option[String],
    description: JsonNode
) {
  private val digest = description.path("digest").asText
  private val routines =
    Json.items(description.path("routines")).map(r => r.path("name").asText -> r).toMap

  /** Set once its name stands for another registration. */
  @volatile var isReplaced = false

  /** The server refuses a routine that does not exist, which does no harm. */
  def isPure(routine: String): Boolean = routines.get(routine).forall(_.path("pure").asBoolean)

  def readsFiles(routine: String, arguments: JsonNode): Boolean =
    routines.get(routine).toSeq.flatMap(found => Json.items(found.path("parameters"))).exists {
      parameter =>
        parameter.path("type").asText == "path" && arguments.has(parameter.path("name").asText)
    }

  /** Its name in `session`, where it is loaded if need be. */
  def nameIn(session: Session, cancellation: Watch): String = {
    val alias =
      if (isReplaced && path.isDefined) s"${name}_${digest.hashCode.toHexString}" else name
    val isLoaded = session.libraries.get(alias) == path.map(_ => digest)
    if (!isLoaded && Library.load(session, alias, path, cancellation).digest != digest) {
      throw new LibraryException(
        s"the server was lost, and the library $name has changed; register it again, and repeat " +
          "the calls that used it"
      )
    }
    alias
  }
}

private[recovery] object Library {
  def load(session: Session, name: String, path: Option[String], cancellation: Watch): Library = {
    val library =
      new Library(name, path, session.ask(cancellation, "library", "name" -> name, "path" -> path))
    if (path.isDefined) session.libraries(name) = library.digest
    library
  }
}
