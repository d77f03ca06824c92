"""The problems that every side solves: their inputs, and the one check of each result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]

TOP = 20
WARM_UP_DIVISOR = 10


@dataclass(frozen=True)
class Problem:
    """`inputs` takes a shape. `error` takes the inputs and then the outputs, in NumPy's order."""

    shape: tuple[int, int]
    inputs: Callable[[int, int], Sequence[Matrix]]
    error: Callable[..., float]

    def warm_up_inputs(self) -> Sequence[Matrix]:
        return self.inputs(*self.reduced(WARM_UP_DIVISOR))

    def reduced(self, divisor: int) -> tuple[int, int]:
        rows, columns = self.shape
        return rows // divisor, max(columns // divisor, min(columns, 100))


def normal(*shape: int, seed: int = 0) -> Matrix:
    return np.random.default_rng(seed).standard_normal(shape)


def decaying(rows: int, columns: int) -> Matrix:
    a = normal(rows, columns)
    a /= np.sqrt(1 + np.arange(columns))
    return a


def symmetric(size: int, shift: float) -> Matrix:
    """Its eigenvalues lie within about 1 of `shift`."""
    a = normal(size, size)
    return np.asarray((a + a.T) / np.sqrt(8 * size) + shift * np.eye(size))


def gap(found: Matrix, expected: Matrix) -> float:
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def probe(a: Matrix) -> Matrix:
    """A random vector for `a` to multiply, which tests an identity at the cost of a pass."""
    return normal(a.shape[1], seed=9)


def orthonormality(q: Matrix) -> float:
    return gap(q.T @ (q @ probe(q)), probe(q))


def product_error(a: Matrix, b: Matrix, c: Matrix) -> float:
    return gap(c @ probe(b), a @ (b @ probe(b)))


def qr_error(a: Matrix, q: Matrix, r: Matrix) -> float:
    return max(gap(q @ (np.triu(r) @ probe(a)), a @ probe(a)), orthonormality(q))


def svd_error(a: Matrix, u: Matrix, s: Matrix, vt: Matrix) -> float:
    x = probe(u)
    # Residuals are as small for triplets that are not the largest, so seek a larger one.
    other = probe(a)
    for _ in range(8 if len(s) < min(a.shape) else 0):
        other = a.T @ (a @ (other - vt.T @ (vt @ other)))
        other -= vt.T @ (vt @ other)
        other /= np.linalg.norm(other)
    missed = np.linalg.norm(a @ other) / s.min() - 1 if len(s) < min(a.shape) else 0
    residuals = gap(a @ (vt.T @ x), u @ (s * x)), gap(a.T @ (u @ x), vt.T @ (s * x))
    return max(*residuals, orthonormality(u), orthonormality(vt.T), float(missed))


def solve_error(a: Matrix, b: Matrix, x: Matrix) -> float:
    return float(np.linalg.norm(a @ x - b) / (np.linalg.norm(a) * np.linalg.norm(x)))


def cholesky_error(a: Matrix, factor: Matrix) -> float:
    lower = np.tril(factor)
    return gap(lower @ (lower.T @ probe(a)), a @ probe(a))


def eigh_error(a: Matrix, values: Matrix, vectors: Matrix) -> float:
    x = probe(vectors)
    return max(gap(a @ (vectors @ x), vectors @ (values * x)), orthonormality(vectors))


SQUARE = (4000, 4000)
MAIN_JOBS = ("product", "qr", "svd")
PROBLEMS = {
    "product": Problem(SQUARE, lambda m, n: [normal(m, n), normal(n, n, seed=1)], product_error),
    "qr": Problem((500_000, 200), lambda m, n: [normal(m, n)], qr_error),
    "svd": Problem((50_000, 2000), lambda m, n: [decaying(m, n)], svd_error),
    "full-svd": Problem((2000, 2000), lambda m, n: [normal(m, n)], svd_error),
    "solve": Problem(SQUARE, lambda m, n: [normal(m, n), normal(m, 1, seed=1)], solve_error),
    "cholesky": Problem(SQUARE, lambda m, _: [symmetric(m, 2)], cholesky_error),
    "eigh": Problem(SQUARE, lambda m, _: [symmetric(m, 0)], eigh_error),
}
