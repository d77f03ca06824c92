package alchemist.ml

import org.apache.spark.ml.feature.{PCA => SparkPCA, PCAModel}
import org.apache.spark.ml.linalg.{DenseMatrix, DenseVector}
import org.apache.spark.ml.util.{DefaultParamsReadable, Identifiable}
import org.apache.spark.sql.Dataset
import org.apache.spark.sql.types.StructType

import alchemist.internal.ml.SparkModels

/**
 * Spark's `PCA`, fitted in the latest context still open, or else in a new one.
 *
 * The components are those of the centred rows. Spark's `PCAModel` does not centre its scores.
 *
 * @param id its `uid`
 */
final class PCA(id: String) extends SparkPCA(id) with Stage[PCAModel] {

  /** With a random `uid`. */
  def this() = this(Identifiable.randomUID("pca"))

  /** Sends the columns in one pass, and gives Spark's own model. */
  override def fit(dataset: Dataset[_]): PCAModel = fitOnServer(dataset)

  override private[ml] def checkSupported(): Unit = ()

  override private[alchemist] def routine = "pca"

  override private[alchemist] def columns = Seq("x" -> getInputCol)

  override private[alchemist] def arguments(schema: StructType, width: Long) = Seq("k" -> getK)

  override private[alchemist] def outputs = Seq("components", "variance_ratio")

  override private[alchemist] def model(found: Map[String, Array[Double]], dataset: Dataset[_]) = {
    val components = new DenseMatrix(found("components").length / getK, getK, found("components"))
    val ratios = new DenseVector(found("variance_ratio"))
    adopted(SparkModels.construct(classOf[PCAModel], Seq(uid, components, ratios)))
  }
}

/** Reads saved stages. */
object PCA extends DefaultParamsReadable[PCA] {

  /** Reads a stage that `save` wrote. */
  override def load(path: String): PCA = super.load(path)
}
