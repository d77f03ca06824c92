package alchemist.internal.wire

import com.fasterxml.jackson.databind.JsonNode

import alchemist.{
  AccessException,
  AlchemistException,
  InputException,
  LibraryException,
  NumericalException,
  OutOfMemoryException,
  ServerLostException
}

/** An error as a plain value, which is how it travels from the server, or from a task. */
private[alchemist] final case class Refusal(kind: String, message: String) {
  def toException: AlchemistException = kind match {
    case "input" => new InputException(message)
    case "numerical" => new NumericalException(message)
    case "memory" => new OutOfMemoryException(message)
    case "access" => new AccessException(message)
    case "library" => new LibraryException(message)
    case "lost" => new ServerLostException(message)
    case _ => new AlchemistException(message)
  }
}

private[alchemist] object Refusal {
  def of(error: AlchemistException): Refusal = {
    val kind = error match {
      case _: InputException => "input"
      case _: NumericalException => "numerical"
      case _: OutOfMemoryException => "memory"
      case _: AccessException => "access"
      case _: LibraryException => "library"
      case _: ServerLostException => "lost"
      case _ => "protocol"
    }
    Refusal(kind, error.getMessage)
  }

  /** The `ok` of an answer. Throws its `error`, if it has one. */
  def unwrap(answer: JsonNode): JsonNode = {
    val error = answer.path("error")
    if (error.isObject) {
      throw Refusal(error.path("kind").asText, error.path("message").asText).toException
    }
    answer.path("ok")
  }
}
