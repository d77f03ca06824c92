"""Encrypted links, and the relay with and without them."""

import hashlib
import json
import socket
import ssl
import subprocess

import numpy as np
import pytest

from harness import Server, run_alchemist
from raw_client import Context, Link, RefusedError, frame


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"), 2, "--tls")
    # The server takes some seconds to tell a plain client from a slow one, so this starts early.
    with socket.create_connection(("127.0.0.1", connection(server)["port"]), 60) as server.plain:
        yield server
    server.stop()
    assert server.process.returncode == 0


def connection(server):
    return json.loads(server.connection_file.read_text())


def shown(server, worker=None):
    with Link(server, worker) as link:
        return link.socket.getpeercert(binary_form=True)


def test_every_worker_shows_the_pinned_certificate_and_rows_arrive(secure):
    for worker in secure.status()["workers"]:
        pin = hashlib.sha256(shown(secure, worker)).hexdigest()
        assert pin == connection(secure)["certificate"]
    data = np.random.default_rng(0).normal(size=(1500, 1000))
    with secure.connect() as ac:
        np.testing.assert_array_equal(ac.send(data), data)


def test_the_sites_own_certificate_is_used_and_checked(start_server, tmp_path):
    def make(name):
        files = tmp_path / f"{name}.crt", tmp_path / f"{name}.key"
        command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=site"]
        command += ["-out", files[0], "-keyout", files[1]]
        subprocess.run(command, check=True, capture_output=True, timeout=60)
        return files

    (chain, key), (_, other_key) = make("site"), make("other")
    server = start_server(1, "--tls-cert", chain, "--tls-key", key, supervised=True)
    own = ssl.PEM_cert_to_DER_cert(chain.read_text())
    assert connection(server)["certificate"] == hashlib.sha256(own).hexdigest()
    for files, message in [
        ((chain, other_key), "is not the key of"),
        ((key, key), "holds no certificate"),
        ((chain, chain), "holds no private key"),
        ((chain, tmp_path / "none"), "cannot read --tls-key"),
    ]:
        flags = ["--connection-file", tmp_path / "al.json", "--tls-cert", files[0], "--tls-key"]
        result = run_alchemist("start", *flags, files[1])
        assert result.returncode == 1
        assert message in result.stderr
    # A restart does not read the files again.
    key.unlink()
    server.kill(0)
    server.wait_for_restart()
    assert shown(server) == own


@pytest.mark.parametrize("which", ["server", "secure"])
def test_a_relayed_link_is_a_link_to_the_worker(request, which):
    server = request.getfixturevalue(which)
    rows = np.random.default_rng(1).normal(size=(400, 1000))
    with Context(server) as context, Link(server) as first, Link(server) as second:
        handle, receipts = context.begin("a"), []
        with pytest.raises(RefusedError, match="input: there is no worker 99"):
            second.ask("relay", rank=99)
        for rank, link in enumerate([first, second]):
            # The request behind it must not be lost in the coordinator's buffer.
            link.socket.sendall(frame({"op": "relay", "rank": rank}) + frame({"op": "keep"}))
            assert [link.answer(), link.answer()] == [{}, {}]
            size = {"rows": 400, "columns": 1000, "last": True}
            receipts.append(link.ask("put", rows.tobytes(), handle=handle, **size))
        assert [receipt["rank"] for receipt in receipts] == [0, 1]
        context.commit("a", receipts)
        np.testing.assert_array_equal(context.fetch("a")[0], np.vstack([rows, rows]))
        segments = context.request("locate", array="a")["segments"]
        start = sum(count for rank, count in segments if rank == 0)
        count = second.ask("get", handle=handle, start=start, count=100, values=True)["rows"]
        assert second.payload == np.vstack([rows, rows])[start : start + count].tobytes()
        with pytest.raises(RefusedError, match="is for the coordinator"):
            second.ask("status")
        assert second.has_ended()


def test_each_mismatch_is_named(secure, server):
    for text, message in [
        (connection(secure) | {"certificate": "0" * 64}, "shows another certificate"),
        (connection(server) | {"certificate": "0" * 64}, "does not use TLS"),
    ]:
        result = run_alchemist("stop", ALCHEMIST_CONNECTION=json.dumps(text))
        assert result.returncode == 1
        assert message in result.stderr
    with socket.create_connection(secure.plain.getpeername(), timeout=20) as eager:
        eager.sendall(frame({"op": "status"}))
        for plain in (eager, secure.plain):
            assert b"this server uses TLS" in plain.makefile("rb").read()
