"""Reads Spark's number, array and vector columns from Arrow."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alchemist._local.arrow_table import arrow_to_column
from alchemist._local.column import Column, to_column

# In the struct that stands for a vector, the value of `type` for a dense one.
_DENSE = 1

# Their rows, columns and values.
Entries = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]


class BadVectorError(Exception):
    """A sparse vector contradicts itself. `problem` has a field for the name of its column."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row, self.problem = int(row), problem


def lengths(cells: Any) -> NDArray[np.int64]:
    """How many values each array or vector has, and -1 for a null."""
    if pa.types.is_struct(cells.type):
        kind, size, _, values = cells.flatten()
        counts = pc.if_else(pc.equal(kind, _DENSE), pc.list_value_length(values), size)
    else:
        counts = pc.list_value_length(cells)
    return np.asarray(counts.fill_null(-1), np.int64)


def sparse_entries(cells: Any) -> NDArray[np.int64]:
    """How many entries each sparse vector has, and -1 for any other cell."""
    if not pa.types.is_struct(cells.type):
        return np.full(len(cells), -1)
    kind, _, _, values = cells.flatten()
    counts = pc.if_else(pc.equal(kind, _DENSE), -1, pc.list_value_length(values))
    return np.asarray(counts.fill_null(-1), np.int64)


def read(cells: Any, width: int | None) -> "Column | Vectors":
    """A column of numbers if `width` is None, else of arrays or vectors that are null or of it."""
    if width is None:
        return arrow_to_column(cells)
    if pa.types.is_struct(cells.type):
        return Vectors(cells, width)
    if cells.null_count == len(cells):
        shape = (len(cells), width)
        return to_column(np.zeros(shape, bool), nulls=np.ones(shape, bool))
    return arrow_to_column(cells)


class Vectors:
    """Checked vectors. They take the room of their entries until they are asked for as a column."""

    def __init__(self, cells: Any, width: int) -> None:
        kind, _, indices, values = cells.flatten()
        dense = np.asarray(pc.equal(kind, _DENSE).fill_null(False))
        self._null = np.asarray(cells.is_null())
        self._dense_rows = np.flatnonzero(dense)
        stored = values if dense.all() else values.filter(dense)
        self._dense = np.asarray(stored.flatten()).reshape(dense.sum(), width)

        indices, values = indices.filter(~dense), values.filter(~dense)
        if (unequal := lengths(indices) != lengths(values)).any():
            problem = "has a sparse vector with unequal numbers of indices and values in column {}"
            raise BadVectorError(np.flatnonzero(~dense)[unequal.argmax()], problem)
        self._rows = np.repeat(np.flatnonzero(~dense), np.maximum(lengths(indices), 0))
        self._columns, self._values = np.asarray(indices.flatten()), np.asarray(values.flatten())
        if (outside := (self._columns < 0) | (self._columns >= width)).any():
            entry = outside.argmax()
            place = f"has an entry at {self._columns[entry]} in column {{}}"
            raise BadVectorError(self._rows[entry], f"{place}, whose vectors have size {width}")

    def column(self) -> Column:
        if len(self._dense) == len(self._null):
            return to_column(self._dense)
        matrix = np.zeros((len(self._null), self._dense.shape[1]))
        matrix[self._dense_rows] = self._dense
        np.add.at(matrix, (self._rows, self._columns), self._values)  # Repeated entries add up.
        return to_column(matrix, nulls=np.broadcast_to(self._null[:, None], matrix.shape))

    def entries(self, kept: NDArray[np.intp] | None) -> list[Entries]:
        """Those of the `kept` rows, numbered afresh. If all rows are, a null is NaN throughout."""
        parts = [(self._rows, self._columns, self._values), nonzeros(self._dense, self._dense_rows)]
        if kept is None:
            nulls = np.flatnonzero(self._null)
            return [*parts, nonzeros(np.full((len(nulls), self._dense.shape[1]), np.nan), nulls)]
        numbers = np.full(len(self._null), -1)
        numbers[kept] = np.arange(len(kept))
        chosen = []
        for rows, columns, values in parts:
            stays = numbers[rows] >= 0
            chosen.append((numbers[rows[stays]], columns[stays], values[stays]))
        return chosen


def nonzeros(matrix: NDArray[Any], numbers: NDArray[np.intp]) -> Entries:
    """`numbers` has one for each row of `matrix`."""
    rows, columns = matrix.nonzero()
    return numbers[rows], columns, matrix[rows, columns]
