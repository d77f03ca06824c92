"""Standardising features."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from alchemist._errors import InputError
from alchemist._handle.array import Array
from alchemist.ml import _base, _parameters
from alchemist.ml._base import Matrix

# A column whose spread is within this of its mean differs from a constant only by rounding.
_ROUNDING = 2 * np.finfo(np.float64).eps


class StandardScaler(OneToOneFeatureMixin, TransformerMixin, _base.Estimator):  # type: ignore[misc]
    """Give each feature mean 0 and variance 1, as `sklearn.preprocessing.StandardScaler`.

    NaN is a missing value: a fit leaves it out, and a transform keeps it.

    Parameters
    ----------
    copy : bool, default True
        If False, a writable NumPy array or CSR matrix of floats is overwritten with its result.
    with_mean : bool, default True
        Whether to centre. It must be False for sparse input, which stays sparse.
    with_std : bool, default True
        Whether to scale.

    Attributes
    ----------
    mean_, var_, scale_ : (n_features_in_,) ndarray, or None if not needed
        The scale of a constant feature is 1.
    n_samples_seen_ : number, or (n_features_in_,) ndarray if they differ by missing values
        With sample weights, their sum.
    """

    def __init__(self, *, copy: bool = True, with_mean: bool = True, with_std: bool = True) -> None:
        self.copy = copy
        self.with_mean = with_mean
        self.with_std = with_std

    def fit(self, X: object, y: object = None, sample_weight: object = None) -> Self:
        """Measure the features of X. `y` is there for pipelines, and is not used."""
        return self._measure(self._features(X, reset=True), sample_weight, None)

    def partial_fit(self, X: object, y: object = None, sample_weight: object = None) -> Self:
        """As `fit`, together with all the samples since the last `fit`."""
        earlier = getattr(self, "_moments", None)
        return self._measure(self._features(X, reset=earlier is None), sample_weight, earlier)

    def fit_transform(self, X: object, y: object = None, sample_weight: object = None) -> Any:
        """Fit to X and return it standardised. X is sent once."""
        checked = self._features(X, reset=True)
        sent = _base.sent(checked, sample_weight)
        y = self._measure(sent, sample_weight, None)._applied(sent, False)
        return self._delivered(_base.like(checked, y), X, None)

    def transform(self, X: object, copy: bool | None = None) -> Any:
        """Return X standardised. `copy`, if given, takes the place of the estimator's."""
        checked = self._features(X, reset=False)
        return self._delivered(_base.like(checked, self._applied(checked, False)), X, copy)

    def inverse_transform(self, X: object, copy: bool | None = None) -> Any:
        """Return a standardised X in its original units."""
        check_is_fitted(self)
        checked = _base.matrix(X, self)
        if checked.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {checked.shape[1]} features, but StandardScaler is expecting "
                f"{self.n_features_in_} features as input."
            )
        return self._delivered(_base.like(checked, self._applied(checked, True)), X, copy)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = not self.with_mean
        return tags

    def _measure(self, X: Matrix, sample_weight: object, earlier: NDArray[Any] | None) -> Self:
        _parameters.flag(self, "copy", "with_mean", "with_std")
        if self.with_mean and (X.is_sparse if isinstance(X, Array) else issparse(X)):
            raise InputError(
                "cannot centre a sparse matrix, which would make it dense; pass with_mean=False"
            )
        weights = _base.weights(sample_weight, X)
        found = _base.run("moments", x=X, weights=weights, earlier=earlier)
        self._moments = np.stack([found[name].to_numpy() for name in ("weight", "mean", "std")])
        seen, mean, std = self._moments.copy()
        if weights is None and (seen == np.round(seen)).all():
            seen = seen.astype(np.int64)
        self.n_samples_seen_ = seen[0] if (seen == seen[0]).all() else seen
        self.mean_ = mean if self.with_mean or self.with_std else None
        with np.errstate(over="ignore", under="ignore"):
            self.var_ = std**2 if self.with_std else None
        self.scale_ = np.where(std <= _ROUNDING * abs(mean), 1.0, std) if self.with_std else None
        return self

    def _delivered(self, y: Matrix, X: Matrix, copy: bool | None) -> Matrix:
        """The result `y`, in the place of X if no copy is wanted and X can hold it."""
        if self.copy if copy is None else copy:
            return y
        if type(X) is np.ndarray and X.dtype == y.dtype and X.flags.writeable:
            X[...] = y
            return X
        is_csr = issparse(X) and X.format == "csr" and X.dtype == y.dtype
        if is_csr and X.data.flags.writeable:
            X.data, X.indices, X.indptr = y.data, y.indices, y.indptr
            return X
        return y

    def _applied(self, X: Matrix, inverse: bool) -> Array:
        centre = self.mean_ if self.with_mean else None
        scale = self.scale_ if self.with_std else None
        y: Array = _base.run("standardise", x=X, centre=centre, scale=scale, inverse=inverse)["y"]
        return y
