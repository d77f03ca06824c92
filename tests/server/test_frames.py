"""Bad frames and links get their error at once, and harm nothing else."""

import contextlib
import json
import resource
import socket

import numpy as np
import pytest

from harness import wait_until
from raw_client import Context, Link, RefusedError, frame, prefix


@pytest.fixture(autouse=True)
def _bystander(server):
    values = np.arange(40.0).reshape(10, 4)
    with server.connect() as ac:
        array = ac.send(values)
        yield
        np.testing.assert_array_equal(array.to_numpy(), values)


@pytest.fixture(params=[0, 3], ids=["coordinator", "worker"])
def port(server, request):
    with Link(server) as link:
        return link.ask("status")["workers"][request.param]


def assert_refused(link, pattern):
    with pytest.raises(RefusedError, match=pattern):
        link.answer()
    assert link.has_ended()


def test_a_wrong_token_is_refused_on_every_port(server, port):
    with pytest.raises(RefusedError, match="access: the token is wrong"):
        Link(server, port, token="not the token")


def test_a_proof_is_good_for_one_link_only(server, port):
    with Link(server, port) as first, Link(server, port, prove=False) as second:
        second.send("hello", proof=first.proof.hex())
        assert_refused(second, "access")


@pytest.mark.parametrize(
    ("sent", "pattern"),
    [
        (frame({"op": "status"}), "access: a link must begin"),
        (frame({"op": "stop"}), "access: a link must begin"),
        (prefix(2000, 0), "header of 2.0 KiB is over the limit of 1.0 KiB"),
        (prefix(10, 1), "payload of 1 B is over the limit"),
        (b"GET / HTTP/1.1\r\n\r\n", "not an Alchemist frame"),
    ],
    ids=["status", "stop", "header", "payload", "http"],
)
def test_nothing_is_served_before_the_proof(server, port, sent, pattern):
    with Link(server, port, prove=False) as link:
        link.socket.sendall(sent)
        assert_refused(link, pattern)


BAD_FRAMES = {
    "not an Alchemist frame": b"?",
    "header of 4.0 GiB is over the limit of 16.0 MiB": prefix(2**32 - 1, 0),
    "payload of 16.0 EiB is over the limit of 16.0 GiB": prefix(2, 2**64 - 1),
    "header is not valid": frame(b"{\xff\xfe"),
    "missing field `handle`": frame({"op": "get"}),
    "invalid value": frame({"op": "get", "handle": 1, "start": -1, "count": 1}),
    "nests deeper than 32": frame(b"[" * 100_000),
    "only 'put' takes a payload": frame({"op": "status"}, b"x" * 3_000_000),
}


@pytest.mark.parametrize("pattern", BAD_FRAMES)
def test_a_garbled_or_oversized_frame_is_named(server, port, pattern):
    with Link(server, port) as link:
        link.socket.sendall(BAD_FRAMES[pattern])
        assert_refused(link, f"protocol: .*{pattern}")


@pytest.mark.parametrize("kept", [2, 10, 30, -1])
def test_a_cut_off_block_leaves_nothing(server, kept):
    with Context(server) as context, Link(server, context.workers[1]) as link:
        before = context.memory()
        put = {"op": "put", "handle": context.begin("a"), "rows": 1000, "columns": 100}
        link.socket.sendall(frame(put, bytes(800_000)) + frame(put, bytes(800_000))[:kept])
        link.socket.shutdown(socket.SHUT_WR)
        assert link.answer() == {}
        assert_refused(link, "cut off")
        assert context.memory() == before


@pytest.mark.parametrize(("rows", "columns"), [(3, 3), (1, 1), (2**63, 2**63), (2**61 + 1, 2)])
def test_a_block_must_have_the_size_that_it_states(server, rows, columns):
    with Context(server) as context:
        context.send("put", bytes(16), handle=context.begin("a"), rows=rows, columns=columns)
        assert_refused(context, "is not a block of")


def test_a_block_over_the_budget_is_refused_before_it_is_read(start_server):
    with Context(start_server(1, "--memory", "8M")) as context:
        put = {"op": "put", "handle": context.begin("a"), "rows": 2**20, "columns": 2**10}
        header = json.dumps(put).encode()
        context.socket.sendall(prefix(len(header), 2**33) + header)
        with pytest.raises(RefusedError, match=r"memory: .* needs 8.0 GiB more on worker 0"):
            context.answer()


@pytest.mark.parametrize(("start", "count"), [(0, 0), (0, 3), (2, 1), (2**64 - 1, 2)])
def test_rows_that_a_worker_lacks_cannot_be_fetched(server, start, count):
    with Context(server, 1) as context, Link(server, context.workers[0]) as link:
        handle = context.begin("a")
        context.commit("a", [context.put(handle, 0, np.eye(2))])
        with pytest.raises(RefusedError, match=r"input: worker \d does not hold"):
            link.ask("get", handle=handle, start=start, count=count, values=True)
        assert link.ask("get", handle=handle, start=1, count=1, values=True) == {"rows": 1}


def test_damaged_requests_never_harm_the_server(server):
    random = np.random.default_rng(0)
    odd = [None, -1, 0, 2**63, 2**64 - 1, 1.5, "", "a", "a.0", [], [None, 2**62, 4], {}, True]
    refusals, earlier = 0, server.log()
    for _ in range(300):
        with Context(server, 2) as context:
            handle = context.begin("a")
            receipt = context.put(handle, 0, np.eye(2))
            request = random.choice(
                [
                    {"op": "commit", "array": "a", "shape": [2, 2], "receipts": [receipt]},
                    {"op": "begin", "array": "b", "dtype": "bool", "indexed": True, "keys": None},
                    {"op": "put", "handle": handle, "rows": 0, "columns": 0, "last": True},
                    {"op": "route", "array": "a", "host": "h"},
                    {"op": "call", "id": "c", "library": "linalg", "routine": "qr"},
                ]
            )
            damaged = receipt if request["op"] == "commit" and random.random() < 0.5 else request
            damaged[random.choice(list(damaged))] = odd[random.integers(len(odd))]
            context.socket.sendall(frame({"context": context.id, **request}))
            refusals += "error" in context.receive()
    assert refusals > 150
    assert "panicked" not in server.log().removeprefix(earlier)


def test_idle_strangers_cannot_keep_a_client_out(server):
    with contextlib.ExitStack() as stack:
        strangers = [stack.enter_context(Link(server, prove=False)) for _ in range(300)]
        with Link(server) as link:
            assert len(link.ask("status")["workers"]) == 4
        assert strangers[0].has_ended()


def test_links_and_contexts_are_limited(start_server):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < 5000:
        pytest.skip("this needs 5,000 file descriptors")
    server = start_server(1)
    with contextlib.ExitStack() as stack:
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 5000), hard))
        links = [stack.enter_context(Link(server)) for _ in range(4096)]
        with pytest.raises(RefusedError, match="4096 links open"):
            Link(server)
        for link in links[:256]:
            link.ask("open")
        with pytest.raises(RefusedError, match="256 contexts open"):
            links[0].ask("open")
    with server.connect() as ac:
        wait_until(lambda: len(ac.status()["contexts"]) == 1)
