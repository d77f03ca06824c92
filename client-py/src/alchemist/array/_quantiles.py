"""Medians and other quantiles, found by sorting. These run at once."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from alchemist._errors import BadTypeError, InputError
from alchemist._handle.array import Array
from alchemist._lazy import checks, operands, steps
from alchemist._lazy.operands import floating
from alchemist.array import _elementwise as each
from alchemist.array._indexing import take_along_axis
from alchemist.array._sorting import sort
from alchemist.array._views import along, moveaxis

Axes = int | Sequence[int] | None
Method = Literal["linear", "lower", "higher", "midpoint", "nearest"]
_ROUNDINGS = {"lower": each.floor, "higher": each.ceil, "nearest": each.round}


def median(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The middle value along the axes, or the mean of the middle two."""
    return _quantile(floating(x), 0.5, axis, "mean", keepdims, skip_nan=False)


def nanmedian(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """`median` of the values that are not NaN."""
    return _quantile(floating(x), 0.5, axis, "mean", keepdims, skip_nan=True)


def quantile(
    x: ArrayLike,
    q: ArrayLike,
    /,
    axis: Axes = None,
    *,
    method: Method = "linear",
    keepdims: bool = False,
) -> Array:
    """The quantiles `q`, from 0 to 1, along the axes. The axes of `q` come first in the result."""
    return _quantile(x, _fractions(q, 1), axis, _method(method), keepdims, skip_nan=False)


def nanquantile(
    x: ArrayLike,
    q: ArrayLike,
    /,
    axis: Axes = None,
    *,
    method: Method = "linear",
    keepdims: bool = False,
) -> Array:
    """`quantile` of the values that are not NaN."""
    return _quantile(x, _fractions(q, 1), axis, _method(method), keepdims, skip_nan=True)


def percentile(
    x: ArrayLike,
    q: ArrayLike,
    /,
    axis: Axes = None,
    *,
    method: Method = "linear",
    keepdims: bool = False,
) -> Array:
    """`quantile`, with `q` from 0 to 100."""
    return quantile(x, _fractions(q, 100), axis, method=method, keepdims=keepdims)


def nanpercentile(
    x: ArrayLike,
    q: ArrayLike,
    /,
    axis: Axes = None,
    *,
    method: Method = "linear",
    keepdims: bool = False,
) -> Array:
    """`nanquantile`, with `q` from 0 to 100."""
    return nanquantile(x, _fractions(q, 100), axis, method=method, keepdims=keepdims)


def _quantile(
    given: ArrayLike, q: Any, axis: Axes, method: str, keepdims: bool, *, skip_nan: bool
) -> Array:
    x = operands.as_array(given) if method in _ROUNDINGS else floating(given)
    axes, context = sorted(checks.axes(axis, x.ndim)), x._recovery
    kept = [length for i, length in enumerate(x.shape) if i not in axes]
    shape = [1 if i in axes else length for i, length in enumerate(x.shape)] if keepdims else kept
    length = math.prod(x.shape[i] for i in axes)
    if not length:
        return steps.constant(context, math.nan, floating(x).dtype, (*np.shape(q), *shape))

    # The axes become one, which is the first if the rows are among them, and else the last.
    lane = 0 if axes[:1] == [0] else len(kept)
    lanes = moveaxis(x, axes, list(range(lane, lane + len(axes))))
    lanes = sort(lanes.reshape(*kept[:lane], length, *kept[lane:]), lane)
    last: Array | int = length - 1
    if skip_nan and x.dtype.kind == "f":
        last = each.maximum((~each.isnan(lanes)).sum(axis=lane, keepdims=True) - 1, 0)
    fractions = np.reshape(q, (-1, *[1] * (len(kept) - lane)))
    places = operands.as_array(fractions[(None,) * lane], context) * last

    def at(places: Array) -> Array:
        return take_along_axis(lanes, steps.cast(places, checks.INT64), lane)

    if method in _ROUNDINGS:
        found = at(_ROUNDINGS[method](places))
    else:
        low, high, part = at(each.floor(places)), at(each.ceil(places)), places % 1
        dtype = operands.result_type(x, q)
        part = steps.cast(part if method == "linear" else each.ceil(part) / 2, dtype)
        # From the nearer end, so that the result never leaves the interval.
        found = each.where(part < 0.5, low + (high - low) * part, high - (high - low) * (1 - part))
        found = each.where(low == high, low, (low + high) / 2 if method == "mean" else found)
    if not skip_nan and x.dtype.kind == "f":
        found = each.where(each.isnan(along(lanes, lane, slice(-1, None))), math.nan, found)
    found = moveaxis(found, lane, 0) if np.ndim(q) else along(found, lane, 0)
    return found.reshape(np.shape(q) + tuple(shape))


def _fractions(q: ArrayLike, whole: int) -> Any:
    given = np.asarray(q)
    if given.dtype.kind not in "iuf":
        raise BadTypeError(f"q must be numbers, not {given.dtype}")
    if not np.all((given >= 0) & (given <= whole)):
        raise InputError(f"q must be from 0 to {whole}, not {given}")
    # Python's numbers stay so, since they do not widen the result.
    fractions = given.astype(np.float64) / whole
    return float(fractions) if type(q) in (int, float) else fractions


def _method(method: str) -> str:
    if method not in (known := ("linear", "midpoint", *_ROUNDINGS)):
        raise InputError(f"method must be one of {', '.join(known)}, not {method!r}")
    return method
