"""Has `scripts/setup` build the server, the plugins and the jars, and adds them to the wheel."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

import notices
from relocation import Relocation

_REPEATED_VERSIONS = {
    "client-py/src/alchemist/__init__.py": r'^__version__ = "(.*)"',
    "client-scala/pom.xml": r"^  <version>(.*)</version>",
}


class Hook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        _check_versions(root, self.metadata.version)
        self._staging = tempfile.TemporaryDirectory()
        if self.target_name != "wheel":
            return
        build_data["dependencies"].append("numpy>=2")
        # An editable install is the client alone.
        if version == "editable":
            return

        _build(root)
        staging = Path(self._staging.name)
        prefix = root / "build" / "env"
        relocation = Relocation(prefix, staging / "data")
        notices.write(root, prefix, relocation.carried, staging / "notices")
        if relocation.needs_mpich:
            major = int(notices.conda_packages(prefix)["mpich"]["version"].partition(".")[0])
            build_data["dependencies"].append(f"mpich>={major},<{major + 1}")
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{relocation.platform()}"
        for folder in (staging / "data").iterdir():
            build_data["shared_data"][str(folder)] = folder.name
        licences = f"alchemist_mpi-{self.metadata.version}.dist-info/licenses/third-party"
        build_data["force_include"][str(staging / "notices")] = licences

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._staging.cleanup()


def _check_versions(root: Path, version: str) -> None:
    for file, pattern in _REPEATED_VERSIONS.items():
        found = re.findall(pattern, (root / file).read_text("utf-8"), re.MULTILINE)
        if found != [version]:
            sys.exit(
                f"Cargo.toml has version {version}, but {file} has {', '.join(found) or 'none'}; "
                "make them the same"
            )


def _build(root: Path) -> None:
    if sys.platform != "linux":
        sys.exit("Alchemist's server needs Linux; `pip install --editable` gives the client alone")
    if (bash := shutil.which("bash")) is None:
        sys.exit(
            "Alchemist cannot be built without bash (apt install bash), and then micromamba or "
            "else cargo, cc, mpicc, javac and mvn; docs/install.md says how to get each"
        )
    # pip isolates a build through PYTHONPATH, which would hide conda's own modules from it.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    if subprocess.run([bash, root / "scripts" / "setup", "--no-dev"], env=environment).returncode:
        sys.exit("Alchemist could not be built; the cause is above")
