"""A context, as a task on an executor reaches it."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from alchemist._control.session import Session
from alchemist._wire.link import Address, Connection, Json, Link
from alchemist._wire.pool import Pool

# An executor that cannot reach a worker should say so soon.
_HANDSHAKE_SECONDS = 5.0


@dataclass(frozen=True)
class RemoteContext:
    """It travels in the pickle of a task's function, which Spark never shows or logs."""

    connection: Connection
    incarnation: str
    id: int
    # How many seconds a lost server is waited for.
    comeback: float

    @classmethod
    def of(cls, session: Session) -> "RemoteContext":
        return cls(session.connection, session.incarnation, session.id, session.comeback)


class Links:
    """The links of one task: to the coordinator, and to the workers that it uses."""

    def __init__(self, context: RemoteContext) -> None:
        self._context = context
        self._pool = Pool(context.connection, context.incarnation, _HANDSHAKE_SECONDS)
        # Whether the latest attempt to open a link failed, as opposed to an open link breaking.
        self.unreachable = False

    def request(self, header: Json) -> Json:
        with self._borrow(self._context.connection.address) as link:
            return link.request(header | {"context": self._context.id})

    def to_worker(self, worker: Json) -> contextlib.AbstractContextManager[Link]:
        return self._borrow(Address(worker["address"], worker["port"]))

    def close(self) -> None:
        self._pool.close()

    @contextlib.contextmanager
    def _borrow(self, address: Address) -> Iterator[Link]:
        self.unreachable = True
        link = self._pool.take(address)
        self.unreachable = False
        try:
            yield link
        finally:
            self._pool.give_back(link)
