"""Gathers the licences of others' code in the wheel: carried libraries, and crates linked in."""

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_LICENCE_FILE = re.compile(r"licen[cs]e|copying|copyright|notice|unlicense", re.IGNORECASE)
_HEADING = """\
Others' work in this wheel. The folders here have the licences' texts.

The libraries in lib/alchemist/native are from the conda-forge packages named below, changed only in
where they seek files and one another. Each package's recipe names its source. The crates, and
Rust's standard library (MIT OR Apache-2.0), are linked into the programs and the plugins.
"""


def write(root: Path, prefix: Path, carried: list[Path], target: Path) -> None:
    """Makes the folder `target`, with an index and a folder for each package and crate."""
    target.mkdir()
    lines = [_HEADING, *_libraries(prefix, carried, target / "libraries"), ""]
    lines += _crates(root, target / "crates")
    (target / "NOTICE").write_text("\n".join([*lines, ""]), "utf-8")


def conda_packages(prefix: Path) -> dict[str, Any]:
    """The record of each conda package in `prefix`, by name."""
    records = (json.loads(file.read_bytes()) for file in sorted(prefix.glob("conda-meta/*.json")))
    return {record["name"]: record for record in records}


def _libraries(prefix: Path, carried: list[Path], target: Path) -> Iterator[str]:
    kept = prefix / "share" / "licenses"
    unclaimed = {str(library.relative_to(prefix.resolve())) for library in carried}
    for name, package in conda_packages(prefix).items():
        if unclaimed.isdisjoint(package["files"]):
            continue
        unclaimed.difference_update(package["files"])
        texts = [prefix / file for file in package["files"] if file.startswith("share/licenses/")]
        if (kept / name).is_dir():
            shutil.copytree(kept / name, target / name)
        elif not texts:
            sys.exit(f"{kept} has no licence for {name}; delete build/env, and build again")
        if package["license"].startswith("GPL-3.0"):
            # GCC's run-time libraries come with their exception to the GPL, but not with the GPL.
            texts.append(kept / "readline" / "COPYING")
        (target / name).mkdir(parents=True, exist_ok=True)
        for text in texts:
            shutil.copy(text, target / name)
        yield f"library {name} {package['version']} ({package['build']}): {package['license']}"
    if unclaimed:
        sys.exit(f"the licence of {min(unclaimed)} is unknown: no conda package put it in {prefix}")


def _crates(root: Path, target: Path) -> Iterator[str]:
    def run(*command: str) -> str:
        return subprocess.check_output([root / "scripts" / "env", *command], cwd=root, text=True)

    host = re.findall(r"^host: (.*)", run("rustc", "-vV"), re.MULTILINE)[0]
    cargo = json.loads(run("cargo", "metadata", "--format-version=1", "--filter-platform", host))
    dependencies = {node["id"]: node["deps"] for node in cargo["resolve"]["nodes"]}
    linked = list(cargo["workspace_members"])
    for crate in linked:
        for dependency in dependencies[crate]:
            is_linked = any(use["kind"] is None for use in dependency["dep_kinds"])
            if is_linked and dependency["pkg"] not in linked:
                linked.append(dependency["pkg"])

    for crate in cargo["packages"]:
        if crate["id"] not in linked or crate["source"] is None:
            continue
        folder = Path(crate["manifest_path"]).parent
        for file in folder.rglob("*"):
            if _LICENCE_FILE.match(file.name) and file.is_file():
                copy = target / file.relative_to(folder.parent)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)
        authors = "".join(f"; {author}" for author in crate["authors"])
        yield f"crate {crate['name']} {crate['version']}: {crate['license']}{authors}"
