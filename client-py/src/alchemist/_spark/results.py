"""Brings an array to Spark as a DataFrame."""

import uuid
from typing import Any

from alchemist._calls import call
from alchemist._control.session import Session
from alchemist._errors import InputError
from alchemist._handle.array import Array
from alchemist._history import witness
from alchemist._loaded import is_instance, require
from alchemist._running_spark import connect_session, is_connect
from alchemist._spark import keeper
from alchemist._wire.description import Description


def to_spark(array: Array, spark: Any, column: str, streaming: bool) -> Any:
    _check(array, column)
    spark = _spark_session(spark)
    # A handle of our own, which another thread's `free` cannot take away.
    if array._transposed:
        [(_, held)] = call(array._recovery, "linalg", "transpose", {"a": array.T})
    else:
        held = array.copy()
    try:
        if is_connect(spark):
            from alchemist._spark.arrow.fetching import fetching
        else:
            from alchemist._spark.bridge import fetching

        is_labelled = streaming and array._recovery.session.comeback > 0
        stream = keeper.Stream(held, str(uuid.uuid4()) if is_labelled else None)

        def fetch(session: Session, stored: Description) -> Any:
            witness.note(session, held._node())
            stream.announce(session, stored)
            operation = fetching(session, spark, stored, column, streaming, stream.label)
            return operation.run(session, "fetch")

        frame = held._use(fetch)
        if streaming:
            stream.array = held.copy()
            (keeper.keep_for_plan if is_connect(spark) else keeper.keep_for_jvm)(frame, stream)
        return frame
    finally:
        held._release()


def _check(array: Array, column: object) -> None:
    if array.ndim not in (1, 2):
        raise InputError(
            f"a DataFrame has 1 or 2 dimensions, but the shape is {array.shape}; use to_numpy()"
        )
    if not (isinstance(column, str) and column):
        raise InputError(f"column must be a name, not {column!r}")
    keys = None if array._transposed else array._stored.keys
    if column.lower() == (keys["name"] if keys else "index").lower():
        raise InputError(f"the rows' labels are in the column {column!r}; pass another column")


def _spark_session(spark: object) -> Any:
    if spark is None:
        require("pyspark", "pyspark", by="to_spark")
        from pyspark.sql import SparkSession

        return connect_session() or SparkSession.builder.getOrCreate()
    if not (is_connect(spark) or is_instance(spark, "pyspark.sql", "SparkSession")):
        raise InputError(f"spark must be a SparkSession, not a {type(spark).__name__}")
    return spark
