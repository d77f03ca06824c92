"""Follows docs/plugins.md and a new library's README, from the wheel and a compiler."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import ROOT
from manual import examples

pytestmark = pytest.mark.timeout(600)

MANUAL = ROOT / "docs" / "plugins.md"
# The SDK's dependencies are on this machine already, and are compiled once for all runs.
CARGO = {"CARGO_NET_OFFLINE": "true", "CARGO_TARGET_DIR": str(ROOT / "target" / "manual")}
QR = """
import alchemist, numpy as np
a = np.random.default_rng(0).standard_normal((300, 200))
with alchemist.connect(workers=2) as ac:
    Q, R = ac.register_library("mine", "libmine.so").qr(a)
    np.testing.assert_allclose(Q.to_numpy() @ R.to_numpy(), a, atol=1e-11)
"""


def block(page, language, having=""):
    """The first in that language with that text."""
    return next(text for text in examples(page, language) if having in text)


def shown_by(program):
    """What a program's comment says that it prints."""
    return re.search(r" (?:#|//) (.*)", program)[1]


@pytest.fixture(scope="module")
def tools():
    """Variables that give compilers and Java, but not the virtual environment."""
    names = ["cc", "make", "cargo", "java", "bash"]
    folders = dict.fromkeys(str(Path(shutil.which(name)).parent) for name in names)
    homes = {
        name: os.environ.get(name, str(Path.home() / folder))
        for name, folder in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")]
    }
    given = {name: value for name, value in os.environ.items() if name.startswith("CARGO_")}
    return given | homes | CARGO | {"PATH": os.pathsep.join(folders)}


@pytest.fixture(scope="module")
def activated(installed, tools):
    return tools | {"PATH": f"{installed.prefix / 'bin'}{os.pathsep}{tools['PATH']}"}


@pytest.fixture(scope="module")
def folder(installed, activated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("my plugins")
    installed.run("bash", "-ec", block(MANUAL, "sh").replace(" &&", ";"), cwd=folder, **activated)
    (folder / "second" / "target").symlink_to(CARGO["CARGO_TARGET_DIR"])
    return folder


@pytest.fixture(scope="module")
def pages(folder):
    """Each page with the folder in which its examples run."""
    made = [folder / "first", folder / "second"]
    return [(MANUAL, folder), *((library / "README.md", library) for library in made)]


def test_both_languages_run_from_python(installed, pages):
    for page, folder in pages:
        program = block(page, "python")
        printed = installed.python(program, cwd=folder)
        assert printed.strip() == shown_by(program)


def test_both_languages_run_from_scala(with_spark, activated, pages, tmp_path):
    programs = [
        re.sub(r'"(\S+\.so)"', rf'"{folder}/\1"', block(page, "scala")) for page, folder in pages
    ]
    script = "".join(f"{{\n{program}}}\n" for program in programs) + "sys.exit(0)\n"
    (tmp_path / "call.scala").write_text(script)
    shell = 'spark-shell --master "local[2]" --conf spark.ui.enabled=false -I call.scala'
    command = f'{shell} --jars "$(alchemist jar)" </dev/null'
    printed = with_spark.run("bash", "-c", command, cwd=tmp_path, **activated)
    assert re.findall(r"^-\d.*", printed, re.MULTILINE) == list(map(shown_by, programs))


def test_the_printed_steps_work_with_nothing_activated_and_fail_on_a_wrong_routine(
    installed, tools, tmp_path
):
    printed = installed.alchemist("new-library", "my-lib", "--lang", "c", cwd=tmp_path)
    steps = "".join(re.findall(r"^  .*\n", printed, re.MULTILINE))
    assert "Ran 2 tests" in installed.run(
        "bash", "-ec", f"exec 2>&1\n{steps}", cwd=tmp_path, **tools
    )

    source = tmp_path / "my-lib" / "plugin.c"
    source.write_text(source.read_text().replace("MPI_SUM", "MPI_MAX"))
    failed = installed.run("bash", "-c", "! make test 2>&1", cwd=source.parent, **tools)
    assert "FAILED (failures=1)" in failed


def test_a_plugin_can_link_the_wheels_scalapack(portable, installed, activated, tmp_path):
    installed.alchemist("new-library", "mine", "--lang", "c", cwd=tmp_path)
    folder = tmp_path / "mine"
    shutil.copy(ROOT / "libraries" / "examples" / "libA" / "libA.c", folder / "plugin.c")
    installed.run("bash", "-ec", block(MANUAL, "sh", "LDLIBS"), cwd=folder, **activated)
    installed.python(QR, cwd=folder)


@pytest.mark.large
def test_the_mpi_crate_can_use_the_communicator(installed, tmp_path):
    """It needs libclang, so it is built in the checkout's environment."""
    installed.alchemist("new-library", "third", "--lang", "rust", cwd=tmp_path)
    source = tmp_path / "third" / "src" / "lib.rs"
    opening = "fn run(job: &Job) -> Result<()> {\n"
    assert opening in source.read_text()
    source.write_text(source.read_text().replace(opening, opening + block(MANUAL, "rust")))
    steps = "cargo add mpi --no-default-features; cargo build --release"
    installed.run("bash", "-ec", steps, cwd=source.parent.parent, **os.environ | CARGO)
    installed.run(
        installed.prefix / "bin" / "python", "test_plugin.py", cwd=source.parent.parent, **CARGO
    )
