"""k-means clustering."""

import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from alchemist._errors import InputError
from alchemist._handle.array import Array
from alchemist.ml import _base, _parameters
from alchemist.ml._base import Matrix

# What n_init="auto" means for starts that are drawn with no regard to the distances.
_BLIND_STARTS = 10


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, _base.Estimator):  # type: ignore[misc]
    """k-means by Lloyd's iteration, as `sklearn.cluster.KMeans`.

    Parameters
    ----------
    n_clusters : int, default 8
    init : {"k-means++", "k-means||", "random"}, array_like or callable, default "k-means++"
        "k-means++" reads X once for each cluster, and "k-means||" a few times in all. An array
        holds the first centres, and a callable gives one from ``(X, n_clusters, random_state)``.
    n_init : int or "auto", default "auto"
        From how many starts to keep the best. "auto" is 10 for "random" or a callable, and else 1.
    max_iter : int, default 300
        A fit that has not converged by then gives a `ConvergenceWarning`.
    tol : float, default 1e-4
        It has converged when the centres' squared moves add up to at most this times the mean
        variance of the features, or when no label changes.
    verbose, algorithm
        Only their defaults are supported.
    random_state : int or RandomState, optional
        A seed gives the same clusters on any number of workers, but not scikit-learn's start.
    copy_x : bool, default True
        False allows X to be changed during the fit, which is never needed.

    Attributes
    ----------
    cluster_centers_ : (n_clusters, n_features_in_) ndarray
    labels_ : (n_samples,) ndarray
        `fit_predict` gives them as an `Array` with the keys, if X is one.
    inertia_ : float
    n_iter_ : int
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: object = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm

    def fit(self, X: object, y: object = None, sample_weight: object = None) -> Self:
        """Cluster X. `y` is there for pipelines, and is not used."""
        self._fit(self._features(X, reset=True), sample_weight)
        return self

    def fit_predict(self, X: object, y: object = None, sample_weight: object = None) -> Any:
        """Cluster X and return its labels."""
        _, labels = self._fit(self._features(X, reset=True), sample_weight)
        return labels if isinstance(X, Array) else self.labels_

    def fit_transform(self, X: object, y: object = None, sample_weight: object = None) -> Any:
        """Cluster X and return its distances from the centres. X is sent once."""
        X = self._features(X, reset=True)
        sent, _ = self._fit(X, sample_weight)
        return _base.like(X, self._apply("distances", sent)["distances"])

    def predict(self, X: object) -> Any:
        """Return the number of the centre that is nearest to each sample."""
        labels = self._apply("nearest", self._features(X, reset=False))["labels"]
        return labels if isinstance(X, Array) else labels.to_numpy().astype(np.int32)

    def transform(self, X: object) -> Any:
        """Return the distance of each sample from each centre."""
        X = self._features(X, reset=False)
        return _base.like(X, self._apply("distances", X)["distances"])

    def score(self, X: object, y: object = None, sample_weight: object = None) -> float:
        """Return minus the weighted sum of squared distances from the nearest centres."""
        X = self._features(X, reset=False)
        return -float(self._apply("nearest", X, weights=_base.weights(sample_weight, X))["cost"])

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _apply(self, routine: str, X: Matrix, **arguments: object) -> dict[str, Any]:
        return _base.run(routine, x=X, centres=self.cluster_centers_, **arguments)

    def _fit(self, X: Matrix, sample_weight: object) -> tuple[Array, Array]:
        """Gives X and its labels, both on the server."""
        _parameters.flag(self, "copy_x")
        _parameters.only(self, "algorithm", "lloyd", because="'elkan' finds the same clusters")
        _parameters.only(self, "verbose", 0, because="a long fit shows its progress anyway")
        k = _parameters.integer(self, "n_clusters", least=1)
        options = {
            "k": k,
            "max_iter": _parameters.integer(self, "max_iter", least=1),
            "tol": _parameters.real(self, "tol", least=0),
            "weights": _base.weights(sample_weight, X),
        }
        starts, sent = list(self._starts(X, k)), _base.sent(X, sample_weight)
        runs = (_base.run("kmeans", x=sent, **options, **start) for start in starts)
        best = min(runs, key=lambda run: run["cost"])

        dtype = np.float32 if X.dtype == np.float32 else np.float64
        self.cluster_centers_ = np.asarray(best["centres"], dtype=dtype)
        self.labels_ = np.asarray(best["stored_labels"], dtype=np.int32)
        self.inertia_, self.n_iter_ = best["cost"], best["iterations"]
        if (distinct := np.count_nonzero(best["sizes"].to_numpy())) < k:
            _warn(
                f"Number of distinct clusters ({distinct}) found smaller than n_clusters ({k}); "
                "X may have too few distinct rows"
            )
        elif not best["converged"]:
            _warn(f"KMeans did not converge in {self.n_iter_} iterations; raise max_iter or tol")
        return sent, best["labels"]

    def _starts(self, X: Matrix, k: int) -> Iterator[dict[str, object]]:
        """The arguments of each call. Only a callable needs several."""
        runs = None
        if not (isinstance(self.n_init, str) and self.n_init == "auto"):
            runs = _parameters.integer(self, "n_init", least=1)
        state = _base.generator(self.random_state)
        if callable(self.init):
            for _ in range(runs or _BLIND_STARTS):
                yield self._given(self.init(X, k, random_state=state), (k, X.shape[1]))
        elif isinstance(self.init, str) or np.ndim(self.init) == 0:
            init = _parameters.choice(self, "init", "k-means++", "k-means||", "random")
            runs = runs or (_BLIND_STARTS if init == "random" else 1)
            yield {"init": init, "runs": runs, "seed": _base.seed(state)}
        else:
            if runs not in (None, 1):
                message = f"init is an array, so there is one start instead of n_init={runs}"
                warnings.warn(message, RuntimeWarning, stacklevel=4)
            yield self._given(self.init, (k, X.shape[1]))

    def _given(self, centres: object, shape: tuple[int, int]) -> dict[str, object]:
        checked = _base.matrix(centres, self)
        if checked.shape != shape:
            raise InputError(
                f"the centres of init have shape {checked.shape}, but n_clusters and the number of "
                f"features are {shape}"
            )
        return {"centres": checked}


def _warn(message: str) -> None:
    warnings.warn(message, ConvergenceWarning, stacklevel=4)
