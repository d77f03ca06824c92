"""Lets Spark's own ways of cancelling stop a routine, during which Spark runs nothing.

Spark cancels only what is active, and keeps no record of a cancellation that found nothing. So
while a routine runs, a stand-in is active in the caller's job group, or under the caller's tags.
"""

import os
import time
from typing import Any, Self

from alchemist._control.session import Session
from alchemist._running_spark import connect_session, running_context
from alchemist._spark.operation import Operation

# Quicker routines cost Spark nothing.
_DELAY_SECONDS = 0.05

# A forked child inherits its parent's connections to Spark, and must not write on them.
_PID = os.getpid()


class Cancellation:
    """While the routine runs, `check` raises Spark's exception if its stand-in was cancelled."""

    def __init__(self, session: Session, routine: str) -> None:
        self._session = session
        self._routine = routine
        self._due: float | None = time.monotonic() + _DELAY_SECONDS
        self._stand_in: Operation[Any] | None = None

    def check(self) -> None:
        if self._stand_in:
            self._stand_in.check()
        elif self._due is not None and time.monotonic() > self._due:
            self._due = None
            self._stand_in = _stand_in(self._session, self._routine)
            if self._stand_in:
                self._stand_in.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._stand_in:
            self._stand_in.give_up()


def _stand_in(session: Session, routine: str) -> Operation[Any] | None:
    if os.getpid() != _PID:
        return None
    if spark := connect_session():
        from alchemist._spark.arrow.query import StandIn

        return StandIn(spark, routine) if spark.getTags() else None
    if sc := running_context():
        from alchemist._spark import bridge

        return bridge.standing_in(session, sc, routine)
    return None
