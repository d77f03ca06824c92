"""Starts and stops a server that belongs to one context."""

import json
import numbers
import os
import selectors
import subprocess
import time
import weakref
from collections.abc import Mapping
from typing import cast

from alchemist._control import discovery
from alchemist._errors import InputError, ServerLostError, from_wire
from alchemist._program import find_program
from alchemist._wire.link import Connection

_OPTIONS = (
    "data_dir",
    "http",
    "library_dir",
    "listen",
    "memory",
    "patience",
    "state_dir",
    "threads",
    "tls",
    "tls_cert",
    "tls_key",
)
_REPEATABLE = ("data_dir", "library_dir")
_STOP_SECONDS = 20.0
_TICK_SECONDS = 0.1


class PrivateServer:
    """`alchemist launch`, which stops its ranks when the pipe from this process closes."""

    def __init__(self, workers: int | None, options: Mapping[str, object]) -> None:
        flags = _flags(options) + ([] if workers is None else [f"--workers={workers}"])
        self._binary = _binary()
        try:
            self._process = subprocess.Popen(
                [self._binary, "launch", *flags],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
        except OSError as error:
            raise ServerLostError(
                f"cannot run {self._binary} ({error.strerror}); "
                "set $ALCHEMIST_BIN to the alchemist program"
            ) from None
        except ValueError as error:
            raise InputError(f"cannot pass these options to a server: {error}") from None
        _servers.add(self)

    def wait_until_ready(self, timeout: float) -> Connection:
        try:
            answer = json.loads(self._first_line(timeout))
        except ValueError:
            answer = None
        match answer:
            case {"ok": fields}:
                return discovery.parse(fields, f"the answer of {self._binary}")
            case {"error": dict(error)}:
                raise from_wire(error)
        self.stop()
        status = self._process.returncode
        raise (InputError if status == 2 else ServerLostError)(
            f"{self._binary} started no server and ended with status {status}; "
            "see its messages on standard error, or run `alchemist doctor`"
        )

    def stop(self, patience: float = _STOP_SECONDS) -> None:
        """Returns once the last rank has exited. After `patience` seconds, kills the launcher."""
        self._close_pipes()
        try:
            self._process.wait(patience)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def _first_line(self, timeout: float) -> bytes:
        deadline = time.monotonic() + timeout
        output = self._process.stdout
        assert output is not None
        line = b""
        with selectors.DefaultSelector() as selector:
            selector.register(output, selectors.EVENT_READ)
            while b"\n" not in line:
                if time.monotonic() > deadline:
                    self.stop(patience=1.0)
                    raise ServerLostError(
                        f"the private server did not start within {timeout:g} s; "
                        "raise timeout, or run `alchemist doctor`"
                    )
                if selector.select(_TICK_SECONDS):
                    if not (more := output.read(4096)):
                        break
                    line += more
        return line.partition(b"\n")[0]

    def _close_pipes(self) -> None:
        for pipe in (self._process.stdin, self._process.stdout):
            if pipe is not None:
                pipe.close()


def _binary() -> str:
    if (found := find_program()) is None:
        raise ServerLostError(
            "no server is named, and there is no alchemist program to start one with; pass a "
            "connection file, or set $ALCHEMIST_SERVER to one or $ALCHEMIST_BIN to the program. "
            "pip installs the server too, but not with --editable or --target"
        )
    return found


def _flags(options: Mapping[str, object]) -> list[str]:
    flags = []
    for name, given in options.items():
        if name not in _OPTIONS:
            raise InputError(f"unknown option {name!r}; a server has {', '.join(_OPTIONS)}")
        if given is not None:
            is_list = name in _REPEATABLE and isinstance(given, list | tuple)
            for value in cast(list[object], given) if is_list else [given]:
                flags += _flag(name, value)
    return flags


def _flag(name: str, value: object) -> list[str]:
    if name == "tls":
        if not isinstance(value, bool):
            raise InputError(f"tls must be True or False, not {value!r}")
        return ["--tls"] if value else []
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    number = numbers.Real if name == "patience" else numbers.Integral
    if isinstance(value, bool) or not isinstance(value, str | number):
        expected = "a number of seconds" if name == "patience" else "a string or an integer"
        raise InputError(f"{name} must be {expected}, not {value!r}")
    return [f"--{name.replace('_', '-')}={value}"]


_servers: weakref.WeakSet[PrivateServer] = weakref.WeakSet()


def _drop_inherited_pipes() -> None:
    # A copy of the pipe in a forked child would keep the server alive after its owner had gone.
    for server in _servers:
        server._close_pipes()
        server._process.poll()


os.register_at_fork(after_in_child=_drop_inherited_pipes)
