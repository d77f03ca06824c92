"""Makes a DataFrame of Spark Connect whose tasks read an array from the workers."""

from collections.abc import Iterable, Iterator
from typing import Any

from pyspark.ml.linalg import VectorUDT
from pyspark.sql import types
from pyspark.sql.pandas.types import to_arrow_schema

from alchemist._control.session import Session
from alchemist._errors import OutOfMemoryError
from alchemist._spark.arrow import fetch_task
from alchemist._spark.arrow.query import Query, supply_package
from alchemist._spark.arrow.remote import RemoteContext
from alchemist._spark.operation import Operation
from alchemist._wire.description import Description, as_matrix

_NUMBERS = {
    "float64": types.DoubleType(),
    "float32": types.FloatType(),
    "int64": types.LongType(),
    "bool": types.BooleanType(),
}
_KEYS = {"int64": types.LongType(), "string": types.StringType()}

# Spark Connect does not tell how many cores there are, so the size alone sets the partitions.
_SMALLEST_PARTITION = 8 << 20
_LARGEST_PARTITION = 128 << 20
_USUAL_PARTITIONS = 16
# A row is never split, and Spark keeps one in under 2 GiB.
_LONGEST_ROW = (1 << 28) - 1024
_LONGEST_SPARSE_ROW = (1 << 31) - 1


def fetching(
    session: Session,
    spark: Any,
    array: Description,
    column: str,
    streaming: bool,
    label: str | None,
) -> Operation[Any]:
    """Gives `array` as a DataFrame."""
    return _Fetching(session, spark, array, column, streaming, label)


class _Fetching(Query[Any]):
    def __init__(
        self,
        session: Session,
        spark: Any,
        array: Description,
        column: str,
        streaming: bool,
        label: str | None,
    ) -> None:
        super().__init__(spark, "fetch")
        longest = _LONGEST_SPARSE_ROW if fetch_task.has_sparse_rows(array) else _LONGEST_ROW
        if (columns := as_matrix(array.shape)[1]) > longest:
            raise OutOfMemoryError(
                f"rows of {columns} values are too long for Spark, which allows {longest}"
            )
        key = array.keys or {"name": "index", "type": "int64"}
        values = VectorUDT() if len(array.shape) == 2 else _NUMBERS[array.dtype.name]
        # With its size, which spares Spark ML a job to find it.
        size = {"ml_attr": {"num_attrs": columns}} if len(array.shape) == 2 and columns else None
        self._schema = types.StructType(
            [
                types.StructField(key["name"], _KEYS[key["type"]], nullable=False),
                types.StructField(column, values, nullable=False, metadata=size),
            ]
        )
        self._plan = fetch_task.Plan(
            RemoteContext.of(session),
            array,
            _partitions(array),
            to_arrow_schema(self._schema),
            label,
        )
        self._streaming = streaming

    def _query(self) -> Any:
        supply_package(self._spark)
        plan = self._plan

        # Its name is what the Spark UI shows.
        def fetch_from_alchemist(batches: Iterable[Any]) -> Iterator[Any]:
            return fetch_task.fetch(plan, batches)

        parts = self._spark.range(0, plan.parts, 1, plan.parts)
        frame = parts.mapInArrow(fetch_from_alchemist, self._schema)
        return frame if self._streaming else self._copy(frame)

    def _copy(self, frame: Any) -> Any:
        if self._spark.version.startswith("3."):  # Its Connect has no checkpoints.
            try:
                frame.persist().count()
            except BaseException:
                frame.unpersist()
                raise
            return frame
        if self._spark.conf.get("spark.checkpoint.dir", None):
            return frame.checkpoint()
        return frame.localCheckpoint()


def _partitions(array: Description) -> int:
    size = fetch_task.size_in_spark(array)
    wanted = max(
        min(size // _SMALLEST_PARTITION, _USUAL_PARTITIONS), size // _LARGEST_PARTITION + 1
    )
    return max(1, min(wanted, array.stored_rows))
