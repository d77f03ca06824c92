"""A context on one start of a server, and the one path that its requests take."""

import contextlib
import itertools
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping

from alchemist._control.reaper import Reaper
from alchemist._errors import AlchemistError, InputError, ServerLostError
from alchemist._wire.description import Description
from alchemist._wire.link import Address, Connection, Json, Link
from alchemist._wire.pool import Pool

# How long a server that is known to be up gets to greet a link, or to close a context.
ANSWER_SECONDS = 10.0
# The requests that take a list of arrays to free first, which saves a round trip.
_CARRY_FREES = ("begin", "call")


class Lease:
    """Keeps the array `stored` in `session` for as long as it lives."""

    __slots__ = ("__weakref__", "session", "stored")

    def __init__(self, session: "Session", stored: Description) -> None:
        self.session = session
        self.stored = stored


class Session:
    """It lasts until it is closed or lost, and never comes back. Thread-safe.

    With `checksums`, whoever makes an array from a source asks for its checksum. `comeback` is
    how many seconds the server is awaited once it is lost.
    """

    def __init__(
        self,
        connection: Connection,
        lifeline: Link,
        workers: int | None,
        *,
        checksums: bool,
        comeback: float,
    ) -> None:
        opened = lifeline.request({"op": "open", "workers": workers})
        self.id: int = opened["context"]
        self.workers = len(opened["workers"])
        self.connection = connection
        self.address = connection.address
        self.incarnation = lifeline.incarnation
        self.handshake = min(lifeline.patience, ANSWER_SECONDS)
        self.checksums = checksums
        self.comeback = comeback
        # Which build each library's name stands for.
        self.digests: dict[str, str] = {}
        # How it was lost, once that is known.
        self.loss: str | None = None
        self._lifeline = lifeline
        self._pool = Pool(connection, lifeline.incarnation, self.handshake)
        self._ids = itertools.count(1)
        self._forks = _forks
        self._closed = False
        self.reaper = Reaper(lambda ids: self._ask({"op": "free", "arrays": ids}))

    @property
    def is_inherited(self) -> bool:
        return self._forks != _forks

    @property
    def is_open(self) -> bool:
        """Whether the user has yet to close it. It may be lost."""
        return not self._closed and self._forks == _forks

    @property
    def is_lost(self) -> bool:
        """As far as is known without asking."""
        return self.loss is not None or (not self._closed and self._lifeline.ended())

    def check_open(self) -> None:
        if self.is_inherited:
            raise InputError(
                "the context belongs to the process that this one was forked from; "
                "call alchemist.connect() here"
            )
        if self._closed:
            raise InputError(
                "the context is closed, and its arrays ended with it; "
                "fetch results before closing it, or connect again"
            ) from None
        if self.loss is not None:
            raise ServerLostError(self.loss) from None

    def check_alive(self) -> None:
        """As `check_open`, but it also notices that the server has gone."""
        if self.is_open and self.is_lost:
            self.lose(f"the server at {self.address} closed the connection; see its log")
        self.check_open()

    def request(
        self,
        header: Mapping[str, object],
        on_wait: Callable[[float], None] | None = None,
        on_link: Callable[[Link], None] | None = None,
    ) -> Json:
        """Asks the coordinator, after the frees that are due, so that it sees the true budget.

        Until the answer comes, `on_wait` is given the progress often. It may raise, to cancel.
        `on_link` is given the link just before the request goes.
        """
        self.check_open()
        if header["op"] not in _CARRY_FREES:
            self.reaper.settle()
            return self._ask(header, on_wait, on_link)
        return self.reaper.settle_with(
            lambda ids: self._ask({**header, "free": ids}, on_wait, on_link)
        )

    def ping(self) -> None:
        """Returns once every worker has answered."""
        self._ask({"op": "ping"})

    def hold(self, stored: Description) -> Lease:
        """Takes charge of an array that the server has just made."""
        lease = Lease(self, stored)
        self.reaper.watch(lease, stored.id)
        return lease

    def free_unwanted(self) -> None:
        """Waits for the frees that are due, unless that would be waiting for this very thread."""
        if self.is_open and not self._pool.in_use_here:
            with contextlib.suppress(AlchemistError):  # A lost server holds nothing.
                self.reaper.settle()

    @contextlib.contextmanager
    def links(self, workers: Iterable[Json | None]) -> Iterator[list[Link]]:
        """Lends a link to each worker, or for None to the coordinator.

        Leaving before an answer has come cancels its request.

        No frame on the path of a request may keep an exception in a local variable, as that of
        an `ExitStack` does. The cycle would hold the caller's arrays until the collector ran.
        """
        self.check_open()
        links = []
        try:
            try:
                for worker in workers:
                    if worker is None:
                        links.append(self._pool.take(self.address))
                    else:
                        address = Address(worker["address"], worker["port"])
                        links.append(self._pool.take(address, worker["rank"]))
                yield links
            finally:
                for link in links:
                    self._pool.give_back(link)
        except AlchemistError as error:
            if any(link.cut for link in links):
                self.lose(str(error))
            self.check_open()  # If another thread ended the session, that is the real cause.
            raise

    @contextlib.contextmanager
    def new_id(self) -> Iterator[str]:
        """Chooses an id for an upload or a call, and frees what it names if the block fails."""
        chosen = str(next(self._ids))
        try:
            yield chosen
        except BaseException:
            self.reaper.abandon(chosen)
            raise

    def lose(self, how: str) -> None:
        """Gives the session up, and fails every request in it. Twice is harmless."""
        self.loss = self.loss or how
        self.reaper.stop()
        self._pool.close()
        self._lifeline.close()

    def close(self) -> None:
        self._closed = True
        try:
            self.reaper.stop()
            self._pool.close()
            self._lifeline.deadline = time.monotonic() + ANSWER_SECONDS
            with contextlib.suppress(AlchemistError):  # A lost server has nothing left to close.
                self._lifeline.request({"op": "close", "context": self.id})
        finally:
            self._lifeline.close()

    def _ask(
        self,
        header: Mapping[str, object],
        on_wait: Callable[[float], None] | None = None,
        on_link: Callable[[Link], None] | None = None,
    ) -> Json:
        with self.links([None]) as [link]:
            if on_wait:
                link.on_wait = lambda: on_wait(link.progress)
            if on_link:
                on_link(link)
            return link.request({**header, "context": self.id})


# How many forks led to this process. It is checked often, and costs no system call as an id would.
_forks = 0


def _count_fork() -> None:
    global _forks
    _forks += 1


os.register_at_fork(after_in_child=_count_fork)
