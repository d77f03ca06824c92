"""Writing and reading arrays that do not fit in the budget."""

import tempfile
import time
from pathlib import Path

import numpy as np

import alchemist
from benchmarks import processes
from benchmarks.cases.spill import ALLOWANCE
from benchmarks.report import Benchmark, Report, Target, megabytes

BUDGET = 64 << 20
COLUMNS = 200


def beyond_the_budget(divisor: int) -> Report:
    budget, ranks = max(BUDGET // divisor, 16 << 20), processes.cores()
    shape = (4 * budget * ranks // (8 * COLUMNS), COLUMNS)
    a = np.random.default_rng(0).integers(1000, size=shape)
    times, correct = {}, True
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as state:
        flags = f"--data-dir={folder}", f"--state-dir={state}", f"--memory={budget >> 20}M"
        with processes.server(ranks, *flags) as file, alchemist.connect(file) as ac:
            array = ac.send(a)
            for extension in ["npy", "h5", "parquet", "csv", "mtx"]:
                path, start = Path(folder, f"a.{extension}"), time.perf_counter()
                array.write(path)
                back = ac.read(path)
                times[extension] = time.perf_counter() - start
                correct &= np.array_equal(back.to_numpy(), a)
                back.free()
                path.unlink()
            peak = max(processes.resident(ac))
    return Report(
        [Target("Resident over the budget plus 150 MB", peak / (budget + ALLOWANCE), "at most", 1)],
        correct,
        [
            f"{megabytes(a.nbytes)}; a rank may use {megabytes(budget)}, and had {megabytes(peak)}",
            *(f"{name}, there and back: {seconds:.2f} s" for name, seconds in times.items()),
        ],
        {"bytes": a.nbytes, "budget": budget, "peak_bytes": peak, "seconds": times},
    )


BENCHMARKS = [
    Benchmark("files-spilled", "Writing and reading four times the budget", beyond_the_budget),
]
