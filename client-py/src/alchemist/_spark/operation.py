"""Runs a blocking call into Spark on a thread of its own, so that the caller can give it up.

A Ctrl-C that lands in a call to the JVM breaks the thread's connection and loses its job group,
and PySpark's handler needs that connection itself. So the caller only ever waits here.
"""

import _thread
import contextlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, TypeVar

from alchemist._control.session import Session
from alchemist._progress import Progress

T = TypeVar("T")

_TICK_SECONDS = 0.1
# How long a caller that gives up waits for Spark to stop. Cancelling goes on after that.
_STOP_SECONDS = 1.0


class Operation(ABC, Generic[T]):
    """Work in Spark that can be watched and cancelled from outside. It runs once."""

    def __init__(self) -> None:
        self._ended = threading.Event()
        self._unwanted = False
        self._fraction = 0.0
        self._outcome: list[T] = []
        self._failure: BaseException | None = None
        self._undo: Callable[[], object] = lambda: None

    @abstractmethod
    def _work(self) -> T: ...

    @abstractmethod
    def _cancel(self) -> None:
        """Called until `_work` ends, so one that comes too early may be lost."""

    def _progress(self) -> float:
        return self._fraction

    def run(self, session: Session, label: str, undo: Callable[[], object] = lambda: None) -> T:
        """Waits for the result. `undo` runs if the work ends after the caller has given up."""
        self._undo = undo
        try:
            self.start()
            with Progress(label) as progress:
                while not self._ended.wait(_TICK_SECONDS):
                    session.check_alive()
                    progress.update(self._fraction)
        except BaseException:
            self.give_up()
            self._ended.wait(_STOP_SECONDS)
            raise
        if self._failure:
            session.check_open()  # If another thread closed the context, that is the real cause.
        self.check()
        return self._outcome.pop()

    def start(self) -> None:
        _thread.start_new_thread(self._perform, ())

    def give_up(self) -> None:
        self._unwanted = True

    def check(self) -> None:
        """Raises what the work has failed with, if it has."""
        if self._failure:
            raise self._failure

    def _perform(self) -> None:
        _thread.start_new_thread(self._supervise, ())
        try:
            self._outcome.append(self._work())
        except BaseException as error:
            self._failure = error
        if self._unwanted:
            self._undo()
        self._ended.set()

    def _supervise(self) -> None:
        while not self._ended.wait(_TICK_SECONDS):
            # If Spark has gone, the work fails and says so.
            with contextlib.suppress(Exception):
                if self._unwanted:
                    self._cancel()
                else:
                    self._fraction = self._progress()
