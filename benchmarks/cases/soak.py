"""Clients that check every answer, while ranks and clients are killed."""

from benchmarks.report import Benchmark, Report
from benchmarks.soak.run import SoakError, soak

CLIENTS, CALLS, KILLS = 8, 2000, 20


def long_soak(divisor: int) -> Report:
    calls = CALLS // divisor
    try:
        outcome = soak(CLIENTS, calls, KILLS // divisor, seed=0)
    except SoakError as error:
        return Report([], False, [str(error)], {})
    lines = [
        f"{CLIENTS} clients, {calls:,} checked calls, {outcome.rank_kills} kills of ranks and "
        f"{outcome.client_kills} of clients, in {outcome.seconds:.0f} s",
        "No wrong answer and no hang; memory, descriptors and files are back where they began",
    ]
    return Report([], True, lines, {"calls": calls, **outcome._asdict()})


BENCHMARKS = [Benchmark("soak", "Mixed calls, while ranks and clients are killed", long_soak)]
