"""Reductions, and their forms that skip NaN. All are lazy.

`axis` is one axis, several, or None for all. With `keepdims`, they stay with length 1. Only the
elements for which `where` holds take part, and `initial` is one more.
"""

import math
from collections.abc import Callable, Sequence

from numpy.typing import DTypeLike

from alchemist._errors import BadTypeError, InputError
from alchemist._handle.array import Array
from alchemist._lazy import checks, operands, steps
from alchemist._lazy.checks import BOOL, FLOAT64, INT64, Dtype
from alchemist._lazy.ufuncs import apply
from alchemist.array import _elementwise
from alchemist.array._views import broadcast_to

_Axis = int | Sequence[int] | None
_Type = DTypeLike | None
_Reduction = Callable[..., Array]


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


def _named(function: _Reduction, name: str, what: str) -> _Reduction:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Return {what}, as `numpy.{name}` does."
    return function


def _place(name: str, what: str) -> _Reduction:
    def place(x: object, /, axis: _Axis = None, *, keepdims: bool = False) -> Array:
        return _reduce(name, operands.as_array(x), axis, keepdims, INT64)

    return _named(place, name, what)


def _truth(name: str, what: str) -> _Reduction:
    def truth(
        x: object, /, axis: _Axis = None, *, keepdims: bool = False, where: object = True
    ) -> Array:
        x = _filled(operands.as_array(x), where, name == "all")
        return _reduce(name, x, axis, keepdims, BOOL)

    return _named(truth, name, what)


def _extreme(name: str, what: str, pairwise: str) -> _Reduction:
    def extreme(
        x: object,
        /,
        axis: _Axis = None,
        *,
        keepdims: bool = False,
        initial: object = None,
        where: object = True,
    ) -> Array:
        x = operands.as_array(x)
        if initial is None:
            if where is not True:
                raise InputError(f"{name} with where= needs initial=, in case nothing is chosen")
            return _reduce(name, x, axis, keepdims, x.dtype)
        first = _initial(initial, x, x.dtype)
        x = _filled(x, where, first)
        if x.size == 0:
            return broadcast_to(first, any(x, axis, keepdims=keepdims).shape)
        return apply(pairwise, _reduce(name, x, axis, keepdims, x.dtype), first)

    return _named(extreme, name, what)


def _total(name: str, what: str) -> _Reduction:
    is_product = name.endswith("prod")

    def total(
        x: object,
        /,
        axis: _Axis = None,
        dtype: _Type = None,
        *,
        keepdims: bool = False,
        initial: object = None,
        where: object = True,
    ) -> Array:
        x = _filled(operands.as_array(x), where, is_product)
        dtype = checks.dtype(dtype, INT64 if x.dtype == BOOL else x.dtype)
        if name.startswith("nan") and x.dtype.kind == "f" and dtype.kind != "f":
            x = _filled(x, ~apply("isnan", x), is_product)
        if dtype == BOOL:
            result = _reduce("all" if is_product else "any", x, axis, keepdims, BOOL)
        else:
            result = _reduce(name, steps.cast(x, dtype), axis, keepdims, dtype)
        if initial is None:
            return result
        return apply("multiply" if is_product else "add", result, _initial(initial, x, dtype))

    return _named(total, name, what)


def _mean(name: str, what: str) -> _Reduction:
    def mean(
        x: object,
        /,
        axis: _Axis = None,
        dtype: _Type = None,
        *,
        keepdims: bool = False,
        where: object = True,
    ) -> Array:
        return _moment(name, _as_floats(name, x, dtype), axis, keepdims, where)

    return _named(mean, name, what)


def _spread(name: str, what: str) -> _Reduction:
    def spread(
        x: object,
        /,
        axis: _Axis = None,
        dtype: _Type = None,
        *,
        correction: float = 0,
        ddof: float = 0,
        keepdims: bool = False,
        where: object = True,
    ) -> Array:
        if correction and ddof:
            raise InputError(f"correction and ddof of {name} mean the same; give only one")
        if not math.isfinite(correction := float(correction or ddof)):
            raise InputError(f"the correction of {name} must be finite, not {correction}")
        x = _as_floats(name, x, dtype)
        var = _moment(name.replace("std", "var"), x, axis, keepdims, where, correction=correction)
        return apply("sqrt", var) if name.endswith("std") else var

    return _named(spread, name, what)


def _moment(
    name: str, x: Array, axis: _Axis, keepdims: bool, where: object, **fields: object
) -> Array:
    """A mean or a variance. What `where` leaves out is skipped as NaN is."""
    if where is True or name.startswith("nan"):
        return _reduce(name, _filled(x, where, math.nan), axis, keepdims, x.dtype, **fields)
    where = operands.as_array(where, x._recovery)
    has_nan = any(apply("isnan", x), axis, keepdims=keepdims, where=where)
    return _filled(_moment(f"nan{name}", x, axis, keepdims, where, **fields), ~has_nan, math.nan)


def _filled(x: Array, where: object, value: object) -> Array:
    """`x` where `where` holds, and elsewhere `value`, which does not widen its type."""
    if where is True:
        return x
    mask = operands.as_array(where, x._recovery)
    if mask.dtype != BOOL:
        raise BadTypeError(f"where= takes booleans, not {mask.dtype}; write a comparison")
    checks.broadcast_to(mask.shape, x.shape)
    filled: Array = _elementwise.where(mask, x, value)
    return filled


def _initial(value: object, x: Array, dtype: Dtype) -> Array:
    context = operands.context_of(x, value)
    given = operands.prepare(value, context)
    if shape := operands.shape_of(given):
        raise InputError(f"initial= takes one number, not an array of shape {shape}")
    return operands.converted(given, dtype, context)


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
min = amin = _extreme("min", "the least value", "minimum")
nanmin = _extreme("nanmin", "the least value but NaN", "fmin")
max = amax = _extreme("max", "the greatest value", "maximum")
nanmax = _extreme("nanmax", "the greatest value but NaN", "fmax")
argmin = _place("argmin", "the first index of the least value")
nanargmin = _place("nanargmin", "the first index of the least value but NaN")
argmax = _place("argmax", "the first index of the greatest value")
nanargmax = _place("nanargmax", "the first index of the greatest value but NaN")
all = _truth("all", "whether no value is zero")
any = _truth("any", "whether some value is not zero")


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
