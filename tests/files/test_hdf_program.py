"""Finding the program `alchemist-hdf`, and what is said when it cannot run."""

import os
import shutil
import subprocess
from pathlib import Path

import h5py
import pytest

import alchemist
from file_checks import assert_same
from harness import run_alchemist


@pytest.mark.parametrize(
    ("programs", "plugins"), [("bin", "lib/alchemist"), ("target/release", "target/release")]
)
def test_it_is_sought_beside_the_server(start_server, tmp_path, programs, plugins):
    installed = Path(shutil.which("alchemist")).resolve().parent
    programs, plugins = tmp_path / programs, tmp_path / plugins
    for file, folder in [("alchemist", programs), ("../lib/alchemist/libio.so", plugins)]:
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(installed / file, folder)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"] = [1, 2]
    path = {"PATH": f"{programs}:{os.environ['PATH']}"}
    real, program = installed / "alchemist-hdf", programs / "alchemist-hdf"

    def assert_refused(message):
        with pytest.raises(alchemist.LibraryError, match=message):
            ac.read(tmp_path / "a.h5")

    with start_server(1, f"--data-dir={tmp_path}", environment=path).connect() as ac:
        assert_refused(f"{program}, which cannot start.*install Alchemist again")
        program.write_text(f'#!/bin/sh\nexec "{real}" 0.0.1\n')
        program.chmod(0o755)
        assert_refused("not of this server's version.*restart the server")
        build_without_its_library(program)
        assert_refused("cannot load a shared library.*LD_LIBRARY_PATH")
        shutil.copy(real, program)
        assert_same(ac.read(tmp_path / "a.h5"), [1, 2])


def build_without_its_library(program):
    library = program.with_name("gone.so")
    for arguments in [["-shared", "-o", library], ["-Wl,--no-as-needed", library, "-o", program]]:
        command = ["cc", *arguments, "-xc", "-"]
        subprocess.run(command, input=b"int main(void) { return 0; }", check=True, timeout=60)
    library.unlink()


def test_doctor_runs_it():
    assert ", in alchemist-hdf" in run_alchemist("doctor").stdout
