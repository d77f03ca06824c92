"""Arrays that are kept by name in the server's state folder."""

import contextlib
import secrets
from collections.abc import Sequence

from alchemist._arguments import valid_text
from alchemist._control.session import Lease, Session
from alchemist._errors import InputError
from alchemist._handle.array import Array
from alchemist._history import witness
from alchemist._history.graph import Step
from alchemist._recovery import Recovery
from alchemist._waiting import Waiting
from alchemist._wire.description import Description
from alchemist._wire.link import Json, Link


def save(array: Array, name: str, overwrite: bool) -> None:
    recovery, source = array._recovery, _Load(_name(name))
    node, transposed = array._operand()
    stamp = secrets.token_hex(16)
    request = {"op": "save", "name": name, "overwrite": bool(overwrite), "stamp": stamp}
    request["transposed"] = transposed
    carriers: list[Link] = []

    def write(session: Session, stored: list[Description]) -> Json:
        witness.note_ancestors(session, node)
        with Waiting(session, "save") as on_wait:
            return session.request(request | {"array": stored[0].id}, on_wait, carriers.append)

    def attempt(session: Session) -> Json:
        # If only the answer was lost, the save may have replaced the array's own source.
        if carriers:
            with contextlib.suppress(InputError):
                if (found := source.load(session)[0])["stamp"] == stamp:
                    return found
        return recovery.with_arrays(session, [node], write)

    source.made = [Description.parse(recovery.persist(attempt))]
    if recovery.enabled and not transposed:
        node.saved = source


def load(recovery: Recovery, name: str) -> Array:
    return Array._make(recovery, _Load(_name(name)))[0]


def saved(recovery: Recovery) -> list[str]:
    return recovery.persist(_names)


def delete(recovery: Recovery, name: str) -> None:
    request = {"op": "delete", "name": _name(name)}
    carriers: list[Link] = []

    def attempt(session: Session) -> None:
        if not carriers or name in _names(session):  # Else only the answer was lost.
            session.request(request, None, carriers.append)

    recovery.persist(attempt)


class _Load(Step):
    def __init__(self, name: str) -> None:
        self._name = name

    def __str__(self) -> str:
        return f"loading {self._name!r}"

    def load(self, session: Session) -> tuple[Json, Lease]:
        with session.new_id() as array_id, Waiting(session, "load") as on_wait:
            found = session.request({"op": "load", "array": array_id, "name": self._name}, on_wait)
            return found, session.hold(Description.parse(found))

    def run(self, session: Session, inputs: Sequence[Description]) -> list[Lease]:
        return [self.load(session)[1]]

    def changed(self) -> str:
        return (
            f"the saved array {self._name!r} has changed; load it again, "
            "and neither overwrite nor delete a name while arrays come from it"
        )


def _names(session: Session) -> list[str]:
    names: list[str] = session.request({"op": "saved"})["names"]
    return names


def _name(name: object) -> str:
    if not isinstance(name, str):
        raise InputError(f"the name of a saved array must be a string, not {name!r:.60}")
    return valid_text(name)
