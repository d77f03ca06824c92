"""Keys, absent rows, sparse storage and spilling carry through lazy steps."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import alchemist.array as xp
from alchemist import InputError, OutOfMemoryError
from linalg.checks import send_pieces
from placings import from_spark, keyed, same, sample

FAR = 2**33
KINDS = ["sum", "prod", "min", "max", "argmin", "argmax", "mean", "var", "all", "any"]


@pytest.fixture(params=[1, 3], ids="{}w".format)
def ac(server, request):
    with server.connect(workers=request.param) as context:
        yield context


def assigned(x, key, value):
    x = x.copy()
    x[key] = value
    return x


@pytest.mark.parametrize("keys", [np.arange(20) * -(2**40), [f"é{'x' * i}" for i in range(20)]])
def test_keys_follow_the_rows(ac, keys):
    a, keys = np.arange(60.0).reshape(20, 3), np.array(keys)
    x, plain = keyed(ac, a, keys), ac.send(a)
    everything = slice(None)
    for step, rows in [
        (lambda x, y: y + x * 2, everything),
        (lambda x, y: x[:, 1], everything),
        (lambda x, y: (x.T + 1).T - x.mean(axis=0), everything),
        (lambda x, y: x.T.sum(axis=0), everything),
        (lambda x, y: (x + 1).reshape(20, 1, 3), everything),
        (lambda x, y: assigned(x, np.s_[2:5], y[:3]), everything),
        (lambda x, y: x[3:-1] * 2, np.s_[3:-1]),
        (lambda x, y: x[::-1], np.s_[::-1]),
        (lambda x, y: x[17:2:-4].max(axis=1), np.s_[17:2:-4]),
        (lambda x, y: x[4:4], np.s_[4:4]),
    ]:
        found = step(x, plain)
        same(found, step(a, a))
        assert list(found.keys) == list(keys[rows])
    assert x.sum(axis=0).keys is None
    assert x[0].keys is None


def test_rows_of_separate_sends_are_not_paired(ac):
    a = np.arange(16.0).reshape(4, 4)
    x, y, twin = (from_spark(ac, a, send) for send in "aba")
    same(x + twin, a + a)
    same(x + y.sum(axis=0), a + a.sum(axis=0))
    for step in [
        lambda: x + y,
        lambda: (a + x) * y[:, :1],
        lambda: (x.T * y[:, 0]).sum(),
        lambda: assigned(x, np.s_[:2], y[:2]),
        lambda: (x * 2).execute() - (y * 2).execute(),
        lambda: x[1:].execute() - y[1:].execute(),
    ]:
        with pytest.raises(InputError, match="separate sends"):
            step().execute()


def test_absent_rows_are_zeros(ac):
    a = np.array([[1.0, 2], [3, -4], [0, 0], [5, 6]])
    x = send_pieces(ac, [(0, a[:2], [0, 1]), (1, a[3:], [3])], 4)
    same(x + 1, a + 1)
    same(x / xp.asarray([2.0, np.nan], device=ac), a / [2, np.nan])
    for kind in KINDS:
        for axis in [None, 0, 1]:
            assert_allclose(getattr(x - 1, kind)(axis=axis), getattr(a - 1, kind)(axis=axis))


def test_billions_of_absent_rows_cost_nothing(ac):
    a = np.array([[1.0, 2], [3, -4], [5, 6], [7, 9]])
    x = send_pieces(ac, [(0, a[:2], [0, 1]), (1, a[2:], [FAR, FAR + 1])], FAR + 2)
    y = send_pieces(ac, [(2, a[1:3], [1, FAR])], FAR + 2)
    same((x * -2).execute()[FAR:], a[2:] * -2)
    same((y + x / abs(x).max(axis=0)).execute()[FAR], a[2] + a[2] / [7, 9])
    same(x.sum(axis=1).execute()[-3:], np.array([0.0, 11, 16]))
    same((x + 1).sum(axis=0), a.sum(axis=0) + FAR + 2)
    same(x[1:].T.sum(), a[1:].sum())
    same(abs(x).argmin(axis=0), np.array([2, 2]))
    same(x.argmax(), np.int64(2 * FAR + 3))
    assert_allclose((x - x.mean(axis=0)).std(axis=0), np.sqrt((a**2).sum(axis=0) / FAR), 1e-8)
    with pytest.raises(OutOfMemoryError):
        (x[:, :, None] + xp.ones(1000, device=ac)).execute()


def sparse_pair(ac, rng, shape=(19, 7)):
    a = sample(rng, *shape) * (rng.random(shape) < 0.5)
    a[:, 2] = np.arange(len(a)) + 1
    a[0] = np.arange(shape[1]) - 9
    return a, ac.send(scipy.sparse.csr_array(a))


def test_sparse_stays_sparse_where_zeros_stay_zero(ac):
    rng = np.random.default_rng(0)
    (a, x), (b, y), d = sparse_pair(ac, rng), sparse_pair(ac, rng), rng.integers(1, 5, (19, 7))
    dense = ac.send(d)
    steps = [
        lambda s, t, d: s * 2,
        lambda s, t, d: abs(s).astype("float32"),
        lambda s, t, d: s / np.sqrt((s * s).sum(axis=0)),
        lambda s, t, d: s / d.sum(axis=1, keepdims=True),
        lambda s, t, d: s / s.max(),
        lambda s, t, d: s * d,
        lambda s, t, d: s * (d[::-1] + t),
        lambda s, t, d: s * t[:1],
        lambda s, t, d: s + t,
        lambda s, t, d: (s > 0) & (t != 0),
        lambda s, t, d: (s + 1) * (t + 1) - 1,
        lambda s, t, d: np.where(s > 1, d, t),
        lambda s, t, d: s.T,
        lambda s, t, d: (s - t)[2:-1, 1::2],
        lambda s, t, d: s[::-2, ::-1],
        lambda s, t, d: s[1:] - t[:-1],
        lambda s, t, d: s[:7].T[1:] + t[3:9],
        lambda s, t, d: (s * 2).reshape(7, 19),
        lambda s, t, d: assigned(s, np.s_[::2, 1:4], 0),
    ]
    for number, step in enumerate(steps):
        found, expected = step(x, y, dense), step(a, b, d)
        assert found.is_sparse, number
        assert found.to_scipy().nnz == np.count_nonzero(expected), number
        same(found, expected)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_sparse_becomes_dense_where_zeros_do_not(ac):
    a, x = sparse_pair(ac, np.random.default_rng(1))
    odd = np.ones(a.shape)
    odd[tuple(np.argwhere(a == 0)[-1])] = np.inf
    for step in [
        lambda s: s + 1,
        lambda s: s * np.nan,
        lambda s: s * odd,
        lambda s: s / np.arange(7.0),
        lambda s: s / s,
        lambda s: s - s.mean(axis=0),
        lambda s: s[:, 3],
        lambda s: assigned(s, np.s_[3], 1),
    ]:
        assert not step(x).is_sparse
        assert_allclose(step(x), step(a), 1e-14)


def test_reductions_count_the_zeros_that_are_not_stored(ac):
    a, x = sparse_pair(ac, np.random.default_rng(2))
    for step in [lambda s: s, lambda s: -abs(s), lambda s: 1 - s * s / 8]:
        for axis in [None, 0, 1]:
            found = [getattr(step(x), kind)(axis=axis) for kind in KINDS]
            xp.execute(*found)
            for kind, own in zip(KINDS, found, strict=True):
                assert_allclose(own, getattr(step(a), kind)(axis=axis), 1e-13, 1e-13, err_msg=kind)


def test_a_sparse_loop_does_not_repeat_its_past(pair):
    a, x = sparse_pair(pair, np.random.default_rng(4))
    work = []
    for turns in [50, 200]:
        for _ in range(turns):
            x = x / abs(x).max()
        x.execute()
        work.append(list(pair.profile())[-1].flops)
    assert work[1] < 6 * work[0]
    assert_allclose(x, a / abs(a).max())


def test_a_vast_sparse_matrix_is_never_dense(ac):
    n = 300_000
    s = scipy.sparse.diags_array([np.arange(n) + 1.0, np.ones(n - 1)], offsets=[0, 1]).tocsr()
    x = ac.send(s[:, ::-1])[:, ::-1]
    scaled = x / xp.sqrt((x * x).sum(axis=0))
    assert_allclose((scaled * scaled).sum(), n)
    assert int((x + x.T == 0).sum()) == n * n - 3 * n + 2
    assert_array_equal(x[1:].argmax(axis=1), np.arange(1, n))


def test_arrays_larger_than_the_memory_are_spilled(start_server, tmp_path):
    budget = 2 << 20
    server = start_server(2, "--threads=2", "--memory", budget, "--state-dir", tmp_path)
    a = np.random.default_rng(3).integers(0, 9, (600, 700)).astype(float)
    with server.connect() as ac:
        x = ac.send(a)
        for step in [
            lambda x: x - x.max(axis=0),
            lambda x: assigned(x, np.s_[1:-1], x[2:] + x[:-2]),
            lambda x: x.T[::-1] * 2,
            lambda x: (x[::-1] * x).sum(axis=1),
            lambda x: x.reshape(4, -1).sum(axis=0),
        ]:
            same(step(x), step(a))
        results = [x[:300] + k for k in range(6)]
        xp.execute(*results)
        same(results[5], a[:300] + 5)
        same(ac.send(scipy.sparse.csr_array(a * (a > 7))) * x, a * a * (a > 7))
