"""The time of a call on a tiny matrix, beside a ping-pong between two Python processes."""

import statistics
import time
from collections.abc import Callable

import numpy as np

from alchemist import linalg
from benchmarks import loopback, processes
from benchmarks.report import Benchmark, Report, Target

ROUNDS = 9
CALLS = 300
PING_PONG = "Ping-pong"


def mean_seconds(work: Callable[[], object], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        work()
    return (time.perf_counter() - start) / count


def tiny_calls(divisor: int) -> Report:
    x = np.random.default_rng(0).random((4, 4))
    with processes.context() as ac, loopback.ping_pong() as ping_pong:
        A = ac.send(x)
        correct = np.allclose((A @ A).to_numpy(), x @ x, rtol=1e-14, atol=0)
        # Each result is dropped at once, so a call's time includes freeing the one before.
        calls: dict[str, Callable[[], object]] = {
            "matmul": lambda: A @ A,
            "qr": lambda: linalg.qr(A),
            "svdvals": lambda: linalg.svdvals(A),
        }
        sides = {PING_PONG: ping_pong} | calls
        # The sides take turns, since the scheduler's placing of processes changes over a run.
        rounds = [
            {name: mean_seconds(work, CALLS // divisor) for name, work in sides.items()}
            for _ in range(ROUNDS)
        ]
    seconds = {name: statistics.median(times[name] for times in rounds) for name in sides}
    ratios = {name: seconds[name] / seconds[PING_PONG] for name in calls}
    return Report(
        [Target(f"{name} over a ping-pong", ratios[name], "at most", 10) for name in calls],
        correct,
        [f"{name:<12}{1e6 * time:6.1f} µs" for name, time in seconds.items()],
        {"seconds": seconds},
    )


BENCHMARKS = [Benchmark("latency", "A call on a 4 x 4 matrix, against a ping-pong", tiny_calls)]
