"""Calls the Scala client in the driver's JVM, which moves the rows for a classic session."""

import contextlib
import dataclasses
import itertools
import json
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

import pyspark
from py4j.protocol import Py4JError, Py4JJavaError

from alchemist._control.session import Session
from alchemist._errors import from_wire
from alchemist._running_spark import classic_session
from alchemist._spark import jar
from alchemist._spark.operation import Operation
from alchemist._spark.request import NewId, Request
from alchemist._wire.description import Description
from alchemist._wire.link import Json

T = TypeVar("T")

_ERROR_KINDS = {
    "alchemist.InputException": "input",
    "alchemist.NumericalException": "numerical",
    "alchemist.OutOfMemoryException": "memory",
    "alchemist.AccessException": "access",
    "alchemist.LibraryException": "library",
    "alchemist.ServerLostException": "lost",
    "alchemist.AlchemistException": "protocol",
}

_TAGS = "spark.job.tags"

_tickets = itertools.count(1)
# For each context, its bridge and the SparkContext that the bridge is for.
_bridges: weakref.WeakKeyDictionary[Session, tuple[Any, Any]] = weakref.WeakKeyDictionary()
_opening = threading.Lock()


class BridgeCall(Operation[T]):
    """Runs `call(bridge, ticket)` with the job group and other properties of this thread."""

    def __init__(
        self, session: Session, sc: Any, call: Callable[[Any, str], T], spark: Any = None
    ) -> None:
        super().__init__()
        self._session, self._sc, self._call = session, sc, call
        self._properties = sc._jsc.sc().getLocalProperties().clone()
        if (tagged := _with_tags(spark)) is not None:
            # Spark keeps a session's tags by thread, and adds them to a job only in a query.
            named = tagged.managedJobTags().get().values().mkString(",")
            tags = [self._properties.getProperty(_TAGS), named, tagged.sessionJobTag()]
            self._properties.setProperty(_TAGS, ",".join(filter(None, tags)))
        self._ticket = f"t{next(_tickets)}"
        self._bridge: Any = None

    def _work(self) -> T:
        try:
            self._bridge = _open(self._session, self._sc)
            self._sc._jsc.sc().setLocalProperties(self._properties)
            return self._call(self._bridge, self._ticket)
        except Py4JJavaError as error:
            if kind := _ERROR_KINDS.get(error.java_exception.getClass().getName()):
                message = error.java_exception.getMessage()
                raise from_wire({"kind": kind, "message": message}) from None
            raise

    def _cancel(self) -> None:
        if self._bridge is not None:
            self._bridge.cancel(self._ticket)

    def _progress(self) -> float:
        return 0.0 if self._bridge is None else float(self._bridge.progress(self._ticket))


class Sender:
    """Sends `data`, the JVM's Dataset or MLlib matrix, as the arrays of `request`."""

    def __init__(self, sc: Any, data: Any, request: Request, spark: Any = None) -> None:
        self._sc, self._data, self._request, self._spark = sc, data, request, spark
        # The JVM's side of this object, which remembers the order of the rows.
        self._source: Any = None

    def __call__(
        self, session: Session, new_id: NewId, expected: list[str] | None
    ) -> Operation[list[Description]]:
        # The JVM may have to start again, to learn a width or to put the rows in order.
        ids = [new_id() for _ in range(4 * len(self._request.arrays))]

        def send(bridge: Any, ticket: str) -> list[Description]:
            if self._source is None:
                request = json.dumps(dataclasses.asdict(self._request))
                self._source = bridge.source(self._data, request)
            fields: Json = {"ticket": ticket, "ids": ids}
            fields |= {"checksums": session.checksums, "expected": expected}
            made = json.loads(bridge.send(self._source, json.dumps(fields)))
            return list(map(Description.parse, made))

        return BridgeCall(session, self._sc, send, self._spark)


def fetching(
    session: Session,
    spark: Any,
    array: Description,
    column: str,
    streaming: bool,
    label: str | None,
) -> Operation[Any]:
    """Gives `array` as a DataFrame."""
    from pyspark.sql import DataFrame

    def fetch(bridge: Any, ticket: str) -> Any:
        fields = {"ticket": ticket, "array": array.id, "column": column, "streaming": streaming}
        fields |= {"label": label, "comeback": session.comeback}
        return DataFrame(bridge.fetch(spark._jsparkSession, json.dumps(fields)), spark)

    return BridgeCall(session, spark.sparkContext, fetch, spark)


def standing_in(session: Session, sc: Any, routine: str) -> Operation[None] | None:
    """Fails when this thread's job group or one of its tags is cancelled.

    None if it has neither, or if the driver's JVM is gone.
    """
    with contextlib.suppress(Py4JError, OSError):
        has_name = any(map(sc.getLocalProperty, ("spark.jobGroup.id", _TAGS)))
        if has_name or (
            (tagged := _with_tags(None)) is not None and not tagged.getTags().isEmpty()
        ):
            return _StandIn(session, sc, lambda bridge, ticket: bridge.watch(ticket, routine))
    return None


class _StandIn(BridgeCall[None]):
    def _work(self) -> None:
        try:
            super()._work()
        except Exception as error:
            # A wait for the server needs neither the jar nor the JVM, so it goes on without.
            if _is_cancellation(error):
                raise


def _is_cancellation(error: Exception) -> bool:
    try:
        text = str(error)  # Py4J asks the JVM for it.
    except (Py4JError, OSError):
        return False
    return "cancelled" in text and "SparkContext was shut down" not in text


def _with_tags(spark: Any) -> Any:
    """The JVM's side of `spark`, or else of the session in use, if it is one that can have tags."""
    spark = spark or classic_session()
    return None if spark is None or pyspark.__version__.startswith("3.") else spark._jsparkSession


def _open(session: Session, sc: Any) -> Any:
    with _opening:
        owner, bridge = _bridges.get(session, (None, None))
        if owner is not sc:
            jar.attach(sc)
            connection = json.dumps(session.connection.fields())
            make = getattr(sc._jvm, jar.BRIDGE)
            bridge = make(sc._jsc, connection, session.incarnation, session.id)
            _bridges[session] = (sc, bridge)
        return bridge
