"""A client and a server of different releases work together, or say which to upgrade."""

import contextlib
import json
import socket
import socketserver
import threading

import pytest

from harness import run_alchemist as run
from raw_client import Context, Link, RefusedError, frame

GREETING = {"challenge": "c", "incarnation": "i", "version": "9.0.0", "patience": 20.0, "new": 1}


def of_version(version, header):
    return b"ALC" + bytes([version]) + frame(header)[4:]


@pytest.fixture
def other_server(tmp_path):
    """`other_server(said)` gives the connection file of a server that says this on each link."""
    with contextlib.ExitStack() as stack:

        def start(said):
            class Handler(socketserver.StreamRequestHandler):
                def handle(self):
                    self.wfile.write(said)
                    with contextlib.suppress(ConnectionError):
                        self.rfile.read()

            mock = stack.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler))
            threading.Thread(target=mock.serve_forever, args=[0.01]).start()
            stack.callback(mock.shutdown)
            host, port = mock.server_address
            fields = {"version": 1, "host": host, "port": port, "token": "t", "supervised": True}
            (tmp_path / "other.json").write_text(json.dumps(fields | {"new": 1}))
            return tmp_path / "other.json"

        yield start


@pytest.mark.parametrize("prove", [False, True])
@pytest.mark.parametrize(("version", "older"), [(0, "this client"), (2, "the server")])
def test_a_frame_of_another_version_gets_one_error_frame(server, version, older, prove):
    with Link(server, prove=prove) as link:
        link.socket.sendall(of_version(version, {"op": "status"}))
        assert link.socket.recv(4, socket.MSG_PEEK | socket.MSG_WAITALL) == b"ALC\x01"
        both = f"^version: this client .* version {version}, .* version 1; upgrade {older}$"
        with pytest.raises(RefusedError, match=both):
            link.answer()
        assert link.has_ended()


def test_what_the_server_does_not_know_is_named_and_the_context_lives(server):
    call = {"id": "c", "library": "linalg", "routine": "qr"}
    with Context(server) as context:
        for name, op, fields in [
            ("dance", "dance", {"payload": bytes(100_000)}),
            ("complex128", "begin", {"array": "a", "dtype": "complex128"}),
            ("date", "call", call | {"arguments": {"a": {"date": 1}}}),
        ]:
            with pytest.raises(RefusedError, match=f"^version: .* '{name}'; upgrade the server$"):
                context.request(op, **fields)
        for fields in [{"routine": "dance"}, {"arguments": {"dance": {"int": 1}}}]:
            with pytest.raises(RefusedError, match=r"'dance'; it has: .* upgrade the server$"):
                context.request("call", **call | fields)
        assert context.request("ping") == {}


@pytest.mark.parametrize("command", ["status", "stop"])
@pytest.mark.parametrize(("version", "older"), [(0, "the server"), (2, "this client")])
def test_a_command_says_which_side_is_older(other_server, command, version, older):
    file = other_server(of_version(version, {"ok": GREETING}))
    text = json.dumps(json.loads(file.read_text()) | {"version": version})
    for variables in [{"ALCHEMIST_SERVER": file}, {"ALCHEMIST_CONNECTION": text}]:
        ran = run(command, **variables)
        assert ran.returncode == 1
        assert f"version {version}, but this client" in ran.stderr
        assert ran.stderr.endswith(f"version 1; upgrade {older}\n")


def test_status_reads_what_a_later_server_adds(server, other_server):
    status = server.status() | {"new": 1}
    status["contexts"] = [{"id": 7, "ranks": [0], "arrays": [{"dtype": "complex128"}]}]
    opening = frame({"ok": GREETING}) + frame({"ok": {}}) + frame({"new_notice": 1})
    file = other_server(opening + frame({"ok": status}))
    assert json.loads(run("status", "--json", ALCHEMIST_SERVER=file).stdout) == status
    assert run("status", ALCHEMIST_SERVER=file).stdout.split()[-3:] == ["7", "1", "[0]"]
    file = other_server(opening + frame({"error": {"kind": "new_kind", "message": "not today"}}))
    assert run("status", ALCHEMIST_SERVER=file).stderr == "alchemist: not today\n"


@pytest.mark.parametrize(("version", "why"), [(1, "a running server owns"), (2, "another release")])
def test_a_later_servers_file_is_not_replaced(other_server, version, why):
    file = other_server(of_version(2, {"ok": GREETING}))
    file.write_text(text := json.dumps(json.loads(file.read_text()) | {"version": version}))
    ran = run("start", "--workers=1", "--connection-file", file)
    assert (ran.returncode, file.read_text()) == (1, text)
    assert why in ran.stderr
