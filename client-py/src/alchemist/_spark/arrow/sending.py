"""Sends a DataFrame of Spark Connect. Only the tasks' reports reach the client."""

import dataclasses
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from pyspark.sql.types import StringType, StructField, StructType

from alchemist._control.session import Session
from alchemist._errors import AlchemistError, InputError
from alchemist._local.keys import with_places
from alchemist._spark.arrow import send_task
from alchemist._spark.arrow.manifest import Manifest
from alchemist._spark.arrow.query import Query, supply_package
from alchemist._spark.arrow.remote import RemoteContext
from alchemist._spark.arrow.send_plan import Plan, Report, Target
from alchemist._spark.cancellation import Cancellation
from alchemist._spark.request import NewId, Request, Schema, element_type, key_type, kind_of
from alchemist._wire.description import Description
from alchemist._wire.link import Json

_REPORTS = StructType([StructField("report", StringType())])


class Sending(Query[list[Description]]):
    """Makes the arrays from the receipts of the attempts that Spark accepted."""

    def __init__(
        self, session: Session, frame: Any, schema: Schema, request: Request, new_id: NewId
    ) -> None:
        super().__init__(frame.sparkSession, "send")
        self._session, self._new_id, self._order = session, new_id, request.order
        chosen = [schema.choose(wanted.columns, request.key)[0] for wanted in request.arrays]
        used = list(dict.fromkeys(position for positions in chosen for position in positions))
        number = {position: i for i, position in enumerate(used)}
        fields = [schema.fields[position] for position in used]
        sequences = [i for i, field in enumerate(fields) if _is_sequence(field)]
        targets = [
            Target(
                new_id(),
                [number[position] for position in positions],
                _dtype([schema.fields[position] for position in positions], request.nulls),
                wanted.bare and not _is_sequence(schema.fields[positions[0]]),
            )
            for wanted, positions in zip(request.arrays, chosen, strict=True)
        ]
        names = [field.name for field in fields]
        speculates = self._spark.conf.get("spark.speculation", "false").lower() == "true"
        context = RemoteContext.of(session)
        self._plan = Plan(
            context,
            targets,
            names,
            sequences,
            {},
            request.key,
            request.nulls,
            request.sparse,
            speculates,
        )

        # Names may repeat, or hold dots and quotes, so columns go by their positions.
        columns = [_expression(f"c{position}", schema.fields[position]) for position in used]
        self._keys = None
        if request.key is not None:
            position = schema.position(request.key)
            self._keys = {"name": request.key, "type": key_type(schema.fields[position])}
            columns.append(f"c{position}")
        self._frame = frame.toDF(*(f"c{i}" for i in range(len(schema.fields)))).selectExpr(
            *(f"{column} as v{i}" for i, column in enumerate(columns or ["0"]))
        )

    def _query(self) -> list[Description]:
        supply_package(self._spark)
        plan = self._plan
        while (manifest := self._stage(plan)).unmeasured is not None:
            # A task met a null that was to become NaNs before it knew how many. That is rare, so
            # it costs another pass only then.
            self._session.request({"op": "free", "arrays": [t.id for t in plan.targets]})
            widths = {**plan.widths, manifest.unmeasured: self._measure(manifest.unmeasured)}
            targets = [dataclasses.replace(t, id=self._new_id()) for t in plan.targets]
            plan = dataclasses.replace(plan, targets=targets, widths=widths)
        widths = {column: self._width(manifest, column) for column in plan.sequences}
        commit: Json = {"op": "commit", "order": self._order, "checksum": self._session.checksums}
        made = []
        for number, target in enumerate(plan.targets):
            shape = (manifest.kept, *target.row_shape(widths))
            array = {"array": target.id, "shape": shape, "receipts": manifest.receipts[number]}
            try:
                made.append(self._commit(commit | array | {"sparse": manifest.is_sparse(number)}))
            except InputError as error:
                raise with_places(error, manifest.place) from None
        return list(map(Description.parse, made))

    def _stage(self, plan: Plan) -> Manifest:
        for target in plan.targets:
            begin = {"op": "begin", "array": target.id, "dtype": target.dtype.name}
            self._session.request(begin | {"keys": self._keys})

        # Its name is what the Spark UI shows.
        def send_to_alchemist(batches: Iterable[Any]) -> Iterator[Any]:
            return send_task.stage(plan, batches)

        manifest = Manifest(plan)
        # Reports come in partition order, while later tasks still run.
        reports = self._frame.mapInArrow(send_to_alchemist, _REPORTS).toLocalIterator()
        try:
            for (report,) in reports:
                manifest.add(Report(**json.loads(report)))
                if manifest.unmeasured is not None:
                    self._cancel()
                    break
        except AlchemistError:
            self._cancel()
            raise
        finally:
            reports.close()
        return manifest

    def _measure(self, column: int) -> int:
        cell = self._frame.select(f"v{column}").where(f"v{column} is not null").limit(1)
        for (width,) in cell.mapInArrow(send_task.measure, "width long").collect():
            return int(width)
        raise InputError(
            f"column {self._plan.names[column]!r} holds only nulls, so its length is unknown; "
            "leave it out"
        )

    def _width(self, manifest: Manifest, column: int) -> int:
        if column not in manifest.widths:
            raise InputError(
                f"there are no rows to send, so the length of column {self._plan.names[column]!r} "
                "is unknown; send at least one"
            )
        return manifest.widths[column]

    def _commit(self, request: Json) -> Json:
        with Cancellation(self._session, "the commit of a send") as cancellation:

            def on_wait(progress: float) -> None:
                self._fraction = 1.0
                if self._unwanted:
                    raise InterruptedError
                if self._tags != {self._tag}:
                    cancellation.check()

            return self._session.request(request, on_wait)


def _is_sequence(field: Any) -> bool:
    return kind_of(field.dataType) in ("array", "vector")


def _expression(name: str, field: Any) -> str:
    """Spark converts decimals much faster than Arrow does exactly."""
    if element_type(field) != np.float64 or kind_of(field.dataType) == "vector":
        return name
    return f"cast({name} as {'array<double>' if _is_sequence(field) else 'double'})"


def _dtype(fields: Sequence[Any], nulls: str) -> np.dtype[Any]:
    float64 = np.dtype(np.float64)
    dtypes = set()
    for field in fields:
        dtype = element_type(field)
        nullable = field.nullable or getattr(field.dataType, "containsNull", False)
        dtypes.add(float64 if nulls == "nan" and nullable and dtype.kind != "f" else dtype)
    return dtypes.pop() if len(dtypes) == 1 else float64
