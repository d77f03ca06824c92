"""Array programs whose inputs are on the server already, against peers on the same cores."""

import copy
import importlib
import statistics
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

import alchemist.array as xp
from benchmarks import processes
from benchmarks.expressions import PROGRAMS, Program, Values
from benchmarks.peers.arrays import Way
from benchmarks.report import TOLERANCE, WORKER_ALLOWANCE, Benchmark, Report, Target, megabytes
from benchmarks.timing import best_of

PEERS = ("NumPy", "numexpr", "Dask", "Numba")
# Peak memory may be this many times the inputs and outputs.
MEMORY_FACTOR = 1.1
WARM_UP_DIVISOR = 100
COPIED_ELEMENTS = 50_000_000


class FetchedDraws:
    """The server's random numbers, for NumPy to work on."""

    def __init__(self) -> None:
        self._rng = xp.random.default_rng(0)

    def random(self, size: Any) -> Values:
        return self._rng.random(size).to_numpy()


def bandwidth(divisor: int) -> float:
    """The bytes a second that all the cores read and write together, in a long copy."""
    cores = processes.cores()
    sources, targets = np.ones((2, cores, COPIED_ELEMENTS // divisor // cores))
    with ThreadPoolExecutor(cores) as pool:
        seconds, _ = best_of(lambda: None, lambda _: list(pool.map(np.copyto, targets, sources)))
    return float(sources.nbytes + targets.nbytes) / seconds


def time_program(way: Way, program: Program, inputs: Sequence[Any]) -> tuple[float, Sequence[Any]]:
    way.run(*map(way.load, program.inputs(program.size // WARM_UP_DIVISOR)))
    return best_of(lambda: [way.load(given) for given in inputs], lambda loaded: way.run(*loaded))


def agrees(outputs: Sequence[Any], expected: Sequence[Any]) -> bool:
    return all(
        np.shape(output) == np.shape(right)
        and np.abs(np.asarray(output) - right).max() <= TOLERANCE * np.abs(right).max()
        for output, right in zip(outputs, expected, strict=True)
    )


def on_server(program: Program, inputs: Sequence[Any]) -> tuple[dict[str, Any], Sequence[Any]]:
    """Our figures, and NumPy's result on the same numbers. A fresh server has no earlier peak."""
    with processes.context() as ac:
        idle = sum(processes.resident(ac, "VmRSS"))

        def run(*sent: Any) -> Sequence[Any]:
            outputs = program.run(xp, xp.random.default_rng(0), *sent)
            xp.execute(*outputs)
            return outputs

        way = Way("as written", run, lambda x: ac.send(x) if isinstance(x, np.ndarray) else x)
        seconds, outputs = time_program(way, program, inputs)
        peak = sum(processes.resident(ac)) - idle
        expected = program.run(np, FetchedDraws(), *map(copy.copy, inputs))
        figures = {"seconds": seconds, "correct": agrees(outputs, expected), "peak": peak}
    return figures | {"method": way.method}, expected


def compare(name: str, size: int) -> dict[str, dict[str, Any]]:
    """Each side's figures, by its fastest way."""
    program = PROGRAMS[name]
    inputs = program.inputs(size)
    ours, expected = on_server(program, inputs)
    if program.is_likely:
        ours["correct"] &= program.is_likely(size, expected[0])
    sides = {"Alchemist": ours}
    for peer in PEERS:
        module = importlib.import_module(f"benchmarks.peers.arrays.on_{peer.lower()}")
        for way in module.WAYS.get(name, []):
            seconds, outputs = time_program(way, program, inputs)
            if program.is_likely:
                correct = program.is_likely(size, np.asarray(outputs[0]))
            else:
                correct = agrees(outputs, expected)
            if peer not in sides or seconds < sides[peer]["seconds"]:
                sides[peer] = {"seconds": seconds, "correct": correct, "method": way.method}
    return sides


def arrays(divisor: int) -> Report:
    copying = bandwidth(divisor)
    lines = [f"A copy on all cores reads and writes {copying / 1e9:.1f} GB/s"]
    figures, memory = {}, []
    leads: dict[str, list[float]] = {peer: [] for peer in PEERS}
    for name, program in PROGRAMS.items():
        size = program.size // divisor
        sides = figures[name] = compare(name, size)
        ours = sides["Alchemist"]
        lines.append(program.summary.format(size))
        for side, run in sides.items():
            share = program.moved * size / run["seconds"] / copying
            traffic = f"{share:4.0%} of that bandwidth" if share else "no memory traffic"
            verdict = "" if run["correct"] else " (WRONG)"
            lines.append(
                f"  {side:<10}{run['seconds']:6.3f} s, {traffic}  {run['method']}{verdict}"
            )
            if side in leads:
                leads[side].append(run["seconds"] / ours["seconds"])
        held = program.held * size
        ours["allowed"] = MEMORY_FACTOR * held + WORKER_ALLOWANCE * processes.cores()
        memory.append(ours["peak"] / ours["allowed"])
        lines.append(
            f"  Peak {megabytes(ours['peak'])}, for {megabytes(held)} of inputs and outputs"
        )
    lines.append(
        f"Numba's time over ours, geometric mean: {statistics.geometric_mean(leads['Numba']):.2f}x"
    )
    mean = statistics.geometric_mean(leads["NumPy"])
    targets = [
        Target("NumPy's time over ours, geometric mean", mean, "at least", 3),
        *(
            Target(f"{peer}'s time over ours, at worst", min(leads[peer]), "at least", 1)
            for peer in PEERS[:3]
        ),
        Target("Peak memory over its allowance, at worst", max(memory), "at most", 1),
    ]
    correct = all(run["correct"] for sides in figures.values() for run in sides.values())
    return Report(targets, correct, lines, {"bandwidth": copying, "programs": figures})


BENCHMARKS = [
    Benchmark("arrays", "Five array programs, against NumPy, numexpr, Dask and Numba", arrays)
]
