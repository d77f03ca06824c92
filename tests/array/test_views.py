"""What passes cost: the bytes that they move, the memory that they take, and their arithmetic."""

import json
import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose

import alchemist.array as xp
from alchemist import InputError
from harness import Server
from placings import same


@pytest.fixture(scope="module")
def threaded(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"), 2, "--threads=3")
    with server.connect() as context:
        yield context
    server.stop()


def heat(u, iterations):
    u = u.copy()
    for _ in range(iterations):
        u[1:-1, 1:-1] = (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 4
    return u


def cost(ac, *results):
    """The record of computing them, and the most that a worker's memory grew."""
    before = [worker["memory_used"] for worker in ac.status()["workers"]]
    xp.execute(*results)
    record = ac.profile()[-1]
    return record, max(rank.peak_memory - before[rank.rank] for rank in record.ranks)


def test_slices_that_cross_workers_move_only_their_edges(ac):
    a = np.random.default_rng(0).random((400, 500))
    x, row = ac.send(a), a[0].nbytes
    for step, rows in [(lambda u: heat(u, 5), 10), (lambda u: u[3:] - u[:-3], 3)]:
        found = step(x)
        xp.execute(found)
        assert max(rank.bytes_sent for rank in ac.profile()[-1].ranks) < (rows + 1) * row
        same(found, step(a))


def test_iterations_share_one_array(threaded):
    rng = np.random.default_rng(1)

    def relax(u):
        changes = []
        for _ in range(4):
            u, old = heat(u, 1), u
            changes.append(abs(u - old).max())
        return [u, *changes]

    def wrapped(u):
        for _ in range(3):
            u = heat(u, 1)
            u[0] = u[-2]
            u[:, -1] = u[:, 1]
        return [u]

    def normalise(u):
        for _ in range(60):
            u = u / u.max() + 1
        return [u]

    for shape, steps in [
        ((1200, 1000), [relax, wrapped]),
        ((150, 9000), [relax]),
        ((10**6,), [normalise]),
    ]:
        a = rng.random(shape)
        x = threaded.send(a)
        for step in steps:
            found = step(x)
            assert cost(threaded, *found)[1] < 0.75 * a.nbytes, step.__name__
            for own, expected in zip(found, step(a), strict=True):
                same(own, expected)


def test_a_loop_that_notes_each_iteration_keeps_only_a_few(threaded):
    def watch(u):
        total, snapshots = 0, []
        for _ in range(16):
            u = heat(u, 1)
            total = total + u
            snapshots.append(u[::50, ::50] * 2)
        return [total, *snapshots]

    a = np.random.default_rng(5).random((600, 500))
    found = watch(threaded.send(a))
    assert cost(threaded, *found)[1] < 6 * a.nbytes / 2
    for own, expected in zip(found, watch(a), strict=True):
        same(own, expected)


def test_an_endless_pass_can_be_interrupted(threaded):
    endless = xp.sin(xp.arange(10**15, device=threaded)).sum()
    timer = threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        endless.execute()
    assert int(xp.arange(5, device=threaded).sum()) == 10


def test_reductions_and_what_follows_them_take_no_temporaries(threaded):
    a = np.random.default_rng(2).random((20_000, 100))
    x, p = threaded.send(a), xp.random.default_rng(0).random((10**6, 2))
    inside = (xp.sqrt((p * p).sum(axis=1)) < 1).mean()
    assert cost(threaded, inside)[1] < 2**20
    assert_allclose(4 * float(inside), np.pi, atol=0.01)

    def softmax(x):
        e = np.exp(x - x.max(axis=1, keepdims=True))
        return e / e.sum(axis=1, keepdims=True)

    for step in [
        lambda x: (x - x.mean(axis=0)) / x.std(axis=0),
        softmax,
        lambda x: (x * 2).ravel(),
    ]:
        found = step(x)
        assert cost(threaded, found)[1] < 0.65 * a.nbytes
        assert_allclose(found, step(a), 1e-11, 1e-12)


def test_results_of_many_cells_and_views_of_many_rounds(threaded):
    rng = np.random.default_rng(3)
    for shape, step in [
        ((12, 150_000), lambda x: x.sum(axis=0) - x.argmax(axis=0)),
        ((12, 150_000), lambda x: x.T.min(axis=1)),
        ((30, 9, 7000), lambda x: x.sum(axis=1)),
        ((1300, 1300), lambda x: x.T - x[::-1]),
        ((1300, 1300), lambda x: x.T.argmax()),
    ]:
        a = rng.integers(0, 1000, shape)
        same(step(threaded.send(a)), step(a))


def test_sums_repeat_to_the_bit(threaded):
    x = threaded.send(np.random.default_rng(4).normal(size=10**6))
    assert len({float(xp.exp(x).sum()) for _ in range(4)}) == 1


def test_equal_steps_run_once(ac):
    x = ac.send(np.arange(1000.0))
    xp.execute(xp.exp(x / 1000) + 1, xp.exp(x / 1000).sum())
    assert ac.profile()[-1].flops == 4 * 1000


def program(*steps, outputs=None):
    steps = [{"shape": [3], "dtype": "float64"} | step for step in steps]
    return json.dumps({"steps": steps, "outputs": outputs or [len(steps) - 1]})


def test_fifty_thousand_steps_need_no_recursion(threaded):
    steps = [{"op": "input", "array": 0}]
    steps += [{"op": "add", "of": [k, 0]} for k in range(50_000)]
    found = threaded.library("array").evaluate(program(*steps), [np.arange(3.0)])
    same(found, np.arange(3.0) * 50_001)


def test_a_bad_program_is_refused(threaded):
    first = {"op": "input", "array": 0}
    view = {"op": "view", "of": [0], "start": [0], "axes": [[0, 1]]}
    for text, reason in [
        ("[", "malformed"),
        (program(first, outputs=[1]), "no step 1"),
        (program(first | {"array": 1}), "'array'"),
        (program(first | {"shape": [4]}), r"float64 of shape \[3\]"),
        (program(first, {"op": "add", "of": [0, 1]}), "earlier steps"),
        (program(first, {"op": "add", "of": [0]}), "no such step"),
        (program(first, {"op": "exp", "of": [0], "shape": [2]}), "broadcast"),
        (program(first, {"op": "where", "of": [0, 0, 0]}), "not bool"),
        (program(first, view | {"start": [1]}), "not a view"),
        (program(first, view | {"start": [-1]}), "not a view"),
        (program(first, view | {"axes": [[0, 2**62]]}), "not a view"),
        (program(first, view | {"axes": [[0, 1], [0, 1]], "shape": [1, 1]}), "not a view"),
        (
            program(first, view | {"op": "update", "of": [0, 0], "axes": [None], "region": [3]}),
            "repeats",
        ),
        (program(first, {"op": "reshape", "of": [0], "shape": [2]}), "sizes differ"),
        (program(first, {"op": "reduce", "of": [0], "kind": "sum", "axes": [1]}), "'axes'"),
        (program({"op": "constant", "value": "one"}), "'value'"),
        (program({"op": "position", "shape": [2**40, 2**40]}), "fewer than"),
    ]:
        with pytest.raises(InputError, match=reason):
            threaded.library("array").evaluate(text, [np.arange(3.0)])
