package alchemist.internal.python

import java.nio.charset.StandardCharsets.UTF_8
import java.nio.{ByteBuffer, ByteOrder}
import java.util.Base64

import scala.util.Try

import com.fasterxml.jackson.databind.JsonNode
import org.apache.spark.ml.param.{ParamMap, Params, StringArrayParam}
import org.apache.spark.ml.{Estimator, Model, Transformer}
import org.apache.spark.sql.functions.lit
import org.apache.spark.sql.types.{IntegerType, MetadataBuilder, StructField, StructType}
import org.apache.spark.sql.{DataFrame, Dataset}

import alchemist.InputException
import alchemist.internal.wire.{Json, Versions}
import alchemist.ml.Stage

// PySpark's way to the stages of `alchemist.ml`. These are a transformer and an estimator, listed
// in META-INF/services, because those are all of a jar that Spark Connect lets a client call.

/** Has the params of one of Python's stages, whose `uid` it shares. */
private[python] sealed trait PythonStage extends Params {

  // An array of one, since the constructor of a plain `Param` differs between releases of Spark 4.
  final val request: StringArrayParam = new StringArrayParam(
    this,
    "request",
    "JSON: the client's `version`; the stage's `name`, its `values` and `defaults` in Spark's " +
      "saved form, and its `width`"
  )

  protected final def fields: JsonNode = Json.decode(getOrDefault(request).head.getBytes(UTF_8)).get

  protected final def stage[M <: Model[M]]: Stage[M] = {
    val sent = fields
    // A client of Spark Connect has no other way to learn which jar the server loaded.
    val version = sent.path("version").asText
    if (version != Versions.release) {
      throw new InputException(
        s"Spark has the jar of Alchemist ${Versions.release}, but the Python client is $version; " +
          "restart Spark without that jar, or with the one that this client's `alchemist jar` names"
      )
    }
    val kind: Class[_] = Class.forName(s"alchemist.ml.${sent.path("name").asText}")
    val made = kind.getConstructor(classOf[String]).newInstance(uid).asInstanceOf[Stage[M]]
    for (group <- Seq("defaults", "values")) sent.path(group).fieldNames.forEachRemaining { name =>
      val (param, text) = (made.getParam(name), sent.path(group).path(name).asText)
      def decoded = Try(param.jsonDecode(text)).getOrElse {
        throw new InputException(s"the parameter $name cannot be $text")
      }
      // Python sends null for a matrix or a vector, which only params that are refused take.
      val value = if (text == "null") null else decoded
      if (group == "values" || !made.getDefault(param).contains(value)) made.set(param, value)
    }
    made
  }
}

/** Checks a stage against the schema. The metadata of its one column says what call to make. */
private[python] final class FitPlanner(override val uid: String)
    extends Transformer
    with PythonStage {

  def this() = this("")

  override def transformSchema(schema: StructType): StructType = {
    val metadata = new MetadataBuilder().putString("plan", plan(schema).toString).build()
    StructType(Seq(StructField("plan", IntegerType, nullable = false, metadata)))
  }

  override def transform(dataset: Dataset[_]): DataFrame =
    dataset.select(lit(0).as("plan", transformSchema(dataset.schema).head.metadata))

  override def copy(extra: ParamMap): FitPlanner = defaultCopy(extra)

  private def plan[M <: Model[M]](schema: StructType): JsonNode =
    try {
      val planned = stage[M]
      planned.check(schema)
      Json.obj(
        "routine" -> planned.routine,
        "columns" -> Json.obj(planned.columns: _*),
        "arguments" -> Json.obj(planned.arguments(schema, fields.path("width").asLong): _*),
        "outputs" -> planned.outputs,
        "unconverged" -> planned.unconverged
      )
    } catch {
      case error @ (_: IllegalArgumentException | _: NoSuchElementException) =>
        throw new InputException(error.getMessage)
    }
}

/** Gives a stage's model. */
private[python] final class ModelMaker[M <: Model[M]](override val uid: String)
    extends Estimator[M]
    with PythonStage {

  def this() = this("")

  val outputs: StringArrayParam =
    new StringArrayParam(this, "outputs", "the plan's, each as little-endian doubles in base 64")

  override def transformSchema(schema: StructType): StructType = schema

  override def fit(dataset: Dataset[_]): M = {
    val made = stage[M]
    val found = getOrDefault(outputs).map { text =>
      val bytes = ByteBuffer.wrap(Base64.getDecoder.decode(text))
      val values = new Array[Double](bytes.remaining / 8)
      bytes.order(ByteOrder.LITTLE_ENDIAN).asDoubleBuffer.get(values)
      values
    }
    made.model(made.outputs.zip(found).toMap, dataset)
  }

  override def copy(extra: ParamMap): ModelMaker[M] = defaultCopy(extra)
}
