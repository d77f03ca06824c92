"""Each routine with its operands on the server already, against peers on the same cores."""

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import on_server, processes
from benchmarks.peers import launch
from benchmarks.problems import PROBLEMS
from benchmarks.report import PEER_TOLERANCE, TOLERANCE, Benchmark, Report, Target

# From our time, and each peer's best among its accurate ways.
Goal = Callable[[float, dict[str, float]], Target]

EVERY_PEER = ("scipy", "dask", "heat", "scalapack")


def lead(peer: str | None, target: float) -> Goal:
    def goal(ours: float, peers: dict[str, float]) -> Target:
        name = peer or min(peers, key=peers.__getitem__)
        return Target(f"{name}'s time over ours", peers[name] / ours, "at least", target)

    return goal


def within(peer: str, target: float) -> Goal:
    return lambda ours, peers: Target(
        f"Our time over {peer}'s", ours / peers[peer], "at most", target
    )


def compare(name: str, peers: Sequence[str], goals: Sequence[Goal], divisor: int) -> Report:
    problem = PROBLEMS[name]
    inputs = problem.inputs(*problem.reduced(divisor))
    with processes.context() as ac:
        ours = on_server.solve(ac, name, inputs)
    with tempfile.TemporaryDirectory() as folder:
        for number, a in enumerate(inputs):
            np.save(Path(folder, f"input-{number}.npy"), a)
        theirs = [run for peer in peers for run in launch.run(peer, name, Path(folder))]

    best: dict[str, float] = {}
    for run in theirs:
        if run["error"] <= PEER_TOLERANCE:
            best[run["side"]] = min(run["seconds"], best.get(run["side"], np.inf))
    lines = [
        f"{run['side']:<10}{run['seconds']:6.2f} s, error {run['error']:.1e}  {run['method']}"
        + ("" if run["error"] <= PEER_TOLERANCE else " (not accurate enough to count)")
        for run in [ours, *theirs]
    ]
    targets = [goal(ours["seconds"], best) for goal in goals]
    figures = {"alchemist": ours, "peers": theirs}
    bars = {"Alchemist": ours["seconds"]} | best
    return Report(targets, ours["error"] <= TOLERANCE, lines, figures, bars)


def case(name: str, summary: str, peers: Sequence[str], *goals: Goal) -> Benchmark:
    return Benchmark(f"compute-{name}", summary, partial(compare, name, peers, goals))


BENCHMARKS = [
    case("product", "Product, 4000 x 4000", EVERY_PEER, lead("NumPy", 0.85)),
    case("qr", "QR with Q, 500,000 x 200", EVERY_PEER, lead(None, 4), lead("NumPy", 8)),
    case("svd", "Rank-20 SVD, 50,000 x 2,000", ("scipy", "dask", "heat"), lead("SciPy", 3)),
    case("full-svd", "Full SVD, 2000 x 2000", ("scipy",), within("NumPy", 1.5)),
    *(
        case(name, f"{name}, 4000 x 4000", ("scipy", "scalapack"), within("SciPy", 1.3))
        for name in ("solve", "cholesky", "eigh")
    ),
]
