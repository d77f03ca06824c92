"""What every query through Spark Connect needs: this package on the executors, and a tag."""

import contextlib
import functools
import io
import re
import tempfile
import threading
import uuid
import weakref
import zipfile
import zlib
from abc import abstractmethod
from importlib import resources
from pathlib import Path
from typing import Any, TypeVar

from pyspark.errors import PySparkException

from alchemist import _errors
from alchemist._spark.operation import Operation

T = TypeVar("T")

_SLEEP = f"select java_method('java.lang.Thread', 'sleep', {2**40}L) from values (0)"

# Spark reports a task's exception as the text of its traceback.
_TASK_ERROR = re.compile(r"^\s*alchemist\.(\w+Error): (.*)$", re.MULTILINE)

_supplied: weakref.WeakSet[Any] = weakref.WeakSet()
_supplying = threading.Lock()


class Query(Operation[T]):
    """Runs `_query` with this thread's tags, and one by which it can be interrupted alone."""

    def __init__(self, spark: Any, label: str) -> None:
        super().__init__()
        self._spark = spark
        self._tag = f"alchemist-{label}-{uuid.uuid4().hex[:12]}"
        self._tags = {self._tag, *spark.getTags()}

    @abstractmethod
    def _query(self) -> T: ...

    def _work(self) -> T:
        # PySpark gives a checkpoint to the thread's active session, whichever one made it.
        type(self._spark)._active_session.session = self._spark
        for tag in self._tags:
            self._spark.addTag(tag)
        thread = threading.get_ident()

        def note(stages: Any, **others: object) -> None:
            # Spark calls a session's handlers for all its queries, each on the query's thread.
            if stages and threading.get_ident() == thread:
                done = sum(stage.num_completed_tasks for stage in stages)
                self._fraction = done / max(1, sum(stage.num_tasks for stage in stages))

        with contextlib.ExitStack() as stack:
            if hasattr(self._spark.client, "register_progress_handler"):  # From Spark 4.
                self._spark.registerProgressHandler(note)
                stack.callback(self._spark.removeProgressHandler, note)
            try:
                return self._query()
            except PySparkException as error:
                if (found := _TASK_ERROR.search(str(error))) and hasattr(_errors, found[1]):
                    raise getattr(_errors, found[1])(found[2]) from None
                raise

    def _cancel(self) -> None:
        self._spark.interruptTag(self._tag)


class StandIn(Query[None]):
    """Sleeps in the server's optimiser, and so takes no executor, until it is interrupted."""

    def _query(self) -> None:
        try:
            self._spark.sql(_SLEEP).collect()
        except PySparkException as error:
            # A server that forbids such a query must not fail the routine.
            if "OPERATION_CANCELED" in str(error):
                raise


def supply_package(spark: Any) -> None:
    """Gives the session's executors this very version of the package, which they may lack."""
    with _supplying:
        if spark.client in _supplied:
            return
        archive = _archive()
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, f"alchemist-{zlib.crc32(archive):08x}.zip")
            file.write_bytes(archive)
            spark.addArtifacts(str(file), pyfile=True)
        _supplied.add(spark.client)


@functools.cache
def _archive() -> bytes:
    """The same bytes each time, since Spark refuses another file under a name that it has."""
    content = io.BytesIO()
    folders = [("alchemist", resources.files("alchemist"))]
    with zipfile.ZipFile(content, "w") as archive:
        for path, folder in folders:
            for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
                if entry.is_dir():
                    folders.append((f"{path}/{entry.name}", entry))
                elif entry.name.endswith(".py"):
                    archive.writestr(zipfile.ZipInfo(f"{path}/{entry.name}"), entry.read_bytes())
    return content.getvalue()
