"""Norms as reductions, which are lazy and fuse with the steps before them."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Literal

from numpy.typing import ArrayLike

from alchemist._errors import InputError
from alchemist._handle.array import Array
from alchemist._lazy import checks, steps
from alchemist._lazy.operands import floating
from alchemist.array import _reductions
from alchemist.array._elementwise import sqrt
from alchemist.array._factorisations import svdvals
from alchemist.array._views import moveaxis

Order = float | Literal["fro", "nuc"]


def vector_norm(
    x: ArrayLike,
    /,
    *,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    ord: float = 2,
) -> Array:
    """The norm of the vectors along some axes, by default all."""
    x = floating(x)
    if isinstance(ord, str):
        raise InputError(f"the order of a vector norm is a number, not {ord!r}")
    axes, ord = checks.axes(axis, x.ndim), float(ord)
    total = partial(_reductions.sum, axis=axes, keepdims=keepdims)
    if ord == 2:
        return sqrt(total(x * x))
    if ord == 0:
        return steps.cast(total(x != 0), x.dtype)
    # The greatest of no magnitudes is 0, as is their sum.
    if ord == 1 or (ord == math.inf and not x.size):
        return total(abs(x))
    if math.isinf(ord):
        return (_reductions.max if ord > 0 else _reductions.min)(
            abs(x), axis=axes, keepdims=keepdims
        )
    return total(abs(x) ** ord) ** (1 / ord)


def matrix_norm(x: ArrayLike, /, *, keepdims: bool = False, ord: Order = "fro") -> Array:
    """The norm of each matrix in the last two axes. Orders ±2 and "nuc" run an SVD at once."""
    return norm(x, ord, (-2, -1), keepdims)


def norm(
    x: ArrayLike,
    /,
    ord: Order | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
) -> Array:
    """As `numpy.linalg.norm`: of the vectors along one axis, or of the matrices in two."""
    x = floating(x)
    axes = checks.axes(axis, x.ndim)
    if len(axes) not in (1, 2) and (axis is not None or ord is not None):
        raise InputError(f"a norm is over 1 or 2 axes, not {len(axes)}")
    if ord is None or (ord == "fro" and len(axes) == 2):
        return vector_norm(x, axis=axes, keepdims=keepdims)
    if len(axes) == 1:
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)  # type: ignore[arg-type]
    if ord in ("nuc", 2, -2):
        order = 1 if ord == "nuc" else math.inf if ord == 2 else -math.inf
        norms = vector_norm(svdvals(moveaxis(x, axes, (-2, -1))), axis=-1, ord=order)
    elif not isinstance(ord, str) and abs(ord) in (1, math.inf):
        sums = abs(x).sum(axis=axes[abs(ord) != 1], keepdims=True)
        norms = vector_norm(sums, axis=axes, ord=ord * math.inf)
    else:
        raise InputError(f'the order of a matrix norm is ±1, ±2, ±inf, "fro" or "nuc", not {ord!r}')
    kept = [1 if i in axes else length for i, length in enumerate(x.shape)]
    return norms.reshape(kept) if keepdims else norms
