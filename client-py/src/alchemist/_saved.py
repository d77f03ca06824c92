"""Arrays that are kept by name in the server's state folder."""

import contextlib
import secrets
from collections.abc import Sequence
from typing import TYPE_CHECKING

from alchemist._arguments import valid_text
from alchemist._array import Array
from alchemist._errors import InputError
from alchemist._history import witness
from alchemist._history.graph import Step
from alchemist._link import Json, Link
from alchemist._session import Lease, Session
from alchemist._transfer import Description
from alchemist._waiting import Waiting

if TYPE_CHECKING:
    from alchemist._context import Context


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


def load(self: "Context", name: str) -> Array:
    """Return the array that any context saved under `name`, with no copy if it is in memory.

    Raises
    ------
    InputError
        If there is none, or its files are damaged.
    """
    return Array._make(self._recovery, _Load(_name(name)))[0]


def saved(self: "Context") -> list[str]:
    """Return the names of the server's saved arrays, sorted."""
    return self._recovery.persist(_names)


def delete(self: "Context", name: str) -> None:
    """Remove a saved array. Arrays that were loaded from it stay valid until the server is lost.

    Raises
    ------
    InputError
        If there is none of that name.
    """
    request = {"op": "delete", "name": _name(name)}
    carriers: list[Link] = []

    def attempt(session: Session) -> None:
        if not carriers or name in _names(session):  # Else only the answer was lost.
            session.request(request, None, carriers.append)

    self._recovery.persist(attempt)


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
