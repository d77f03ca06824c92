"""Makes arrays of what users pass, in one context, with NumPy's rules for types."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alchemist._arguments import check_same_context
from alchemist._context import Context
from alchemist._errors import BadTypeError
from alchemist._handle.array import Array
from alchemist._handle.methods import function
from alchemist._lazy import checks, steps
from alchemist._lazy.checks import BOOL, Dtype, Shape
from alchemist._loaded import is_instance
from alchemist._local.column import holds, to_column
from alchemist._recovery import Recovery, current
from alchemist._send import send

# Checked, with a shape and a type, but perhaps not yet sent. Python's numbers have weak types.
Operand = Array | NDArray[Any] | np.generic | int | float

# Recovery reads a source again. One up to this size is copied, so that its owner may change it.
_COPIED_BYTES = 64 << 20


def context_of(*things: object, device: object = None) -> Recovery:
    """That of `device` and of the arrays among `things`, which must agree, or the current one."""
    if device is not None and not isinstance(device, Context):
        raise BadTypeError(f"a device is a Context, such as A.device, not {device!r:.60}")
    context = None if device is None else device._recovery
    for thing in things:
        if isinstance(thing, Array):
            context = context or thing._recovery
            check_same_context(context, thing)
    if context is None:
        inner = (_first_array(thing) for thing in things)
        context = next((x._recovery for x in inner if x is not None), None) or current()
    context.check_open()
    return context


def prepare(x: Any, context: Recovery) -> Operand:
    """Sends only what has no shape or type until it is sent, such as a table."""
    if isinstance(x, Array) or type(x) in (float, int):
        return x  # type: ignore[no-any-return]
    if isinstance(x, bool):
        return np.bool_(x)
    if isinstance(x, list | tuple | range):
        if holds(x, Array):
            # `stack` is built on this module, so it is found when it is needed.
            stacked: Array = function("stack")([as_array(item, context) for item in x])
            return stacked
        column = to_column(x)
        x = x if column.nulls is not None else column.values
    if isinstance(x, np.ndarray | np.generic) and x.dtype != object and not np.ma.is_masked(x):
        checks.widened(x.dtype)
        prepared: Operand = np.asarray(x) if x.ndim else np.asarray(x)[()]
        return prepared
    if isinstance(x, numbers.Real):
        return int(x) if isinstance(x, numbers.Integral) else float(x)
    if x is None or isinstance(x, complex | str | bytes | dict | set):
        raise BadTypeError(f"expected an array or a real number, not {x!r:.60}")
    # To pandas NaN is a null, but to NumPy a value.
    is_pandas = is_instance(x, "pandas", "DataFrame", "Series")
    return send(context, x, nulls="nan" if is_pandas else "error")[0]


def shape_of(x: Operand) -> Shape:
    return getattr(x, "shape", ())


def converted(x: Operand, dtype: Dtype, context: Recovery) -> Array:
    """`x` as an array of that type, however much the type loses."""
    if isinstance(x, np.ndarray):
        is_copied = context.enabled and x.nbytes <= _COPIED_BYTES
        [x] = send(context, x.copy() if is_copied else x)
    return steps.cast(x, dtype) if isinstance(x, Array) else steps.constant(context, x, dtype)


def as_array(x: object, context: Recovery | None = None) -> Array:
    """An `Array` is itself."""
    context = context or context_of(x)
    if isinstance(x, Array):
        check_same_context(context, x)
        return x
    operand = prepare(x, context)
    return converted(operand, _common_type([operand]), context)


def as_arrays(*things: object) -> list[Array]:
    context = context_of(*things)
    return [as_array(thing, context) for thing in things]


def floating(given: object) -> Array:
    """In the type that NumPy would compute its mean in."""
    x = as_array(given)
    return x if x.dtype.kind == "f" else steps.cast(x, checks.FLOAT64)


def promoted(*things: object, context: Recovery | None = None) -> list[Array]:
    """Arrays of one type."""
    context = context or context_of(*things)
    prepared = [prepare(thing, context) for thing in things]
    dtype = _common_type(prepared)
    return [converted(operand, dtype, context) for operand in prepared]


def result_type(*things: Any) -> Dtype:
    """The common type of arrays, numbers and types."""
    if not things:
        raise BadTypeError("result_type needs at least one array or dtype")
    numeric = Array | np.ndarray | np.generic | numbers.Real
    return _common_type([x if isinstance(x, numeric) else checks.any_dtype(x) for x in things])


def check_outputs(title: str, outputs: Sequence[object]) -> None:
    if not all(isinstance(output, Array | None) for output in outputs):
        raise BadTypeError(
            f"{title} cannot write into a NumPy array, as x += A would, since the values are on "
            "the server; write x = x + A to stay there, or fetch them with A.to_numpy()"
        )


def _common_type(things: list[Any]) -> Dtype:
    # NumPy would make objects of integers that are too large, which is no business of promotion.
    weak = {int: 0, float: 0.0, bool: BOOL}
    kinds: list[Any] = [weak.get(type(x), getattr(x, "dtype", x)) for x in things]
    return checks.widened(np.result_type(*kinds))


def _first_array(thing: object) -> Array | None:
    """In nested lists."""
    if isinstance(thing, list | tuple) and holds(thing, Array):
        return next(x for x in map(_first_array, thing) if x is not None)
    return thing if isinstance(thing, Array) else None
