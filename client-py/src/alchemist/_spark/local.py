"""PySpark's local sparse matrices and vectors, which need neither a job nor SciPy."""

from typing import Any

import numpy as np

from alchemist._errors import InputError
from alchemist._loaded import is_instance
from alchemist._local.sparse import SparseSource

_MODULES = ("pyspark.ml.linalg", "pyspark.mllib.linalg")


def is_sparse(data: object) -> bool:
    return any(is_instance(data, module, "SparseMatrix", "SparseVector") for module in _MODULES)


def to_source(data: Any) -> SparseSource:
    shape: tuple[int, ...]
    if hasattr(data, "indices"):
        shape, rows, columns = (data.size,), data.indices, np.zeros_like(data.indices)
    else:
        shape, counts = (data.numRows, data.numCols), np.diff(data.colPtrs)
        if (counts < 0).any() or counts.sum() != len(data.values):
            raise InputError(
                "a sparse matrix has colPtrs that do not ascend from 0; build it again"
            )
        rows, columns = data.rowIndices, np.arange(len(counts)).repeat(counts)
        if data.isTransposed:
            rows, columns = columns, rows
    for axis, places, size in zip(("row", "column"), (rows, columns), shape, strict=False):
        if (outside := (places < 0) | (places >= size)).any():
            raise InputError(
                f"a sparse matrix has an entry in {axis} {places[outside.argmax()]}, "
                f"but {size} {axis}s; build it again"
            )
    return SparseSource.of_entries(shape, np.dtype(np.float64), rows, columns, data.values, None)
