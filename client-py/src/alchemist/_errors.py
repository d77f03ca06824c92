"""The exception classes, and the kinds of error on the wire that they stand for."""

from collections.abc import Mapping

from numpy.exceptions import AxisError
from numpy.linalg import LinAlgError


class AlchemistError(Exception):
    """The base of every error that Alchemist raises."""


class InputError(AlchemistError, ValueError):
    """A bad shape, value or file; a freed array; a closed context."""


class BadIndexError(InputError, IndexError):
    """An index is out of bounds, or is no index."""


class BadAxisError(InputError, AxisError):
    """An array has no such axis."""


class BadTypeError(InputError, TypeError):
    """A function does not take this type, or the server does not have the function."""


class BadRangeError(InputError, OverflowError):
    """A number does not fit in an array's type."""


class NumericalError(AlchemistError, LinAlgError):
    """A matrix is singular or indefinite, or an iteration did not converge."""


class OutOfMemoryError(AlchemistError, MemoryError):
    """The work is over the server's budget, or a download is too large for the client."""


class AccessError(AlchemistError, PermissionError):
    """The token is wrong, or a path lies outside the folders that the server allows."""


class ServerLostError(AlchemistError, ConnectionError):
    """There is no server, or it has died and taken with it what cannot be rebuilt."""

    # Whether the server is there but speaks another version, so that waiting would not help.
    _is_mismatch = False


class LibraryError(AlchemistError):
    """A file is no plugin, a routine is unknown, or a plugin failed."""


class UnknownRoutineError(LibraryError, AttributeError):
    """A library has no such routine."""


class RecoveryWarning(RuntimeWarning):
    """The server was lost and is back. The program goes on."""


_KINDS: dict[str, type[AlchemistError]] = {
    "input": InputError,
    "numerical": NumericalError,
    "memory": OutOfMemoryError,
    "access": AccessError,
    "library": LibraryError,
    "lost": ServerLostError,
}


def mismatch(finding: str, theirs: int, ours: int) -> ServerLostError:
    """`finding` says what of the server's has the version `theirs`."""
    older = "the server" if theirs < ours else "this client"
    error = ServerLostError(f"{finding}, but this client has version {ours}; upgrade {older}")
    error._is_mismatch = True
    return error


def to_wire(error: AlchemistError) -> dict[str, str]:
    """The inverse of `from_wire`."""
    kinds = (kind for kind, exception in _KINDS.items() if isinstance(error, exception))
    return {"kind": next(kinds, "protocol"), "message": str(error)}


def from_wire(error: Mapping[str, object]) -> AlchemistError:
    """The exception for the ``error`` field of an answer."""
    return _KINDS.get(str(error.get("kind")), AlchemistError)(str(error.get("message")))
