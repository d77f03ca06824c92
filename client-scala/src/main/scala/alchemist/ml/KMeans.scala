package alchemist.ml

import org.apache.spark.ml.clustering.{KMeans => SparkKMeans, KMeansModel, KMeansSummary}
import org.apache.spark.ml.util.{DefaultParamsReadable, Identifiable}
import org.apache.spark.mllib.clustering.{KMeansModel => Centres}
import org.apache.spark.mllib.linalg.Vectors
import org.apache.spark.sql.Dataset
import org.apache.spark.sql.types.StructType

import alchemist.internal.ml.SparkModels.{construct, scorer, withSummary}

/**
 * Spark's `KMeans`, fitted in the latest context still open, or else in a new one.
 *
 * A seed gives the same start for any partitioning and number of workers, but not Spark's start.
 * The solver "row" and `maxBlockSizeInMB` are refused.
 *
 * @param id its `uid`
 */
final class KMeans(id: String) extends SparkKMeans(id) with Stage[KMeansModel] {

  /** With a random `uid`. */
  def this() = this(Identifiable.randomUID("kmeans"))

  // Spark derives the default from the name of the class.
  setDefault(seed -> classOf[SparkKMeans].getName.hashCode.toLong)

  /** Sends the columns in one pass, and gives Spark's own model. */
  override def fit(dataset: Dataset[_]): KMeansModel = fitOnServer(dataset)

  override private[ml] def checkSupported(): Unit = {
    if (getSolver == "row") refuse("solver=row", "the server always works on blocks of rows")
    refuseTuning(maxBlockSizeInMB)
  }

  override private[alchemist] def routine = "kmeans"

  override private[alchemist] def columns = ("x" -> getFeaturesCol) +: weights(weightCol)

  override private[alchemist] def arguments(schema: StructType, width: Long) = Seq[(String, Any)](
    "convention" -> "spark",
    "k" -> getK,
    "init" -> getInitMode,
    "init_steps" -> getInitSteps,
    "max_iter" -> getMaxIter,
    "tol" -> getTol,
    "seed" -> getSeed,
    "distance" -> getDistanceMeasure,
    "labels" -> false
  )

  override private[alchemist] def outputs =
    Seq("centres", "sizes", "cost", "iterations", "converged")

  override private[alchemist] def model(found: Map[String, Array[Double]], dataset: Dataset[_]) = {
    val (cost, iterations) = (found("cost").head, found("iterations").head.toInt)
    // There are fewer than k if the distinct rows are.
    val width = found("centres").length / found("sizes").length
    val rows = found("centres").grouped(width).map(Vectors.dense).toArray
    val centres = new Centres(rows, getDistanceMeasure, cost, iterations)
    val fitted = adopted(construct(classOf[KMeansModel], Seq(uid, centres)))
    val scoring = scorer(fitted, fitted.predictionCol)
    val scored = Seq(scoring.transform(dataset), scoring.getPredictionCol, getFeaturesCol)
    withSummary(
      fitted,
      construct(classOf[KMeansSummary], scored ++ Seq[Any](getK, iterations, cost))
    )
  }
}

/** Reads saved stages. */
object KMeans extends DefaultParamsReadable[KMeans] {

  /** Reads a stage that `save` wrote. */
  override def load(path: String): KMeans = super.load(path)
}
