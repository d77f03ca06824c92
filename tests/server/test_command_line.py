"""The subcommands and flags of `alchemist`."""

import json
import os
import socket
import stat
from pathlib import Path

import numpy as np
import psutil
import pytest

from harness import Server
from harness import run_alchemist as run


def test_the_connection_file_is_private_and_its_token_stays_in_it(server):
    connection = json.loads(server.connection_file.read_text())
    assert set(connection) == {"version", "host", "port", "token"}
    assert (connection["version"], connection["host"]) == (1, "127.0.0.1")
    assert stat.S_IMODE(server.connection_file.stat().st_mode) == 0o600
    status = run("status", "--connection-file", server.connection_file, "--json").stdout
    command_lines = str([psutil.Process(pid).cmdline() for pid in server.pids])
    assert connection["token"] not in server.log() + status + command_lines


def test_status_shows_the_flags_and_the_arrays(start_server, probe_file):
    flags = ["--threads", "3", "--memory", "512M", "--library-dir", probe_file.parent]
    server = start_server(2, *flags)
    with server.connect(workers=1) as ac:
        kept = ac.send(np.ones((100, 10)))
        assert ac.register_library("probe", probe_file).facts().threads == 3
        status = json.loads(run("status", "--json", ALCHEMIST_SERVER=server.connection_file).stdout)
        text = run("status", ALCHEMIST_CONNECTION=server.connection_file.read_text()).stdout
    workers = [
        [worker[name] for name in ("rank", "host", "pid", "memory_used", "memory_limit")]
        for worker in status["workers"]
    ]
    host, pids = socket.gethostname(), server.pids
    assert workers == [[0, host, pids[0], 8000, 2**29], [1, host, pids[1], 0, 2**29]]
    (context,) = status["contexts"]
    assert context["ranks"] == [0]
    assert [tuple(array["shape"]) for array in context["arrays"]] == [kept.shape]
    assert "7.8 KiB of 512.0 MiB" in text


def test_by_default_the_workers_share_the_host(server):
    with server.connect() as ac:
        workers = ac.status()["workers"]
    assert 0 < sum(worker["memory_limit"] for worker in workers) < psutil.virtual_memory().total
    assert sum(worker["threads"] for worker in workers) <= max(4, os.cpu_count())


def test_listen_chooses_the_address_and_the_port(start_server):
    with socket.create_server(("127.0.0.2", 0)) as free:
        port = free.getsockname()[1]
    server = start_server(2, "--listen", f"127.0.0.2:{port}")
    connection = json.loads(server.connection_file.read_text())
    assert (connection["host"], connection["port"]) == ("127.0.0.2", port)
    with server.connect() as ac:
        np.testing.assert_array_equal(ac.send(np.eye(4)), np.eye(4))
        assert {worker["address"] for worker in ac.status()["workers"]} == {"127.0.0.2"}


def test_a_server_that_cannot_start_says_why_once(server, tmp_path):
    fresh, port = tmp_path / "al.json", json.loads(server.connection_file.read_text())["port"]
    precious = tmp_path / "results.json"
    precious.write_text("[1, 2, 3]")
    for flags, message in [
        ([precious], "is not a connection file"),
        ([fresh, "--listen", f"127.0.0.1:{port}"], "cannot listen on"),
        ([fresh, "--library-dir", tmp_path / "none"], "is not a folder"),
        ([fresh, "--data-dir", precious], "is not a folder"),
        ([tmp_path / "none" / "al.json"], "cannot write the connection file"),
        ([server.connection_file], "a running server owns"),
    ]:
        result = run("serve", "--connection-file", *flags, ranks=2)
        assert result.returncode == 1
        assert result.stderr.count(message) == 1
    assert not fresh.exists()
    assert precious.read_text() == "[1, 2, 3]"
    server.connect().close()


def test_a_dead_servers_file_is_an_error_and_is_replaced(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        stale = {"version": 1, "host": "127.0.0.1", "port": closed.getsockname()[1], "token": "t"}
        (tmp_path / "connection.json").write_text(json.dumps(stale))
        for command in ("status", "stop"):
            result = run(command, "--connection-file", tmp_path / "connection.json")
            assert result.returncode == 1
            assert "no server at 127.0.0.1" in result.stderr
        server = Server(tmp_path, 1)
    server.stop()
    assert server.process.returncode == 0


def test_a_wrong_token_cannot_stop_a_server(server):
    wrong = json.dumps(json.loads(server.connection_file.read_text()) | {"token": "wrong"})
    result = run("stop", ALCHEMIST_CONNECTION=wrong)
    assert result.returncode == 1
    assert "the token is wrong" in result.stderr
    server.connect().close()


@pytest.mark.parametrize(
    "call",
    [
        "",
        "dance",
        "serve",
        "serve --connection-file f --memory lots",
        "serve --connection-file f --threads 0",
        "serve --connection-file f --listen host:port",
        "serve --connection-file f --tls-cert c",
        "start",
        "start --connection-file f --workers 0",
        "start --connection-file f --patience nan",
        "status",
        "config",
        "jar --spark 2",
    ],
)
def test_a_wrong_call_exits_with_2(call):
    result = run(*call.split())
    assert result.returncode == 2
    assert "--help" in result.stderr


def test_config_and_jar_print_paths_that_exist():
    assert Path(run("jar").stdout.strip()).is_file()
    assert Path(run("config", "--library", "libA").stdout.strip()).is_file()
    folder = run("config", "--cflags").stdout.split()[0].removeprefix("-I")
    assert Path(folder, "alchemist.h").is_file()
    unknown = run("config", "--library", "none")
    assert (unknown.returncode, unknown.stdout) == (1, "")
    assert "libA, linalg" in unknown.stderr


def test_doctor_reports_each_part_and_finds_a_missing_launcher(tmp_path):
    healthy = run("doctor")
    assert healthy.returncode == 0, healthy.stdout
    assert all(word in healthy.stdout for word in ("MPI", "BLAS", "threads", "libA", "linalg"))
    sick = run("doctor", ALCHEMIST_MPIRUN=tmp_path / "none")
    assert sick.returncode == 1
    assert "problem: cannot run" in sick.stdout


def test_the_server_links_no_mathematics(start_server):
    maps = Path(f"/proc/{start_server(1).pids[0]}/maps").read_text()
    assert "libmpi" in maps
    assert "blas" not in maps
    assert "lapack" not in maps


def test_a_private_server_starts_on_this_host_inside_a_batch_job(tmp_path):
    (tmp_path / "srun").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "srun").chmod(0o755)
    job = {"SLURM_JOBID": "1", "SLURM_NODELIST": "localhost", "SLURM_TASKS_PER_NODE": "1"}
    job |= {"SLURM_NNODES": "1", "HYDRA_HOST_FILE": tmp_path / "none"}
    result = run("launch", "--workers", 2, PATH=f"{tmp_path}:{os.environ['PATH']}", **job)
    assert list(json.loads(result.stdout)) == ["ok"]
