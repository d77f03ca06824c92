"""Diagonals."""

from numpy.typing import ArrayLike, DTypeLike

from alchemist._errors import InputError
from alchemist._handle.array import Array
from alchemist._lazy import checks, operands, steps
from alchemist.array import _reductions
from alchemist.array._elementwise import where
from alchemist.array._indexing import cells
from alchemist.array._joining import pad
from alchemist.array._views import moveaxis


def diagonal(x: ArrayLike, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """The elements at ``[i, i + offset]`` of two axes, along a new last axis. It runs at once."""
    x, offset = operands.as_array(x), checks.integer(offset, "offset")
    if x.ndim < 2:
        raise InputError(f"a diagonal needs at least two dimensions, but the shape is {x.shape}")
    first, second = checks.axes((axis1, axis2), x.ndim)
    if first > second:
        first, second, offset = second, first, -offset
    rows, columns = x.shape[first], x.shape[second]
    row, column = min(max(-offset, 0), rows), min(max(offset, 0), columns)
    along = steps.position(x._recovery, (min(rows - row, columns - column),))
    indices = along * (columns + 1) + (row * columns + column)
    return moveaxis(cells(moveaxis(x, second, first + 1), indices, first, 2), first, -1)


def trace(
    x: ArrayLike, /, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike | None = None
) -> Array:
    """The sum of a diagonal."""
    return _reductions.sum(diagonal(x, offset, axis1, axis2), axis=-1, dtype=dtype)


def diag(x: ArrayLike, /, k: int = 0) -> Array:
    """Diagonal `k` of a matrix, or the square matrix that has a vector as that diagonal."""
    x, k = operands.as_array(x), checks.integer(k, "k")
    if x.ndim == 2:
        return diagonal(x, k)
    if x.ndim != 1:
        raise InputError(f"diag needs a vector or a matrix, but the shape is {x.shape}")
    rows = pad(x, (max(-k, 0), max(k, 0)))
    on_diagonal = steps.position(x._recovery, (len(rows), 1)) + k
    on_diagonal = on_diagonal == steps.position(x._recovery, (len(rows),))
    matrix: Array = where(on_diagonal, rows[:, None], False)
    return matrix
