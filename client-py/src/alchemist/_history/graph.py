"""The record: an array's hold keeps its node, a node its step, and a step its inputs' nodes.

Every reference in the other direction is weak. So history ends with the last array that needs it,
and a freed array leaves the server though its node lives on.
"""

import itertools
import weakref
from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Sequence
from typing import Any

from numpy.typing import NDArray

from alchemist._control.session import Lease, Session
from alchemist._wire.description import Description

_serials = itertools.count()


class Step(ABC):
    """Work that makes arrays. It may run again, in another session."""

    inputs: Sequence["Node"] = ()
    # What its first run made, and the hold on each.
    made: Sequence[Description] = ()
    holds: Sequence["weakref.ref[Hold]"] = ()
    # By output, a trace of the values that have left the server.
    witnesses: dict[int, NDArray[Any]] | None = None
    # The bytes that it keeps alive in this process. Steps that keep the same ones share an owner.
    weight = 0

    @property
    def owner(self) -> int:
        return id(self)

    def check(self) -> None:  # noqa: B027  # Most steps may always run.
        """Raises if the step must not run now."""

    @abstractmethod
    def run(self, session: Session, inputs: Sequence[Description]) -> list[Lease]:
        """Makes its arrays, all or none. Those read from outside the server have checksums."""

    @abstractmethod
    def changed(self) -> str:
        """Says which source has changed, and what to do, for a run that made other arrays."""


class Node:
    """An array in history: output `index` of `step`. It is younger than its inputs."""

    __slots__ = ("hold", "index", "saved", "serial", "step", "stored")

    def __init__(self, hold: "Hold", stored: Description, step: Step | None, index: int) -> None:
        self.hold = weakref.ref(hold)
        self.stored = stored
        # None if no history is kept.
        self.step = step
        self.index = index
        # Loads a saved copy. Anyone may delete that, so `step` stays behind it.
        self.saved: Step | None = None
        self.serial = next(_serials)

    def lease(self, session: Session) -> Lease | None:
        """Its copy in `session`, if it has one."""
        hold = self.hold()
        return hold.lease if hold is not None and hold.lease.session is session else None

    def start_from(self, step: Step) -> None:
        """Drops the history so far, for a step with no inputs and one output."""
        self.step, self.index = step, 0


class Hold:
    """What the handles to one array share: its node, and its latest copy on a server."""

    __slots__ = ("__weakref__", "lease", "node")

    def __init__(self, lease: Lease, step: Step | None = None, index: int = 0) -> None:
        self.lease = lease
        self.node = Node(self, lease.stored, step, index)


def live_nodes(holds: Iterable[weakref.ref[Hold]]) -> list[Node]:
    """The nodes of those arrays that the user still has."""
    return [hold.node for ref in holds if (hold := ref())]


def ancestry(node: Node, known: Container[Step] = ()) -> set[Step]:
    """The steps that `node` keeps alive, less those that are `known` or lie behind them."""
    found: set[Step] = set()
    pending = [node]
    while pending:
        step = pending.pop().step
        if step is not None and step not in found and step not in known:
            found.add(step)
            pending += step.inputs
    return found
