import contextlib
import json
import math
import shutil
import socket
import struct
import threading
import time
import traceback

import numpy as np
import pytest

import alchemist
from alchemist import AccessError, InputError, ServerLostError, linalg
from harness import holdings


def frame(header, version=1):
    return struct.pack("<3sBIQ", b"ALC", version, len(header), 0) + header


@pytest.fixture
def fields(server):
    return json.loads(server.connection_file.read_text())


@pytest.fixture
def write_file(tmp_path, fields):
    """Writes the shared server's connection file, with some fields changed."""

    def write(**changes):
        path = tmp_path / "changed.json"
        path.write_text(json.dumps(fields | changes))
        return path

    return write


@pytest.fixture
def port():
    """A loopback port that is ours, and that refuses connections until it listens."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound


def ranks_of_latest(ac):
    return max(ac.status()["contexts"], key=lambda context: context["id"])["ranks"]


def test_a_context_gets_all_the_workers_or_as_many_as_asked(server):
    with alchemist.connect(str(server.connection_file), recover=False, timeout=math.inf) as ac:
        assert ranks_of_latest(ac) == [0, 1, 2, 3]
        assert [worker["pid"] for worker in ac.status()["workers"]] == server.pids
    with alchemist.connect(server.connection_file, workers=np.int64(3), timeout=0) as ac:
        assert len(ranks_of_latest(ac)) == 3
    with pytest.raises(InputError, match=r"5.*4|4.*5"):
        server.connect(workers=5)


@pytest.mark.parametrize(
    "options",
    [
        {"workers": 0},
        {"workers": 1.5},
        {"workers": True},
        {"workers": 2**70},
        {"timeout": -1},
        {"timeout": math.nan},
        {"timeout": "soon"},
        {"memory": "1G"},
    ],
    ids=str,
)
def test_a_bad_argument_is_refused(server, options):
    with pytest.raises(InputError, match=next(iter(options))):
        alchemist.connect(server.connection_file, **options)


def test_closing_frees_everything_and_twice_is_harmless(server, pair):
    before = holdings(pair)
    ac = server.connect()
    kept = ac.send(np.ones((100, 100)))
    ac.close()
    ac.close()
    assert holdings(pair) == before, kept
    for use in (ac.status, lambda: ac.send([1]), lambda: ac.library("linalg"), ac.__enter__):
        with pytest.raises(InputError, match="context is closed"):
            use()


def test_the_argument_comes_before_the_path_in_the_environment_and_that_before_contents(
    server, monkeypatch, tmp_path
):
    def pids(*argument):
        with alchemist.connect(*argument, timeout=0) as ac:
            return [worker["pid"] for worker in ac.status()["workers"]]

    monkeypatch.setenv("ALCHEMIST_CONNECTION", server.connection_file.read_text())
    assert pids() == server.pids
    monkeypatch.setenv("ALCHEMIST_SERVER", str(tmp_path / "absent.json"))
    with pytest.raises(ServerLostError, match=r"absent\.json.*no such file"):
        pids()
    assert pids(server.connection_file) == server.pids
    monkeypatch.setenv("ALCHEMIST_SERVER", str(server.connection_file))
    monkeypatch.setenv("ALCHEMIST_CONNECTION", "garbled")
    assert pids() == server.pids


def test_sparks_setting_comes_before_the_environment_and_finds_a_shipped_file(server, start_python):
    child = start_python(
        """
        import os, sys, alchemist, pyspark
        os.environ.update(ALCHEMIST_SERVER="absent.json", SPARK_LOCAL_IP="127.0.0.1")
        settings = {"spark.ui.enabled": "false", "spark.files": sys.argv[1]}
        settings["spark.alchemist.server"] = os.path.basename(sys.argv[1])
        with pyspark.SparkContext("local[1]", conf=pyspark.SparkConf().setAll(settings.items())):
            print(alchemist.connect(timeout=0).status()["workers"][0]["pid"])
        """,
        server.connection_file,
    )
    assert int(child.communicate(timeout=100)[0]) == server.pids[0]


@pytest.mark.parametrize("at_first", ["missing", "empty", "stale"])
def test_connect_waits_for_a_late_file(server, write_file, port, tmp_path, at_first):
    path = write_file(host="127.0.0.1", port=port.getsockname()[1])
    if at_first == "missing":
        path.unlink()
    elif at_first == "empty":
        path.write_text("")
    good = shutil.copyfile(server.connection_file, tmp_path / "good.json")
    threading.Timer(0.3, good.replace, [path]).start()
    with alchemist.connect(path) as ac:
        assert len(ac.status()["workers"]) == 4


def test_a_stale_file_names_the_address(write_file, port):
    number = port.getsockname()[1]
    with pytest.raises(ServerLostError, match=rf"within 0\.2 s.*127\.0\.0\.1:{number}"):
        alchemist.connect(write_file(host="127.0.0.1", port=number), timeout=0.2)


@pytest.mark.parametrize(
    "reply",
    [
        [],
        [b"HTTP/1.1 400 Bad Request\r\n\r\n"],
        [frame(b"[" * 100_000)],
        [frame(b'{"ok": {"challenge": 7}}')],
        [b"ALC\x01" + b"\xff" * 12],
        [frame(b'{"progress": 0}')] * 10_000,
        [bytes([byte]) for byte in frame(b" " * 10_000)],
    ],
    ids=["silence", "http", "deep", "greeting", "huge", "progress", "trickle"],
)
def test_the_timeout_holds_whatever_the_port_answers(write_file, port, reply):
    def answer():
        with contextlib.suppress(OSError), port.accept()[0] as link:
            for part in reply:
                link.sendall(part)
                time.sleep(0.02)
            link.recv(1)

    port.listen()
    threading.Thread(target=answer, daemon=True).start()
    path = write_file(host="127.0.0.1", port=port.getsockname()[1])
    start = time.monotonic()
    with pytest.raises(ServerLostError, match=r"within 0\.2 s"):
        alchemist.connect(path, timeout=0.2)
    assert time.monotonic() - start < 5


@contextlib.contextmanager
def answering(port, reply):
    """A server that sends `reply` to the first link, and answers no other."""

    def answer():
        with contextlib.suppress(OSError), port.accept()[0] as link:
            link.sendall(reply)
            link.shutdown(socket.SHUT_WR)
            while link.recv(4096):
                pass

    port.listen()
    port.settimeout(30)
    thread = threading.Thread(target=answer, daemon=True)
    thread.start()
    yield {"host": "127.0.0.1", "port": port.getsockname()[1]}
    thread.join(30)


GREETING = b'{"ok": {"challenge": "00", "incarnation": "1", "version": "0.1.0"}}'


@pytest.mark.parametrize(
    ("reply", "version", "older"),
    [
        (frame(GREETING, version=0), 0, "the server"),
        (frame(GREETING, version=2), 2, "this client"),
        (b"ALC\x07", 7, "this client"),
        (frame(GREETING) + frame(b'{"error": {}}', version=2), 2, "this client"),
    ],
    ids=["older", "newer", "other-framing", "after-the-greeting"],
)
def test_a_server_of_another_version_says_which_to_upgrade_with_no_retry(
    write_file, port, reply, version, older
):
    said = f"version {version} of the protocol, but this client has version 1; upgrade {older}$"
    with answering(port, reply) as address, pytest.raises(ServerLostError, match=said):
        alchemist.connect(write_file(**address), timeout=10)


def test_what_a_later_server_adds_is_passed_over(write_file, port):
    notice = b'{"weather": "fine"}'
    with_payload = struct.pack("<3sBIQ", b"ALC", 1, len(notice), 20_000) + notice + bytes(20_000)
    refusal = b'{"error": {"kind": "quota", "message": "no more today", "until": 5}, "id": 1}'
    reply = frame(notice) + frame(GREETING) + with_payload + frame(refusal)
    with (
        answering(port, reply) as address,
        pytest.raises(alchemist.AlchemistError, match=r"^no more today$") as caught,
    ):
        alchemist.connect(write_file(**address, region="north"), timeout=10)
    assert caught.type is alchemist.AlchemistError


def test_an_older_servers_library_is_not_given_less_than_was_asked_for(pair):
    pair.library("linalg")
    routines = pair._recovery.libraries.latest["linalg"].description["routines"]
    routines[:] = [routine for routine in routines if routine["name"] == "svd"]
    routines[0]["parameters"] = [p for p in routines[0]["parameters"] if p["name"] != "k"]
    assert linalg.svd(np.eye(3)).S.shape == (3,)
    with pytest.raises(alchemist.LibraryError, match=r"no parameter 'k'.*upgrade the server"):
        linalg.svd(np.eye(3), k=1)
    with pytest.raises(alchemist.LibraryError, match=r"no routine 'qr'.*upgrade the server"):
        linalg.qr(np.eye(3))


@pytest.mark.parametrize("text", [b"", b'{"version": 1, "ho', b"[]", b"\xff\xfe\0", b"[" * 9999])
def test_a_garbled_file_is_refused(tmp_path, text):
    (tmp_path / "al.json").write_bytes(text)
    with pytest.raises(InputError, match=r"al\.json is not a connection file"):
        alchemist.connect(tmp_path / "al.json", timeout=0.1)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"port": "80"}, InputError, "not a connection file"),
        ({"port": 70_000}, InputError, "not a connection file"),
        ({"host": None}, InputError, "not a connection file"),
        ({"version": 0}, ServerLostError, "version 0.*version 1; upgrade the server$"),
        ({"version": 2}, ServerLostError, "version 2.*version 1; upgrade this client$"),
        ({"token": "a-wrong-secret"}, AccessError, "refused the token"),
    ],
)
def test_a_bad_field_is_named_without_the_token(write_file, fields, changes, error, message):
    with pytest.raises(error, match=message) as caught:
        alchemist.connect(write_file(**changes))
    assert (fields | changes)["token"] not in "".join(traceback.format_exception(caught.value))


def test_the_token_is_in_no_repr_nor_echoed_when_mistaken_for_a_path(pair, fields, tmp_path):
    shown = [pair, pair.send([1]), pair.library("linalg"), pair.status()]
    assert fields["token"] not in repr(shown)
    with pytest.raises(InputError, match="ALCHEMIST_CONNECTION") as caught:
        alchemist.connect(json.dumps(fields))
    assert fields["token"] not in str(caught.value)
    with pytest.raises(InputError, match="cannot read"):
        alchemist.connect(tmp_path)


def test_a_stopped_server_is_lost_and_letting_go_of_it_is_quiet(start_server):
    server = start_server(2)
    with server.connect() as ac:
        A = ac.send(np.eye(2))
        server.stop()
        for use in (ac.status, A.to_numpy, lambda: ac.send([1]), lambda: linalg.qr(np.eye(2))):
            with pytest.raises(ServerLostError) as caught:
                use()
            assert isinstance(caught.value, ConnectionError)
        assert "unreachable" in repr(A)
        A.free()
