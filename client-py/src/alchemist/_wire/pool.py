"""The links of one context: a link for each request under way, and a few kept for the next."""

import dataclasses
import math
import threading
import time
from collections import defaultdict

from alchemist._errors import AccessError, ServerLostError
from alchemist._wire.link import Address, Connection, Link

_IDLE_LINKS_PER_ADDRESS = 4
# How long a worker gets to answer before the coordinator relays for it. Once one has needed that,
# the others are likely to, and there may be hundreds.
_DIRECT_SECONDS = 2.0
_DIRECT_SECONDS_AFTER_A_RELAY = 0.25


class Pool:
    """Lends links to one start of a server, opening each in `handshake` seconds. Thread-safe."""

    def __init__(self, connection: Connection, incarnation: str, handshake: float) -> None:
        self._connection = connection
        self._incarnation = incarnation
        self._handshake = handshake
        self._lock = threading.RLock()  # A signal handler may close the context.
        self._idle: defaultdict[Address, list[Link]] = defaultdict(list)
        self._lent: set[Link] = set()
        self._relayed: set[Address] = set()
        self._closed = False

    @property
    def in_use_here(self) -> bool:
        """Whether a finaliser or a signal handler has cut into this thread's use of the pool."""
        return self._lock._is_owned()  # type: ignore[attr-defined, no-any-return]

    def take(self, address: Address, rank: int | None = None) -> Link:
        """Given the `rank` of a worker that cannot be reached, has the coordinator relay."""
        with self._lock:
            idle = self._idle[address]
            link = idle.pop() if idle else None
        if link and link.ended():  # A proxy may drop an idle link.
            link.close()
            link = None
        link = link or self._open(address, rank)
        with self._lock:
            self._lent.add(link)
            if self._closed:
                link.abort()
        return link

    def give_back(self, link: Link) -> None:
        """Keeps `link`, or closes it, which cancels a request that it has left unfinished."""
        link.on_wait = None
        with self._lock:
            self._lent.discard(link)
            idle = self._idle[link.address]
            if link.reusable and not self._closed and len(idle) < _IDLE_LINKS_PER_ADDRESS:
                idle.append(link)
                return
        link.close()

    def close(self) -> None:
        """Closes the idle links, and fails the requests on the others."""
        with self._lock:
            self._closed = True
            for link in self._lent:
                link.abort()
            for idle in self._idle.values():
                while idle:
                    idle.pop().close()

    def _open(self, address: Address, rank: int | None) -> Link:
        if rank is None or address == self._connection.address:
            link = self._dial(address, self._handshake)
        else:
            link = self._dial_worker(address) or self._relay(address, rank)
        link.deadline = math.inf
        return link

    def _dial_worker(self, address: Address) -> Link | None:
        if address not in self._relayed:
            try:
                seconds = _DIRECT_SECONDS_AFTER_A_RELAY if self._relayed else _DIRECT_SECONDS
                return self._dial(address, seconds)
            except (ServerLostError, AccessError):  # Here, that address may be another server's.
                self._relayed.add(address)
        return None

    def _relay(self, address: Address, rank: int) -> Link:
        link = self._dial(self._connection.address, self._handshake)
        try:
            link.request({"op": "relay", "rank": rank})
        except BaseException:
            link.close()
            raise
        link.address = address
        return link

    def _dial(self, address: Address, seconds: float) -> Link:
        connection = dataclasses.replace(self._connection, address=address)
        return Link(connection, time.monotonic() + seconds, self._incarnation)
