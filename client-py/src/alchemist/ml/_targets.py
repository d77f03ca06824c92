"""The y of a supervised model: checking it, and scoring predictions against it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from alchemist._errors import InputError
from alchemist._handle.array import Array
from alchemist.ml import _base

_METRICS = {"r2": r2_score, "accuracy": accuracy_score}


def values(y: object, estimator: object) -> _base.Matrix:
    """A regression's targets. The server checks their length and their values."""
    _require(y, estimator)
    if isinstance(y, Array):
        return y
    with _base.input_errors():
        return check_array(
            _base.unmasked(y),
            dtype=np.float64,
            ensure_2d=False,
            ensure_all_finite=False,
            input_name="y",
        )


def labels(y: object, estimator: object) -> tuple[NDArray[Any] | None, _base.Matrix]:
    """The classes, and the number of each row's. An `Array`'s are left to the server to find."""
    _require(y, estimator)
    if isinstance(y, Array):
        return None, y
    with _base.input_errors():
        column = column_or_1d(_base.unmasked(y), warn=True)
        if column.dtype.kind == "f" and not np.isfinite(column).all():
            row = np.flatnonzero(~np.isfinite(column))[0]
            value = "NaN" if np.isnan(column[row]) else "infinity"
            raise InputError(f"y has {value} at row {row}; drop such rows first")
        check_classification_targets(column)
    classes, numbers = np.unique(column, return_inverse=True)
    return classes, numbers.astype(np.float64)


def fetched(attribute: Array, X: _base.Matrix) -> NDArray[Any]:
    """A fitted attribute, in float32 if X is."""
    return attribute.to_numpy().astype(np.float32 if X.dtype == np.float32 else float, copy=False)


def score(metric: str, y: object, predicted: object, sample_weight: object) -> float:
    """One of `_METRICS`. Predictions that are on the server are scored there."""
    if isinstance(predicted, Array):
        weights = _base.weights(sample_weight, predicted)
        return float(_base.run("score", predicted=predicted, y=y, weights=weights)[metric])
    y, weights = (x.to_numpy() if isinstance(x, Array) else x for x in (y, sample_weight))
    with _base.input_errors():
        return float(_METRICS[metric](y, predicted, sample_weight=weights))


def _require(y: object, estimator: object) -> None:
    if y is None:
        name = type(estimator).__name__
        raise InputError(f"{name} requires y to be passed, but the target y is None")
