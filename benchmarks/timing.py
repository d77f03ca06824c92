"""Times a piece of work, the same way for us and for every peer."""

import time
from collections.abc import Callable
from typing import TypeVar

Input = TypeVar("Input")
Output = TypeVar("Output")

RUNS = 3
# Work gets no further run once its runs have taken this long.
ENOUGH_SECONDS = 8.0


def timed(work: Callable[..., Output], *arguments: object) -> tuple[float, Output]:
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def best_of(
    prepare: Callable[[], Input],
    work: Callable[[Input], Output],
    slowest: Callable[[float], float] = float,
) -> tuple[float, Output]:
    """The least time that `work` takes on a fresh input, and its last result.

    Under MPI, `slowest` gives every rank the longest of their times, so that all stop together.
    """
    times: list[float] = []
    while True:
        fresh = prepare()
        slowest(0)
        seconds, result = timed(work, fresh)
        times.append(slowest(seconds))
        if len(times) == RUNS or sum(times) > ENOUGH_SECONDS:
            return min(times), result
        del fresh, result
