"""What a stored dense array costs the server, beyond its own bytes."""

import numpy as np

import alchemist
from benchmarks import processes
from benchmarks.report import Benchmark, Report, Target, megabytes

# Long and short rows, and a single column, where any cost for each row would show most.
SHAPES = [(4000, 4000), (500_000, 200), (20_000_000, 1)]


def usage(ac: alchemist.Context) -> tuple[int, int]:
    """The ranks' resident bytes, and the bytes that they account for."""
    accounted = sum(worker["memory_used"] for worker in ac.status()["workers"])
    return sum(processes.resident(ac, "VmRSS")), accounted


def stored(divisor: int) -> Report:
    lines, arrays, ratios, correct = [], [], [], True
    for rows, columns in SHAPES:
        data = np.random.default_rng(0).random((rows // divisor, columns))
        # A fresh server has no freed memory to reuse, which would hide the cost.
        with processes.context() as ac:
            idle = usage(ac)
            array = ac.send(data)
            resident, accounted = (
                now - before for now, before in zip(usage(ac), idle, strict=True)
            )
            correct &= np.array_equal(array.to_numpy(), data)
        ratios += [resident / data.nbytes, accounted / data.nbytes]
        arrays.append(
            {
                "shape": data.shape,
                "bytes": data.nbytes,
                "resident": resident,
                "accounted": accounted,
            }
        )
        lines.append(
            f"{len(data):,} x {columns:,} ({megabytes(data.nbytes)}): "
            f"resident {ratios[-2]:.3f}x, by status {ratios[-1]:.3f}x"
        )
    return Report(
        [Target("Memory over bytes", max(ratios), "at most", 1.15)],
        correct,
        lines,
        {"arrays": arrays},
    )


BENCHMARKS = [Benchmark("memory", "Server memory for a stored dense array, over its bytes", stored)]
