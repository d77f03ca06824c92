"""Cuts histories that have grown long, in steps or in the bytes of their sources."""

import contextlib
import weakref
from collections.abc import Collection, Sequence
from typing import NamedTuple, NoReturn

from alchemist._control.session import Session
from alchemist._errors import ServerLostError
from alchemist._history import witness
from alchemist._history.graph import Hold, Node, Step, ancestry, live_nodes
from alchemist._history.rebuild import cannot_rebuild
from alchemist._history.snapshot import Snapshot
from alchemist._size import in_lengths
from alchemist._wire.description import Description


class _Limit(NamedTuple):
    """The most history that one array may keep alive. Its `spared` largest sources are free."""

    steps: int
    bytes: int
    spared: int

    def admits(self, steps: Collection[Step]) -> bool:
        if len(steps) > self.steps:
            return False
        weights = sorted({step.owner: step.weight for step in steps if step.weight}.values())
        return sum(weights[: -self.spared]) <= self.bytes


# An array of up to this size is copied here, which loses nothing. A larger one loses its history,
# so it gets much more room.
_SNAPSHOT_BYTES = 64 << 20
_BEFORE_SNAPSHOT = _Limit(steps=1000, bytes=128 << 20, spared=1)
_BEFORE_FORGETTING = _Limit(steps=10_000, bytes=1 << 30, spared=4)

# A review is due after this many steps, or as many as the last one found, so that its cost for each
# step is constant. A source counts as a step for each `_BYTES_PER_STEP`.
_REVIEW_STEPS = 1024
_BYTES_PER_STEP = 32 << 10


class Bounds:
    """Knows every array that has a history. Any thread may `add`; one at a time may `review`."""

    def __init__(self) -> None:
        self._holds: list[weakref.ref[Hold]] = []
        self._credit = _REVIEW_STEPS

    @property
    def is_due(self) -> bool:
        return self._credit <= 0

    def add(self, step: Step) -> None:
        self._holds += step.holds
        self._credit -= 1 + step.weight // _BYTES_PER_STEP

    def review(self, session: Session) -> None:
        """Charges each step to the oldest array that keeps it, and cuts those over their limit."""
        charged: set[Step] = set()
        for node in self._live_nodes():
            steps = ancestry(node, charged)
            if len(steps) > 1 and not _limit(node).admits(steps):
                _cut(session, node, steps, charged)
                steps = ancestry(node, charged)
            charged |= steps
        self._credit = max(_REVIEW_STEPS, len(charged))

    def clear(self) -> None:
        """Lets go of every source, though handles may outlive their context."""
        for node in self._live_nodes():
            node.step = node.saved = None

    def _live_nodes(self) -> list[Node]:
        known = self._holds[:]
        nodes = live_nodes(known)
        self._holds[: len(known)] = [node.hold for node in nodes]
        return nodes


class _Forgotten(Step):
    def __init__(self, array: Description) -> None:
        self._array = array

    def check(self) -> NoReturn:
        raise ServerLostError(cannot_rebuild(self.changed()))

    def run(self, session: Session, inputs: Sequence[Description]) -> NoReturn:
        self.check()

    def changed(self) -> str:
        return (
            f"the history of a {in_lengths(self._array.shape)} array grew too long to keep; in a "
            "long loop, save the array now and then, as in x.save(name, overwrite=True)"
        )


def _limit(node: Node) -> _Limit:
    return _BEFORE_SNAPSHOT if _is_small(node.stored) else _BEFORE_FORGETTING


def _is_small(array: Description) -> bool:
    return array.nbytes <= _SNAPSHOT_BYTES


def _cut(session: Session, node: Node, steps: set[Step], charged: set[Step]) -> None:
    # What lies behind a saved copy is only a fallback, so it is the first to go.
    saved = [given for step in steps for given in step.inputs if given.saved]
    for behind in [node, *saved]:
        if behind.saved and behind.step in steps:
            behind.start_from(behind.saved)
            behind.saved = None
    if (saved or node.step not in steps) and _limit(node).admits(ancestry(node, charged)):
        return
    if not _is_small(node.stored):
        node.start_from(_Forgotten(node.stored))
    # One that was lost and not yet rebuilt keeps its history, which cannot grow meanwhile.
    elif lease := node.lease(session):
        with contextlib.suppress(MemoryError):
            witness.note_ancestors(session, node)
            node.start_from(Snapshot(session, lease.stored))
