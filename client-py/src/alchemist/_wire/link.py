"""One TCP connection to a server: its frames, and the proof of the token."""

import hmac
import json
import math
import os
import socket
import struct
import time
import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn

from alchemist._errors import (
    AccessError,
    AlchemistError,
    InputError,
    ServerLostError,
    from_wire,
    mismatch,
)
from alchemist._wire import sockets
from alchemist._wire.sockets import Address as Address

VERSION = 1
FILE_VERSION = 1

Json = dict[str, Any]

_MAGIC = b"ALC"
# Every version of the protocol starts its frames so. What follows may differ.
_PREFIX = _MAGIC + bytes([VERSION])
_LENGTHS = struct.Struct("<IQ")
_HEADER_LIMIT = 16 << 20
# One read of this much takes in most answers whole.
_READ_AHEAD = 8 << 10
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
_decode = json.JSONDecoder().decode


@dataclass(frozen=True)
class Connection:
    """What a connection file holds. `certificate` is None without TLS."""

    address: Address
    token: str = field(repr=False)
    certificate: str | None = None
    # Whether something starts the server again after a crash.
    supervised: bool = False

    def fields(self) -> Json:
        """As in the file."""
        fields = {"version": FILE_VERSION, **self.address._asdict(), "token": self.token}
        tls = {"certificate": self.certificate} if self.certificate else {}
        return fields | tls | {"supervised": self.supervised}


class Link:
    """A connection that has proved the token. One thread uses it; any thread may `abort` it.

    `deadline`, on the clock of `time.monotonic`, bounds every wait, and may be changed. `on_wait`,
    if set, is called at least ten times a second during a wait, and may raise to end it. It can
    read `moved`, the bytes sent and received so far, and `progress`, the server's latest word on
    the request. `started` tells that the server has announced the start of the request, and
    `cut` that the link has ended under it, or shown no sign of life for `patience` seconds.
    """

    def __init__(
        self, connection: Connection, deadline: float, incarnation: str | None = None
    ) -> None:
        """Refuses any other start of the server than `incarnation`, if that is given."""
        self.address = connection.address
        self.deadline = deadline
        self.on_wait: Callable[[], None] | None = None
        self.moved = 0
        self.progress = 0.0
        self.started = self.cut = False
        self.patience = math.inf
        self._broken = False
        self._unanswered = 0
        self._unread = 0
        self._inbox = memoryview(bytearray(_READ_AHEAD))
        self._ahead = self._inbox[:0]
        self._socket = sockets.dial(connection.address, connection.certificate, deadline)
        self._whole = 0 if connection.certificate else socket.MSG_WAITALL
        _links.add(weakref.ref(self, _links.discard))
        try:
            self.incarnation = self._prove(connection.token, incarnation)
        except BaseException:
            self.close()
            raise

    @property
    def reusable(self) -> bool:
        """Whether every request has had its whole answer."""
        return not (self._broken or self._unanswered or self._unread)

    @property
    def unread(self) -> int:
        """How many bytes are left of the payload of the latest answer."""
        return self._unread

    def request(self, header: Mapping[str, object]) -> Json:
        """Sends a request that has no payload, and returns its answer."""
        self.send(header)
        return self.receive()

    def send(
        self, header: Mapping[str, object], size: int = 0, payload: Iterable[memoryview] = ()
    ) -> None:
        """Sends a frame. The parts of `payload` are views of bytes, `size` in all."""
        text = _encode(header).encode()
        if len(text) > _HEADER_LIMIT:
            raise InputError(
                f"the request takes {len(text):,} bytes, above the limit of {_HEADER_LIMIT:,}; "
                "pass large arguments as arrays"
            )
        self._unanswered += 1
        self.progress, self.started = 0.0, False
        self._write(memoryview(_PREFIX + _LENGTHS.pack(len(text), size) + text))
        for part in payload:
            self._write(part)

    def receive(self, *, last: Callable[[Json], bool] = lambda _: True) -> Json:
        """Reads an answer, or raises it if it is an error. Its payload is left to `read_into`.

        Where an answer takes several frames, `last` tells which one ends it.
        """
        header = self._read_header()
        while "ok" not in header and "error" not in header:  # A later server may have more notices.
            if isinstance(header.get("progress"), int | float):
                self.progress = header["progress"]
            self.started |= "started" in header
            while self._unread:
                self.read_into(memoryview(bytearray(min(self._unread, _READ_AHEAD))))
            header = self._read_header()
        answer, error = header.get("ok"), header.get("error")
        if isinstance(answer, dict):
            self._unanswered -= last(answer)
            return answer
        if not isinstance(error, dict):
            self._fail("does not speak Alchemist's protocol")
        raise self._refusal(error)

    def read_into(self, target: memoryview) -> None:
        """Fills `target` with the next bytes of the payload of the latest answer."""
        if len(target) > self._unread:
            self._fail("sent a block that is too short")
        self._read(target)
        self._unread -= len(target)

    def ended(self) -> bool:
        """Whether the server has closed this idle link."""
        try:
            return self._broken or sockets.is_readable(self._socket)
        except ValueError:  # Another thread has just closed it.
            return True

    def abort(self) -> None:
        """Ends the connection, which cancels its request and wakes the thread that waits on it."""
        self._broken = True
        sockets.shut_down(self._socket)

    def close(self) -> None:
        self.abort()
        self._socket.close()

    def _refusal(self, error: Json) -> AlchemistError:
        # In the frame that raises it, this variable would make a cycle; see `Session.links`.
        exception = from_wire(error)
        self._broken |= type(exception) in (AlchemistError, ServerLostError)
        self._unanswered -= 1
        return exception

    def _prove(self, token: str, expected: str | None) -> str:
        greeting = self.receive(last=lambda _: False)
        challenge, incarnation = greeting.get("challenge"), greeting.get("incarnation")
        if not (isinstance(challenge, str) and isinstance(incarnation, str)):
            self._fail("does not speak Alchemist's protocol")
        if expected not in (None, incarnation):
            self._fail("has restarted, and lost its arrays")
        if isinstance(patience := greeting.get("patience"), int | float) and patience > 0:
            self.patience = patience
        proof = hmac.digest(token.encode(), challenge.encode(errors="replace"), "sha256")
        try:
            self.request({"op": "hello", "proof": proof.hex()})
        except AccessError:
            raise AccessError(f"the server at {self.address} refused the token") from None
        return incarnation

    def _read_header(self) -> Json:
        if not self._ahead:
            self._ahead = self._inbox[: self._step(self._socket.recv_into, self._inbox)]
        if (prefix := self._take(len(_PREFIX))) != _PREFIX:
            if prefix[:-1] != _MAGIC:
                self._fail("does not speak Alchemist's protocol")
            self._broken = True
            finding = f"the server at {self.address} speaks version {prefix[-1]} of the protocol"
            raise mismatch(finding, prefix[-1], VERSION)
        length, payload = _LENGTHS.unpack(self._take(_LENGTHS.size))
        if length > _HEADER_LIMIT or self._unread:
            self._fail("does not speak Alchemist's protocol")
        text = self._take(length)
        self._unread = payload
        try:
            header = _decode(str(text, "utf-8"))
        except (ValueError, RecursionError):
            header = None
        if not isinstance(header, dict):
            self._fail("does not speak Alchemist's protocol")
        return header

    def _take(self, count: int) -> memoryview:
        """The next `count` bytes, which are valid until the next read."""
        if count <= len(self._ahead):
            taken, self._ahead = self._ahead[:count], self._ahead[count:]
        else:
            self._read(taken := memoryview(bytearray(count)))
        return taken

    def _read(self, target: memoryview) -> None:
        done = min(len(target), len(self._ahead))
        target[:done] = self._take(done)
        while done < len(target):
            done += self._step(
                self._socket.recv_into, target[done:], len(target) - done, self._whole
            )

    def _write(self, source: memoryview) -> None:
        done = 0
        while done < len(source):
            done += self._step(self._socket.send, source[done:])

    def _step(self, move: Callable[..., int], *arguments: object) -> int:
        """Repeats a read or a write of the socket until it moves some bytes, and counts them."""
        # Silence is counted in ticks, so that time in which this process was stopped is not.
        ticks = heard = 0
        while True:
            if time.monotonic() > self.deadline:
                self._fail("did not answer in time")
            if self.on_wait:
                self.on_wait()
            try:
                moved = move(*arguments)
            except OSError as error:
                if not sockets.is_tick(error):
                    if error.errno is None:  # Raised by a signal handler, not by the socket.
                        raise
                    self._give_up(f"is lost ({error.strerror}); see its log")
            else:
                if moved == 0:
                    self._give_up("closed the connection; see its log")
                self.moved += moved
                return moved
            # The heartbeats of a server that is too busy to read pile up behind a blocked write.
            waiting = sockets.unread_bytes(self._socket)
            ticks, heard = (ticks + 1 if waiting == heard else 0), waiting
            if ticks * sockets.TICK_SECONDS > self.patience:
                self._give_up(f"has been silent for {self.patience:g} s")

    def _give_up(self, what: str) -> NoReturn:
        self.cut = not self._broken  # Else it was aborted from this side.
        self._fail(what)

    def _fail(self, what: str) -> NoReturn:
        self._broken = True
        raise ServerLostError(f"the server at {self.address} {what}") from None


# Not a WeakSet, whose callback is Python code: a Ctrl-C that landed in it would be lost.
_links: set[weakref.ref[Link]] = set()


def _drop_inherited_descriptors() -> None:
    # With no shutdown, the parent's connections go on. A copy left open here would keep its
    # contexts alive after it had gone.
    while _links:
        if link := _links.pop()():
            link._socket.close()


os.register_at_fork(after_in_child=_drop_inherited_descriptors)
