"""Where a task finds an array's stored rows, which a resize or a restart moves."""

import contextlib
import dataclasses
import time
from collections.abc import Callable
from typing import TypeVar

from pyspark import TaskContext

from alchemist._errors import AlchemistError, InputError, ServerLostError
from alchemist._spark.arrow.remote import Links, RemoteContext
from alchemist._transfer.download import segments_of
from alchemist._wire.link import Json, Link

T = TypeVar("T")

# A server that is silent for longer is not restarting, or is out of this executor's reach.
_RESTART_SECONDS = 10.0
_RETRY_SECONDS = 0.1


class Location:
    """With a `label`, it follows the array to a restarted server."""

    def __init__(self, context: RemoteContext, array_id: str, label: str | None) -> None:
        self._context, self._array_id, self._label = context, array_id, label
        self._links = Links(context)
        self._located: Json = {}

    def get(self, rows: range, read: Callable[[Link, int, range], T]) -> tuple[int, T]:
        """Has `read` take as many of `rows` as one worker holds, given its link and the handle."""
        if not self._located:
            self._find()
        while True:
            rank, segment = next(s for s in segments_of(self._located) if rows.start in s[1])
            worker = next(w for w in self._located["workers"] if w["rank"] == rank)
            part = rows[: segment.stop - rows.start]
            try:
                with self._links.to_worker(worker) as link:
                    return len(part), read(link, self._located["handle"], part)
            except AlchemistError as error:
                before = self._located
                if isinstance(error, InputError) or self._label is not None:
                    self._find()
                if self._located == before:
                    raise

    def close(self) -> None:
        self._links.close()

    def _find(self) -> None:
        with contextlib.closing(Links(self._context)) as links:
            try:
                located = links.request({"op": "locate", "array": self._array_id})
                incarnation = self._context.incarnation
            except AlchemistError as error:
                if self._label is None:
                    raise
                located, incarnation = self._await_rebuild(error)
        self._located = located | {"incarnation": incarnation}
        self._links.close()
        self._links = Links(dataclasses.replace(self._context, incarnation=incarnation))

    def _await_rebuild(self, first: AlchemistError) -> tuple[Json, str]:
        """Spark's further attempts look only once."""
        task = TaskContext.get()
        limit = 0 if task is None or task.attemptNumber() else self._context.comeback
        began = answered = time.monotonic()
        while True:
            is_restarted = False
            with contextlib.suppress(InputError, ServerLostError):
                link = Link(self._context.connection, time.monotonic() + _RESTART_SECONDS / 2)
                with contextlib.closing(link):
                    is_restarted = link.incarnation != self._context.incarnation
                    return link.request({"op": "locate", "label": self._label}), link.incarnation
            now = time.monotonic()
            if is_restarted and now - began > limit:
                raise ServerLostError(
                    "the server was restarted, and the array has not been rebuilt; if the rebuild "
                    "was waiting for Spark's cores, run the job again"
                )
            if is_restarted:
                answered = now
            elif isinstance(first, InputError) or now > min(
                began + limit, answered + _RESTART_SECONDS
            ):
                raise first
            time.sleep(_RETRY_SECONDS)
