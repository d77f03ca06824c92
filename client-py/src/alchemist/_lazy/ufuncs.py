"""Element-wise steps, in the types that NumPy's own loops have."""

import functools
import math
from typing import Any

import numpy as np

from alchemist._errors import BadTypeError, InputError
from alchemist._handle.array import Array
from alchemist._lazy import checks, operands, steps
from alchemist._lazy.checks import FLOAT64, INT64, Dtype

_COMPARISONS = {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"}
# As in NumPy, these powers of floats have exact forms.
_POWERS = {2: "square", 0.5: "sqrt", -1: "reciprocal"}


def apply(name: str, *arguments: object) -> Array:
    """The step for NumPy's ufunc of that name, or for ``erf`` or ``erfc``."""
    context = operands.context_of(*arguments)
    given: list[Any] = [operands.prepare(argument, context) for argument in arguments]
    shape = checks.broadcast(*map(operands.shape_of, given))
    kinds: list[Any] = [getattr(x, "dtype", type(x)) for x in given]
    dtype, result = _loop(name, *kinds)
    if name == "power" and not isinstance(given[1], Array | np.ndarray):
        exponent = given[1]
        if dtype == INT64 and exponent < 0 and 0 not in shape:
            raise InputError("integers cannot be raised to a negative power; use floats")
        if dtype.kind == "f" and exponent in _POWERS:
            name, given = _POWERS[exponent], given[:1]
    elif name in _COMPARISONS and dtype == INT64 and any(map(_is_beyond_int64, given)):
        dtype = FLOAT64
        given = [(math.inf if x > 0 else -math.inf) if _is_beyond_int64(x) else x for x in given]
    of = [operands.converted(x, dtype, context) for x in given]
    return steps.step(context, name, of, shape, result)


@functools.lru_cache(maxsize=None, typed=True)
def _loop(name: str, *kinds: Any) -> tuple[Dtype, Dtype]:
    """The type of the operands, and that of the result."""
    ufunc: np.ufunc = np.exp if name in ("erf", "erfc") else getattr(np, name)
    try:
        loop = ufunc.resolve_dtypes((*kinds, None))
    except TypeError:
        names = " and ".join(getattr(kind, "__name__", str(kind)) for kind in kinds)
        is_logic = all(kind == np.bool_ for kind in kinds)
        advice = "use ~, ^, & and |, or astype" if is_logic else "convert with astype"
        raise BadTypeError(f"{name} does not take {names}; {advice}") from None
    if loop[0].kind == "O":  # NumPy compares two of Python's integers as objects.
        return INT64, checks.BOOL
    return checks.widened(loop[0]), checks.widened(loop[-1])


def _is_beyond_int64(x: Any) -> bool:
    return isinstance(x, int | np.uint64) and not -(2**63) <= int(x) < 2**63
