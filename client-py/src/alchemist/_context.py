"""`connect`, and the context that it returns."""

import os
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Literal, NoReturn, Self, overload

import numpy as np

from alchemist import _files, _profile, _saved
from alchemist._arguments import absolute_path, check_same_context
from alchemist._calls import bundled
from alchemist._control.server import rank_count
from alchemist._control.session import Session
from alchemist._errors import InputError
from alchemist._handle.array import Array
from alchemist._library import Library, open_library
from alchemist._recovery import DEFAULT_TIMEOUT, Recovery
from alchemist._send import send
from alchemist._waiting import Waiting

_Path = str | os.PathLike[str]
_Columns = str | int | slice | Iterable[str] | Iterable[int]
_Nulls = Literal["error", "nan", "drop"]


def connect(
    server: str | os.PathLike[str] | None = None,
    *,
    workers: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    recover: bool = True,
    **options: object,
) -> "Context":
    """Open a context on a running server, or on a private one.

    Parameters
    ----------
    server : path, optional
        The server's connection file. The default is ``spark.alchemist.server`` of a running
        Spark application, then ``$ALCHEMIST_SERVER``, then the contents in
        ``$ALCHEMIST_CONNECTION``. With none of these, a private server starts on this host, and
        ends with the context or the process.
    workers : int, optional
        How many ranks the context gets. The default is all, or for a private server the number
        that is fastest on this host.
    timeout : float, default 30
        Seconds to wait for the connection file and the server, also when it starts again.
    recover : bool, default True
        Whether to keep each array's sources, and after the server is lost to rebuild what is
        needed, with a `RecoveryWarning`. With False, a loss raises `ServerLostError`.
    **options
        Flags of a private server: ``memory`` (bytes, or a size such as ``"1G"``), ``threads``,
        ``library_dir``, ``data_dir``, ``state_dir``, ``listen``, ``tls`` (True or False),
        ``tls_cert``, ``tls_key``, ``http`` and ``patience``.

    Returns
    -------
    Context

    Raises
    ------
    ServerLostError
        If no server answers within `timeout`.
    AccessError
        If the server refuses the token.
    InputError
        If the file is no connection file, the server has too few workers, or `options` are given
        for a named server.
    """
    if not isinstance(recover, bool | np.bool_):
        raise InputError(f"recover must be True or False, not {recover!r:.60}")
    return Context._of(Recovery(server, workers, timeout, bool(recover), options))


class Context:
    """A group of workers and the arrays on them, made by `connect`.

    It stays open until `close`, the end of its ``with`` block, or the end of the process. Threads
    may share it; a forked child must connect for itself.
    """

    _recovery: Recovery

    def __init__(self) -> None:
        raise TypeError("a context is made by alchemist.connect")

    @classmethod
    def _of(cls, recovery: Recovery) -> Self:
        context = object.__new__(cls)
        context._recovery = recovery
        return context

    @property
    def _session(self) -> Session:
        return self._recovery.session

    @overload
    def send(  # type: ignore[overload-overlap]
        self,
        data: object,
        *,
        columns: Mapping[Any, object],
        id: Hashable = None,
        sparse: bool | None = None,
        nulls: _Nulls = "error",
    ) -> tuple[Array, ...]: ...

    @overload
    def send(
        self,
        data: object,
        *,
        columns: Hashable | Iterable[Hashable] = None,
        id: Hashable = None,
        sparse: bool | None = None,
        nulls: _Nulls = "error",
    ) -> Array: ...

    def send(
        self,
        data: object,
        *,
        columns: object = None,
        id: Hashable = None,
        sparse: bool | None = None,
        nulls: _Nulls = "error",
    ) -> Array | tuple[Array, ...]:
        """Copy data to the workers.

        float64, float32, int64 and bool are kept, and narrower types widen. Mixed columns and
        decimals become float64.

        Parameters
        ----------
        data : array_like, sparse matrix, table, RDD of vectors, or distributed matrix of MLlib
            An array may have any order, strides or byte order, and may be memory-mapped. A table
            is of pandas, Arrow or Spark. Spark's executors send their rows straight to the
            workers, in one pass.
        columns : name, list of names or dict, optional
            For a table. A list lays number, array and vector columns side by side; the default is
            every column but `id`. The bare name of a number column gives shape ``(n,)``. A dict of
            names or lists gives one array for each entry, all with the same rows.
        id : name, optional
            For a table: a column of unique integers or strings, which become the rows' `keys`.
        sparse : bool, optional
            Whether to store only the entries that are not zero. By default a sparse matrix, and
            Spark's rows that are mostly sparse vectors, stay sparse, and all else is dense.
        nulls : {"error", "nan", "drop"}, default "error"
            What to do with None, masked values, the nulls of Arrow and Spark, and whatever pandas
            counts as missing: refuse them, send them as NaN, or leave their rows out.

        Returns
        -------
        Array, or a tuple of them if `columns` is a dict

        Raises
        ------
        InputError
            If the data is ragged, complex or not numbers, or a key is null or repeated.
        OutOfMemoryError
            If it does not fit in the workers' budget.
        """
        if sparse is not None and not isinstance(sparse, bool | np.bool_):
            raise InputError(f"sparse must be True, False or None, not {sparse!r:.60}")
        sparse = None if sparse is None else bool(sparse)
        if isinstance(data, Array) and columns is None and id is None:
            check_same_context(self._recovery, data)
            if sparse is None or sparse == data.is_sparse:
                return data.copy()
            stored: Array = bundled("linalg", "with_storage", a=data, sparse=sparse)["stored"]
            return stored
        arrays = send(self._recovery, data, columns, id, nulls, sparse)
        return tuple(arrays) if isinstance(columns, Mapping) else arrays[0]

    def read(
        self,
        path: _Path | Iterable[_Path],
        dataset: str | None = None,
        *,
        format: str | None = None,
        rows: slice | Iterable[int] | None = None,
        columns: _Columns | Mapping[Any, Any] | None = None,
        id: str | int | None = None,
        **options: object,
    ) -> Any:
        """Have the workers read files, each its own share. No value passes through this process.

        The data keeps its shape, and several files are stacked along the first axis. Types are
        kept or widened as by `send`. Missing values become NaN.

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
            Numbers count along the second axis of what would otherwise be read. A bare number, or
            the bare name of a number column, drops that axis. A dict gives one array for each
            entry.
        id : str, optional
            The column, or HDF5's dataset, of unique integers or strings that become the rows'
            `keys`.
        **options
            For text: ``header``, ``delimiter``, ``decimal``, ``skip_rows``, ``encoding`` and, for
            LIBSVM, ``n_features``. For Parquet: ``sparse``, to force the storage. For HDF5, NetCDF
            and ``.npy``: ``fill_value``, a number to take the place of NaN.

        Returns
        -------
        Array, or a tuple of them
            ``(X, y)`` for LIBSVM, or one for each entry if `columns` is a dict.

        Raises
        ------
        InputError
            If a file is missing, cut off or damaged, or an option does not apply to its format.
        AccessError
            If a path, a link or a reference leads outside the server's ``--data-dir`` folders.
        OutOfMemoryError
            If the array does not fit in the workers' budget.
        """
        return _files.read(self._recovery, path, dataset, format, rows, columns, id, options)

    def load(self, name: str) -> Array:
        """Return the array that any context saved under `name`, with no copy if it is in memory.

        Raises
        ------
        InputError
            If there is none, or its files are damaged.
        """
        return _saved.load(self._recovery, name)

    def saved(self) -> list[str]:
        """Return the names of the server's saved arrays, sorted."""
        return _saved.saved(self._recovery)

    def delete(self, name: str) -> None:
        """Remove a saved array. Arrays loaded from it stay valid until the server is lost.

        Raises
        ------
        InputError
            If there is none of that name.
        """
        _saved.delete(self._recovery, name)

    def register_library(self, name: str, path: str | os.PathLike[str]) -> Library:
        """Load a plugin on the workers. Registering a rebuilt file loads the new code.

        Parameters
        ----------
        name : str
            What this context will call it.
        path : path
            The shared object, as the workers see it. A relative path starts from this process's
            working folder.

        Returns
        -------
        Library
            It has a function for each routine; see its ``help()``. One output comes bare, and
            several as a named tuple.

        Raises
        ------
        AccessError
            If the file is outside the server's ``--library-dir`` folders.
        LibraryError
            If it is no plugin.
        """
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"path must be the path of a plugin, not {path!r}")
        return open_library(self._recovery, _library_name(name), absolute_path(path))

    def library(self, name: str) -> Library:
        """Return the library registered under `name`, or else the bundled one of that name."""
        return open_library(self._recovery, _library_name(name), None)

    def resize(self, workers: int) -> None:
        """Grow or shrink this context's group to that many ranks. Its arrays move, and stay valid.

        Raises
        ------
        InputError
            If the server has fewer ranks.
        OutOfMemoryError
            If the arrays do not fit on that many. The context then stays as it was.
        """
        request = {"op": "resize", "workers": rank_count(workers)}

        def attempt(session: Session) -> None:
            with Waiting(session, "resize") as on_wait:
                session.workers = len(session.request(request, on_wait)["workers"])

        self._recovery.persist(attempt)

    def status(self) -> dict[str, Any]:
        """Return the server's ``workers`` and ``contexts``, as ``alchemist status --json`` does."""
        return self._recovery.persist(lambda session: session.request({"op": "status"}))

    def profile(self) -> _profile.Profile:
        """Tell what this context's latest calls, sends and fetches cost, up to 1,000 of them.

        Returns
        -------
        Profile
            A sequence that prints as a table, oldest first. Each record has the method chosen,
            the time in each phase, the bytes moved, GFLOP/s and peak memory, and each rank's
            share; see the ``help()`` of one. Work that failed, or came before a loss, is left out.
        """
        return self._recovery.persist(
            lambda session: _profile.parse(session.request({"op": "profile"}))
        )

    def close(self) -> None:
        """Cancel the calls, free the arrays, and stop a private server. Twice is harmless."""
        self._recovery.close()

    def __enter__(self) -> Self:
        self._recovery.check_open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Context) and other._recovery is self._recovery

    def __hash__(self) -> int:
        return hash(self._recovery)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Context cannot be pickled; call alchemist.connect() in each process")

    def __repr__(self) -> str:
        session = self._session
        state = f"workers={session.workers}" if session.is_open else "closed"
        return f"Context(id={session.id}, server='{session.address}', {state})"


def _library_name(name: object) -> str:
    if not (isinstance(name, str) and name and name.isprintable()):
        raise InputError(f"the name of a library must be a printable string, not {name!r}")
    return name
