"""Checked local data, ready to be read a block of rows at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alchemist._errors import InputError
from alchemist._local.column import Column, first_true, place
from alchemist._local.keys import Keys


@dataclass(frozen=True)
class Source:
    """Columns side by side, of which `kept` lists the rows to send, if not all."""

    columns: Sequence[Column]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    keys: Keys | None
    kept: NDArray[np.intp] | None

    @property
    def nbytes(self) -> int:
        """Those of its values on the wire."""
        return math.prod(self.shape) * self.dtype.itemsize

    def block(self, start: int, stop: int) -> NDArray[Any]:
        """Rows `start` to `stop`, in any type and order, and without a copy where possible."""
        rows = slice(start, stop) if self.kept is None else self.kept[start:stop]
        parts = [self._rows_of(column, rows) for column in self.columns]
        if len(parts) == 1:
            return parts[0]
        # Filling column by column and transposing once is kinder to the cache than strided writes.
        block = np.empty((stop - start, self.shape[1]), self.dtype, order="F")
        if parts:
            np.concatenate([p[:, None] if p.ndim == 1 else p for p in parts], axis=1, out=block)
        return block

    def _rows_of(self, column: Column, rows: slice | NDArray[np.intp]) -> NDArray[Any]:
        values = np.atleast_1d(column.values)[rows]
        if column.nulls is not None and self.kept is None:
            values = values.astype(self.dtype)
            values[np.atleast_1d(column.nulls)[rows]] = np.nan
        return values


@dataclass(frozen=True)
class Selection:
    """The columns of one array, and its shape before any row is dropped."""

    columns: Sequence[Column]
    shape: tuple[int, ...]


def make_sources(selections: Sequence[Selection], keys: Keys | None, nulls: str) -> list[Source]:
    """Applies the rule for nulls to arrays that have the same rows, and keeps them so."""
    masks = [c.nulls for s in selections for c in s.columns if c.nulls is not None]
    kept = None
    if masks and nulls == "error":
        raise InputError(
            f'there is a null at {_first_null(selections)}; pass nulls="nan" to send nulls as NaN, '
            'or nulls="drop" to leave their rows out'
        )
    if masks and nulls == "drop":
        if not selections[0].shape:
            raise InputError('a single null has no row to drop; pass nulls="nan"')
        dropped = np.zeros(selections[0].shape[0], bool)
        for mask in masks:
            dropped |= mask.any(axis=tuple(range(1, mask.ndim)))
        kept = np.flatnonzero(~dropped)
        keys = keys and keys.take(kept)
    return [
        Source(
            selection.columns,
            selection.shape if kept is None else (len(kept), *selection.shape[1:]),
            _common_dtype(selection.columns, with_nan=kept is None),
            keys,
            kept,
        )
        for selection in selections
    ]


def _common_dtype(columns: Sequence[Column], *, with_nan: bool) -> np.dtype[Any]:
    float64 = np.dtype(np.float64)
    dtypes = {
        float64 if with_nan and c.nulls is not None and c.dtype.kind != "f" else c.dtype
        for c in columns
    }
    return dtypes.pop() if len(dtypes) == 1 else float64


def _first_null(selections: Sequence[Selection]) -> str:
    found = []
    for selection in selections:
        offset = 0
        for column in selection.columns:
            if column.nulls is not None:
                index = first_true(column.nulls)
                label = repr(column.names[index[1]]) if column.names else column.label
                if len(selection.shape) == 2:
                    index = (index[0], offset + sum(index[1:]))
                found.append((index, f" ({label})" if label else ""))
            offset += math.prod(column.values.shape[1:])
    index, label = min(found)
    return place(index) + label
