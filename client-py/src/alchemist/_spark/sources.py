"""Sends DataFrames, RDDs of vectors and MLlib's distributed matrices."""

from collections.abc import Callable, Hashable
from typing import Any

from alchemist._control.session import Lease, Session
from alchemist._errors import InputError
from alchemist._loaded import is_instance
from alchemist._running_spark import is_connect
from alchemist._spark import keeper
from alchemist._spark.operation import Operation
from alchemist._spark.request import NewId, Request, Schema, Wanted
from alchemist._wire.description import Description

_Sender = Callable[[Session, NewId, list[str] | None], Operation[list[Description]]]


def is_distributed(data: object) -> bool:
    return _is_frame(data) or is_instance(data, "pyspark", "RDD") or _is_matrix(data)


class Source:
    """Rows in Spark, checked as far as that takes no job. They may be sent more than once."""

    advice = (
        "Spark must give the same rows each time, and through Connect in the same order: cache() "
        "the DataFrame, or save the array"
    )

    def __init__(
        self, data: Any, columns: object, key: Hashable, nulls: str, sparse: bool | None
    ) -> None:
        self._rdd, self._serial = None, next(keeper.serials)
        if not _is_frame(data):
            if columns is not None or key is not None:
                raise InputError(f"columns and id are for tables, not for a {type(data).__name__}")
            if _is_matrix(data) and nulls != "error":
                raise InputError(f"nulls is for tables and RDDs, not for a {type(data).__name__}")
        if is_instance(data, "pyspark", "RDD"):
            from alchemist._spark import rdd

            self._rdd = data
            if nulls == "error":
                self._sender = _matrix_sender(data.context, rdd.as_row_matrix(data), sparse)
            else:
                self._sender = _frame_sender(rdd.as_frame(data, nulls), None, None, nulls, sparse)
        elif _is_frame(data):
            self._sender = _frame_sender(data, columns, key, nulls, sparse)
        else:
            wrapper = data._java_matrix_wrapper
            self._sender = _matrix_sender(wrapper._sc, wrapper._java_model, sparse)

    def send(self, session: Session, expected: list[str] | None = None) -> list[Lease]:
        """One array for each entry of `columns` if it is a mapping, else one, all from one pass.

        `expected` has the checksums of the first send, if this repeats it.
        """
        keeper.restore_before(self._serial)
        if self._rdd is None:
            return _make(session, self._sender, expected)
        from alchemist._spark import rdd

        with rdd.naming_bad_rows(self._rdd):
            return _make(session, self._sender, expected)


def _is_frame(data: object) -> bool:
    modules = ("pyspark.sql", "pyspark.sql.connect.dataframe", "pyspark.pandas")
    return any(is_instance(data, module, "DataFrame") for module in modules)


def _is_matrix(data: object) -> bool:
    return is_instance(data, "pyspark.mllib.linalg.distributed", "DistributedMatrix")


def _frame_sender(
    frame: Any, columns: object, key: Hashable, nulls: str, sparse: bool | None
) -> _Sender:
    if is_instance(frame, "pyspark.pandas", "DataFrame"):
        frame = frame.to_spark(index_col=key if frame.index.names == [key] else None)
    if frame.isStreaming:
        raise InputError("a streaming DataFrame has no last row; send each batch in foreachBatch")
    schema, spark = Schema(frame), frame.sparkSession
    request = schema.request(columns, key, nulls, sparse)
    if is_connect(spark):
        from alchemist._spark.arrow.sending import Sending

        return lambda session, new_id, _: Sending(session, frame, schema, request, new_id)
    from alchemist._spark import bridge

    return bridge.Sender(spark.sparkContext, frame._jdf, request, spark)


def _matrix_sender(sc: Any, matrix: Any, sparse: bool | None) -> _Sender:
    from alchemist._spark import bridge

    return bridge.Sender(sc, matrix, Request([Wanted()], None, "error", sparse))


def _make(session: Session, sender: _Sender, expected: list[str] | None) -> list[Lease]:
    session.reaper.settle()  # The tasks should find the memory that is due to be freed.
    ids: list[str] = []

    def new_id() -> str:
        with session.new_id() as array_id:
            ids.append(array_id)
            return array_id

    def abandon() -> None:
        for array_id in ids:
            session.reaper.abandon(array_id)

    try:
        return [
            session.hold(made)
            for made in sender(session, new_id, expected).run(session, "send", abandon)
        ]
    except BaseException:
        abandon()
        raise
