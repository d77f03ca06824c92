package alchemist

import org.apache.spark.mllib.linalg.{Matrix, Vector}
import org.apache.spark.mllib.stat.MultivariateStatisticalSummary

import alchemist.internal.mllib.Sinks

/**
 * The element-wise arithmetic of an `AlMatrix`, and the reductions of its rows and columns. Each
 * method runs at once.
 *
 * A `Term` is a number, a matrix of the same size, or one row or one column, which is repeated.
 * Results keep the rows' keys. Where zeros stay zero, they stay sparse and absent rows stay absent.
 * NaN and infinity propagate. Floats are computed as floats, and all else as doubles.
 */
private[alchemist] trait Arithmetic { this: AlMatrix =>

  /** The element-wise sum. */
  def add(other: Term): AlMatrix = combined("add", other)

  /** The element-wise difference. */
  def subtract(other: Term): AlMatrix = combined("subtract", other)

  /** The element-wise product. `multiply` is the product of matrices. */
  def multiplyElements(other: Term): AlMatrix = combined("multiply", other)

  /** The element-wise quotient. */
  def divideElements(other: Term): AlMatrix = combined("divide", other)

  /** Each element to the power `exponent`. */
  def pow(exponent: Term): AlMatrix = combined("power", exponent)

  /** The lesser of each pair of elements. */
  def minimum(other: Term): AlMatrix = combined("minimum", other)

  /** The greater of each pair of elements. */
  def maximum(other: Term): AlMatrix = combined("maximum", other)

  /** The same as `add`. */
  def +(other: Term): AlMatrix = add(other)

  /** The same as `subtract`. */
  def -(other: Term): AlMatrix = subtract(other)

  /** The same as `multiplyElements`, with Breeze's sign for it. */
  def *:*(other: Term): AlMatrix = multiplyElements(other)

  /** The same as `divideElements`, with Breeze's sign for it. */
  def /:/(other: Term): AlMatrix = divideElements(other)

  /** Each element times `factor`. */
  def *(factor: Double): AlMatrix = multiplyElements(factor)

  /** Each element over `divisor`. */
  def /(divisor: Double): AlMatrix = divideElements(divisor)

  /** Each element, negated. */
  def unary_- : AlMatrix = mapped("negative")

  /** The magnitude of each element. */
  def abs(): AlMatrix = mapped("absolute")

  /** The sign of each element: -1, 0 or 1. */
  def signum(): AlMatrix = mapped("sign")

  /** Each element, rounded down. */
  def floor(): AlMatrix = mapped("floor")

  /** Each element, rounded up. */
  def ceil(): AlMatrix = mapped("ceil")

  /** Each element, rounded to the nearest integer, and from halfway to the even one. */
  def rint(): AlMatrix = mapped("rint")

  /** The square root of each element. */
  def sqrt(): AlMatrix = mapped("sqrt")

  /** The exponential of each element. */
  def exp(): AlMatrix = mapped("exp")

  /** exp(x) - 1 for each element x, accurate near zero. */
  def expm1(): AlMatrix = mapped("expm1")

  /** The natural logarithm of each element. */
  def log(): AlMatrix = mapped("log")

  /** log(1 + x) for each element x, accurate near zero. */
  def log1p(): AlMatrix = mapped("log1p")

  /** The sine of each element, which is in radians. */
  def sin(): AlMatrix = mapped("sin")

  /** The cosine of each element, which is in radians. */
  def cos(): AlMatrix = mapped("cos")

  /** The hyperbolic tangent of each element. */
  def tanh(): AlMatrix = mapped("tanh")

  /** The sum of each row, as a column with one axis and the rows' keys. */
  def rowSums(): AlMatrix = ofRows("sum")

  /** The mean of each row, in the form of `rowSums`. */
  def rowMeans(): AlMatrix = ofRows("mean")

  /** The least value of each row, in the form of `rowSums`. */
  def rowMins(): AlMatrix = ofRows("min")

  /** The greatest value of each row, in the form of `rowSums`. */
  def rowMaxes(): AlMatrix = ofRows("max")

  /** The sample variance of each row, in the form of `rowSums`. */
  def rowVariances(): AlMatrix = ofRows("var")

  /** The sum of each column, on the driver. */
  def colSums(): Vector = ofColumns("sum")

  /** The mean of each column, over the stored rows, on the driver. */
  def colMeans(): Vector = statistic("mean", _.mean)

  /** The least value of each column, over the stored rows, on the driver. */
  def colMins(): Vector = statistic("min", _.min)

  /** The greatest value of each column, over the stored rows, on the driver. */
  def colMaxes(): Vector = statistic("max", _.max)

  /** The sample variance of each column, over the stored rows, on the driver. */
  def colVariances(): Vector = statistic("var", _.variance)

  private def mapped(function: String, number: Option[Double] = None): AlMatrix =
    evaluated(_.map(function, view, number))

  private def zipped(function: String, other: AlMatrix): AlMatrix =
    evaluated(_.zip(function, view, other.view))

  private def combined(function: String, other: Term): AlMatrix =
    Option(other).map(_.value).orNull match {
      case number: Double => mapped(function, Some(number))
      case matrix: AlMatrix => zipped(function, matrix)
      case local: Matrix => context.send(local).tradedFor(zipped(function, _))
      case _ => throw new InputException("the other term is null; give a number or a matrix")
    }

  private def ofRows(kind: String): AlMatrix = evaluated(_.reduce(kind, view, 1))

  private def ofColumns(kind: String): Vector = context.asOne(s"$kind of columns") {
    evaluated(_.reduce(kind, view, 0)).tradedFor(found => Sinks.vector(context.sc, found.held))
  }

  /** The library `array` would count absent rows as zeros, and MLlib's statistics do not. */
  private def statistic(kind: String, of: MultivariateStatisticalSummary => Vector): Vector =
    if (!isTransposed && held.description.hasAbsentRows) of(computeColumnSummaryStatistics())
    else ofColumns(kind)
}
