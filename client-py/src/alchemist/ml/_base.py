"""What all estimators share: checking their input, and going to the server and back."""

import contextlib
import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from alchemist import _calls
from alchemist._errors import InputError
from alchemist._handle.array import Array
from alchemist._send import send

# An `Array`, a NumPy array or a sparse matrix.
Matrix = Any

# NaN is left to the server, which reads every value anyway, and names the place.
_CONVERSION = {
    "dtype": [np.float64, np.float32],
    "accept_sparse": "csr",
    "ensure_all_finite": False,
}

# A pickle holds a model's attributes, the private ones too. A change to them needs a new version,
# and `__setstate__` must then convert the older ones.
_FORMAT_KEY, _FORMAT = "_alchemist_format", 1


class Estimator(BaseEstimator):  # type: ignore[misc]
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        if tags.transformer_tags:
            tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        """The features are noted first, and so also by a fit that the server then refuses."""
        fitted = {name for name in vars(self) if name.endswith("_") and not name.startswith("_")}
        return bool(fitted - {"n_features_in_", "feature_names_in_"})

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), _FORMAT_KEY: _FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (version := state.pop(_FORMAT_KEY, _FORMAT)) > _FORMAT:
            raise InputError(
                f"this {type(self).__name__} was pickled in version {version} of the format, but "
                f"this client reads version {_FORMAT}; upgrade this client"
            )
        super().__setstate__(state)

    def _features(self, X: object, *, reset: bool, least_samples: int = 1) -> Matrix:
        """X as a routine takes it. A fit notes its features, and other methods check them."""
        if not reset:
            check_is_fitted(self)
        checked = matrix(X, self, least_samples)
        with input_errors():
            named = checked if isinstance(X, Array) else X
            validate_data(self, named, reset=reset, skip_check_array=True)
        return checked


def matrix(X: object, estimator: Estimator, least_samples: int = 1) -> Matrix:
    """An `Array` as it is, and anything else as floating values, dense or in compressed rows."""
    name = type(estimator).__name__
    if type(X).__module__.startswith("pyspark."):
        raise InputError(
            f"{name} cannot take Spark's {type(X).__name__}; send it with ac.send first, "
            "or use the stages of alchemist.spark.ml"
        )
    if not isinstance(X, Array):
        with input_errors():
            return check_array(
                unmasked(X),
                ensure_min_samples=least_samples,
                estimator=estimator,
                input_name="X",
                **_CONVERSION,
            )
    if X.ndim != 2 or X.shape[0] < least_samples or X.shape[1] == 0:
        raise InputError(
            f"{name} needs a matrix of samples by features, of at least {least_samples} × 1, "
            f"but the shape of X is {X.shape}"
        )
    return X


def unmasked(values: object) -> object:
    """scikit-learn would read what lies under a mask. It is missing, so it becomes NaN."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    return np.ma.filled(values if values.dtype.kind == "f" else values.astype(float), np.nan)


def weights(sample_weight: object, X: Matrix) -> Matrix | None:
    """A weight for each row of X, or None. The server checks their values."""
    if sample_weight is None or isinstance(sample_weight, Array):
        return sample_weight
    if isinstance(sample_weight, numbers.Real):
        return np.full(X.shape[0], float(sample_weight))
    with input_errors():
        return check_array(
            unmasked(sample_weight),
            dtype=np.float64,
            ensure_2d=False,
            ensure_all_finite=False,
            input_name="sample_weight",
        )


def seed(random_state: object) -> int:
    """Draws from `random_state`, as scikit-learn's estimators do."""
    return int(generator(random_state).randint(2**63, dtype=np.int64))


def generator(random_state: object) -> np.random.RandomState:
    try:
        state: np.random.RandomState = check_random_state(random_state)
    except ValueError as error:
        raise InputError(f"random_state is not valid: {error}") from None
    return state


def run(routine: str, **arguments: object) -> dict[str, Any]:
    return _calls.bundled("ml", routine, **arguments)


def sent(X: Matrix, *others: object) -> Array:
    """X on the server, beside any `Array` among `others`, for a method that uses it twice."""
    return X if isinstance(X, Array) else send(_calls.context_of(*others), X)[0]


def affine(X: Matrix, matrix: ArrayLike, *, centre: object = None, offset: object = None) -> Array:
    """``(X - centre) @ matrix + offset``, with the type and the keys of X."""
    y: Array = run("affine", x=X, matrix=matrix, centre=centre, offset=offset)["y"]
    return y


def like(X: Matrix, result: Array) -> Any:
    """`result` on the server if X is, and else fetched."""
    if isinstance(X, Array):
        return result
    return type(X)(result.to_scipy()) if result.is_sparse else result.to_numpy()


@contextlib.contextmanager
def input_errors() -> Iterator[None]:
    """Makes an `InputError` of a plain `ValueError`, such as scikit-learn's checks raise."""
    try:
        yield
    except ValueError as error:
        if type(error) is not ValueError:
            raise
        raise InputError(str(error)) from None
