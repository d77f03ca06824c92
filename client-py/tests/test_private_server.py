import os
import signal
import sys

import numpy as np
import psutil
import pytest

import alchemist
from alchemist import InputError, ServerLostError, _program, linalg
from harness import is_running, wait_until

OWNER = """
    import os, sys, time, alchemist
    ac = alchemist.connect(workers=2)
    A = ac.send([1.5])
    if sys.argv[1:] == ["fork"] and os.fork() == 0:
        sys.stdin.read()
        os._exit(0)
    try:
        print(*(worker["pid"] for worker in ac.status()["workers"]))
        sys.stdin.readline()
    except KeyboardInterrupt:
        time.sleep(0.3)
        print(float(A))
"""


def descendants():
    return {process.pid for process in psutil.Process().children(recursive=True)}


def fake_program(folder, script):
    path = folder / "fake"
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path)


def test_it_has_the_workers_and_options_asked_for_and_ends_with_its_context(probe_path, tmp_path):
    before = descendants()
    options = {"memory": "64M", "threads": 1, "library_dir": [tmp_path], "listen": "127.0.0.1"}
    with alchemist.connect(workers=3, **options) as ac:
        workers = ac.status()["workers"]
        assert [worker["memory_limit"] for worker in workers] == [64 << 20] * 3
        assert ac.register_library("anywhere", probe_path).shares(np.ones(300)) == (100, 100)
    assert not any(is_running(worker["pid"]) for worker in workers)
    assert descendants() <= before


def test_it_needs_no_set_up_and_no_path(monkeypatch):
    monkeypatch.delenv("ALCHEMIST_BIN", raising=False)
    folders = os.environ["PATH"].split(os.pathsep)
    own = os.path.dirname(sys.executable)
    monkeypatch.setenv("PATH", os.pathsep.join(folder for folder in folders if folder != own))
    with alchemist.connect(memory=1 << 28) as ac:
        assert ac.status()["workers"][0]["memory_limit"] == 1 << 28
        assert float(linalg.svdvals([[3], [4]])) == pytest.approx(5)


@pytest.mark.parametrize("site", [".", "lib/python3.11/site-packages"], ids=["target", "user"])
def test_the_program_that_was_installed_with_the_package_comes_first(tmp_path, monkeypatch, site):
    for folder in "bin", "lib/alchemist":
        (tmp_path / folder).mkdir(parents=True)
    (program := tmp_path / "bin" / "alchemist").touch(0o755)
    monkeypatch.delenv("ALCHEMIST_BIN", raising=False)
    monkeypatch.setattr(_program, "__file__", str(tmp_path / site / "alchemist" / "_program.py"))
    assert _program.find_program() == str(program)


def test_it_ends_before_a_process_that_never_closed_it(start_python):
    owner = start_python(OWNER)
    pids = list(map(int, owner.communicate("\n", timeout=60)[0].split()))
    assert (len(pids), owner.returncode) == (2, 0)
    assert not any(map(is_running, pids))


@pytest.mark.parametrize("mode", ["alone", "fork"])
def test_it_ends_when_its_process_is_killed_though_a_forked_child_lives_on(start_python, mode):
    owner = start_python(OWNER, mode)
    pids = list(map(int, owner.stdout.readline().split()))
    assert list(map(is_running, pids)) == [True, True]
    owner.kill()
    wait_until(lambda: not any(map(is_running, pids)))


def test_it_survives_ctrl_c_at_the_terminal(start_python):
    owner = start_python(OWNER)
    owner.stdout.readline()
    os.killpg(owner.pid, signal.SIGINT)
    assert owner.stdout.readline() == "1.5\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"memroy": "1G"}, "unknown option 'memroy'; a server has .*memory"),
        ({"memory": "lots"}, "lots"),
        ({"memory": 1.5}, "memory must be"),
        ({"threads": 0}, "threads"),
    ],
)
def test_a_bad_option_is_refused_and_leaves_no_process(options, message):
    before = descendants()
    with pytest.raises(InputError, match=message):
        alchemist.connect(**options)
    assert descendants() <= before


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("exit 3", "ended with status 3"),
        ("echo hello", "started no server"),
        ("exec sleep 100", r"did not start within 0\.5 s"),
    ],
)
def test_a_program_that_starts_no_server_is_reported(monkeypatch, tmp_path, script, message):
    before = descendants()
    monkeypatch.setenv("ALCHEMIST_BIN", fake_program(tmp_path, script))
    with pytest.raises(ServerLostError, match=message):
        alchemist.connect(timeout=0.5 if "sleep" in script else 60)
    assert descendants() <= before


def test_a_missing_program_is_reported(monkeypatch, tmp_path):
    monkeypatch.setenv("ALCHEMIST_BIN", str(tmp_path / "absent"))
    with pytest.raises(ServerLostError, match=r"absent.*ALCHEMIST_BIN"):
        alchemist.connect()
