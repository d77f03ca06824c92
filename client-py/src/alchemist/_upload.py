"""Sends the rows of a source to the workers."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alchemist._errors import InputError
from alchemist._keys import with_places
from alchemist._link import Json, Link
from alchemist._session import Session
from alchemist._source import Source
from alchemist._sparse import Csr, SparseSource, wire_types
from alchemist._transfer import Description, Job, as_matrix, bytes_of, run_on_workers
from alchemist._waiting import Waiting

# The server is fastest on blocks just under 4 MiB.
BLOCK_BYTES = (4 << 20) - 4096
# A row is never split between frames.
_ROW_LIMIT = 16 << 30


class _Block(NamedTuple):
    """What one `put` says of its payload, and the payload."""

    fields: Json
    size: int
    payload: Iterable[memoryview]


def upload(
    session: Session, array_id: str, source: Source | SparseSource, *, sparse: bool
) -> Description:
    """Makes the array `array_id`, with an even share of the rows or entries on each worker."""
    rows, columns = as_matrix(source.shape)
    if rows and columns * source.dtype.itemsize > _ROW_LIMIT and not sparse:
        raise InputError(
            f"a row of {columns:,} values is above the limit of {_ROW_LIMIT >> 30} GiB; "
            "send the transpose"
        )
    keys = source.keys and {"name": source.keys.name, "type": source.keys.type}
    begun = session.request(
        {"op": "begin", "array": array_id, "dtype": source.dtype.name, "keys": keys}
    )
    workers = begun["workers"]
    share, extra = divmod(rows, len(workers))
    bounds = [share * i + min(i, extra) for i in range(len(workers) + 1)]
    size = rows * columns * source.dtype.itemsize
    if isinstance(source, SparseSource):
        size = int(source.offsets[-1])
        bounds = source.shares(len(workers)) if sparse else bounds
    receipts: dict[int, Json] = {}

    def put(start: int, stop: int, link: Link) -> None:
        blocks = _blocks(source, start, stop, sparse=sparse)
        receipts[start] = _put(link, begun["handle"], blocks, stop - start, last=True)

    jobs: list[Job] = [
        (worker, functools.partial(put, start, stop))
        for worker, (start, stop) in zip(workers, itertools.pairwise(bounds), strict=True)
        if start < stop
    ]
    with Waiting(session, "send") as on_wait:
        run_on_workers(session, jobs, size, on_wait)
        in_order = [receipts[start] for start in sorted(receipts)]
        commit: Json = {"op": "commit", "array": array_id, "shape": source.shape}
        commit |= {"receipts": in_order, "sparse": sparse}
        try:
            return Description.parse(session.request(commit, lambda _: on_wait(1)))
        except InputError as error:
            if (kept := source.kept) is None:
                raise
            raise with_places(error, lambda row: f"row {kept[row]}") from None


def put_rows(
    link: Link, handle: int, source: Source | SparseSource, start: int, stop: int, *, last: bool
) -> Json:
    """Stages rows `start` to `stop`, at least one.

    If they are the `last` of their piece, the result is its receipt.
    """
    return _put(link, handle, _blocks(source, start, stop, sparse=False), stop - start, last=last)


def _put(link: Link, handle: int, blocks: Iterable[_Block], rows: int, *, last: bool) -> Json:
    """Sends `blocks`, which have that many `rows`, one ahead of the answers."""
    try:
        for number, (fields, size, payload) in enumerate(blocks):
            rows -= fields["rows"]
            put = {"op": "put", "handle": handle, "last": last and rows == 0}
            link.send(put | fields, size, payload)
            if number > 0:
                link.receive()
        return link.receive()
    except BaseException:
        link.abort()  # Only the end of its link drops an unfinished piece.
        raise


def _blocks(
    source: Source | SparseSource, start: int, stop: int, *, sparse: bool
) -> Iterator[_Block]:
    if isinstance(source, SparseSource):
        for csr in source.blocks(start, stop, BLOCK_BYTES):
            first, start = start, start + len(csr.ends)
            yield _sparse_block(
                csr, source, source.keys.block(first, start) if source.keys else b""
            )
        return
    _, columns = as_matrix(source.shape)
    row_bytes = columns * source.dtype.itemsize
    with_key = row_bytes + (source.keys.mean_bytes if source.keys else 0) + 8 * sparse
    step = max(1, BLOCK_BYTES // with_key) if with_key else stop - start
    for first in range(start, stop, step):
        end = min(first + step, stop)
        rows, values = end - first, source.block(first, end)
        keys = source.keys.block(first, end) if source.keys else b""
        if sparse:
            yield _sparse_block(Csr.of_dense(values.reshape(rows, columns)), source, keys)
        else:
            parts = _in_wire_order(values, source.dtype.newbyteorder("<"))
            payload = itertools.chain(parts, [memoryview(keys)])
            yield _Block({"rows": rows, "columns": columns}, rows * row_bytes + len(keys), payload)


def _sparse_block(csr: Csr, source: Source | SparseSource, keys: bytes) -> _Block:
    _, columns = as_matrix(source.shape)
    parts = map(np.ascontiguousarray, csr, wire_types(source.dtype, columns))
    payload = [*map(bytes_of, parts), memoryview(keys)]
    fields = {"rows": len(csr.ends), "columns": columns, "entries": len(csr.values)}
    return _Block(fields, sum(map(len, payload)), payload)


def _in_wire_order(values: NDArray[Any], dtype: np.dtype[Any]) -> Iterator[memoryview]:
    """The bytes of `values`, row by row. Where that takes a copy, it is of a block at a time."""
    size = values.size * dtype.itemsize
    if size <= BLOCK_BYTES:
        yield bytes_of(np.ascontiguousarray(values, dtype))
    elif len(values) == 1:
        yield from _in_wire_order(values[0], dtype)
    else:
        step = max(1, BLOCK_BYTES * len(values) // size)
        for first in range(0, len(values), step):
            yield from _in_wire_order(values[first : first + step], dtype)
