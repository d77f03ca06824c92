"""Our estimators in the place of Spark's: params, errors, pipelines and tuning."""

import inspect
import math

import pytest
from pyspark.ml import Pipeline, classification, clustering, feature, regression
from pyspark.ml.evaluation import RegressionEvaluator
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import Matrices, Vectors
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder

import alchemist
from alchemist import InputError
from alchemist._recovery import current
from alchemist._spark import jar, translation
from alchemist.spark.ml import PCA, KMeans, LinearRegression, LogisticRegression
from harness import is_running, wait_until
from spark.ml_checks import load


@pytest.fixture
def ac(server):
    with server.connect(workers=2) as context:
        yield context


@pytest.fixture(scope="module")
def wine(classic):
    return load(classic, "wine").frame


def rows(spark, x="id", label="id % 2", w="1", count=4):
    frame = spark.range(0, count, 1, 1).selectExpr(
        f"array(double({x}), 1d) x", f"double({label}) label", f"double({w}) w"
    )
    return frame.withColumn("features", array_to_vector(frame.x))


def arrays_in(ac):
    (own,) = (each for each in ac.status()["contexts"] if each["id"] == ac._session.id)
    return own["arrays"]


def test_params_defaults_and_setters_are_sparks(classic):
    def described(stage):
        setters = [name for name in dir(stage) if name.startswith(("set", "get"))]
        return stage.explainParams().replace(stage.uid, ""), setters, inspect.signature(type(stage))

    peers = {
        PCA: feature.PCA,
        KMeans: clustering.KMeans,
        LinearRegression: regression.LinearRegression,
        LogisticRegression: classification.LogisticRegression,
    }
    for ours, theirs in peers.items():
        assert described(ours()) == described(theirs())
    assert LogisticRegression().setThresholds([1, 3]).getThreshold() == 0.75
    with pytest.raises(TypeError, match="alpha"):
        LinearRegression(alpha=1)


def test_a_param_that_is_unsupported_or_invalid_is_named_before_anything_is_sent(ac, wine):
    bounds = {"Coefficients": Matrices.dense(1, 1, [0]), "Intercepts": Vectors.dense(0)}
    refused = {
        LinearRegression: {"loss": "huber", "epsilon": 2, "aggregationDepth": 3, "regParam": -1},
        LogisticRegression: {"aggregationDepth": 3, "maxBlockSizeInMB": 2, "tol": math.nan}
        | {f"{end}BoundsOn{of}": bounds[of] for end in ("lower", "upper") for of in bounds},
        KMeans: {"solver": "row", "maxBlockSizeInMB": 2, "k": 1},
    }
    for kind, params in refused.items():
        for name, value in params.items():
            with pytest.raises(InputError, match=rf"\b{name}\b"):
                kind(**{name: value}).fit(wine)
    with pytest.raises(InputError, match="absent"):
        PCA(k=1, inputCol="absent").fit(wine)
    with pytest.raises(InputError, match="Spark DataFrame, not a list"):
        KMeans().fit([[1.0]])
    assert not ac.profile()


def test_bad_data_gets_a_clear_error_and_leaves_nothing_on_the_server(ac, classic):
    nan, null = "if(id = 2, 'NaN', string(id))", "nullif(id, 2)"
    cases = [
        (PCA(k=1, inputCol="features"), {"x": nan}, "NaN at row 2, column 0"),
        (PCA(k=3, inputCol="features"), {}, "3 components with only 2 features"),
        (LinearRegression(), {"label": nan}, "NaN.* row 2"),
        (LinearRegression(), {"label": null}, "row 2 .* null in column 'label'; fill or drop"),
        (LinearRegression(), {"count": 0}, "no rows"),
        (LinearRegression(weightCol="w"), {"w": "1 - id"}, "row 2"),
        (LogisticRegression(), {"label": "1"}, "class"),
        (LogisticRegression(), {"label": "id / 2"}, "0.5"),
        (LogisticRegression(family="binomial"), {"label": "id"}, "binomial"),
        (LogisticRegression(thresholds=[1, 1, 1], regParam=1), {}, "3 values.* 2 classes"),
        (KMeans(k=5), {}, "more clusters than there are rows"),
    ]
    for stage, columns, message in cases:
        with pytest.raises(InputError, match=message):
            stage.fit(rows(classic, **columns))
    wait_until(lambda: not arrays_in(ac))


def test_a_jar_of_another_version_is_refused(ac, classic, monkeypatch):
    message = rf"jar of Alchemist {alchemist.__version__}.* client is 9\.9\.9; restart Spark"
    # The stages check for themselves, since Spark Connect can ask the jar nothing else.
    monkeypatch.setattr(translation, "__version__", "9.9.9")
    with pytest.raises(InputError, match=message):
        KMeans().fit(rows(classic))
    monkeypatch.setattr(jar, "__version__", "9.9.9")
    with pytest.raises(InputError, match=message):
        ac.send(classic.range(2))
    assert not ac.profile()


def test_kmeans_takes_arrays_and_has_no_more_centres_than_distinct_rows(ac, classic):
    model = KMeans(k=3, featuresCol="x", weightCol=None).fit(rows(classic, x="id & 1"))
    assert sorted(map(list, model.clusterCenters())) == [[0, 1], [1, 1]]


def test_a_fit_that_does_not_converge_warns(ac, wine):
    with pytest.warns(RuntimeWarning, match="did not converge; raise maxIter") as caught:
        model = LogisticRegression(maxIter=1).fit(wine)
    assert (model.summary.totalIterations, caught[0].filename) == (1, __file__)


def test_a_saved_validator_tunes_a_pipeline_in_parallel_on_one_private_server(wine, tmp_path):
    reduce, regress = (
        PCA(k=3, inputCol="features", outputCol="z"),
        LinearRegression(featuresCol="z"),
    )
    CrossValidator(
        estimator=Pipeline(stages=[reduce, regress]),
        estimatorParamMaps=ParamGridBuilder().addGrid(regress.regParam, [1e3, 1e-3]).build(),
        evaluator=RegressionEvaluator(),
        numFolds=2,
        parallelism=2,
        seed=1,
    ).save(str(tmp_path / "validator"))
    best = CrossValidator.load(str(tmp_path / "validator")).fit(wine).bestModel
    with alchemist.Context._of(current()) as ac:
        assert [call.name for call in ac.profile()].count("ml.linear_regression") == 5
        wait_until(lambda: not arrays_in(ac))
        pid = ac.status()["workers"][0]["pid"]
    wait_until(lambda: not is_running(pid))
    assert list(map(type, best.stages)) == [feature.PCAModel, regression.LinearRegressionModel]
    assert (best.stages[1].uid, best.stages[1].getRegParam()) == (regress.uid, 1e-3)
