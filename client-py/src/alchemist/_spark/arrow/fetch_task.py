"""The task that reads a range of an array's stored rows from the workers, as Arrow batches."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from alchemist._local.sparse import wire_types
from alchemist._spark.arrow.location import Location
from alchemist._spark.arrow.remote import RemoteContext
from alchemist._transfer.download import read_part, read_strings
from alchemist._transfer.upload import BLOCK_BYTES
from alchemist._wire.description import Description, as_matrix
from alchemist._wire.link import Json, Link

_INT64 = np.dtype("<i8")
# Bounds a batch of narrow rows, whose keys may outweigh their values.
_BATCH_ROWS = 1 << 16


@dataclass(frozen=True)
class Plan:
    """The rows are shared evenly among `parts` tasks. `schema` is Arrow's, for a batch."""

    context: RemoteContext
    array: Description
    parts: int
    schema: Any
    label: str | None


def has_sparse_rows(array: Description) -> bool:
    return array.entries is not None and len(array.shape) == 2


def size_in_spark(array: Description) -> int:
    """About how many bytes the stored rows take."""
    if has_sparse_rows(array):
        return 8 * array.stored_rows + 12 * (array.entries or 0)
    return 8 * array.stored_rows * (as_matrix(array.shape)[1] + 1)


def fetch(plan: Plan, batches: Iterable[Any]) -> Iterator[Any]:
    """`batches` holds the numbers of the parts to read."""
    array = plan.array
    step = min(_BATCH_ROWS, max(1, BLOCK_BYTES * array.stored_rows // max(1, size_in_spark(array))))
    with contextlib.closing(Location(plan.context, array.id, plan.label)) as location:
        for part in (part for batch in batches for part in batch.column(0).to_pylist()):
            start, stop = (array.stored_rows * i // plan.parts for i in (part, part + 1))
            while start < stop:
                # No link waits on Spark, which may read slowly.
                count, fetched = location.get(range(start, stop)[:step], partial(_get, plan))
                start += count
                yield from fetched


def _get(plan: Plan, link: Link, handle: int, rows: range) -> list[Any]:
    array = plan.array
    parts = {"values": True, "indices": array.keys is None, "keys": array.keys is not None}
    get = {"op": "get", "handle": handle, "start": rows.start, "count": len(rows)}
    link.send(get | parts | {"sparse": has_sparse_rows(array)})
    batches: list[Any] = []
    left = len(rows)

    def is_last(frame: Json) -> bool:
        return bool(frame["rows"] == left)

    while left:
        frame = link.receive(last=is_last)
        count, (label_type, value_type) = frame["rows"], plan.schema.types
        column = _read_values(link, frame, array, value_type)
        strings = array.keys is not None and array.keys["type"] == "string"
        labels = read_strings(link, count) if strings else read_part(link, (count,), _INT64)
        columns = [pa.array(labels, label_type), column.cast(value_type)]
        batches.append(pa.RecordBatch.from_arrays(columns, schema=plan.schema))
        left -= count
    return batches


def _read_values(link: Link, frame: Json, array: Description, kind: Any) -> Any:
    """Numbers, or vectors as the struct in which Spark keeps them."""
    rows, columns = frame["rows"], as_matrix(array.shape)[1]
    value_type, column_type, _ = wire_types(array.dtype, columns)
    if len(array.shape) == 1:
        return pa.array(read_part(link, (rows,), value_type))
    _, size_field, indices_field, values_field = kind
    if is_sparse := has_sparse_rows(array):
        values = read_part(link, (frame["entries"],), value_type)
        places = read_part(link, (frame["entries"],), column_type)
        offsets = pa.array(np.append(0, read_part(link, (rows,), _INT64)), pa.int32())
        sizes = pa.array(np.full(rows, columns, np.int32))
        indices = pa.ListArray.from_arrays(offsets, pa.array(places), indices_field.type)
    else:
        values = read_part(link, (rows * columns,), value_type)
        offsets = pa.array(np.arange(rows + 1) * columns, pa.int32())
        sizes, indices = pa.nulls(rows, size_field.type), pa.nulls(rows, indices_field.type)
    flat = pa.array(values.astype(np.float64, copy=False))
    lists = pa.ListArray.from_arrays(offsets, flat, values_field.type)
    kinds = pa.array(np.full(rows, not is_sparse, np.int8))
    return pa.StructArray.from_arrays([kinds, sizes, indices, lists], fields=list(kind))
