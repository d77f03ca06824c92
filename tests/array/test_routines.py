"""The routines that run at once, wherever the rows lie and however little memory there is."""

import numpy as np
import pytest
import scipy.sparse

from alchemist import InputError
from placings import keyed, placings, same, sample


def test_routines_agree_with_numpy_wherever_the_rows_lie(ac):
    rng, lib = np.random.default_rng(0), ac.library("array")
    a = sample(rng, 40, 6)
    rows, many = rng.integers(-40, 40, 25), rng.integers(0, 240, (400, 3))
    values, other = sample(rng, 25, 6), sample(rng, 40, 2)
    changed = a.copy()
    changed[rows] = values
    for name, x in placings(ac, a).items():
        print(name)
        same(lib.take(x, rows), a[rows])
        same(lib.take(x, rows.reshape(5, 5)), a[rows.reshape(5, 5)])
        same(lib.take(x, many[:3, :0]), a[many[:3, :0]])
        same(lib.take(x, many, axes=2), a.ravel()[many])
        same(lib.take(x, many[:9], axes=2), a.ravel()[many[:9]])
        same(lib.take(x, [5, 0, -1, 0], axis=1), a[:, [5, 0, -1, 0]])
        same(lib.put(x, rows, values), changed)
        same(lib.join([x, values, x]), np.vstack([a, values, a]))
        same(lib.join([other, x], axis=1), np.hstack([other, a]))
        same(lib.join([x, x], axis=1), np.hstack([a, a]))
        same(lib.sort(x), np.sort(a))
        same(lib.sort(x, indices=True), np.argsort(a, stable=True))
        same(lib.search([-1.0, 0, 0, 2], x), np.searchsorted([-1, 0, 0, 2], a))
        for axis in (0, 1):
            same(lib.scan(x, axis=axis), a.cumsum(axis))
            same(lib.scan(x, axis=axis, product=True), a.cumprod(axis))


def test_long_vectors_are_sorted_and_searched_across_the_workers(ac):
    rng, lib = np.random.default_rng(1), ac.library("array")
    specials = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 5e-324]
    extremes = [-(2**63), 2**63 - 1, 0, -1]
    for x in [
        rng.permutation(np.r_[rng.normal(size=3000), np.repeat(specials, 300)]),
        rng.choice([*specials, 1, 2], 500).astype(np.float32),
        rng.choice(extremes, 500),
        rng.random(500) < 0.3,
        np.ones(1),
        np.ones(0),
    ]:
        sent, ascending = ac.send(x), np.sort(x)
        reverse = -x if x.dtype.kind == "f" else ~x
        same(lib.sort(sent), ascending)
        same(lib.sort(sent, indices=True), np.argsort(x, stable=True))
        same(lib.sort(sent, descending=True), x[np.argsort(reverse, stable=True)])
        same(lib.sort(sent, descending=True, indices=True), np.argsort(reverse, stable=True))
        same(lib.nonzero(x > 0), np.flatnonzero(x > 0))
        for side in ("left", "right"):
            found = lib.search(ascending, x[:90], right=side == "right")
            same(found, np.searchsorted(ascending, x[:90], side))


def test_last_value_wins_over_several_rounds(server):
    places = np.random.default_rng(4).integers(0, 90_000, 400_000)
    expected = np.zeros(90_000, int)
    expected[places] = np.arange(len(places))
    with server.connect(workers=2) as ac:
        same(ac.library("array").put(expected * 0, places, np.arange(len(places))), expected)


def test_equal_values_are_shared_out_evenly(server):
    with server.connect(workers=4) as ac:
        sent = ac.send(np.ones(40_000))
        before = np.array([worker["memory_used"] for worker in ac.status()["workers"]])
        result = ac.library("array").sort(sent)
        grown = [worker["memory_used"] for worker in ac.status()["workers"]] - before
        assert grown.max() < 0.3 * 8 * len(result)


def test_products_and_sums_that_overflow_on_one_worker_are_numpys(ac):
    lib = ac.library("array")
    factors = np.r_[np.zeros(10), np.full(30, 1e200)]
    same(lib.scan(factors, product=True), factors.cumprod())
    terms = np.r_[-1e308, np.zeros(12), 1e308, 1e308, np.zeros(25)]
    same(lib.scan(terms), terms.cumsum())


def test_keys_of_either_type_follow_the_rows(ac):
    lib, a = ac.library("array"), np.arange(24.0).reshape(12, 2)
    for keys in [np.arange(12) * -(2**40), np.array(["", *("é" * i + "x" for i in range(11))])]:
        x, y, rows = keyed(ac, a[:7], keys[:7]), keyed(ac, a[7:], keys[7:]), np.array([11, 0, -4])
        found = lib.with_keys_of(lib.take(lib.join([x, y]), rows), [x, y], rows)
        assert list(found.keys) == list(keys[rows])
        same(found, a[rows])


def test_stacks_of_matrices_are_multiplied(ac):
    rng, lib = np.random.default_rng(2), ac.library("array")
    a, b = sample(rng, 5, 2, 3, 4), sample(rng, 5, 2, 4, 1)
    for x, y in [(a, b), (a, b[0, 0] + 1), (a[0, 0] + 1, b), (a[..., :0], b[..., :0, :])]:
        same(lib.matmul_stacks(x, y), x @ y)


def test_bad_arguments_are_refused(ac):
    lib, x = ac.library("array"), ac.send(np.ones((4, 3)))
    for call, message in [
        (lambda: lib.take(x, [4]), "index 4 is out of bounds"),
        (lambda: lib.take(x, [-4], axis=1), "index -4 is out of bounds"),
        (lambda: lib.take(x, [0], axis=1, axes=2), "axes must be from 1 to 1"),
        (lambda: lib.put(x, [0], np.ones((2, 3))), "must have the shape"),
        (lambda: lib.put(x, [0], np.ones((1, 3), int)), "cast them"),
        (lambda: lib.join([x, np.ones((4, 2))]), "cannot join"),
        (lambda: lib.join([]), "join needs arrays"),
        (lambda: lib.sort(np.float64(1)), "at least one dimension"),
        (lambda: lib.search(x, x), "must be a vector"),
        (lambda: lib.with_keys_of(x, [x]), "needs keys"),
        (lambda: lib.matmul_stacks(np.ones((2, 3, 4)), np.ones((3, 4, 2))), "cannot multiply"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_arrays_beyond_the_budget_go_through_in_rounds_and_passes(start_server, tmp_path):
    budget = 2 << 20
    server = start_server(2, "--threads=2", "--memory", budget, "--state-dir", tmp_path)
    rng = np.random.default_rng(3)
    x = rng.integers(0, 50_000, 3 * budget // 8).astype(float)
    mask = x > 9
    picks = rng.integers(0, len(x), 50_000)
    changed = x.copy()
    changed[picks % 30_000 * 26] = picks
    with server.connect() as ac:
        lib = ac.library("array")
        sent = lib.join([ac.send(part) for part in np.split(x, 12)])
        ascending = lib.sort(sent)
        same(ascending, np.sort(x))
        same(lib.search(ascending, x[:20_000]), np.searchsorted(np.sort(x), x[:20_000]))
        same(lib.take(sent, picks), x[picks])
        same(lib.put(sent, picks % 30_000 * 26, picks.astype(float)), changed)
        same(lib.scan(sent), x.cumsum())
        rows = scipy.sparse.random_array((3000, 500), density=0.02, format="csr", rng=rng)
        taken = lib.take(rows, picks[:20_000] % 3000).to_scipy()
        assert (taken != rows[picks[:20_000] % 3000]).nnz == 0
        same(lib.nonzero(mask), np.flatnonzero(mask))
        same(lib.join([sent, sent]), np.r_[x, x])
