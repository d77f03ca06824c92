"""What a context's calls, sends and fetches cost, as records that print as a table."""

import html
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, overload

from alchemist._size import in_units
from alchemist._wire.link import Json

_T = TypeVar("_T")

_TIMES = ("seconds", "transfer", "redistribute", "compute", "mpi", "waiting")
_HEADINGS = ("name", "method", *_TIMES, "moved", "GFLOP/s", "peak memory")
_TEXT_COLUMNS = 2


@dataclass(frozen=True, slots=True)
class RankRecord:
    """One rank's part in a `ProfileRecord`. Times are in seconds, and sizes in bytes.

    Attributes
    ----------
    rank : int
    redistribute, compute, mpi, waiting : float
        As in the record, on this rank.
    messages, bytes_sent, bytes_received : int
        Those of MPI.
    agreements : int
        How often the ranks agreed to go on.
    peak_memory : int
        The most that it held.
    """

    rank: int
    redistribute: float
    compute: float
    mpi: float
    waiting: float
    messages: int
    bytes_sent: int
    bytes_received: int
    agreements: int
    peak_memory: int


@dataclass(frozen=True, slots=True)
class ProfileRecord:
    """One call, send or fetch. Times are in seconds, and sizes in bytes.

    Attributes
    ----------
    name : str
        ``"send"``, ``"fetch"``, or a routine such as ``"linalg.qr"``.
    method : str
        The methods that the routine chose, in order.
    seconds : float
        The whole time on the server, less the wait for a turn.
    transfer : float
        The time in which rows moved between the client and the workers.
    redistribute, compute : float
        The time in changing layouts, and in the routine itself, as a mean over the ranks.
    mpi, waiting : float
        How much of those two was spent in MPI, and in waiting for other ranks to agree to go on.
    flops : float
        The routine's own count, over all ranks.
    bytes_transferred : int
        Between the client and the workers.
    ranks : tuple of RankRecord
    """

    name: str
    method: str
    seconds: float
    transfer: float
    redistribute: float
    compute: float
    mpi: float
    waiting: float
    flops: float
    bytes_transferred: int
    ranks: tuple[RankRecord, ...] = field(repr=False)

    @property
    def bytes_moved(self) -> int:
        """Between the client and the workers, and among the workers."""
        return self.bytes_transferred + sum(rank.bytes_received for rank in self.ranks)

    @property
    def gflops(self) -> float:
        """Billions of floating-point operations for each of its `seconds`."""
        return self.flops / self.seconds / 1e9 if self.seconds else 0.0

    @property
    def peak_memory(self) -> int:
        """The most that any worker held, its other arrays included."""
        return max(rank.peak_memory for rank in self.ranks)


class Profile(Sequence[ProfileRecord]):
    """The latest records of a context, oldest first. It and its slices print as tables."""

    def __init__(self, records: Iterable[ProfileRecord]) -> None:
        self._records = tuple(records)

    @overload
    def __getitem__(self, index: int) -> ProfileRecord: ...
    @overload
    def __getitem__(self, index: slice) -> "Profile": ...
    def __getitem__(self, index: int | slice) -> "ProfileRecord | Profile":
        return Profile(self._records[index]) if isinstance(index, slice) else self._records[index]

    def __len__(self) -> int:
        return len(self._records)

    def __repr__(self) -> str:
        rows = [_HEADINGS, *map(_cells, self)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(
            "  ".join(
                cell.ljust(width) if i < _TEXT_COLUMNS else cell.rjust(width)
                for i, (cell, width) in enumerate(zip(row, widths, strict=True))
            )
            for row in rows
        )

    def _repr_html_(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        body = "".join(row("td", _cells(record)) for record in self)
        return f"<table><thead>{row('th', _HEADINGS)}</thead><tbody>{body}</tbody></table>"


def parse(answer: Json) -> Profile:
    return Profile(map(_record, answer["records"]))


def _record(given: Json) -> ProfileRecord:
    ranks = tuple(_from_fields(RankRecord, rank) for rank in given["ranks"])
    means = {
        name: statistics.fmean(getattr(rank, name) for rank in ranks)
        for name in ("redistribute", "compute", "mpi", "waiting")
    }
    return _from_fields(ProfileRecord, given | means | {"ranks": ranks})


def _from_fields(kind: type[_T], given: Json) -> _T:
    """A newer server may give more fields."""
    dataclass_type: Any = kind
    return kind(*(given[known.name] for known in fields(dataclass_type)))


def _cells(record: ProfileRecord) -> tuple[str, ...]:
    times = (getattr(record, name) for name in _TIMES)
    return (
        record.name,
        record.method,
        *(f"{seconds:.4f}" if seconds else "-" for seconds in times),
        in_units(record.bytes_moved),
        f"{record.gflops:,.1f}" if record.flops else "-",
        in_units(record.peak_memory),
    )
