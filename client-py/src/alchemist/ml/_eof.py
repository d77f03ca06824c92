"""Empirical orthogonal functions."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from alchemist._errors import InputError
from alchemist._handle.array import Array
from alchemist.ml import _base, _parameters
from alchemist.ml._base import Matrix
from alchemist.ml._decomposition import Projection


class EOF(Projection):
    """Empirical orthogonal functions of a field of shape (time, ...).

    They are the principal components of its anomalies, the differences from each cell's mean over
    time. Cells that are always missing (NaN or masked) are left out, and come back as NaN.

    Parameters
    ----------
    n_components : int
    weights : array_like, optional
        What multiplies the anomalies. It broadcasts to one time of the field. On a regular grid of
        (time, latitude, longitude), that is ``sqrt(cos(latitude))[:, None]``.

    Attributes
    ----------
    components_ : (n_components, ...) ndarray
        The maps, of the weighted anomalies. They are orthonormal over the cells that have values.
    explained_variance_, explained_variance_ratio_, singular_values_ : (n_components,) ndarray
        The ratios are float64 for any field, since float32 would round their seventh decimal.
    mean_ : (...) ndarray
    n_features_in_ : int
        The number of cells.
    """

    def __init__(self, n_components: int, *, weights: ArrayLike | None = None) -> None:
        self.n_components = n_components
        self.weights = weights

    def inverse_transform(self, X: object) -> Any:
        """Return the field, unweighted and with its mean, that has the time series X.

        A cell of no weight comes back as its mean.
        """
        X = self._checked_scores(X)
        maps = self._maps()
        np.divide(maps, self._weights, out=maps, where=self._weights > 0)
        maps[:, self._weights == 0] = 0
        field = _base.like(X, _base.affine(X, maps, offset=self.mean_.ravel()))
        return field.reshape(X.shape[0], *self.mean_.shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _checked(self, X: Any, *, reset: bool) -> Matrix:
        if not reset:
            check_is_fitted(self)
        if not hasattr(X, "shape"):
            with _base.input_errors():
                X = np.ma.asarray(X)
        cells, field = tuple(X.shape[1:]), None
        if len(cells) > 1:
            field = X if isinstance(X, Array) else np.asarray(_base.unmasked(X))
            X = field.reshape(X.shape[0], math.prod(cells))
        if not reset and cells != self.mean_.shape and (field is not None or self.mean_.ndim > 1):
            raise InputError(
                f"one time of X has shape {cells}, but EOF was fitted to {self.mean_.shape}"
            )
        X = self._features(X, reset=reset)
        if not reset or field is None:
            return X
        return field if isinstance(field, Array) else X.reshape(field.shape)

    def _fit(self, X: Matrix) -> None:
        k, cells = _parameters.integer(self, "n_components", least=1), X.shape[1:]
        weights = self._cell_weights(cells)
        found = _base.run("eof", x=X, k=k, weights=weights)
        self._keep(found)
        self.explained_variance_ratio_ = found["variance_ratio"].to_numpy()
        self.mean_ = self._fetched(found["mean"]).reshape(cells)
        is_missing = np.isnan(self.mean_).ravel()
        self._weights = np.where(is_missing, 0, 1 if weights is None else weights)
        self.components_[:, is_missing] = np.nan
        self.components_ = self.components_.reshape(k, *cells)

    def _cell_weights(self, cells: tuple[int, ...]) -> NDArray[Any] | None:
        if self.weights is None:
            return None
        try:
            weights = np.asarray(_base.unmasked(self.weights), dtype=np.float64)
        except (TypeError, ValueError):
            _parameters.refuse(self, "weights", "an array of numbers")
        try:
            return np.broadcast_to(weights, (1, *cells)).ravel()
        except ValueError:
            raise InputError(
                f"weights of shape {weights.shape} do not broadcast to one time of the field, "
                f"{cells}; for a weight by latitude, pass weights[:, None]"
            ) from None

    def _scores(self, X: Matrix) -> Matrix:
        rows = X if X.ndim == 2 else X.reshape(X.shape[0], self.mean_.size)
        return _base.affine(rows, (self._maps() * self._weights).T, centre=self.mean_.ravel())

    def _maps(self) -> NDArray[Any]:
        """A copy of the components, as rows, with 0 for the missing cells."""
        maps = self.components_.reshape(len(self.components_), -1).astype(float)
        maps[np.isnan(maps)] = 0
        return maps
