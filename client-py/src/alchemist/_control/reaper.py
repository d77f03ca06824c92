"""Frees arrays on the server once nothing in this process refers to them."""

import contextlib
import queue
import threading
import time
import weakref
from collections.abc import Callable
from typing import TypeVar

from alchemist._errors import AlchemistError

# The background thread waits this long, so that a busy caller settles its own frees and the two
# do not fight for the interpreter.
_PAUSE_SECONDS = 0.02
# Keeps a request far below the limit on a header.
_IDS_PER_REQUEST = 10_000

_Answer = TypeVar("_Answer")


class Reaper:
    """Collects the ids of unwanted arrays, and passes them to `free` promptly. Thread-safe."""

    def __init__(self, free: Callable[[list[str]], object]) -> None:
        self._free = free
        self._leased: dict[weakref.ref[object], tuple[str, weakref.ref[object]]] = {}
        self._unwanted: set[weakref.ref[object] | str] = set()
        self._alarms: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._stopped = False
        threading.Thread(target=self._run, name="alchemist-reaper", daemon=True).start()

    def watch(self, lease: object, array_id: str) -> None:
        """Frees the array once `lease` has gone."""
        # Both callbacks are built in. They run no Python code, so they are safe inside the
        # collector, and a Ctrl-C cannot land in one and be lost.
        alarm = weakref.ref(lease, self._alarms.put)
        self._leased[weakref.ref(lease, self._unwanted.add)] = (array_id, alarm)

    def abandon(self, array_id: str) -> None:
        """Queues whatever a failed or interrupted request may have made."""
        self._unwanted.add(array_id)
        self._alarms.put(None)

    def settle(self) -> None:
        """Returns once the server has freed all that was queued."""
        if self._unwanted:
            self.settle_with(self._free)

    def settle_with(self, request: Callable[[list[str]], _Answer]) -> _Answer:
        """Makes a request that first frees the ids that it is given.

        Entries leave the queue only after the answer, so an interrupt loses none. Freeing twice is
        harmless, so no lock is needed, and a finaliser may come here in the middle of this.
        """
        due = list(self._unwanted.copy())
        leased = [self._leased.get(entry) for entry in due if not isinstance(entry, str)]
        ids = [entry for entry in due if isinstance(entry, str)] + [x[0] for x in leased if x]
        while len(ids) > _IDS_PER_REQUEST:
            self._free(ids[-_IDS_PER_REQUEST:])
            del ids[-_IDS_PER_REQUEST:]
        answer = request(ids)
        for entry in due:
            self._unwanted.discard(entry)
            if not isinstance(entry, str):
                self._leased.pop(entry, None)
        return answer

    def stop(self) -> None:
        self._stopped = True
        self._alarms.put(None)

    def _run(self) -> None:
        while not self._stopped:
            self._alarms.get()
            time.sleep(_PAUSE_SECONDS)
            while not self._alarms.empty():
                self._alarms.get()
            with contextlib.suppress(AlchemistError):  # The caller's next request reports it.
                self.settle()
