"""What scripts/package builds, and one virtual environment that has the wheel."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import ROOT
from package.environments import Environment


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([ROOT / "scripts" / "package", folder], check=True, timeout=600)
    return folder


@pytest.fixture(scope="session")
def wheel(request):
    """The one in `$ALCHEMIST_WHEEL`, or else a new one."""
    if given := os.environ.get("ALCHEMIST_WHEEL"):
        return Path(given).resolve()
    (built,) = request.getfixturevalue("dist").glob("*.whl")
    return built


@pytest.fixture(scope="session")
def portable(wheel):
    if "manylinux" not in wheel.name:
        pytest.skip("this wheel was built on the system's libraries, not conda-forge's")
    return wheel


@pytest.fixture(scope="session")
def installed(wheel, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("installed"))
    environment.install(wheel)
    return environment


@pytest.fixture(scope="session")
def with_spark(installed, wheel):
    """`installed`, with the `spark` extra and Java."""
    installed.install(f"{wheel}[spark]")
    installed.allow_spark()
    return installed
