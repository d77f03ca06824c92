"""A NumPy array to the server and back, beside bare sockets."""

import numpy as np

import alchemist
from benchmarks import processes
from benchmarks.loopback import loopback_seconds
from benchmarks.report import Benchmark, Report, Target, megabytes
from benchmarks.timing import RUNS, best_of

ROWS, COLUMNS = 500_000, 200
RAW = "Raw loopback TCP"


def there_and_back(divisor: int) -> Report:
    x = np.random.default_rng(0).random((ROWS // divisor, COLUMNS // divisor))
    ranks = processes.cores()
    with processes.context() as ac:
        send, A = best_of(lambda: x, ac.send)
        first_send = ac.profile()[0].seconds
        fetch, back = best_of(lambda: A, alchemist.Array.to_numpy)
    raw = min(loopback_seconds(x.nbytes, ranks) for _ in range(RUNS))
    seconds = {RAW: raw, "Send": send, "Send, to new memory": first_send, "Fetch": fetch}
    return Report(
        [Target("There and back, of raw TCP's speed", 2 * raw / (send + fetch), "at least", 0.7)],
        np.array_equal(back, x),
        [f"{megabytes(x.nbytes)} on {ranks} links; raw TCP moves it between buffers in the cache"]
        + [f"{name:<22}{x.nbytes / time / 1e9:5.2f} GB/s" for name, time in seconds.items()],
        {"bytes": x.nbytes, "seconds": seconds},
    )


BENCHMARKS = [Benchmark("numpy", "A NumPy array to the server and back", there_and_back)]
