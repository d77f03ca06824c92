"""Tells a task whether its executor has died, which Arrow shows as an ordinary end of the rows."""

import os
from pathlib import Path


class Executor:
    """The two processes above this one, as Spark's daemon may lie between. Only Linux tells."""

    def __init__(self) -> None:
        parent = os.getppid()
        fields = _read(parent, "stat").rpartition(b")")[2].split()
        above = [parent, *map(int, fields[1:2])]
        self._processes = [pid for pid in above if _is_running(pid)]

    def check_running(self) -> None:
        if not all(map(_is_running, self._processes)):
            raise EOFError("the executor ended before it had given all of the task's rows")


def _is_running(pid: int) -> bool:
    # A dying process loses its command line before its sockets close.
    return bool(_read(pid, "cmdline"))


def _read(pid: int, name: str) -> bytes:
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""
