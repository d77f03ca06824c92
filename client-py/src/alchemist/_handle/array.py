"""The handle to an array on the server."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from alchemist._control.session import Session
from alchemist._errors import AlchemistError, InputError, ServerLostError
from alchemist._handle.fetching import Fetching
from alchemist._handle.methods import Methods, function
from alchemist._handle.operators import Operators
from alchemist._history.graph import Hold, Node, Step
from alchemist._lazy.graph import Name, Term
from alchemist._recovery import Recovery
from alchemist._size import in_lengths
from alchemist._transfer.download import fetch_keys
from alchemist._wire.description import Description

if TYPE_CHECKING:
    import pyspark.sql

    from alchemist._context import Context

# NumPy prints an array in full up to this many values.
_PRINTED_VALUES = 1000

_Result = TypeVar("_Result")


class Array(Operators, Methods, Fetching):
    """An array on the server, made by `Context.send`, by a routine or by `alchemist.array`.

    Element-wise steps, views and reductions wait until their values are needed. Values never
    change: an assignment rebinds this handle, and no other. An array ends with its context, with
    `free`, or when the last reference to it goes.
    """

    __slots__ = ("__weakref__", "_dtype", "_name", "_recovery", "_shape")

    _recovery: Recovery
    _shape: tuple[int, ...]
    _dtype: np.dtype[Any]
    # Copies share a name. Neither it nor its term is put in a local variable of a frame that may
    # raise, since a traceback would keep the array on the server.
    _name: Name | None

    def __init__(self) -> None:
        raise TypeError("arrays are made by Context.send, by routines and by alchemist.array")

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The element type: float64, float32, int64 or bool."""
        return self._dtype

    @property
    def is_sparse(self) -> bool:
        """Whether only the entries of each row are stored. A pending array is computed to tell."""
        return self._stored.entries is not None

    @property
    def keys(self) -> NDArray[Any] | None:
        """The key of each row, fetched as int64 or `str` objects; None if the rows have none."""
        return None if self._transposed or not self._stored.keys else self._use(fetch_keys)

    @property
    def device(self) -> "Context":
        """The context that holds it."""
        from alchemist._context import Context

        return Context._of(self._recovery)

    def to_device(self, device: "Context", /, *, stream: None = None) -> "Array":
        """Return this array, if `device` is its context. Any other is an error."""
        if stream is not None:
            raise InputError("the server has no streams; leave out stream")
        same: Array = function("asarray")(self, device=device)
        return same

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

    def copy(self) -> "Array":
        """Return another handle, which assignments to this one do not affect. No data moves."""
        return Array._of(self._recovery, self._term())

    def free(self) -> None:
        """Give up this handle. The memory goes once no other handle or pending result needs it.

        Freeing twice, or after the context has closed, is harmless.
        """
        self._release()
        self._recovery.session.free_unwanted()

    def __copy__(self) -> "Array":
        return self.copy()

    def __deepcopy__(self, memo: object) -> "Array":
        return self.copy()

    def __reduce__(self) -> NoReturn:
        raise TypeError("an Array belongs to its context and cannot be pickled; use to_numpy()")

    def __repr__(self) -> str:
        facts = f"shape={self.shape}, dtype={self.dtype}"
        if self._name is None:
            return f"Array({facts}, freed)"
        if not self._recovery.is_open:
            return f"Array({facts}, context closed)"
        if self.size > _PRINTED_VALUES:
            return f"Array({facts}{', pending' if self._is_pending else self._storage_facts()})"
        try:
            values = np.array2string(self.to_numpy(), separator=", ", prefix="Array(")
        except AlchemistError as error:
            is_lost = isinstance(error, ServerLostError) or not self._is_pending
            return f"Array({facts}, {'unreachable' if is_lost else f'failed: {error}'})"
        return f"Array({values}, {facts}{self._storage_facts()})"

    def _storage_facts(self) -> str:
        stored = self._stored
        entries = "" if stored.entries is None else f", entries={stored.entries}"
        keys = f", keys={stored.keys['name']!r}" if stored.keys and not self._transposed else ""
        return entries + keys

    @classmethod
    def _make(cls, recovery: Recovery, step: Step) -> list["Array"]:
        """Runs `step`, and gives the first handle to each of its arrays."""
        return [cls._adopt(recovery, hold) for hold in recovery.make(step)]

    @classmethod
    def _adopt(cls, recovery: Recovery, hold: Hold) -> "Array":
        stored = hold.node.stored
        recovery.graph.count_array(stored.nbytes)
        return cls._of(recovery, Term(hold, stored.shape, stored.dtype))

    @classmethod
    def _of(cls, recovery: Recovery, term: Term) -> "Array":
        array = object.__new__(cls)
        array._recovery, array._shape, array._dtype = recovery, term.shape, term.dtype
        array._name = recovery.graph.name(term)
        return array

    @staticmethod
    def _compute(arrays: Sequence["Array"]) -> None:
        """Computes those that are pending, together."""
        from alchemist._lazy.evaluation import execute

        execute(*arrays)

    def _rebind(self, new: "Array") -> None:
        """`new` has the same shape, type and context."""
        self._check_live()
        self._name = new._name

    def _release(self) -> None:
        """As `free`, without waiting for the server."""
        self._name = None

    def _term(self) -> Term:
        self._recovery.check_open()
        term: Term | None = getattr(self._name, "term", None)
        if term is None:
            size = in_lengths(self.shape)
            raise InputError(f"this {size} array has been freed; send or compute it again")
        return term

    def _check_live(self) -> None:
        self._term()

    @property
    def _is_pending(self) -> bool:
        return self._term().base.is_pending

    @property
    def _transposed(self) -> bool:
        """Whether what is stored for it is its transpose."""
        return self._term().is_transpose

    @property
    def _stored(self) -> Description:
        """As it was first made. A rebuilt array has another id, which `_use` gives."""
        return self._node().stored

    def _operand(self) -> tuple[Node, bool]:
        """Its node, which is computed if it is pending, and `_transposed`."""
        while (operand := self._term().operand()) is None:
            Array._compute([self])
        return operand

    def _node(self) -> Node:
        return self._operand()[0]

    def _use(self, work: Callable[[Session, Description], _Result]) -> _Result:
        """Does `work` on the array as it is stored, and again after a loss, once it is rebuilt."""
        return self._recovery.use([self._node()], lambda session, stored: work(session, *stored))
