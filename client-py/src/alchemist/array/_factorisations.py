"""The standard's forms of the routines in `alchemist.linalg`.

Those take one matrix, which they spread over all the workers. A stack goes a matrix at a time.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from alchemist import linalg
from alchemist._errors import InputError
from alchemist._handle.array import Array
from alchemist._lazy import checks, operands, steps
from alchemist._lazy.operands import floating
from alchemist.array._creation import eye
from alchemist.array._joining import pad, stack
from alchemist.array._views import broadcast_to
from alchemist.linalg import EighResult, QRResult, SVDResult


class SlogdetResult(NamedTuple):
    """What `slogdet` returns."""

    sign: Array
    logabsdet: Array


def cholesky(x: ArrayLike, /, *, upper: bool = False) -> Array:
    """The triangular factor of each symmetric positive definite matrix."""
    return _each(lambda a: [linalg.cholesky(a, upper=upper)], matrices(x, square=True))[0]


def det(x: ArrayLike, /) -> Array:
    """The determinant of each matrix."""
    return _each(lambda a: [linalg.det(a)], matrices(x, square=True))[0]


def slogdet(x: ArrayLike, /) -> SlogdetResult:
    """The sign of each determinant, and the logarithm of its magnitude."""
    return SlogdetResult(*_each(linalg.slogdet, matrices(x, square=True)))


def eigh(x: ArrayLike, /, UPLO: str = "L") -> EighResult:
    """The eigenvalues, ascending, and the eigenvectors of each symmetric matrix."""
    return EighResult(*_each(lambda a: linalg.eigh(a, UPLO), matrices(x, square=True)))


def eigvalsh(x: ArrayLike, /, UPLO: str = "L") -> Array:
    """The eigenvalues of each symmetric matrix, ascending."""
    return _each(lambda a: linalg.eigh(a, UPLO)[:1], matrices(x, square=True))[0]


def inv(x: ArrayLike, /) -> Array:
    """The inverse of each matrix."""
    return _each(lambda a: [linalg.inv(a)], matrices(x, square=True))[0]


def pinv(
    x: ArrayLike, /, rcond: ArrayLike | None = None, *, rtol: ArrayLike | None = None
) -> Array:
    """The pseudo-inverse of each matrix. `rcond` and `rtol` are two names for its cut-off."""
    x = matrices(x)

    def one(a: Array, rcond: float | None, rtol: float | None) -> list[Array]:
        return [linalg.pinv(a, rcond, rtol=rtol)]

    return _each(one, x, _settings(rcond, x), _settings(rtol, x))[0]


def matrix_rank(
    x: ArrayLike, /, tol: ArrayLike | None = None, *, rtol: ArrayLike | None = None
) -> Array:
    """How many singular values of each matrix exceed `tol`, or `rtol` times the largest."""
    x = operands.as_array(x)
    x = matrices(x[:, None] if x.ndim == 1 else x)

    def one(a: Array, tol: float | None, rtol: float | None) -> list[int]:
        return [linalg.matrix_rank(a, tol, rtol=rtol)]

    return _each(one, x, _settings(tol, x), _settings(rtol, x))[0]


def qr(x: ArrayLike, /, mode: Literal["reduced", "complete", "r"] = "reduced") -> QRResult | Array:
    """Q and R of each matrix. With "complete", Q is square; with "r", it is left out."""
    x = matrices(x)
    if mode == "r":
        return _each(lambda a: [linalg.qr(a, "r")], x)[0]
    if mode not in ("reduced", "complete"):
        raise InputError(f'mode must be "reduced", "complete" or "r", not {mode!r}')
    rows, columns = x.shape[-2:]
    if mode == "reduced" or rows <= columns:
        return QRResult(*_each(linalg.qr, x))
    q, r = _each(linalg.qr, pad(x, [(0, 0)] * (x.ndim - 1) + [(0, rows - columns)]))
    return QRResult(q, r[..., :columns])


def svd(x: ArrayLike, /, full_matrices: bool = True, compute_uv: bool = True) -> SVDResult | Array:
    """The singular value decomposition of each matrix. As in NumPy, U is square by default."""
    if not compute_uv:
        return svdvals(x)
    return SVDResult(*_each(lambda a: linalg.svd(a, full_matrices=full_matrices), matrices(x)))


def svdvals(x: ArrayLike, /) -> Array:
    """The singular values of each matrix, descending."""
    return _each(lambda a: [linalg.svdvals(a)], matrices(x))[0]


def solve(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Solve ``x1 @ x == x2``, where `x2` is one vector, or matrices whose stack broadcasts."""
    a, b = operands.as_arrays(x1, x2)
    a = matrices(a, square=True)
    if b.ndim == 0 or b.shape[-2:][0] != a.shape[-1]:
        raise InputError(
            f"cannot solve with matrices of shape {a.shape} for right sides of shape {b.shape}: "
            f"those need {a.shape[-1]} rows"
        )
    if b.ndim == 1:
        return _each(lambda a: [linalg.solve(a, b)], a)[0]
    shape = checks.broadcast(a.shape[:-2], b.shape[:-2])
    a, b = (broadcast_to(x, shape + x.shape[-2:]) for x in (a, b))
    if not math.prod(shape):
        return steps.constant(a._recovery, 0, operands.result_type(a, floating(b)), b.shape)
    return _each(lambda a, b: [linalg.solve(a, b)], a, b.execute())[0]


def matrices(given: ArrayLike, *, square: bool = False) -> Array:
    x = operands.as_array(given)
    if x.ndim < 2 or (square and x.shape[-1] != x.shape[-2]):
        kind = "a square matrix" if square else "a matrix"
        raise InputError(f"this needs {kind}, or a stack of them, but the shape is {x.shape}")
    return x


def _settings(given: ArrayLike | None, x: Array) -> Any:
    """A number or None for each matrix."""
    values = np.asarray(given, object if given is None else float)
    checks.broadcast_to(values.shape, x.shape[:-2])
    return np.broadcast_to(values, x.shape[:-2])


def _each(routine: Callable[..., Sequence[Any]], x: Array, *others: Any) -> list[Array]:
    """The outputs of `routine`, stacked, for each matrix of `x` with its item of the `others`."""
    shape, real = x.shape[:-2], floating(x).dtype

    def joined(outputs: Sequence[Any]) -> Array:
        if not isinstance(outputs[0], Array):
            with np.errstate(over="ignore"):
                numbers = np.array(outputs, checks.INT64 if isinstance(outputs[0], int) else real)
            return operands.as_array(numbers.reshape(shape), x._recovery)
        return stack(outputs).reshape(shape + outputs[0].shape) if shape else outputs[0]

    if not math.prod(shape):
        # Only the shapes and types of the outputs count.
        sample = eye(x.shape[-2], x.shape[-1], dtype=real, device=x.device)
        outputs = routine(sample, *[None] * len(others))
        arrays = (
            o if isinstance(o, Array) else np.array(o, real if isinstance(o, float) else None)
            for o in outputs
        )
        return [steps.constant(x._recovery, 0, o.dtype, shape + o.shape) for o in arrays]
    x = x.execute() if shape else x
    results = [routine(x[i], *(other[i] for other in others)) for i in np.ndindex(shape)]
    return [joined(outputs) for outputs in zip(*results, strict=True)]
