"""The handle to an array on the server."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from alchemist._download import fetch_csr, fetch_keys, fetch_values
from alchemist._errors import AlchemistError, InputError
from alchemist._history import witness
from alchemist._history.graph import Hold, Node, Step
from alchemist._recovery import Recovery
from alchemist._session import Session
from alchemist._transfer import Description, as_matrix

if TYPE_CHECKING:
    import pandas
    import pyspark.sql
    import scipy.sparse

# NumPy prints an array in full up to this many values.
_PRINTED_VALUES = 1000
# Compressed rows take memory for each row, empty or not. This many are affordable.
_SPARE_ROWS = 2**24

_Result = TypeVar("_Result")


class Array:
    """An immutable array on the server, made by `Context.send` or by a routine.

    It ends with its context, with `free`, or when the last reference to it goes.
    """

    __slots__ = ("__weakref__", "_hold", "_recovery", "_stored", "_transposed")

    _recovery: Recovery
    # As it was first made. A rebuilt array has another id, which `_use` gives.
    _stored: Description
    _transposed: bool
    # Views share a hold. It is never put in a local variable, which a traceback could keep alive.
    _hold: Hold | None

    def __init__(self) -> None:
        raise TypeError("arrays are made by Context.send and by routines")

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._stored.shape[::-1] if self._transposed else self._stored.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._stored.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The element type: float64, float32, int64 or bool."""
        return self._stored.dtype

    @property
    def is_sparse(self) -> bool:
        """Whether the storage is sparse: only the entries of each row, with their columns."""
        return self._stored.entries is not None

    @property
    def keys(self) -> NDArray[Any] | None:
        """The key of each row, fetched as int64 or `str` objects; None if the rows have none."""
        self._check_live()
        return None if self._transposed or not self._stored.keys else self._use(fetch_keys)

    @property
    def T(self) -> "Array":
        """The array with its axes reversed. No data moves."""
        return self._view(transposed=self.ndim > 1 and not self._transposed)

    def reshape(self, *shape: int | Sequence[int]) -> "Array":
        """The same elements, in row-major order, in another shape. One length may be -1.

        If the first axis keeps its length, no data moves and the keys are kept.
        """
        from alchemist._calls import bundled

        lengths = shape[0] if len(shape) == 1 and isinstance(shape[0], Iterable) else shape
        reshaped: Array = bundled("linalg", "reshape", a=self, shape=lengths)["reshaped"]
        return reshaped

    def to_numpy(self) -> NDArray[Any]:
        """Fetch the values into a new NumPy array. Absent rows are zeros.

        Raises
        ------
        OutOfMemoryError
            If the array does not fit in this process.
        """
        values = self._fetch_values()
        return values.T if self._transposed else values

    def to_scipy(self) -> "scipy.sparse.sparray":
        """Fetch the entries: a matrix as a ``csr_array``, and another shape as a ``coo_array``.

        A transposed view with over 2**24 rows, and more rows than entries, is a ``csc_array``.
        """
        import scipy.sparse

        self._check_live()
        if self.ndim == 0:
            raise InputError("SciPy has no sparse array of 0 dimensions; use to_numpy()")
        stored = self._stored
        if self.is_sparse:
            matrix = self._use(fetch_csr)
        else:
            matrix = scipy.sparse.csr_array(self._fetch_values().reshape(as_matrix(stored.shape)))
        if self.ndim == 2 and self._transposed:
            return matrix.T if len(self) > max(_SPARE_ROWS, matrix.nnz) else matrix.T.tocsr()
        if self.ndim == 2:
            return matrix
        array = matrix.tocoo().reshape(stored.shape)
        return array.T if self._transposed else array

    def to_pandas(self) -> "pandas.DataFrame | pandas.Series[Any]":
        """Fetch a matrix as a DataFrame, or a vector as a Series, indexed by its keys if any."""
        import pandas

        if self.ndim not in (1, 2):
            raise InputError(
                f"a pandas table has 1 or 2 dimensions, but the shape is {self.shape}; "
                "use to_numpy()"
            )
        values, keys, key_column = self.to_numpy(), self.keys, self._stored.keys
        index = (
            pandas.Index(keys, name=key_column["name"]) if key_column and keys is not None else None
        )
        if self.ndim == 1:
            return pandas.Series(values, index=index, copy=False)
        return pandas.DataFrame(values, index=index, copy=False)

    def to_spark(
        self,
        spark: "pyspark.sql.SparkSession | None" = None,
        *,
        column: str = "features",
        streaming: bool = False,
    ) -> "pyspark.sql.DataFrame":
        """Bring the rows to Spark's executors, straight from the workers.

        Parameters
        ----------
        spark : SparkSession, optional
            Classic, or of Spark Connect. The default is the running one, or else a new one.
        column : str, default "features"
            The name of the column of values.
        streaming : bool, default False
            By default the rows are copied before the call returns, so the result outlives the
            context. With True, each of its jobs reads them from the server instead, and the
            result and those derived from it keep the array alive.

        Returns
        -------
        pyspark.sql.DataFrame
            The key column, or else the row's position as ``index``; then an ml vector, or for one
            dimension a number. Absent rows are left out.
        """
        from alchemist._spark.results import to_spark

        self._check_live()
        frame: pyspark.sql.DataFrame = to_spark(self, spark, column, bool(streaming))
        return frame

    def write(
        self,
        path: str | os.PathLike[str],
        dataset: str | None = None,
        *,
        format: str | None = None,
        overwrite: bool = False,
    ) -> None:
        """Have the workers write the array to one file, which appears whole or not at all.

        Parameters
        ----------
        path : path
            The file, as the workers see it. A relative path starts from this process's working
            folder.
        dataset : str, optional
            The name of HDF5's dataset, by default ``data``, or of Parquet's column, by default
            ``features``.
        format : {"hdf5", "npy", "parquet", "csv", "tsv", "mtx"}, optional
            By default the extension tells it.
        overwrite : bool, default False
            Whether to replace a file of that name, with all that it holds.

        Raises
        ------
        InputError
            If the file exists, its folder does not, or the disk fills.
        AccessError
            If the path is outside the server's ``--data-dir`` folders.
        """
        from alchemist._files import write

        write(self, path, dataset, format, overwrite)

    def save(self, name: str, *, overwrite: bool = False) -> None:
        """Keep the array, with its keys, in the server's state folder, whole or not at all.

        Any context can then `Context.load` it, also after a restart. If the server is lost, this
        array and those made from it are rebuilt from the saved copy.

        Parameters
        ----------
        name : str
            Letters, digits, ``_``, ``.`` and ``-``. All contexts share the names.
        overwrite : bool, default False
            Whether to replace a saved array of that name.

        Raises
        ------
        InputError
            If the name is taken, the server has no ``--state-dir``, or the disk fills.
        """
        from alchemist._saved import save

        save(self, name, overwrite)

    def execute(self) -> Self:
        """Return this array once its values exist on the server. A lost one is rebuilt."""
        self._use(lambda session, stored: None)
        return self

    def free(self) -> None:
        """Give up this handle. The memory is released unless a view such as `T` still needs it.

        Freeing twice, or after the context has closed, is harmless.
        """
        self._release()
        self._recovery.session.free_unwanted()

    def __matmul__(self, other: ArrayLike) -> "Array":
        from alchemist.linalg import matmul

        return matmul(self, other)

    def __rmatmul__(self, other: ArrayLike) -> "Array":
        from alchemist.linalg import matmul

        return matmul(other, self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise InputError("the values are on the server, so fetching them makes a copy")
        return np.asarray(self.to_numpy(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """Keeps `ndarray @ Array` on the server. Other ufuncs fetch, as `np.asarray` would."""
        if ufunc is np.matmul and method == "__call__" and not options:
            left, right = inputs
            return self @ right if left is self else self.__rmatmul__(left)
        written = inputs[:1] if method == "at" else options.get("out", ())
        if any(isinstance(x, Array) for x in (*written, options.get("where"))):
            return NotImplemented
        fetched = (x.to_numpy() if isinstance(x, Array) else x for x in inputs)
        return getattr(ufunc, method)(*fetched, **options)

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("an array with no dimensions has no len()")
        return self.shape[0]

    def __float__(self) -> float:
        if math.prod(self.shape) != 1:
            raise TypeError(f"only an array of one value is a float, but the shape is {self.shape}")
        return float(self.to_numpy().item())

    def __bool__(self) -> bool:
        if math.prod(self.shape) != 1:
            raise InputError(f"the truth of an array of shape {self.shape} is ambiguous")
        return bool(self.to_numpy().item())

    def __eq__(self, other: object) -> bool:
        # Python's answer, by identity, would pass for a comparison of the values.
        if isinstance(other, Array | int | float | list):
            raise TypeError("to compare the values of an Array, fetch them with to_numpy()")
        return NotImplemented

    __hash__ = None  # type: ignore[assignment]

    def __copy__(self) -> "Array":
        return self._view(transposed=self._transposed)

    def __deepcopy__(self, memo: object) -> "Array":
        return self.__copy__()

    def __reduce__(self) -> NoReturn:
        raise TypeError("an Array belongs to its context and cannot be pickled; use to_numpy()")

    def __repr__(self) -> str:
        facts = f"shape={self.shape}, dtype={self.dtype}"
        if self.is_sparse:
            facts += f", entries={self._stored.entries}"
        if self._stored.keys and not self._transposed:
            facts += f", keys={self._stored.keys['name']!r}"
        if self._hold is None:
            return f"Array({facts}, freed)"
        if not self._recovery.is_open:
            return f"Array({facts}, context closed)"
        if math.prod(self.shape) > _PRINTED_VALUES:
            return f"Array({facts})"
        try:
            values = np.array2string(self.to_numpy(), separator=", ", prefix="Array(")
        except AlchemistError:
            return f"Array({facts}, unreachable)"
        return f"Array({values}, {facts})"

    @classmethod
    def _make(cls, recovery: Recovery, step: Step) -> list["Array"]:
        """Runs `step`, and gives the first handle to each of its arrays."""
        return [cls._adopt(recovery, hold) for hold in recovery.make(step)]

    @classmethod
    def _adopt(cls, recovery: Recovery, hold: Hold) -> "Array":
        array = object.__new__(cls)
        array._recovery, array._stored, array._transposed = recovery, hold.node.stored, False
        array._hold = hold
        return array

    def _view(self, *, transposed: bool) -> "Array":
        self._check_live()
        view = object.__new__(Array)
        view._recovery, view._stored, view._transposed = self._recovery, self._stored, transposed
        view._hold = self._hold
        return view

    def _release(self) -> None:
        """As `free`, without waiting for the server."""
        self._hold = None

    def _use(self, work: Callable[[Session, Description], _Result]) -> _Result:
        """Does `work` on the array as it is stored, and again after a loss, once it is rebuilt."""
        return self._recovery.use([self._node()], lambda session, stored: work(session, *stored))

    def _fetch_values(self) -> NDArray[Any]:
        node = self._node()

        def fetch(session: Session, stored: Description) -> NDArray[Any]:
            values = fetch_values(session, stored)
            witness.note(session, node, values)
            return values

        return self._use(fetch)

    def _operand(self) -> Node:
        """Its node, for a request that takes `_transposed` as a flag."""
        node = self._node()
        if self._transposed and self.ndim > 2:
            raise InputError(
                f"a routine cannot take the transpose of an array of {self.ndim} dimensions; "
                "transpose it in NumPy and send that"
            )
        return node

    def _node(self) -> Node:
        node: Node | None = getattr(self._hold, "node", None)
        if node is None:
            size = " × ".join(map(str, self.shape)) or "0-dimensional"
            raise InputError(f"this {size} array has been freed; send or compute it again")
        self._recovery.check_open()
        return node

    def _check_live(self) -> None:
        self._node()
