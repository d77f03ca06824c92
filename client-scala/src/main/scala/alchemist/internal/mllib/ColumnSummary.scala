package alchemist.internal.mllib

import org.apache.spark.mllib.linalg.Vector
import org.apache.spark.mllib.stat.MultivariateStatisticalSummary

/** A local copy of the outputs of the `summary` routine. Every row has a weight of 1. */
private[alchemist] final class ColumnSummary(override val count: Long, output: String => Vector)
    extends MultivariateStatisticalSummary
    with Serializable {

  override val weightSum: Double = count.toDouble
  override val mean: Vector = output("mean")
  override val variance: Vector = output("variance")
  override val numNonzeros: Vector = output("nonzeros")
  override val max: Vector = output("max")
  override val min: Vector = output("min")
  override val normL1: Vector = output("norm_l1")
  override val normL2: Vector = output("norm_l2")

  override def toString: String = s"ColumnSummary($count rows, ${mean.size} columns)"
}
