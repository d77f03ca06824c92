"""Keeps an array on the server for as long as a streaming DataFrame may read it."""

import contextlib
import threading
import time
import weakref
from typing import Any, NamedTuple

from alchemist._array import Array

_POLL_SECONDS = 0.5


class _Kept(NamedTuple):
    """An array that must outlive the referent of a weak reference in the JVM of `sc`."""

    array: Array
    sc: Any
    reference: Any
    collected: Any


_kept: list[_Kept] = []
_lock = threading.Lock()


def keep_for_plan(frame: Any, array: Array) -> None:
    """Under Spark Connect, the plan of a derived DataFrame holds the plans of its inputs."""
    weakref.finalize(frame._plan, array._release)


def keep_for_jvm(frame: Any, array: Array) -> None:
    """Derived DataFrames, views and RDDs do not refer to `frame`, but to its RDD in the JVM."""
    sc = frame.sparkSession.sparkContext
    rows = frame._jdf.queryExecution().analyzed().collectLeaves().head().rdd()
    collected = sc._jvm.java.lang.ref.ReferenceQueue()
    entry = _Kept(array, sc, sc._jvm.java.lang.ref.WeakReference(rows, collected), collected)
    with _lock:
        if not _kept:
            threading.Thread(target=_poll, name="alchemist-keeper", daemon=True).start()
        _kept.append(entry)


def _poll() -> None:
    while True:
        time.sleep(_POLL_SECONDS)
        with _lock:
            _kept[:] = [entry for entry in _kept if _is_needed(entry)]
            if not _kept:
                return


def _is_needed(entry: _Kept) -> bool:
    with contextlib.suppress(Exception):  # A JVM that has gone reads nothing.
        if entry.array._recovery.is_open and entry.sc._jsc is not None:
            return entry.collected.poll() is None  # Asking for the referent would keep it alive.
    return False
