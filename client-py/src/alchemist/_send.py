"""Recognises what a user sends, and makes arrays of it."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from alchemist._control.session import Lease, Session
from alchemist._errors import AlchemistError, InputError
from alchemist._handle.array import Array
from alchemist._history.graph import Step
from alchemist._loaded import is_instance
from alchemist._local.column import Column, holds, to_column
from alchemist._local.source import Selection, Source, make_sources
from alchemist._local.sparse import SparseSource
from alchemist._local.table import Table, entries
from alchemist._recovery import Recovery
from alchemist._size import in_lengths
from alchemist._spark import local
from alchemist._spark import sources as spark
from alchemist._transfer.upload import upload
from alchemist._wire.description import Description

_NULLS = ("error", "nan", "drop")


def send(
    recovery: Recovery,
    data: object,
    columns: object = None,
    key: Hashable = None,
    nulls: str = "error",
    sparse: bool | None = None,
) -> list[Array]:
    """One array for each entry of `columns` if it is a mapping, else one. All or none are made."""
    recovery.check_open()
    if not isinstance(nulls, str) or nulls not in _NULLS:
        raise InputError(f'nulls must be "error", "nan" or "drop", not {nulls!r}')
    if isinstance(data, list | tuple) and holds(data, Array):
        raise InputError(
            "the list holds arrays that are on the server; join them with alchemist.array.asarray"
        )
    columns = _lasting(columns)
    if spark.is_distributed(data):
        return Array._make(recovery, _SparkSend(spark.Source(data, columns, key, nulls, sparse)))
    return Array._make(recovery, _LocalSend(_lasting_data(data), columns, key, nulls, sparse))


class _LocalSend(Step):
    """It keeps the user's own object, since a copy would double the client's memory."""

    def __init__(
        self, data: object, columns: object, key: Hashable, nulls: str, sparse: bool | None
    ) -> None:
        self._data, self._choice, self._sparse = data, (columns, key, nulls), sparse

    def __str__(self) -> str:
        return f"sending the {type(self._data).__name__}"

    @property
    def owner(self) -> int:
        return id(_memory_of(self._data))

    def run(self, session: Session, inputs: Sequence[Description]) -> list[Lease]:
        try:
            sources = _sources(self._data, *self._choice)
        except Exception as error:
            if not self.made or isinstance(error, AlchemistError | MemoryError):
                raise
            raise InputError(repr(error)) from None  # Such as a dataset whose file is now closed.
        self.weight = _weight(_memory_of(self._data), sources)
        leases: list[Lease] = []
        try:
            for source in sources:
                sparse = isinstance(source, SparseSource) if self._sparse is None else self._sparse
                leases.append(upload(session, source, sparse=sparse))
        except BaseException:
            leases.clear()
            raise
        return leases

    def changed(self) -> str:
        return (
            f"its source, the {type(self._data).__name__} that was sent as a "
            f"{in_lengths(self.made[0].shape)} array, has changed; send it again, and send a copy "
            "of data that you will change in place"
        )


class _SparkSend(Step):
    def __init__(self, source: spark.Source) -> None:
        self._source = source

    def __str__(self) -> str:
        return "sending Spark's data"

    def run(self, session: Session, inputs: Sequence[Description]) -> list[Lease]:
        return self._source.send(session, [str(array.checksum) for array in self.made] or None)

    def changed(self) -> str:
        return (
            f"its source, Spark's data that was sent as a {in_lengths(self.made[0].shape)} array, "
            f"has changed; {self._source.advice}"
        )


def _lasting(columns: object) -> object:
    """A choice of columns that can be read again, whatever the caller does with its own."""
    if isinstance(columns, Mapping):
        return {name: _lasting(each) for name, each in columns.items()}
    return list(columns) if isinstance(columns, list | Iterator) else columns


def _lasting_data(data: Any) -> object:
    return data.read_all() if is_instance(data, "pyarrow", "RecordBatchReader") else data


def _memory_of(data: object) -> object:
    """A view keeps all of its base alive."""
    return data.base if isinstance(data, np.ndarray) and isinstance(data.base, np.ndarray) else data


def _weight(data: object, sources: Sequence[Source | SparseSource]) -> int:
    """About how many bytes `data` takes."""
    if isinstance(sources[0], SparseSource):
        return sources[0].nbytes
    if isinstance(data, np.ndarray):
        return data.nbytes
    if isinstance(shape := getattr(data, "shape", None), tuple):  # A table, unsent columns too.
        return 8 * max(math.prod(shape), sum(math.prod(source.shape) for source in sources))
    return 32 * math.prod(sources[0].shape)  # A list holds a pointer and an object for each.


def _sources(
    data: object, columns: object, key: Hashable, nulls: str
) -> Sequence[Source | SparseSource]:
    table = _as_table(data)
    if table is None:
        column = _as_sparse(data) or _as_column(data)
        if columns is not None or key is not None:
            raise InputError(f"columns and id are for tables, not for a {type(data).__name__}")
        if isinstance(column, SparseSource):
            return [column]
        if column.values.ndim > 32:
            raise InputError(f"the data has {column.values.ndim} dimensions; the limit is 32")
        return make_sources([Selection([column], column.values.shape)], None, nulls)
    wanted = entries(columns)
    keys = None if key is None else table.keys(key)
    return make_sources([table.select(each, key) for each in wanted], keys, nulls)


def _as_sparse(data: object) -> SparseSource | None:
    if is_instance(data, "scipy.sparse", "sparray", "spmatrix"):
        return SparseSource.of_scipy(data)
    return local.to_source(data) if local.is_sparse(data) else None


def _as_table(data: Any) -> Table | None:
    if is_instance(data, "pandas", "DataFrame"):
        from alchemist._local.pandas_table import PandasTable

        return PandasTable(data)
    if is_instance(data, "pyarrow", "Table", "RecordBatch"):
        import pyarrow

        from alchemist._local.arrow_table import ArrowTable

        return ArrowTable(pyarrow.table(data))
    return None


def _as_column(data: Any) -> Column:
    if is_instance(data, "pandas", "Series", "Index") or is_instance(
        data, "pandas.api.extensions", "ExtensionArray"
    ):
        import pandas

        from alchemist._local.pandas_table import series_to_column

        return series_to_column(pandas.Series(data, copy=False))
    if is_instance(data, "pyarrow", "Array", "ChunkedArray"):
        from alchemist._local.arrow_table import arrow_to_column

        return arrow_to_column(data)
    if data is None:
        raise InputError("cannot send None; pass an array, nested lists or a table")
    if type(data).__module__.startswith("pyspark.") and not isinstance(data, tuple):
        if not callable(getattr(type(data), "toArray", None)):
            raise InputError(
                f"cannot send a {type(data).__name__} of Spark's; pass a DataFrame (with columns= "
                "to choose from it), an RDD of vectors, or one of MLlib's matrices"
            )
        data = data.toArray()
    return to_column(data)
