"""Fetches the values or the keys of an array from the workers."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alchemist._client_memory import allocate
from alchemist._control.session import Session
from alchemist._errors import InputError
from alchemist._local.sparse import Csr, wire_types
from alchemist._transfer.jobs import Job, bytes_of, run_on_workers
from alchemist._waiting import Waiting
from alchemist._wire.description import Block, Description, as_matrix
from alchemist._wire.link import Json, Link

# Reads, from the payload waiting on a link, the stored rows in a slice. It gets the frame's header.
_BlockReader = Callable[[Link, slice, Json], None]

_INT64 = np.dtype("<i8")


def fetch_values(session: Session, array: Description) -> NDArray[Any]:
    """The whole array, with zeros for its absent rows."""
    result = allocate(array.shape, array.dtype.newbyteorder("<"))
    if result.size == 0:
        return result
    rows, columns = as_matrix(array.shape)
    matrix = result.reshape(rows, columns)

    def read_in_place(link: Link, block: slice, _: Json) -> None:
        link.read_into(bytes_of(matrix[block]))

    def read_and_scatter(link: Link, block: slice, _: Json) -> None:
        values = read_part(link, (block.stop - block.start, columns), matrix.dtype)
        matrix[read_part(link, (len(values),), _INT64)] = values

    def spread(positions: NDArray[Any], csr: Csr) -> None:
        matrix[positions.repeat(csr.counts()), csr.columns] = csr.values

    if array.entries is not None:
        _fetch_entries(session, array, spread)
        return result
    gaps = array.stored_rows < rows
    parts = {"values": True, "indices": gaps}
    _fetch(session, array, parts, read_and_scatter if gaps else read_in_place, result.nbytes)
    return result


def fetch_csr(session: Session, array: Description) -> Any:
    """A sparse array as SciPy's compressed rows, of its first axis by the others."""
    import scipy.sparse

    assert array.entries is not None
    rows, columns = as_matrix(array.shape)
    index_type = np.dtype(np.int32 if max(rows, columns, array.entries) < 2**31 else np.int64)
    values, indices = (
        allocate((array.entries,), array.dtype),
        allocate((array.entries,), index_type),
    )
    starts = allocate((rows + 1,), index_type)
    # Where a block belongs is known only once those before it have come.
    blocks: dict[int, Csr] = {}

    def keep(positions: NDArray[Any], csr: Csr) -> None:
        starts[positions + 1] = csr.counts()
        blocks[int(positions[0])] = csr

    _fetch_entries(session, array, keep)
    starts.cumsum(out=starts)
    for first in list(blocks):
        csr = blocks.pop(first)
        place = slice(starts[first], starts[first] + len(csr.values))
        values[place], indices[place] = csr.values, csr.columns
    return scipy.sparse.csr_array((values, indices, starts), (rows, columns))


def _fetch_entries(
    session: Session, array: Description, use: Callable[[NDArray[Any], Csr], None]
) -> None:
    """Gives `use` each block of a sparse array, after the positions of its rows."""
    types = wire_types(array.dtype, as_matrix(array.shape)[1])

    def read(link: Link, _: slice, frame: Json) -> None:
        lengths = (frame["entries"], frame["entries"], frame["rows"])
        csr = Csr(*(read_part(link, (n,), dtype) for n, dtype in zip(lengths, types, strict=True)))
        use(read_part(link, (frame["rows"],), _INT64), csr)

    size = (array.entries or 0) * (types[0].itemsize + types[1].itemsize) + 16 * array.stored_rows
    _fetch(session, array, {"values": True, "sparse": True, "indices": True}, read, size)


def fetch_keys(session: Session, array: Description) -> NDArray[Any] | None:
    """The key of each stored row, as int64 or as `str` objects."""
    if array.keys is None:
        return None
    strings = array.keys["type"] == "string"
    keys = allocate((array.stored_rows,), np.dtype(object) if strings else _INT64)

    def read_integers(link: Link, block: slice, _: Json) -> None:
        link.read_into(bytes_of(keys[block]))

    def read_text(link: Link, block: slice, _: Json) -> None:
        keys[block] = read_strings(link, block.stop - block.start)

    _fetch(session, array, {"keys": True}, read_text if strings else read_integers, keys.nbytes)
    return keys


def fetch_first_rows(session: Session, array: Description, rows: int) -> NDArray[Any]:
    """That many stored rows, as a dense matrix."""
    matrix = np.empty((rows, as_matrix(array.shape)[1]), array.dtype.newbyteorder("<"))

    def read(link: Link, block: slice, _: Json) -> None:
        link.read_into(bytes_of(matrix[block]))

    _fetch(session, array, {"values": True}, read, matrix.nbytes, rows)
    return matrix


def fetch_blocks(session: Session, array: Description, *, indices: bool) -> list[Block]:
    """The stored rows, with their keys and in their own storage, as `put` takes them."""
    columns = as_matrix(array.shape)[1]
    by_start: dict[int, Block] = {}

    def read(link: Link, block: slice, frame: Json) -> None:
        link.read_into(payload := memoryview(bytearray(link.unread)))
        by_start[block.start] = Block(frame | {"columns": columns}, len(payload), [payload])

    parts = {"values": True, "sparse": True, "indices": indices, "keys": array.keys is not None}
    _fetch(session, array, parts, read, array.stored_rows * columns * array.dtype.itemsize)
    # A fetch that began again may have left blocks with other bounds.
    blocks, start = [], 0
    while start < array.stored_rows:
        blocks.append(by_start[start])
        start += blocks[-1].fields["rows"]
    return blocks


def read_part(link: Link, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """The next numbers of a block."""
    part = np.empty(shape, dtype)
    link.read_into(bytes_of(part))
    return part


def read_strings(link: Link, rows: int) -> NDArray[Any]:
    """The string keys of a block, as `str` objects."""
    lengths = read_part(link, (rows,), np.dtype("<u4")).tolist()
    text = bytearray(sum(lengths))
    link.read_into(memoryview(text))
    bounds = itertools.pairwise(itertools.accumulate(lengths, initial=0))
    return np.array([text[start:stop].decode() for start, stop in bounds], object)


def segments_of(located: Json) -> Iterator[tuple[int, range]]:
    """From the answer to `locate`: a rank and the stored rows that it holds, in their order."""
    start = 0
    for rank, count in located["segments"]:
        if count:
            yield rank, range(start, start + count)
        start += count


def _fetch(
    session: Session,
    array: Description,
    parts: dict[str, bool],
    read: _BlockReader,
    size: int,
    rows: int | None = None,
) -> None:
    """Reads `parts` of the stored rows, or of the first `rows` of them: about `size` bytes."""
    stop = array.stored_rows if rows is None else rows
    locate = {"op": "locate", "array": array.id}
    located = session.request(locate)
    while True:
        try:
            return _fetch_located(session, located, parts, read, size, stop)
        except InputError:
            # Another thread's `resize` may have moved the rows, and given them a new handle.
            handle, located = located["handle"], session.request(locate)
            if located["handle"] == handle:
                raise


def _fetch_located(
    session: Session,
    located: Json,
    parts: dict[str, bool],
    read: _BlockReader,
    size: int,
    stop: int,
) -> None:
    get = {"op": "get", "handle": located["handle"], "values": False, "indices": False}
    get |= {"keys": False} | parts
    segments: defaultdict[int, list[range]] = defaultdict(list)
    for rank, segment in segments_of(located):
        if segment.start < stop:
            segments[rank].append(range(segment.start, min(segment.stop, stop)))

    def get_all(own: list[range], link: Link) -> None:
        for segment in own:
            _get_segment(link, get, segment, read)

    jobs: list[Job] = [
        (worker, functools.partial(get_all, segments[worker["rank"]]))
        for worker in located["workers"]
        if worker["rank"] in segments
    ]
    with Waiting(session, "fetch") as on_wait:
        run_on_workers(session, jobs, size, on_wait)


def _get_segment(link: Link, get: Json, segment: range, read: _BlockReader) -> None:
    link.send(get | {"start": segment.start, "count": len(segment)})
    done = segment.start

    def is_last(frame: Json) -> bool:
        return bool(done + frame["rows"] == segment.stop)

    while done < segment.stop:
        frame = link.receive(last=is_last)
        read(link, slice(done, done + frame["rows"]), frame)
        done += frame["rows"]
