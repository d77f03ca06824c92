"""Silence ends a job or a context in bounded time. Work, or a pause that all share, does not."""

import os
import signal
import subprocess
import sys
import time

import pytest

from harness import ROOT, is_running, wait_until
from raw_client import Context, Link

PATIENCE = 2
FLAG = f"--patience={PATIENCE}"


def test_a_suspended_rank_ends_the_job(supervised, start_server):
    # Side by side, so that they wait out the patience together.
    cases = [(supervised(2, FLAG), 1), (supervised(1, FLAG), 0), (start_server(2, FLAG), 0)]
    for server, rank in cases:
        server.kill(rank, signal.SIGSTOP)
    for server, _ in cases[:2]:
        server.wait_for_restart()
    plain = cases[2][0]
    assert plain.process.wait(30) != 0
    wait_until(lambda: not plain.processes())
    for server, rank in cases:
        assert f"worker {rank} fell silent" in server.log()


def test_a_busy_job_and_a_suspended_one_go_on(supervised, start_call):
    busy, paused = supervised(2, FLAG), supervised(2, FLAG)
    running, interrupted = start_call(busy), start_call(paused)
    assert running.greeting["patience"] == PATIENCE
    queued = Context(busy)
    everyone = [paused.process.pid, *paused.processes()]
    for pid in everyone:
        os.kill(pid, signal.SIGSTOP)

    with queued:
        queued.send("library", context=queued.id, name="libA")
        # Seven heartbeats take more than the patience.
        assert [queued.receive() for _ in range(7)] == [{"alive": {}}] * 7
        for pid in everyone:
            os.kill(pid, signal.SIGCONT)
        for call in (running, interrupted):
            call.finish()
            assert call.answer()["outputs"] == [{"name": "ranks", "value": {"int": 2}}]
        assert queued.answer()["name"] == "libA"
    for server in (busy, paused):
        assert [worker["pid"] for worker in server.status()["workers"]] == server.pids


def test_a_client_that_reads_nothing_blocks_no_one(server):
    with Context(server, 1) as stalled, server.connect() as other:
        handle = stalled.begin("a")
        stalled.commit("a", [stalled.put(handle, 0, [[1.0] * 1000] * 2000)])
        with Link(server, stalled.workers[0]) as reader:
            reader.send("get", handle=handle, start=0, count=2000, values=True)
            assert float((other.send([[2.0]]) @ other.send([[3.0]])).to_numpy()[0, 0]) == 6
            stalled.request("free", arrays=["a"])


@pytest.fixture
def hosts():
    """Two network namespaces, 10.0.0.1 and 10.0.0.2, as the commands that enter them."""
    holders = []

    def make(*command):
        hold = [*command, "sh", "-c", "echo && exec sleep 300"]
        holders.append(holder := subprocess.Popen(hold, stdout=subprocess.PIPE))
        if not holder.stdout.readline():
            raise OSError(f"{command[0]} failed")
        return ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]

    try:
        try:
            near = make("unshare", "--map-root-user", "--net")
            far = make(*near, "unshare", "--net")
            ip(near, f"link add wire type veth peer name wire netns {holders[1].pid}")
        except (OSError, subprocess.CalledProcessError) as error:
            pytest.skip(f"network namespaces cannot be made here: {error}")
        for number, host in enumerate([near, far], 1):
            ip(
                host,
                "link set lo up",
                f"address add 10.0.0.{number}/24 dev wire",
                "link set wire up",
            )
        yield near, far
    finally:
        for holder in holders:
            holder.kill()
            holder.communicate()


def ip(host, *commands):
    batch = "\n".join(commands)
    subprocess.run([*host, "ip", "-batch", "-"], input=batch, text=True, check=True, timeout=30)


CLIENT = """
import pathlib, sys, types
from raw_client import Context
folder, probe = map(pathlib.Path, sys.argv[1:])
server = types.SimpleNamespace(connection_file=folder / "connection.json")
idle, busy = Context(server), Context(server)
busy.request("library", name="probe", path=str(probe))
arguments = {name: {"string": str(folder / name)} for name in ("started", "until")}
busy.request("call", id="1", library="probe", routine="wait", arguments=arguments)
"""


def test_a_cut_link_ends_a_context_or_restarts_the_job(hosts, supervised, probe_file):
    near, far = hosts
    server = supervised(1, FLAG, "--listen=10.0.0.1", within=near)
    assert "beyond loopback without TLS" in server.log()
    split = supervised(2, FLAG, within=far)
    folder = server.connection_file.parent
    command = [*far, sys.executable, "-c", CLIENT, folder, probe_file]
    client = subprocess.Popen(command, cwd=ROOT / "tests")
    try:
        wait_until((folder / "started").exists, 60)
        assert len(server.status()["contexts"]) == 2
        ip(far, "link set wire down", "link set lo down")
        wait_until(lambda: not any(map(is_running, split.pids)), 30)
        ip(far, "link set lo up")
        wait_until(lambda: time.sleep(0.1) or not server.status()["contexts"], 30)
    finally:
        client.kill()
        client.wait()
    assert is_running(server.pids[0])
    split.wait_for_restart()
    assert "fell silent" in split.log()
