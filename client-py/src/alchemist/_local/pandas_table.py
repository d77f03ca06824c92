"""Reads pandas tables. What pandas counts as missing, NaN included, is a null."""

import dataclasses
import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alchemist._errors import InputError
from alchemist._local.column import Column, is_sequence, ragged, to_column
from alchemist._local.keys import Keys, to_keys
from alchemist._local.table import Table

# pandas takes about 100 µs to give a column, so this many of one type are taken as one block.
_BLOCK_COLUMNS = 256


class PandasTable(Table):
    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__(list(frame.columns), len(frame))
        self._frame = frame

    def column(self, position: int) -> Column:
        return series_to_column(self._frame.iloc[:, position], repr(self.names[position]))

    def columns(self, positions: Sequence[int]) -> list[Column]:
        dtypes = self._frame.dtypes.tolist()
        columns = []
        for dtype, group in itertools.groupby(positions, dtypes.__getitem__):
            run = list(group)
            # uint64 has a check of its own, which names the column.
            is_plain = isinstance(dtype, np.dtype) and dtype.char in "?bhilqBHIefd"
            if is_plain and len(run) >= _BLOCK_COLUMNS:
                columns.append(self._block(run))
            else:
                columns += super().columns(run)
        return columns

    def _block(self, positions: list[int]) -> Column:
        values = self._frame.iloc[:, positions].to_numpy()
        column = to_column(values, nulls=np.isnan(values) if values.dtype.kind == "f" else None)
        return dataclasses.replace(column, names=[self.names[i] for i in positions])

    def keys_at(self, position: int) -> Keys:
        return _keys(self.names[position], self._frame.iloc[:, position])

    def keys(self, name: Hashable) -> Keys:
        # `Array.to_pandas` puts the keys in the index, so they may come back from there.
        index = self._frame.index
        if not self.has(name) and name in index.names:
            return _keys(name, pd.Series(index.get_level_values(index.names.index(name))))
        return super().keys(name)


def series_to_column(series: "pd.Series[Any]", label: str = "") -> Column:
    if isinstance(series.dtype, pd.ArrowDtype):
        import pyarrow

        from alchemist._local.arrow_table import arrow_to_column

        return arrow_to_column(pyarrow.array(series), label)
    nulls = series.isna().to_numpy()
    if isinstance(series.dtype, pd.CategoricalDtype) and nulls.any() and not nulls.all():
        series = series.fillna(series.dropna().iloc[0])  # A null would make floats of integers.
    if numpy_dtype := getattr(series.dtype, "numpy_dtype", None):  # Int64, boolean and the like.
        return to_column(series.to_numpy(numpy_dtype, na_value=numpy_dtype.type(0)), label, nulls)
    values = series.to_numpy()
    if values.dtype == object and not nulls.all() and is_sequence(values[nulls.argmin()]):
        return _stack(values, nulls, label)
    return to_column(values, label, nulls)


def _stack(cells: NDArray[Any], nulls: NDArray[np.bool_], label: str) -> Column:
    """A column whose cells are lists or arrays."""
    what = f"column {label}" if label else "the data"
    model = cells[nulls.argmin()]
    # A null cell stands in as a copy of a real one, which keeps the type and the row numbers.
    rows = [model if null else cell for cell, null in zip(cells, nulls, strict=True)]
    for row, cell in enumerate(rows):
        if is_sequence(cell) and len(cell) != len(model):
            raise ragged(f"row {row}", len(cell), len(model), what)
    column = to_column(rows, label)
    if column.values.ndim != 2:
        raise InputError(
            f"the cells of {what} have {column.values.ndim - 1} dimensions; flatten them"
        )
    missing = np.broadcast_to(nulls[:, None], column.values.shape)
    return to_column(
        column.values, label, missing if column.nulls is None else missing | column.nulls
    )


def _keys(name: Hashable, series: "pd.Series[Any]") -> Keys:
    return to_keys(name, series.to_numpy(), series.isna().to_numpy())
