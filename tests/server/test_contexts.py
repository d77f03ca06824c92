"""Contexts share the ranks, and clean up after their clients."""

import time

import numpy as np
import psutil
import pytest

import alchemist
from alchemist import linalg
from harness import Server, memory_used, wait_until
from raw_client import Context, Link, RefusedError, wait_until_empty


@pytest.fixture(scope="module")
def shared_pair(tmp_path_factory, probe_file):
    server = Server(tmp_path_factory.mktemp("server"), 2, "--library-dir", probe_file.parent)
    yield server
    server.stop()


@pytest.fixture
def two_ranks(shared_pair):
    wait_until_empty(shared_pair)
    return shared_pair


@pytest.fixture
def start_waiting(probe_file, tmp_path):
    """Starts `probe.wait` on a new link, which it returns. It ends when `tmp_path/go` exists."""

    def start(context, name):
        context.request("library", name="probe", path=str(probe_file))
        link = Link(context.server)
        files = {"started": {"string": f"{tmp_path}/{name}"}, "until": {"string": f"{tmp_path}/go"}}
        call = {"id": name, "library": "probe", "routine": "wait", "arguments": files}
        link.send("call", context=context.id, **call)
        return link

    return start


def test_contexts_on_free_ranks_run_side_by_side(two_ranks, start_waiting, tmp_path):
    with Context(two_ranks, 1) as first, Context(two_ranks, 1) as second:
        assert [first.workers[0]["rank"], second.workers[0]["rank"]] == [0, 1]
        with start_waiting(first, "a") as a, start_waiting(second, "b") as b:
            wait_until(lambda: (tmp_path / "a").exists() and (tmp_path / "b").exists())
            assert a.receive() == {"progress": 0.5}
            (tmp_path / "go").touch()
            assert a.answer()["outputs"] == b.answer()["outputs"]


def test_contexts_on_the_same_ranks_take_turns_while_transfers_go_on(
    two_ranks, start_waiting, tmp_path
):
    with Context(two_ranks) as first, Context(two_ranks, 1) as second, Link(two_ranks) as queued:
        second.commit("x", [second.put(second.begin("x"), 0, np.eye(3))])
        with start_waiting(first, "a") as running:
            wait_until((tmp_path / "a").exists)
            call = {"library": "linalg", "routine": "svdvals"}
            operand = {"a": {"array": {"id": "x"}}}
            queued.send("call", context=second.id, id="s", arguments=operand, **call)
            np.testing.assert_array_equal(second.fetch("x")[0], np.eye(3))
            second.put(second.begin("y"), 0, np.eye(3))
            assert [a["id"] for a in second.ask("status")["contexts"][1]["arrays"]] == ["x"]
            second.request("free", arrays=["x"])
            (tmp_path / "go").touch()
            running.answer()
        assert queued.answer()["outputs"][0]["value"]["array"]["shape"] == [3]


def test_closing_a_link_cancels_its_call(two_ranks, start_waiting, tmp_path):
    with Context(two_ranks) as context:
        with start_waiting(context, "a"):
            wait_until((tmp_path / "a").exists)
        answer = context.request("call", id="f", library="probe", routine="facts")
        assert answer["outputs"][1] == {"name": "rank_sum", "value": {"int": 1}}


def test_a_client_that_vanishes_leaves_nothing(two_ranks, start_waiting, tmp_path):
    with Context(two_ranks) as context:
        context.commit("x", [context.put(context.begin("x"), 1, np.eye(30))])
        context.put(context.begin("staged"), 0, np.eye(30))
        call = start_waiting(context, "a")
        wait_until((tmp_path / "a").exists)
    with call, pytest.raises(RefusedError, match="the context is closed"):
        call.answer()
    with two_ranks.connect() as ac:
        assert len(ac.status()["contexts"]) == 1
        wait_until(lambda: memory_used(ac) == 0)
        assert linalg.svdvals(ac.send([[2.0]])).to_numpy() == [2]


def test_a_context_cannot_name_anothers_arrays(server):
    with Context(server) as first, Context(server) as second:
        first.commit("x", [first.put(first.begin("x"), 0, np.eye(2))])
        with pytest.raises(RefusedError, match="never made in this context"):
            second.request("locate", array="x")
        with pytest.raises(RefusedError, match="'x' is in use"):
            first.begin("x")
        second.begin("x")
        second.request("free", arrays=["x"])
        np.testing.assert_array_equal(first.fetch("x")[0], np.eye(2))


def test_contexts_give_their_communicators_back(two_ranks):
    # MPICH has 2,048 of them, and a context takes two.
    for _ in range(1100):
        with Context(two_ranks) as context:
            context.request("library", name="linalg")
    with two_ranks.connect() as ac:
        assert linalg.svdvals(ac.send([[2.0]])).to_numpy() == [2]


def test_a_result_over_the_budget_is_refused_and_nothing_is_lost(start_server):
    with start_server(2, "--memory", "16M").connect() as ac:
        column = ac.send(np.ones((5000, 1)))
        before = memory_used(ac)
        with pytest.raises(alchemist.OutOfMemoryError, match=r"on worker 0, .* of 16.0 MiB free"):
            column @ column.T
        with pytest.raises(alchemist.OutOfMemoryError, match="raise --memory"):
            ac.send(np.ones((5000, 1000)))
        wait_until(lambda: memory_used(ac) == before)
        assert float(column.T @ column) == 5000


def test_an_idle_server_uses_no_processor(two_ranks):
    def ticks():
        return sum(sum(psutil.Process(pid).cpu_times()[:2]) for pid in two_ranks.pids)

    with two_ranks.connect() as ac:
        linalg.qr(ac.send(np.eye(300)))
        time.sleep(0.5)
        before = ticks()
        time.sleep(2)
        assert ticks() - before <= 0.03
