"""`spark_ml.py ROWS` times our stages and Spark's on one cached DataFrame, and prints JSON."""

import json
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from pyspark.ml import classification, clustering, feature, regression
from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import spark_partition_id

import alchemist
from alchemist.spark import ml
from benchmarks import models, processes
from benchmarks.problems import Matrix
from benchmarks.timing import best_of, timed

# The JIT compiler warms up on this part of the rows.
WARM_UP_DIVISOR = 10


@dataclass(frozen=True)
class Race:
    """`fitted` gives a model scikit-learn's attributes, which the objectives read.

    Of Spark's `solvers` for a fit that `is_long`, only the winner of the warm-up gets all the rows.
    """

    ours: Any
    peer: Any
    params: dict[str, object]
    solvers: list[dict[str, str]]
    fitted: Callable[[Any], dict[str, Any]]
    is_long: bool = False


def races(rows: int) -> dict[str, Race]:
    return {
        "pca": Race(
            ml.PCA,
            feature.PCA,
            {"k": models.COMPONENTS, "inputCol": "features"},
            [{}],
            lambda model: {"components_": model.pc.toArray().T},
        ),
        "linear": Race(
            ml.LinearRegression,
            regression.LinearRegression,
            {"labelCol": "y"},
            [{"solver": "normal"}, {"solver": "l-bfgs"}],
            lambda model: {"coef_": model.coefficients.toArray(), "intercept_": model.intercept},
        ),
        "logistic": Race(
            ml.LogisticRegression,
            classification.LogisticRegression,
            {"labelCol": "sign", "regParam": 1 / rows, "standardization": False},
            [{}],
            lambda model: {
                "coef_": model.coefficientMatrix.toArray(),
                "intercept_": model.interceptVector.toArray(),
            },
        ),
        # Spark takes no start from its caller, so each side draws its own by k-means||.
        "kmeans": Race(
            ml.KMeans,
            clustering.KMeans,
            {"k": models.CENTRES, "maxIter": models.ITERATIONS, "tol": 0.0, "seed": 1},
            [{"solver": "block"}, {"solver": "row"}],
            lambda model: {"cluster_centers_": np.array(model.clusterCenters())},
            is_long=True,
        ),
    }


def cached(spark: SparkSession, x: Matrix, y: Matrix, folder: Path) -> DataFrame:
    """One partition a core, on which Spark's own fits are fastest."""
    folder.mkdir()
    parts = zip(*(np.array_split(values, processes.cores()) for values in (x, y)), strict=True)
    for number, (rows, labels) in enumerate(parts):
        lists = pa.FixedSizeListArray.from_arrays(rows.ravel(), x.shape[1])
        table = pa.table({"x": lists, "y": labels, "sign": (labels > 0).astype(float)})
        parquet.write_table(table, folder / f"{number}", compression="none", use_dictionary=False)
    # A file is one row group, so splitting it would give empty partitions.
    spark.conf.set("spark.sql.files.maxPartitionBytes", "1t")
    frame = spark.read.parquet(str(folder))
    frame = frame.select(array_to_vector(frame.x).alias("features"), "y", "sign").cache()
    if frame.groupBy(spark_partition_id()).count().count() != processes.cores():
        raise RuntimeError("the rows are not in one partition for each core")
    return frame


def main(rows: int) -> None:
    spark: Any = SparkSession.builder.appName("Alchemist benchmark").getOrCreate()
    programs = spark._jvm.alchemist.programs
    figures: dict[str, Any] = {"kernels": programs.Bench.nativeKernels().mkString(", ")}
    x, y = models.inputs(rows)
    with tempfile.TemporaryDirectory() as folder, alchemist.connect() as ac:
        few = rows // WARM_UP_DIVISOR
        small = cached(spark, x[:few], y[:few], Path(folder, "small"))
        frame = cached(spark, x, y, Path(folder, "all"))

        def fit(name: str, race: Race, estimator: Any) -> dict[str, float]:
            seconds, model = best_of(programs.Heap.reset, lambda _: estimator.fit(frame))
            problem = models.MODELS[name]
            fitted = SimpleNamespace(**race.fitted(model))
            return {
                "seconds": seconds,
                "objective": problem.objective(fitted, x, problem.labels(y)),
            }

        for name, race in races(rows).items():
            ours = race.ours(**race.params)
            ours.fit(small)
            figures[name] = {"alchemist": fit(name, race, ours), "spark": {}, "dropped": {}}
            figures[name]["alchemist"]["routine"] = [
                call.seconds for call in ac.profile() if call.name.startswith("ml.")
            ][-1]
            peers = {way.get("solver", ""): race.peer(**race.params, **way) for way in race.solvers}
            for peer in peers.values():
                peer.fit(small)
            trials = {solver: timed(peer.fit, small)[0] for solver, peer in peers.items()}
            for solver, peer in peers.items():
                if race.is_long and trials[solver] > min(trials.values()):
                    figures[name]["dropped"][solver] = trials[solver] / min(trials.values())
                else:
                    figures[name]["spark"][solver] = fit(name, race, peer)
    print(json.dumps(figures))
    spark.stop()


if __name__ == "__main__":
    main(int(sys.argv[1]))
