"""What the tasks of a send are told, and what each tells of its partition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from alchemist._spark.arrow.remote import RemoteContext
from alchemist._wire.link import Json


@dataclass(frozen=True)
class Target:
    """An array to fill, and the positions of its columns in a batch."""

    id: str
    columns: Sequence[int]
    dtype: np.dtype[Any]
    is_flat: bool

    def row_shape(self, widths: Mapping[int, int]) -> tuple[int, ...]:
        return () if self.is_flat else (sum(widths.get(column, 1) for column in self.columns),)


@dataclass(frozen=True)
class Plan:
    """A batch has the columns `names`, and then the key if there is one.

    `sequences` are those of arrays or vectors. `widths` has those whose width is known already.
    """

    context: RemoteContext
    targets: Sequence[Target]
    names: Sequence[str]
    sequences: Sequence[int]
    widths: Mapping[int, int]
    key: str | None
    nulls: str
    sparse: bool | None
    speculates: bool


@dataclass
class Report:
    """What became of a partition. A place is a row's offset in it, and the row's key or None.

    `sparse` tells for each target how many of the rows kept were mostly sparse vectors.
    `widths` has a column, its width, and the place that showed it. `fault` is the place of a bad
    row and what is wrong with it. `unmeasured` is a column that was null before its width was
    known, and `error` is the server's.
    """

    partition: int
    rows: int = 0
    kept: int = 0
    sparse: list[int] = field(default_factory=list)
    receipts: list[list[Json]] = field(default_factory=list)
    widths: list[tuple[int, int, tuple[int, object]]] = field(default_factory=list)
    fault: tuple[tuple[int, object], str] | None = None
    unmeasured: int | None = None
    error: Json | None = None


def unequal(name: str, width: int, earlier: int) -> str:
    values = f"{width} value{'' if width == 1 else 's'}"
    return f"has {values} in column {name!r}, but earlier rows have {earlier}"
