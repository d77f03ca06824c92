package alchemist.internal.array

import scala.collection.mutable.ArrayBuffer

import com.fasterxml.jackson.databind.JsonNode

import alchemist.internal.recovery.{Recovery, RemoteArray, Value}
import alchemist.internal.wire.Json

/** The steps of one call of `array.evaluate`, all of which give values of `dtype`. */
private[alchemist] final class Program(dtype: String) {
  import Program.Step

  private val steps = ArrayBuffer.empty[JsonNode]
  private val arrays = ArrayBuffer.empty[Value]

  def input(array: RemoteArray): Step = {
    val stored = array.description
    arrays += Value.Stored(array)
    val read =
      step("input", stored.shape, Nil, "dtype" -> stored.dtype, "array" -> (arrays.size - 1))
    if (stored.dtype == dtype) read else step("cast", read.shape, Seq(read))
  }

  def constant(value: Double): Step = {
    val text = if (value.isNaN) "nan" else value.toString.replace("Infinity", "inf")
    step("constant", Nil, Nil, "value" -> text)
  }

  /** The element-wise function of that name in NumPy, whose operands broadcast to `shape`. */
  def apply(function: String, shape: Seq[Long], operands: Step*): Step =
    step(function, shape, operands)

  /** The same values, row by row. */
  def reshape(source: Step, shape: Seq[Long]): Step =
    if (source.shape == shape) source else step("reshape", shape, Seq(source))

  def transpose(matrix: Step): Step = {
    val axes = Seq(Seq(1, 1), Seq(0, 1))
    step("view", matrix.shape.reverse, Seq(matrix), "start" -> Seq(0, 0), "axes" -> axes)
  }

  /** A variance is the sample's, and as in MLlib that of one value is zero. */
  def reduce(kind: String, matrix: Step, axis: Int): Step = {
    val correction = if (kind == "var" && matrix.shape(axis) > 1) 1 else 0
    val how = Seq[(String, Any)]("kind" -> kind, "axes" -> Seq(axis), "correction" -> correction)
    step("reduce", Seq(matrix.shape(1 - axis)), Seq(matrix), how :+ ("skip_nan" -> false): _*)
  }

  def run(context: Recovery, output: Step): RemoteArray = {
    val text = Json.obj("steps" -> steps, "outputs" -> Seq(output.number)).toString
    val arguments = Seq[(String, Value)](
      "program" -> Value.Text(text),
      "arrays" -> Value.Several(arrays.toVector)
    )
    context.call("array", "evaluate", arguments).collect { case (_, Value.Stored(a)) => a }.head
  }

  private def step(op: String, shape: Seq[Long], of: Seq[Step], more: (String, Any)*): Step = {
    val common =
      Seq[(String, Any)]("op" -> op, "of" -> of.map(_.number), "shape" -> shape, "dtype" -> dtype)
    steps += Json.obj(common ++ more: _*)
    Step(steps.size - 1, shape)
  }
}

private[alchemist] object Program {
  final case class Step(number: Int, shape: Seq[Long])
}
