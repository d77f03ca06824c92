"""Linear algebra on the server, with the names and the return order of `numpy.linalg`.

An argument may be an `Array` or anything that `Context.send` takes. A call runs in the context of
its arrays; with none, in the latest context still open, or else in a new one. float32 is computed
in float32, and all else in float64.
"""

import secrets
from typing import Any, Literal, NamedTuple, overload

from numpy.typing import ArrayLike

from alchemist import _calls
from alchemist._errors import InputError
from alchemist._handle.array import Array
from alchemist._public import publish

__all__ = [
    "EighResult",
    "QRResult",
    "SVDResult",
    "SlogdetResult",
    "cg",
    "cholesky",
    "det",
    "eigh",
    "inv",
    "leverage_scores",
    "lstsq",
    "lu",
    "matmul",
    "matrix_rank",
    "norm",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
]


class QRResult(NamedTuple):
    """What `qr` returns."""

    Q: Array
    R: Array


class SVDResult(NamedTuple):
    """What `svd` returns."""

    U: Array
    S: Array
    Vh: Array


class EighResult(NamedTuple):
    """What `eigh` returns."""

    eigenvalues: Array
    eigenvectors: Array


class SlogdetResult(NamedTuple):
    """What `slogdet` returns."""

    sign: float
    logabsdet: float


def matmul(A: ArrayLike, B: ArrayLike) -> Array:
    """Multiply two matrices or vectors, as ``A @ B``.

    Parameters
    ----------
    A : (m, n) or (n,) Array or array_like
    B : (n, p) or (n,) Array or array_like

    Returns
    -------
    Array
        The product, with the keys of A's rows. NaN and infinity propagate.

    Raises
    ------
    InputError
        If the inner sizes differ.
    """
    return _array("matmul", a=A, b=B)


@overload
def qr(A: ArrayLike, mode: Literal["reduced"] = "reduced") -> QRResult: ...
@overload
def qr(A: ArrayLike, mode: Literal["r"]) -> Array: ...
def qr(A: ArrayLike, mode: str = "reduced") -> QRResult | Array:
    """Factor a matrix as ``Q @ R``.

    Parameters
    ----------
    A : (m, n) Array or array_like
    mode : {"reduced", "r"}, default "reduced"
        With "r", only R is computed and returned.

    Returns
    -------
    Q : (m, min(m, n)) Array
        Orthonormal columns, whatever the rank of A, with the keys of A's rows.
    R : (min(m, n), n) Array
        Upper triangular, with a non-negative diagonal.

    Raises
    ------
    InputError
        If A is not a matrix, or holds NaN or infinity.
    """
    factors = _run("qr", a=A, mode=mode)
    return factors["r"] if mode == "r" else QRResult(factors["q"], factors["r"])


@overload
def svd(
    A: ArrayLike,
    *,
    k: int | None = None,
    full_matrices: bool = False,
    compute_uv: Literal[True] = True,
    tol: float | None = None,
    method: Literal["auto", "lanczos", "randomized"] = "auto",
    seed: int | None = 0,
) -> SVDResult: ...
@overload
def svd(
    A: ArrayLike,
    *,
    k: int | None = None,
    full_matrices: bool = False,
    compute_uv: Literal[False],
    tol: float | None = None,
    method: Literal["auto", "lanczos", "randomized"] = "auto",
    seed: int | None = 0,
) -> Array: ...
def svd(
    A: ArrayLike,
    *,
    k: int | None = None,
    full_matrices: bool = False,
    compute_uv: bool = True,
    tol: float | None = None,
    method: Literal["auto", "lanczos", "randomized"] = "auto",
    seed: int | None = 0,
) -> SVDResult | Array:
    """Compute the thin singular value decomposition ``U @ diag(S) @ Vh``, or its top k terms.

    Parameters
    ----------
    A : (m, n) Array or array_like
    k : int, optional
        How many singular values, from 1 to min(m, n). The default is all.
    full_matrices : bool, default False
        Whether to complete U and Vh to square matrices. It cannot be given with k.
    compute_uv : bool, default True
        If false, only S is computed and returned.
    tol : float, optional
        The relative residual at which an iteration stops. The default gives full accuracy;
        with "randomized" it is five rounds, whatever the residual.
    method : {"auto", "lanczos", "randomized"}, default "auto"
        "randomized" needs k. It makes a few passes over A, and is approximate unless the
        singular values fall quickly beyond the k-th.
    seed : int or None, default 0
        For the start of an iteration. None picks a fresh one.

    Returns
    -------
    U : (m, k) Array
        Orthonormal columns, with the keys of A's rows.
    S : (k,) Array
        The singular values, descending.
    Vh : (k, n) Array
        Orthonormal rows. In each, the first entry of about the largest magnitude is positive.

    Raises
    ------
    InputError
        If A is not a matrix or holds NaN or infinity, or k is out of range.
    NumericalError
        If the iteration does not converge.
    """
    seed = secrets.randbits(63) if seed is None else seed
    options = {"k": k, "full_matrices": full_matrices, "tol": tol, "method": method, "seed": seed}
    if not compute_uv:
        return _array("svd", a=A, compute_uv=False, **options)
    factors = _run("svd", a=A, **options)
    return SVDResult(factors["u"], factors["s"], factors["vt"])


def svdvals(A: ArrayLike) -> Array:
    """Compute the singular values of a matrix.

    Parameters
    ----------
    A : (m, n) Array or array_like

    Returns
    -------
    (min(m, n),) Array
        The singular values, descending.

    Raises
    ------
    InputError
        If A is not a matrix, or holds NaN or infinity.
    """
    return _array("svdvals", a=A)


def cholesky(A: ArrayLike, *, upper: bool = False) -> Array:
    """Factor a symmetric positive definite matrix as ``L @ L.T``.

    Parameters
    ----------
    A : (n, n) Array or array_like
        Only its lower triangle is used, or with `upper` its upper one.
    upper : bool, default False
        Whether to return ``L.T``.

    Returns
    -------
    (n, n) Array
        Triangular, with a positive diagonal.

    Raises
    ------
    NumericalError
        If A is not positive definite.
    """
    return _array("cholesky", a=A, upper=upper)


def lu(A: ArrayLike) -> tuple[Array, Array, Array]:
    """Factor a matrix as ``L[p] @ U``, with partial pivoting.

    Parameters
    ----------
    A : (m, n) Array or array_like

    Returns
    -------
    p : (m,) Array of int64
        For each row of A, its row of L.
    L : (m, min(m, n)) Array
        Lower triangular, with a unit diagonal.
    U : (min(m, n), n) Array
        Upper triangular. If A is singular, so is U.
    """
    factors = _run("lu", a=A)
    return factors["p"], factors["l"], factors["u"]


def solve(A: ArrayLike, b: ArrayLike) -> Array:
    """Solve ``A @ x == b`` for a square A.

    Parameters
    ----------
    A : (n, n) Array or array_like
    b : (n,) or (n, p) Array or array_like

    Returns
    -------
    x : Array
        In the shape of b.

    Raises
    ------
    NumericalError
        If A is singular: after equilibration, its estimated reciprocal condition is below ε.
        Also for the rare matrices whose LU factors grow enough to take half the digits.
    """
    return _array("solve", a=A, b=b)


def inv(A: ArrayLike) -> Array:
    """Invert a square matrix.

    Parameters
    ----------
    A : (n, n) Array or array_like

    Returns
    -------
    (n, n) Array

    Raises
    ------
    NumericalError
        If A is singular, as `solve` judges it.
    """
    return _array("inv", a=A)


def pinv(A: ArrayLike, rcond: float | None = None, *, rtol: float | None = None) -> Array:
    """Compute the Moore-Penrose pseudo-inverse.

    Parameters
    ----------
    A : (m, n) Array or array_like
    rcond, rtol : float, optional
        Two names, as in NumPy, for one setting: singular values of at most this much times the
        largest count as zero. The default is that of `matrix_rank`.

    Returns
    -------
    (n, m) Array
    """
    if rcond is not None and rtol is not None:
        raise InputError("rcond and rtol of pinv mean the same; give only one")
    return _array("pinv", a=A, rcond=rtol if rcond is None else rcond)


def det(A: ArrayLike) -> float:
    """Compute the determinant of a square matrix.

    Parameters
    ----------
    A : (n, n) Array or array_like

    Returns
    -------
    float
        It is infinite or zero if it is beyond the range of a float; `slogdet` is not.
    """
    return float(_run("det", a=A)["det"])


def slogdet(A: ArrayLike) -> SlogdetResult:
    """Compute the sign and the logarithm of the determinant of a square matrix.

    Parameters
    ----------
    A : (n, n) Array or array_like

    Returns
    -------
    sign : float
        1, -1 or 0.
    logabsdet : float
        The natural logarithm of the determinant's magnitude.
    """
    return SlogdetResult(**_run("slogdet", a=A))


@overload
def norm(x: ArrayLike, ord: float | Literal["fro", "nuc"] | None = None) -> float: ...
@overload
def norm(
    x: ArrayLike,
    ord: float | Literal["fro", "nuc"] | None = None,
    axis: int | tuple[int, ...] | None = None,
    keepdims: bool = False,
) -> float | Array: ...
def norm(
    x: ArrayLike,
    ord: float | str | None = None,
    axis: int | tuple[int, ...] | None = None,
    keepdims: bool = False,
) -> float | Array:
    """Compute a norm of a vector or a matrix, as `numpy.linalg.norm` does.

    Parameters
    ----------
    x : Array or array_like
    ord : float or {"fro", "nuc"}, optional
        For vectors, any power, or ±inf. For matrices, ±1, ±2, ±inf, "fro" or "nuc". The default
        is the root of the sum of squares.
    axis : int or pair of ints, optional
        The axis of the vectors, or the axes of the matrix.
    keepdims : bool, default False
        Whether those axes stay, with length 1.

    Returns
    -------
    float or Array
        A float if no axis remains. Norms of rows have the rows' keys.
    """
    if isinstance(axis, tuple) and not axis:
        raise InputError("a norm is over 1 or 2 axes, not 0; for all, leave out axis")
    order = {"kind" if isinstance(ord, str) else "ord": ord}
    axes = axis if axis is None or isinstance(axis, tuple) else (axis,)
    result: float | Array = _run("norm", a=x, axes=axes, keepdims=keepdims, **order)["norm"]
    return result


def matrix_rank(A: ArrayLike, tol: float | None = None, *, rtol: float | None = None) -> int:
    """Count the singular values above a cut-off.

    Parameters
    ----------
    A : (m, n) or (m,) Array or array_like
    tol : float, optional
        The cut-off.
    rtol : float, optional
        The cut-off, as a fraction of the largest singular value. With neither, that fraction is
        ``max(10 * min(m, n), sqrt(max(m, n))) * ε``. NumPy's is larger for a tall matrix.

    Returns
    -------
    int
    """
    return int(_run("matrix_rank", a=A, tol=tol, rtol=rtol)["rank"])


def eigh(A: ArrayLike, UPLO: str = "L", *, k: int | None = None) -> EighResult:
    """Compute the eigenvalues and eigenvectors of a symmetric matrix.

    Parameters
    ----------
    A : (n, n) Array or array_like
    UPLO : {"L", "U"}, default "L"
        Which triangle of A is used.
    k : int, optional
        How many of the algebraically largest, from 1 to n. The default is all.

    Returns
    -------
    eigenvalues : (k,) Array
        Ascending.
    eigenvectors : (n, k) Array
        Orthonormal columns. In each, the first entry of about the largest magnitude is positive.

    Raises
    ------
    NumericalError
        If the iteration does not converge.
    """
    return EighResult(**_run("eigh", a=A, uplo=UPLO, k=k))


def lstsq(
    A: ArrayLike, b: ArrayLike, rcond: float | None = None
) -> tuple[Array, Array, int, Array]:
    """Find the x of least norm among those that minimise ``norm(A @ x - b)``.

    Parameters
    ----------
    A : (m, n) Array or array_like
    b : (m,) or (m, p) Array or array_like
    rcond : float, optional
        With A's columns scaled to unit norm, singular values of at most this much times the
        largest count as zero. The default is that of `matrix_rank`.

    Returns
    -------
    x : (n,) or (n, p) Array
    residuals : (1,), (p,) or (0,) Array
        The sums of squared residuals. As in NumPy, it is empty unless m > n and the rank is n.
    rank : int
    s : (min(m, n),) Array
        The singular values of A.

    Notes
    -----
    A sparse A of over 2**20 elements is solved by LSMR, which finds no singular values. Then `s`
    is empty, and `rank` is -1 if any columns, other than empty ones, depend on the rest or
    nearly do.
    """
    result = _run("lstsq", a=A, b=b, rcond=rcond)
    return result["x"], result["residuals"], result["rank"], result["s"]


def cg(A: ArrayLike, b: ArrayLike, *, rtol: float = 1e-12, maxiter: int | None = None) -> Array:
    """Solve ``A @ x == b`` for a symmetric positive definite A, by conjugate gradients.

    Parameters
    ----------
    A : (n, n) Array or array_like
    b : (n,) or (n, p) Array or array_like
    rtol : float, default 1e-12
        It stops once ``norm(b - A @ x) <= rtol * norm(b)``. With the default or less, or less
        than the type's ε, it also stops where rounding allows no smaller residual, if that is
        within ``100 * ε * (norm(A, 2) * norm(x) + norm(b))`` and ``ε**0.25 * norm(b)``.
    maxiter : int, optional
        The most iterations. The default is 10 n.

    Returns
    -------
    x : Array
        In the shape of b.

    Raises
    ------
    NumericalError
        If A proves not to be positive definite, or the iteration does not converge.
    """
    return _array("cg", a=A, b=b, rtol=rtol, maxiter=maxiter)


def leverage_scores(A: ArrayLike, k: int) -> Array:
    """Compute how much each row weighs in the best approximation of rank k.

    Parameters
    ----------
    A : (m, n) Array or array_like
    k : int
        From 1 to min(m, n).

    Returns
    -------
    (m,) Array
        The squared norms of the rows of the top k left singular vectors, with the keys of A's
        rows. They add up to k.
    """
    return _array("leverage_scores", a=A, k=k)


def _array(routine: str, **arguments: object) -> Array:
    result: Array = next(iter(_run(routine, **arguments).values()))
    return result


def _run(routine: str, **arguments: object) -> dict[str, Any]:
    return _calls.bundled("linalg", routine, **arguments)


publish(__name__)
