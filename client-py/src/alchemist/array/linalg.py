"""The linear algebra extension of the array API standard, with NumPy's `norm`.

Unlike those of `alchemist.linalg`, these functions take stacks of matrices, give every result as an
`Array`, and have the standard's defaults.
"""

from numpy.typing import ArrayLike, DTypeLike

from alchemist._errors import InputError
from alchemist._handle.array import Array
from alchemist._lazy import checks, operands
from alchemist._public import publish
from alchemist.array import _diagonals, _products
from alchemist.array._creation import eye
from alchemist.array._factorisations import (
    SlogdetResult,
    cholesky,
    det,
    eigh,
    eigvalsh,
    inv,
    matrices,
    matrix_rank,
    pinv,
    qr,
    slogdet,
    solve,
    svd,
    svdvals,
)
from alchemist.array._joining import stack
from alchemist.array._norms import matrix_norm, norm, vector_norm
from alchemist.array._products import matmul, tensordot, vecdot
from alchemist.array._views import broadcast_to, matrix_transpose, moveaxis
from alchemist.linalg import lstsq

__all__ = [
    "SlogdetResult",
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eigh",
    "eigvalsh",
    "inv",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]


def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """The cross products of the vectors along `axis`, which have 3 elements."""
    a, b = (moveaxis(x, axis, -1) for x in operands.as_arrays(x1, x2))
    if (a.shape[-1], b.shape[-1]) != (3, 3):
        raise InputError(f"cross needs vectors of 3 elements, not {a.shape[-1]} and {b.shape[-1]}")
    pairs = [(1, 2), (2, 0), (0, 1)]
    return stack([a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in pairs], axis)


def diagonal(x: ArrayLike, /, *, offset: int = 0) -> Array:
    """A diagonal of each matrix in the last two axes."""
    return _diagonals.diagonal(x, offset, -2, -1)


def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Array:
    """The sum of a diagonal of each matrix in the last two axes."""
    return _diagonals.trace(x, offset, -2, -1, dtype)


def outer(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The outer product of two vectors."""
    a, b = operands.as_arrays(x1, x2)
    if (a.ndim, b.ndim) != (1, 1):
        raise InputError(f"outer needs two vectors, but the shapes are {a.shape} and {b.shape}")
    return _products.outer(a, b)


def matrix_power(x: ArrayLike, n: int, /) -> Array:
    """Each matrix to the power `n`, by repeated squaring."""
    x, n = matrices(x, square=True), checks.integer(n, "n")
    if n == 0:
        return broadcast_to(eye(x.shape[-1], dtype=x.dtype, device=x.device), x.shape)
    x = inv(x) if n < 0 else x
    power = x.copy()
    for bit in f"{abs(n):b}"[1:]:
        power = matmul(power, power)
        power = matmul(power, x) if bit == "1" else power
    return power


publish(__name__)
