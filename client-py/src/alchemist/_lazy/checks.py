"""Checks types, axes and shapes, so that a mistake raises on the line that made it."""

import math
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from alchemist._errors import BadAxisError, BadIndexError, BadTypeError, InputError

Shape = tuple[int, ...]
Dtype = np.dtype[Any]

FLOAT64, FLOAT32, INT64, BOOL = DTYPES = tuple(map(np.dtype, ("f8", "f4", "i8", "?")))
MAX_AXES = 32


def dtype(given: Any, default: Dtype = FLOAT64) -> Dtype:
    """A type that the user has named. None stands for `default`."""
    if given is None:
        return default
    found = any_dtype(given)
    if found not in DTYPES:
        raise _unsupported(found)
    return found


def any_dtype(given: Any) -> Dtype:
    """A type of NumPy's, which need not be one of ours."""
    try:
        found: Dtype = np.dtype(given)
    except (TypeError, ValueError):
        raise BadTypeError(f"{given!r:.60} is not a dtype") from None
    return found


def widened(found: Dtype) -> Dtype:
    """Our type for values of one of NumPy's."""
    if found.kind == "b":
        return BOOL
    if found.kind in "iu":
        return INT64
    if found.kind == "f" and found.itemsize <= 8:
        return FLOAT64 if found.itemsize == 8 else FLOAT32
    raise _unsupported(found)


def _unsupported(found: Dtype) -> BadTypeError:
    return BadTypeError(f"the server has no {found}; use float64, float32, int64 or bool")


def integer(value: Any, name: str) -> int:
    try:
        if not isinstance(value, bool):
            return operator.index(value)
    except TypeError:
        pass
    raise BadTypeError(f"{name} must be an integer, not {value!r:.60}")


def axis(given: Any, ndim: int) -> int:
    """Counted from the front."""
    number = integer(given, "an axis")
    if not -ndim <= number < ndim:
        raise BadAxisError(f"axis {number} is out of bounds for an array of dimension {ndim}")
    return number % ndim


def axes(given: Any, ndim: int) -> tuple[int, ...]:
    """One axis or several, in the order given. None stands for all."""
    if given is None:
        return tuple(range(ndim))
    found = tuple(axis(each, ndim) for each in _several(given))
    if len(set(found)) < len(found):
        raise InputError(f"an axis is repeated in {given}")
    return found


def index(given: int, axis: int, length: int) -> int:
    """As it was given, of either sign."""
    if not -length <= given < length:
        raise BadIndexError(f"index {given} is out of bounds for axis {axis} with size {length}")
    return given


def lengths(given: Any) -> Shape:
    """One integer or several, of any sign."""
    return tuple(integer(length, "each length of a shape") for length in _several(given))


def shape(given: Any) -> Shape:
    found = lengths(given)
    if min(found, default=0) < 0:
        raise InputError(f"the shape {found} has a negative length")
    if len(found) > MAX_AXES:
        raise InputError(f"an array may have {MAX_AXES} dimensions, not {len(found)}")
    if math.prod(length or 1 for length in found) >= 2**63:
        raise InputError(f"the shape {found} is too large; an array has under 2**63 elements")
    return found


def broadcast(*shapes: Shape) -> Shape:
    """The shape that all of `shapes` stretch to."""
    distinct = set(shapes) - {()}
    if len(distinct) <= 1:
        return distinct.pop() if distinct else ()
    result = []
    for back in range(max(map(len, distinct)), 0, -1):
        found = {each[-back] for each in distinct if len(each) >= back} - {1}
        if len(found) > 1:
            raise InputError(
                f"cannot broadcast the shapes {' and '.join(map(str, shapes))} together: along "
                f"axis {-back} the lengths are {' and '.join(map(str, sorted(found)))}"
            )
        result.append(found.pop() if found else 1)
    return shape(result)


def broadcast_to(given: Shape, target: Shape) -> None:
    pairs = zip(given[::-1], target[::-1], strict=False)
    if len(given) > len(target) or any(have not in (1, want) for have, want in pairs):
        raise InputError(f"cannot broadcast the shape {given} to {target}")


def _several(given: Any) -> Iterable[Any]:
    is_many = isinstance(given, Iterable) and getattr(given, "ndim", 1) > 0
    if is_many and hasattr(given, "tolist"):
        given = given.tolist()
    return given if is_many and not isinstance(given, str) else (given,)
