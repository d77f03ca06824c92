"""A token that the operator gives, as from a Kubernetes Secret."""

import json

import psutil
import pytest

from harness import run_alchemist

TOKEN = "0123456789abcdefABCDEFghijklmnop"


@pytest.mark.parametrize("supervised", [False, True])
def test_the_given_token_admits_clients_and_shows_nowhere(start_server, tmp_path, supervised):
    file = tmp_path / "token"
    file.write_text(f"{TOKEN}\n")
    server = start_server(2, "--token-file", file, supervised=supervised)
    assert json.loads(server.connection_file.read_text())["token"] == TOKEN
    if supervised:
        flags = ["--connection-file", tmp_path / "other.json", "--token-file", file]
        assert "has the same token" in run_alchemist("start", *flags).stderr
        file.unlink()
        server.kill(1)
        server.wait_for_restart()
    with server.connect() as ac:
        assert ac.send([1.0, 2.0]).to_numpy().tolist() == [1, 2]
    for process in map(psutil.Process, server.processes()):
        assert TOKEN not in str([process.cmdline(), process.environ()])
    assert TOKEN not in server.log()


def test_a_token_that_is_weak_or_odd_is_refused_and_not_quoted(tmp_path):
    file = tmp_path / "token"
    flags = ["--connection-file", tmp_path / "al.json", "--token-file", file]
    assert "cannot read --token-file" in run_alchemist("start", *flags).stderr
    for text in ["", TOKEN[:31], f'{TOKEN}"', f"{TOKEN}\n{TOKEN}", TOKEN * 9]:
        file.write_text(text)
        refused = run_alchemist("start", *flags)
        assert refused.returncode == 1
        assert "must hold 32 to 256 letters and digits" in refused.stderr
        assert TOKEN[:16] not in refused.stderr
