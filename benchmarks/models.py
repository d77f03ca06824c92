"""The models that every side fits: their data, their estimators, and each one's objective."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn import cluster, decomposition, linear_model

from alchemist import ml
from benchmarks.problems import Matrix

ROWS, COLUMNS = 500_000, 128
COMPONENTS, CENTRES, ITERATIONS = 10, 100, 20
NORMAL_EQUATIONS = "Ridge(0), by the bare normal equations"


@dataclass(frozen=True)
class Model:
    """`ours` and each of the `peers` make an estimator for an X.

    A fit counts if its `objective` is within `tolerance` of the best peer's, relatively.
    `references` are timed and shown, but are not accurate on ill-conditioned data.
    """

    summary: str
    target: float
    labels: Callable[[Matrix], Any]
    objective: Callable[[Any, Matrix, Any], float]
    tolerance: float
    ours: Callable[[Matrix], Any]
    peers: dict[str, Callable[[Matrix], Any]]
    references: tuple[str, ...] = ()


def inputs(rows: int) -> tuple[Matrix, Matrix]:
    random = np.random.default_rng(0)
    x = random.standard_normal((rows, COLUMNS))
    x /= np.sqrt(1 + np.arange(COLUMNS))
    return x, x @ random.standard_normal(COLUMNS) + random.standard_normal(rows)


def squared_error(fitted: Any, x: Matrix, y: Matrix) -> float:
    return float(np.mean((x @ fitted.coef_ + fitted.intercept_ - y) ** 2))


def penalised_log_loss(fitted: Any, x: Matrix, y: Matrix) -> float:
    coefficients = fitted.coef_[0]
    margins = (x @ coefficients + fitted.intercept_[0]) * (2 * y - 1)
    return float(np.logaddexp(0, -margins).sum() + coefficients @ coefficients / 2) / len(x)


def variance_left(fitted: Any, x: Matrix, _: None) -> float:
    total = np.vdot(x, x) / len(x) - np.sum(x.mean(axis=0) ** 2)
    # Components that are too long, or repeated, must not seem to explain more.
    basis = np.linalg.qr(fitted.components_.T)[0]
    return float(total - (x @ basis).var(axis=0).sum())


def inertia(fitted: Any, x: Matrix, _: None) -> float:
    centres = fitted.cluster_centers_
    squares = (centres**2).sum(axis=1)
    nearest = sum((squares - 2 * rows @ centres.T).min(1).sum() for rows in np.array_split(x, 50))
    return float(np.vdot(x, x) + nearest) / len(x)


def from_first_rows(estimator: Any, x: Matrix, **options: object) -> Any:
    start = x[:CENTRES].copy()
    return estimator(CENTRES, init=start, n_init=1, max_iter=ITERATIONS, tol=0, **options)


def with_options(estimator: Any, **options: object) -> Callable[[Matrix], Any]:
    return lambda _: estimator(**options)


MODELS = {
    "kmeans": Model(
        f"KMeans, {CENTRES} centres, {ITERATIONS} iterations",
        target=1.2,
        labels=lambda _: None,
        objective=inertia,
        tolerance=1e-6,
        ours=lambda x: from_first_rows(ml.KMeans, x),
        peers={
            name: partial(from_first_rows, cluster.KMeans, algorithm=name, copy_x=False)
            for name in ("lloyd", "elkan")
        },
    ),
    "logistic": Model(
        "LogisticRegression",
        target=1.5,
        labels=lambda y: (y > 0).astype(float),
        objective=penalised_log_loss,
        # Loose enough to admit each solver at its default `tol`.
        tolerance=1e-4,
        ours=lambda _: ml.LogisticRegression(),
        peers={
            name: with_options(linear_model.LogisticRegression, solver=name)
            for name in ("lbfgs", "newton-cholesky", "newton-cg")
        },
    ),
    "pca": Model(
        f"PCA, {COMPONENTS} components",
        target=1,
        labels=lambda _: None,
        objective=variance_left,
        tolerance=1e-10,
        ours=lambda _: ml.PCA(COMPONENTS),
        peers={
            name: with_options(decomposition.PCA, n_components=COMPONENTS, svd_solver=name)
            for name in ("covariance_eigh", "arpack")
        },
    ),
    "linear": Model(
        "LinearRegression",
        target=3,
        labels=lambda y: y,
        objective=squared_error,
        tolerance=1e-12,
        ours=lambda _: ml.LinearRegression(),
        peers={
            "lstsq": with_options(linear_model.LinearRegression, copy_X=False),
            NORMAL_EQUATIONS: with_options(linear_model.Ridge, alpha=0, copy_X=False),
        },
        references=(NORMAL_EQUATIONS,),
    ),
}
