"""Reading and writing with masks and integer arrays. These run at once."""

import math
from typing import Any, Literal

from numpy.typing import ArrayLike

from alchemist._calls import bundled
from alchemist._errors import BadIndexError, InputError
from alchemist._handle.array import Array
from alchemist._lazy import checks, operands, steps
from alchemist.array import _eager
from alchemist.array._elementwise import clip
from alchemist.array._selection import WHOLE, Listed, Selection, check_bounds, integer_indices
from alchemist.array._views import along, broadcast_to, moveaxis


def get_advanced(x: Array, key: tuple[object, ...]) -> Array:
    """``x[key]``, where the key holds a mask or an array of integers."""
    selection = Selection(x, key)
    if not selection.listed:
        return x[tuple(selection.items)]
    basic: list[Any] = []
    axes: list[int] = []
    for item in selection.items:
        if isinstance(item, Listed):
            first = sum(not isinstance(before, int) for before in basic)
            basic += [WHOLE] * item.axes or [None]
            axes += range(first, first + max(item.axes, 1))
        else:
            basic.append(item)
    if any(item != WHOLE for item in basic):
        view, (listed, *others) = x[tuple(basic)], selection.listed
        are_rows = selection.items[0] is listed and listed.axes == 1 and not others
        # A few whole rows cost less than the view, which would have to be stored.
        if are_rows and listed.indices.size * math.prod(x.shape[1:]) < view.size:
            return cells(x, listed.indices)[(*[WHOLE] * listed.indices.ndim, *basic[1:])]
        x = view
    if axes[-1] - axes[0] >= len(axes):
        x, axes = moveaxis(x, axes, list(range(len(axes)))), list(range(len(axes)))

    if _is_grid(selection.listed):
        rows, columns = (listed.indices.reshape(-1) for listed in selection.listed)
        taken = cells(cells(x, rows, axes[0]), columns, axes[1])
    else:
        taken = cells(x, _merged(selection.listed), axes[0], len(axes))
    if selection.place == axes[0]:
        return taken
    new = range(len(selection.shape))
    return moveaxis(taken, [axes[0] + i for i in new], [selection.place + i for i in new])


def set_advanced(x: Array, key: tuple[object, ...], value: Array) -> Array:
    """`x` after ``x[key] = value``. Where an index repeats, the last value wins."""
    selection = Selection(x, key)
    items = selection.items
    if not selection.listed:
        x = x.copy()
        x[tuple(items)] = value
        return x
    if x.ndim == 0:
        return set_advanced(x[None], (0, *key), value)[0]
    # The whole axes at the end need no indices, but the first axis always has them.
    whole = 0
    while items[-1 - whole] == WHOLE and whole < x.ndim - 1:
        whole += 1
    axes = x.ndim - whole
    indices = _offsets(x, selection, len(items) - whole, axes)
    shape = indices.shape + x.shape[axes:]
    while value.ndim > len(shape) and value.shape[0] == 1:
        value = value[0]
    checks.broadcast_to(value.shape, shape)
    if not math.prod(shape):
        return x.copy()
    has_rows = isinstance(items[0], Listed) or (items[0] == WHOLE and selection.place)
    if has_rows and value.ndim == len(shape) and len(value) > 1:
        _eager.check_paired(x, value)

    is_sparse, listed = x.is_sparse, selection.listed[0]
    is_one_axis = listed.axes == 1 and all(item is listed or item == WHOLE for item in items)
    if is_sparse and value.size == 1 and is_one_axis:
        later = x.ndim - 1 - selection.place
        marks = _marks(listed)[(..., *[None] * later)]
        return steps.step(x._recovery, "where", (marks, value.reshape(()), x), x.shape, x.dtype)
    values = broadcast_to(value, shape)
    changed = _eager.run("put", x, a=x, indices=indices, values=values, axes=axes)
    if is_sparse:
        changed = bundled("linalg", "with_storage", a=changed, sparse=True)["stored"]
    return changed


def take(
    x: ArrayLike,
    indices: ArrayLike,
    /,
    axis: int | None = None,
    *,
    mode: Literal["raise", "wrap", "clip"] = "raise",
) -> Array:
    """The elements at `indices` along `axis`, or with no axis, of the flattened array.

    An index out of range is an error, or with `mode` wraps round or moves to the nearest end.
    """
    x = operands.as_array(x, operands.context_of(x, indices))
    if mode not in ("raise", "wrap", "clip"):
        raise InputError(f'mode must be "raise", "wrap" or "clip", not {mode!r}')
    x = x[None] if x.ndim == 0 else x
    first, axes = (0, x.ndim) if axis is None else (checks.axis(axis, x.ndim), 1)
    length, given = math.prod(x.shape[first : first + axes]), integer_indices(indices, x)
    if (first, axes) == (0, 1):
        _eager.check_positions(x, given)
    if mode == "raise" or not length:
        check_bounds(given, first, length)
    wanted = operands.as_array(given, x._recovery)
    if mode != "raise" and length:
        wanted = wanted % length if mode == "wrap" else clip(wanted, 0, length - 1)
    return cells(x, wanted, first, axes)


def take_along_axis(x: ArrayLike, indices: ArrayLike, /, axis: int | None = -1) -> Array:
    """For each line along `axis`, the elements at that line's `indices`, as from `argsort`."""
    x = operands.as_array(x, operands.context_of(x, indices))
    if axis is None:
        x, axis = x.reshape(-1), 0
    axis, given = checks.axis(axis, x.ndim), integer_indices(indices, x)
    if given.ndim != x.ndim:
        raise InputError(
            f"the indices must have as many dimensions as the array ({x.ndim}), not {given.ndim}"
        )
    if axis == 0:
        _eager.check_positions(x, given)
    lines = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    try:
        shape = checks.broadcast(lines, given.shape)
    except InputError:
        raise BadIndexError(
            f"indices of shape {given.shape} do not broadcast with the shape {x.shape} of the "
            f"array, apart from axis {axis}"
        ) from None
    negative = bool(math.prod(shape)) and check_bounds(given, axis, x.shape[axis])
    wanted = Listed(operands.as_array(given, x._recovery), 1, x.shape[axis], negative)
    keeps_rows = axis > 0 and len(x) == shape[0]
    if keeps_rows and len(given) == len(x):
        _eager.check_paired(x, wanted.indices)
    # Of each line's first element.
    inner, line = math.prod(x.shape[axis + 1 :]), steps.position(x._recovery, lines)
    starts = line // max(inner, 1) * (inner * (x.shape[axis] - 1)) + line
    flat = starts + wanted.positive() * inner
    taken = _eager.run("take", x, a=x, indices=flat, axes=x.ndim)
    return _eager.with_keys_of(taken, [x]) if keeps_rows else _eager.in_order_of(taken, [x])


def compress(condition: ArrayLike, x: ArrayLike, /, axis: int | None = None) -> Array:
    """The elements along `axis` where the vector `condition` is true."""
    condition, x = operands.as_arrays(condition, x)
    if condition.ndim != 1:
        raise InputError(f"the condition must be a vector, but its shape is {condition.shape}")
    if axis is not None and checks.axis(axis, x.ndim) == 0:
        _eager.check_paired(x, condition)
    return take(x, flatnonzero(condition), axis)


def flatnonzero(x: ArrayLike, /) -> Array:
    """The positions of the elements that are not zero, in the flattened array."""
    mask = steps.cast(operands.as_array(x), checks.BOOL)
    positions = _eager.run("nonzero", mask, mask=mask if mask.ndim else mask[None])
    return _eager.pointing_into(positions, mask)


def nonzero(x: ArrayLike, /) -> tuple[Array, ...]:
    """For each axis, the indices of the elements that are not zero, in row-major order."""
    x = operands.as_array(x)
    if x.ndim == 0:
        raise InputError("nonzero needs at least one dimension; use x[None]")
    flat, indices = flatnonzero(x), []
    for length in x.shape[:0:-1]:
        indices.append(flat % max(length, 1))
        flat = flat // max(length, 1)
    return (flat, *indices[::-1])


def argwhere(x: ArrayLike, /) -> Array:
    """A row of indices for each element that is not zero."""
    x = operands.as_array(x)
    if x.ndim == 0:
        return flatnonzero(x)[:, None][:, :0]
    return _eager.run("join", x, arrays=[indices[:, None] for indices in nonzero(x)], axis=1)


def cells(x: Array, indices: Array, axis: int = 0, axes: int = 1) -> Array:
    """`take`, along `axes` axes from `axis` that count as one, for indices known to be in range."""
    if indices.ndim == 0:
        return along(cells(x, indices[None], axis, axes), axis, 0)
    taken = _eager.run("take", x, a=x, indices=indices, axis=axis, axes=axes)
    taken = _eager.in_order_of(taken, [x])
    are_rows = (axis, axes, indices.ndim) == (0, 1, 1)
    return _eager.with_keys_of(taken, [x], indices) if are_rows else taken


def _is_grid(listed: list[Listed]) -> bool:
    """Whether they are some rows by some columns, as from `np.ix_`."""
    if [item.axes for item in listed] != [1, 1]:
        return False
    rows, columns = (item.indices for item in listed)
    is_row = columns.shape[:-1] in ((), (1,))
    return rows.shape[1:] == (1,) and is_row and bool(rows.size and columns.size)


def _merged(listed: list[Listed]) -> Array:
    """Indices along all their axes, as one."""
    if len(listed) == 1:
        return listed[0].indices
    merged = listed[0].positive()
    for item in listed[1:]:
        merged = merged * item.length + item.positive()
    return merged


def _offsets(x: Array, selection: Selection, items: int, axes: int) -> Array:
    """What the first `items` of the selection give for an array of positions in `axes` axes."""
    plain = sum(item is None or isinstance(item, slice) for item in selection.items[:items])
    after, axis, terms = plain - selection.place, 0, []
    for item in selection.items[:items]:
        lengths = x.shape[axis:axes]
        axis += item.axes if isinstance(item, Listed) else item is not None
        if isinstance(item, Listed):
            term = item.positive()[(..., *[None] * after)] if after else item.positive()
        elif isinstance(item, int):
            term = steps.constant(x._recovery, item, checks.INT64)
        else:
            chosen = range(1) if item is None else range(lengths[0])[item]
            plain -= 1
            later = plain + (len(selection.shape) if plain >= after else 0)
            term = steps.position(x._recovery, (len(chosen), *[1] * later))
            term = term * (chosen.step if len(chosen) > 1 else 1) + chosen.start
        stride = math.prod(x.shape[axis:axes])
        terms.append(term if stride == 1 else term * stride)
    return sum(terms[1:], terms[0])


def _marks(listed: Listed) -> Array:
    """A vector that is true at the indices."""
    indices, context = listed.indices, listed.indices._recovery
    marks = steps.constant(context, False, checks.BOOL, (listed.length,))
    values = steps.constant(context, True, checks.BOOL, indices.shape)
    return _eager.run("put", marks, a=marks, indices=indices, values=values)
