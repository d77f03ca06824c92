"""Arrays that are kept by name in the server's state folder."""

from typing import TYPE_CHECKING

from alchemist._array import Array
from alchemist._calls import valid_text
from alchemist._errors import InputError
from alchemist._transfer import Description
from alchemist._waiting import Waiting

if TYPE_CHECKING:
    from alchemist._context import Context


def save(array: Array, name: str, overwrite: bool) -> None:
    reference, session = array._reference(), array._session
    request = {"op": "save", "array": reference["id"], "transposed": reference["transposed"]}
    with Waiting(session, "save") as on_wait:
        session.request(request | {"name": _name(name), "overwrite": bool(overwrite)}, on_wait)


def load(self: "Context", name: str) -> Array:
    """Return the array that any context saved under `name`, with no copy if it is in memory.

    Raises
    ------
    InputError
        If there is none, or its files are damaged.
    """
    session = self._session
    with session.new_id() as array_id, Waiting(session, "load") as on_wait:
        loaded = session.request({"op": "load", "array": array_id, "name": _name(name)}, on_wait)
        return Array._adopt(session, Description.parse(loaded))


def saved(self: "Context") -> list[str]:
    """Return the names of the server's saved arrays, sorted."""
    names: list[str] = self._session.request({"op": "saved"})["names"]
    return names


def delete(self: "Context", name: str) -> None:
    """Remove a saved array. Arrays that were loaded from it stay valid.

    Raises
    ------
    InputError
        If there is none of that name.
    """
    self._session.request({"op": "delete", "name": _name(name)})


def _name(name: object) -> str:
    if not isinstance(name, str):
        raise InputError(f"the name of a saved array must be a string, not {name!r:.60}")
    return valid_text(name)
