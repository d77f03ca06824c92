package alchemist.internal.recovery

import java.util.Base64

import com.fasterxml.jackson.databind.JsonNode

import alchemist.AlchemistException
import alchemist.internal.wire.Json

/** An argument or an output of a routine. `kind` is its type's name in the protocol. */
private[alchemist] sealed abstract class Value(val kind: String)

private[alchemist] object Value {
  final case class Flag(value: Boolean) extends Value("bool")
  final case class Whole(value: Long) extends Value("int")
  final case class Real(value: Double) extends Value("float")
  final case class Text(value: String) extends Value("string")
  final case class Bytes(value: Array[Byte]) extends Value("bytes")
  final case class Stored(array: RemoteArray) extends Value("array")
  final case class Transposed(array: RemoteArray) extends Value("array")
  final case class Several(items: Seq[Value]) extends Value("list")

  private[recovery] def encode(value: Value, idOf: RemoteArray => Int): JsonNode = {
    val content = value match {
      case Flag(flag) => flag
      case Whole(number) => number
      case Real(number) => if (number.isNaN || number.isInfinite) number.toString else number
      case Text(text) => text
      case Bytes(bytes) => Base64.getEncoder.encodeToString(bytes)
      case Stored(array) => Json.obj("id" -> idOf(array), "transposed" -> false)
      case Transposed(array) => Json.obj("id" -> idOf(array), "transposed" -> true)
      case Several(items) => items.map(encode(_, idOf))
    }
    Json.obj(value.kind -> content)
  }

  /** An array is the next of `arrays`. */
  private[recovery] def decode(json: JsonNode, arrays: Iterator[RemoteArray]): Value = {
    val kind = json.fieldNames.next()
    val content = json.path(kind)
    kind match {
      case "bool" => Flag(content.asBoolean)
      case "int" => Whole(content.asLong)
      case "float" => Real(if (content.isTextual) content.asText.toDouble else content.asDouble)
      case "string" => Text(content.asText)
      case "bytes" => Bytes(Base64.getDecoder.decode(content.asText))
      case "array" => Stored(arrays.next())
      case _ => throw new AlchemistException(s"an output is of the unknown type $kind")
    }
  }
}
