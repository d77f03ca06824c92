"""The key column of a table, checked and encoded for the wire."""

import functools
import numbers
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alchemist._errors import InputError
from alchemist._local.column import to_column

_REPEATED_ROWS = re.compile(r"in row (\d+) and row (\d+)(?=; keys must be unique$)")


@dataclass(frozen=True)
class Keys:
    """A key for each row: int64, or UTF-8 in `bytes` objects. The server finds repeated ones."""

    name: str
    values: NDArray[Any]

    @property
    def type(self) -> str:
        return "string" if self.values.dtype == object else "int64"

    @functools.cached_property
    def mean_bytes(self) -> int:
        if self.type == "int64":
            return 8
        return 4 + -(-sum(map(len, self.values)) // len(self.values))

    def take(self, rows: NDArray[np.intp]) -> "Keys":
        return Keys(self.name, self.values[rows])

    def block(self, start: int, stop: int) -> bytes:
        keys = self.values[start:stop]
        if self.type == "int64":
            return keys.tobytes()
        return np.fromiter(map(len, keys), "<u4", len(keys)).tobytes() + b"".join(keys)


def with_places(error: InputError, place: Callable[[int], str]) -> InputError:
    """If `error` is the server's refusal of a repeated key, says where its rows came from."""

    def reword(rows: re.Match[str]) -> str:
        return "in " + " and ".join(dict.fromkeys(place(int(row)) for row in rows.groups()))

    return InputError(_REPEATED_ROWS.sub(reword, str(error)))


def to_keys(name: object, values: NDArray[Any], nulls: NDArray[np.bool_]) -> Keys:
    if nulls.any():
        raise InputError(
            f"the key column {name!r} is null at row {nulls.argmax()}; every row needs a key"
        )
    types = set(map(type, values)) if values.dtype == object else {values.dtype.type}
    if all(issubclass(kind, str) for kind in types):
        try:
            return Keys(str(name), np.fromiter((k.encode() for k in values), object, len(values)))
        except UnicodeEncodeError as error:
            raise InputError(f"the key {error.object!r} is not valid Unicode") from None
    if len(values) == 0:  # pandas makes an empty column float64.
        return Keys(str(name), np.empty(0, "<i8"))
    only_integral = all(issubclass(kind, numbers.Integral) for kind in types)
    if only_integral and types.isdisjoint((bool, np.timedelta64)):
        return Keys(str(name), to_column(values, repr(name)).values.astype("<i8", copy=False))
    found = " and ".join(sorted(kind.__name__ for kind in types))
    raise InputError(f"the key column {name!r} holds {found}; keys must be integers or strings")
