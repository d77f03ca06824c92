"""The operators of `Array`, and the protocols by which NumPy hands it work."""

import dis
import numbers
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from alchemist._errors import BadTypeError, InputError
from alchemist._handle.methods import function
from alchemist._loaded import is_instance

if TYPE_CHECKING:
    from alchemist._handle.array import Array

_Unary = Callable[[Any], "Array"]
_Binary = Callable[[Any, Any], "Array"]

# Each row that is then fetched costs a call.
_ITERATED_ROWS = 10_000


def _is_operand(x: object) -> bool:
    """Anything else gets its own turn, as Python's protocol has it."""
    if isinstance(x, Operators | float | int | list | tuple | range | np.generic | numbers.Number):
        return True
    is_array = hasattr(x, "__array__") and getattr(x, "__array_ufunc__", True) is not None
    return is_array or is_instance(x, "scipy.sparse", "sparray", "spmatrix")


def _unary(name: str) -> _Unary:
    return lambda self: function(name)(self)


def _forward(name: str) -> _Binary:
    return lambda self, other: function(name)(self, other) if _is_operand(other) else NotImplemented


def _reflected(name: str) -> _Binary:
    return lambda self, other: function(name)(other, self) if _is_operand(other) else NotImplemented


def _in_place(name: str) -> _Binary:
    def operate(self: Any, other: Any) -> Any:
        if not _is_operand(other):
            return NotImplemented
        return self._overwrite(function(name)(self, other), "same_kind")

    return operate


def _forms(name: str) -> tuple[_Binary, _Binary, _Binary]:
    return _forward(name), _reflected(name), _in_place(name)


def _references_to_a_temporary() -> int:
    """As `__setitem__` counts them."""
    counts = []

    class Probe:
        def __setitem__(self, key: object, value: object) -> None:
            counts.append(sys.getrefcount(self))

    Probe()[0] = None
    return counts[0]


_TEMPORARY = _references_to_a_temporary() if hasattr(sys, "getrefcount") else 0


class Operators:
    """A base of `Array`."""

    __slots__ = ()

    # So that pandas leaves the work to us, and fetches nothing.
    __pandas_priority__ = 10_000

    __add__, __radd__, __iadd__ = _forms("add")
    __sub__, __rsub__, __isub__ = _forms("subtract")
    __mul__, __rmul__, __imul__ = _forms("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _forms("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _forms("floor_divide")
    __mod__, __rmod__, __imod__ = _forms("remainder")
    __pow__, __rpow__, __ipow__ = _forms("power")
    __and__, __rand__, __iand__ = _forms("bitwise_and")
    __or__, __ror__, __ior__ = _forms("bitwise_or")
    __xor__, __rxor__, __ixor__ = _forms("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _forms("left_shift")
    __rshift__, __rrshift__, __irshift__ = _forms("right_shift")
    __divmod__, __rdivmod__ = _forward("divmod"), _reflected("divmod")
    __eq__, __ne__ = _forward("equal"), _forward("not_equal")  # type: ignore[assignment]
    __lt__, __le__ = _forward("less"), _forward("less_equal")
    __gt__, __ge__ = _forward("greater"), _forward("greater_equal")
    __neg__, __pos__ = _unary("negative"), _unary("positive")
    __abs__, __invert__ = _unary("absolute"), _unary("invert")
    __imatmul__ = _in_place("matmul")
    __hash__ = None  # type: ignore[assignment]

    def __matmul__(self, other: object) -> "Array":
        product: Array = function("matmul")(self, other)
        return product

    def __rmatmul__(self, other: object) -> "Array":
        product: Array = function("matmul")(other, self)
        return product

    def __getitem__(self: Any, key: object) -> "Array":
        from alchemist.array import _subscripts

        return _subscripts.get(self, key)

    def __setitem__(self: Any, key: object, value: object) -> None:
        is_temporary = _TEMPORARY and sys.getrefcount(self) <= _TEMPORARY
        from alchemist.array import _subscripts

        new = _subscripts.replaced(self, key, value)
        if is_temporary and _is_lost(self, sys._getframe(1)):
            raise InputError(
                "this assignment would be lost, since a slice or a transpose is a new array and "
                "not a window on the old one; write A[i, j] = value, not A[i][j] = value"
            )
        self._rebind(new)

    def __len__(self: Any) -> int:
        if self.ndim == 0:
            raise BadTypeError("an array with no dimensions has no len()")
        return int(self.shape[0])

    def __iter__(self: Any) -> Iterator["Array"]:
        if self.ndim == 0:
            raise BadTypeError("cannot iterate over an array with no dimensions")
        self._check_live()
        return _rows(self)

    def __contains__(self, value: object) -> bool:
        return _is_operand(value) and bool((self == value).any())

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        from alchemist.array import _dispatch

        if not all(map(_is_operand, inputs)):
            return NotImplemented
        return _dispatch.ufunc(ufunc, method, inputs, options)

    def __array_function__(
        self,
        func: Callable[..., Any],
        types: Collection[type],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
    ) -> Any:
        from alchemist.array import _dispatch

        return _dispatch.function(func, types, args, kwargs)

    def _overwrite(self: Any, new: Any, casting: Any) -> Any:
        """Rebinds the handle to `new`, as an output of NumPy's would take it."""
        new = function("asarray")(new, device=self.device)
        if not np.can_cast(new.dtype, self.dtype, casting):
            raise BadTypeError(
                f"cannot store a result of {new.dtype} in an array of {self.dtype}; "
                "write A = A + x for A += x, or convert with astype"
            )
        if new.shape != self.shape:
            raise InputError(
                f"cannot store a result of shape {new.shape} in an array of shape {self.shape}"
            )
        self._rebind(new.astype(self.dtype))
        return self


def _is_lost(target: object, frame: Any) -> bool:
    """Whether `frame` assigns to `target`, which has a temporary's references, and has no name."""
    if frame.f_code.co_code[frame.f_lasti] != dis.opmap["STORE_SUBSCR"]:
        return False
    # From Python 3.14, a local variable lends its reference, and so counts as a temporary does.
    return not any(value is target for value in frame.f_locals.values())


def _rows(array: "Array") -> Iterator["Array"]:
    if len(array) > _ITERATED_ROWS:
        raise InputError(
            f"iterating over {len(array):,} rows would cost a call for each; work on the whole "
            "array, or iterate over to_numpy()"
        )
    for row in range(len(array)):
        yield array[row]
