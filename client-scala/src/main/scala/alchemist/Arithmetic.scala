package alchemist

import org.apache.spark.mllib.linalg.{Matrix, Vector}
import org.apache.spark.mllib.stat.MultivariateStatisticalSummary

import alchemist.internal.array.Evaluation
import alchemist.internal.mllib.Sinks

/**
 * The element-wise arithmetic of an `AlMatrix`, and the reductions of its rows and columns. Each
 * method runs at once.
 *
 * A `Term` is a number, a matrix of the same size, or one row or one column, which is repeated.
 * Results keep the rows' keys. Where zeros stay zero, they stay sparse and absent rows stay absent.
 * NaN and infinity propagate. Floats are computed as floats, and all else as doubles.
 */
trait Arithmetic { this: AlMatrix =>

  def add(other: Term): AlMatrix = combined("add", other)

  def subtract(other: Term): AlMatrix = combined("subtract", other)

  /** The element-wise product. `multiply` is the product of matrices. */
  def multiplyElements(other: Term): AlMatrix = combined("multiply", other)

  def divideElements(other: Term): AlMatrix = combined("divide", other)

  def pow(exponent: Term): AlMatrix = combined("power", exponent)

  /** The lesser of each pair of elements. */
  def minimum(other: Term): AlMatrix = combined("minimum", other)

  /** The greater of each pair of elements. */
  def maximum(other: Term): AlMatrix = combined("maximum", other)

  def +(other: Term): AlMatrix = add(other)

  def -(other: Term): AlMatrix = subtract(other)

  /** The same as `multiplyElements`, with Breeze's sign for it. */
  def *:*(other: Term): AlMatrix = multiplyElements(other)

  /** The same as `divideElements`, with Breeze's sign for it. */
  def /:/(other: Term): AlMatrix = divideElements(other)

  def *(factor: Double): AlMatrix = multiplyElements(factor)

  def /(divisor: Double): AlMatrix = divideElements(divisor)

  def unary_- : AlMatrix = Evaluation.map("negative", this)

  def abs(): AlMatrix = Evaluation.map("absolute", this)

  def signum(): AlMatrix = Evaluation.map("sign", this)

  def floor(): AlMatrix = Evaluation.map("floor", this)

  def ceil(): AlMatrix = Evaluation.map("ceil", this)

  def rint(): AlMatrix = Evaluation.map("rint", this)

  def sqrt(): AlMatrix = Evaluation.map("sqrt", this)

  def exp(): AlMatrix = Evaluation.map("exp", this)

  def expm1(): AlMatrix = Evaluation.map("expm1", this)

  def log(): AlMatrix = Evaluation.map("log", this)

  def log1p(): AlMatrix = Evaluation.map("log1p", this)

  def sin(): AlMatrix = Evaluation.map("sin", this)

  def cos(): AlMatrix = Evaluation.map("cos", this)

  def tanh(): AlMatrix = Evaluation.map("tanh", this)

  /** A column with one axis, and the rows' keys. So are the other reductions of rows. */
  def rowSums(): AlMatrix = ofRows("sum")

  def rowMeans(): AlMatrix = ofRows("mean")

  def rowMins(): AlMatrix = ofRows("min")

  def rowMaxes(): AlMatrix = ofRows("max")

  /** Sample variances, as MLlib's are. */
  def rowVariances(): AlMatrix = ofRows("var")

  /** A vector on the driver. So are the other reductions of columns, which skip absent rows. */
  def colSums(): Vector = ofColumns("sum")

  def colMeans(): Vector = statistic("mean", _.mean)

  def colMins(): Vector = statistic("min", _.min)

  def colMaxes(): Vector = statistic("max", _.max)

  /** Sample variances, as MLlib's are. */
  def colVariances(): Vector = statistic("var", _.variance)

  private def combined(function: String, other: Term): AlMatrix =
    Option(other).map(_.value).orNull match {
      case number: Double => Evaluation.map(function, this, Some(number))
      case matrix: AlMatrix => Evaluation.zip(function, this, matrix)
      case local: Matrix => context.send(local).tradedFor(Evaluation.zip(function, this, _))
      case _ => throw new InputException("the other term is null; give a number or a matrix")
    }

  private def ofRows(kind: String): AlMatrix = Evaluation.reduce(kind, this, 1)

  private def ofColumns(kind: String): Vector = context.asOne(s"$kind of columns") {
    Evaluation.reduce(kind, this, 0).tradedFor(values => Sinks.vector(context.sc, values.held))
  }

  /** The library `array` would count absent rows as zeros, and MLlib's statistics do not. */
  private def statistic(kind: String, of: MultivariateStatisticalSummary => Vector): Vector =
    if (!isTransposed && held.description.hasAbsentRows) of(computeColumnSummaryStatistics())
    else ofColumns(kind)
}
