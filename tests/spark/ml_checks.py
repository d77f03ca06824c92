"""Public data as DataFrames, and Spark's objectives in NumPy."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyspark
from pyspark.ml.linalg import Vectors
from scipy.special import logsumexp
from sklearn import datasets

SAMPLES = Path(pyspark.__file__).parent / "data" / "mllib"


class Data(NamedTuple):
    """`frame` has the columns features, label and w."""

    x: np.ndarray
    y: np.ndarray
    w: np.ndarray
    frame: object


def as_data(spark, x, y, sparse=False, partitions=1):
    """The rows are kept in the JVM, so that no job on them needs Python."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    w = np.random.default_rng(0).integers(0, 4, len(x)) / 2
    vectors = [
        Vectors.sparse(len(row), row.nonzero()[0], row[row != 0]) if sparse else Vectors.dense(row)
        for row in x
    ]
    rows = spark.sparkContext.parallelize(
        zip(vectors, y.tolist(), w.tolist(), strict=True), partitions
    )
    schema = pyspark.sql.types.StructType().add("features", pyspark.ml.linalg.VectorUDT())
    frame = spark.createDataFrame(rows, schema.add("label", "double").add("w", "double"))
    return Data(x, y, w, frame.localCheckpoint())


def load(spark, name):
    """One of scikit-learn's sets, dense, or one of Spark's samples, sparse."""
    if name.startswith("sample"):
        x, y = datasets.load_svmlight_file(SAMPLES / f"{name}_data.txt", zero_based=False)
        return as_data(spark, x.toarray(), y, sparse=True)
    return as_data(spark, *getattr(datasets, f"load_{name}")(return_X_y=True))


def weights(model, data):
    return data.w if model.isSet("weightCol") else np.ones(len(data.x))


def deviation(values, w, unbiased):
    squares = w @ (values - np.average(values, 0, w)) ** 2
    return np.sqrt(squares / (w.sum() - unbiased * (w @ w) / w.sum()))


def penalty(model, scales, coefficients, l2_divisor=1):
    scaled = coefficients * (scales if model.getStandardization() else 1)
    share = model.getElasticNetParam()
    l1, l2 = np.abs(scaled).sum(), (scaled**2).sum() / 2 / l2_divisor
    return model.getRegParam() * (share * l1 + (1 - share) * l2)


def squared_error(model, data):
    w, unbiased = weights(model, data), model.getSolver() == "l-bfgs"
    coefficients = model.coefficients.toArray()
    loss = np.average((data.x @ coefficients + model.intercept - data.y) ** 2, weights=w) / 2
    scales, spread = (deviation(values, w, unbiased) for values in (data.x, data.y))
    return loss + penalty(model, scales, coefficients, spread)


def log_loss(model, data):
    w, coefficients = weights(model, data), model.coefficientMatrix.toArray()
    margins = data.x @ coefficients.T + model.interceptVector.toArray()
    if len(coefficients) == 1:
        margins = np.column_stack([np.zeros(len(w)), margins])
    losses = logsumexp(margins, 1) - margins[np.arange(len(w)), data.y.astype(int)]
    return np.average(losses, weights=w) + penalty(model, deviation(data.x, w, True), coefficients)


def cost(model, data):
    x, centres = data.x, np.array(model.clusterCenters())
    if model.getDistanceMeasure() == "cosine":
        distances = 1 - x @ centres.T / np.linalg.norm(x, axis=1, keepdims=True)
    else:
        distances = ((x[:, None] - centres) ** 2).sum(2)
    return weights(model, data) @ distances.min(1)
