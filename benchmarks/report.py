"""What a benchmark is, and what it reports."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

# The largest relative residual of a correct result.
TOLERANCE = 1e-12
# A peer counts with half the digits, which is all that PROPACK promises.
PEER_TOLERANCE = 1e-8
# The bytes a worker that a peak of memory may have beyond its share of the arrays.
WORKER_ALLOWANCE = 64_000_000


@dataclass(frozen=True)
class Target:
    """A measured ratio, and the bound that it should keep to."""

    name: str
    ratio: float
    bound: Literal["at least", "at most"]
    target: float

    @property
    def met(self) -> bool:
        return self.ratio >= self.target if self.bound == "at least" else self.ratio <= self.target


@dataclass(frozen=True)
class Report:
    """What one benchmark found.

    `lines` explain it to a reader, and `figures` hold the same numbers for `--json`, in seconds
    and bytes. `correct` is false if a result was wrong, whatever its speed. `bars` are the times,
    ours first, that the chart may show.
    """

    targets: list[Target]
    correct: bool
    lines: list[str]
    figures: dict[str, Any]
    bars: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Benchmark:
    """`run` takes a divisor for each dimension of the input, which is 1 but for `--quick`."""

    name: str
    summary: str
    run: Callable[[int], Report]


def megabytes(count: float) -> str:
    return f"{count / 1e6:,.0f} MB"
