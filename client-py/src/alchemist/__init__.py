"""Distributed linear algebra on MPI, called from Python.

Examples
--------
>>> import alchemist
>>> from alchemist import linalg
>>> with alchemist.connect(workers=2) as ac:
...     Q, R = linalg.qr(ac.send([[3.0], [4.0]]))
...     R.to_numpy()
array([[5.]])
"""

from alchemist import array, linalg, stats
from alchemist._context import Context, connect
from alchemist._errors import (
    AccessError,
    AlchemistError,
    BadAxisError,
    BadIndexError,
    BadRangeError,
    BadTypeError,
    InputError,
    LibraryError,
    NumericalError,
    OutOfMemoryError,
    RecoveryWarning,
    ServerLostError,
    UnknownRoutineError,
)
from alchemist._handle.array import Array
from alchemist._library import Library
from alchemist._profile import Profile, ProfileRecord, RankRecord
from alchemist._public import publish as _publish

__version__ = "0.1.0"

__all__ = [
    "AccessError",
    "AlchemistError",
    "Array",
    "BadAxisError",
    "BadIndexError",
    "BadRangeError",
    "BadTypeError",
    "Context",
    "InputError",
    "Library",
    "LibraryError",
    "NumericalError",
    "OutOfMemoryError",
    "Profile",
    "ProfileRecord",
    "RankRecord",
    "RecoveryWarning",
    "ServerLostError",
    "UnknownRoutineError",
    "array",
    "connect",
    "linalg",
    "stats",
]

_publish(__name__)
