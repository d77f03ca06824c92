"""Allocates downloads, and refuses one that the kernel would kill this process for filling."""

import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alchemist._errors import OutOfMemoryError
from alchemist._size import in_lengths, in_units

# Asking the kernel what is free would slow down a smaller download.
_UNCHECKED_BYTES = 32 << 20

# By controller, as /proc/self/cgroup names it: the mount, the file of the limit, and the entry of
# memory.stat for what cannot be reclaimed. Version 2 has no name.
_CGROUPS = {
    "": ("/sys/fs/cgroup", "memory.max", "anon"),
    "memory": ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss"),
}


def allocate(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """An array of zeros."""
    size = math.prod(shape) * dtype.itemsize
    free = min(_headrooms(), default=sys.maxsize) if size > _UNCHECKED_BYTES else size
    if size > free:
        shortage = f"which has {in_units(free)} free"
    else:
        try:
            return np.zeros(shape, dtype)
        except (MemoryError, ValueError):
            shortage = "which cannot allocate that much"
    raise OutOfMemoryError(
        f"fetching {in_lengths(shape)} values needs {in_units(size)} in this process, "
        f"{shortage}; reduce the array on the server first"
    )


def _headrooms() -> Iterator[int]:
    """The bytes left on the host, and under each cgroup above this process, where Linux tells."""
    host = _table(Path("/proc/meminfo"))
    if "MemAvailable:" in host:
        yield 1024 * (host["MemAvailable:"] + host.get("SwapFree:", 0))
    for line in _text(Path("/proc/self/cgroup")).splitlines():
        _, controller, group = line.split(":", 2)
        if controller in _CGROUPS:
            mount, limit_file, used = _CGROUPS[controller]
            own = Path(group.lstrip("/"))
            for folder in (mount / level for level in (own, *own.parents)):
                if (limit := _text(folder / limit_file).strip()).isdigit():
                    yield max(0, int(limit) - _table(folder / "memory.stat").get(used, 0))


def _table(path: Path) -> dict[str, int]:
    return {name: int(value) for name, value, *_ in map(str.split, _text(path).splitlines())}


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
