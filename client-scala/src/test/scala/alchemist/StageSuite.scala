package alchemist

import org.apache.spark.ml.classification.LogisticRegressionModel
import org.apache.spark.ml.clustering.KMeansModel
import org.apache.spark.ml.evaluation.RegressionEvaluator
import org.apache.spark.ml.feature.PCAModel
import org.apache.spark.ml.linalg.Vectors
import org.apache.spark.ml.param.Params
import org.apache.spark.ml.regression.LinearRegressionModel
import org.apache.spark.ml.tuning.{CrossValidator, ParamGridBuilder}
import org.apache.spark.ml.{Estimator, Model, Pipeline, PipelineStage}
import org.apache.spark.ml.{classification, clustering, feature, regression}
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.functions.{col, udf}

import alchemist.ml.{KMeans, LinearRegression, LogisticRegression, PCA}

/** What is Scala's own. The models' values are compared with Spark's in `tests/spark`. */
class StageSuite extends SparkSuite {
  private lazy val spark = SparkSession.builder().config(sc.getConf).getOrCreate()

  private lazy val frame = spark
    .createDataFrame(normal(40, 3).rowIter.toVector.map { row =>
      (row.asML, 2 * row(0) - row(1) + 0.1 * math.sin(99 * row(2)), if (row(0) > row(2)) 1 else 0)
    })
    .toDF("features", "label", "class")

  private def stages = Array[PipelineStage](
    new PCA("pca").setK(2).setInputCol("features").setOutputCol("scores"),
    new KMeans("kmeans").setFeaturesCol("scores").setPredictionCol("cluster"),
    new LogisticRegression("logreg").setLabelCol("class").setRegParam(0.1).setPredictionCol(""),
    new LinearRegression("linReg").setRegParam(0.01)
  )

  test("params and defaults are Spark's") {
    def listed(stage: Params) = stage.explainParams().replace(stage.uid, "")
    assert(listed(new PCA) == listed(new feature.PCA))
    assert(listed(new KMeans) == listed(new clustering.KMeans))
    assert(listed(new LinearRegression) == listed(new regression.LinearRegression))
    assert(listed(new LogisticRegression) == listed(new classification.LogisticRegression))
  }

  test("a pipeline that release 0.1 saved still loads, as is promised") {
    def described(stage: PipelineStage) = (stage.getClass.getName, stage.uid, stage.explainParams())
    val loaded = Pipeline.read.session(spark).load("../tests/release/0.1/scala-pipeline")
    assert(loaded.getStages.toSeq.map(described) == stages.toSeq.map(described))
  }

  test("a saved pipeline fits on the server, and gives Spark's models with their summaries") {
    val path = server.folder.resolve("pipeline").toString
    new Pipeline("pipeline").setStages(stages).write.session(spark).save(path)
    withContext { ac =>
      val models = Pipeline.load(path).fit(frame).stages
      assert(ac.profile().records.count(_.name.startsWith("ml.")) == 4)
      assert(ac.status().contexts.map(_.arrays) == Seq(0))
      for ((stage, model) <- stages.zip(models)) {
        assert(model.asInstanceOf[Model[_]].parent.getClass.getName == stage.getClass.getName)
        assert(model.uid == stage.uid && model.explainParams() == stage.explainParams())
      }
      assert(models(0).getClass == classOf[PCAModel])
      assert(models(1).asInstanceOf[KMeansModel].summary.clusterSizes.sum == 40)
      assert(models(2).asInstanceOf[LogisticRegressionModel].binarySummary.accuracy > 0.9)
      val ours = models(3).asInstanceOf[LinearRegressionModel].summary
      val theirs = new regression.LinearRegression().setRegParam(0.01).fit(frame).summary
      assert((ours.r2adj - theirs.r2adj).abs < 1e-12)
      assert(ours.tValues.zip(theirs.tValues).count { case (p, q) => (p / q - 1).abs < 1e-9 } == 4)
    }
  }

  test("a fit reads its rows once") {
    val reads = sc.longAccumulator
    val counted = udf { (i: Long) => reads.add(1); Vectors.dense(i.toDouble, (i % 3).toDouble) }
    val rows =
      spark.range(20).select(counted(col("id")).as("features"), (col("id") % 2).as("label"))
    val estimators = Seq[Estimator[_]](
      new PCA().setK(1).setInputCol("features"),
      new KMeans,
      new LogisticRegression
    )
    withContext(_ => estimators.foreach(_.fit(rows): Any))
    assert(reads.value == 3 * 20)
  }

  test("parallel fits share the one context that the first opens", OnOneSpark) {
    val stage = new LinearRegression
    val validator = new CrossValidator()
      .setEstimator(stage)
      .setEstimatorParamMaps(
        new ParamGridBuilder().addGrid(stage.regParam, Array(9.0, 1e-3)).build()
      )
      .setEvaluator(new RegressionEvaluator)
      .setNumFolds(2)
      .setParallelism(2)
    val best = validator.fit(frame).bestModel.asInstanceOf[LinearRegressionModel]
    closing(Alchemist.current(sc)) { ac =>
      assert(best.getRegParam == 1e-3)
      assert(ac.profile().records.count(_.name == "ml.linear_regression") == 5)
    }
  }

  test("what is not supported is refused by name, also from a param map") {
    val stage = new LinearRegression
    assertFails[InputException]("loss=huber")(stage.fit(frame, stage.loss -> "huber"))
    assertFails[InputException]("initialModel")(new LogisticRegression().setInitialModel(null))
  }
}
