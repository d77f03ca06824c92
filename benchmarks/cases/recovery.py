"""What a loss costs, beside a start and the work that was lost; and what history costs."""

import os
import signal
import statistics
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

import alchemist
from alchemist import Array, linalg
from benchmarks import processes
from benchmarks.report import Benchmark, Report, Target
from benchmarks.timing import timed

ROWS, COLUMNS = 250_000, 200
LOSSES = 3
ROUNDS = 15
SMALL_STEPS = 300


def pipeline(ac: alchemist.Context, x: NDArray[Any]) -> Array:
    Q = linalg.qr(ac.send(x)).Q
    return Q.T @ Q


def one_loss(x: NDArray[Any], rank: int) -> tuple[float, float, float, bool]:
    """The seconds of a start, of the work on that server, and from a kill to the same answer."""
    ranks = processes.cores()
    start, ac = timed(lambda: alchemist.connect(workers=ranks))
    with ac, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        work, gram = timed(pipeline, ac, x)
        before = gram.to_numpy()
        os.kill(ac.status()["workers"][rank % ranks]["pid"], signal.SIGKILL)
        recovery, after = timed(gram.to_numpy)
    is_right = np.array_equal(after, before) and np.allclose(after, np.eye(len(after)))
    return start, work, recovery, is_right and len(caught) == 1


def recover(divisor: int) -> Report:
    x = np.random.default_rng(0).standard_normal((ROWS // divisor, COLUMNS // divisor))
    *times, right = zip(*(one_loss(x, rank) for rank in range(LOSSES)), strict=True)
    start, work, recovery = map(statistics.median, times)
    seconds = {"A start": start, "The lost work": work, "Recovery": recovery}
    ratio = (recovery - start) / work
    return Report(
        [Target("Recovery less a start, over the lost work", ratio, "at most", 1.2)],
        all(right),
        [f"Send, QR and QᵀQ of {len(x):,} × {x.shape[1]}; medians of {LOSSES} kills"]
        + [f"{name:<16}{time:6.2f} s" for name, time in seconds.items()],
        {"seconds": seconds},
    )


def keep_history(divisor: int) -> Report:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((ROWS // divisor // 2, COLUMNS // divisor))
    turn = np.linalg.qr(rng.standard_normal((4, 4))).Q
    right = []

    def large(ac: alchemist.Context) -> None:
        right.append(np.allclose(pipeline(ac, x), np.eye(x.shape[1])))

    def send(ac: alchemist.Context) -> None:
        ac.send(x)

    # The loop goes on from round to round, so that the cuts of its history are in the time.
    loops: dict[alchemist.Context, tuple[Array, Array]] = {}

    def small(ac: alchemist.Context) -> None:
        A, y = loops.pop(ac) if ac in loops else (ac.send(turn), ac.send(np.ones(4)))
        for _ in range(SMALL_STEPS // divisor):
            y = A @ y
        right.append(np.isclose(np.linalg.norm(y), 2))
        loops[ac] = A, y

    works = {"Send, QR and QᵀQ": large, "A send alone": send, "y = A @ y, 4 × 4": small}
    ratios = {}
    with (
        processes.server(processes.cores()) as file,
        alchemist.connect(file, recover=True) as kept,
        alchemist.connect(file, recover=False) as bare,
    ):
        for name, work in works.items():
            rounds = []
            for number in range(ROUNDS + 1):
                # Each goes first in turn, and the first round only warms up.
                order = (kept, bare) if number % 2 else (bare, kept)
                seconds = {ac: timed(work, ac)[0] for ac in order}
                rounds.append(seconds[kept] / seconds[bare])
            ratios[name] = statistics.median(rounds[1:])
    return Report(
        [Target(f"{name}, over recover=False", ratios[name], "at most", 1.03) for name in works],
        all(right),
        [f"Medians of {ROUNDS} pairs of runs; the large array is {len(x):,} × {x.shape[1]}"],
        {"ratios": ratios},
    )


BENCHMARKS = [
    Benchmark("recovery", "From a kill to the same answer, against the lost work", recover),
    Benchmark("history", "The cost of keeping history, against recover=False", keep_history),
]
