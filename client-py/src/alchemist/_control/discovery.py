"""Finds the connection file of a named server, reads it, and waits for that server."""

import json
import os
import re
import time
from dataclasses import dataclass, field
from pathlib import Path

from alchemist._errors import AccessError, InputError, ServerLostError, mismatch
from alchemist._running_spark import path_setting
from alchemist._wire.link import FILE_VERSION, Address, Connection, Link

_SPARK_SETTING = "spark.alchemist.server"
_FILE_LIMIT = 1 << 16
_SHA_256 = re.compile("[0-9a-f]{64}")
_RETRY_SECONDS = 0.05
# Even a timeout of 0 allows one honest attempt.
_ATTEMPT_SECONDS = 0.5


def parse(fields: object, origin: str) -> Connection:
    """Checks decoded JSON. Messages name `origin`, and never quote it: it holds the token."""
    match fields:
        case {"version": int(version)} if version != FILE_VERSION:
            raise mismatch(f"{origin} is of version {version}", version, FILE_VERSION)
        case {"version": int(), "host": str(host), "port": int(port), "token": str(token), **more}:
            certificate = str(more["certificate"]) if more.get("certificate") is not None else None
            supervised = more.get("supervised") is True
            is_pin = certificate is None or _SHA_256.fullmatch(certificate)
            if host and host.isprintable() and token.isprintable() and 0 < port < 65536 and is_pin:
                return Connection(Address(host, port), token, certificate, supervised)
    raise InputError(
        f"{origin} is not a connection file: it must hold the JSON, with version, host, port "
        "and token, that `alchemist serve --connection-file` writes"
    )


@dataclass(frozen=True)
class NamedServer:
    """A connection file, or the contents of one."""

    origin: str
    source: Path | bytes = field(repr=False)

    def reach(self, timeout: float) -> tuple[Connection, Link]:
        """Waits for the file and its server. A starting server replaces a stale file."""
        deadline = time.monotonic() + timeout
        while True:
            try:
                text = self._read()
                # An empty file, as `mktemp` leaves, may yet be replaced too.
                if text or time.monotonic() > deadline:
                    return self._attempt(text, deadline)
            except ServerLostError as error:
                if error._is_mismatch:
                    raise
                if time.monotonic() > deadline:
                    raise ServerLostError(
                        f"found no server through {self.origin} within {timeout:g} s: {error}"
                    ) from None
            time.sleep(_RETRY_SECONDS)

    def attempt(self, deadline: float) -> tuple[Connection, Link]:
        """Reads the file again, and tries its server once."""
        return self._attempt(self._read(), deadline)

    def is_gone(self) -> bool:
        return isinstance(self.source, Path) and not os.path.exists(self.source)

    def _attempt(self, text: bytes, deadline: float) -> tuple[Connection, Link]:
        try:
            fields = json.loads(text)
        except (ValueError, RecursionError):
            fields = None
        connection = parse(fields, self.origin)
        try:
            return connection, Link(connection, max(deadline, time.monotonic() + _ATTEMPT_SECONDS))
        except AccessError as error:
            raise AccessError(
                f"{error}; {self.origin} must be the connection file of its latest start"
            ) from None

    def _read(self) -> bytes:
        if isinstance(self.source, bytes):
            return self.source
        try:
            with self.source.open("rb") as file:
                return file.read(_FILE_LIMIT)
        except FileNotFoundError:
            raise ServerLostError(
                "there is no such file; start a server with `alchemist serve --connection-file`"
            ) from None
        except (OSError, ValueError) as error:
            kind = AccessError if isinstance(error, PermissionError) else InputError
            raise kind(f"cannot read {self.origin}: {error}") from None


def find(server: str | os.PathLike[str] | None) -> NamedServer | None:
    """The server that the argument, Spark's settings or the environment name, in that order."""
    if server is not None:
        if not isinstance(server, str | os.PathLike) or server == "":
            raise InputError("server must be the path of a connection file, or None")
        return _file(os.fspath(server), "server")
    if path := path_setting(_SPARK_SETTING):
        return _file(path, _SPARK_SETTING)
    if path := os.environ.get("ALCHEMIST_SERVER"):
        return _file(path, "$ALCHEMIST_SERVER")
    if contents := os.environ.get("ALCHEMIST_CONNECTION"):
        return NamedServer("$ALCHEMIST_CONNECTION", os.fsencode(contents))
    return None


def _file(path: str, setting: str) -> NamedServer:
    if '"token"' in path:
        raise InputError(
            f"{setting} must be the path of a connection file; "
            "put the contents of one in $ALCHEMIST_CONNECTION"
        )
    return NamedServer(path, Path(os.path.expanduser(path)).absolute())
