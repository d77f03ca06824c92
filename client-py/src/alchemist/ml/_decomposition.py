"""PCA and the truncated SVD."""

import numbers
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from alchemist._errors import InputError, NumericalError
from alchemist.ml import _base, _parameters
from alchemist.ml._base import Matrix

_METHODS = {
    "auto": "auto",
    "full": "svd",
    "covariance_eigh": "gram",
    "arpack": "svd",
    "randomized": "svd",
}


class Projection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _base.Estimator):  # type: ignore[misc]
    """A model whose `transform` gives a score for each of its ``components_``."""

    components_: NDArray[Any]
    explained_variance_: NDArray[Any]

    def fit(self, X: object, y: object = None) -> Self:
        """Find the components of X. `y` is there for pipelines, and is not used."""
        self._fit(self._checked(X, reset=True))
        return self

    def fit_transform(self, X: object, y: object = None) -> Any:
        """Fit to X and return its scores. X is sent once."""
        X = self._checked(X, reset=True)
        sent = _base.sent(X)
        self._fit(sent)
        return _base.like(X, self._scores(sent))

    def transform(self, X: object) -> Any:
        """Return the scores of X: a row for each sample, and a column for each component."""
        X = self._checked(X, reset=False)
        return _base.like(X, self._scores(X))

    def _checked(self, X: object, *, reset: bool) -> Matrix:
        return self._features(X, reset=reset)

    def _fit(self, X: Matrix) -> None:
        raise NotImplementedError

    def _scores(self, X: Matrix) -> Matrix:
        raise NotImplementedError

    def _keep(self, found: dict[str, Any]) -> None:
        self.components_ = found["components"].to_numpy()
        self.explained_variance_, self.explained_variance_ratio_, self.singular_values_ = (
            self._fetched(found[name]) for name in ("variance", "variance_ratio", "singular_values")
        )

    def _fetched(self, values: Matrix) -> NDArray[Any]:
        with np.errstate(over="ignore"):
            return np.asarray(values, dtype=self.components_.dtype)

    def _checked_scores(self, X: object) -> Matrix:
        check_is_fitted(self)
        scores = _base.matrix(X, self)
        if scores.shape[1] != self._n_features_out:
            raise InputError(
                f"X has {scores.shape[1]} columns, but {type(self).__name__} has "
                f"{self._n_features_out} components"
            )
        return scores

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)


class PCA(Projection):
    """Principal component analysis, as `sklearn.decomposition.PCA`.

    Parameters
    ----------
    n_components : int, float or "mle", optional
        How many to keep; or, below 1, the part of the variance that they must exceed; or Minka's
        estimate. The default is all, or with "arpack" all but one.
    copy : bool, default True
        False allows X to be overwritten, which is never needed: it is centred as it is read.
    whiten : bool, default False
        Whether the scores have unit variance.
    svd_solver : {"auto", "full", "covariance_eigh", "arpack", "randomized"}, default "auto"
        "auto" takes the covariance matrix where that is fast and loses no accuracy.
        "covariance_eigh" takes it for all dense input. The others never do, and find singular
        vectors by QR or by Lanczos.
    tol : float, default 0
        The relative residual at which Lanczos stops. 0 is full accuracy.
    iterated_power, n_oversamples, power_iteration_normalizer
        Only their defaults are supported.
    random_state : int or RandomState, optional
        For the start of Lanczos.

    Attributes
    ----------
    components_ : (n_components_, n_features_in_) ndarray
    explained_variance_, explained_variance_ratio_, singular_values_ : (n_components_,) ndarray
    mean_ : (n_features_in_,) ndarray
    noise_variance_ : float
    n_components_, n_samples_, n_features_in_ : int
    """

    def __init__(
        self,
        n_components: float | str | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: object = None,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def inverse_transform(self, X: object) -> Any:
        """Return the samples, within the span of the components, that have the scores X."""
        X = self._checked_scores(X)
        matrix = self.components_ * self._spreads()[:, None]
        return _base.like(X, _base.affine(X, matrix, offset=self.mean_))

    def score_samples(self, X: object) -> Any:
        """Return the log-likelihood of each sample, under probabilistic PCA."""
        X = self._features(X, reset=False)
        return _base.like(X, self._density(X)["log_density"])

    def score(self, X: object, y: object = None) -> float:
        """Return the mean log-likelihood of the samples."""
        return float(self._density(self._features(X, reset=False))["mean"])

    def get_covariance(self) -> NDArray[Any]:
        """Return the covariance of the features, under probabilistic PCA."""
        return self._with_eigenvalues(self._variances(), self.noise_variance_)

    def get_precision(self) -> NDArray[Any]:
        """Return the inverse of `get_covariance`."""
        variances = self._variances()
        noise = self.noise_variance_ if len(variances) < self.n_features_in_ else np.inf
        if noise == 0 or not variances.all():
            raise NumericalError("the covariance is singular; lower n_components")
        return self._with_eigenvalues(1 / variances, 1 / noise)

    def _fit(self, X: Matrix) -> None:
        _parameters.flag(self, "copy", "whiten")
        found = _base.run(
            "pca",
            x=X,
            method=_METHODS[_parameters.choice(self, "svd_solver", *_METHODS)],
            **self._how_many(X.shape),
            **_iteration(self, "iterated_power", "auto"),
        )
        self._keep(found)
        self.mean_ = self._fetched(found["mean"])
        self.noise_variance_: float = found["noise_variance"]
        self.n_components_, self.n_samples_ = len(self.components_), found["count"]

    def _how_many(self, shape: tuple[int, int]) -> dict[str, object]:
        match self.n_components:
            case None if self.svd_solver == "arpack":
                return {"k": min(shape) - 1}
            case None:
                return {}
            case str("mle"):
                return {"mle": True}
            case numbers.Integral():
                k = _parameters.integer(self, "n_components", least=0)
                if k > min(shape):
                    raise InputError(
                        f"n_components={k} must be between 0 and min(n_samples, n_features)="
                        f"{min(shape)}"
                    )
                return {"k": k}
            case numbers.Real() if 0 < float(self.n_components) < 1:
                return {"fraction": self.n_components}
        _parameters.refuse(self, "n_components", "a count, a fraction below 1, 'mle' or None")

    def _scores(self, X: Matrix) -> Matrix:
        return _base.affine(X, self.components_.T / self._spreads(), centre=self.mean_)

    def _spreads(self) -> NDArray[Any]:
        """What divides the scores. A component that is only rounding is not blown up further."""
        if not self.whiten:
            return np.ones(len(self.components_))
        spreads: NDArray[Any] = self.singular_values_ / np.sqrt(self.n_samples_ - 1.0)
        least = np.finfo(self.components_.dtype).eps * spreads.max(initial=0)
        return np.asarray(np.maximum(spreads, least or 1))

    def _variances(self) -> NDArray[Any]:
        """The model's, along the components. scikit-learn's depend on `whiten` in this way."""
        check_is_fitted(self)
        signal = np.maximum(self.explained_variance_ - self.noise_variance_, 0)
        factor = self.explained_variance_ if self.whiten else 1
        return np.asarray(signal * factor + self.noise_variance_)

    def _with_eigenvalues(self, along: NDArray[Any], elsewhere: float) -> NDArray[Any]:
        matrix: NDArray[Any] = (self.components_.T * (along - elsewhere)) @ self.components_
        matrix[np.diag_indices_from(matrix)] += elsewhere
        return matrix

    def _density(self, X: Matrix) -> dict[str, Any]:
        return _base.run(
            "pca_density",
            x=X,
            components=self.components_,
            centre=self.mean_,
            variance=self._variances(),
            noise_variance=self.noise_variance_,
        )


class TruncatedSVD(Projection):
    """The leading singular vectors, with no centring, as `sklearn.decomposition.TruncatedSVD`.

    Parameters
    ----------
    n_components : int, default 2
    algorithm : {"randomized", "arpack"}, default "randomized"
        Either is served by Lanczos from a random start, or by QR where that is faster. "arpack"
        refuses more components than there are samples; "randomized" then finds fewer.
    n_iter, n_oversamples, power_iteration_normalizer
        Only their defaults are supported.
    random_state : int or RandomState, optional
        For the start of Lanczos.
    tol : float, default 0
        The relative residual at which Lanczos stops. 0 is full accuracy.

    Attributes
    ----------
    components_ : (n_components, n_features_in_) ndarray
    explained_variance_, explained_variance_ratio_, singular_values_ : (n_components,) ndarray
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        algorithm: str = "randomized",
        n_iter: int = 5,
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: object = None,
        tol: float = 0.0,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.n_iter = n_iter
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state
        self.tol = tol

    def inverse_transform(self, X: object) -> Any:
        """Return the samples, within the span of the components, that have the scores X."""
        X = self._checked_scores(X)
        return _base.like(X, _base.affine(X, self.components_))

    def _fit(self, X: Matrix) -> None:
        k, (m, n) = _parameters.integer(self, "n_components", least=1), X.shape
        algorithm = _parameters.choice(self, "algorithm", "randomized", "arpack")
        if k > n or (k > m and algorithm == "arpack"):
            raise InputError(f"n_components={k} is too many for n_samples={m}, n_features={n}")
        self._keep(_base.run("truncated_svd", x=X, k=k, **_iteration(self, "n_iter", 5)))

    def _scores(self, X: Matrix) -> Matrix:
        return _base.affine(X, self.components_.T)


def _iteration(estimator: PCA | TruncatedSVD, count: str, default: object) -> dict[str, object]:
    """The arguments for Lanczos. `count` names the number of power iterations."""
    fixed = {count: default, "n_oversamples": 10, "power_iteration_normalizer": "auto"}
    for name, supported in fixed.items():
        _parameters.only(estimator, name, supported, because="it iterates until tol is met")
    # The result does not depend on the start, so without a seed its last digits need not either.
    seed = None if estimator.random_state is None else _base.seed(estimator.random_state)
    return {"tol": _parameters.real(estimator, "tol", least=0), "seed": seed}
