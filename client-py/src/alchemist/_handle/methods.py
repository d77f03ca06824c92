"""The methods of `Array` that NumPy's arrays have too. Most are functions of the namespace."""

import math
import sys
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from alchemist._errors import InputError

if TYPE_CHECKING:
    from alchemist._handle.array import Array

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


def function(name: str) -> Callable[..., Any]:
    """Of `alchemist.array`, which is built on `Array` and so cannot be imported before it."""
    found: Callable[..., Any] = getattr(sys.modules["alchemist.array"], name)
    return found


def _method(name: str) -> Callable[..., Any]:
    def method(self: object, *args: object, **kwargs: object) -> Any:
        return function(name)(self, *args, **kwargs)

    method.__name__, method.__qualname__ = name, f"Array.{name}"
    method.__doc__ = f"As `alchemist.array.{name}`."
    return method


class Methods:
    """A base of `Array`."""

    __slots__ = ()

    all, any = _method("all"), _method("any")
    argmax, argmin = _method("argmax"), _method("argmin")
    max, min = _method("max"), _method("min")
    sum, prod = _method("sum"), _method("prod")
    mean, var, std = _method("mean"), _method("var"), _method("std")
    cumsum, cumprod = _method("cumsum"), _method("cumprod")
    astype, clip, round = _method("astype"), _method("clip"), _method("round")
    conj, conjugate = _method("conj"), _method("conjugate")
    ravel, flatten = _method("ravel"), _method("ravel")
    squeeze, swapaxes = _method("squeeze"), _method("swapaxes")
    argsort, searchsorted = _method("argsort"), _method("searchsorted")
    nonzero, take, repeat = _method("nonzero"), _method("take"), _method("repeat")
    dot, diagonal, trace = _method("dot"), _method("diagonal"), _method("trace")

    real = property(_method("real"), doc="The array itself.")
    imag = property(_method("imag"), doc="Zeros.")
    mT = property(_method("matrix_transpose"), doc="The array with its last two axes swapped.")

    @property
    def T(self) -> "Array":
        """The array with its axes reversed. A routine takes a matrix's transpose with no copy."""
        return self.transpose()

    @property
    def size(self: Any) -> int:
        """The number of elements."""
        return int(math.prod(self.shape))

    @property
    def itemsize(self: Any) -> int:
        """The bytes of one element."""
        return int(self.dtype.itemsize)

    @property
    def nbytes(self) -> int:
        """The bytes that `to_numpy` would fetch."""
        return self.size * self.itemsize

    def transpose(self, *axes: Any) -> "Array":
        """The array with its axes in that order, by default reversed."""
        result: Array = function("transpose")(self, axes[0] if len(axes) == 1 else axes or None)
        return result

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> "Array":
        """The same elements, in row-major order, in another shape. One length may be -1.

        If the first axis keeps its length, no data moves and the keys are kept.
        """
        result: Array = function("reshape")(self, shape[0] if len(shape) == 1 else shape, order)
        return result

    def sort(self: Any, axis: int = -1, **options: Any) -> None:
        """Rebind this handle to the sorted values."""
        self._rebind(function("sort")(self, axis=axis, **options))

    def fill(self: Any, value: float) -> None:
        """Rebind this handle to `value` everywhere."""
        self[...] = value

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in API_VERSIONS:
            raise InputError(
                f"version {api_version!r} of the array API is unknown; the latest is "
                f"{API_VERSIONS[-1]}"
            )
        return sys.modules["alchemist.array"]
