"""Masks and integer arrays as indices, for reading and for writing."""

import numpy as np
import pytest
import scipy.sparse

import alchemist.array as xp
from alchemist import InputError
from linalg.checks import send_at
from placings import from_spark, keyed, placings, same, sample


@pytest.fixture
def ac(server):
    """`test_routines.py` has the other numbers of workers."""
    with server.connect(workers=2) as context:
        yield context


def random_key(rng, shape):
    """Items of every kind. Their arrays broadcast together, or else NumPy refuses the key."""
    key, axis, common = [], 0, [(3,), (2, 1), (1,), (2, 3), (0,)][rng.integers(5)]
    while axis < len(shape) and rng.random() < 0.9:
        n, kind = shape[axis], rng.integers(9)
        axes = int(rng.integers(1, len(shape) - axis + 1))
        item, used = [
            (slice(None), 1),
            (slice(int(rng.integers(-n, n)), None, int(rng.choice([-2, -1, 1, 2]))), 1),
            (int(rng.integers(-n, n)), 1),
            (None, 0),
            (..., axes - 1),
            (rng.integers(-n, n, common), 1),
            (rng.integers(-n, n, common[-1]).tolist(), 1),
            (rng.random(shape[axis : axis + axes]) < 0.5, axes),
            (bool(rng.random() < 0.8), 0),
        ][kind]
        key.append(item)
        axis += used
    return tuple(key)


def test_random_keys_read_and_write_as_in_numpy(ac):
    rng = np.random.default_rng(0)
    for _ in range(150):
        shape = tuple(rng.integers(1, 6, rng.integers(1, 5)).tolist())
        a = rng.integers(-50, 50, shape).astype(rng.choice(["f8", "f4", "i8", "?"]))
        x, key = ac.send(a), random_key(rng, shape)
        sent = tuple(
            ac.send(k) if isinstance(k, np.ndarray) and rng.random() < 0.6 else k for k in key
        )
        print(shape, key)
        try:
            expected = np.asarray(a[key])
        except IndexError:
            with pytest.raises(IndexError):
                x[sent]
            continue
        same(x[sent], expected)
        value = rng.integers(50, 99, expected.shape[rng.integers(0, 2) :])
        changed = a.copy()
        changed[key] = x[sent] = value
        same(x, changed)


def test_rows_and_columns_are_selected_wherever_they_lie(ac):
    rng = np.random.default_rng(0)
    a, rows = sample(rng, 30, 5), [29, 3, 3, -30]
    changed = a.copy()
    changed[:, [1, 3]] = 0
    changed[rows, 2] = [1, 2, 3, 4]
    for name, x in placings(ac, a).items():
        results = [x[x[:, 0] > 0], x[rows], x[:, [4, 0]], x[np.ix_(rows, [1, 1])]]
        for found, expected in zip(
            results, [a[a[:, 0] > 0], a[rows], a[:, [4, 0]], a[np.ix_(rows, [1, 1])]], strict=True
        ):
            same(found, expected)
            assert found.is_sparse == (name == "sparse")
        same(x[x > 1], a[a > 1])
        same(x[[[7], [2]], None, :0:-2], a[[[7], [2]], None, :0:-2])
        same(xp.argwhere(x), np.argwhere(a))
        x[:, [1, 3]] = 0
        x[rows, 2] = [1, 2, 3, 4]
        same(x, changed)
        assert x.is_sparse == (name == "sparse")


def test_huge_sparse_arrays_and_absent_rows_are_never_filled_in(ac):
    wide = ac.send(scipy.sparse.coo_array(([1.0, 2, 3], ([0, 2, 2], [2**40, 5, 7])), (3, 2**41)))
    same(wide[[2, 0]][:, [7, 2**40]], np.array([[3.0, 0], [0, 1]]))
    same(wide[[0, 2, 1], [2**40, 5, 5]], np.array([1.0, 2, 0]))
    same(wide[wide > 1], np.array([2.0, 3]))
    wide[[2]] = 0
    assert float(wide.sum()) == 1
    tall = send_at(ac, np.array([[1.0, 2], [3, 4], [5, 6]]), [0, 7, 2**33])
    same(tall[[2**33, 1, 7]], np.array([[5.0, 6], [0, 0], [3, 4]]))
    same(tall[:, [1]][tall[:, 0] > 2], np.array([[4.0], [6]]))


def test_keys_follow_the_rows_unless_one_repeats(ac):
    a, keys = np.arange(20.0).reshape(10, 2), np.array([f"row {i}" for i in range(10)])
    x = keyed(ac, a, keys)
    assert list(x[x[:, 0] > 11].keys) == list(keys[6:])
    assert list(x[[3, -1, 0], 1].keys) == list(keys[[3, -1, 0]])
    assert x[[3, 3]].keys is None
    assert x[x > 3].keys is None
    labels = x[:, 0].astype(xp.int64) % 3
    order = xp.argsort(ac.send(-a), axis=1)
    for kept in [x[:, [1]], xp.eye(3)[labels], xp.take_along_axis(x, order, axis=1)]:
        assert list(kept.keys) == list(keys)
    x[[1, 2]] = [[0], [1]]
    assert list(x.keys) == list(keys)


def test_rows_of_separate_sends_from_spark_are_never_paired(ac):
    a = np.arange(12.0).reshape(6, 2)
    x, same_send, y = (from_spark(ac, a, send) for send in "xxy")
    same(x[same_send[:, 0] > 5], a[3:])
    same(x.T[y[0] > 0], a.T[1:])
    same(x[xp.argsort(-same_send[:, 0])[:4]] - x[[5, 4, 3, 2]], np.zeros((4, 2)))
    same(x[[5, 0]][(y[:, 0] > 5) * 1] - y, a[[5, 5, 5, 0, 0, 0]] - a)
    same(xp.unique(x, axis=0) - xp.unique(y, axis=0), a - a)
    same(wide := xp.hstack([keyed(ac, a, list("abcdef")), x]), np.hstack([a, a]))
    assert list(wide.keys) == list("abcdef")
    sparse = ac.send(scipy.sparse.csr_array(a))
    for pairing in [
        lambda: x[y[:, 0] > 5],
        lambda: x[xp.argsort(y[:, 0])[::-1][:3]],
        lambda: xp.take(x, xp.nonzero(y[:, 0])[0], axis=0),
        lambda: x[[4, 1]].T @ y[[4, 1]],
        lambda: xp.repeat(x, 2, axis=0).T @ xp.repeat(y, 2, axis=0),
        lambda: x.copy().__setitem__([4, 1], y[[4, 1]]),
        lambda: (a + x).T @ y,
        lambda: (sparse * x).T @ y,
        lambda: wide.T @ y,
        lambda: xp.hstack([sparse, x]).T @ y,
        lambda: xp.column_stack([np.ones(6), x[:, 0]]).T @ y,
        lambda: xp.vstack([a, x]).T @ xp.vstack([a, y]),
        lambda: x[x[:, 0] > 5].T @ y[y[:, 0] > 5],
        lambda: x.__setitem__((slice(None), [0, 1]), y),
        lambda: x.__setitem__(x[:, 0] > 5, y[y[:, 0] > 5]),
        lambda: xp.take_along_axis(x, xp.argsort(y, axis=1), axis=1),
        lambda: xp.hstack([np.ones((6, 3)), x, y]),
        lambda: xp.stack([x[:, 0], y[:, 0]]),
        lambda: xp.vstack([x, x]).T @ xp.vstack([y, y]),
        lambda: x.astype(xp.int64).T @ y.astype(xp.int64),
    ]:
        with pytest.raises(InputError, match="line up"):
            pairing()


def test_a_bad_index_raises_on_its_line_and_changes_nothing(ac):
    x = xp.zeros((4, 3))
    for key, message in [
        ([0, 4], "index 4 is out of bounds for axis 0 with size 4"),
        ((..., xp.arange(3) - 4), "index -4 is out of bounds for axis 1 with size 3"),
        (([0], [3]), "index 3 is out of bounds for axis 1"),
        (np.array([2**64 - 1], np.uint64), "out of bounds"),
        (xp.zeros(3) > 0, r"a mask of shape \(3,\) does not match"),
        (([0, 1], [0, 1, 2]), "do not broadcast"),
        (([0], [0], [0]), "too many indices"),
        ([0.5], "not an array of float64"),
        (xp.zeros(2), "not an array of float64"),
    ]:
        for use in [lambda key: x[key], lambda key: x.__setitem__(key, 1)]:
            with pytest.raises(IndexError, match=message) as raised:
                use(key)
            assert isinstance(raised.value, InputError)
    with pytest.raises(InputError, match="cannot broadcast"):
        x[[0, 1]] = np.ones((3, 3))
    same(x, np.zeros((4, 3)))
