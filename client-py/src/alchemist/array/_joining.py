"""Joining arrays, and repeating or shifting their elements. These run at once."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from alchemist._errors import BadTypeError, InputError
from alchemist._handle.array import Array
from alchemist._lazy import checks, operands, steps
from alchemist.array import _eager
from alchemist.array._indexing import cells
from alchemist.array._views import along


def concat(
    arrays: Iterable[ArrayLike], /, axis: int | None = 0, *, dtype: DTypeLike | None = None
) -> Array:
    """Join arrays along an axis that they have, or with None, flattened.

    The result is sparse if any of them is. Along axis 0 it has their keys if all have keys and
    none repeats. Along another axis it has those of the first that has any.
    """
    parts = _parts(arrays)
    common = checks.dtype(dtype, np.result_type(*{part.dtype for part in parts}))
    parts = [steps.cast(part.reshape(-1) if axis is None else part, common) for part in parts]
    first = parts[0]
    if first.ndim == 0:
        raise InputError("arrays of 0 dimensions have no axis to join along; use stack")
    axis = checks.axis(axis or 0, first.ndim)
    for i, part in enumerate(parts):
        if part.ndim != first.ndim or _but(part, axis) != _but(first, axis):
            raise InputError(
                f"cannot join along axis {axis}: array 0 has the shape {first.shape} and array {i} "
                f"has {part.shape}, but only that axis may differ"
            )
    parts = [part for part in parts if part.shape[axis]] or [first]
    if len(parts) == 1:
        return parts[0].copy()
    joined = _eager.in_order_of(_eager.run("join", first, arrays=parts, axis=axis), parts)
    return joined if axis else _eager.with_keys_of(joined, parts)


concatenate = concat


def stack(
    arrays: Iterable[ArrayLike], /, axis: int = 0, *, dtype: DTypeLike | None = None
) -> Array:
    """Join arrays of one shape along a new axis."""
    parts = _parts(arrays)
    for i, part in enumerate(parts):
        if part.shape != parts[0].shape:
            raise InputError(
                f"cannot stack arrays of different shapes: array 0 has {parts[0].shape} and "
                f"array {i} has {part.shape}"
            )
    axis = checks.axis(axis, parts[0].ndim + 1)
    if axis == 0 and parts[0].ndim:
        # A vector's elements become columns, which still must line up.
        _eager.check_paired(*parts)
    shape = (*parts[0].shape[:axis], 1, *parts[0].shape[axis:])
    return concat([part.reshape(shape) for part in parts], axis, dtype=dtype)


def vstack(arrays: Iterable[ArrayLike], /, *, dtype: DTypeLike | None = None) -> Array:
    """Join arrays along axis 0, with each vector as a row."""
    parts = _parts(arrays)
    if all(part.ndim == 1 for part in parts):
        return stack(parts, dtype=dtype)
    return concat([x if x.ndim > 1 else x.reshape(1, x.size) for x in parts], dtype=dtype)


def hstack(arrays: Iterable[ArrayLike], /, *, dtype: DTypeLike | None = None) -> Array:
    """Join arrays along axis 1, or vectors end to end."""
    parts = [x if x.ndim else x[None] for x in _parts(arrays)]
    return concat(parts, min(parts[0].ndim - 1, 1), dtype=dtype)


def column_stack(arrays: Iterable[ArrayLike], /) -> Array:
    """Join arrays along axis 1, with each vector as a column."""
    return concat([x if x.ndim > 1 else x.reshape(x.size, 1) for x in _parts(arrays)], 1)


def append(x: ArrayLike, values: ArrayLike, /, axis: int | None = None) -> Array:
    """`x` followed by `values` along `axis`, or with None, both flattened."""
    return concat([x, values], axis)


def roll(
    x: ArrayLike, /, shift: int | Sequence[int], axis: int | Sequence[int] | None = None
) -> Array:
    """Shift the elements along some axes, or of the flattened array, round in a circle."""
    x = operands.as_array(x)
    if axis is None:
        return roll(x.reshape(-1), shift, 0).reshape(x.shape)
    shifts, axes = checks.lengths(shift), checks.lengths(axis)
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise InputError(f"there are {len(shifts)} shifts for {len(axes)} axes")
    totals = [0] * x.ndim
    for i in range(max(len(shifts), len(axes)) if shifts and axes else 0):
        totals[checks.axis(axes[i % len(axes)], x.ndim)] += shifts[i % len(shifts)]
    for rolled, total in enumerate(totals):
        if x.size and (cut := -total % x.shape[rolled]):
            x = concat([along(x, rolled, slice(cut, None)), along(x, rolled, slice(cut))], rolled)
    return x.copy()


def repeat(x: ArrayLike, repeats: ArrayLike, /, axis: int | None = None) -> Array:
    """Repeat each element along `axis`, or of the flattened array, as often as `repeats` says."""
    context = operands.context_of(x, repeats)
    x = operands.as_array(x, context)
    x = x.reshape(-1) if axis is None or x.ndim == 0 else x
    axis = checks.axis(axis or 0, x.ndim)
    counts = repeats if isinstance(repeats, Array) else np.asarray(repeats)
    if (counts.dtype.kind == "f" and counts.size) or counts.dtype.kind not in "iubf":
        raise BadTypeError(f"repeats must be integers, not {counts.dtype}")
    if counts.shape not in ((), (1,), (x.shape[axis],)):
        raise InputError(
            f"repeats must be one count, or one for each of the {x.shape[axis]} elements along "
            f"axis {axis}, but its shape is {counts.shape}"
        )
    if (least := int(counts.min()) if counts.size else 0) < 0:
        raise InputError(f"repeats must not be negative, but one is {least}")
    if counts.size <= 1:
        length = checks.shape(x.shape[axis] * least)
        return cells(x, steps.position(context, length) // max(least, 1), axis)
    counts = steps.cast(operands.as_array(counts, context), checks.INT64)
    if axis == 0:
        _eager.check_paired(x, counts)
    ends = _eager.run("scan", x, a=counts)
    places = steps.position(context, checks.shape(int(ends[-1])))
    return cells(x, _eager.run("search", x, a=ends, values=places, right=True), axis)


def tile(x: ArrayLike, repetitions: int | Sequence[int], /) -> Array:
    """Repeat the whole array along each axis."""
    x, counts = operands.as_array(x), checks.shape(repetitions)
    x = x.reshape((1,) * (len(counts) - x.ndim) + x.shape)
    counts = (1,) * (x.ndim - len(counts)) + counts
    shape = checks.shape([length * count for length, count in zip(x.shape, counts, strict=True)])
    for axis, length in enumerate(x.shape):
        if shape[axis] != length:
            x = cells(x, steps.position(x._recovery, (shape[axis],)) % length, axis)
    return x.copy()


def pad(
    x: ArrayLike,
    pad_width: ArrayLike,
    /,
    mode: Literal["constant", "edge", "reflect", "symmetric", "wrap"] = "constant",
    *,
    constant_values: ArrayLike = 0,
) -> Array:
    """Add elements before and after each axis, as `numpy.pad` does."""
    x = operands.as_array(x)
    if mode not in (modes := ("constant", "edge", "reflect", "symmetric", "wrap")):
        raise InputError(f"mode must be one of {', '.join(modes)}, not {mode!r}")
    widths = _pairs(pad_width, x.ndim, "pad_width")
    values = _pairs(constant_values, x.ndim, "constant_values")
    for axis, n in enumerate(x.shape):
        before, after = checks.shape(widths[axis].tolist())
        if mode != "constant" and not n and before + after:
            raise InputError(f"the empty axis {axis} can be padded only with a constant")
        sides = []
        for start, width, value in zip((-before, n), (before, after), values[axis], strict=True):
            if mode == "constant" or not width:
                shape = (*x.shape[:axis], width, *x.shape[axis + 1 :])
                sides.append(steps.constant(x._recovery, value.astype(x.dtype), x.dtype, shape))
            else:
                places = _folded(np.arange(start, start + width), n, mode)
                sides.append(cells(x, operands.as_array(places, x._recovery), axis))
        x = concat([sides[0], x, sides[1]], axis)
    return x.copy()


def _parts(arrays: Iterable[ArrayLike]) -> list[Array]:
    if not isinstance(arrays, Iterable):
        raise BadTypeError(f"the arrays must come in a list or a tuple, not as {arrays!r:.60}")
    if not (given := list(arrays)):
        raise InputError("there must be at least one array to join")
    return operands.as_arrays(*given)


def _but(x: Array, axis: int) -> tuple[int, ...]:
    return x.shape[:axis] + x.shape[axis + 1 :]


def _pairs(given: ArrayLike, ndim: int, name: str) -> NDArray[Any]:
    try:
        return np.broadcast_to(np.asarray(given), (ndim, 2))
    except ValueError:
        raise InputError(
            f"{name} must be one number, a pair, or a pair for each of the {ndim} axes"
        ) from None


def _folded(places: NDArray[np.int64], length: int, mode: str) -> ArrayLike:
    """The indices that stand for `places` beyond an axis."""
    if mode == "edge" or length == 1:
        return np.clip(places, 0, length - 1)
    if mode == "wrap":
        return places % length
    doubled = mode == "symmetric"
    period = 2 * (length - 1 + doubled)
    places = places % period
    return np.where(places < length, places, period - doubled - places)
