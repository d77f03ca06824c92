"""Stages one task's rows of one array, in pieces that the coordinator deals to the workers."""

import contextlib
import socket

from alchemist._local.source import Source
from alchemist._local.sparse import SparseSource
from alchemist._spark.arrow.remote import Links
from alchemist._transfer.upload import put_rows
from alchemist._wire.description import as_matrix
from alchemist._wire.link import Json, Link

_PIECE_BYTES = 64 << 20


class Pieces:
    """Until `finish`, every piece ends with its link, so a task that dies leaves nothing."""

    def __init__(self, links: Links, array_id: str) -> None:
        self._links = links
        self._array_id = array_id
        self._receipts: list[Json] = []
        self._borrowed = contextlib.ExitStack()
        self._held: dict[int, Link] = {}
        # The unfinished piece: its link, where it goes, and what it holds.
        self._link: Link | None = None
        self._route: Json = {}
        self._bytes = self._columns = 0

    def put(self, source: Source | SparseSource) -> None:
        rows, self._columns = as_matrix(source.shape)
        if self._bytes + source.nbytes > _PIECE_BYTES:
            self._end_piece()
        if self._link is None:
            route = {"op": "route", "array": self._array_id, "host": socket.gethostname()}
            self._route = self._links.request(route)
            worker = self._route["worker"]
            if worker["rank"] not in self._held:
                link = self._borrowed.enter_context(self._links.to_worker(worker))
                self._held[worker["rank"]] = link
            self._link = self._held[worker["rank"]]
        put_rows(self._link, self._route["handle"], source, 0, rows, last=False)
        self._bytes += source.nbytes

    def finish(self) -> list[Json]:
        """The receipts, in order."""
        self._end_piece()
        for link in self._held.values():
            link.request({"op": "keep"})
        self._borrowed.close()
        return self._receipts

    def discard(self) -> None:
        for link in self._held.values():
            link.abort()
        self._borrowed.close()

    def _end_piece(self) -> None:
        if self._link is None:
            return
        end = {"op": "put", "handle": self._route["handle"], "rows": 0, "columns": self._columns}
        self._receipts.append(self._link.request(end | {"last": True, "hold": True}))
        self._link, self._bytes = None, 0
