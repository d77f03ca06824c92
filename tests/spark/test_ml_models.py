"""Our stages' models against Spark's, on public data and on hard cases."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pyspark.ml import classification, clustering, feature, regression
from sklearn.linear_model import Ridge

from alchemist.spark.ml import PCA, KMeans, LinearRegression, LogisticRegression
from spark.ml_checks import as_data, cost, deviation, load, log_loss, squared_error, weights

pytestmark = pytest.mark.filterwarnings("error:.*did not converge")

# Each of Spark's iterations is a job, so most of the comparisons run only on request.
large = functools.partial(pytest.param, marks=pytest.mark.large)
NET = {"regParam": 0.1, "elasticNetParam": 0.5}


@pytest.fixture(autouse=True)
def ac(server):
    with server.connect(workers=2) as context:
        yield context


@pytest.fixture(scope="module")
def data(classic):
    return functools.cache(functools.partial(load, classic))


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("diabetes", NET | {"weightCol": "w", "standardization": False}),
        ("sample_linear_regression", NET | {"solver": "l-bfgs", "weightCol": "w"}),
        large("diabetes", {}),
        large("diabetes", NET | {"solver": "l-bfgs", "standardization": False}),
        large("sample_linear_regression", {"regParam": 0.3, "elasticNetParam": 0.8}),
        large("wine", {"regParam": 0.5, "solver": "l-bfgs", "fitIntercept": False}),
        large("wine", NET | {"fitIntercept": False, "weightCol": "w"}),
        large("digits", {}),
        large("digits", NET),
        large("sample_libsvm", {"regParam": 0.1}),
    ],
)
def test_linear_regression_is_no_worse_than_sparks(data, name, params):
    found = data(name)
    ours, theirs = (
        kind(**params).fit(found.frame) for kind in (LinearRegression, regression.LinearRegression)
    )
    reached = squared_error(theirs, found)
    # Where Spark iterates, its own account shows that the objective here is Spark's.
    if history := theirs.summary.objectiveHistory[1:]:
        spread = deviation(found.y, weights(theirs, found), theirs.getSolver() == "l-bfgs")
        assert reached / spread**2 == pytest.approx(history[-1])
    assert squared_error(ours, found) <= reached * (1 + 1e-6)


def test_ridge_has_sparks_meaning_and_summary_and_not_scikit_learns(data):
    x, y, _, frame = data("diabetes")
    frame = frame.withColumn("label", frame.label.cast("int"))
    ours, theirs = (
        kind(regParam=2, weightCol="w").fit(frame)
        for kind in (LinearRegression, regression.LinearRegression)
    )
    assert_allclose([*ours.coefficients, ours.intercept], [*theirs.coefficients, theirs.intercept])
    for name in ("rootMeanSquaredError", "r2", "coefficientStandardErrors", "pValues"):
        assert_allclose(getattr(ours.summary, name), getattr(theirs.summary, name), 1e-7, 1e-14)
    assert ours.summary.residuals.first()[0] == pytest.approx(y[0] - ours.predict(frame.first()[0]))

    plain = LinearRegression(regParam=2, standardization=False).fit(frame).coefficients.toArray()
    assert_allclose(plain, Ridge(2 * len(y) / y.std()).fit(x, y).coef_)
    assert not np.allclose(plain, Ridge(2).fit(x, y).coef_, rtol=0.1)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("wine", {"regParam": 0.3, "weightCol": "w"}),
        ("sample_libsvm", {"regParam": 0.5, "standardization": True}),
        large("sample_libsvm", {"regParam": 0.3, "elasticNetParam": 0.8}),
        large("sample_libsvm", {"regParam": 0.1, "family": "Multinomial", "fitIntercept": False}),
        large("sample_multiclass_classification", {}),
        large("sample_multiclass_classification", NET | {"standardization": False}),
        large("wine", NET | {"weightCol": "w"}),
        large("digits", {"regParam": 0.01}),
        large("digits", {"regParam": 0.01, "elasticNetParam": 1.0}),
    ],
)
def test_logistic_regression_is_no_worse_than_sparks(data, name, params):
    found = data(name)
    kinds = (LogisticRegression, classification.LogisticRegression)
    ours, theirs = (kind(**params).fit(found.frame) for kind in kinds)
    reached = theirs.summary.objectiveHistory[-1]
    assert log_loss(theirs, found) == pytest.approx(reached)
    assert log_loss(ours, found) == pytest.approx(ours.summary.objectiveHistory[-1])
    assert log_loss(ours, found) <= reached * (1 + 1e-6)
    assert ours.coefficientMatrix.toArray().shape == theirs.coefficientMatrix.toArray().shape
    assert (ours.numClasses, type(ours.summary)) == (theirs.numClasses, type(theirs.summary))


def test_classes_come_from_the_labels_or_their_metadata_and_thresholds_apply(data):
    _, y, _, frame = data("sample_libsvm")
    # These classes are separable, so with no penalty the loss falls towards zero.
    model = LogisticRegression(threshold=1.0).fit(frame)
    assert log_loss(model, data("sample_libsvm")) < 1e-4
    assert model.summary.accuracy == pytest.approx(np.mean(y == 0))
    declared = frame.withMetadata("label", {"ml_attr": {"type": "nominal", "num_vals": 3}})
    for rows in (declared, frame.withColumn("label", 2 * frame.label)):
        model = LogisticRegression(regParam=0.1).fit(rows)
        assert model.numClasses == 3
        assert np.isfinite(model.interceptVector.toArray()).all()


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("sample_kmeans", {"initMode": "random", "solver": "block"}),
        large("wine", {"k": 3, "weightCol": "w"}),
        large("wine", {"k": 3, "distanceMeasure": "cosine", "tol": 1e-9}),
        large("diabetes", {"k": 4, "maxIter": 100}),
        large("digits", {"k": 10, "maxIter": 100}),
    ],
)
def test_kmeans_is_no_worse_than_sparks(data, name, params):
    found, seeds = data(name), range(1 if name == "sample_kmeans" else 3)
    ours, theirs = (
        [kind(seed=seed, **params).fit(found.frame) for seed in seeds]
        for kind in (KMeans, clustering.KMeans)
    )
    # The two draw different starts, and so may end in neighbouring minima.
    best = min(cost(model, found) for model in theirs)
    assert min(cost(model, found) for model in ours) <= best * 1.01
    assert ours[0].summary.trainingCost == pytest.approx(cost(ours[0], found))


def test_cosine_kmeans_takes_weights_and_scores_by_angle(data):
    found = data("wine")
    model = KMeans(k=3, distanceMeasure="cosine", weightCol="w", seed=-1).fit(found.frame)
    centres = np.array(model.clusterCenters())
    assert_allclose(np.linalg.norm(centres, axis=1), 1)
    assert model.summary.trainingCost == pytest.approx(cost(model, found))
    assert model.summary.clusterSizes == np.bincount((found.x @ centres.T).argmax(1)).tolist()


@pytest.mark.parametrize(
    "name", ["digits", large("wine"), large("diabetes"), large("sample_libsvm")]
)
def test_pca_is_no_worse_than_sparks(data, name):
    x, _, _, frame = data(name)
    ours, theirs = (kind(k=3, inputCol="features").fit(frame) for kind in (PCA, feature.PCA))
    _, s, vt = np.linalg.svd(x - x.mean(0), full_matrices=False)
    assert_allclose(np.abs(vt[:3] @ ours.pc.toArray()), np.eye(3), atol=1e-9)
    assert_allclose(ours.explainedVariance, s[:3] ** 2 / (s @ s))
    kept, reached = ((x @ model.pc.toArray()).var(0).sum() for model in (ours, theirs))
    assert kept >= reached * (1 - 1e-12)
    if name == "digits":
        assert_allclose(ours.explainedVariance, [0.1489059358, 0.1361877124, 0.1179459376])


def test_pca_does_not_centre_its_scores(classic):
    frame = as_data(classic, [[1, 1], [1, 2], [4, 4], [5, 4]], np.zeros(4), partitions=5).frame
    model = PCA(k=1, inputCol="features", outputCol="score").fit(frame)
    assert model.transform(frame).first().score[0] == pytest.approx(1.3949717)


def test_huge_means_constant_columns_and_constant_labels_give_right_answers(classic):
    varying = np.random.default_rng(1).integers(-8, 9, (60, 2)).astype(float)
    y = varying @ [2, -3]
    frame = as_data(classic, np.column_stack([varying + 2**40, np.full(60, 0.1)]), y).frame
    assert_allclose(LinearRegression().fit(frame).coefficients, [2, -3, 0], atol=1e-9)
    flat = LinearRegression(regParam=1).fit(frame.withColumn("label", 0 * frame.label + 7))
    assert (flat.coefficients.numNonzeros(), flat.intercept) == (0, 7)

    signs = frame.withColumn("label", (frame.label > 0).cast("byte"))
    near = as_data(classic, varying, y > 0).frame
    far, expected = (LogisticRegression(regParam=0.1).fit(rows) for rows in (signs, near))
    assert_allclose(far.coefficients, [*expected.coefficients, 0], rtol=1e-5)

    variances = np.linalg.eigvalsh(np.cov(varying.T))[::-1]
    ratios = PCA(k=3, inputCol="features").fit(frame).explainedVariance
    assert_allclose(ratios, [*variances / variances.sum(), 0], atol=1e-9)
