"""Element types, and what can be told of an array or of the namespace without computing."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from alchemist._context import Context
from alchemist._errors import BadTypeError, InputError
from alchemist._handle.array import Array
from alchemist._lazy import checks, operands, steps
from alchemist._lazy.checks import DTYPES, FLOAT64, INT64, Dtype

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


class FloatInfo(NamedTuple):
    """What `finfo` returns."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    tiny: float
    dtype: Dtype


def astype(
    x: object,
    dtype: DTypeLike,
    /,
    *,
    casting: Any = "unsafe",
    copy: bool = True,
    device: Context | None = None,
) -> Array:
    """Convert to another type. Floats become integers by rounding towards zero."""
    chosen = checks.dtype(dtype)
    x = operands.as_array(x, operands.context_of(x, device=device))
    if not np.can_cast(x.dtype, chosen, casting):
        raise BadTypeError(f"cannot convert {x.dtype} to {chosen} with casting={casting!r}")
    return x.copy() if copy and x.dtype == chosen else steps.cast(x, chosen)


def result_type(*arrays_and_dtypes: object) -> Dtype:
    """Return the type of arithmetic on these arrays, types and numbers."""
    return operands.result_type(*arrays_and_dtypes)


def can_cast(from_: object, to: DTypeLike, /, casting: Any = "safe") -> bool:
    """Tell whether promotion could turn one type into the other, or NumPy's `casting` allows it."""
    return bool(np.can_cast(_dtype_of(from_), checks.any_dtype(to), casting))


def finfo(type: object, /) -> FloatInfo:
    """Return the limits of a type of floats, or of an array's."""
    if (dtype := _dtype_of(type)).kind != "f":
        raise BadTypeError(f"finfo describes floats, not {dtype}")
    info = np.finfo(dtype)
    limits = map(float, (info.eps, info.max, info.min, info.smallest_normal, info.tiny))
    return FloatInfo._make((info.bits, *limits, dtype))


def iinfo(type: object, /) -> "np.iinfo[Any]":
    """Return the limits of a type of integers, or of an array's."""
    if (dtype := _dtype_of(type)).kind not in "iu":
        raise BadTypeError(f"iinfo describes integers, not {dtype}")
    return np.iinfo(dtype)


def isdtype(dtype: DTypeLike, kind: object) -> bool:
    """Tell whether a type is that type, is of a kind such as "real floating", or fits a tuple."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return checks.any_dtype(dtype) == checks.any_dtype(kind)
    if kind not in _KINDS:
        raise InputError(f"{kind!r:.60} is no kind of dtype; the kinds are {', '.join(_KINDS)}")
    return checks.any_dtype(dtype).kind in _KINDS[kind]


def shape(x: Any, /) -> tuple[int, ...]:
    """Return the length of each axis."""
    return x.shape if isinstance(x, Array) else np.shape(x)


def ndim(x: object, /) -> int:
    """Return the number of axes."""
    return len(shape(x))


def size(x: object, /, axis: int | None = None) -> int:
    """Return the number of elements, in all or along an axis."""
    return int(np.prod([shape(x)[each] for each in checks.axes(axis, ndim(x))], dtype=INT64))


def iscomplexobj(x: Any, /) -> bool:
    """Tell whether the type is complex, which that of an `Array` never is."""
    return not isinstance(x, Array) and bool(np.iscomplexobj(x))


def isrealobj(x: object, /) -> bool:
    """The opposite of `iscomplexobj`."""
    return not iscomplexobj(x)


class __array_namespace_info__:
    """What the namespace can do. Its devices are contexts."""

    def capabilities(self) -> dict[str, Any]:
        """Return the optional features of the standard that are here."""
        features = {"boolean indexing": True, "data-dependent shapes": True}
        return {**features, "max dimensions": checks.MAX_AXES}

    def default_device(self) -> Context:
        """Return the latest context still open, or with none a new one."""
        return Context._of(operands.context_of())

    def devices(self) -> tuple[Context, ...]:
        """Return the default device. Any other open context is a device too."""
        return (self.default_device(),)

    def default_dtypes(self, *, device: Context | None = None) -> dict[str, Dtype | None]:
        """Return the type that each kind of number gets."""
        defaults = {"real floating": FLOAT64, "integral": INT64, "indexing": INT64}
        return {**defaults, "complex floating": None}

    def dtypes(self, *, device: Context | None = None, kind: object = None) -> dict[str, Dtype]:
        """Return the types by name, all or of a kind that `isdtype` knows."""
        return {dtype.name: dtype for dtype in DTYPES if kind is None or isdtype(dtype, kind)}


def _dtype_of(x: object) -> Dtype:
    return x.dtype if isinstance(x, Array | np.ndarray) else checks.any_dtype(x)
