package alchemist.internal.control

import com.fasterxml.jackson.databind.JsonNode

import alchemist.AlchemistException
import alchemist.internal.wire.Json

/** A type of the values in an array, with its name in the protocol and its size in bytes. */
private[alchemist] final case class Dtype(name: String, size: Int)

private[alchemist] object Dtype {
  val Float64: Dtype = Dtype("float64", 8)
  val Float32: Dtype = Dtype("float32", 4)
  val Int64: Dtype = Dtype("int64", 8)
  val Bool: Dtype = Dtype("bool", 1)

  def named(name: String): Dtype =
    Seq(Float64, Float32, Int64, Bool).find(_.name == name).getOrElse {
      throw new AlchemistException(s"this client cannot read values of type $name")
    }
}

/** The column that an array's keys came from. They are strings, or else integers. */
private[alchemist] final case class KeyColumn(name: String, isText: Boolean) {
  def toJson: JsonNode = Json.obj("name" -> name, "type" -> (if (isText) "string" else "int64"))
}

/**
 * What the server says of an array. It is stored as its first axis by the rest, and a
 * sparse one has `entries`.
 */
private[alchemist] final case class Description(
    id: String,
    dtype: String,
    shape: Vector[Long],
    storedRows: Long,
    keys: Option[KeyColumn],
    entries: Option[Long],
    checksum: Option[String]
) {
  def rows: Long = shape.headOption.getOrElse(1L)

  def columns: Long = shape.drop(1).product

  def hasAbsentRows: Boolean = storedRows < rows

  /** Whether Spark gets its rows as sparse vectors. */
  def hasSparseRows: Boolean = entries.isDefined && shape.size > 1

  /** About what its stored rows take in Spark. */
  def bytes: Long =
    8 * storedRows + (if (hasSparseRows) 12 * entries.get else 8 * storedRows * columns)

  def toJson: JsonNode = Json.obj(
    "id" -> id,
    "dtype" -> dtype,
    "shape" -> shape,
    "stored_rows" -> storedRows,
    "keys" -> keys.map(_.toJson),
    "entries" -> entries,
    "checksum" -> checksum
  )
}

private[alchemist] object Description {
  def from(json: JsonNode): Description = Description(
    json.path("id").asText,
    json.path("dtype").asText,
    Json.items(json.path("shape")).map(_.asLong),
    json.path("stored_rows").asLong,
    Some(json.path("keys")).filter(_.isObject).map { keys =>
      KeyColumn(keys.path("name").asText, keys.path("type").asText == "string")
    },
    Some(json.path("entries")).filter(_.isNumber).map(_.asLong),
    Option(json.path("checksum").textValue)
  )
}
