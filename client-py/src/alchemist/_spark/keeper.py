"""Keeps an array on the server for as long as a streaming DataFrame may read it.

If the server is lost, it has the array rebuilt, since Spark may want it before any call does.
"""

import contextlib
import itertools
import threading
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from alchemist._control.session import Session
from alchemist._wire.description import Description

if TYPE_CHECKING:
    from alchemist._handle.array import Array

_POLL_SECONDS = 0.5

serials = itertools.count()


@dataclass(eq=False)
class Stream:
    """An array, and the label by which tasks find it on a restarted server, if there can be one."""

    array: "Array"
    label: str | None
    is_wanted: Callable[[], bool] = lambda: True
    serial: int = field(default_factory=serials.__next__)
    # The latest in which it was labelled, or could not be rebuilt.
    session: Session | None = None

    def announce(self, session: Session, stored: Description) -> None:
        if self.label is not None:
            session.request({"op": "label", "array": stored.id, "label": self.label})
        self.session = session

    def restore(self) -> None:
        recovery = self.array._recovery
        if self.label and (self.session is not recovery.session or recovery.session.is_lost):
            try:
                self.array._use(self.announce)
            except Exception:  # Whoever uses the array itself is told why.
                self.session = recovery.session


_kept: list[Stream] = []
_lock = threading.Lock()


def keep_for_plan(frame: Any, stream: Stream) -> None:
    """Under Spark Connect, the plan of a derived DataFrame holds the plans of its inputs."""
    plan = weakref.ref(frame._plan)
    _keep(stream, lambda: plan() is not None)


def keep_for_jvm(frame: Any, stream: Stream) -> None:
    """Derived DataFrames, views and RDDs do not refer to `frame`, but to its RDD in the JVM."""
    sc = frame.sparkSession.sparkContext
    rows = frame._jdf.queryExecution().analyzed().collectLeaves().head().rdd()
    collected = sc._jvm.java.lang.ref.ReferenceQueue()
    reference = sc._jvm.java.lang.ref.WeakReference(rows, collected)
    # Asking for the referent would keep it alive.
    _keep(stream, lambda: sc._jsc is not None and not reference.equals(collected.poll()))


def restore_before(serial: int) -> None:
    """For a rebuild whose Spark job may read these streams, and would wait for them in vain."""
    for stream in [*_kept]:
        if stream.serial < serial:
            stream.restore()


def _keep(stream: Stream, is_wanted: Callable[[], bool]) -> None:
    stream.is_wanted = is_wanted
    with _lock:
        if not _kept:
            threading.Thread(target=_poll, name="alchemist-keeper", daemon=True).start()
        _kept.append(stream)


def _poll() -> None:
    while True:
        time.sleep(_POLL_SECONDS)
        with _lock:
            _kept[:] = filter(_is_needed, _kept)
            if not _kept:
                return
        restore_before(next(serials))


def _is_needed(stream: Stream) -> bool:
    with contextlib.suppress(Exception):  # A JVM that has gone reads nothing.
        return stream.array._recovery.is_open and stream.is_wanted()
    return False
