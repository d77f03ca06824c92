"""The server of one context, named or private, through all its starts."""

import contextlib
import math
import numbers
import os
import time
from collections.abc import Callable, Mapping
from typing import cast

from alchemist._control import discovery
from alchemist._control.private_server import PrivateServer
from alchemist._control.session import ANSWER_SECONDS, Session
from alchemist._errors import InputError, ServerLostError
from alchemist._wire.link import Connection, Link

# How long a server gets to open a context, however little of the timeout is left.
_OPEN_SECONDS = 2.0
_RETRY_SECONDS = 0.01
# Sockets refuse much longer timeouts.
_FOR_EVER = 1e8


class Server:
    """Opens sessions: the first, and one after each loss."""

    def __init__(
        self,
        server: str | os.PathLike[str] | None,
        timeout: float,
        options: Mapping[str, object],
        *,
        recover: bool,
    ) -> None:
        self._timeout = _seconds(timeout)
        self._options = options
        self._recover = recover
        self._named = discovery.find(server)
        self._private: PrivateServer | None = None

    def open(self, workers: int | None) -> Session:
        """Opens a context on the named server, or else starts a private one."""
        with contextlib.ExitStack() as on_failure:
            if self._named is None:
                self._private = PrivateServer(workers, self._options)
                on_failure.callback(self._private.stop, patience=1.0)
                connection = self._private.wait_until_ready(self._timeout)
                lifeline = Link(connection, time.monotonic() + ANSWER_SECONDS)
            elif given := [name for name, value in self._options.items() if value is not None]:
                raise InputError(
                    f"options ({', '.join(given)}) are for a private server, but "
                    f"{self._named.origin} names another; give them as flags to `alchemist serve`"
                )
            else:
                connection, lifeline = self._named.reach(self._timeout)
            session = self._open_on(connection, lifeline, workers)
            on_failure.pop_all()
        return session

    def reopen(self, lost: Session, since: float, check: Callable[[], None]) -> Session:
        """Opens a context like `lost`. A supervised server is awaited until `check` raises."""
        deadline = since + lost.comeback
        while True:
            check()
            try:
                left = max(deadline - time.monotonic(), _OPEN_SECONDS)
                return self._try(lost, time.monotonic() + min(left, lost.handshake))
            except ServerLostError as error:
                if error._is_mismatch or time.monotonic() > deadline or self._has_stopped():
                    raise ServerLostError(f"{lost.loss}. It has not come back: {error}") from None
            time.sleep(_RETRY_SECONDS)

    def release(self) -> None:
        if self._private is not None:
            self._private.stop()

    def _try(self, lost: Session, deadline: float) -> Session:
        if self._named is None or self._named.is_gone():
            connection, lifeline = lost.connection, Link(lost.connection, deadline)
        else:
            connection, lifeline = self._named.attempt(deadline)
        session = self._open_on(connection, lifeline, lost.workers)
        try:
            session.ping()  # A coordinator outlives its workers by a moment.
        except BaseException:
            session.lose("it was not yet whole")
            raise
        return session

    def _has_stopped(self) -> bool:
        """Whether nothing is left to start it again. A supervisor removes the file as it ends."""
        if self._private is not None:
            return self._private.has_ended()
        return self._named is not None and self._named.is_gone()

    def _open_on(self, connection: Connection, lifeline: Link, workers: int | None) -> Session:
        try:
            lifeline.deadline = max(lifeline.deadline, time.monotonic() + _OPEN_SECONDS)
            comeback = self._timeout if self._recover and connection.supervised else 0.0
            return Session(
                connection, lifeline, workers, checksums=self._recover, comeback=comeback
            )
        except BaseException:
            lifeline.close()
            raise


def _seconds(timeout: object) -> float:
    if not isinstance(timeout, numbers.Real) or math.isnan(timeout) or timeout < 0:
        raise InputError(f"timeout must be a number of seconds, 0 or more, not {timeout!r}")
    return min(float(timeout), _FOR_EVER)


def rank_count(workers: object) -> int:
    is_integer = isinstance(workers, numbers.Integral) and not isinstance(workers, bool)
    if not (is_integer and 1 <= (count := int(cast(int, workers))) < 2**31):
        raise InputError(f"workers must be a number of ranks, 1 or more, not {workers!r}")
    return count
