"""A write that cannot finish leaves the old file, and no other."""

import fcntl
import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import alchemist
from harness import wait_until

EXTENSIONS = ["npy", "h5", "parquet", "csv", "csv.gz", "mtx"]
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
ON_A_SMALL_DISK = f"""
import os, pathlib, alchemist, numpy, pytest
with alchemist.connect(workers=2) as ac:
    large = ac.send(numpy.random.default_rng(0).normal(size=(500, 100)))
    for path in [pathlib.Path(f"a.{{extension}}") for extension in {EXTENSIONS}]:
        ac.send([[1.5]]).write(path)
        with pytest.raises(alchemist.InputError, match="No space left.*free some space"):
            large.write(path, overwrite=True)
        assert os.listdir() == [path.name] and ac.read(path).to_numpy().tolist() == [[1.5]]
        path.unlink()
"""


def test_a_full_disk_is_named_and_the_old_file_stays(tmp_path):
    def run(*command):
        mounted = 'mount -t tmpfs -o size=256k none "$0" && cd "$0" && exec "$@"'
        command = [*OWN_MOUNTS, "sh", "-c", mounted, tmp_path, *command]
        return subprocess.run(command, capture_output=True, text=True, timeout=100)

    if run("true").returncode:
        pytest.skip("this user cannot mount a small disk")
    finished = run(sys.executable, "-c", ON_A_SMALL_DISK)
    assert finished.returncode == 0, finished.stderr


def test_a_failure_on_any_one_worker_leaves_the_old_file(server, tmp_path):
    limit = resource.RLIMIT_FSIZE
    with server.connect() as ac:
        a = ac.send(np.random.default_rng(0).normal(size=(400, 50)))
        for number, extension in enumerate(EXTENSIONS):
            path, pid = tmp_path / f"a.{extension}", server.pids[number % 4]
            path.write_text("old")
            before = resource.prlimit(pid, limit)
            resource.prlimit(pid, limit, (20_000, before[1]))
            try:
                with pytest.raises(alchemist.InputError, match="File too large"):
                    a.write(path, overwrite=True)
            finally:
                resource.prlimit(pid, limit, before)
            assert (os.listdir(tmp_path), path.read_text()) == ([path.name], "old")
            path.unlink()


@pytest.mark.parametrize(("extension", "victim"), [("npy", 0), ("csv", 1)])
def test_a_killed_job_leaves_the_old_file(start_server, tmp_path, extension, victim):
    server, path = start_server(2, f"--data-dir={tmp_path}"), tmp_path / f"a.{extension}"
    a, first = server.connect().send(np.ones((2000, 1000))), psutil.Process(server.pids[0])
    # Rank 0 gives the file its name, so the write is repeated until it is stopped before that.
    with ThreadPoolExecutor() as pool:
        while True:
            path.write_text("old")
            writing = pool.submit(a.write, path, overwrite=True)
            wait_until(lambda done=writing.done: done() or is_being_written(tmp_path), 60)
            first.suspend()
            wait_until(lambda: first.status() == psutil.STATUS_STOPPED)
            if is_being_written(tmp_path):
                break
            first.resume()
            writing.result()
        # The launcher kills the other rank.
        os.kill(server.pids[victim], signal.SIGKILL)
        with pytest.raises(alchemist.ServerLostError):
            writing.result(60)
    wait_until(lambda: os.listdir(tmp_path) == [path.name], 60)
    assert path.read_bytes() == b"old"


def is_being_written(folder):
    try:
        return any(path.stat().st_size for path in folder.glob(".*"))
    except FileNotFoundError:
        return False


def test_a_write_removes_only_the_drafts_that_a_failed_host_has_left(two, tmp_path):
    gone = [".a.npy.alchemist-7-f0", ".old.csv.alchemist-7-f0"]
    kept = [".new.csv.alchemist-7-f0", ".old.alchemist-notes", ".old.h5.alchemist-7-f0"]
    for name in gone + kept:
        (tmp_path / name).write_text("part")
        if name.startswith(".old"):
            os.utime(tmp_path / name, (0, 0))
    with open(tmp_path / kept[-1]) as in_use:
        fcntl.flock(in_use, fcntl.LOCK_EX)
        two.send([1.0]).write(tmp_path / "a.npy")
    assert sorted(os.listdir(tmp_path)) == [*kept, "a.npy"]
