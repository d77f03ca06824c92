"""`Context.read` and `Array.write`: their arguments, as the library `io` takes them."""

import operator
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from alchemist._array import Array
from alchemist._calls import call
from alchemist._errors import InputError

if TYPE_CHECKING:
    from alchemist._context import Context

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
    self: "Context",
    path: _Path | Iterable[_Path],
    dataset: str | None = None,
    *,
    format: str | None = None,
    rows: slice | Iterable[int] | None = None,
    columns: str | int | slice | Iterable[str] | Iterable[int] | Mapping[Any, Any] | None = None,
    id: str | int | None = None,
    **options: object,
) -> Any:
    """Have the workers read files, each its own share. No value passes through this process.

    The data keeps its shape, and several files are stacked along the first axis. Types are kept or
    widened as by `send`. Missing values become NaN.

    Parameters
    ----------
    path : path or list of paths
        Files, folders or patterns such as ``"year-*.nc"``, as the workers see them. A relative
        path starts from this process's working folder. A list keeps its order; a folder and a
        pattern are in natural order, without hidden files and Spark's markers.
    dataset : str, optional
        HDF5's dataset or NetCDF's variable. The default is the only one.
    format : {"hdf5", "netcdf", "npy", "parquet", "csv", "tsv", "mtx", "libsvm"}, optional
        By default the extension or the first bytes tell it.
    rows : slice or list of int, optional
        The rows to read, counted through all the files.
    columns : name, int, slice, list of names or of int, or dict, optional
        Numbers count along the second axis of what would otherwise be read. A bare number, or the
        bare name of a number column, drops that axis. A dict gives one array for each entry.
    id : str, optional
        The column, or HDF5's dataset, of unique integers or strings that become the rows' `keys`.
    **options
        For text: ``header``, ``delimiter``, ``decimal``, ``skip_rows``, ``encoding`` and, for
        LIBSVM, ``n_features``. For Parquet: ``sparse``, to force the storage. For HDF5, NetCDF
        and ``.npy``: ``fill_value``, a number to take the place of NaN.

    Returns
    -------
    Array, or a tuple of them: ``(X, y)`` for LIBSVM, or one for each entry if `columns` is a dict

    Raises
    ------
    InputError
        If a file is missing, cut off or damaged, or an option does not apply to its format.
    AccessError
        If a path, a link or a reference leads outside the server's ``--data-dir`` folders.
    OutOfMemoryError
        If the array does not fit in the workers' budget.
    """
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
        outputs = call(self._recovery, "io", "read", arguments | _columns(selection))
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
