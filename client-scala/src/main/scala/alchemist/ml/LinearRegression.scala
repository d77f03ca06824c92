package alchemist.ml

import org.apache.spark.ml.linalg.Vectors
import org.apache.spark.ml.regression.{
  LinearRegression => SparkLinearRegression,
  LinearRegressionModel,
  LinearRegressionTrainingSummary
}
import org.apache.spark.ml.util.{DefaultParamsReadable, Identifiable}
import org.apache.spark.sql.Dataset
import org.apache.spark.sql.types.StructType

import alchemist.internal.ml.SparkModels.{construct, scorer, withSummary}

/**
 * Spark's `LinearRegression`, fitted in the latest context still open, or else in a new one.
 *
 * It minimises the objective of Spark's `solver`. The loss "huber", `epsilon`, `aggregationDepth`
 * and `maxBlockSizeInMB` are refused. As in Spark, making the summary scores the rows.
 *
 * @param id its `uid`
 */
final class LinearRegression(id: String)
    extends SparkLinearRegression(id)
    with Stage[LinearRegressionModel] {

  /** With a random `uid`. */
  def this() = this(Identifiable.randomUID("linReg"))

  /** Sets `featuresCol`. */
  override def setFeaturesCol(value: String): this.type = set(featuresCol, value)

  /** Sets `labelCol`. */
  override def setLabelCol(value: String): this.type = set(labelCol, value)

  /** Sets `predictionCol`. */
  override def setPredictionCol(value: String): this.type = set(predictionCol, value)

  /** Sends the columns in one pass, and gives Spark's own model. */
  override def fit(dataset: Dataset[_]): LinearRegressionModel = fitOnServer(dataset)

  override private[ml] def checkSupported(): Unit = {
    refuseChanged("the server has no Huber loss", loss, epsilon)
    refuseTuning(aggregationDepth, maxBlockSizeInMB)
  }

  override private[alchemist] def routine = "linear_regression"

  override private[alchemist] def columns =
    Seq("x" -> getFeaturesCol, "y" -> getLabelCol) ++ weights(weightCol)

  override private[alchemist] def arguments(schema: StructType, width: Long) = {
    // Spark's two solvers scale the penalty by different estimates of the deviations.
    val isNormal = getSolver == "normal" ||
      getSolver == "auto" && width <= SparkLinearRegression.MAX_FEATURES_FOR_NORMAL_SOLVER
    Seq[(String, Any)](
      "convention" -> (if (isNormal) "spark-normal" else "spark"),
      "l1" -> getRegParam * getElasticNetParam,
      "l2" -> getRegParam * (1 - getElasticNetParam),
      "intercept" -> getFitIntercept,
      "standardise" -> getStandardization,
      "max_iter" -> getMaxIter,
      "tol" -> getTol,
      "variances" -> isNormal
    )
  }

  override private[alchemist] def outputs =
    Seq("coefficients", "intercepts", "variances", "history", "converged")

  override private[alchemist] def model(found: Map[String, Array[Double]], dataset: Dataset[_]) = {
    val coefficients = Vectors.dense(found("coefficients"))
    val parts = Seq[Any](uid, coefficients.compressed, found("intercepts").head)
    val fitted = adopted(construct(classOf[LinearRegressionModel], parts))
    withSummary(fitted, summary(fitted, found, dataset))
  }

  private def summary(
      fitted: LinearRegressionModel,
      found: Map[String, Array[Double]],
      dataset: Dataset[_]
  ) = {
    // To Spark, a lone zero means that there are none.
    val optional = Seq("variances", "history").map(found).map(_.padTo(1, 0.0))
    val estimates = found("coefficients") ++ found("intercepts").filter(_ => getFitIntercept)
    val scoring = scorer(fitted, fitted.predictionCol)
    val scored =
      Seq[Any](scoring.transform(dataset), scoring.getPredictionCol, getLabelCol, getFeaturesCol)
    val described = Seq[Any](get(weightCol).getOrElse(""), fitted.numFeatures, getFitIntercept)
    val (untilSpark40, fromSpark41) =
      ((scored :+ scoring) ++ optional, scored ++ described ++ optional :+ estimates)
    construct(classOf[LinearRegressionTrainingSummary], untilSpark40, fromSpark41)
  }
}

/** Reads saved stages. */
object LinearRegression extends DefaultParamsReadable[LinearRegression] {

  /** Reads a stage that `save` wrote. */
  override def load(path: String): LinearRegression = super.load(path)
}
