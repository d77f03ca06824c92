"""Copies an installation so that it runs from any prefix, with the libraries that it needs.

A library that conda-forge put in the prefix is carried along, except MPI, for which PyPI has a
wheel. Any other belongs to the system, and stays where it is. auditwheel would rename the libraries
and seek them from site-packages, so that users' plugins could not link them.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection

_SERVER = Path("bin/alchemist")
_PROGRAMS = (_SERVER, Path("bin/alchemist-hdf"))
_PLUGINS = Path("lib/alchemist")
_CARRIED = _PLUGINS / "native"
# HDF5 opens these by itself, so no library names them.
_FILTERS = [f"lib/hdf5/plugin/lib__nch5{name}.so" for name in ("blosc", "bzip2", "zstd")]
_GLIBC = re.compile(r"(ld-linux.*|lib(c|dl|m|mvec|pthread|resolv|rt|util))\.so\.\d")
_MPICH = "libmpi.so.12"


@dataclass
class _Linkage:
    soname: str
    needed: list[str]
    run_path: list[str]
    glibc_minor: int


class Relocation:
    """What `scripts/setup` put in `prefix`, copied to `target`."""

    def __init__(self, prefix: Path, target: Path) -> None:
        self.carried: list[Path] = []
        self.needs_mpich = False
        self._needs_the_system = False
        self._glibc_minor = 17
        self._prefix = prefix
        self._target = target

        for folder in ("include/alchemist", "share/alchemist"):
            shutil.copytree(prefix / folder, target / folder)
        plugins = [file.relative_to(prefix) for file in sorted((prefix / _PLUGINS).glob("*.so"))]
        for file in [*_PROGRAMS, *plugins]:
            self._copy(prefix / file, file)
        for library in (prefix / name for name in _FILTERS):
            if library.exists():
                self._carry(library, _CARRIED / "filters")
        if (target / _CARRIED / "libopenblas.so.0").exists():
            # For -lopenblas. A wheel cannot hold a link, so this is a linker script.
            (target / _CARRIED / "libopenblas.so").write_text("INPUT(libopenblas.so.0)\n")

    def platform(self) -> str:
        """The wheel's platform tag."""
        if self._needs_the_system:
            return f"linux_{platform.machine()}"
        return f"manylinux_2_{self._glibc_minor}_{platform.machine()}"

    def _carry(self, library: Path, folder: Path) -> str:
        """Returns the copy's name. Links, such as libblas to libopenblas, lead to one copy."""
        library = library.resolve()
        name = _linkage(library).soname
        if library not in self.carried:
            self.carried.append(library)
            self._copy(library, folder / name)
        return name

    def _copy(self, source: Path, place: Path) -> None:
        copy = self._target / place
        copy.parent.mkdir(parents=True, exist_ok=True)
        # Libraries seek modules and settings in the prefix of their build, where anyone might
        # later put some. The dead end has the same length, so nothing in the file moves.
        prefix = bytes(self._prefix)
        copy.write_bytes(source.read_bytes().replace(prefix, b"/dev/null".ljust(len(prefix), b"/")))
        copy.chmod(0o755)

        linkage = _linkage(copy)
        self._glibc_minor = max(self._glibc_minor, linkage.glibc_minor)
        own: set[Path] = set()
        outside: list[str] = []
        for name in linkage.needed:
            if _GLIBC.fullmatch(name):
                continue
            library = self._prefix / "lib" / name
            if not library.exists():
                self._needs_the_system = True
                outside = [path for path in linkage.run_path if not path.startswith("/dev/null")]
            elif name == _MPICH:
                self.needs_mpich = True
                own.add(Path("lib"))
            else:
                own.add(_CARRIED)
                if (carried := self._carry(library, _CARRIED)) != name:
                    _patchelf(copy, "--replace-needed", name, carried)

        # The carried libraries come before lib, where the environment may have others.
        nearby = [os.path.relpath(folder, place.parent) for folder in sorted(own, reverse=True)]
        if run_path := [*(f"$ORIGIN/{folder}" for folder in nearby), *outside]:
            # An RPATH goes before LD_LIBRARY_PATH and a RUNPATH after, so that may choose the MPI.
            kind = ["--force-rpath"] if _CARRIED in own and place != _SERVER else []
            _patchelf(copy, *kind, "--set-rpath", ":".join(run_path))
        elif linkage.run_path:
            _patchelf(copy, "--remove-rpath")


def _linkage(file: Path) -> _Linkage:
    linkage = _Linkage(file.name, [], [], 0)
    with file.open("rb") as stream:
        elf = ELFFile(stream)
        if isinstance(dynamic := elf.get_section_by_name(".dynamic"), DynamicSection):
            for tag in map(vars, dynamic.iter_tags()):
                linkage.soname = tag.get("soname", linkage.soname)
                if "needed" in tag:
                    linkage.needed.append(tag["needed"])
                if paths := tag.get("runpath") or tag.get("rpath"):
                    linkage.run_path = paths.split(":")
        if isinstance(versions := elf.get_section_by_name(".gnu.version_r"), GNUVerNeedSection):
            names = " ".join(each.name for _, listed in versions.iter_versions() for each in listed)
            linkage.glibc_minor = max(map(int, re.findall(r"GLIBC_2\.(\d+)", names)), default=0)
    return linkage


def _patchelf(file: Path, *options: str) -> None:
    beside_python = shutil.which("patchelf", path=Path(sys.executable).parent)
    if (program := beside_python or shutil.which("patchelf")) is None:
        sys.exit("Alchemist cannot be packed without patchelf; pip install patchelf")
    subprocess.run([program, *options, file], check=True)
