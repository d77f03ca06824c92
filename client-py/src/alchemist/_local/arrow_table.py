"""Reads Arrow tables. NaN is a value there, distinct from a null."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alchemist._errors import InputError
from alchemist._local.column import Column, ragged, to_column
from alchemist._local.keys import Keys, to_keys
from alchemist._local.table import Table

_LISTS = (
    pa.ListType,
    pa.LargeListType,
    pa.FixedSizeListType,
    pa.ListViewType,
    pa.LargeListViewType,
)


class ArrowTable(Table):
    def __init__(self, table: pa.Table) -> None:
        # pandas stores its index as columns, unless it is a range.
        index = (table.schema.pandas_metadata or {}).get("index_columns", ())
        labels = [name for name in index if isinstance(name, str)]
        super().__init__(table.column_names, table.num_rows, labels)
        self._table = table

    def column(self, position: int) -> Column:
        return arrow_to_column(self._table.column(position), repr(self.names[position]))

    def keys_at(self, position: int) -> Keys:
        array = _plain(self._table.column(position))
        return to_keys(self.names[position], _to_numpy(array), _to_numpy(array.is_null()))


def arrow_to_column(array: pa.Array | pa.ChunkedArray, label: str = "") -> Column:
    what = f"column {label}" if label else "the data"
    if isinstance(array.type, pa.FixedShapeTensorType) and array.type.permutation:
        # Its cells are stored with their axes in another order.
        stored = arrow_to_column(_plain(array), label)
        order = np.arange(stored.values.shape[1]).reshape(array.type.shape)
        order = order.transpose(array.type.permutation).ravel()
        moved_nulls = None if stored.nulls is None else stored.nulls[:, order]
        return to_column(stored.values[:, order], label, moved_nulls)
    array = _plain(array)
    if not isinstance(array.type, _LISTS):
        values, nulls = _numbers(array, what)
        return to_column(values, label, nulls)

    present = _to_numpy(array.is_valid())
    lengths = _to_numpy(pc.list_value_length(array).fill_null(0))
    width = int(lengths[present.argmax()]) if present.any() else getattr(array.type, "list_size", 0)
    if (uneven := present & (lengths != width)).any():
        raise ragged(f"row {uneven.argmax()}", lengths[uneven.argmax()], width, what)
    if len(array) and not present.any() and not width:
        raise InputError(f"every cell of {what} is null, so its width is unknown; leave it out")
    values, nulls = _numbers(_plain(pc.list_flatten(array)), what)
    shape = (int(present.sum()), width)
    if present.all():
        return to_column(
            values.reshape(shape), label, None if nulls is None else nulls.reshape(shape)
        )
    all_values = np.zeros((len(array), width), values.dtype)
    all_values[present] = values.reshape(shape)
    all_nulls = np.ones(all_values.shape, bool)
    all_nulls[present] = False if nulls is None else nulls.reshape(shape)
    return to_column(all_values, label, all_nulls)


def _plain(array: Any) -> Any:
    """The same values, with no dictionary, run-end or tensor encoding."""
    if isinstance(array.type, pa.FixedShapeTensorType):
        return array.cast(array.type.storage_type)
    if pa.types.is_dictionary(array.type):
        return array.cast(array.type.value_type)
    if pa.types.is_run_end_encoded(array.type):
        return pc.run_end_decode(array)
    return array


def _numbers(array: Any, what: str) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    kind = array.type
    if pa.types.is_decimal(kind):
        # Arrow's direct cast can miss the nearest double; its parser of text does not.
        array = array.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_null(kind):
        array = array.cast(pa.float64())
    elif pa.types.is_float16(kind):
        array = array.cast(pa.float32())
    elif not (pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        raise InputError(f"{what} holds {kind}, not numbers; convert it or leave it out")
    if array.null_count == 0:
        return _to_numpy(array), None
    return _to_numpy(array.fill_null(pa.scalar(0).cast(array.type))), _to_numpy(array.is_null())


def _to_numpy(array: Any) -> NDArray[Any]:
    values: NDArray[Any] = array.to_numpy(zero_copy_only=False)
    return values
