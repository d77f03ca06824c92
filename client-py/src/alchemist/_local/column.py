"""Turns NumPy arrays and nested lists into numbers of a type that the server stores."""

import decimal
import itertools
import math
import numbers
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alchemist._errors import InputError

_NUMBERS = (numbers.Real, decimal.Decimal, np.bool_)
_INT64_MAX = 2**63 - 1


@dataclass(frozen=True)
class Column:
    """Numbers in any type and order, to be sent as `dtype`.

    `nulls` has the shape of `values`, and is None if there are none. `label` names a column of a
    table in messages, and is otherwise empty. Where `values` are several columns of a table,
    `names` has one for each.
    """

    values: NDArray[Any]
    nulls: NDArray[np.bool_] | None
    dtype: np.dtype[Any]
    label: str
    names: Sequence[object] = ()


def to_column(data: object, label: str = "", nulls: NDArray[np.bool_] | None = None) -> Column:
    """Checks anything that NumPy reads as an array. None and masked values are nulls."""
    what = f"column {label}" if label else "the data"
    if isinstance(data, list | tuple) and holds(data, np.ma.MaskedArray):
        data, masks = _unmask(data)
        data = _to_array(data, what)
        nulls = np.array(masks, bool)
    if isinstance(data, np.ma.MaskedArray):
        nulls, data = np.ma.getmaskarray(data), data.data
    values = _to_array(data, what)
    if values.dtype == object:
        values, nulls = _from_objects(values, nulls, what)
    if nulls is not None and not nulls.any():
        nulls = None
    dtype = _stored_dtype(values.dtype, what)
    if values.dtype.kind == "u" and values.dtype.itemsize == 8:
        present = True if nulls is None else ~nulls
        if values.max(initial=0, where=present) > _INT64_MAX:
            raise _too_large(values, first_true((values > _INT64_MAX) & present), what)
    return Column(values, nulls, dtype, label)


def first_true(mask: NDArray[np.bool_]) -> tuple[int, ...]:
    return tuple(int(i) for i in np.unravel_index(mask.argmax(), mask.shape))


def place(index: tuple[int, ...]) -> str:
    match index:
        case (row,):
            return f"row {row}"
        case (row, column):
            return f"row {row}, column {column}"
    return f"index {index}"


def ragged(where: str, length: int, earlier: int, what: str) -> InputError:
    return InputError(
        f"{where} of {what} has {length} value{'' if length == 1 else 's'}, "
        f"but earlier rows have {earlier}"
    )


def is_sequence(item: object) -> bool:
    return isinstance(item, list | tuple | range) or getattr(item, "ndim", 0) > 0


def holds(rows: Sequence[Any], wanted: type) -> bool:
    """Whether nested lists hold a `wanted`, which NumPy would read as plain values."""
    level: Iterable[Any] = rows
    for _ in range(32):
        level = list(level)
        types = set(map(type, level))
        if any(issubclass(kind, wanted) for kind in types):
            return True
        if not any(issubclass(kind, list | tuple) for kind in types):
            break
        level = itertools.chain.from_iterable(x for x in level if isinstance(x, list | tuple))
    return False


def _unmask(item: Any) -> tuple[Any, Any]:
    """The values and the masks of nested lists, each nested alike."""
    if isinstance(item, list | tuple):
        parts = [_unmask(part) for part in item]
        return [values for values, _ in parts], [masks for _, masks in parts]
    if item is np.ma.masked:  # It is a float, and must not make floats of the others.
        return None, True
    if isinstance(item, np.ma.MaskedArray):
        return item.data, np.ma.getmaskarray(item)
    return item, np.zeros(np.shape(item), bool)


def _to_array(data: object, what: str) -> NDArray[Any]:
    try:
        values = np.asarray(data)
    except (ValueError, TypeError) as error:
        if isinstance(data, list | tuple):
            _check_lengths(data, what)
        raise InputError(f"cannot read {what} as an array: {error}") from None
    if values.dtype.kind in "US" and isinstance(data, list | tuple):
        return np.array(data, object)  # NumPy made text of every number; find the one that was.
    return values


def _check_lengths(rows: Sequence[Any], what: str) -> None:
    """Names the first place at which nested sequences stop being a box."""
    level: list[tuple[tuple[int, ...], Any]] = [((i,), row) for i, row in enumerate(rows)]
    for _ in range(32):
        lengths = [len(item) if is_sequence(item) else None for _, item in level]
        for (index, item), length in zip(level, lengths, strict=True):
            if length == lengths[0]:
                continue
            if length is not None and lengths[0] is not None:
                raise ragged(place(index), length, lengths[0], what) from None
            found = repr(item) if length is None else "a sequence"
            raise InputError(
                f"{place(index)} of {what} is {found}, unlike those before it; "
                "every row must have the same shape"
            ) from None
        if not level or lengths[0] is None:
            return
        level = [((*index, i), part) for index, item in level for i, part in enumerate(item)]


def _from_objects(
    objects: NDArray[Any], nulls: NDArray[np.bool_] | None, what: str
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    missing = {type(None), type(getattr(sys.modules.get("pandas"), "NA", None))}
    missing.add(type(np.ma.masked))
    absent = np.fromiter((type(x) in missing for x in objects.flat), bool, objects.size)
    absent = absent.reshape(objects.shape)
    if nulls is not None:
        absent |= nulls
    present = objects[~absent]
    types = set(map(type, present))

    def index_of(i: int) -> tuple[int, ...]:
        return tuple(np.argwhere(~absent)[i].tolist())

    if not all(map(_is_number, types)):
        i, item = next((i, x) for i, x in enumerate(present) if not _is_number(type(x)))
        if isinstance(item, complex | np.complexfloating):
            raise _complex(what)
        if objects.ndim == 0:
            raise InputError(
                f"cannot send a {type(item).__name__}; "
                "pass a NumPy array, nested lists, or a table of pandas, Arrow or Spark"
            )
        if is_sequence(item):
            _check_lengths(objects.tolist(), what)
        raise InputError(f"{what} holds {item!r:.60} at {place(index_of(i))}, which is no number")

    values: NDArray[Any] = np.zeros(objects.shape, _dtype_of_objects(types))
    try:
        values[~absent] = present
    except (OverflowError, ValueError) as error:
        if values.dtype.kind == "i":
            i = next(i for i, x in enumerate(present) if not -_INT64_MAX - 1 <= x <= _INT64_MAX)
            raise _too_large(objects, index_of(i), what) from None
        raise InputError(f"{what} holds a number that float64 cannot: {error}") from None
    if not types.isdisjoint((decimal.Decimal, np.longdouble)):  # They overflow in silence.
        for index in map(tuple, np.argwhere(np.isinf(values)).tolist()):
            if abs(objects[index]) != math.inf:
                raise InputError(
                    f"{what} holds {objects[index]!s} at {place(index)}, which float64 cannot"
                )
    return values, absent


def _is_number(kind: type) -> bool:
    # NumPy's durations pass for integers.
    return not issubclass(kind, np.timedelta64) and issubclass(kind, _NUMBERS)


def _dtype_of_objects(types: set[type]) -> type:
    families = (
        (np.bool_, (bool, np.bool_)),
        (np.int64, numbers.Integral),
        (np.float32, np.float32),
    )
    for dtype, family in families:
        if types and all(issubclass(kind, family) for kind in types):
            return dtype
    return np.float64


def _stored_dtype(dtype: np.dtype[Any], what: str) -> np.dtype[Any]:
    match dtype.kind:
        case "b":
            return np.dtype(np.bool_)
        case "i" | "u":
            return np.dtype(np.int64)
        case "f" if dtype.itemsize <= 8:
            return np.dtype(np.float64 if dtype.itemsize == 8 else np.float32)
        case "f":
            raise InputError(f"{what} is {dtype}, which is too wide; convert it to float64")
        case "c":
            raise _complex(what)
    raise InputError(f"{what} is of type {dtype}, not numbers; convert it or leave it out")


def _complex(what: str) -> InputError:
    return InputError(f"{what} is complex, and only real numbers can be sent")


def _too_large(values: NDArray[Any], index: tuple[int, ...], what: str) -> InputError:
    return InputError(
        f"{what} holds {values[index]} at {place(index)}, which int64 cannot; convert it to float64"
    )
