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
from alchemist._array import Array
from alchemist._context import Context, connect
from alchemist._errors import (
    AccessError,
    AlchemistError,
    InputError,
    LibraryError,
    NumericalError,
    OutOfMemoryError,
    RecoveryWarning,
    ServerLostError,
)

__version__ = "0.1.0"

__all__ = [
    "AccessError",
    "AlchemistError",
    "Array",
    "Context",
    "InputError",
    "LibraryError",
    "NumericalError",
    "OutOfMemoryError",
    "RecoveryWarning",
    "ServerLostError",
    "array",
    "connect",
    "linalg",
    "stats",
]

# Tracebacks, pickles and help() then give the names that users import.
for _name in __all__:
    if _name not in ("array", "linalg", "stats"):
        globals()[_name].__module__ = __name__
del _name
