"""What is computed, when, how often, and what stays on the server."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import alchemist
import alchemist.array as xp
from alchemist import InputError, OutOfMemoryError, RecoveryWarning, linalg, stats
from alchemist._history.graph import ancestry
from alchemist._lazy import evaluation

X = np.random.default_rng(0).standard_normal((300, 4))


def stored(context):
    """How many arrays the context has on the server."""
    [own] = (x for x in context.status()["contexts"] if x["id"] == context._session.id)
    return len(own["arrays"])


def count(programs, op):
    return sum(step["op"] == op for program in programs for step in program["steps"])


def test_results_are_computed_together_once_and_named_intermediates_are_not_kept(pair, programs):
    A = pair.send(X)
    shared = xp.exp(A)
    other = shared - 1
    call, put = shared * other, shared + other
    assert not programs
    assert xp.execute(call, put)[1] is put
    assert_allclose(call - put, np.exp(2 * X) - 3 * np.exp(X) + 1, atol=1e-12)
    assert (count(programs, "exp"), len(programs[0]["outputs"]), stored(pair)) == (1, 2, 3)


def test_a_routine_computes_its_arguments_together_and_takes_a_transpose_as_a_flag(pair, programs):
    A = pair.send(X)
    assert_allclose(A.T @ A, X.T @ X)
    assert A.T.T[:, :].keys is None
    assert not programs
    assert_allclose((A + 1).T @ (A * 2), (X + 1).T @ (X * 2))
    assert (len(programs), count(programs, "view")) == (1, 0)


def test_whatever_takes_an_array_takes_a_pending_one(tmp_path):
    with alchemist.connect(workers=2, state_dir=tmp_path / "state") as ac:
        A = ac.send(X)
        assert_allclose(linalg.svdvals(A[::2] * 2), np.linalg.svdvals(X[::2] * 2))
        assert_allclose(stats.cov(abs(A)), np.cov(abs(X).T))
        assert_allclose(abs(ac.library("libA").qr(-A).r), abs(np.linalg.qr(X).R), atol=1e-12)
        (A + 1).T.save("shifted")
        A.reshape(3, 100, 4).T.write(tmp_path / "cube.npy")
        assert_array_equal(ac.load("shifted"), X.T + 1)
        assert_array_equal(np.load(tmp_path / "cube.npy"), X.reshape(3, 100, 4).T)
        assert_array_equal(ac.send(A * (A > 0), sparse=True).to_scipy().toarray(), X.clip(0))
        pending = A - 1
        ac.resize(1)
        assert_array_equal(pending.to_pandas(), X - 1)


def test_freeing_an_operand_spares_a_pending_result_which_then_lets_it_go(pair):
    A = pair.send(X)
    B = A + 1
    A.free()
    assert_array_equal(B, X + 1)
    assert stored(pair) == 1


def test_the_traceback_of_a_failed_evaluation_keeps_no_array(pair):
    A = pair.send([1, -1])
    B = A**A
    with pytest.raises(InputError, match="negative") as caught:
        B.execute()
    A.free()
    B.free()
    assert stored(pair) == 0, caught


@pytest.mark.parametrize("length", [5000, pytest.param(100_000, marks=pytest.mark.large)])
def test_a_long_chain_needs_no_recursion(pair, length):
    A, x = pair.send([1, 2, 3]), np.array([1, 2, 3])
    for step in range(length):
        A, x = A * 3 + step, x * 3 + step
    assert_array_equal(A, x)


def test_a_long_chain_is_dropped_with_no_recursion(pair):
    A = pair.send(X)
    for _ in range(45_000):
        A = -A
    del A
    assert stored(pair) == 0


def test_a_graph_too_long_for_one_program_is_cut_where_little_must_be_stored(
    pair, programs, monkeypatch
):
    monkeypatch.setattr(evaluation, "_PROGRAM_STEPS", 16)
    A, x = pair.send(X[:, 0]), X[:, 0]
    first = A + 1
    for _ in range(10):
        A, x = (xp.sin(A[:, None] - A).mean(axis=1) + first), np.sin(x[:, None] - x).mean(axis=1)
        x += X[:, 0] + 1
    assert_allclose(A, x, atol=1e-12)
    assert len(programs) > 3
    assert all(len(each["steps"][i]["shape"]) == 1 for each in programs for i in each["outputs"])


def watch_the_state(x):
    x = xp.cos(x)
    return x, float(x.sum())


def watch_the_change(x):
    new = xp.cos(x)
    change = abs(new - x)
    return new, float(change.max())


def watch_a_slice(x):
    x[1:] = xp.cos(x[1:])
    return x, x[-1].tolist()


@pytest.mark.parametrize("turn", [watch_the_state, watch_the_change, watch_a_slice])
def test_a_loop_does_not_recompute_its_past(pair, programs, turn):
    A, x = pair.send(X), X
    for _ in range(12):
        (A, _), x = turn(A), np.cos(x)
    assert count(programs[4:], "cos") == 8
    assert stored(pair) <= 2
    assert_allclose(A[1:], x[1:])


def descend(m, A):
    weights = m.zeros(4)
    while True:
        residual = (A * weights).sum(axis=1) - 1
        weights = weights - (A * residual[:, None]).mean(axis=0) / 10
        yield (residual**2).mean()


def escape(m, A):
    z = m.zeros_like(A)
    while True:
        inside = abs(z) < 2
        z = m.where(inside, z * z + A / 2, z)
        yield inside.sum()


@pytest.mark.parametrize("loop", [descend, escape])
def test_a_loop_that_watches_its_former_state_does_not_recompute_its_past(pair, programs, loop):
    ours, theirs = loop(xp, pair.send(X)), loop(np, X)
    for _ in range(20):
        assert_allclose(next(ours), next(theirs))
    lengths = [len(program["steps"]) for program in programs]
    assert max(lengths[10:]) <= max(lengths[:10])
    assert stored(pair) < 8


def test_a_loop_over_a_sparse_array_is_judged_by_its_entries(pair, programs):
    wide = scipy.sparse.csr_array((np.ones(70_000), np.arange(70_000), [0, 70_000]), (1, 2**50))
    S = pair.send(wide)
    for turn in range(6):
        S = S * 2
        assert float(S.sum()) == 70_000 * 2 ** (turn + 1)
    assert count(programs[2:], "multiply") == 4
    for _ in range(12):
        S = S + wide
    assert stored(pair) < 10
    assert float(S.sum()) == 70_000 * (64 + 12)


def test_what_is_used_again_and_again_is_kept_and_so_is_a_summary(pair, programs):
    B = xp.exp(pair.send(X))
    mean = B.mean(axis=0)
    for power in range(6):
        assert_allclose(
            ((B - mean) ** power).max(), ((np.exp(X) - np.exp(X).mean(0)) ** power).max()
        )
    assert (count(programs, "exp"), count(programs, "reduce")) == (3, 7)


def test_what_has_no_room_is_computed_again_instead(programs):
    with alchemist.connect(workers=1, memory="16M") as ac:
        huge = xp.arange(2_500_000) + 1
        assert [int(huge[i]) for i in range(4)] == [1, 2, 3, 4]
        with pytest.raises(OutOfMemoryError):
            huge.execute()
        assert (int(huge[-1]), stored(ac)) == (2_500_000, 0)

        chunk, total, sums = np.ones((256, 512)), xp.zeros(512), []
        failing = (ac.send(np.ones(2 * chunk.size, int)) ** ac.send([-1])).sum()
        for _ in range(20):
            total = total + ac.send(chunk).mean(axis=0)
            sums.append(ac.send(chunk).sum())
        assert (float(total.sum()), float(sum(sums))) == (20 * 512, 20 * chunk.size)
        with pytest.raises(InputError, match="negative"):
            failing.execute()


def test_threads_share_a_pending_array_and_it_is_computed_once(pair, programs):
    shared = xp.exp(pair.send(X))

    def work(number):
        own = shared.execute() + number
        own[0] = number
        return float(own.sum())

    with ThreadPoolExecutor(4) as threads:
        totals = list(threads.map(work, range(8)))
    assert_allclose(totals, np.exp(X[1:]).sum() + X.size * np.arange(8))
    assert count(programs, "exp") == 1


def test_pending_and_computed_arrays_outlive_a_rank_with_a_bounded_history():
    with alchemist.connect(workers=2, timeout=100) as ac:
        x = X.copy()
        computed = (xp.asarray(x) + xp.random.default_rng().random(4)).execute()
        before, pending = computed.to_numpy(), computed * x
        x[:] = 0
        counter = xp.zeros(3)
        for _ in range(1200):
            counter = (counter + 1).execute()
        assert len(ancestry(counter._node())) < 1000
        os.kill(ac.status()["workers"][1]["pid"], signal.SIGKILL)
        with pytest.warns(RecoveryWarning):
            assert_array_equal(pending, before * X)
        assert_array_equal(counter + 1, [1201] * 3)
