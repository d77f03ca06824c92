"""A context changes its workers, and keeps all that it has."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import alchemist
from alchemist import linalg
from harness import Server, holdings, memory_used, wait_until
from raw_client import Context, Link, RefusedError, wait_until_empty
from service.kinds import assert_same, every_kind, sparse

X = np.random.default_rng(0).normal(size=(6000, 10))


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    plugins = tmp_path_factory.getbasetemp()
    server = Server(tmp_path_factory.mktemp("resize"), 3, "--memory=32M", "--library-dir", plugins)
    yield server
    server.stop()


@pytest.fixture
def ac(three):
    wait_until_empty(three)
    with three.connect(workers=1) as context:
        yield context


def shares(context):
    return np.array([worker["memory_used"] for worker in context.status()["workers"]])


def test_every_kind_of_array_is_kept(three, ac):
    kinds = every_kind()
    arrays = {name: ac.send(data, **options) for name, (data, options) in kinds.items()}
    for workers in [3, 2, 2, 1]:
        ac.resize(workers)
        assert len(ac.status()["contexts"][0]["ranks"]) == np.count_nonzero(shares(ac)) == workers
        for name, kind in kinds.items():
            assert_same(arrays[name], *kind)
    ac.close()
    wait_until_empty(three)


def test_rows_are_evened_out_and_views_still_share_them(ac):
    skewed = sparse(3000, 500, 30_000).tolil()
    skewed[100:] = 0
    skewed[:100] = 1
    for data in [skewed.tocsr(), X]:
        A = ac.send(data)
        view, before = A if A.is_sparse else A.reshape(-1, 5, 2), memory_used(ac)
        ac.resize(3)
        assert shares(ac) == pytest.approx([before / 3] * 3, rel=0.1)
        ac.resize(1)
        assert A.is_sparse or np.array_equal(view.to_numpy(), X.reshape(-1, 5, 2))
        A.free()


def test_results_still_pair_with_their_source_and_need_no_move(ac):
    A = ac.send(X)
    Q, R = linalg.qr(A)
    ac.resize(2)
    np.testing.assert_allclose((Q.T @ A).to_numpy(), R.to_numpy(), atol=1e-11)
    with Context(ac) as raw:
        ids = [a["id"] for a in ac.status()["contexts"][0]["arrays"] if a["shape"] == [6000, 10]]
        first, second = (raw.request("locate", array=id_)["segments"] for id_ in ids)
    assert first == second
    assert len(first) == 2


def test_absent_rows_labels_and_the_check_of_pairing_are_kept(three):
    positions = np.arange(len(X)) ** 2 * 999
    with Context(three, 2) as context:
        for name in "xy":
            handle = context.begin(name, indexed=True)
            parts = enumerate(np.array_split(np.arange(len(X)), 5))
            receipts = [context.put(handle, i, X[rows], positions[rows]) for i, rows in parts]
            context.commit(name, receipts, order=name)
        context.request("label", array="x", label="kept")
        for workers in [3, 1]:
            context.request("resize", workers=workers)
            rows, found = context.fetch("x")
            assert np.array_equal(rows, X)
            assert found == positions.tolist()
            assert context.ask("locate", label="kept") == context.request("locate", array="x")
        pair = {"a": {"array": {"id": "x"}}, "b": {"array": {"id": "y"}}}
        with pytest.raises(RefusedError, match="separate sends"):
            context.request("call", id="z", library="linalg", routine="lstsq", arguments=pair)


def test_libraries_reach_the_new_workers_unless_their_file_has_changed(ac, probe_file, tmp_path):
    copy = shutil.copy(probe_file, tmp_path)
    probe = ac.register_library("probe", copy)
    ac.resize(2)
    assert probe.facts().rank_sum == 1
    with open(copy, "ab") as file:
        file.write(b"rebuilt")
    with pytest.raises(alchemist.LibraryError, match="'probe', but its file has changed"):
        ac.resize(3)
    assert probe.facts().rank_sum == 1


def test_a_resize_that_fails_changes_nothing(ac):
    ac.resize(2)
    large = np.tile(X, (80, 1))
    small, A = ac.send(X), ac.send(large)
    before = holdings(ac)
    with pytest.raises(alchemist.OutOfMemoryError, match="resizing the context needs"):
        ac.resize(1)
    for workers in [0, -1, 4]:
        with pytest.raises(alchemist.InputError, match="worker"):
            ac.resize(workers)
    assert holdings(ac) == before
    assert np.array_equal(A.to_numpy(), large)
    assert np.array_equal(small.to_numpy(), X)


def test_a_nearly_full_worker_can_grow_and_shrink_back(ac):
    large = np.tile(X, (54, 1))
    A = ac.send(large)
    ac.resize(2)
    assert shares(ac)[:2] == pytest.approx([large.nbytes / 2] * 2, rel=0.1)
    ac.resize(1)
    assert np.array_equal(A.to_numpy(), large)


def test_rows_stay_where_they_are_if_the_new_workers_have_no_room(three, ac):
    large = np.tile(X, (54, 1))
    A = ac.send(large)
    with three.connect(workers=2) as other:
        _filling = other.send(np.tile(large, (2, 1)))
        before = shares(ac)
        ac.resize(3)
        assert np.array_equal(shares(ac), before)
    assert np.array_equal(A.to_numpy(), large)


def test_requests_under_way_end_well(three, probe_file, tmp_path):
    files = {"started": {"string": f"{tmp_path}/a"}, "until": {"string": f"{tmp_path}/go"}}
    norm = {"library": "linalg", "routine": "svdvals", "arguments": {"a": {"array": {"id": "x"}}}}
    with Context(three, 2) as context, Link(three) as a, Link(three) as b, Link(three) as c:
        context.request("library", name="probe", path=str(probe_file))
        context.commit("x", [context.put(context.begin("x"), 1, X)])
        late = context.begin("late")
        receipts = [context.put(late, 0, X[:100])]
        a.send("call", context=context.id, id="w", library="probe", routine="wait", arguments=files)
        wait_until((tmp_path / "a").exists)
        b.send("resize", context=context.id, workers=1)
        c.send("call", context=context.id, id="s", **norm)
        (tmp_path / "go").touch()
        for link in [a, b, c]:
            link.answer()
        context.commit("late", [*receipts, context.put(late, 1, X[100:])])
        assert np.array_equal(context.fetch("late")[0], X)
        for name in ["late", "s.0"]:
            assert len(context.request("locate", array=name)["workers"]) == 1


def test_other_threads_go_on(ac):
    def work():
        for _ in range(8):
            A = ac.send(X)
            np.testing.assert_allclose((A.T @ A).to_numpy(), X.T @ X, atol=1e-9)
            assert np.array_equal(A.to_numpy(), X)

    with ThreadPoolExecutor() as pool:
        workers, size = [pool.submit(work) for _ in range(2)], 1
        while not all(worker.done() for worker in workers):
            ac.resize(size := 3 - size)
        for worker in workers:
            worker.result()


def test_spilled_and_loaded_arrays_are_kept(start_server, tmp_path):
    large = np.tile(X, (35, 1))
    with start_server(2, "--memory=4M", "--state-dir", tmp_path).connect(workers=1) as ac:
        ac.send(-large).save("x")
        spilled, loaded = ac.send(large), ac.load("x")
        for workers in [2, 1]:
            ac.resize(workers)
            assert np.array_equal(spilled.to_numpy(), large)
            assert np.array_equal(loaded.to_numpy(), -large)
