"""The inside of a context: its life on the server, and the one path that its requests take."""

import atexit
import contextlib
import itertools
import math
import numbers
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import cast

from alchemist import _discovery
from alchemist._errors import AlchemistError, InputError
from alchemist._link import Address, Connection, Json, Link
from alchemist._pool import Pool
from alchemist._private_server import PrivateServer
from alchemist._reaper import Reaper

DEFAULT_TIMEOUT = 30

# How long a server that is known to be up gets to greet a link, or to close a context.
_ANSWER_SECONDS = 10.0
# How long it gets to open a context, however little of the timeout is left.
_OPEN_SECONDS = 2.0
# Sockets refuse much longer timeouts.
_FOR_EVER = 1e8
# The requests that take a list of arrays to free first, which saves a round trip.
_CARRY_FREES = ("begin", "call")


class Session:
    """A context on a server. It lasts until `close`, or until the process ends. Thread-safe."""

    def __init__(
        self,
        connection: Connection,
        lifeline: Link,
        workers: int | None,
        private_server: PrivateServer | None,
    ) -> None:
        opened = lifeline.request({"op": "open", "workers": workers})
        self.id: int = opened["context"]
        self.workers = len(opened["workers"])
        self.connection = connection
        self.address = connection.address
        self.incarnation = lifeline.incarnation
        # Whether sends ask for checksums, and how many seconds a lost server is waited for.
        self.checksums, self.comeback = False, 0.0
        self.libraries: dict[str, Json] = {}
        self._lifeline = lifeline
        self._private_server = private_server
        self._pool = Pool(connection, lifeline.incarnation, min(lifeline.patience, _ANSWER_SECONDS))
        self._ids = itertools.count(1)
        self._pid = os.getpid()
        self._closed = False
        self._closing = threading.RLock()
        self.reaper = Reaper(lambda ids: self._ask({"op": "free", "arrays": ids}))
        _open_sessions.append(self)

    @property
    def is_open(self) -> bool:
        return not self._closed and self._pid == os.getpid()

    def check_open(self) -> None:
        if self._pid != os.getpid():
            raise InputError(
                "the context belongs to the process that this one was forked from; "
                "call alchemist.connect() here"
            )
        if self._closed:
            raise InputError(
                "the context is closed, and its arrays ended with it; "
                "fetch results before closing it, or connect again"
            ) from None

    def request(
        self, header: Mapping[str, object], on_wait: Callable[[float], None] | None = None
    ) -> Json:
        """Asks the coordinator, after the frees that are due, so that it sees the true budget.

        Until the answer comes, `on_wait` is given the progress often. It may raise, to cancel.
        """
        self.check_open()
        if header["op"] not in _CARRY_FREES:
            self.reaper.settle()
            return self._ask(header, on_wait)
        return self.reaper.settle_with(lambda ids: self._ask({**header, "free": ids}, on_wait))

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
        except AlchemistError:
            self.check_open()  # If another thread closed the context, that is the real cause.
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

    def close(self) -> None:
        if self._pid != os.getpid():
            return
        with self._closing, contextlib.ExitStack() as steps:
            if self._closed:
                return
            if self._private_server is not None:
                steps.callback(self._private_server.stop)
            steps.callback(self._lifeline.close)
            steps.callback(_open_sessions.remove, self)
            self._closed = True
            self.reaper.stop()
            self._pool.close()
            self._lifeline.deadline = time.monotonic() + _ANSWER_SECONDS
            with contextlib.suppress(AlchemistError):  # A lost server has nothing left to close.
                self._lifeline.request({"op": "close", "context": self.id})

    def _ask(
        self, header: Mapping[str, object], on_wait: Callable[[float], None] | None = None
    ) -> Json:
        with self.links([None]) as [link]:
            if on_wait:
                link.on_wait = lambda: on_wait(link.progress)
            return link.request({**header, "context": self.id})


def rank_count(workers: object) -> int:
    is_integer = isinstance(workers, numbers.Integral) and not isinstance(workers, bool)
    if not (is_integer and 1 <= (count := int(cast(int, workers))) < 2**31):
        raise InputError(f"workers must be a number of ranks, 1 or more, not {workers!r}")
    return count


def open_session(
    server: str | os.PathLike[str] | None,
    workers: int | None,
    timeout: float,
    options: Mapping[str, object],
) -> Session:
    """Opens a context on the named server, or else on a private one."""
    workers = None if workers is None else rank_count(workers)
    if not isinstance(timeout, numbers.Real) or math.isnan(timeout) or timeout < 0:
        raise InputError(f"timeout must be a number of seconds, 0 or more, not {timeout!r}")
    timeout = min(float(timeout), _FOR_EVER)

    named = _discovery.find(server)
    with contextlib.ExitStack() as on_failure:
        if named is None:
            private_server = PrivateServer(workers, options)
            on_failure.callback(private_server.stop, patience=1.0)
            connection = private_server.wait_until_ready(timeout)
            lifeline = Link(connection, time.monotonic() + _ANSWER_SECONDS)
        elif given := [name for name, value in options.items() if value is not None]:
            raise InputError(
                f"options ({', '.join(given)}) are for a private server, but {named.origin} names "
                "another; give them as flags to `alchemist serve`"
            )
        else:
            private_server = None
            connection, lifeline = named.reach(timeout)
        on_failure.callback(lifeline.close)
        lifeline.deadline = max(lifeline.deadline, time.monotonic() + _OPEN_SECONDS)
        session = Session(connection, lifeline, workers, private_server)
        on_failure.pop_all()
    return session


def current_session() -> Session:
    """The latest context still open, or with none a new one."""
    global _implicit_session
    with _connecting:
        # Nobody else can close a context that was opened here, so one that is lost is replaced.
        if _implicit_session is not None and _implicit_session._lifeline.ended():
            _implicit_session.close()
        if latest := _open_sessions[-1:]:
            return latest[0]
        _implicit_session = open_session(None, None, DEFAULT_TIMEOUT, {})
        return _implicit_session


_open_sessions: list[Session] = []
_implicit_session: Session | None = None
_connecting = threading.Lock()


@atexit.register
def _close_all() -> None:
    for session in _open_sessions[::-1]:
        session.close()


def _forget_inherited_sessions() -> None:
    global _connecting, _implicit_session
    _connecting, _implicit_session = threading.Lock(), None
    _open_sessions.clear()


os.register_at_fork(after_in_child=_forget_inherited_sessions)
