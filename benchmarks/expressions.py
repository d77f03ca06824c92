"""Array programs, written once for any namespace that is like NumPy's."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

RATE, VOLATILITY = 0.02, 0.3
# The normal distribution's tail, by formula 26.2.17 of Abramowitz and Stegun. It is the one in this
# benchmark's usual form, and numexpr has no erf.
TAIL_SCALE = 0.2316419
TAIL_TERMS = (0.319381530, -0.356563782, 1.781477937, -1.821255978, 1.330274429)
DENSITY = 1 / math.sqrt(2 * math.pi)
HEAT_STEPS = 10
DOT_ROWS, DOT_COLUMNS = 50, 100
# A random result counts if it is within this many standard deviations of its expectation.
DEVIATIONS = 6


@dataclass(frozen=True)
class Program:
    """`run(xp, rng, *inputs(size))` gives a sequence of arrays, and may overwrite its inputs.

    `held` is the bytes of the inputs and outputs, and `moved` the bytes that must go to or from
    memory, for each unit of the size. A program that draws its own numbers has `is_likely`.
    """

    summary: str
    size: int
    inputs: Callable[[int], Sequence[Any]]
    run: Callable[..., Sequence[Any]]
    held: int
    moved: int
    is_likely: Callable[[int, Values], bool] | None = None


def options(count: int) -> Sequence[Values]:
    rng = np.random.default_rng(0)
    return [rng.uniform(low, high, count) for low, high in [(5, 30), (1, 100), (0.25, 10)]]


def normal_cdf(xp: Any, d: Any) -> Any:
    a1, a2, a3, a4, a5 = TAIL_TERMS
    k = 1 / (1 + TAIL_SCALE * xp.abs(d))
    tail = DENSITY * xp.exp(-0.5 * d * d) * (k * (a1 + k * (a2 + k * (a3 + k * (a4 + k * a5)))))
    return xp.where(d > 0, 1 - tail, tail)


def black_scholes(xp: Any, _: Any, price: Any, strike: Any, years: Any) -> Sequence[Any]:
    spread = VOLATILITY * xp.sqrt(years)
    d1 = (xp.log(price / strike) + (RATE + VOLATILITY**2 / 2) * years) / spread
    discounted = strike * xp.exp(-RATE * years)
    call = price * normal_cdf(xp, d1) - discounted * normal_cdf(xp, d1 - spread)
    return call, call - price + discounted


def pi(xp: Any, rng: Any, count: int) -> Sequence[Any]:
    x, y = rng.random(count), rng.random(count)
    return [4 * xp.count_nonzero(x * x + y * y < 1) / count]


def is_near_pi(count: int, estimate: Values) -> bool:
    return bool(abs(estimate - math.pi) < DEVIATIONS * math.sqrt(math.pi * (4 - math.pi) / count))


def relaxed(u: Any) -> Any:
    """The inside of the plate `u`, a step later."""
    return 0.2 * (u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


def heat(_xp: Any, _rng: Any, u: Any) -> Sequence[Any]:
    for _ in range(HEAT_STEPS):
        u[1:-1, 1:-1] = relaxed(u)
    return [u]


def standardise(_xp: Any, _rng: Any, x: Any) -> Sequence[Any]:
    return [(x - x.mean(axis=0)) / x.std(axis=0)]


def dot(_: Any, rng: Any, inner: int) -> Sequence[Any]:
    return [rng.random((DOT_ROWS, inner)).dot(rng.random((inner, DOT_COLUMNS)))]


def is_near_a_quarter(inner: int, product: Values) -> bool:
    deviation = math.sqrt(7 * inner) / 12
    is_centred = abs(product - inner / 4).max() < DEVIATIONS * deviation
    is_spread = product.std() > deviation / 2
    return bool(product.shape == (DOT_ROWS, DOT_COLUMNS) and is_centred and is_spread)


def table(columns: int) -> Callable[[int], Sequence[Values]]:
    return lambda rows: [np.random.default_rng(0).random((rows, columns))]


PROGRAMS = {
    "black-scholes": Program(
        "Black-Scholes prices of {:,} calls and puts",
        20_000_000,
        options,
        black_scholes,
        held=5 * 8,
        moved=5 * 8,
    ),
    "pi": Program(
        "Monte Carlo estimate of pi from {:,} points",
        50_000_000,
        lambda count: [count],
        pi,
        held=0,
        moved=0,
        is_likely=is_near_pi,
    ),
    "heat": Program(
        f"{HEAT_STEPS} steps of a five-point heat stencil on {{:,}} x 5,000",
        5000,
        table(5000),
        heat,
        held=2 * 5000 * 8,
        moved=2 * 5000 * 8 * HEAT_STEPS,
    ),
    "standardise": Program(
        "Standardising the columns of {:,} x 100",
        500_000,
        table(100),
        standardise,
        held=2 * 100 * 8,
        moved=3 * 100 * 8,
    ),
    "dot": Program(
        "Drawing 50 x {0:,} and {0:,} x 100, and their product",
        1_000_000,
        lambda inner: [inner],
        dot,
        held=(DOT_ROWS + DOT_COLUMNS) * 8,
        moved=2 * (DOT_ROWS + DOT_COLUMNS) * 8,
        is_likely=is_near_a_quarter,
    ),
}
