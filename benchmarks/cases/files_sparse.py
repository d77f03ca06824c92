"""Reading a coordinate file into a sparse matrix."""

import tempfile
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse

from benchmarks.cases.files import PEAK_MEMORY, fresh_contexts, peak_of_read
from benchmarks.report import Benchmark, Report, Target
from benchmarks.timing import best_of


def coordinates(divisor: int) -> Report:
    rng, shape = np.random.default_rng(0), (1_000_000 // divisor, 100_000)
    rows, columns = (rng.integers(length, size=20 * shape[0]) for length in shape)
    entries = scipy.sparse.coo_array((rng.normal(size=len(rows)), (rows, columns)), shape)
    with tempfile.TemporaryDirectory() as folder, fresh_contexts(folder) as fresh:
        path = Path(folder, "a.mtx")
        scipy.io.mmwrite(path, entries)
        peak = peak_of_read(fresh(), path)
        ours, array = best_of(fresh, lambda ac: ac.read(path))
        theirs, expected = best_of(lambda: path, lambda path: scipy.io.mmread(path).tocsr())
        correct = abs(array.to_scipy() - expected).max() < 1e-14
    size, times = 12 * expected.nnz + 8 * shape[0], {"Alchemist": ours, "SciPy": theirs}
    return Report(
        [Target("Peak memory over the array", peak / size, "at most", PEAK_MEMORY)],
        bool(correct),
        [f"{name}: {seconds:.2f} s" for name, seconds in times.items()],
        {"bytes": size, "peak_bytes": peak, "seconds": times},
    )


BENCHMARKS = [
    Benchmark("read-mtx", "Reading 20 million entries, in no order, of Matrix Market", coordinates),
]
