"""`Context.read` and `Array.write`: their arguments, as the library `io` takes them."""

import operator
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from alchemist._calls import call
from alchemist._errors import InputError
from alchemist._handle.array import Array
from alchemist._recovery import Recovery

_Path = str | os.PathLike[str]
_OPTIONS = (
    "header",
    "delimiter",
    "decimal",
    "skip_rows",
    "encoding",
    "n_features",
    "sparse",
    "fill_value",
)
_INT64 = np.iinfo(np.int64)


def read(
    recovery: Recovery,
    path: _Path | Iterable[_Path],
    dataset: str | None,
    format: str | None,
    rows: object,
    columns: object,
    id: object,
    options: Mapping[str, object],
) -> Any:
    if unknown := [name for name in options if name not in _OPTIONS]:
        raise InputError(f"read has no option {unknown[0]!r}; it has {', '.join(_OPTIONS)}")
    is_one = isinstance(path, str | bytes | os.PathLike) or not isinstance(path, Iterable)
    arguments = {
        "path": [path] if is_one else list(path),  # type: ignore[arg-type]
        "dataset": dataset,
        "format": format,
        "id": str(id) if _is_integer(id) else id,
        **_positions("rows", rows, "rows", "row_slice"),
        **options,
    }

    def read_columns(selection: object) -> Any:
        outputs = call(recovery, "io", "read", arguments | _columns(selection))
        return outputs[0][1] if len(outputs) == 1 else tuple(array for _, array in outputs)

    if isinstance(columns, Mapping):
        return tuple(map(read_columns, columns.values()))
    return read_columns(columns)


def write(
    array: Array, path: _Path, dataset: str | None, format: str | None, overwrite: bool
) -> None:
    arguments = {"path": path, "dataset": dataset, "format": format, "overwrite": overwrite}
    call(array._recovery, "io", "write", {"a": array, **arguments})


def _is_integer(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _columns(selection: object) -> dict[str, object]:
    if isinstance(selection, str) or _is_integer(selection):
        return _columns([selection]) | {"squeeze": True}
    if isinstance(selection, Iterable) and not isinstance(selection, range | bytes):
        selection = list(selection)
        if any(isinstance(item, str) for item in selection):
            return {"columns": selection}
    return _positions("columns", selection, "column_numbers", "column_slice")


def _positions(name: str, selection: object, as_list: str, as_slice: str) -> dict[str, object]:
    if selection is None:
        return {}
    if isinstance(selection, slice):
        try:
            parts = [selection.start, selection.stop, selection.step]
            numbers = [None if part is None else operator.index(part) for part in parts]
        except TypeError:
            raise InputError(f"a slice of {name} needs integers, not {selection!r}") from None
        clipped = ("" if n is None else min(max(n, -_INT64.max), _INT64.max) for n in numbers)
        return {as_slice: ":".join(map(str, clipped))}
    if isinstance(selection, str | bytes) or not isinstance(selection, Iterable):
        raise InputError(f"{name} must be a slice or a list of integers, not {selection!r:.60}")
    items = selection.tolist() if isinstance(selection, np.ndarray) else list(selection)
    if isinstance(items, list) and any(isinstance(item, bool | np.bool_) for item in items[:1]):
        raise InputError(f"{name} must be positions, not a mask; pass numpy.flatnonzero(mask)")
    return {as_slice: "0:0"} if items == [] else {as_list: items}
