"""Recognises what a user sends, and makes arrays of it."""

from collections.abc import Hashable, Sequence
from typing import Any

from alchemist._array import Array
from alchemist._column import Column, to_column
from alchemist._errors import InputError
from alchemist._loaded import is_instance
from alchemist._session import Session
from alchemist._source import Selection, Source, make_sources
from alchemist._spark import local
from alchemist._spark import sources as spark
from alchemist._sparse import SparseSource
from alchemist._table import Table, entries
from alchemist._upload import upload

_NULLS = ("error", "nan", "drop")


def send(
    session: Session,
    data: object,
    columns: object = None,
    key: Hashable = None,
    nulls: str = "error",
    sparse: bool | None = None,
) -> list[Array]:
    """One array for each entry of `columns` if it is a mapping, else one. All or none are made."""
    session.check_open()
    if not isinstance(nulls, str) or nulls not in _NULLS:
        raise InputError(f'nulls must be "error", "nan" or "drop", not {nulls!r}')
    if spark.is_distributed(data):
        return spark.Source(data, columns, key, nulls, sparse).send(session)
    arrays: list[Array] = []
    try:
        for source in _sources(data, columns, key, nulls):
            with session.new_id() as array_id:
                as_sparse = isinstance(source, SparseSource) if sparse is None else sparse
                stored = upload(session, array_id, source, sparse=as_sparse)
                arrays.append(Array._adopt(session, stored))
    except BaseException:
        for array in arrays:
            array._release()
        raise
    return arrays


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
        from alchemist._pandas_table import PandasTable

        return PandasTable(data)
    if is_instance(data, "pyarrow", "Table", "RecordBatch", "RecordBatchReader"):
        import pyarrow

        from alchemist._arrow_table import ArrowTable

        return ArrowTable(pyarrow.table(data))
    return None


def _as_column(data: Any) -> Column:
    if is_instance(data, "pandas", "Series", "Index") or is_instance(
        data, "pandas.api.extensions", "ExtensionArray"
    ):
        import pandas

        from alchemist._pandas_table import series_to_column

        return series_to_column(pandas.Series(data, copy=False))
    if is_instance(data, "pyarrow", "Array", "ChunkedArray"):
        from alchemist._arrow_table import arrow_to_column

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
