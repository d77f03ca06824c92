"""Adds steps to the graph. The arguments are live arrays of one context, and already checked."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from alchemist._errors import BadRangeError, InputError
from alchemist._handle.array import Array
from alchemist._lazy import evaluation
from alchemist._lazy.checks import INT64, Dtype, Shape
from alchemist._lazy.graph import Recipe, Term
from alchemist._recovery import Recovery

# For each axis of a view: the source's axis that it runs along and its step, or None if it is new.
Axes = Sequence[tuple[int, int] | None]


def step(
    context: Recovery, op: str, of: Sequence[Array], shape: Shape, dtype: Dtype, **fields: object
) -> Array:
    """Any step of the plugin's program."""
    if context.graph.credit <= 0:
        evaluation.relieve(context)
    return _pending(context, Recipe(op, tuple([x._term() for x in of]), fields), shape, dtype)


def constant(context: Recovery, value: Any, dtype: Dtype, shape: Shape = ()) -> Array:
    """An array that is `value` everywhere. A float is cut short to make an integer."""
    try:
        number = dtype.type(value.item() if isinstance(value, np.generic) else value).item()
    except OverflowError:
        raise BadRangeError(f"{value!s:.60} does not fit in {dtype}; use floats") from None
    except ValueError:
        raise InputError(f"cannot convert {value!r:.60} to {dtype}") from None
    is_negative_nan = math.isnan(number) and math.copysign(1, number) < 0
    text = "-nan" if is_negative_nan else repr(number).lower()
    return step(context, "constant", (), shape, dtype, value=text)


def position(context: Recovery, shape: Shape) -> Array:
    """Each element's index in row-major order."""
    return step(context, "position", (), shape, INT64)


def cast(x: Array, dtype: Dtype) -> Array:
    """`x` itself, if it has that type."""
    return x if x.dtype == dtype else step(x._recovery, "cast", (x,), x.shape, dtype)


def view(x: Array, shape: Shape, start: Sequence[int], axes: Axes) -> Array:
    """The elements of `x` from the index `start` along `axes`. Views of views become one."""
    term = x._term()
    recipe = term.recipe
    if recipe and recipe.op == "constant":
        return _pending(x._recovery, recipe, shape, x.dtype)
    if recipe and recipe.op == "view":
        [term] = recipe.of
        start, axes = _composed(recipe.fields["start"], recipe.fields["axes"], start, axes)
    start, axes = tuple(start), tuple(axes)
    if shape == term.shape and not any(start) and axes == whole(len(shape)):
        return Array._of(x._recovery, term)
    recipe = Recipe("view", (term,), {"start": start, "axes": axes})
    return _pending(x._recovery, recipe, shape, x.dtype)


def whole(ndim: int) -> tuple[tuple[int, int], ...]:
    """The axes of the view that changes nothing."""
    return tuple((axis, 1) for axis in range(ndim))


def arranged(x: Array, sources: Sequence[int | None]) -> Array:
    """The view with these axes of `x`, and for None a new one. Those left out have length 1."""
    shape = tuple(1 if axis is None else x.shape[axis] for axis in sources)
    return view(x, shape, (0,) * x.ndim, [None if axis is None else (axis, 1) for axis in sources])


def reshape(x: Array, shape: Shape) -> Array:
    """The same elements in row-major order."""
    return x.copy() if shape == x.shape else step(x._recovery, "reshape", (x,), shape, x.dtype)


def update(base: Array, value: Array, region: Shape, start: Sequence[int], axes: Axes) -> Array:
    """`base`, with its view of shape `region` replaced by `value`, broadcast."""
    fields = {"start": tuple(start), "axes": tuple(axes), "region": region}
    return step(base._recovery, "update", (base, value), base.shape, base.dtype, **fields)


def reduce(x: Array, kind: str, axes: Sequence[int], dtype: Dtype, **fields: object) -> Array:
    """Drops `axes`."""
    shape = tuple(length for axis, length in enumerate(x.shape) if axis not in axes)
    return step(x._recovery, "reduce", (x,), shape, dtype, kind=kind, axes=sorted(axes), **fields)


def _pending(context: Recovery, recipe: Recipe, shape: Shape, dtype: Dtype) -> Array:
    depth = 1 + max([operand.depth for operand in recipe.of], default=0)
    term = Term(recipe, shape, dtype, depth)
    if recipe.op in ("view", "reshape"):
        term.points_into = recipe.of[0].points_into
    return Array._of(context, term)


def _composed(
    inner_start: Sequence[int], inner: Axes, outer_start: Sequence[int], outer: Axes
) -> tuple[Sequence[int], Axes]:
    start = list(inner_start)
    for index, along in zip(outer_start, inner, strict=True):
        if along:
            start[along[0]] += index * along[1]
    axes: list[tuple[int, int] | None] = []
    for each in outer:
        along = each and inner[each[0]]
        axes.append((along[0], along[1] * each[1]) if each and along else None)
    return start, axes
