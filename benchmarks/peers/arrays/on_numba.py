"""Loops written by hand and compiled, on all the cores: the mark for compiled code."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import processes
from benchmarks.expressions import (
    DENSITY,
    DOT_COLUMNS,
    DOT_ROWS,
    HEAT_STEPS,
    RATE,
    TAIL_SCALE,
    TAIL_TERMS,
    VOLATILITY,
    Values,
)
from benchmarks.peers.arrays import Way

Function = TypeVar("Function", bound=Callable[..., Any])

CORES = processes.cores()


def compiled(**options: Any) -> Callable[[Function], Function]:
    jit = numba.njit(fastmath=True, error_model="numpy", nogil=True, **options)
    return cast(Callable[[Function], Function], jit)


@compiled()
def normal_cdf(d: float) -> float:
    a1, a2, a3, a4, a5 = TAIL_TERMS
    k = 1 / (1 + TAIL_SCALE * abs(d))
    tail = DENSITY * math.exp(-0.5 * d * d) * (k * (a1 + k * (a2 + k * (a3 + k * (a4 + k * a5)))))
    return 1 - tail if d > 0 else tail


@compiled(parallel=True)
def price_all(price: Values, strike: Values, years: Values, call: Values, put: Values) -> None:
    for i in numba.prange(len(price)):
        spread = VOLATILITY * math.sqrt(years[i])
        d1 = (math.log(price[i] / strike[i]) + (RATE + VOLATILITY**2 / 2) * years[i]) / spread
        discounted = strike[i] * math.exp(-RATE * years[i])
        call[i] = price[i] * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
        put[i] = call[i] - price[i] + discounted


def black_scholes(price: Values, strike: Values, years: Values) -> Sequence[Values]:
    # NumPy's arrays, unlike Numba's, are on huge pages.
    call, put = np.empty_like(price), np.empty_like(price)
    price_all(price, strike, years, call, put)
    return call, put


@compiled()
def hits(rng: np.random.Generator, count: int) -> int:
    inside = 0
    for _ in range(count):
        x, y = rng.random(), rng.random()
        inside += x * x + y * y < 1
    return inside


def on_each_core(work: Callable[[np.random.Generator, int], Any], count: int) -> Any:
    """The sum of `work` on a share of `count`, with a generator for each core."""
    shares = [(count + core) // CORES for core in range(CORES)]
    with ThreadPoolExecutor(CORES) as pool:
        return sum(pool.map(work, np.random.default_rng(0).spawn(CORES), shares))


@compiled(parallel=True)
def relax(u: Values, later: Values) -> None:
    for i in numba.prange(1, u.shape[0] - 1):
        above, row, below, out = u[i - 1], u[i], u[i + 1], later[i]
        for j in range(len(row) - 2):
            out[j + 1] = 0.2 * (row[j + 1] + above[j + 1] + below[j + 1] + row[j] + row[j + 2])


def heat(u: Values) -> Sequence[Values]:
    later = np.empty_like(u)
    later[[0, -1]], later[:, [0, -1]] = u[[0, -1]], u[:, [0, -1]]
    for _ in range(HEAT_STEPS):
        relax(u, later)
        u, later = later, u
    return [u]


@compiled(parallel=True)
def standardise_into(x: Values, out: Values) -> None:
    rows, columns = x.shape
    sums, squares = np.zeros((CORES, columns)), np.zeros((CORES, columns))
    for core in numba.prange(CORES):
        own_sums, own_squares = np.zeros(columns), np.zeros(columns)
        for i in range(rows * core // CORES, rows * (core + 1) // CORES):
            for j in range(columns):
                shifted = x[i, j] - x[0, j]
                own_sums[j] += shifted
                own_squares[j] += shifted * shifted
        sums[core], squares[core] = own_sums, own_squares
    offset = sums.sum(axis=0) / rows
    mean, scale = x[0] + offset, 1 / np.sqrt(squares.sum(axis=0) / rows - offset * offset)
    for i in numba.prange(rows):
        for j in range(columns):
            out[i, j] = (x[i, j] - mean[j]) * scale[j]


def standardise(x: Values) -> Sequence[Values]:
    out = np.empty_like(x)
    standardise_into(x, out)
    return [out]


@compiled()
def product_in_pieces(rng: np.random.Generator, inner: int) -> Values:
    """Draws each piece in the cache, and so never holds the operands."""
    product = np.zeros((DOT_ROWS, DOT_COLUMNS))
    for start in range(0, inner, 256):
        length = min(256, inner - start)
        product += rng.random((DOT_ROWS, length)) @ rng.random((length, DOT_COLUMNS))
    return product


def dot(inner: int) -> Sequence[Values]:
    with threadpool_limits(1, "blas"):
        return [on_each_core(product_in_pieces, inner)]


WAYS = {
    "black-scholes": [Way("one loop", black_scholes)],
    "pi": [Way("one loop, PCG64", lambda count: [4 * on_each_core(hits, count) / count])],
    "heat": [Way("two buffers", heat, np.copy)],
    "standardise": [Way("two passes", standardise)],
    "dot": [Way("BLAS on pieces in the cache", dot)],
}
