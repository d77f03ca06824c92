"""Reductions, and their forms that skip NaN. All are lazy.

`axis` is one axis, several, or None for all. With `keepdims`, they stay with length 1.
"""

import math
from collections.abc import Sequence
from typing import Any, Protocol

from numpy.typing import DTypeLike

from alchemist._array import Array
from alchemist._errors import BadTypeError, InputError
from alchemist._lazy import checks, operands, steps
from alchemist._lazy.checks import BOOL, FLOAT64, INT64, Dtype
from alchemist._lazy.ufuncs import apply

_Axis = int | Sequence[int] | None
_Type = DTypeLike | None


class _Plain(Protocol):
    def __call__(self, x: object, /, axis: _Axis = None, *, keepdims: bool = False) -> Array: ...


class _Typed(Protocol):
    def __call__(
        self, x: object, /, axis: _Axis = None, dtype: _Type = None, *, keepdims: bool = False
    ) -> Array: ...


class _Spread(Protocol):
    def __call__(
        self,
        x: object,
        /,
        axis: _Axis = None,
        dtype: _Type = None,
        *,
        correction: float = 0,
        ddof: float = 0,
        keepdims: bool = False,
    ) -> Array: ...


def _reduce(
    name: str, x: Array, axis: _Axis, keepdims: bool, dtype: Dtype, **fields: object
) -> Array:
    kind = name.removeprefix("nan")
    if kind.startswith("arg") and axis is not None:
        axis = checks.axis(axis, x.ndim)
    axes = checks.axes(axis, x.ndim)
    if kind.endswith(("min", "max")) and 0 in (x.shape[each] for each in axes):
        raise InputError(f"there is no {name} of no values: the shape is {x.shape}")
    if kind != name and x.dtype.kind == "f":
        fields["skip_nan"] = True
    result = steps.reduce(x, kind, axes, dtype, **fields)
    if not keepdims:
        return result
    kept = iter(range(result.ndim))
    return steps.arranged(result, [None if each in axes else next(kept) for each in range(x.ndim)])


def _named(function: Any, name: str, what: str) -> Any:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Return {what}, as `numpy.{name}` does."
    return function


def _plain(name: str, what: str, dtype: Dtype | None = None) -> _Plain:
    def plain(x: object, /, axis: _Axis = None, *, keepdims: bool = False) -> Array:
        x = operands.as_array(x)
        return _reduce(name, x, axis, keepdims, x.dtype if dtype is None else dtype)

    return _named(plain, name, what)  # type: ignore[no-any-return]


def _total(name: str, what: str) -> _Typed:
    def total(
        x: object, /, axis: _Axis = None, dtype: _Type = None, *, keepdims: bool = False
    ) -> Array:
        x = operands.as_array(x)
        result = checks.dtype(dtype, INT64 if x.dtype == BOOL else x.dtype)
        if name.startswith("nan") and x.dtype.kind == "f" and result.kind != "f":
            x = x.copy()
            x[apply("isnan", x)] = name == "nanprod"
        if result == BOOL:
            return _reduce("any" if "sum" in name else "all", x, axis, keepdims, BOOL)
        return _reduce(name, steps.cast(x, result), axis, keepdims, result)

    return _named(total, name, what)  # type: ignore[no-any-return]


def _mean(name: str, what: str) -> _Typed:
    def mean(
        x: object, /, axis: _Axis = None, dtype: _Type = None, *, keepdims: bool = False
    ) -> Array:
        x = _as_floats(name, x, dtype)
        return _reduce(name, x, axis, keepdims, x.dtype)

    return _named(mean, name, what)  # type: ignore[no-any-return]


def _spread(name: str, what: str) -> _Spread:
    def spread(
        x: object,
        /,
        axis: _Axis = None,
        dtype: _Type = None,
        *,
        correction: float = 0,
        ddof: float = 0,
        keepdims: bool = False,
    ) -> Array:
        if correction and ddof:
            raise InputError(f"correction and ddof of {name} mean the same; give only one")
        if not math.isfinite(correction := float(correction or ddof)):
            raise InputError(f"the correction of {name} must be finite, not {correction}")
        x = _as_floats(name, x, dtype)
        var = _reduce(name.replace("std", "var"), x, axis, keepdims, x.dtype, correction=correction)
        return apply("sqrt", var) if name.endswith("std") else var

    return _named(spread, name, what)  # type: ignore[no-any-return]


def _as_floats(name: str, x: object, dtype: _Type) -> Array:
    x = operands.as_array(x)
    chosen = checks.dtype(dtype, x.dtype if x.dtype.kind == "f" else FLOAT64)
    if chosen.kind != "f":
        raise BadTypeError(f"the dtype of {name} must be float64 or float32, not {chosen}")
    return steps.cast(x, chosen)


sum = _total("sum", "the sum")
nansum = _total("nansum", "the sum of all but NaN")
prod = _total("prod", "the product")
nanprod = _total("nanprod", "the product of all but NaN")
mean = _mean("mean", "the mean")
nanmean = _mean("nanmean", "the mean of all but NaN")
var = _spread("var", "the variance")
nanvar = _spread("nanvar", "the variance of all but NaN")
std = _spread("std", "the standard deviation")
nanstd = _spread("nanstd", "the standard deviation of all but NaN")
min = amin = _plain("min", "the least value")
nanmin = _plain("nanmin", "the least value but NaN")
max = amax = _plain("max", "the greatest value")
nanmax = _plain("nanmax", "the greatest value but NaN")
argmin = _plain("argmin", "the first index of the least value", INT64)
nanargmin = _plain("nanargmin", "the first index of the least value but NaN", INT64)
argmax = _plain("argmax", "the first index of the greatest value", INT64)
nanargmax = _plain("nanargmax", "the first index of the greatest value but NaN", INT64)
all = _plain("all", "whether no value is zero", BOOL)
any = _plain("any", "whether some value is not zero", BOOL)


def count_nonzero(x: object, /, axis: _Axis = None, *, keepdims: bool = False) -> Array:
    """Count the values that are not zero."""
    return sum(steps.cast(operands.as_array(x), BOOL), axis, keepdims=keepdims)


def ptp(x: object, /, axis: _Axis = None, *, keepdims: bool = False) -> Array:
    """Return the greatest value less the least."""
    x = operands.as_array(x)
    return max(x, axis, keepdims=keepdims) - min(x, axis, keepdims=keepdims)


def average(
    x: object, /, axis: _Axis = None, weights: object = None, *, keepdims: bool = False
) -> Array:
    """Return the weighted mean. `weights` have the shape of `x`, or of its axes `axis`."""
    if weights is None:
        return mean(x, axis, keepdims=keepdims)
    x, weights = (_as_floats("average", each, None) for each in operands.promoted(x, weights))
    if weights.shape != x.shape:
        axes = checks.axes(axis, x.ndim)
        if weights.shape != tuple(x.shape[each] for each in axes):
            raise InputError(
                f"weights of shape {weights.shape} fit neither the shape {x.shape} nor axis={axis}"
            )
        sources = [axes.index(each) if each in axes else None for each in range(x.ndim)]
        weights = steps.arranged(weights, sources)
    return sum(x * weights, axis, keepdims=keepdims) / sum(weights, axis, keepdims=keepdims)
