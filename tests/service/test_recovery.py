"""The Python client goes on after its server is killed. A restart is slow, so each shows much."""

import contextlib
import gc
import os
import shutil
import signal
import threading
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import alchemist
from alchemist import InputError, LibraryError, RecoveryWarning, ServerLostError, linalg
from alchemist._history import bounds
from alchemist._history.graph import ancestry
from alchemist._wire.link import Link
from harness import compile_plugin, is_running, memory_used, wait_until

pytestmark = pytest.mark.filterwarnings("error::alchemist.RecoveryWarning")

SOURCE = Path(__file__).with_name("replayed.c")
X = np.random.default_rng(0).standard_normal((100, 4))
TURN = np.linalg.qr(X[:4]).Q


@pytest.fixture(scope="module")
def plugin(build_plugin):
    return build_plugin(SOURCE)


@pytest.fixture
def ac(tmp_path):
    with alchemist.connect(workers=2, state_dir=tmp_path / "state", timeout=100) as context:
        yield context


def pids_of(ac):
    return [worker["pid"] for worker in ac.status()["workers"]]


def kill(ac, rank=1):
    os.kill(pids_of(ac)[rank], signal.SIGKILL)


@contextlib.contextmanager
def losses(count):
    """Expects its block to warn of just that many losses."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default", RecoveryWarning)
        yield caught
    assert [warning.category for warning in caught] == [RecoveryWarning] * count


def restart(ac, rank=1):
    kill(ac, rank)
    with losses(1):
        ac.status()


@contextlib.contextmanager
def killed_at(ac, *ops, rank=1, done=False):
    """Kills a rank as each of these requests goes, or if `done` just as its answer comes."""
    due, send, in_turn = list(ops), Link.send, threading.RLock()

    def send_and_kill(link, header, *payload):
        with in_turn:  # Or a transfer's other thread might finish before the kill.
            is_due = header["op"] in due[:1] and due.pop(0)
            if is_due and not done:
                kill(ac, rank)
        send(link, header, *payload)
        if is_due and done:
            link.receive()
            kill(ac, rank)

    with pytest.MonkeyPatch.context() as patch, losses(len(ops)):
        patch.setattr(Link, "send", send_and_kill)
        yield
    assert not due


def runs(log):
    return log.stat().st_size if log.exists() else 0


def test_every_kind_of_source_is_rebuilt_and_only_what_is_needed(ac, plugin, tmp_path):
    lib, log = ac.register_library("replayed", plugin), tmp_path / "log"
    np.save(tmp_path / "x.npy", X)
    frame = pd.DataFrame({"k": ["a", "b", "c"], "u": [1.0, None, 3.0], "v": [4, 5, 6]})
    sparse = scipy.sparse.random_array((30, 100), density=0.1, format="csc", rng=0)
    ac.send(2 * X).save("twice")
    parent = ac.send(X)
    Q, R = linalg.qr(parent)
    u, v = ac.send(frame, columns={"u": iter(["u"]), "v": "v"}, id="k", nulls="drop")
    arrays = [
        *(Q, R.T, u, v, Q @ TURN),
        ac.send(sparse) @ parent,
        ac.send(pa.table({"a": [1, 2]}).to_reader()),
        ac.send([[True], [False]], sparse=True),
        ac.read(tmp_path / "x.npy", rows=slice(5, 9)),
        ac.load("twice"),
        linalg.svd(parent, k=2, method="randomized", seed=None).U,
        lib.pure(parent, log),
    ]
    unused = lib.pure(parent, log)
    before = [array.to_numpy() for array in arrays]
    parent.free()

    kill(ac, rank=0)
    with losses(1) as caught:
        for array, values in zip(arrays, before, strict=True):
            assert_array_equal(array.to_numpy(), values)
    assert caught[0].filename == __file__
    assert u.keys.tolist() == v.keys.tolist() == ["a", "c"]
    assert runs(log) == 3
    [context] = ac.status()["contexts"]
    assert len(context["arrays"]) == len(arrays)

    assert_array_equal(unused.execute(), X)
    del arrays, array, Q, R, u, v, unused
    ac.delete("twice")
    assert memory_used(ac) == 0


def test_a_kill_during_a_transfer_or_during_the_recovery_itself_changes_nothing(ac):
    large = np.random.default_rng(1).random((150_000, 4))
    with killed_at(ac, "put", "commit"):
        A = ac.send(large)
    B = A @ np.eye(4)
    with killed_at(ac, "get", "call", rank=0):
        assert_array_equal(B.to_numpy(), large)


def test_a_kill_during_a_save_or_a_delete_leaves_it_done_once(ac):
    with killed_at(ac, "save"):
        ac.send(X).save("x")
    A = ac.load("x") @ TURN
    # The save replaces the only source of A.
    with killed_at(ac, "save", done=True):
        A.save("x", overwrite=True)
    assert_allclose(A, X @ TURN, atol=1e-14)
    with killed_at(ac, "delete", done=True):
        ac.delete("x")
    assert ac.saved() == []


def test_a_context_comes_back_at_its_present_size(ac):
    Q, R = linalg.qr(ac.send(X))
    r = R.to_numpy()
    with killed_at(ac, "resize"):
        ac.resize(1)
    restart(ac)
    assert [len(context["ranks"]) for context in ac.status()["contexts"]] == [1]
    assert_allclose(Q.to_numpy() @ r, X, atol=1e-13)


def test_threads_in_a_routine_and_elsewhere_share_one_loss(ac, plugin, tmp_path):
    lib, log, gate = ac.register_library("replayed", plugin), tmp_path / "log", tmp_path / "gate"
    A, ended = ac.send(X), threading.Event()

    def work(seed):
        x = np.random.default_rng(seed).random((4, 3))
        B = A @ x
        while not ended.is_set():
            assert_allclose(B, X @ x, atol=1e-13)
            assert_allclose(A @ x, X @ x, atol=1e-13)

    gate.touch()
    with losses(1), ThreadPoolExecutor(7) as pool:
        try:
            others = [pool.submit(work, seed) for seed in range(6)]
            call = pool.submit(lib.pure, A, log, gate)
            wait_until(lambda: runs(log), 60)
            kill(ac)
            wait_until(lambda: runs(log) == 2, 60)
        finally:
            gate.unlink()
            ended.set()
        assert_array_equal(call.result(), X)
        assert [other.result() for other in others] == [None] * 6


def test_a_source_that_has_changed_is_an_error_and_harms_nothing_else(ac, plugin, tmp_path):
    mutated, frame, sparse = X.copy(), pd.DataFrame(X.copy()), scipy.sparse.csr_array(X)
    own_plugin = shutil.copy(plugin, tmp_path / "own.so")
    lib = ac.register_library("replayed", own_plugin)
    for name in ("rewritten", "removed"):
        np.save(tmp_path / f"{name}.npy", X)
    kept = ac.send(X)
    kept.save("x")
    changed = {
        "ndarray .* 100 × 4 array, has changed": ac.send(mutated) @ TURN,
        "DataFrame .* has changed": ac.send(frame),
        "csr_array .* has changed": ac.send(sparse),
        r"rewritten\.npy has changed": ac.read(tmp_path / "rewritten.npy"),
        r"removed\.npy has changed": ac.read(tmp_path / "removed.npy"),
        "saved array 'x' has changed": ac.load("x"),
    }
    with h5py.File(tmp_path / "x.h5", "w") as file:
        changed["Dataset now fails"] = ac.send(file.create_dataset("x", data=X))
    passed = lib.pure(kept, tmp_path / "log")

    mutated[[3, 30]] = mutated[[30, 3]]
    frame.iloc[7, 2] = None
    sparse.data[-1] = np.nextafter(sparse.data[-1], 9)
    np.save(tmp_path / "rewritten.npy", -X)
    (tmp_path / "removed.npy").unlink()
    ac.send(-X).save("x", overwrite=True)
    compile_plugin(SOURCE, own_plugin, '-DBUILD="second"')
    restart(ac)

    for message, array in changed.items():
        for _ in range(2):
            with pytest.raises(InputError, match=f"cannot rebuild .*{message}"):
                array.to_numpy()
    for use in (passed.to_numpy, lambda: lib.pure(kept, tmp_path / "log")):
        with pytest.raises(LibraryError, match=r"own\.so has changed .* register it again"):
            use()
    # Its saved copy is another array now, but its first source is sound.
    assert_array_equal(ac.register_library("replayed", own_plugin).pure(kept, tmp_path / "log"), X)
    with pytest.raises(LibraryError, match=r"own\.so has changed"):
        passed.to_numpy()
    shutil.copy(plugin, own_plugin)
    assert_array_equal(passed, X)


def test_factors_agree_with_each_other_and_with_those_that_have_left(ac, plugin, tmp_path):
    lib, swap = ac.register_library("replayed", plugin), tmp_path / "swap"
    unseen, fetched, saved, behind, written = (lib.either(X, -X, swap) for _ in range(5))
    fetched.first.to_numpy()
    noise = lib.either(1e-17 * X, -1e-17 * X, swap)
    noise.first.to_numpy()
    saved.first.save("first")
    (behind.first @ TURN).save("product")
    written.first.write(tmp_path / "first.npy")
    swap.touch()
    restart(ac)

    assert_array_equal(unseen.first, -X)
    swap.unlink()
    assert_array_equal(unseen.second, X)
    swap.touch()
    assert_array_equal(saved.first, X)
    assert_allclose(noise.second, 0, atol=1e-16)
    for factors in (fetched, saved, behind, written):
        with pytest.raises(ServerLostError, match=r"replayed\.either now gives other factors"):
            factors.second.to_numpy()


def test_a_routine_that_is_not_pure_never_runs_twice(ac, plugin, tmp_path):
    lib, log, gate = ac.register_library("replayed", plugin), tmp_path / "log", tmp_path / "gate"
    A = ac.send(X)
    unsaved, saved, spoiled = (lib.impure(A, log) for _ in range(3))
    lost_child, child = unsaved @ TURN, saved @ TURN
    saved.save("kept")
    saved.free()
    spoiled.save("deleted")
    ac.delete("deleted")

    kill(ac)
    with losses(1):
        assert_array_equal(lib.impure(A, log), X)
    assert_allclose(child, X @ TURN, atol=1e-14)
    with pytest.raises(ServerLostError, match=r"replayed\.impure, .*not marked pure.*A\.save"):
        lost_child.to_numpy()
    with pytest.raises(InputError, match="'deleted' has changed"):
        spoiled.to_numpy()

    gate.touch()
    with losses(1), ThreadPoolExecutor(1) as pool:
        call = pool.submit(lib.impure, A, log, gate)
        wait_until(lambda: runs(log) == 5, 60)
        kill(ac)
        with pytest.raises(ServerLostError, match=r"during replayed\.impure, .*not marked pure"):
            call.result()
    assert_array_equal(A, X)
    assert runs(log) == 5


def test_a_call_that_crashes_twice_is_named_and_every_context_goes_on(supervised, plugin, tmp_path):
    server, log = supervised(2, "--library-dir", plugin.parent), tmp_path / "log"
    x = X.copy()
    source = weakref.ref(x)
    with server.connect() as ac, server.connect() as other, server.connect(recover=False) as bare:
        A, B, C = ac.send(X), other.send(X), bare.send(x) @ TURN
        del x
        assert source() is None
        lib = ac.register_library("replayed", plugin)
        with losses(2), pytest.raises(LibraryError, match=r"replayed\.pure crashed .* twice"):
            lib.pure(A, log, crash=True)
        assert runs(log) == 2
        assert_array_equal(lib.pure(A, log), X)
        with losses(1):
            assert_array_equal(B, X)
        for use in (C.to_numpy, lambda: bare.send(X)):
            with pytest.raises(ServerLostError):
                use()

        # A server that was stopped on purpose is not waited for.
        server.stop()
        with pytest.raises(ServerLostError, match="has not come back"):
            A.to_numpy()


def test_a_server_that_is_started_again_by_hand_is_found_through_its_file(start_server, tmp_path):
    first, file = start_server(1), tmp_path / "al.json"
    with alchemist.connect(shutil.copy(first.connection_file, file), timeout=1000) as ac:
        A = ac.send(X)
        first.kill(0)
        with pytest.raises(ServerLostError, match="has not come back"):
            A.to_numpy()
        shutil.copy(start_server(2, "--tls").connection_file, file)
        with losses(1):
            assert_array_equal(A, X)


def test_a_stopped_rank_is_one_loss_under_tls():
    with alchemist.connect(workers=2, patience=2, tls=True, timeout=100) as ac:
        large = np.random.default_rng(2).random((100_000, 4))
        A, pids = ac.send(large), pids_of(ac)
        os.kill(pids[1], signal.SIGSTOP)
        with losses(1):
            assert_array_equal(A, large)
        wait_until(lambda: not any(map(is_running, pids)), 60)


def history_of(array):
    return ancestry(array._node())


def test_long_histories_stay_bounded_and_short_ones_need_no_recursion(ac, monkeypatch):
    monkeypatch.setattr(bounds, "_SNAPSHOT_BYTES", 4000)
    monkeypatch.setattr(bounds, "_BEFORE_FORGETTING", bounds._Limit(300, 1 << 30, 4))
    ac.resize(1)
    keyed = pd.DataFrame(X, index=pd.Index(map(str, range(100)), name="k"))
    turn, small, large = ac.send(TURN), ac.send(keyed, id="k"), ac.send(np.tile(X, (2, 1)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bounds, "_BEFORE_SNAPSHOT", bounds._Limit(200, 1 << 30, 1))
        rescued = large
        for step in range(360):
            small, rescued = small @ turn, rescued @ turn
            large = large @ turn
            if step == 300:
                rescued.save("rescued")
    assert len(history_of(small)) < 200
    assert len(history_of(rescued)) < 200
    deep = turn
    for _ in range(1100):
        deep = deep @ turn
    assert len(history_of(deep)) > 1100
    before = small.to_pandas(), deep.to_numpy(), rescued.to_numpy()
    restart(ac)

    pd.testing.assert_frame_equal(small.to_pandas(), before[0], check_exact=True)
    assert_array_equal(deep, before[1])
    assert_array_equal(rescued, before[2])
    with pytest.raises(ServerLostError, match=r"200 × 4 array grew too long.*x\.save"):
        large.to_numpy()


def test_sources_that_only_history_keeps_are_let_go(ac, monkeypatch):
    monkeypatch.setattr(bounds, "_BEFORE_SNAPSHOT", bounds._Limit(1000, 100_000, 1))
    monkeypatch.setattr(bounds, "_BYTES_PER_STEP", 25)
    rng = np.random.default_rng(3)
    x, total, sources = ac.send(np.zeros((2000, 1))), np.zeros((2000, 1)), []
    gc.disable()
    try:
        for _ in range(60):
            # A view keeps all that it was cut from.
            whole = rng.random((2000, 2))
            sources.append(weakref.ref(whole))
            x, total = (x + whole[:, :1]).execute(), total + whole[:, :1]
            assert sum(source() is not None for source in sources) <= 7
        restart(ac)
        assert_array_equal(x, total)
        del whole
        ac.close()
        assert not any(source() is not None for source in sources)
    finally:
        gc.enable()
