"""Chooses the columns and the key of a table, whichever library made it."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set

from alchemist._errors import InputError
from alchemist._local.column import Column
from alchemist._local.keys import Keys
from alchemist._local.source import Selection

_NAMES_IN_A_MESSAGE = 20


class Header:
    """The names of a table's columns, which may repeat. `labels` hold its index, and not data."""

    def __init__(self, names: Sequence[Hashable], labels: Iterable[Hashable] = ()) -> None:
        self.names = names
        self._labels = set(labels)
        self._positions: defaultdict[Hashable, list[int]] = defaultdict(list)
        for position, name in enumerate(names):
            self._positions[name].append(position)

    def choose(self, columns: object, key: Hashable) -> tuple[list[int], bool]:
        """The positions of `columns`, and whether it is a bare name. None is all but `key`."""
        if columns is None:
            left_out = self._labels if key is None else {key, *self._labels}
            return [i for i, name in enumerate(self.names) if name not in left_out], False
        if self.has(columns) or isinstance(columns, str) or not isinstance(columns, Iterable):
            return [self.position(columns)], True
        if isinstance(columns, Set | Mapping):
            raise InputError(f"columns must be a name or a list of names, not {columns!r}")
        return [self.position(name) for name in columns], False

    def has(self, name: object) -> bool:
        try:
            return name in self._positions
        except TypeError:
            return False

    def position(self, name: object) -> int:
        if not self.has(name):
            listed = ", ".join(map(repr, self.names[:_NAMES_IN_A_MESSAGE]))
            more = ", …" if len(self.names) > _NAMES_IN_A_MESSAGE else ""
            raise InputError(f"there is no column {name!r}; the table has {listed or 'none'}{more}")
        first, *others = self._positions[name]
        if others:
            raise InputError(f"{len(others) + 1} columns are named {name!r}; rename all but one")
        return first


class Table(Header, ABC):
    """Named columns of equal length."""

    def __init__(
        self, names: Sequence[Hashable], rows: int, labels: Iterable[Hashable] = ()
    ) -> None:
        super().__init__(names, labels)
        self.rows = rows

    @abstractmethod
    def column(self, position: int) -> Column:
        """A column of numbers, with one dimension, or of arrays, with two."""

    @abstractmethod
    def keys_at(self, position: int) -> Keys: ...

    def columns(self, positions: Sequence[int]) -> list[Column]:
        """What to lay side by side for the columns at `positions`."""
        return [self.column(position) for position in positions]

    def keys(self, name: Hashable) -> Keys:
        return self.keys_at(self.position(name))

    def select(self, columns: object, key: Hashable) -> Selection:
        """The array that `columns` describes."""
        positions, bare = self.choose(columns, key)
        chosen = self.columns(positions)
        if bare:
            return Selection(chosen, chosen[0].values.shape)
        return Selection(chosen, (self.rows, sum(math.prod(c.values.shape[1:]) for c in chosen)))


def entries(columns: object) -> list[object]:
    """The `columns` of each array that a send is to make."""
    wanted = list(columns.values()) if isinstance(columns, Mapping) else [columns]
    if not wanted:
        raise InputError("columns is an empty dict; give it an entry for each array")
    return wanted
