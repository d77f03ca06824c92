"""Checks batches and turns them into numbers, a block at a time."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from alchemist._local.column import Column
from alchemist._local.keys import Keys, to_keys
from alchemist._local.source import Source
from alchemist._local.sparse import SparseSource
from alchemist._spark.arrow import cells
from alchemist._spark.arrow.send_plan import Plan, Report, Target, unequal
from alchemist._transfer.upload import BLOCK_BYTES


class StopError(Exception):
    """The report says why the task goes no further."""


class Reader:
    """Reads one partition, and notes in `report` what it finds."""

    def __init__(self, plan: Plan, report: Report) -> None:
        self._plan = plan
        self._report = report
        self._widths = dict(plan.widths)
        report.sparse = [0] * len(plan.targets)

    def read(self, batch: Any) -> Iterator[list[Source | SparseSource]]:
        """For each block with rows to send, a source for each array."""
        uneven = self._measure(batch)
        good = uneven[0] if uneven else len(batch)
        sparse_rows, compressed, sizes = self._weigh(batch.slice(0, good))
        offsets, start = np.concatenate([[0], sizes.cumsum()]), 0
        while start < good:
            stop = max(
                int(offsets.searchsorted(offsets[start] + BLOCK_BYTES, "right")) - 1, start + 1
            )
            sources, kept = self._sources(batch.slice(start, stop - start), compressed)
            self._report.rows += stop - start
            for target, rows in enumerate(sparse_rows):
                flags = rows[start:stop]
                self._report.sparse[target] += int((flags if kept is None else flags[kept]).sum())
            if count := sources[0].shape[0]:
                self._report.kept += count
                yield sources
            start = stop
        if uneven:
            self._refuse(batch.slice(good), 0, uneven[1])

    def _weigh(self, batch: Any) -> tuple[list[NDArray[Any]], list[bool], NDArray[Any]]:
        """Each target's sparse rows, whether its blocks go compressed, and each row's bytes."""
        plan, sparse_rows, compressed = self._plan, [], []
        entries = {column: cells.sparse_entries(batch.column(column)) for column in plan.sequences}
        values = np.zeros(len(batch), np.int64)
        for target in plan.targets:
            width = math.prod(target.row_shape(self._widths))
            covered, stored, absent = np.zeros((3, len(batch)), np.int64)
            for column in filter(entries.__contains__, target.columns):
                covered += (entries[column] >= 0) * self._widths.get(column, 1)
                stored += np.maximum(entries[column], 0)
                if plan.nulls != "nan":
                    absent += np.asarray(batch.column(column).is_null()) * self._widths.get(
                        column, 1
                    )
            sparse_rows.append(2 * covered > width)
            compressed.append(
                bool(plan.sparse or 2 * (covered + absent).sum() > width * len(batch))
            )
            values += width - covered - absent + stored + 1 if compressed[-1] else width
        return sparse_rows, compressed, 8 * np.maximum(values, 1)

    def _measure(self, batch: Any) -> tuple[int, str] | None:
        """Learns the columns' widths, and finds the first row that has another."""
        uneven = []
        for column in self._plan.sequences:
            lengths = cells.lengths(batch.column(column))
            present = lengths >= 0
            if column not in self._widths and present.any():
                first = int(present.argmax())
                self._widths[column] = int(lengths[first])
                place = self._place(batch, first)
                self._report.widths.append((column, self._widths[column], place))
            if column in self._widths:
                if (wrong := present & (lengths != self._widths[column])).any():
                    row, name = int(wrong.argmax()), self._plan.names[column]
                    uneven.append((row, unequal(name, lengths[row], self._widths[column])))
            elif len(batch) and self._plan.nulls == "nan":
                self._report.unmeasured = column
                raise StopError
        return min(uneven, default=None)

    def _sources(
        self, block: Any, compressed: Sequence[bool]
    ) -> tuple[list[Source | SparseSource], NDArray[np.intp] | None]:
        """A source for each target, and the rows that they keep, if not all."""
        plan = self._plan
        columns = [self._column(block, position) for position in range(len(plan.names))]
        nulls = [self._null_rows(block, position, c) for position, c in enumerate(columns)]
        faults = []
        if plan.key is not None and block.columns[-1].null_count:
            row = int(np.asarray(block.columns[-1].is_null()).argmax())
            faults.append(
                (row, f"has a null key in column {plan.key!r}; every row needs a key of its own")
            )
        if plan.nulls == "error":
            faults += [
                (int(rows.argmax()), _has_null(plan.names[i], block.column(i)[rows.argmax()]))
                for i, rows in enumerate(nulls)
                if rows.any()
            ]
        if faults:
            self._refuse(block, *min(faults, key=lambda fault: fault[0]))

        keys, kept = None, None
        if plan.key is not None:
            keys = to_keys(plan.key, np.asarray(block.columns[-1]), np.zeros(len(block), bool))
        if plan.nulls == "drop" and np.any(nulls):
            kept = np.flatnonzero(~np.any(nulls, axis=0))
            keys = keys and keys.take(kept)
        count = len(block) if kept is None else len(kept)
        sources: list[Source | SparseSource] = []
        for target, is_compressed in zip(plan.targets, compressed, strict=True):
            parts = [columns[position] for position in target.columns]
            shape = (count, *target.row_shape(self._widths))
            if is_compressed:
                sources.append(self._compressed(target, parts, shape, keys, kept))
            else:
                dense = [p.column() if isinstance(p, cells.Vectors) else p for p in parts]
                sources.append(Source(dense, shape, target.dtype, keys, kept))
        return sources, kept

    def _compressed(
        self,
        target: Target,
        parts: Sequence[Column | cells.Vectors],
        shape: tuple[int, ...],
        keys: Keys | None,
        kept: NDArray[np.intp] | None,
    ) -> SparseSource:
        count, origin = shape[0], 0
        found: list[cells.Entries] = [
            (np.empty(0, np.intp), np.empty(0, np.int64), np.empty(0, target.dtype))
        ]
        for position, part in zip(target.columns, parts, strict=True):
            width = self._widths.get(position, 1)
            if isinstance(part, cells.Vectors):
                entries = part.entries(kept)
            else:
                dense = Source([part], (count, width), target.dtype, None, kept).block(0, count)
                entries = [cells.nonzeros(dense.reshape(count, width), np.arange(count))]
            found += [
                (rows, columns + np.int64(origin), values) for rows, columns, values in entries
            ]
            origin += width
        rows, columns, values = map(np.concatenate, zip(*found, strict=True))
        return SparseSource.of_entries(shape, target.dtype, rows, columns, values, keys)

    def _column(self, block: Any, position: int) -> Column | cells.Vectors:
        width = self._widths.get(position, 1) if position in self._plan.sequences else None
        try:
            return cells.read(block.column(position), width)
        except cells.BadVectorError as error:
            self._refuse(block, error.row, error.problem.format(repr(self._plan.names[position])))

    @staticmethod
    def _null_rows(block: Any, position: int, column: Column | cells.Vectors) -> NDArray[np.bool_]:
        rows: NDArray[np.bool_] = np.asarray(block.column(position).is_null())
        if isinstance(column, cells.Vectors) or column.nulls is None:
            return rows
        rows = rows | column.nulls.reshape(len(rows), -1).any(1)
        return rows

    def _place(self, batch: Any, row: int) -> tuple[int, object]:
        key = None if self._plan.key is None else batch.columns[-1][row].as_py()
        return self._report.rows + row, key

    def _refuse(self, batch: Any, row: int, problem: str) -> NoReturn:
        self._report.fault = (self._place(batch, row), problem)
        raise StopError


def _has_null(name: str, cell: Any) -> str:
    element = f", at element {cell.as_py().index(None)}" if cell.is_valid else ""
    return (
        f"has a null in column {name!r}{element}; fill or drop nulls in Spark, or give send "
        'nulls="nan" to make them NaN, or nulls="drop" to leave their rows out'
    )
