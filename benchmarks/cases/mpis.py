"""Start-up, collectives and the main jobs on each MPI, and on MKL beside OpenBLAS."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from unittest import mock

import alchemist
from benchmarks import on_server, processes, stacks
from benchmarks.problems import MAIN_JOBS, PROBLEMS, Matrix
from benchmarks.report import TOLERANCE, Benchmark, Report
from benchmarks.timing import timed

STARTS = 5
# The doubles in a message, and the rounds in a try.
MESSAGES = {"8 B": (1, 2000), "8 MiB": (1 << 20, 10)}
UNITS = {"8 B": (1e6, "µs"), "8 MiB": (1e3, "ms")}

Times = dict[str, float]


def start_up() -> float:
    """Until a private server gives its first context."""
    times = []
    for _ in range(STARTS):
        seconds, ac = timed(lambda: alchemist.connect(workers=processes.cores()))
        ac.close()
        times.append(seconds)
    return min(times)


def collectives(ac: alchemist.Context, folder: str) -> tuple[Times, bool]:
    flags = shlex.split(subprocess.check_output(["alchemist", "config", "--cflags"], text=True))
    source, built = f"{processes.HERE}/collectives.c", f"{folder}/collectives.so"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", *flags, source, "-o", built], check=True)
    library = ac.register_library("collectives", built)
    runs = {
        f"{routine}, {size}": getattr(library, routine)(count, rounds)
        for routine in ("broadcast", "reduce")
        for size, (count, rounds) in MESSAGES.items()
    }
    times = {name: run.seconds for name, run in runs.items()}
    return times, not any(run.wrong for run in runs.values())


def measure(inputs: dict[str, Sequence[Matrix]]) -> tuple[Times, bool]:
    with (
        tempfile.TemporaryDirectory() as folder,
        processes.context(f"--library-dir={folder}") as ac,
    ):
        times, correct = collectives(ac, folder)
        for job, operands in inputs.items():
            run = on_server.solve(ac, job, operands)
            times[job] = run["seconds"]
            correct &= run["error"] <= TOLERANCE
    return {"start-up": start_up()} | times, correct


def same_blas(variables: stacks.Variables) -> stacks.Variables:
    """Gives the build against Debian's libraries our OpenBLAS, so that only its MPI differs."""
    ours = stacks.SETUP / "lib/libopenblas.so.0"
    differs = "ALCHEMIST_BIN" in variables and ours.exists()
    return variables | ({"LD_PRELOAD": str(ours)} if differs else {})


def table(columns: dict[str, Times]) -> list[str]:
    first = next(iter(columns.values()))
    lines = [" " * 22 + "".join(f"{name:>16}" for name in columns)]
    for row, base in first.items():
        scale, unit = UNITS.get(row.partition(", ")[2], (1, "s"))
        cells = (
            f"{scale * times[row]:.2f} ({times[row] / base:.2f}x)" for times in columns.values()
        )
        lines.append(f"{f'{row} ({unit})':<22}" + "".join(f"{cell:>16}" for cell in cells))
    return lines


def compare(divisor: int) -> Report:
    inputs = {job: PROBLEMS[job].inputs(*PROBLEMS[job].reduced(divisor)) for job in MAIN_JOBS}
    columns, notes, correct = {}, [], True
    for name, prepare in stacks.STACKS.items():
        try:
            variables = same_blas(prepare())
        except stacks.UnavailableError as lack:
            notes.append(f"{name} was not run: {lack}")
            continue
        with mock.patch.dict(os.environ, variables):
            # A private server, whichever one the user's variables name.
            for naming in ("ALCHEMIST_SERVER", "ALCHEMIST_CONNECTION"):
                os.environ.pop(naming, None)
            columns[name], right = measure(inputs)
        notes += [] if right else [f"{name} gave a wrong result"]
        correct &= right
    return Report([], correct, [*table(columns), *notes], {"seconds": columns})


BENCHMARKS = [Benchmark("mpis", "MPICH, Intel MPI and Open MPI, and MKL beside OpenBLAS", compare)]
