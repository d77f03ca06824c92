"""numexpr shares no subexpressions and draws no numbers, so each program is a few calls."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numexpr
import numpy as np

from benchmarks import processes
from benchmarks.expressions import (
    DENSITY,
    HEAT_STEPS,
    RATE,
    TAIL_SCALE,
    TAIL_TERMS,
    VOLATILITY,
    Values,
)
from benchmarks.peers.arrays import Way

numexpr.set_num_threads(min(processes.cores(), numexpr.MAX_THREADS))


def evaluate(formula: str, out: Values | None = None, **arrays: Any) -> Any:
    return numexpr.evaluate(formula, arrays, out=out)


def normal_cdf(d: Values) -> Any:
    k = evaluate(f"1 / (1 + {TAIL_SCALE} * abs(d))", d=d)
    series = "k * ({} + k * ({} + k * ({} + k * ({} + k * {}))))".format(*TAIL_TERMS)
    evaluate(f"{DENSITY} * exp(-0.5 * d * d) * {series}", k, d=d, k=k)
    return evaluate("where(d > 0, 1 - tail, tail)", k, d=d, tail=k)


def black_scholes(s: Values, x: Values, t: Values) -> Sequence[Values]:
    spread = f"({VOLATILITY} * sqrt(t))"
    d = evaluate(f"(log(s / x) + {RATE + VOLATILITY**2 / 2} * t) / {spread}", s=s, x=x, t=t)
    first = normal_cdf(d)
    second = normal_cdf(evaluate(f"d - {spread}", d, d=d, t=t))
    owed = evaluate(f"x * exp({-RATE} * t)", d, x=x, t=t)
    call = evaluate("s * a - owed * b", first, s=s, a=first, owed=owed, b=second)
    return call, evaluate("call - s + owed", second, call=call, s=s, owed=owed)


def pi(count: int) -> Sequence[Any]:
    with ThreadPoolExecutor(2) as pool:
        x, y = pool.map(lambda rng: rng.random(count), np.random.default_rng(0).spawn(2))
    return [4 * np.count_nonzero(evaluate("x * x + y * y < 1", x=x, y=y)) / count]


def heat(u: Values) -> Sequence[Values]:
    later = u.copy()
    for _ in range(HEAT_STEPS):
        around = {"n": u[:-2, 1:-1], "s": u[2:, 1:-1], "w": u[1:-1, :-2], "e": u[1:-1, 2:]}
        evaluate("0.2 * (c + n + s + w + e)", later[1:-1, 1:-1], c=u[1:-1, 1:-1], **around)
        u, later = later, u
    return [u]


def standardise(x: Values) -> Sequence[Values]:
    """numexpr's own reductions use one thread, and are slower than NumPy's."""
    centred = evaluate("x - mean", x=x, mean=x.mean(axis=0))
    deviation = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(x))
    return [evaluate("c / deviation", centred, c=centred, deviation=deviation)]


WAYS = {
    "black-scholes": [Way("11 calls", black_scholes)],
    "pi": [Way("NumPy draws on two threads", pi)],
    "heat": [Way("two buffers", heat, np.copy)],
    "standardise": [Way("NumPy's reductions", standardise)],
}
