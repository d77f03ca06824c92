"""Spark ML's estimators, fitted on an Alchemist server. Import them in place of ``pyspark.ml``'s.

They have Spark's parameters, defaults and meanings, and give Spark's own models, which load and
score where Alchemist is not installed. A fit uses the latest context still open, or with none
connects as `alchemist.connect` does, once.

``fit`` raises `InputError` for bad data, and for a parameter that the server does not support,
which it names. It gives a `RuntimeWarning` if it does not converge.
"""

# ruff: noqa: E402

from typing import Self

from alchemist._loaded import require

require("pyspark", "pyspark", by="alchemist.spark.ml")

from pyspark.ml import classification, clustering, feature, regression

from alchemist._public import publish
from alchemist._spark.stage import Stage

__all__ = ["PCA", "KMeans", "LinearRegression", "LogisticRegression"]


class PCA(Stage[feature.PCAModel], feature._PCAParams):
    """Spark's `pyspark.ml.feature.PCA`.

    The components are those of the centred rows. Spark's model does not centre its scores.
    """

    _peer, _model = feature.PCA, feature.PCAModel


class LinearRegression(Stage[regression.LinearRegressionModel], regression._LinearRegressionParams):
    """Spark's `pyspark.ml.regression.LinearRegression`.

    It minimises the objective of Spark's `solver`. The loss "huber", `epsilon`, `aggregationDepth`
    and `maxBlockSizeInMB` are refused. As in Spark, making the summary scores the rows.
    """

    _peer, _model = regression.LinearRegression, regression.LinearRegressionModel

    def setLoss(self, value: str) -> Self:
        """Sets the value of `loss`."""
        return self._set(loss=value)  # PySpark's own sets a param that does not exist.


class LogisticRegression(
    Stage[classification.LogisticRegressionModel], classification._LogisticRegressionParams
):
    """Spark's `pyspark.ml.classification.LogisticRegression`.

    Bounds, `aggregationDepth` and `maxBlockSizeInMB` are refused, and so are labels of a single
    class.
    """

    _peer, _model = classification.LogisticRegression, classification.LogisticRegressionModel


class KMeans(Stage[clustering.KMeansModel], clustering._KMeansParams):
    """Spark's `pyspark.ml.clustering.KMeans`.

    A seed gives the same start for any partitioning and number of workers, but not Spark's start.
    The solver "row" and `maxBlockSizeInMB` are refused.
    """

    _peer, _model = clustering.KMeans, clustering.KMeansModel


publish(__name__)
