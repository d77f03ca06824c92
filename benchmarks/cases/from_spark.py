"""Jobs from cached Spark rows to results in Spark, against MLlib in the same application."""

from functools import partial
from typing import Any

from benchmarks import processes
from benchmarks.problems import PROBLEMS
from benchmarks.report import TOLERANCE, Benchmark, Report, Target, megabytes

INDENT = " " * 11
PHASES = ("send", "redistribute", "compute", "fetch")
SPARSE_SHAPE = (1_000_000, 100_000)
BLOCKS_ACROSS = (2, 4)


def describe(side: str, run: Any) -> str:
    return (
        f"{side:<10} {run['seconds']:.2f} s, error {float(run['error']):.1e}, "
        f"peak heap {megabytes(run['heap_peak'])}"
    )


def doubt(peer: Any) -> str:
    """A peer's time for a worse result is no fair comparison. NaN is above any tolerance."""
    return "" if float(peer["error"]) <= TOLERANCE else f" (MLlib's error is above {TOLERANCE:g})"


def measure(job: str, size: tuple[int, int], parts: int) -> Any:
    return processes.measure("Bench", [job, *size, parts])


def report(figures: Any, target: float) -> Report:
    """The target is set against the first of MLlib's ways, and the chart shows its fastest."""
    ours, peers = figures["alchemist"], figures["mllib"]
    rest = ours["seconds"] - sum(ours[phase] for phase in PHASES)
    lines = [
        f"{describe('Alchemist', ours)}, server's peak {megabytes(ours['server_peak'])}",
        INDENT
        + ", ".join(f"{phase} {ours[phase]:.2f}" for phase in PHASES)
        + f", other {rest:.2f}",
    ]
    ratios = [peer["seconds"] / ours["seconds"] for peer in peers]
    for peer, ratio in zip(peers, ratios, strict=True):
        compared = f"{INDENT}{peer['method']}: {ratio:.2f}x our time{doubt(peer)}"
        lines += [describe("MLlib", peer), compared]
    lines.append(f"{INDENT}on {', '.join(figures['kernels'])}")
    correct = float(ours["error"]) <= TOLERANCE
    bars = {"Alchemist": ours["seconds"], "MLlib": min(peer["seconds"] for peer in peers)}
    name = f"MLlib's time ({peers[0]['method']}) over ours"
    return Report([Target(name, ratios[0], "at least", target)], correct, lines, figures, bars)


def from_rows(job: str, tasks_per_core: int, target: float, divisor: int) -> Report:
    size = PROBLEMS[job].reduced(divisor)
    return report(measure(job, size, tasks_per_core * processes.cores()), target)


def from_sparse_rows(target: float, divisor: int) -> Report:
    rows, columns = SPARSE_SHAPE
    return report(
        measure("sparse", (rows // divisor, columns // divisor), processes.cores()), target
    )


def from_blocks(target: float, divisor: int) -> Report:
    """Both sides are judged at the size of block that suits MLlib best."""
    size = PROBLEMS["product"].reduced(divisor)
    trials = [measure("blocks", size, across) for across in BLOCKS_ACROSS]
    best, *others = sorted(trials, key=lambda figures: figures["mllib"][0]["seconds"])
    found = report(best | {"others": others}, target)
    for other in others:
        ours, peer = other["alchemist"], other["mllib"][0]
        times = f"MLlib {peer['seconds']:.2f} s, Alchemist {ours['seconds']:.2f} s"
        found.lines.append(f"{INDENT}in {peer['method']}: {times}{doubt(peer)}")
    return found


# The numbers of tasks are those at which MLlib is fastest.
BENCHMARKS = [
    Benchmark(
        "product",
        "Product, 4000 x 4000, from IndexedRowMatrix",
        partial(from_rows, "product", 1, 25),
    ),
    Benchmark("blocks", "Product, 4000 x 4000, from dense blocks", partial(from_blocks, 2)),
    Benchmark("qr", "QR with Q, 500,000 x 200", partial(from_rows, "qr", 32, 4)),
    Benchmark("svd", "Rank-20 SVD with U, 50,000 x 2,000", partial(from_rows, "svd", 1, 5)),
    Benchmark(
        "sparse-spark",
        "Rank-20 SVD with U, 1,000,000 x 100,000, 20 million entries",
        partial(from_sparse_rows, 3),
    ),
]
