"""Compressed rows: SciPy's matrices as a source, and the sparse form of a block."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alchemist._client_memory import allocate
from alchemist._errors import InputError, OutOfMemoryError
from alchemist._local.column import to_column
from alchemist._local.keys import Keys
from alchemist._wire.description import as_matrix


class Csr(NamedTuple):
    """The parts of a sparse block. Row i ends before entry `ends[i]`."""

    values: NDArray[Any]
    columns: NDArray[Any]
    ends: NDArray[Any]

    @classmethod
    def of_dense(cls, rows: NDArray[Any]) -> "Csr":
        present = rows != 0
        return cls(rows[present], present.nonzero()[1], present.sum(axis=1).cumsum())

    def counts(self) -> NDArray[Any]:
        """How many entries each row has."""
        return np.diff(self.ends, prepend=0)


def wire_types(dtype: np.dtype[Any], columns: int) -> tuple[np.dtype[Any], ...]:
    """The type of each part of a `Csr`."""
    return dtype.newbyteorder("<"), np.dtype("<i4" if columns <= 2**31 else "<i8"), np.dtype("<i8")


@dataclass(frozen=True)
class SparseSource:
    """A checked sparse array. Its rows may be unsorted and may repeat a column."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    values: NDArray[Any]
    columns: NDArray[Any]
    starts: NDArray[Any]
    # The bytes that go on the wire before each row, and in all.
    offsets: NDArray[Any]
    keys: Keys | None = None
    kept: None = None

    @classmethod
    def of_scipy(cls, data: Any) -> "SparseSource":
        rows, columns = as_matrix(data.shape)
        _check_room(rows)
        csr = data if data.format == "csr" and data.ndim == 2 else _to_csr(data)
        dtype, starts = to_column(csr.data).dtype, csr.indptr.astype(np.int64)
        ascend = len(starts) == rows + 1 and starts[0] == 0 and (np.diff(starts) >= 0).all()
        if not (ascend and starts[-1] <= min(len(csr.data), len(csr.indices))):
            raise _damaged("its indptr does not ascend from 0 to its number of entries")
        used = csr.indices[: starts[-1]]
        if len(used) and not 0 <= used.min() <= used.max() < columns:
            raise _damaged(f"an entry lies outside its {columns:,} columns")
        return cls(
            data.shape, dtype, csr.data, csr.indices, starts, _offsets(starts, dtype, columns)
        )

    @classmethod
    def of_entries(
        cls,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        rows: NDArray[Any],
        columns: NDArray[Any],
        values: NDArray[Any],
        keys: Keys | None,
    ) -> "SparseSource":
        """The entries may be in any order, but must lie within `shape`."""
        order = rows.argsort(kind="stable")
        starts = np.concatenate([[0], np.bincount(rows, minlength=shape[0]).cumsum()])
        offsets = _offsets(starts, dtype, as_matrix(shape)[1])
        return cls(shape, dtype, values[order], columns[order], starts, offsets, keys)

    @property
    def nbytes(self) -> int:
        """Those of its compressed rows on the wire."""
        return int(self.offsets[-1])

    def shares(self, count: int) -> list[int]:
        """The bounds of `count` ranges of rows, with about as many bytes each."""
        return [int(self.offsets.searchsorted(self.nbytes * i // count)) for i in range(count + 1)]

    def blocks(self, start: int, stop: int, size: int) -> Iterator[Csr]:
        """Rows `start` to `stop`, in blocks of one row or at most `size` bytes."""
        while start < stop:
            fitting = int(self.offsets.searchsorted(self.offsets[start] + size, "right")) - 1
            end = min(max(fitting, start + 1), stop)
            entries = slice(self.starts[start], self.starts[end])
            ends = self.starts[start + 1 : end + 1] - entries.start
            yield Csr(self.values[entries], self.columns[entries], ends)
            start = end


def _check_room(rows: int) -> None:
    try:
        # Untouched pages cost nothing. A send holds about five numbers for each row.
        allocate((5, rows), np.dtype(np.int64))
    except OutOfMemoryError:
        raise OutOfMemoryError(
            f"a sparse matrix takes memory for each row, empty or not, and {rows:,} are too many "
            "for this process; leave out the empty rows, or send the transpose and use its T"
        ) from None


def _offsets(starts: NDArray[Any], dtype: np.dtype[Any], columns: int) -> NDArray[Any]:
    value, column, end = (part.itemsize for part in wire_types(dtype, columns))
    offsets: NDArray[Any] = starts * (value + column) + np.arange(len(starts)) * end
    return offsets


def _to_csr(data: Any) -> Any:
    import scipy.sparse

    try:
        if data.format == "coo" or data.ndim != 2:
            data = data.tocoo().reshape(as_matrix(data.shape))
            # Repeated entries add up in the conversion, and would overflow a narrow type.
            values = data.data.astype(to_column(data.data).dtype, copy=False)
            data = scipy.sparse.coo_array((values, (data.row, data.col)), data.shape)
        elif data.format in ("csc", "bsr"):
            # SciPy's conversion trusts the indices. The check may change them, so it gets a copy.
            parts = (data.data, data.indices.copy(), data.indptr.copy())
            data = type(data)(parts, data.shape)
            data.check_format()
        return data.tocsr()
    except InputError:
        raise
    except ValueError as error:
        raise _damaged(str(error)) from None


def _damaged(cause: str) -> InputError:
    return InputError(f"the sparse matrix is damaged: {cause}; build it again")
