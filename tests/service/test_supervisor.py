"""`alchemist start` brings a server back after a crash, and leaves nothing when it ends."""

import json
import os
import re
import signal
import stat
import subprocess

import numpy as np
import psutil
import pytest

from harness import is_running, run_alchemist, wait_until
from raw_client import Link


def events(server):
    return [json.loads(line) for line in server.log().splitlines()]


def incarnation(server):
    with Link(server) as link:
        return link.greeting["incarnation"]


@pytest.fixture
def launcher(tmp_path):
    """A launcher that notes each use in `uses`, and fails while `broken` exists."""
    script = tmp_path / "mpirun"
    script.write_text(
        f"""#!/bin/sh
        echo used >>{tmp_path}/uses
        [ -e {tmp_path}/broken ] && echo no nodes left >&2 && exit 7
        mpirun "$@"
    """.replace("        ", "")
    )
    script.chmod(0o755)
    return {"ALCHEMIST_MPIRUN": str(script)}


def test_each_crash_is_named_and_the_server_comes_back_the_same(supervised, start_call):
    server = supervised(2, "--tls", environment={"ALCHEMIST_LOG_FORMAT": "json"})
    written, incarnations = server.connection_file.read_text(), {incarnation(server)}
    assert json.loads(written)["supervised"] is True
    assert stat.S_IMODE(server.connection_file.stat().st_mode) == 0o600

    def restarted():
        server.wait_for_restart()
        assert server.connection_file.read_text() == written
        incarnations.add(incarnation(server))
        # By this line the supervisor watches the new ranks.
        wait_until(lambda: server.log().count('"watching') == len(incarnations))
        return [event for event in events(server) if event["level"] == "error"][-1]

    for rank in (0, 1):
        server.kill(rank)
        crash = restarted()
        assert (crash["rank"], crash["worker"]) == ("supervisor", rank)
        assert "SIGKILL" in crash["message"]
    for how, words in [("crash", "crashed with SIGSEGV"), ("exit", "was ended by exit()")]:
        start_call(server, "misbehave", how=how)
        assert restarted()["message"] == f"worker 1 {words} in probe.misbehave"
    assert len(incarnations) == 5
    with server.connect() as ac:
        np.testing.assert_array_equal(ac.send(np.eye(5)), np.eye(5))
    token = json.loads(written)["token"]
    for process in map(psutil.Process, server.processes()):
        assert token not in str([process.cmdline(), process.environ()])
    assert token not in server.log()
    assert {event["rank"] for event in events(server)} == {0, "supervisor"}


@pytest.mark.parametrize("how", ["SIGTERM", "SIGINT", "SIGHUP", "stop", "request"])
def test_a_stop_is_clean(supervised, how):
    server = supervised(2, within=["env", "--default-signal=HUP"] if how == "SIGHUP" else ["nohup"])
    if how != "SIGHUP":
        server.process.send_signal(signal.SIGHUP)
        assert server.status()
    if how == "stop":
        right = json.loads(server.connection_file.read_text())
        for wrong in ({"token": "wrong"}, {"certificate": "0" * 64}):
            assert (
                run_alchemist("stop", ALCHEMIST_CONNECTION=json.dumps(right | wrong)).returncode
                == 1
            )
        assert server.command("stop").returncode == 0
        assert not server.processes()
    elif how == "request":
        with Link(server) as link:
            link.send("stop")
            assert server.process.wait(20) == 0
    else:
        server.process.send_signal(getattr(signal, how))
    assert server.process.wait(20) == 0
    assert not server.processes()
    assert not server.connection_file.exists()
    assert not re.search("level=(warn|error)", server.log())


def test_a_killed_supervisor_leaves_no_rank_even_a_suspended_one(supervised):
    server = supervised(2)
    server.kill(0, signal.SIGSTOP)
    server.kill(1, signal.SIGSTOP)
    server.process.kill()
    wait_until(lambda: not server.processes(), 20)


def test_orphans_may_tidy_up_but_not_stay(supervised, tmp_path):
    launcher, draft = tmp_path / "mpirun", tmp_path / "draft"
    launcher.write_text(
        f"#!/bin/sh\n(while kill -0 $$; do sleep 0.05; done; rm {draft}; exec sleep 600) "
        '>/dev/null 2>&1 &\nexec mpirun "$@"\n'
    )
    launcher.chmod(0o755)
    draft.touch()
    server = supervised(1, environment={"ALCHEMIST_MPIRUN": str(launcher)})
    assert server.command("stop").returncode == 0
    assert not draft.exists()
    assert not server.processes()


def test_restarts_slow_down_and_end(supervised, launcher, tmp_path):
    server = supervised(1, "--max-restarts=3", environment=launcher)
    (tmp_path / "broken").touch()
    server.kill(0)
    assert server.process.wait(30) == 1
    assert re.findall(r"pause=(\S+)", server.log()) == ["0.0", "0.1", "0.2"]
    assert len((tmp_path / "uses").read_text().splitlines()) == 4
    assert "no nodes left" in server.log()
    assert "giving up after 3 restarts" in server.log()
    assert not server.connection_file.exists()


def test_a_healthy_job_resets_the_limit_and_a_kill_names_its_routine(supervised, start_call):
    server = supervised(1, "--max-restarts=1", environment={"ALCHEMIST_LOG": "debug"})
    for kills in (1, 2, 3):
        if kills == 2:
            start_call(server, "facts").answer()
        else:
            with server.connect() as ac:
                ac.send([1.0])
        start_call(server)
        wait_until(lambda n=kills: server.log().count("seen=probe.wait") == n)
        server.kill(0)
        server.wait_for_restart()
    assert server.log().count('memory) in probe.wait"') == 3


def test_between_jobs_the_file_is_held_and_stop_works(supervised, launcher, tmp_path):
    server = supervised(1, "--max-restarts=100", environment=launcher)
    (tmp_path / "broken").touch()
    server.kill(0)
    wait_until(lambda: "restarts=2" in server.log())
    rival = run_alchemist("start", "--connection-file", server.connection_file)
    assert rival.returncode == 1
    assert "a running server owns" in rival.stderr
    assert server.command("stop").returncode == 0
    assert server.process.poll() == 0
    assert not server.connection_file.exists()


def test_a_start_that_fails_is_not_retried(launcher, tmp_path):
    file = tmp_path / "al.json"
    for flags, message in [
        ([file, "--data-dir", tmp_path / "none"], "is not a folder"),
        ([file, "--state-dir", tmp_path / "mpirun"], "is not a folder"),
        ([tmp_path / "none" / "al.json"], "cannot write the connection file"),
        ([file, "--", "--no-such-option"], "the server did not start"),
    ]:
        result = run_alchemist("start", "--workers=2", "--connection-file", *flags, **launcher)
        assert result.returncode == 1
        assert result.stderr.count(message) == 1
    assert len((tmp_path / "uses").read_text().splitlines()) == 4
    assert not file.exists()


def test_a_private_server_comes_back_and_ends_with_its_pipe(tmp_path):
    command = ["alchemist", "launch", "--workers=2"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as private:
        connection = json.dumps(json.loads(private.stdout.readline())["ok"])

        def pids():
            status = run_alchemist("status", "--json", ALCHEMIST_CONNECTION=connection).stdout
            return status and [worker["pid"] for worker in json.loads(status)["workers"]]

        first = pids()
        os.kill(first[1], signal.SIGKILL)
        wait_until(lambda: not any(map(is_running, first)), 20)
        second = wait_until(pids, 60)
        private.stdin.close()
        assert private.wait(20) == 0
        assert private.stdout.read() == b""
    assert not any(map(is_running, second))
