"""PySpark's jobs against Scala's, the rate of transfers, and the driver's memory."""

import json

from benchmarks import processes
from benchmarks.problems import MAIN_JOBS, PROBLEMS
from benchmarks.report import TOLERANCE, Benchmark, Report, Target, megabytes

SIDES = {"scala": "Scala", "pyspark": "PySpark", "connect": "Connect"}
SOURCES = {"row_matrix": "RowMatrix, Scala", "dataframe": "DataFrame, PySpark"}
ENOUGH_BYTES_PER_SECOND = 1e9
DRIVER_ROWS = 1_000_000


def against_scala(divisor: int) -> Report:
    """The ratio is the worst of the jobs'."""
    sizes = {job: [*PROBLEMS[job].reduced(divisor), processes.cores()] for job in MAIN_JOBS}
    jobs = processes.measure(processes.APPLICATIONS / "frames.py", [json.dumps(sizes)])
    lines = [
        f"{job if side == 'scala' else '':<10} {SIDES[side]:<8}{run['seconds']:6.2f} s "
        f"({run['seconds'] / sides['scala']['seconds']:5.2f}x): "
        f"send {run['send']:.2f}, fetch {run['fetch']:.2f}, error {run['error']:.1e}"
        for job, sides in jobs.items()
        for side, run in sides.items()
    ]
    ratio = max(sides["pyspark"]["seconds"] / sides["scala"]["seconds"] for sides in jobs.values())
    correct = all(run["error"] <= TOLERANCE for sides in jobs.values() for run in sides.values())
    return Report(
        [Target("PySpark's time over Scala's", ratio, "at most", 1.25)],
        correct,
        lines,
        {"jobs": jobs},
    )


def transfers(divisor: int) -> Report:
    """The ratio is of the slowest transfer's rate to the rate that is needed."""
    rows, columns = PROBLEMS["qr"].reduced(divisor)
    count = 8 * rows * columns
    script = processes.APPLICATIONS / "transfers.py"
    figures = processes.measure(script, [rows, columns, processes.cores()])
    loopback = count / figures["loopback"]
    needed = min(ENOUGH_BYTES_PER_SECOND, loopback / 2)
    lines = [f"{'Raw loopback TCP':<20}{loopback / 1e9:.2f} GB/s, so {needed / 1e9:.2f} is needed"]
    rates = []
    for source, name in SOURCES.items():
        send, fetch = (count / figures[source][way] for way in ("send", "fetch"))
        lines.append(f"{name:<20}send {send / 1e9:.2f} GB/s, fetch {fetch / 1e9:.2f} GB/s")
        rates += [send, fetch]
    correct = all(figures[source]["error"] == 0 for source in SOURCES)
    target = Target("Slowest rate over the needed", min(rates) / needed, "at least", 1)
    return Report([target], correct, lines, figures | {"bytes": count})


def driver_memory(divisor: int) -> Report:
    """The ratio is the worse growth of the driver's two processes."""
    rows = DRIVER_ROWS // divisor
    flags = [
        f"--master=local-cluster[1,{processes.cores()},1024]",
        # With so small a young generation, the heap's peak holds little garbage.
        "--driver-java-options=-XX:+UseSerialGC -Xmn8m -XX:MarkSweepDeadRatio=0",
    ]
    script = processes.APPLICATIONS / "driver_memory.py"
    figures = processes.measure(script, [rows, 10 * rows], flags)
    small, large = runs = figures["runs"]
    lines = [
        f"{run['rows']:>10,} rows: the JVM's heap peaks at {megabytes(run['jvm'])}, "
        f"Python's resident memory at {megabytes(run['python'])}"
        for run in runs
    ]
    ratio = max(large[process] / small[process] for process in ("jvm", "python"))
    target = Target("Growth", ratio, "at most", 1.1)
    return Report([target], not any(run["wrong_rows"] for run in runs), lines, figures)


BENCHMARKS = [
    Benchmark("pyspark", "The three jobs from a keyed DataFrame, over Scala's time", against_scala),
    Benchmark("transfer", "800 MB of cached rows, to the server and back", transfers),
    Benchmark("driver", "The driver's memory at ten times the rows", driver_memory),
]
