"""Opens the socket of a link: plain, or under TLS with a pinned certificate."""

import contextlib
import fcntl
import functools
import hashlib
import math
import select
import socket
import ssl
import struct
import termios
import time
from typing import NamedTuple

from alchemist._errors import AccessError, ServerLostError

# A blocked socket wakes this often, to see a deadline or a Ctrl-C that reached another thread.
TICK_SECONDS = 0.1

_TICK = struct.pack("ll", 0, int(TICK_SECONDS * 1e6))
# An idle link to a host that has vanished is given up after 10 + 5 × 6 seconds.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 6}
# Within a host, socket buffers this small stay in the cache. A network needs the kernel's sizes.
_LOCAL_BUFFER = 256 << 10


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def dial(address: Address, certificate: str | None, deadline: float) -> socket.socket:
    """A socket whose waits last a tick. `certificate` is the SHA-256 of the server's, for TLS."""
    timeout = None if deadline == math.inf else max(deadline - time.monotonic(), 1e-3)
    try:
        connection = socket.create_connection(address, timeout)
        _tune(connection)
        if certificate is not None:
            connection = _tls().wrap_socket(connection)
    except (OSError, UnicodeError) as error:
        if getattr(error, "reason", None) == "WRONG_VERSION_NUMBER":
            raise AccessError(f"the server at {address} does not use TLS") from None
        cause = getattr(error, "strerror", None) or error
        raise ServerLostError(
            f"cannot reach a server at {address} ({cause}); check that it is running, "
            "and that its --listen names an address that this host can reach"
        ) from None
    if not isinstance(connection, ssl.SSLSocket):
        # The kernel's time-outs cost no call to poll, as Python's do.
        connection.settimeout(None)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, _TICK)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, _TICK)
        return connection
    connection.settimeout(TICK_SECONDS)
    if _fingerprint(connection) != certificate:
        connection.close()
        raise AccessError(f"the server at {address} showed another certificate")
    return connection


def is_tick(error: OSError) -> bool:
    """Whether a read or a write ended only because a tick had passed."""
    return isinstance(error, BlockingIOError) or (
        # A signal handler's TimeoutError is not one.
        isinstance(error, TimeoutError) and str(error).endswith(" operation timed out")
    )


def is_readable(connection: socket.socket) -> bool:
    """Whether bytes, or the end, have come."""
    poll = select.poll()
    poll.register(connection, select.POLLIN)
    return bool(poll.poll(0))


def unread_bytes(connection: socket.socket) -> int:
    try:
        return int(struct.unpack("i", fcntl.ioctl(connection, termios.FIONREAD, bytes(4)))[0])
    except (OSError, ValueError):  # Its next use reports that it is closed.
        return 0


def shut_down(connection: socket.socket) -> None:
    # An SSLSocket's own method would first drop the encryption, under a thread that is writing.
    with contextlib.suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)


def _tune(connection: socket.socket) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    with contextlib.suppress(OSError):  # Its first use reports a link that is dead already.
        if connection.getsockname()[0] == connection.getpeername()[0]:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _LOCAL_BUFFER)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _LOCAL_BUFFER)
    for name, value in _KEEP_ALIVE.items():
        if hasattr(socket, name):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


@functools.cache
def _tls() -> ssl.SSLContext:
    # The pin takes the place of authorities and host names. The handshake still proves that the
    # server holds the certificate's key.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


def _fingerprint(connection: ssl.SSLSocket) -> str | None:
    try:
        return hashlib.sha256(connection.getpeercert(binary_form=True) or b"").hexdigest()
    except OSError:
        connection.close()
        raise ServerLostError("the server closed the connection as it began") from None
