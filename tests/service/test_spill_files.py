"""The disk under a server that spills: when it fills, is shared, or loses its server."""

import json
import resource
import shutil
import subprocess

import numpy as np
import pytest

import alchemist
from alchemist import linalg
from harness import wait_until
from raw_client import Context, Link, prefix

MIB = 1 << 20


def rows(mebibytes, seed=0):
    return np.random.default_rng(seed).random((mebibytes * MIB // 256, 32))


@pytest.fixture
def on_a_small_disk(tmp_path, start_server):
    """A worker of 16 MiB with a disk of 40 MiB, and that disk as this process can see it."""
    mounted = 'mount -t tmpfs -o size=40m none "$0" && exec "$@"'
    within = ["unshare", "--map-root-user", "--mount", "sh", "-c", mounted, tmp_path]
    if subprocess.run([*within, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot mount a small disk")
    flags = ["--memory=16M", "--state-dir", tmp_path]
    server = start_server(1, *flags, supervised=True, within=within)
    return server, f"/proc/{server.process.pid}/root{tmp_path}"


def test_a_full_disk_loses_nothing_and_a_killed_worker_leaves_nothing(on_a_small_disk):
    (server, disk), a = on_a_small_disk, rows(40)
    empty = shutil.disk_usage(disk).used
    with server.connect(recover=False) as ac:
        A = ac.send(a)
        for outgrow in (lambda: ac.send(a), lambda: linalg.qr(A), lambda: A @ np.eye(32)):
            with pytest.raises(alchemist.OutOfMemoryError, match=r"cannot spill to /.*space left"):
                outgrow()
            assert np.array_equal(A.to_numpy(), a)
        A.free()
        wait_until(lambda: ac.status() and shutil.disk_usage(disk).used == empty)
        A = ac.send(a)
        assert shutil.disk_usage(disk).used - empty == ac.status()["workers"][0]["spilled"] > 0
        server.kill(0)
        server.wait_for_restart()
        assert shutil.disk_usage(disk).used == empty


def test_servers_share_a_folder_and_one_worker_alone_may_be_unable_to_spill(start_server, tmp_path):
    servers = [start_server(n, "--memory=16M", "--state-dir", tmp_path) for n in (2, 1)]
    a, b = rows(48), rows(32, seed=1)
    with servers[0].connect() as first, servers[1].connect() as second:
        A, B = first.send(a), second.send(b)
        _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.prlimit(servers[0].pids[1], resource.RLIMIT_FSIZE, (1000, most))
        for outgrow in (lambda: A.reshape(-1, 64).execute(), lambda: linalg.qr(A)):
            with pytest.raises(alchemist.OutOfMemoryError, match=r"worker 1, .*File too large"):
                outgrow()
        assert np.array_equal(A.to_numpy(), a)
        assert np.array_equal(B.to_numpy(), b)


def test_a_block_that_waits_for_room_keeps_its_link_alive(start_server, tmp_path):
    server = start_server(1, "--memory=6M", "--patience=1", "--state-dir", tmp_path)
    with Context(server) as context, Link(server) as stalled, Link(server) as waiting:
        put = {"handle": context.begin("a"), "rows": 512, "columns": 1024, "last": True}
        header = json.dumps({"op": "put"} | put).encode()
        start = prefix(len(header), 4 * MIB) + header
        stalled.socket.sendall(start)
        wait_until(lambda: context.memory() == [4 * MIB])
        waiting.socket.sendall(start)
        assert waiting.receive() == {"alive": {}}
        stalled.close()
        waiting.socket.sendall(bytes(4 * MIB))
        assert waiting.answer()["rows"] == 512
