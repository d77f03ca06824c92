"""NumPy's forms of the functions that run at once. `test_standard.py` has the standard's."""

import warnings

import numpy as np
import pytest
import scipy.sparse

import alchemist.array as xp
from alchemist import Array, InputError
from placings import keyed, same, sample

# Each is evaluated on NumPy's arrays and, through its dispatch, on ours.
EXPRESSIONS = """
np.take(t, [[1, -1], [0, 7]])
np.take(a, [9, -9], axis=1, mode="wrap")
np.take(a, [9, -9], axis=0, mode="clip")
np.take(a, 2, axis=1)
np.take_along_axis(a, np.array([0, 5, 5]), None)
np.take_along_axis(a, np.array([[1], [0]]), 0)
np.compress(v > 0, a, axis=0)
np.argwhere(t)
np.where(a > 0)
np.concatenate([a, i, a > 0], axis=1)
np.vstack([a, a[0]])
np.hstack([v, 1, v])
np.column_stack([v, a])
np.append(a, v)
np.roll(t, (1, 2, 3), (0, 2, 0))
np.repeat(a, 2)
np.tile(v, (2, 2))
np.pad(a, ((1, 2), (0, 1)), constant_values=7)
[np.pad(i, (11, 2), mode) for mode in ("edge", "wrap", "reflect", "symmetric")]
[np.diagonal(t, k, 2, 0) for k in (-9, -1, 0, 2)]
np.trace(i, 1)
[np.diag(x, k) for x in (a, v, v > 0) for k in (0, -2, 1)]
np.sort(n, axis=None)
np.sort(n, axis=0)
np.argsort(t, axis=1, kind="stable")
np.searchsorted(np.sort(v), 0.5)
np.isin(i, [1, -2.0], invert=True)
np.isin(n, [])
np.unique(n, return_index=True, return_inverse=True, return_counts=True)
np.unique(n, equal_nan=False)
np.unique(i[:, :2] % 2, axis=0, return_index=True, return_inverse=True, return_counts=True)
np.unique(t > 0, axis=2)
np.bincount(abs(i[:, 0]), minlength=3)
[np.median(x, axis) for x in (i, n, t) for axis in (None, 0, -1, (1, 0))]
np.median(t.astype("f4"), (0, 2), keepdims=True)
[np.quantile(a.astype("f4"), q, axis=0) for q in (0.25, [0.25])]
np.nanmedian(n, axis=0)
[np.quantile(a, [0, 0.3, 1], axis=1, method=m) for m in ("linear", "midpoint", "nearest")]
[np.percentile(i, 40, method=m) for m in ("lower", "higher")]
np.nanpercentile(n, [[10, 95]], axis=1, keepdims=True)
[np.cumsum(t), np.cumsum(a > 0, axis=0), np.cumprod(i * 2**30, axis=1), a.cumsum(0, "f4")]
[np.nancumsum(n, axis=0), np.nancumprod(n)]
[np.diff(a > 0, axis=0), np.diff(v, 2, prepend=0)]
[np.dot(x, y) for x, y in [(a, 2), (v, v), (v, a), (t, t[0, 0]), (t, np.swapaxes(t, 1, 2))]]
[np.inner(a, a), np.outer(a, v), np.vecdot(a, i, axis=0), np.vecdot(a > 0, a < 2)]
[(a > 0) @ (a < 0).T, i.T @ i, i @ a.T, (a > 0).T @ a.astype("f4"), t[0, :, 0] @ t]
[np.linalg.norm(a, o, axis=1) for o in (None, 0, 1, 3, np.inf)]
[np.linalg.norm(t, o, (2, 0), keepdims=True) for o in (None, 1, -np.inf, "nuc")]
[np.linalg.norm(t), np.linalg.norm(i, 2), np.linalg.matrix_power(i[:4], 3)]
""".strip().splitlines()


@pytest.fixture
def ac(server):
    """`test_routines.py` has the other numbers of workers."""
    with server.connect(workers=2) as context:
        yield context


def assert_agree(found, expected):
    if isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_agree(*pair)
    else:
        assert isinstance(found, Array)
        np.testing.assert_allclose(found.to_numpy(), expected, 1e-14, strict=True)


def test_numpys_functions_stay_on_the_server_and_agree(ac, subtests):
    rng = np.random.default_rng(0)
    local = {"a": sample(rng, 9, 4), "v": sample(rng, 9), "t": sample(rng, 5, 3, 4)}
    local["i"] = sample(rng, 9, 4).astype(int)
    local["n"] = np.where(rng.random((9, 4)) < 0.2, np.nan, local["a"])
    sent = {name: ac.send(value) for name, value in local.items()}
    for expression in EXPRESSIONS:
        with warnings.catch_warnings(action="ignore"):
            expected = eval(expression, {"np": np, **local})
        with subtests.test(expression):
            assert_agree(eval(expression, {"np": np, **sent}), expected)


def test_integer_products_are_exact_and_wrap_round(ac):
    rng = np.random.default_rng(1)
    for left, right in [(10, 10), (24, 24), (30, 30), (5, 63), (63, 63)]:
        a, b = (
            rng.integers(-(2**left), 2**left, (7, 40)),
            rng.integers(-(2**right), 2**right, (40, 3)),
        )
        a[0, 0], b[0, 0] = -(2**left), -(2**right)
        same(ac.send(a) @ b, a @ b)
    same(ac.send(a[0]) @ b[:, 0], np.asarray(a[0] @ b[:, 0]))
    same(ac.send(a.reshape(7, 2, 20)) @ b[:20], a.reshape(7, 2, 20) @ b[:20])
    sparse = ac.send(scipy.sparse.csr_array(np.triu(a[:, :7])))
    same(square := sparse @ sparse, np.triu(a[:, :7]) @ np.triu(a[:, :7]))
    assert square.is_sparse


def test_cumulative_sums_are_accurate_in_float32(ac):
    sums = xp.cumulative_sum(xp.full(200_000, 0.1, dtype=xp.float32)).to_numpy()
    exact = np.arange(1, 200_001) * float(np.float32(0.1))
    np.testing.assert_allclose(sums, exact, np.finfo(np.float32).eps)


def test_long_columns_are_each_sorted_on_all_the_workers(ac):
    a = np.random.default_rng(2).integers(0, 1000, (2**16, 2))
    same(xp.argsort(a, axis=0), np.argsort(a, axis=0, stable=True))
    assert [call.method for call in ac.profile()].count("sample sort") == 2


def test_keys_and_sparse_storage_carry_through(ac):
    a, keys = np.arange(16.0).reshape(8, 2), [f"row {i}" for i in range(8)]
    x, other = keyed(ac, a, keys), keyed(ac, a, [key.upper() for key in keys])
    for kept in [
        xp.hstack([np.ones((8, 3)), x, other]),
        xp.stack([x, x], axis=2) @ np.ones(2),
        xp.cumsum(x, axis=0),
        xp.cumulative_prod(x, axis=1, include_initial=True),
        xp.sort(x, axis=1),
        xp.median(x, axis=1),
        xp.searchsorted([1.0], x),
        xp.isin(x, [1, 2]),
        xp.unique_inverse(x).inverse_indices,
        xp.tile(x, 2),
        x.astype(xp.int64) @ np.ones(2, int),
    ]:
        assert list(kept.keys) == keys
    assert list(xp.vstack([x, other]).keys) == keys + list(other.keys)
    assert list(xp.roll(x, 1, axis=0).keys) == keys[-1:] + keys[:-1]
    for lost in [xp.vstack([x, x]), xp.vstack([x, a]), xp.sort(x, axis=0), xp.sort(x[:, 0])]:
        assert lost.keys is None
    s = ac.send(scipy.sparse.csr_array(a))
    for sparse in [xp.vstack([s, a]), xp.hstack([a, s]), xp.repeat(s, 2, 0), xp.roll(s, 1, 1)]:
        assert sparse.is_sparse


def test_mistakes_raise_at_once(ac):
    x = xp.zeros((4, 3))
    for mistake, message in [
        (lambda: xp.concat([x, x.T]), r"array 0 has the shape \(4, 3\) and array 1 has \(3, 4\)"),
        (lambda: xp.concat([]), "at least one array"),
        (lambda: xp.stack([x, x[0]]), "different shapes"),
        (lambda: xp.sort(x, axis=2), "axis 2 is out of bounds"),
        (lambda: xp.cumulative_sum(x), "needs an axis"),
        (lambda: xp.repeat(x, [1, -1, 1], axis=1), "must not be negative"),
        (lambda: xp.repeat(x, [1, 1], axis=1), "one for each of the 3"),
        (lambda: xp.searchsorted(x, 1), "only a vector"),
        (lambda: xp.quantile(x, 50), "from 0 to 1"),
        (lambda: xp.zeros((2, 3, 4)) @ x.T, "inner sizes differ"),
        (lambda: xp.tensordot(x, x, axes=1), "lengths differ"),
        (lambda: xp.linalg.inv(x), "square"),
    ]:
        with pytest.raises(InputError, match=message):
            mistake()
