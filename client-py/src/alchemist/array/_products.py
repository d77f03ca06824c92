"""Matrix and tensor products of every element type, all by floating-point BLAS."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from numpy.typing import ArrayLike

from alchemist import linalg
from alchemist._errors import InputError
from alchemist._handle.array import Array
from alchemist._lazy import checks, operands, steps
from alchemist._lazy.evaluation import execute
from alchemist._size import in_lengths
from alchemist.array import _eager, _reductions
from alchemist.array._views import broadcast_to, moveaxis

# A matrix of this many elements may be copied to every worker, to multiply a stack.
_SMALL = 2**20
# float64 holds every integer of this many bits.
_EXACT_BITS = 53


def matmul(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The matrix product ``x1 @ x2``, of vectors, matrices or stacks of them. It runs at once.

    A product of int64 is exact, and wraps round as NumPy's does.
    """
    a, b = operands.as_arrays(x1, x2)
    if a.ndim == 0 or b.ndim == 0:
        raise InputError(
            f"matmul needs at least one dimension, but the shapes are {a.shape} and {b.shape}; "
            "to scale an array, use *"
        )
    inner, other = a.shape[-1], b.shape[-2:][0]
    if inner != other:
        raise InputError(
            f"cannot multiply {_shown(a)} by {_shown(b)}: the inner sizes differ "
            f"({inner} and {other})"
        )
    checks.broadcast(a.shape[:-2], b.shape[:-2])
    dtype = operands.result_type(a, b)
    if dtype == checks.INT64:
        return _of_integers(a, b)
    real = checks.FLOAT32 if dtype == checks.BOOL else dtype
    a, b = (_mapped(x, lambda x: steps.cast(x, real)) for x in (a, b))
    return steps.cast(_of_reals(a, b), dtype)


def tensordot(
    x1: ArrayLike, x2: ArrayLike, /, axes: int | Sequence[int | Sequence[int]] = 2
) -> Array:
    """Sum products over the last `axes` axes of `x1` and the first of `x2`, or over two lists."""
    a, b = operands.as_arrays(x1, x2)
    if not isinstance(axes, Iterable):
        count = checks.integer(axes, "axes")
        if count < 0:
            raise InputError(f"axes must not be negative, but it is {count}")
        axes = (tuple(range(-count, 0)), tuple(range(count)))
    if len(axes) != 2:
        raise InputError(f"axes must be a number or a pair of lists, not {axes!r}")
    left, right = (
        list(checks.axes(tuple(own) if isinstance(own, Iterable) else own, x.ndim))
        for own, x in zip(axes, (a, b), strict=True)
    )
    summed, others = [a.shape[i] for i in left], [b.shape[i] for i in right]
    if summed != others:
        raise InputError(
            f"cannot sum over the axes {left} of the shape {a.shape} and {right} of {b.shape}: "
            f"their lengths differ ({summed} and {others})"
        )
    count, inner = len(summed), math.prod(summed)
    a, b = moveaxis(a, left, list(range(-count, 0))), moveaxis(b, right, list(range(count)))
    rows, columns = a.shape[: a.ndim - count], b.shape[count:]
    if not count:
        return a[(..., *[None] * b.ndim)] * b
    flat = (inner, math.prod(columns)) if columns else (inner,)
    return matmul(a.reshape((*rows, inner)), b.reshape(flat)).reshape(rows + columns)


def dot(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """As `numpy.dot`: sum over the last axis of `x1` and the last but one, or only one, of `x2`."""
    a, b = operands.as_arrays(x1, x2)
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    return matmul(a, b) if b.ndim <= 2 else tensordot(a, b, (-1, -2))


def inner(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Sum the products over the last axis of each."""
    a, b = operands.as_arrays(x1, x2)
    return a * b if a.ndim == 0 or b.ndim == 0 else tensordot(a, b, (-1, -1))


def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """The dot products of the vectors along `axis`, with the other axes broadcast. It is lazy."""
    a, b = operands.as_arrays(x1, x2)
    first, second = (checks.axis(axis, x.ndim) for x in (a, b))
    if a.shape[first] != b.shape[second]:
        raise InputError(
            f"the vectors along axis {axis} differ in length ({a.shape[first]} and "
            f"{b.shape[second]})"
        )
    if first - a.ndim != second - b.ndim:
        a, b, first = moveaxis(a, first, -1), moveaxis(b, second, -1), a.ndim - 1
    products = a * b
    add_up = _reductions.any if products.dtype == checks.BOOL else _reductions.sum
    return add_up(products, axis=first - a.ndim)


def outer(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The product of each element of `x1` with each of `x2`, as a matrix. It is lazy."""
    a, b = operands.as_arrays(x1, x2)
    return a.reshape(a.size, 1) * b.reshape(1, b.size)


def _of_reals(a: Array, b: Array) -> Array:
    if a.ndim <= 2 and b.ndim <= 2:
        return linalg.matmul(a, b)
    if b.ndim <= 2 and (b.size > _SMALL or a.is_sparse):
        rows = a.reshape(math.prod(a.shape[:-1]), a.shape[-1])
        return linalg.matmul(rows, b).reshape(a.shape[:-1] + b.shape[1:])
    if a.ndim == 1:
        return _of_reals(a[None], b)[..., 0, :]
    if b.ndim == 1:
        return _of_reals(a, b[:, None])[..., 0]
    stack = checks.broadcast(a.shape[:-2], b.shape[:-2])
    a, b = (x if x.ndim == 2 else broadcast_to(x, stack + x.shape[-2:]) for x in (a, b))
    return _eager.run("matmul_stacks", a, a=a, b=b)


def _of_integers(a: Array, b: Array) -> Array:
    """Cuts the factors into digits so short that no product of them is rounded."""
    room = _EXACT_BITS - a.shape[-1].bit_length()
    left, right = _bits(a), _bits(b)
    width = max(left, right, 1) if left + right <= room else max(room // 2, 1)
    of_b, terms = _digits(b, right, width), []
    for i, x in enumerate(_digits(a, left, width)):
        for j, y in enumerate(of_b):
            if (shift := width * (i + j)) < 64:
                terms.append(steps.cast(_of_reals(x, y), checks.INT64) << shift)
                terms = [(terms[0] + terms[1]).execute()] if len(terms) > 1 else terms
    return terms[0]


def _bits(x: Array) -> int:
    """How many the largest magnitude has."""
    if x.dtype == checks.BOOL or not x.size:
        return 1
    x = x.T if x._transposed else x
    least, most = x.min(), x.max()
    execute(least, most)
    return max(-int(least), int(most), 1).bit_length()


def _digits(x: Array, bits: int, width: int) -> list[Array]:
    """As float64, from the lowest. Only the last has a sign."""

    def digit(x: Array, shift: int) -> Array:
        x = x >> shift if shift else x
        return steps.cast(x & (2**width - 1) if shift + width < bits else x, checks.FLOAT64)

    return [_mapped(x, partial(digit, shift=shift)) for shift in range(0, bits, width)]


def _mapped(x: Array, function: Callable[[Array], Array]) -> Array:
    """An element-wise `function` of `x`. A transpose stays a flag, so that no data moves."""
    return function(x.T).T if x._transposed else function(x)


def _shown(x: Array) -> str:
    return in_lengths(x.shape) if x.ndim > 1 else f"a vector of {len(x)}"
