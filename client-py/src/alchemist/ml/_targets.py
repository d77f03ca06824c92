"""The y of a supervised model: checking it, and scoring predictions against it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from alchemist import array as xp
from alchemist._array import Array
from alchemist._errors import InputError
from alchemist.ml import _base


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


def accuracy(y: Any, predicted: Any, sample_weight: Any) -> float:
    """The weighted share of right labels. Those on the server are compared there."""
    if not isinstance(predicted, Array):
        with _base.input_errors():
            y, predicted, weights = map(_local, (y, predicted, sample_weight))
            return float(accuracy_score(y, predicted, sample_weight=weights))
    y, weights = _beside(predicted, y, sample_weight)
    return float(xp.sum(weights * (y == predicted[:, None])) / xp.sum(weights))


def determination(y: Any, predicted: Any, sample_weight: Any) -> float:
    """R², averaged over the targets, likewise."""
    if not isinstance(predicted, Array):
        with _base.input_errors():
            return float(r2_score(_local(y), predicted, sample_weight=_local(sample_weight)))
    y, weights = _beside(predicted, y, sample_weight)
    y = y.astype(np.float64)
    mean = xp.sum(weights * y, axis=0) / xp.sum(weights)
    errors, total = (
        xp.sum(weights * (y - other) ** 2, axis=0).to_numpy()
        for other in (predicted.reshape(y.shape), mean)
    )
    if not np.isfinite(total).all():
        raise InputError("cannot score with NaN or infinity in y or in sample_weight")
    # A constant target scores 1 if it is met exactly, and else 0.
    return float(np.mean(1 - np.divide(errors, total, out=np.sign(errors), where=total > 0)))


def _require(y: object, estimator: object) -> None:
    if y is None:
        name = type(estimator).__name__
        raise InputError(f"{name} requires y to be passed, but the target y is None")


def _local(data: object) -> object:
    return data.to_numpy() if isinstance(data, Array) else data


def _beside(predicted: Array, y: object, sample_weight: object) -> tuple[Array, Array]:
    """y and the weights as matrices, in the context of the predictions."""
    rows, given = len(predicted), _base.weights(sample_weight, predicted)
    y = xp.asarray(y, device=predicted.device)
    weights = xp.ones(rows, device=predicted.device) if given is None else given
    weights = xp.asarray(weights, device=predicted.device)
    if y.shape[:1] != (rows,) or y.size != predicted.size or weights.shape != (rows,):
        raise InputError(
            f"the predictions have shape {predicted.shape}, but y has {y.shape} and the weights "
            f"{weights.shape}"
        )
    return y.reshape(rows, -1), weights[:, None]
