"""The truncated SVD of a sparse matrix that is on the server already, against SciPy's."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

from alchemist import linalg
from benchmarks import processes
from benchmarks.problems import TOP, WARM_UP_DIVISOR, svd_error
from benchmarks.report import PEER_TOLERANCE, TOLERANCE, Benchmark, Report, Target
from benchmarks.timing import best_of

ROWS, COLUMNS, ENTRIES = 1_000_000, 100_000, 20_000_000
LEADS = {"ARPACK": 1.5, "PROPACK": 1.0}


def scattered(divisor: int) -> Any:
    """Normal entries at uniformly random places, with column j scaled by 1/√(1 + j)."""
    random = np.random.default_rng(0)
    shape, count = (ROWS // divisor, COLUMNS // divisor), ENTRIES // divisor
    rows, columns = (random.integers(size, size=count, dtype=np.int32) for size in shape)
    values = random.standard_normal(count) / np.sqrt(1 + columns)
    return scipy.sparse.csr_array((values, (rows, columns)), shape)


def ours(a: Any, small: Any) -> tuple[float, float]:
    with processes.context() as ac:
        linalg.svd(ac.send(small), k=TOP)
        seconds, terms = best_of(partial(ac.send, a), partial(linalg.svd, k=TOP))
        return seconds, svd_error(a, *(term.to_numpy() for term in terms))


def theirs(solver: str, a: Any, small: Any) -> tuple[float, float]:
    solve = partial(scipy.sparse.linalg.svds, k=TOP, solver=solver.lower(), random_state=0)
    solve(small)
    seconds, terms = best_of(lambda: a, solve)
    return seconds, svd_error(a, *terms)


def compare(divisor: int) -> Report:
    inputs = scattered(divisor), scattered(divisor * WARM_UP_DIVISOR)
    runs = {"Alchemist": ours(*inputs)} | {solver: theirs(solver, *inputs) for solver in LEADS}
    times = {side: seconds for side, (seconds, _) in runs.items()}
    lines = [
        f"{side:<10}{seconds:6.2f} s, error {error:.1e}"
        + ("" if error <= PEER_TOLERANCE else " (not accurate)")
        for side, (seconds, error) in runs.items()
    ]
    targets = [
        Target(f"{solver}'s time over ours", times[solver] / times["Alchemist"], "at least", lead)
        for solver, lead in LEADS.items()
    ]
    figures = {side: {"seconds": run[0], "error": run[1]} for side, run in runs.items()}
    return Report(targets, runs["Alchemist"][1] <= TOLERANCE, lines, figures, times)


BENCHMARKS = [
    Benchmark("compute-sparse-svd", "Rank-20 SVD, 1,000,000 x 100,000, 20 million entries", compare)
]
