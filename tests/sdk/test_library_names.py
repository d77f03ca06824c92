"""What `alchemist new-library` refuses. tests/package builds what it writes."""

import tomllib

import pytest

from harness import run_alchemist


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(([name, "--lang=c"], "ASCII letter") for name in ["", "..", "2d", "a b", "σ", "a" * 65]),
        (["a/b", "--lang=c"], "not a path"),
        (["linalg", "--lang=rust"], "bundled"),
        (["mine", "--lang=go"], "c, rust"),
        (["mine"], "--lang"),
    ],
)
def test_a_wrong_call_writes_nothing(tmp_path, arguments, message):
    ran = run_alchemist("new-library", *arguments)
    assert (ran.returncode, list(tmp_path.iterdir())) == (2, [])
    assert message in ran.stderr


def test_a_folder_that_exists_is_left_alone(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "plugin.c").write_text("my work")
    ran = run_alchemist("new-library", "mine", "--lang=c")
    assert ran.returncode == 1
    assert "mine exists already" in ran.stderr
    assert [file.read_text() for file in (tmp_path / "mine").iterdir()] == ["my work"]


def test_a_dash_stays_out_of_the_name_of_the_crate(tmp_path):
    assert run_alchemist("new-library", "my-lib", "--lang=rust").returncode == 0
    manifest = tomllib.loads((tmp_path / "my-lib" / "Cargo.toml").read_text())
    assert manifest["lib"]["name"] == "my_lib"
