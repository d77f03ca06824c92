"""What the protocol says of an array, and of a block of its rows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from alchemist._wire.link import Json


@dataclass(frozen=True, slots=True)
class Description:
    """An array as the server stores it."""

    id: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    stored_rows: int
    keys: Json | None
    # None if it is dense.
    entries: int | None
    # Of the contents, if it was asked for.
    checksum: str | None = None
    # The pass over Spark's data that gave its rows their order.
    order: str | None = None

    @classmethod
    def parse(cls, fields: Json) -> "Description":
        dtype, shape = np.dtype(fields["dtype"]), tuple(fields["shape"])
        optional = fields.get("entries"), fields.get("checksum"), fields.get("order")
        return cls(fields["id"], dtype, shape, fields["stored_rows"], fields["keys"], *optional)

    @property
    def nbytes(self) -> int:
        """About what it takes on the server."""
        if self.entries is not None:
            return 16 * self.entries
        return self.stored_rows * math.prod(self.shape[1:]) * self.dtype.itemsize

    def without_checksum(self) -> "Description":
        return replace(self, checksum=None)


class Block(NamedTuple):
    """What one `put` says of its payload, and the payload."""

    fields: Json
    size: int
    payload: Iterable[memoryview]


def as_matrix(shape: tuple[int, ...]) -> tuple[int, int]:
    """The rows and columns in which an array of this shape is stored."""
    return math.prod(shape[:1]), math.prod(shape[1:])
