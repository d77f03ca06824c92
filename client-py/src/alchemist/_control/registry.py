"""The libraries that a context knows, and loading them again in a new session."""

from typing import NamedTuple

from alchemist._control.session import Session
from alchemist._errors import LibraryError
from alchemist._wire.link import Json


class Registration(NamedTuple):
    """One build of a library. A bundled one has no `path`."""

    name: str
    path: str | None
    description: Json


class Registry:
    def __init__(self) -> None:
        self.latest: dict[str, Registration] = {}

    def register(self, session: Session, name: str, path: str | None) -> Registration:
        registered = self.latest[name] = Registration(name, path, _load(session, name, path))
        return registered

    def name_in(self, session: Session, library: Registration) -> str:
        """What `session` calls this very build, which it loads if it must."""
        name, path, description = library
        if path is None:  # A call loads it.
            return name
        digest = description["digest"]
        if self.latest[name].description["digest"] != digest:
            name += f"@{digest[:8]}"
        if session.digests.get(name) != digest and _load(session, name, path)["digest"] != digest:
            raise LibraryError(
                f"the server was lost, and {path} has changed since it was registered as "
                f"{library.name}; register it again, and repeat the calls"
            )
        return name


def _load(session: Session, name: str, path: str | None) -> Json:
    description = session.request({"op": "library", "name": name, "path": path})
    session.digests[name] = description["digest"]
    return description
