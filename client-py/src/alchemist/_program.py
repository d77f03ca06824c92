"""Finds the `alchemist` program, which starts private servers and knows where the jars are."""

import os
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path


def find_program() -> str | None:
    """The user's choice, else the one that was installed with this package, else that on PATH."""
    if chosen := os.environ.get("ALCHEMIST_BIN"):
        return chosen
    bundled = (shutil.which(os.path.join(folder, "alchemist")) for folder in _script_folders())
    return next(filter(None, bundled), None) or shutil.which("alchemist")


def _script_folders() -> Iterator[str | Path]:
    # `--user`, `--prefix` and uv's `--target` each put the installation above this package.
    for prefix in Path(__file__).absolute().parents[1:5]:
        if os.path.isdir(prefix / "lib" / "alchemist"):
            yield prefix / "bin"
    yield sysconfig.get_path("scripts")
    yield os.path.dirname(sys.executable)
