"""Runs a routine of a library, as a step of history."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from alchemist._arguments import Arguments, with_ids
from alchemist._control.registry import Registration, Registry
from alchemist._control.session import Lease, Session
from alchemist._errors import LibraryError, ServerLostError, UnknownRoutineError
from alchemist._handle.array import Array
from alchemist._history import witness
from alchemist._history.graph import Step
from alchemist._history.rebuild import cannot_rebuild
from alchemist._recovery import Recovery, current
from alchemist._waiting import Waiting
from alchemist._wire.description import Description
from alchemist._wire.link import Json, Link

# Loading runs a plugin's code, so it can crash a server. It may also wait behind another context's
# call through both of that call's crashes.
_LOSSES_IN_LOADING = 3
_UPGRADE = "; if this client is newer than the server, upgrade the server"


def context_of(*arguments: object) -> Recovery:
    """The context of the first array among `arguments`, or with none the current one."""
    for argument in arguments:
        if isinstance(argument, Array):
            return argument._recovery
    return current()


def load_library(recovery: Recovery, name: str, path: str | None) -> Registration:
    """With no `path`, the library that has that name, else the bundled one."""
    if path is None and (known := recovery.libraries.latest.get(name)):
        return known

    def register(session: Session) -> Registration:
        return recovery.libraries.register(session, name, path)

    if path is None:
        return recovery.persist(register)
    return recovery.persist(register, what=f"the loading of {path}", losses=_LOSSES_IN_LOADING)


def describe_routine(library: Registration, name: str) -> Json:
    routines: list[Json] = library.description["routines"]
    for routine in routines:
        if routine["name"] == name:
            return routine
    known = ", ".join(routine["name"] for routine in routines) or "none"
    advice = _UPGRADE if library.path is None else ""
    raise UnknownRoutineError(
        f"the library {library.name} has no routine {name!r}; it has {known}{advice}"
    )


def call(
    recovery: Recovery, library: str, routine: str, arguments: Mapping[str, object]
) -> list[tuple[str, Any]]:
    """Runs a routine, and returns its named outputs. An argument of None is left out."""
    recovery.check_open()
    registered = load_library(recovery, library, None)
    description = describe_routine(registered, routine)
    known = {parameter["name"] for parameter in description["parameters"]}
    for name, argument in arguments.items():
        if name not in known and argument is not None:
            raise LibraryError(f"{library}.{routine} has no parameter {name!r}{_UPGRADE}")
    encoded = Arguments(recovery, routine)
    try:
        encoded.encode(description["parameters"], arguments)
        step = _Call(recovery.libraries, registered, description, encoded)
        arrays = iter(Array._make(recovery, step))
        return [(output["name"], _decode(output["value"], arrays)) for output in step.finish()]
    finally:
        for array in encoded.sent:
            array._release()


def bundled(library: str, routine: str, **arguments: object) -> dict[str, Any]:
    """Runs a routine of a bundled library, in the context that its arguments imply."""
    return dict(call(context_of(*arguments.values()), library, routine, arguments))


class _Call(Step):
    # Losses that it may have caused, since it last succeeded.
    _crashes = 0
    _may_have_run = False

    def __init__(
        self, libraries: Registry, library: Registration, routine: Json, arguments: Arguments
    ) -> None:
        self._libraries, self._library, self._routine = libraries, library, routine
        self._values, self._paths = arguments.values, arguments.paths
        self._outputs: list[Json] = []
        self.inputs, self.weight = arguments.inputs, arguments.size

    def __str__(self) -> str:
        return f"{self._library.name}.{self._routine['name']}"

    def finish(self) -> list[Json]:
        """The outputs of its first run. It drops what no later run can need."""
        if not self._routine["pure"]:
            self.inputs, self._values, self.weight = (), {}, 0
        outputs, self._outputs = self._outputs, []
        return outputs

    def check(self) -> None:
        if self._may_have_run and self.made:
            raise ServerLostError(
                cannot_rebuild(
                    f"it comes from {self}, which is not marked pure and so is never run twice; "
                    "to keep such a result through a loss, save it with A.save(name)"
                )
            )
        if self._may_have_run:
            raise ServerLostError(
                f"the server was lost during {self}, which is not marked pure and so is never run "
                "twice; see whether it took effect, and call it again"
            )
        if self._crashes == 2:
            self._crashes = 0
            raise LibraryError(
                f"{self} crashed the server twice, the second time with no other work running, so "
                "it is not tried again; see the server's log"
            )

    def run(self, session: Session, inputs: Sequence[Description]) -> list[Lease]:
        name, pure = self._routine["name"], self._routine["pure"]
        request: Json = {"op": "call", "library": self._libraries.name_in(session, self._library)}
        request |= {"routine": name, "arguments": with_ids(self._values, inputs)}
        if self._crashes:
            request["alone"] = True
        if session.checksums and pure and self._paths:
            request["checksum"] = True
        if session.checksums and not pure:
            for node in self.inputs:
                witness.note_ancestors(session, node)
            session.ping()  # It has one chance, which a loss from before must not take.
        carriers: list[Link] = []
        with session.new_id() as request["id"], Waiting(session, name) as on_wait:
            try:
                outputs = session.request(request, on_wait, carriers.append)["outputs"]
            except ServerLostError:
                if carriers and pure:
                    self._crashes = 2 if carriers[0].started else 1
                raise
            finally:
                self._may_have_run = bool(carriers) and not pure
            self._crashes = 0
            if not self.made:
                self._outputs = outputs
            arrays = (output["value"].get("array") for output in outputs)
            return [session.hold(Description.parse(array)) for array in arrays if array]

    def changed(self) -> str:
        if not self._paths:
            return f"what {self} gives has changed, though it is marked pure"
        more = ", …" if len(self._paths) > 1 else ""
        return (
            f"{self._paths[0]}{more} has changed since {self} read it; read it again, "
            "and save arrays whose files may change"
        )


def _decode(value: Json, arrays: Iterator[Array]) -> object:
    match value:
        case {"array": _}:
            return next(arrays)
        case {"float": real}:
            return float(real)
        case {"bytes": text}:
            return base64.b64decode(text)
        case {"bool": plain} | {"int": plain} | {"string": plain}:
            return plain
    raise LibraryError(f"an output is of the unknown type {', '.join(value)}; upgrade this client")
