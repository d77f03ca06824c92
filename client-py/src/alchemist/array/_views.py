"""The same elements in another arrangement. All are lazy, and copy nothing until stored."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from alchemist._errors import InputError
from alchemist._handle.array import Array
from alchemist._lazy import checks, operands, steps

_Axis = int | Sequence[int]


def reshape(x: object, /, shape: _Axis, order: str = "C", *, copy: bool | None = None) -> Array:
    """Give the elements another shape, of which one length may be -1.

    `order` is "C" for row-major or "F" for column-major. `copy` changes nothing.
    """
    x, wanted = operands.as_array(x), checks.lengths(shape)
    if order not in ("C", "F"):
        raise InputError(f'order must be "C" or "F", not {order!r:.60}')
    known = math.prod(length for length in wanted if length != -1)
    is_open = wanted.count(-1) == 1 and known > 0
    lengths = tuple(x.size // known if is_open and length == -1 else length for length in wanted)
    if min(lengths, default=0) < 0 or math.prod(lengths) != x.size:
        raise InputError(
            f"cannot reshape an array of shape {x.shape}, which has {x.size} elements, to "
            f"{wanted}; the lengths must multiply to that, and only one may be -1"
        )
    lengths = checks.shape(lengths)
    return steps.reshape(x, lengths) if order == "C" else steps.reshape(x.T, lengths[::-1]).T


def ravel(x: object, /, order: str = "C") -> Array:
    """Lay the elements along one axis."""
    x = operands.as_array(x)
    return reshape(x, x.size, order)


def transpose(x: object, /, axes: Sequence[int] | None = None) -> Array:
    """Put the axes in that order, by default reversed."""
    x = operands.as_array(x)
    order = range(x.ndim)[::-1] if axes is None else checks.axes(axes, x.ndim)
    if len(order) != x.ndim:
        raise InputError(f"the axes {axes} do not name each axis of the shape {x.shape}")
    return steps.arranged(x, order)


def permute_dims(x: object, /, axes: Sequence[int]) -> Array:
    """Put the axes in that order."""
    return transpose(x, axes)


def matrix_transpose(x: object, /) -> Array:
    """Swap the last two axes."""
    x = operands.as_array(x)
    if x.ndim < 2:
        raise InputError(f"a matrix has two axes, but the shape is {x.shape}")
    return swapaxes(x, -1, -2)


def swapaxes(x: object, /, axis1: int, axis2: int) -> Array:
    """Swap two axes."""
    x = operands.as_array(x)
    first, second = checks.axis(axis1, x.ndim), checks.axis(axis2, x.ndim)
    swapped = {first: second, second: first}
    return steps.arranged(x, [swapped.get(axis, axis) for axis in range(x.ndim)])


def moveaxis(x: object, source: _Axis, destination: _Axis, /) -> Array:
    """Move axes to new places. The others keep their order."""
    x = operands.as_array(x)
    sources, places = checks.axes(source, x.ndim), checks.axes(destination, x.ndim)
    if len(sources) != len(places):
        raise InputError(f"cannot move {len(sources)} axes to {len(places)} places")
    moved = dict(zip(places, sources, strict=True))
    others = (axis for axis in range(x.ndim) if axis not in sources)
    return steps.arranged(x, [moved[i] if i in moved else next(others) for i in range(x.ndim)])


def expand_dims(x: object, /, axis: _Axis = 0) -> Array:
    """Add axes of length 1, at those places of the result."""
    x = operands.as_array(x)
    ndim = len(checks.shape([1] * (x.ndim + len(checks.lengths(axis)))))
    added, old = checks.axes(axis, ndim), iter(range(x.ndim))
    return steps.arranged(x, [None if place in added else next(old) for place in range(ndim)])


def squeeze(x: object, /, axis: _Axis | None = None) -> Array:
    """Drop axes of length 1, by default all."""
    x = operands.as_array(x)
    dropped = [each for each in checks.axes(axis, x.ndim) if axis is not None or x.shape[each] == 1]
    if any(x.shape[each] != 1 for each in dropped):
        raise InputError(f"cannot squeeze axis {axis} of the shape {x.shape}: its length is not 1")
    return steps.arranged(x, [each for each in range(x.ndim) if each not in dropped])


def atleast_1d(x: object, /) -> Array:
    """Add a leading axis, if there is none."""
    x = operands.as_array(x)
    return x[(None,) * (1 - x.ndim)]


def atleast_2d(x: object, /) -> Array:
    """Add leading axes until there are two."""
    x = operands.as_array(x)
    return x[(None,) * (2 - x.ndim)]


def flip(x: object, /, axis: _Axis | None = None) -> Array:
    """Reverse the order along those axes, by default all."""
    x = operands.as_array(x)
    flipped = checks.axes(axis, x.ndim)
    return x[tuple(slice(None, None, -1 if each in flipped else 1) for each in range(x.ndim))]


def flipud(x: object, /) -> Array:
    """Reverse the order of the rows."""
    return flip(x, 0)


def fliplr(x: object, /) -> Array:
    """Reverse the order of the columns."""
    return flip(x, 1)


def broadcast_to(x: object, /, shape: _Axis) -> Array:
    """Repeat the elements along new leading axes, and along those of length 1."""
    x, target = operands.as_array(x), checks.shape(shape)
    checks.broadcast_to(x.shape, target)
    added = len(target) - x.ndim
    kept = [(axis, 1) if n == target[added + axis] else None for axis, n in enumerate(x.shape)]
    return steps.view(x, target, (0,) * x.ndim, [*[None] * added, *kept])


def broadcast_arrays(*arrays: object) -> tuple[Array, ...]:
    """Broadcast each array to the shape that all share."""
    given = operands.as_arrays(*arrays) if arrays else []
    target = checks.broadcast(*(x.shape for x in given))
    return tuple(broadcast_to(x, target) for x in given)


def broadcast_shapes(*shapes: _Axis) -> tuple[int, ...]:
    """Return the shape that arrays of these shapes broadcast to."""
    return checks.broadcast(*map(checks.shape, shapes))


def unstack(x: object, /, *, axis: int = 0) -> tuple[Array, ...]:
    """Return each slice along an axis."""
    x = operands.as_array(x)
    axis = checks.axis(axis, x.ndim)
    return tuple(along(x, axis, index) for index in range(x.shape[axis]))


def array_split(x: object, indices_or_sections: _Axis, /, axis: int = 0) -> list[Array]:
    """Cut an axis at those indices, or into that many parts of nearly equal length."""
    x = operands.as_array(x)
    axis, cuts = checks.axis(axis, x.ndim), checks.lengths(indices_or_sections)
    if _is_number(indices_or_sections):
        if cuts[0] <= 0:
            raise InputError(f"cannot split an array into {cuts[0]} parts")
        length, longer = divmod(x.shape[axis], cuts[0])
        cuts = tuple(part * length + min(part, longer) for part in range(1, cuts[0]))
    return [along(x, axis, slice(*ends)) for ends in itertools.pairwise([None, *cuts, None])]


def split(x: object, indices_or_sections: _Axis, /, axis: int = 0) -> list[Array]:
    """As `array_split`, but a number of parts must divide the length."""
    parts = array_split(x, indices_or_sections, axis)
    if _is_number(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise InputError(f"the length does not divide into {len(parts)} parts; use array_split")
    return parts


def along(x: Array, axis: int, item: int | slice) -> Array:
    """`x`, indexed along one axis."""
    return x[(*[slice(None)] * axis, item)]


def _is_number(value: Any) -> bool:
    return not isinstance(value, Sequence) and getattr(value, "ndim", 0) == 0
