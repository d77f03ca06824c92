"""New arrays. Only `asarray` sends anything; the rest are lazy, and take no memory until stored.

`device` is a context. The default is that of the arguments, else the latest one still open, else
a new one.
"""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from alchemist._context import Context
from alchemist._errors import BadTypeError, InputError
from alchemist._handle.array import Array
from alchemist._lazy import checks, operands, steps
from alchemist._lazy.checks import FLOAT64, INT64
from alchemist._recovery import Recovery
from alchemist.array._elementwise import floor, where
from alchemist.array._views import broadcast_arrays, broadcast_to, ravel

_Type = DTypeLike | None
_Device = Context | None


def asarray(
    obj: object, /, dtype: _Type = None, *, device: _Device = None, copy: bool | None = None
) -> Array:
    """Make an array of anything that `Context.send` takes, or of nested lists of arrays.

    Narrower types widen. An `Array` is returned as it is, unless `dtype` or `copy` says otherwise.
    """
    chosen = None if dtype is None else checks.dtype(dtype)
    context = operands.context_of(obj, device=device)
    if copy is False and not (isinstance(obj, Array) and (chosen is None or chosen == obj.dtype)):
        raise InputError("sending or converting values makes a copy; leave out copy=False")
    if chosen is None:
        x = operands.as_array(obj, context)
    else:
        x = operands.converted(operands.prepare(obj, context), chosen, context)
    return x.copy() if copy else x


def array(obj: object, /, dtype: _Type = None, *, device: _Device = None) -> Array:
    """As `asarray`, but always a new handle."""
    return asarray(obj, dtype, device=device, copy=True)


def copy(x: object, /) -> Array:
    """Return a handle that assignments to `x` do not affect."""
    return array(x)


def from_dlpack(x: Any, /, *, device: _Device = None, copy: bool | None = None) -> Array:
    """Send another library's array, which must be in this process's memory."""
    return asarray(x if isinstance(x, Array) else np.from_dlpack(x), device=device, copy=copy)


def full(shape: Any, fill_value: Any, dtype: _Type = None, *, device: _Device = None) -> Array:
    """Return an array that is `fill_value` everywhere."""
    return broadcast_to(asarray(fill_value, dtype, device=device), shape)


def zeros(shape: Any, dtype: _Type = None, *, device: _Device = None) -> Array:
    """Return an array of zeros."""
    return full(shape, 0.0, dtype, device=device)


def ones(shape: Any, dtype: _Type = None, *, device: _Device = None) -> Array:
    """Return an array of ones."""
    return full(shape, 1.0, dtype, device=device)


def empty(shape: Any, dtype: _Type = None, *, device: _Device = None) -> Array:
    """Return an array to assign to. It holds zeros."""
    return zeros(shape, dtype, device=device)


def full_like(
    x: Any, /, fill_value: Any, dtype: _Type = None, *, shape: Any = None, device: _Device = None
) -> Array:
    """As `full`, by default with the shape, type and context of `x`."""
    x = x if isinstance(x, Array) else np.asarray(x)
    if device is None:
        device = Context._of(operands.context_of(x, fill_value))
    dtype = checks.dtype(dtype, checks.widened(x.dtype))
    return full(x.shape if shape is None else shape, fill_value, dtype, device=device)


def zeros_like(
    x: object, /, dtype: _Type = None, *, shape: Any = None, device: _Device = None
) -> Array:
    """As `zeros`, by default with the shape, type and context of `x`."""
    return full_like(x, 0, dtype, shape=shape, device=device)


def ones_like(
    x: object, /, dtype: _Type = None, *, shape: Any = None, device: _Device = None
) -> Array:
    """As `ones`, by default with the shape, type and context of `x`."""
    return full_like(x, 1, dtype, shape=shape, device=device)


def empty_like(
    x: object, /, dtype: _Type = None, *, shape: Any = None, device: _Device = None
) -> Array:
    """As `empty`, by default with the shape, type and context of `x`."""
    return zeros_like(x, dtype, shape=shape, device=device)


def arange(
    start: Any, /, stop: Any = None, step: Any = 1, dtype: _Type = None, *, device: _Device = None
) -> Array:
    """Return the values from `start` up to but not including `stop`, or from 0 up to `start`."""
    context = operands.context_of(start, stop, step, device=device)
    start, stop = (0, start) if stop is None else (start, stop)
    start, stop, step = (_number(x, "arange") for x in (start, stop, step))
    is_whole = all(isinstance(x, int) for x in (start, stop, step))
    chosen = checks.dtype(dtype, INT64 if is_whole else FLOAT64)
    if step == 0:
        raise InputError("the step of arange cannot be zero")
    count = -((start - stop) // step) if is_whole else (stop - start) / step
    if not -math.inf < count < math.inf:
        raise InputError(f"cannot count from {start} to {stop} in steps of {step}")
    values = steps.position(context, checks.shape(max(0, math.ceil(count))))
    if values.size < 2:
        step = 1
    elif chosen == INT64:
        step = int(start + step) - int(start)
    else:
        step = (start + step) - start  # As NumPy rounds it.
    start, step = (int(start), step) if chosen == INT64 else (float(start), float(step))
    values = values if step == 1 else values * step
    return steps.cast(values + start if start else values, chosen)


def linspace(
    start: Any,
    stop: Any,
    /,
    num: int = 50,
    endpoint: bool = True,
    *,
    dtype: _Type = None,
    device: _Device = None,
) -> Array:
    """Return `num` evenly spaced values. If the ends are arrays, they run along a first axis."""
    context = operands.context_of(start, stop, device=device)
    start, stop = operands.promoted(start, stop, 1.0, context=context)[:2]
    chosen, (num,) = checks.dtype(dtype, start.dtype), checks.shape(checks.integer(num, "num"))
    start, stop = steps.cast(start, FLOAT64), steps.cast(stop, FLOAT64)
    index = steps.position(context, (num, *[1] * max(start.ndim, stop.ndim)))
    values = index * ((stop - start) / max(num - bool(endpoint), 1)) + start
    if endpoint and num > 1:
        values = where(index == num - 1, stop, values)
    return steps.cast(floor(values) if chosen == INT64 else values, chosen)


def logspace(
    start: Any,
    stop: Any,
    /,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    *,
    dtype: _Type = None,
    device: _Device = None,
) -> Array:
    """Return `base` to the power of `linspace`."""
    return asarray(base ** linspace(start, stop, num, endpoint, device=device), dtype)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    k: int = 0,
    dtype: _Type = None,
    *,
    device: _Device = None,
) -> Array:
    """Return a matrix with ones on diagonal `k`, which counts upwards from the main one."""
    chosen, shape = checks.dtype(dtype), (n_rows, n_rows if n_cols is None else n_cols)
    diagonal, columns = _diagonal(operands.context_of(device=device), checks.shape(shape), k)
    return steps.cast(columns == diagonal, chosen)


def identity(n: int, dtype: _Type = None, *, device: _Device = None) -> Array:
    """Return the identity matrix."""
    return eye(n, dtype=dtype, device=device)


def tril(x: object, /, k: int = 0) -> Array:
    """Zero each matrix above its diagonal `k`."""
    x = _matrices(x)
    diagonal, columns = _diagonal(x._recovery, x.shape, k)
    lower: Array = where(columns <= diagonal, x, False)
    return lower


def triu(x: object, /, k: int = 0) -> Array:
    """Zero each matrix below its diagonal `k`."""
    x = _matrices(x)
    diagonal, columns = _diagonal(x._recovery, x.shape, k)
    upper: Array = where(columns >= diagonal, x, False)
    return upper


def meshgrid(*arrays: object, indexing: str = "xy", sparse: bool = False) -> tuple[Array, ...]:
    """Return each vector along its own axis of a grid. With "xy", the first two axes are swapped.

    With `sparse`, the other axes have length 1.
    """
    if indexing not in ("xy", "ij"):
        raise InputError(f'indexing must be "xy" or "ij", not {indexing!r:.60}')
    places = list(range(len(arrays)))
    if indexing == "xy":
        places[:2] = places[:2][::-1]
    vectors = map(ravel, operands.as_arrays(*arrays) if arrays else [])
    lines = tuple(
        x[tuple(slice(None) if axis == place else None for axis in range(len(arrays)))]
        for x, place in zip(vectors, places, strict=True)
    )
    return lines if sparse else broadcast_arrays(*lines)


def _number(x: Any, function: str) -> Any:
    x = x.item() if getattr(x, "ndim", None) == 0 else x
    if not isinstance(x, numbers.Real):
        raise BadTypeError(f"{function} takes real numbers, not {x!r:.60}")
    return x


def _matrices(x: object) -> Array:
    x = operands.as_array(x)
    if x.ndim == 0:
        raise InputError("an array with no dimensions has no triangle")
    return broadcast_to(x, x.shape * 2) if x.ndim == 1 else x


def _diagonal(context: Recovery, shape: checks.Shape, k: int) -> tuple[Array, Array]:
    """The column in which each row meets diagonal `k`, and the number of each column."""
    rows, columns = shape[-2:]
    k = max(-rows, min(checks.integer(k, "k"), columns))
    return steps.position(context, (rows, 1)) + k, steps.position(context, (columns,))
