"""The distinct values of an array, found by sorting it. These run at once."""

import math
from functools import cached_property
from typing import NamedTuple

from numpy.typing import ArrayLike

from alchemist._errors import InputError
from alchemist._handle.array import Array
from alchemist._lazy import checks, operands, steps
from alchemist.array import _eager
from alchemist.array._elementwise import isnan
from alchemist.array._indexing import cells, flatnonzero
from alchemist.array._joining import concat
from alchemist.array._scans import cumsum, diff
from alchemist.array._sorting import argsort, sort
from alchemist.array._views import moveaxis


class UniqueAllResult(NamedTuple):
    """What `unique_all` returns."""

    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    """What `unique_counts` returns."""

    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    """What `unique_inverse` returns."""

    values: Array
    inverse_indices: Array


def unique_values(x: ArrayLike, /) -> Array:
    """The distinct values, ascending. Each NaN is distinct."""
    return _Groups(operands.as_array(x).reshape(-1), placed=False).values()


def unique_counts(x: ArrayLike, /) -> UniqueCountsResult:
    """The distinct values, and how often each occurs."""
    groups = _Groups(operands.as_array(x).reshape(-1), placed=False)
    return UniqueCountsResult(groups.values(), groups.counts())


def unique_inverse(x: ArrayLike, /) -> UniqueInverseResult:
    """The distinct values, and for each element of `x` its index among them."""
    x = operands.as_array(x)
    groups = _Groups(x.reshape(-1), placed=True)
    return UniqueInverseResult(groups.values(), groups.inverse(x))


def unique_all(x: ArrayLike, /) -> UniqueAllResult:
    """The distinct values, where each first occurs, the inverse indices, and the counts."""
    x = operands.as_array(x)
    groups = _Groups(x.reshape(-1), placed=True)
    return UniqueAllResult(groups.values(), groups.indices(), groups.inverse(x), groups.counts())


def unique(
    x: ArrayLike,
    /,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Array | tuple[Array, ...]:
    """As `numpy.unique`: the distinct values, or slices along `axis`, and what else is asked for.

    They are ascending, whatever `sorted` is.
    """
    x = operands.as_array(x)
    axis = None if axis is None else checks.axis(axis, x.ndim)
    items = x.reshape(-1) if axis is None else moveaxis(x, axis, 0)
    groups = _Groups(items, placed=return_index or return_inverse, equal_nan=equal_nan)
    results = [moveaxis(groups.values(), 0, axis or 0)]
    if return_index:
        results.append(groups.indices())
    if return_inverse:
        results.append(groups.inverse(x if axis is None else None))
    if return_counts:
        results.append(groups.counts())
    return tuple(results) if len(results) > 1 else results[0]


def bincount(x: ArrayLike, /, minlength: int = 0) -> Array:
    """How often each integer from 0 up occurs in a vector."""
    x = operands.as_array(x)
    if x.ndim != 1 or (x.dtype.kind == "f" and x.size):
        raise InputError(f"bincount needs a vector of integers, not {x.dtype} of shape {x.shape}")
    values, counts = unique_counts(steps.cast(x, checks.INT64))
    if x.size and (least := int(values[0])) < 0:
        raise InputError(f"bincount needs integers that are not negative, but one is {least}")
    length = max(checks.shape(minlength)[0], int(values[-1]) + 1 if x.size else 0)
    zeros = steps.constant(x._recovery, 0, checks.INT64, checks.shape(length))
    return _eager.run("put", x, a=zeros, indices=values, values=counts)


class _Groups:
    """The runs of equal items along axis 0, once sorted. `placed` keeps where they came from."""

    def __init__(self, items: Array, *, placed: bool, equal_nan: bool = False) -> None:
        self._items = items
        if placed or items.ndim > 1:
            self._sorted = _eager.run("take", items, a=items, indices=self._order)
        else:
            self._sorted = sort(items)
        later, earlier = self._sorted[1:], self._sorted[:-1]
        differ = later != earlier
        if equal_nan and items.ndim == 1 and items.dtype.kind == "f":
            differ = differ & ~isnan(earlier)
        if items.ndim > 1:
            differ = differ.any(axis=tuple(range(1, items.ndim)))
        first = steps.constant(items._recovery, True, checks.BOOL, (min(len(items), 1),))
        self._is_start = concat([first, differ])
        self._starts = flatnonzero(self._is_start)

    @cached_property
    def _order(self) -> Array:
        items = self._items
        if items.ndim == 1:
            return argsort(items)
        columns = items.reshape(len(items), math.prod(items.shape[1:])).execute()
        order = steps.position(items._recovery, (len(items),))
        for j in reversed(range(columns.shape[1])):
            order = cells(order, argsort(_eager.run("take", items, a=columns[:, j], indices=order)))
        return order

    def values(self) -> Array:
        return cells(self._sorted, self._starts)

    def indices(self) -> Array:
        return cells(self._order, self._starts)

    def counts(self) -> Array:
        return diff(self._starts, append=len(self._items))

    def inverse(self, like: Array | None) -> Array:
        """For each item its group, in the shape and with the keys of `like`."""
        numbers = cumsum(self._is_start) - 1
        inverse = _eager.run("put", numbers, a=numbers, indices=self._order, values=numbers)
        if like is None:
            return inverse
        inverse = inverse.reshape(like.shape)
        return _eager.with_keys_of(inverse, [like]) if like.ndim else inverse
