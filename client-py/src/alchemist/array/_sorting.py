"""Sorting and searching. These run at once."""

import math
from typing import Literal

from numpy.typing import ArrayLike

from alchemist._errors import InputError
from alchemist._handle.array import Array
from alchemist._lazy import checks, operands, steps
from alchemist.array import _eager
from alchemist.array._elementwise import minimum
from alchemist.array._indexing import cells, take
from alchemist.array._joining import stack
from alchemist.array._views import moveaxis

# A lane that is sorted as a row lies on one worker. So up to this many columns, if they are at
# least so long, are sorted one by one instead, each on all the workers.
_FEW_LANES = 32
_LONG_LANE = 2**16


def sort(
    x: ArrayLike,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Array:
    """Sort along `axis`, or with None the flattened array. NaN comes last in either direction.

    -0.0 counts as less than 0.0. `kind` and `stable` change nothing.
    """
    return _sort(operands.as_array(x), axis, descending=bool(descending), indices=False)


def argsort(
    x: ArrayLike,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Array:
    """The indices that sort `x`. Equal values keep their order, whatever the options are."""
    x = operands.as_array(x)
    return _sort(x if x.ndim else x[None], axis, descending=bool(descending), indices=True)


def searchsorted(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    side: Literal["left", "right"] = "left",
    sorter: ArrayLike | None = None,
) -> Array:
    """Where each of `x2` belongs in the ascending vector `x1`, with the keys of `x2`'s rows."""
    table, values = operands.promoted(x1, x2)
    if side not in ("left", "right"):
        raise InputError(f'side must be "left" or "right", not {side!r}')
    if table.ndim != 1:
        raise InputError(f"only a vector can be searched, but the shape is {table.shape}")
    if sorter is not None:
        shape, table = table.shape, take(table, sorter)
        if table.shape != shape:
            raise InputError(f"sorter must have the shape {shape}, not {table.shape}")
    if values.ndim == 0:
        return searchsorted(table, values[None], side)[0]
    return _eager.run("search", table, a=table, values=values, right=side == "right")


def isin(
    x1: ArrayLike, x2: ArrayLike, /, assume_unique: bool = False, invert: bool = False
) -> Array:
    """Whether each element of `x1` equals one of `x2`'s. `assume_unique` changes nothing."""
    x, among = operands.promoted(x1, x2)
    if not among.size:
        return steps.cast(x, checks.BOOL) & False | bool(invert)
    table = sort(among, None)
    places = minimum(searchsorted(table, x), len(table) - 1)
    found = x == cells(table, places)
    return ~found if invert else found


def _sort(x: Array, axis: int | None, **options: bool) -> Array:
    x = x.reshape(-1) if axis is None else x
    axis = checks.axis(axis or 0, x.ndim)
    if axis == x.ndim - 1:
        result = _eager.run("sort", x, a=x, **options)
        return _eager.pointing_into(result, x) if options["indices"] else result
    lanes = math.prod(x.shape[1:])
    if axis == 0 and 0 < lanes <= _FEW_LANES and len(x) >= _LONG_LANE:
        columns = x.reshape(len(x), lanes).execute()
        return stack([_sort(columns[:, j], 0, **options) for j in range(lanes)], 1).reshape(x.shape)
    return moveaxis(_sort(moveaxis(x, axis, -1), -1, **options), -1, axis)
