"""Presents an RDD of Python's vectors to the JVM, with no job."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from pyspark.mllib.common import callMLlibFunc
from pyspark.mllib.linalg import DenseVector, SparseVector, Vector, VectorUDT
from pyspark.sql import SparkSession
from pyspark.sql.types import StructField, StructType

from alchemist._errors import InputError

_BAD_ROW = re.compile(
    r"^ValueError: Alchemist cannot send row (\d+) of partition (\d+): it (.*)$", re.MULTILINE
)


def as_row_matrix(rdd: Any) -> Any:
    """The JVM's `RowMatrix`."""
    return callMLlibFunc("createRowMatrix", _vectors(rdd, "error"), 0, 0)


def as_frame(rdd: Any, nulls: str) -> Any:
    """Slower than a `RowMatrix`, but it has a rule for null rows."""
    schema = StructType([StructField("vector", VectorUDT())])
    rows = _vectors(rdd, nulls).map(lambda vector: (vector,))
    return SparkSession.builder.getOrCreate().createDataFrame(rows, schema, verifySchema=False)


@contextlib.contextmanager
def naming_bad_rows(rdd: Any) -> Iterator[None]:
    """The executors may lack our exception classes, so a bad row comes back as text.

    A task knows only its own partition, so the rows before it are counted then.
    """
    try:
        yield
    except Exception as error:
        if found := _BAD_ROW.search(str(error)):
            offset, partition = int(found[1]), int(found[2])
            row = offset + _count(rdd, partition)
            raise InputError(f"row {row} (partition {partition}) {found[3]}") from None
        raise


def _count(rdd: Any, partitions: int) -> int:
    if partitions == 0:
        return 0
    return sum(rdd.context.runJob(rdd, lambda rows: [sum(1 for _ in rows)], range(partitions)))


def _vectors(rdd: Any, nulls: str) -> Any:
    # These functions are nested so that they are pickled whole. They must use nothing of ours.
    def convert(row: Any) -> Vector | None:
        if row is None or isinstance(row, Vector):
            return row
        if type(row).__module__ == "pyspark.ml.linalg" and hasattr(row, "indices"):
            return SparseVector(row.size, row.indices, row.values)
        if hasattr(row, "tocoo") and row.shape[:-1] in ((), (1,)):
            entries = row.tocoo()
            if entries.dtype.kind not in "biuf":
                raise ValueError(f"is of type {entries.dtype}, not real numbers")
            indices, places = np.unique(entries.col, return_inverse=True)
            return SparseVector(row.shape[-1], indices, np.bincount(places, entries.data))
        values = np.asanyarray(row.toArray() if hasattr(row, "toArray") else row)
        if values.ndim != 1:
            raise ValueError(f"is a {type(row).__name__} of shape {values.shape}, not a vector")
        if values.dtype.kind not in "biufO":
            raise ValueError(f"is of type {values.dtype}, not real numbers")
        if values.dtype == object or np.ma.isMaskedArray(values):
            cells = values.tolist()
            if None in cells and nulls == "drop":
                return None
            if None in cells and nulls == "error":
                raise ValueError(
                    f'has a null in column {cells.index(None)}; pass nulls="nan" to send nulls '
                    'as NaN, or nulls="drop" to leave their rows out'
                )
            # Unlike float(), this refuses text.
            values = np.array([np.nan if cell is None else float(+cell) for cell in cells])
        return DenseVector(values.astype(np.float64, copy=False))

    def convert_all(partition: int, rows: Iterable[Any]) -> Iterator[Vector | None]:
        for offset, row in enumerate(rows):
            try:
                vector = convert(row)
            except (TypeError, ValueError, OverflowError) as error:
                cause = str(error)
                if not cause.startswith(("is ", "has ")):
                    cause = f"is not a vector of numbers ({cause})"
                raise ValueError(
                    f"Alchemist cannot send row {offset} of partition {partition}: it {cause}"
                ) from None
            yield vector

    return rdd.mapPartitionsWithIndex(convert_all)
