"""Sends the rows of a source to the workers."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alchemist._control.session import Lease, Session
from alchemist._errors import InputError
from alchemist._local.keys import with_places
from alchemist._local.source import Source
from alchemist._local.sparse import Csr, SparseSource, wire_types
from alchemist._transfer.jobs import Job, bytes_of, run_on_workers
from alchemist._waiting import Waiting
from alchemist._wire.description import Block, Description, as_matrix
from alchemist._wire.link import Json, Link

# The server is fastest on blocks just under 4 MiB.
BLOCK_BYTES = (4 << 20) - 4096
# A row is never split between frames.
_ROW_LIMIT = 16 << 30


class Share(NamedTuple):
    """The rows for one worker."""

    rows: int
    blocks: Iterable[Block]


def upload(session: Session, source: Source | SparseSource, *, sparse: bool) -> Lease:
    """Makes an array, with an even share of the rows or entries on each worker."""
    rows, columns = as_matrix(source.shape)
    if rows and columns * source.dtype.itemsize > _ROW_LIMIT and not sparse:
        raise InputError(
            f"a row of {columns:,} values is above the limit of {_ROW_LIMIT >> 30} GiB; "
            "send the transpose"
        )
    keys = source.keys and {"name": source.keys.name, "type": source.keys.type}
    begin = {"dtype": source.dtype.name, "keys": keys, "shape": source.shape}
    commit = {"shape": source.shape, "sparse": sparse, "checksum": session.checksums}
    try:
        return upload_shares(
            session, begin, commit, functools.partial(_shares, source, sparse), source.nbytes
        )
    except InputError as error:
        if (kept := source.kept) is None:
            raise
        raise with_places(error, lambda row: f"row {kept[row]}") from None


def upload_shares(
    session: Session,
    begin: Mapping[str, object],
    commit: Mapping[str, object],
    deal: Callable[[int], list[Share]],
    size: int,
) -> Lease:
    """Makes an array of `size` bytes, of what `deal` gives for that many workers.

    `begin` and `commit` are the fields of those requests that describe it.
    """
    with session.new_id() as array_id:
        begun = session.request({"op": "begin", "array": array_id, **begin})
        workers = begun["workers"]
        receipts: list[Json | None] = [None] * len(workers)

        def put(number: int, share: Share, link: Link) -> None:
            receipts[number] = _put(link, begun["handle"], share.blocks, share.rows, last=True)

        jobs: list[Job] = [
            (workers[number], functools.partial(put, number, share))
            for number, share in enumerate(deal(len(workers)))
            if share.rows
        ]
        with Waiting(session, "send") as on_wait:
            run_on_workers(session, jobs, size, on_wait)
            request = {"op": "commit", "array": array_id, **commit}
            request["receipts"] = [receipt for receipt in receipts if receipt]
            return session.hold(Description.parse(session.request(request, lambda _: on_wait(1))))


def _shares(source: Source | SparseSource, sparse: bool, workers: int) -> list[Share]:
    share, extra = divmod(as_matrix(source.shape)[0], workers)
    bounds = [share * i + min(i, extra) for i in range(workers + 1)]
    if isinstance(source, SparseSource) and sparse:
        bounds = source.shares(workers)
    return [
        Share(stop - start, _blocks(source, start, stop, sparse=sparse))
        for start, stop in itertools.pairwise(bounds)
    ]


def put_rows(
    link: Link, handle: int, source: Source | SparseSource, start: int, stop: int, *, last: bool
) -> Json:
    """Stages rows `start` to `stop`, at least one.

    If they are the `last` of their piece, the result is its receipt.
    """
    return _put(link, handle, _blocks(source, start, stop, sparse=False), stop - start, last=last)


def _put(link: Link, handle: int, blocks: Iterable[Block], rows: int, *, last: bool) -> Json:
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
) -> Iterator[Block]:
    if isinstance(source, SparseSource):
        for csr in source.blocks(start, stop, BLOCK_BYTES):
            first, start = start, start + len(csr.ends)
            keys = source.keys.block(first, start) if source.keys else b""
            yield _sparse_block(csr, source, keys)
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
            yield Block({"rows": rows, "columns": columns}, rows * row_bytes + len(keys), payload)


def _sparse_block(csr: Csr, source: Source | SparseSource, keys: bytes) -> Block:
    _, columns = as_matrix(source.shape)
    parts = map(np.ascontiguousarray, csr, wire_types(source.dtype, columns))
    payload = [*map(bytes_of, parts), memoryview(keys)]
    fields = {"rows": len(csr.ends), "columns": columns, "entries": len(csr.values)}
    return Block(fields, sum(map(len, payload)), payload)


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
