"""What to take from a DataFrame, checked against its schema before any job runs."""

import dataclasses
import uuid
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from alchemist._errors import InputError
from alchemist._local.table import Header, entries

# Gives an id for an array, which is freed if the send fails.
NewId = Callable[[], str]

_STORED_AS = {
    **dict.fromkeys(["double", "decimal", "void", "null", "vector"], "float64"),
    **dict.fromkeys(["byte", "short", "integer", "long"], "int64"),
    "float": "float32",
    "boolean": "bool",
}
_STRINGS = ("string", "varchar", "char")


@dataclass(frozen=True)
class Wanted:
    """One array: its columns as the schema spells them, or None for all but the key."""

    columns: Sequence[str] | None = None
    bare: bool = False


@dataclass(frozen=True)
class Request:
    arrays: Sequence[Wanted]
    key: str | None
    nulls: str
    sparse: bool | None
    # Names the pass over the rows. It stays the same when they are sent again.
    order: str = dataclasses.field(default_factory=lambda: str(uuid.uuid4()))


class Schema(Header):
    """The columns of a DataFrame. As in Spark, a name's case counts only if the session says so."""

    def __init__(self, frame: Any) -> None:
        self.fields = frame.schema.fields
        self._spark = frame.sparkSession
        super().__init__([field.name for field in self.fields])

    def position(self, name: object) -> int:
        if isinstance(name, str) and not self.has(name):
            alike = [field.name for field in self.fields if field.name.lower() == name.lower()]
            if len(alike) == 1 and self._spark.conf.get("spark.sql.caseSensitive") == "false":
                name = alike[0]
        return super().position(name)

    def request(self, columns: object, key: Hashable, nulls: str, sparse: bool | None) -> Request:
        key = None if key is None else self.fields[self.position(key)].name
        if key is not None:
            key_type(self.fields[self.position(key)])
        arrays = []
        for each in entries(columns):
            positions, bare = self.choose(each, key)
            for position in positions:
                element_type(self.fields[position])
            names = [self.fields[position].name for position in positions]
            arrays.append(Wanted(None if each is None else names, bare))
        return Request(arrays, key, nulls, sparse)


def kind_of(data_type: Any) -> str:
    """Spark's name for a type, with "vector" for both of its vector types."""
    name: str = data_type.typeName()
    return "vector" if name == "vectorudt" else name


def element_type(field: Any) -> np.dtype[Any]:
    """How the numbers of a column would be stored, were it sent alone."""
    kind = kind_of(field.dataType)
    if kind == "array" and kind_of(field.dataType.elementType) != "vector":
        kind = kind_of(field.dataType.elementType)
    if kind not in _STORED_AS:
        raise InputError(
            f"column {field.name!r} holds {field.dataType.simpleString()}, not numbers; "
            "convert it or leave it out"
        )
    return np.dtype(_STORED_AS[kind])


def key_type(field: Any) -> str:
    kind = kind_of(field.dataType)
    if kind not in _STRINGS and _STORED_AS.get(kind) != "int64":
        raise InputError(
            f"the key column {field.name!r} holds {field.dataType.simpleString()}; "
            "keys must be integers or strings"
        )
    return "string" if kind in _STRINGS else "int64"
