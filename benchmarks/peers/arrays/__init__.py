"""The programs of `benchmarks.expressions`, as each peer runs them best on all the cores.

Each module's `WAYS` gives, for each program that the peer can run, the ways worth trying.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Way:
    """`run` is timed, on what `load` makes of each input. `np.asarray` fetches its outputs."""

    method: str
    run: Callable[..., Sequence[Any]]
    load: Callable[[Any], Any] = lambda given: given
