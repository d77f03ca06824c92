"""How our own time and memory change with the threads, the ranks and the rows."""

from collections.abc import Sequence

from benchmarks import on_server, processes
from benchmarks.problems import MAIN_JOBS, PROBLEMS, Matrix
from benchmarks.report import TOLERANCE, WORKER_ALLOWANCE, Benchmark, Report, Target, megabytes

# The columns are few enough that a million rows fit, and enough for the SVD to iterate.
GROWING = {"qr": 200, "svd": 400}
FEWER_ROWS = 100_000


def threads_against_ranks(divisor: int) -> Report:
    cores, lines, targets, jobs = processes.cores(), [], [], {}
    for name in MAIN_JOBS:
        inputs = PROBLEMS[name].inputs(*PROBLEMS[name].reduced(divisor))
        runs = []
        for ranks in (1, cores):
            with processes.context(ranks=ranks) as ac:
                runs.append(on_server.solve(ac, name, inputs))
        threads, split = (run["seconds"] for run in runs)
        lines.append(
            f"{name:<10}one rank of {cores} threads {threads:.2f} s, {cores} ranks {split:.2f} s"
        )
        ratio = max(threads / split, split / threads)
        targets.append(Target(f"{name}, the slower over the faster", ratio, "at most", 1.25))
        jobs[name] = runs
    correct = all(run["error"] <= TOLERANCE for runs in jobs.values() for run in runs)
    return Report(targets, correct, lines, {"jobs": jobs})


def peak(name: str, inputs: Sequence[Matrix]) -> tuple[int, int, bool]:
    """A fresh server's peak above idle, the outputs' bytes, and whether they are right."""
    with processes.context() as ac:
        idle = sum(processes.resident(ac, "VmRSS"))
        results = on_server.ROUTINES[name](*map(ac.send, inputs))
        outputs = [result.to_numpy() for result in results]
        above = sum(processes.resident(ac)) - idle
    correct = PROBLEMS[name].error(*inputs, *outputs) <= TOLERANCE
    return above, sum(a.nbytes for a in outputs), correct


def peaks(divisor: int) -> Report:
    lines, targets, jobs, correct = [], [], {}, True
    for name in MAIN_JOBS:
        inputs = PROBLEMS[name].inputs(*PROBLEMS[name].reduced(divisor))
        above, output_bytes, right = peak(name, inputs)
        input_bytes = sum(a.nbytes for a in inputs)
        allowed = 1.15 * (input_bytes + output_bytes) + WORKER_ALLOWANCE * processes.cores()
        allowed += input_bytes if name == "product" else 0
        lines.append(
            f"{name:<10}peak {megabytes(above)}, for {megabytes(input_bytes + output_bytes)} "
            f"of inputs and outputs; {megabytes(allowed)} allowed"
        )
        targets.append(Target(f"{name}, peak over the allowance", above / allowed, "at most", 1))
        jobs[name] = {"peak": above, "inputs": input_bytes, "outputs": output_bytes}
        correct &= right
    return Report(targets, correct, lines, {"jobs": jobs})


def growth(divisor: int) -> Report:
    """Ten times the rows are ten times the work."""
    lines, targets, jobs, correct = [], [], {}, True
    for name, columns in GROWING.items():
        runs = []
        for rows in (FEWER_ROWS // divisor, 10 * FEWER_ROWS // divisor):
            inputs = PROBLEMS[name].inputs(rows, columns)
            with processes.context() as ac:
                run = on_server.solve(ac, name, inputs)
            above, _, right = peak(name, inputs)
            correct &= right and run["error"] <= TOLERANCE
            runs.append(run | {"rows": rows, "peak": above})
            lines.append(
                f"{name:<10}{rows:>9,} x {columns}: {run['seconds']:.2f} s, peak {megabytes(above)}"
            )
        for label, figure in (("time", "seconds"), ("memory", "peak")):
            ratio = runs[1][figure] / runs[0][figure]
            targets.append(Target(f"{name}, growth in {label}", ratio, "at most", 10))
        jobs[name] = runs
    return Report(targets, correct, lines, {"jobs": jobs})


BENCHMARKS = [
    Benchmark("threads", "One rank with all cores, against a rank a core", threads_against_ranks),
    Benchmark("peaks", "The server's peak memory in the three main jobs", peaks),
    Benchmark("growth", "Time and memory from 100,000 rows to 1,000,000", growth),
]
