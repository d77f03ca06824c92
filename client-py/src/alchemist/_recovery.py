"""What makes a context outlive its server: the present session, and the history of its arrays."""

import atexit
import contextlib
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from alchemist._control.registry import Registry
from alchemist._control.server import Server, rank_count
from alchemist._control.session import Lease, Session
from alchemist._errors import (
    AlchemistError,
    InputError,
    RecoveryWarning,
    ServerLostError,
)
from alchemist._history.bounds import Bounds
from alchemist._history.graph import Hold, Node, Step
from alchemist._history.rebuild import Leases, rebuild, take_copies
from alchemist._lazy.graph import Graph
from alchemist._wire.description import Description

DEFAULT_TIMEOUT = 30

# An operation that meets this many losses is probably their cause.
_LOSSES = 8

T = TypeVar("T")


class Recovery:
    """The inside of a context. It lasts until `close`, or until the process ends. Thread-safe.

    All work goes through `persist`, `use` or `make`, which repeat it after a loss. So work is
    given its session and its arrays' ids, and keeps neither.
    """

    def __init__(
        self,
        server: str | os.PathLike[str] | None,
        workers: int | None,
        timeout: float,
        recover: bool,
        options: Mapping[str, object],
    ) -> None:
        workers = None if workers is None else rank_count(workers)
        self.enabled = recover
        self.libraries = Registry()
        self.graph = Graph()
        self._server = Server(server, timeout, options, recover=recover)
        self._bounds = Bounds()
        self._losses = 0
        self._closed = False
        # A signal handler may come here in the middle of any of these.
        self._closing, self._replacing = threading.RLock(), threading.RLock()
        self._changing_history = threading.RLock()
        self.session = self._server.open(workers)
        _open.append(self)

    @property
    def is_open(self) -> bool:
        return self.session.is_open

    def check_open(self) -> None:
        if not self.session.is_open:
            self.session.check_open()

    def persist(
        self,
        work: Callable[[Session], T],
        *,
        what: str = "one operation",
        losses: int = _LOSSES,
    ) -> T:
        """Does `work` in the present session, and after a loss in the next one."""
        for _ in range(losses):
            session = self._live_session()
            try:
                return work(session)
            except Exception as error:
                if not (self.enabled and _is_loss(session, error)):
                    raise
        self._live_session()
        raise ServerLostError(f"the server was lost {losses} times during {what}; see its log")

    def use(self, nodes: Sequence[Node], work: Callable[[Session, list[Description]], T]) -> T:
        """As `persist`, for work on arrays, which are first rebuilt if they were lost."""
        return self.persist(lambda session: self.with_arrays(session, nodes, work))

    def with_arrays(
        self,
        session: Session,
        nodes: Sequence[Node],
        work: Callable[[Session, list[Description]], T],
    ) -> T:
        """One attempt of `use`."""
        leases: Leases = {}
        try:
            if not take_copies(session, nodes, leases):
                with self._changing_history:
                    # A thread that is behind must not put its dead copies in place of live ones.
                    session.check_open()
                    rebuild(session, nodes, leases)
            return work(session, [leases[node].stored for node in nodes])
        finally:
            leases.clear()  # A traceback must not keep them on the server.

    def make(self, step: Step) -> list[Hold]:
        """Runs a new step, and records it."""

        def attempt(session: Session) -> list[Lease]:
            step.check()
            if self._bounds.is_due:
                self._review(session)
            return self.with_arrays(session, step.inputs, step.run)

        return self._record(step, self.persist(attempt))

    def close(self) -> None:
        if self.session.is_inherited:
            return
        with self._closing, contextlib.ExitStack() as steps:
            if self._closed:
                return
            steps.callback(self._server.release)
            steps.callback(self._bounds.clear)
            steps.callback(_open.remove, self)
            self._closed = True
            self.session.close()

    def _record(self, step: Step, leases: list[Lease]) -> list[Hold]:
        if not self.enabled:
            return [Hold(lease) for lease in leases]
        holds = [Hold(lease, step, index) for index, lease in enumerate(leases)]
        step.made = [lease.stored for lease in leases]
        step.holds = [hold.node.hold for hold in holds]
        self._bounds.add(step)
        return holds

    def _review(self, session: Session) -> None:
        if self._changing_history.acquire(blocking=False):
            try:
                self._bounds.review(session)
            finally:
                self._changing_history.release()

    def _live_session(self) -> Session:
        session = self.session
        try:
            session.check_alive()
            return session
        except ServerLostError:
            if not self.enabled:
                raise
        since = time.monotonic()
        with self._replacing:
            if self.session is session:
                self._replace(session, since)
            return self.session

    def _replace(self, lost: Session, since: float) -> None:
        self.session = self._server.reopen(lost, since, self.check_open)
        if self._closed:
            self.session.close()
            self.check_open()
        self._losses += 1
        # The count keeps Python from taking it for a repeat, which it would not show.
        warnings.warn(
            f"the server at {lost.address} was lost (loss {self._losses} of this context) and is "
            "back; arrays are rebuilt as they are needed",
            RecoveryWarning,
            stacklevel=_depth_in_package(),
        )


def _is_loss(session: Session, error: Exception) -> bool:
    """Whether `error` came of losing `session`, and not, say, of an executor's network."""
    if not session.is_open:
        return False
    if isinstance(error, ServerLostError):
        try:
            session.ping()
        except AlchemistError:
            session.lose(str(error))
    # A context that ended with its lifeline is unknown to the server. Spark has errors of its own.
    may_follow = isinstance(error, ServerLostError | InputError)
    return (may_follow or not isinstance(error, AlchemistError)) and session.is_lost


def _depth_in_package() -> int:
    """The `stacklevel` at which a warning of the caller's names the user's line."""
    depth, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("alchemist."):
        depth, frame = depth + 1, frame.f_back
    return depth


def current() -> Recovery:
    """The latest context still open, or with none a new one."""
    global _implicit
    with _connecting:
        # Nobody else can close a context that was opened here, so one that stays lost is replaced.
        if _implicit is not None and _open[-1:] == [_implicit] and _implicit.session.is_lost:
            try:
                _implicit._live_session()
            except AlchemistError:
                _implicit.close()
        if latest := _open[-1:]:
            return latest[0]
        _implicit = Recovery(None, None, DEFAULT_TIMEOUT, True, {})
        return _implicit


_open: list[Recovery] = []
_implicit: Recovery | None = None
_connecting = threading.Lock()


@atexit.register
def _close_all() -> None:
    for recovery in _open[::-1]:
        recovery.close()


def _forget_inherited_contexts() -> None:
    global _connecting, _implicit
    _connecting, _implicit = threading.Lock(), None
    _open.clear()


os.register_at_fork(after_in_child=_forget_inherited_contexts)
