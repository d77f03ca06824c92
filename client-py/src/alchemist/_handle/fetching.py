"""The methods of `Array` that bring its values to this process."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from alchemist._control.session import Session
from alchemist._errors import BadTypeError, InputError
from alchemist._history import witness
from alchemist._history.graph import Node
from alchemist._recovery import Recovery
from alchemist._transfer.download import fetch_csr, fetch_values
from alchemist._wire.description import Description, as_matrix

if TYPE_CHECKING:
    import pandas
    import scipy.sparse

# Compressed rows take memory for each row, empty or not. This many are affordable.
_SPARE_ROWS = 2**24
_DLPACK_HOST = (1, 0)
_DLPACK_ELSEWHERE = (12, 0)


class Fetching:
    """A base of `Array`."""

    __slots__ = ()

    def to_numpy(self: Any) -> NDArray[Any]:
        """Fetch the values into a new NumPy array. Absent rows are zeros.

        Raises
        ------
        OutOfMemoryError
            If the array does not fit in this process.
        """
        node, transposed = self._operand()
        values = _values(self._recovery, node)
        return values.T if transposed else values

    def to_scipy(self: Any) -> "scipy.sparse.sparray":
        """Fetch the entries: a matrix as a ``csr_array``, and another shape as a ``coo_array``.

        A transposed view with over 2**24 rows, and more rows than entries, is a ``csc_array``.
        """
        import scipy.sparse

        self._check_live()
        if self.ndim == 0:
            raise InputError("SciPy has no sparse array of 0 dimensions; use to_numpy()")
        node, transposed = self._operand()
        if node.stored.entries is not None:
            matrix = self._recovery.use([node], lambda session, x: fetch_csr(session, *x))
        else:
            values = _values(self._recovery, node)
            matrix = scipy.sparse.csr_array(values.reshape(as_matrix(values.shape)))
        if transposed:
            return matrix.T if len(self) > max(_SPARE_ROWS, matrix.nnz) else matrix.T.tocsr()
        return matrix if self.ndim == 2 else matrix.tocoo().reshape(self.shape)

    def to_pandas(self: Any) -> "pandas.DataFrame | pandas.Series[Any]":
        """Fetch a matrix as a DataFrame, or a vector as a Series, indexed by its keys if any."""
        import pandas

        if self.ndim not in (1, 2):
            raise InputError(
                f"a pandas table has 1 or 2 dimensions, but the shape is {self.shape}; "
                "use to_numpy()"
            )
        values: NDArray[Any] = self.to_numpy()
        keys = self.keys
        index = None if keys is None else pandas.Index(keys, name=self._stored.keys["name"])
        if self.ndim == 1:
            return pandas.Series(values, index=index, copy=False)
        return pandas.DataFrame(values, index=index, copy=False)

    def tolist(self) -> Any:
        """Fetch the values as nested lists of Python's numbers."""
        return self.to_numpy().tolist()

    def item(self: Any, *index: Any) -> Any:
        """Fetch one element as a Python number: the only one, or that at a flat or full index."""
        if len(index) == 1 and not isinstance(index[0], tuple):
            return self.ravel()[index[0]].item()
        if index:
            return self[index[0] if len(index) == 1 else index].item()
        if self.size != 1:
            raise BadTypeError(
                f"only an array of one value is a number, but the shape is {self.shape}"
            )
        return self.to_numpy().item()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise InputError("the values are on the server, so fetching them makes a copy")
        return np.asarray(self.to_numpy(), dtype)

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy is False or dl_device is None or tuple(dl_device) != _DLPACK_HOST:
            raise BufferError(
                "the values are on the server; ask for a copy on the CPU, or use to_numpy()"
            )
        return self.to_numpy().__dlpack__(stream=stream)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_ELSEWHERE

    def __bool__(self: Any) -> bool:
        if self.size != 1:
            raise InputError(
                f"the truth of an array of shape {self.shape} is ambiguous; use any() or all()"
            )
        return bool(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self: Any) -> int:
        if self.ndim or self.dtype != np.int64:
            raise BadTypeError(
                f"only an int64 array with no dimensions is an index, not one of {self.dtype} "
                f"and shape {self.shape}"
            )
        return int(self.item())

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self.item(), ndigits)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)


def _values(recovery: Recovery, node: Node) -> NDArray[Any]:
    def fetch(session: Session, stored: list[Description]) -> NDArray[Any]:
        values = fetch_values(session, *stored)
        witness.note(session, node, values)
        return values

    return recovery.use([node], fetch)
