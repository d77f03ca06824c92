package alchemist.ml

import java.util.Locale

import org.apache.spark.ml.attribute.{Attribute, BinaryAttribute, NominalAttribute}
import org.apache.spark.ml.classification.{
  LogisticRegression => SparkLogisticRegression,
  LogisticRegressionModel
}
import org.apache.spark.ml.linalg.{DenseMatrix, Vectors}
import org.apache.spark.ml.util.{DefaultParamsReadable, Identifiable}
import org.apache.spark.sql.Dataset
import org.apache.spark.sql.types.StructType

import alchemist.InputException
import alchemist.internal.ml.SparkModels.{construct, scorer, withSummary}

/**
 * Spark's `LogisticRegression`, fitted in the latest context still open, or else in a new one.
 *
 * Bounds, an initial model, `aggregationDepth` and `maxBlockSizeInMB` are refused, and so are
 * labels of a single class.
 *
 * @param id its `uid`
 */
final class LogisticRegression(id: String)
    extends SparkLogisticRegression(id)
    with Stage[LogisticRegressionModel] {

  /** With a random `uid`. */
  def this() = this(Identifiable.randomUID("logreg"))

  /** Sets `featuresCol`. */
  override def setFeaturesCol(value: String): this.type = set(featuresCol, value)

  /** Sets `labelCol`. */
  override def setLabelCol(value: String): this.type = set(labelCol, value)

  /** Sets `predictionCol`. */
  override def setPredictionCol(value: String): this.type = set(predictionCol, value)

  /** Sets `rawPredictionCol`. */
  override def setRawPredictionCol(value: String): this.type = set(rawPredictionCol, value)

  /** Sets `probabilityCol`. */
  override def setProbabilityCol(value: String): this.type = set(probabilityCol, value)

  /** Throws an `InputException`: the server chooses its own start. */
  override def setInitialModel(model: LogisticRegressionModel): this.type =
    refuse("initialModel", "the server chooses its own start")

  /** Sends the columns in one pass, and gives Spark's own model. */
  override def fit(dataset: Dataset[_]): LogisticRegressionModel = fitOnServer(dataset)

  override private[ml] def checkSupported(): Unit = {
    refuseChanged(
      "the server does not fit under bounds",
      lowerBoundsOnCoefficients,
      upperBoundsOnCoefficients,
      lowerBoundsOnIntercepts,
      upperBoundsOnIntercepts
    )
    refuseTuning(aggregationDepth, maxBlockSizeInMB)
  }

  override private[alchemist] def routine = "logistic_regression"

  override private[alchemist] def columns =
    Seq("x" -> getFeaturesCol, "y" -> getLabelCol) ++ weights(weightCol)

  override private[alchemist] def arguments(schema: StructType, width: Long) = {
    val declared = Attribute.fromStructField(schema(getLabelCol)) match {
      case _: BinaryAttribute => Some(2)
      case nominal: NominalAttribute => nominal.getNumValues
      case _ => None
    }
    Seq[(String, Any)](
      "convention" -> "spark",
      "family" -> getFamily.toLowerCase(Locale.ROOT),
      "classes" -> declared,
      "l1" -> getRegParam * getElasticNetParam,
      "l2" -> getRegParam * (1 - getElasticNetParam),
      "intercept" -> getFitIntercept,
      "standardise" -> getStandardization,
      "max_iter" -> getMaxIter,
      "tol" -> getTol
    )
  }

  override private[alchemist] def outputs =
    Seq("coefficients", "intercepts", "history", "converged")

  override private[alchemist] def model(found: Map[String, Array[Double]], dataset: Dataset[_]) = {
    val (values, rows) = (found("coefficients"), found("intercepts").length)
    val classes = rows.max(2)
    for (cuts <- get(thresholds) if cuts.length != classes) {
      throw new InputException(
        s"thresholds has ${cuts.length} values, but there are $classes classes; give one for each"
      )
    }
    val coefficients = new DenseMatrix(rows, values.length / rows, values, true).compressedRowMajor
    val parts = Seq[Any](uid, coefficients, Vectors.dense(found("intercepts")), classes, rows > 1)
    val fitted = adopted(construct(classOf[LogisticRegressionModel], parts))
    withSummary(fitted, summary(fitted, found("history"), dataset))
  }

  private def summary(
      fitted: LogisticRegressionModel,
      history: Array[Double],
      dataset: Dataset[_]
  ): Any = {
    val binary = if (fitted.numClasses == 2) "Binary" else ""
    val name = s"org.apache.spark.ml.classification.${binary}LogisticRegressionTrainingSummaryImpl"
    val scoring = scorer(fitted, fitted.probabilityCol, fitted.predictionCol)
    val scored =
      Seq[Any](scoring.transform(dataset), scoring.getProbabilityCol, scoring.getPredictionCol)
    val inputs = Seq(getLabelCol, getFeaturesCol, get(weightCol).getOrElse(""))
    construct(Class.forName(name), scored ++ inputs :+ history)
  }
}

/** Reads saved stages. */
object LogisticRegression extends DefaultParamsReadable[LogisticRegression] {

  /** Reads a stage that `save` wrote. */
  override def load(path: String): LogisticRegression = super.load(path)
}
