"""Reads an index that holds masks or integer arrays, by NumPy's rules."""

import math
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alchemist._errors import BadIndexError, InputError
from alchemist._handle.array import Array
from alchemist._lazy import checks, operands
from alchemist._lazy.evaluation import execute
from alchemist.array import _eager
from alchemist.array._creation import asarray
from alchemist.array._elementwise import where

WHOLE = slice(None)


@dataclass(eq=False)
class Listed:
    """Indices into `axes` axes that count as one. With no axes, into a new one of length 1."""

    indices: Array
    axes: int
    length: int
    # Whether any of them counts from the end.
    negative: bool = False

    def positive(self) -> Array:
        indices = self.indices
        return where(indices < 0, indices + self.length, indices) if self.negative else indices


Item = Listed | slice | int | None


class Selection:
    """A key for `x`, checked, with an item for each axis and masks turned into indices.

    Attributes
    ----------
    items : list
        As in the key, with no ellipsis. No integer is negative.
    shape : tuple of int
        That of all the listed indices, broadcast together.
    place : int
        How many axes of the result, from slices and None, come before those.
    """

    def __init__(self, x: Array, key: tuple[object, ...]) -> None:
        given = [_understood(item, x) for item in key]
        spare = x.ndim - sum(map(_axes_used, given))
        if spare < 0:
            raise BadIndexError(
                f"too many indices: the array has {x.ndim} dimensions, but {x.ndim - spare} "
                "were indexed"
            )
        if (ellipses := sum(item is ... for item in given)) > 1:
            raise BadIndexError("an index can have only one ellipsis (...)")

        self.items: list[Item] = []
        unchecked: list[tuple[Listed, Array | NDArray[Any], int]] = []
        axis = 0
        for item in given if ellipses else [*given, ...]:
            if item is ...:
                self.items += [WHOLE] * spare
                axis += spare
                continue
            if isinstance(item, int):
                self.items.append(checks.index(item, axis, x.shape[axis]) % x.shape[axis])
            elif item is None or isinstance(item, slice):
                self.items.append(item)
            elif item.dtype == bool:
                self.items.append(_of_mask(item, x, axis, is_first=not self.items))
            else:
                if axis == 0:
                    _eager.check_positions(x, item)
                listed = Listed(operands.as_array(_as_int64(item), x._recovery), 1, x.shape[axis])
                unchecked.append((listed, item, axis))
                self.items.append(listed)
            axis += _axes_used(item)

        self.listed = [item for item in self.items if isinstance(item, Listed)]
        self.shape = _broadcast([listed.indices.shape for listed in self.listed])
        if math.prod(self.shape):
            for listed, item, axis in unchecked:
                listed.negative = check_bounds(item, axis, listed.length)

        # Integers count among the arrays here, and even an empty ellipsis parts them.
        places = [i for i, item in enumerate(given) if isinstance(item, int | Array | np.ndarray)]
        together = places[-1] - places[0] < len(places)
        first = next(i for i, item in enumerate(self.items) if isinstance(item, int | Listed))
        self.place = first if together else 0


def check_bounds(indices: Array | NDArray[Any], axis: int, length: int) -> bool:
    """Refuses indices beyond an axis of `length`, and tells whether any is negative."""
    if not indices.size:
        return False
    least, most = indices.min(), indices.max()
    if isinstance(least, Array) and isinstance(most, Array):
        execute(least, most)
    checks.index(int(most), axis, length)
    return checks.index(int(least), axis, length) < 0


def integer_indices(given: object, x: Array) -> Array | NDArray[Any]:
    """`given` as an array of integers, on the server only if it is there already."""
    indices = _as_indices(given, x)
    if indices.dtype == bool:
        raise BadIndexError("these indices must be integers, not bool; for a mask, write x[mask]")
    return indices


def _as_int64(indices: Array | NDArray[Any]) -> Array | NDArray[Any]:
    return indices if isinstance(indices, Array) else indices.astype(np.int64, copy=False)


def _understood(item: object, x: Array) -> Any:
    if item is None or item is ...:
        return item
    if isinstance(item, slice):
        try:
            item.indices(0)
        except (TypeError, ValueError) as error:
            raise BadIndexError(f"{item} is not a valid slice: {error}") from None
        return item
    if isinstance(item, int | np.integer) and not isinstance(item, bool):
        return operator.index(item)
    indices = _as_indices(item, x)
    return int(indices) if indices.ndim == 0 and indices.dtype != bool else indices


def _as_indices(given: object, x: Array) -> Array | NDArray[Any]:
    indices: Array | NDArray[Any]
    if isinstance(given, list | tuple) and any(isinstance(item, Array) for item in given):
        given = asarray(given)
    if isinstance(given, Array):
        operands.context_of(x, given)
        indices = given
    else:
        try:
            indices = np.asarray(given)
        except ValueError as error:
            raise BadIndexError(f"{given!r:.60} is not an array of indices: {error}") from None
        if not indices.size and not isinstance(given, np.ndarray):
            indices = indices.astype(np.int64)
    if indices.dtype.kind not in "iub":
        kind = f"an array of {indices.dtype}" if indices.ndim else f"{given!r:.60}"
        raise BadIndexError(
            "an index is made of integers, slices, None, ... and arrays of integers or bool, "
            f"not {kind}"
        )
    return indices


def _axes_used(item: Any) -> int:
    if item is None or item is ...:
        return 0
    return item.ndim if isinstance(item, Array | np.ndarray) and item.dtype == bool else 1


def _of_mask(mask: Array | NDArray[Any], x: Array, axis: int, *, is_first: bool) -> Listed:
    covered = x.shape[axis : axis + mask.ndim]
    # As in NumPy, a mask's empty axis fits any.
    if any(own not in (length, 0) for own, length in zip(mask.shape, covered, strict=True)):
        raise BadIndexError(
            f"a mask of shape {mask.shape} does not match the shape {covered} that the array has "
            f"from axis {axis}"
        )
    if isinstance(mask, Array) and mask.ndim:
        if is_first:
            _eager.check_paired(x, mask)
        indices = _eager.run("nonzero", x, mask=mask)
    else:
        indices = operands.as_array(np.flatnonzero(np.asarray(mask)), x._recovery)
    return Listed(indices, mask.ndim, math.prod(covered))


def _broadcast(shapes: list[tuple[int, ...]]) -> tuple[int, ...]:
    try:
        return checks.broadcast(*shapes)
    except InputError:
        shown = ", ".join(map(str, shapes))
        raise BadIndexError(f"indices of the shapes {shown} do not broadcast together") from None
