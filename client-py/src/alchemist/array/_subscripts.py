"""``A[key]`` and ``A[key] = value``. Slices and integers are views; arrays go to routines."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from alchemist._errors import BadIndexError, BadTypeError, InputError
from alchemist._handle.array import Array
from alchemist._lazy import checks, operands, steps
from alchemist._lazy.checks import BOOL, Shape
from alchemist.array import _indexing


class _Region(NamedTuple):
    shape: Shape
    start: Sequence[int]
    axes: steps.Axes


def get(x: Array, key: object) -> Array:
    items = _items(x, key)
    if any(map(_is_advanced, items)):
        return _indexing.get_advanced(x, items)
    return steps.view(x, *_region(x.shape, items))


def replaced(x: Array, key: object, value: object) -> Array:
    """What `x` would be after the assignment."""
    items, context = _items(x, key), operands.context_of(x, value)
    given = operands.prepare(value, context)
    if not any(map(_is_advanced, items)):
        region = _region(x.shape, items)
        new = _fitted(operands.converted(given, x.dtype, context), region.shape)
        return x if 0 in region.shape else steps.update(x, new, *region)
    new = operands.converted(given, x.dtype, context)
    if (mask := _lone_mask(x, items)) is not None:
        rest = x.shape[mask.ndim :]
        if new.ndim <= len(rest) or (new.ndim == len(rest) + 1 and new.shape[0] == 1):
            mask = operands.as_array(mask, context)
            mask = steps.arranged(mask, [*range(mask.ndim), *[None] * len(rest)])
            return steps.step(context, "where", (mask, _fitted(new, rest), x), x.shape, x.dtype)
    return _indexing.set_advanced(x, items, new)


def _items(x: Array, key: object) -> tuple[Any, ...]:
    items = key if isinstance(key, tuple) else (key,)
    operands.context_of(x, *items)
    return tuple(map(_item, items))


def _item(item: Any) -> Any:
    if item is None or item is Ellipsis or isinstance(item, slice | bool | np.bool_):
        return item
    if isinstance(item, list | tuple | range):
        return item if isinstance(item, list) else list(item)
    if not isinstance(item, Array | np.generic) and hasattr(item, "__array__"):
        item = np.asarray(item)
    if isinstance(item, Array | np.ndarray) and (item.ndim or item.dtype == BOOL):
        return item
    try:
        return operator.index(item)
    except TypeError:
        kind = getattr(item, "dtype", type(item).__name__)
        raise BadIndexError(
            "an index is an integer, a slice, ..., None, or an array of integers or booleans, "
            f"not a {kind}"
        ) from None


def _is_advanced(item: object) -> bool:
    return isinstance(item, Array | np.ndarray | list | bool | np.bool_)


def _lone_mask(x: Array, items: Sequence[Any]) -> Any:
    """The mask, if the key is one that fits the leading axes."""
    mask, *rest = items
    is_mask = isinstance(mask, Array | np.ndarray) and mask.dtype == BOOL
    if not is_mask or mask.shape != x.shape[: mask.ndim]:
        return None
    takes_all = all(isinstance(item, slice) and item == slice(None) for item in rest)
    return mask if takes_all and mask.ndim + len(rest) <= x.ndim else None


def _region(shape: Shape, items: Sequence[Any]) -> _Region:
    used = sum(item is not None and item is not Ellipsis for item in items)
    if used > len(shape):
        raise BadIndexError(f"too many indices: the shape is {shape}, but {used} axes are indexed")
    ellipses = [place for place, item in enumerate(items) if item is Ellipsis]
    if len(ellipses) > 1:
        raise BadIndexError("an index can have only one ellipsis (...)")
    place = ellipses[0] if ellipses else len(items)
    lengths: list[int] = []
    start: list[int] = []
    axes: list[tuple[int, int] | None] = []
    for item in (*items[:place], *[slice(None)] * (len(shape) - used), *items[place + 1 :]):
        axis = len(start)
        if item is None:
            lengths.append(1)
            axes.append(None)
        elif isinstance(item, slice):
            chosen = _range(item, shape[axis])
            lengths.append(len(chosen))
            start.append(chosen.start if chosen else 0)
            axes.append((axis, chosen.step if len(chosen) > 1 else 1))
        else:
            start.append(checks.index(item, axis, shape[axis]) % shape[axis])
    return _Region(checks.shape(lengths), start, axes)


def _range(item: slice, length: int) -> range:
    if isinstance(item.step, int | np.integer) and item.step == 0:
        raise InputError("the step of a slice cannot be zero")
    try:
        return range(length)[item]
    except TypeError:
        raise BadTypeError(f"a slice needs integers or None, not {item!r:.60}") from None


def _fitted(value: Array, shape: Shape) -> Array:
    """As in NumPy, a value may have more axes than its place, if they lead and have length 1."""
    extra = value.ndim - len(shape)
    if extra > 0 and set(value.shape[:extra]) == {1}:
        value = steps.arranged(value, range(extra, value.ndim))
    checks.broadcast_to(value.shape, shape)
    return value
