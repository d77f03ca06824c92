"""Sparse storage and reshaping, through the plugin in `plugin/` and the routines of `linalg`."""

import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import alchemist
from harness import BUILT, memory_used, wait_until


class Tools:
    def __init__(self, ac):
        self.ac, self.linalg = ac, ac.library("linalg")
        self.probe = ac.register_library("probe", BUILT / "libsdk_probe.so")

    def sparse(self, matrix):
        """Sends the entries of a SciPy matrix, repeats included."""
        coo = scipy.sparse.coo_array(matrix)
        rows, columns = (axis.astype(np.int64) for axis in coo.coords)
        return self.linalg.from_entries(rows, columns, coo.data, list(coo.shape))

    def dense(self, a):
        return self.linalg.with_storage(a, False).to_numpy()

    def check(self, a, expected):
        """Fails unless `a` has just the entries of `expected`, in order. Gives a rank's most."""
        expected = scipy.sparse.csr_array(expected).sorted_indices().tocoo()
        listed, entries, most = self.probe.listed(a)
        assert (a.shape, entries) == (expected.shape, expected.nnz)
        assert_array_equal(listed, np.column_stack([*expected.coords, expected.data]))
        return most


@pytest.fixture
def tools(ac):
    return Tools(ac)


def scattered(shape, count, seed=0):
    """Whole numbers at random places, some of them repeated."""
    random = np.random.default_rng(seed)
    places = [random.integers(max(length, 1), size=count) for length in shape]
    return scipy.sparse.coo_array((random.integers(1, 9, count).astype(float), places), shape)


@pytest.mark.parametrize(("shape", "count"), [((23, 9), 60), ((2, 1), 1), ((0, 3), 0), ((3, 0), 0)])
def test_every_layout_and_storage_is_reached_from_either_storage(tools, shape, count):
    a = scattered(shape, count).astype(np.float32)
    sources = [tools.sparse(a), tools.ac.send(a.toarray())]
    layouts = ["rows", "blocks", "replicated", "cyclic"]
    both = [False, True]
    for source, layout, transpose, sparse in itertools.product(sources, layouts, both, both):
        if not (sparse and layout == "cyclic"):
            twice = tools.probe.twice(source, layout, transpose, sparse)
            assert_array_equal(tools.dense(twice), 2 * (a.T if transpose else a).toarray())
    tools.check(sources[0], a)
    with pytest.raises(alchemist.LibraryError, match="cannot be block-cyclic"):
        tools.probe.twice(sources[0], "cyclic", False, True)


def test_a_sparse_copy_takes_the_rows_and_keys_of_another_array(tools):
    a = scattered((12, 5), 30)
    like = tools.ac.send(pd.DataFrame({"x": np.ones(12), "k": list("abcdefghijkl")}), id="k")
    twice = tools.probe.twice(tools.sparse(a), "rows", False, True, like)
    tools.check(twice, 2 * a)
    assert list(twice.keys) == list(like.keys)
    assert_array_equal(tools.dense(tools.probe.twice(twice, "rows", False, True)), 4 * a.toarray())
    tools.check(twice, 2 * a)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.bool_])
def test_each_type_adds_repeats_and_drops_zeros_as_scipy_does(tools, dtype):
    a = scattered((7, 4), 40)
    a = scipy.sparse.coo_array((a.data.astype(dtype), a.coords), a.shape)
    for sparse in [tools.sparse(a), tools.linalg.with_storage(a.toarray(), True)]:
        assert sparse.dtype == dtype
        tools.check(sparse, a)


def test_negative_zero_is_dropped_and_nan_is_kept(tools):
    a = np.array([[-0.0, np.nan], [np.inf, 0]])
    tools.check(tools.linalg.with_storage(a, True), a)


@pytest.mark.parametrize("columns", [9, 2**31, 2**31 + 1, 2**40])
def test_unsorted_rows_and_entries_make_the_same_matrix_at_any_width(tools, columns):
    a = scattered((11, columns), 30)
    a.coords[1][:] = np.where(a.coords[0] < 5, a.coords[1] % 4, columns - 1 - a.coords[1] % 4)
    sent = tools.sparse(a)
    for built in tools.probe.rebuilt(sent, columns):
        tools.check(built, a)
    with pytest.raises(alchemist.InputError, match=f"column {columns - 1}, but the array has"):
        tools.probe.rebuilt(sent, columns - 1)


def test_ranks_are_balanced_by_entries_and_memory_follows_them(server):
    a = scattered((600, 100_000), 500_000)
    a.coords[0][:] = a.coords[0] ** 3 // 600**2
    with server.connect(workers=3) as ac:
        tools = Tools(ac)
        before = memory_used(ac)
        sent = tools.sparse(a)
        wait_until(lambda: memory_used(ac) - before < 13 * a.nnz)
        turned = tools.probe.twice(sent, "rows", True, True)
        back = tools.probe.twice(turned, "rows", True, True)
        appended = tools.probe.rebuilt(sent, a.shape[1]).by_rows
        for array, expected in [(sent, a), (turned, 2 * a.T), (back, 4 * a), (appended, a)]:
            assert tools.check(array, expected) < 1.1 * a.nnz / 3


def test_a_dense_routine_gets_a_copy_only_if_it_fits(tools):
    a = scattered((6, 4), 10)
    assert_array_equal(tools.probe.rekey(tools.sparse(a).T).array, a.T.toarray())
    huge = tools.sparse(scattered((1000, 2**40), 10))
    with pytest.raises(alchemist.OutOfMemoryError, match=r"no sparse form for 'a'.*--memory"):
        tools.probe.rekey(huge)
    with pytest.raises(alchemist.OutOfMemoryError, match="--memory"):
        tools.probe.twice(huge, "rows", True, True)
    assert tools.probe.listed(huge).entries == 10


@pytest.mark.parametrize(
    ("rows", "columns", "shape", "message"),
    [
        ([0, 3], [0, 1], [3, 3], "row 3, column 1 lies outside the 3 × 3"),
        ([0, 1], [0, -1], [3, 3], "row 1, column -1 lies outside"),
        ([0, 1], [0], [3, 3], "1 rows cannot be laid out as 2"),
        ([[0], [1]], [0, 1], [3, 3], "must be vectors"),
        ([0.5, 1], [0, 1], [3, 3], "must hold int64"),
        ([0, 1], [0, 1], [3, -3], "neither negative"),
    ],
)
def test_entries_that_make_no_matrix_are_refused(server, rows, columns, shape, message):
    with server.connect(workers=2) as ac, pytest.raises(alchemist.InputError, match=message):
        ac.library("linalg").from_entries(np.array(rows), np.array(columns), np.ones(2), shape)


def test_reshape_agrees_with_numpy_in_either_storage(tools):
    cases = [
        ((6, 4, 5), [(6, -1), (24, 5), (-1,), (5, 24), (2, 3, 20), (1, 120), (40, 3)]),
        ((1,), [(), (1, 1, 1)]),
        ((0, 4), [(4, 0), (0, 7), (-1, 2)]),
        ((700, 600), [(600, 700)]),
    ]
    for (old, shapes), dtype in itertools.product(cases, [np.float64, np.bool_]):
        a = (np.arange(np.prod(old)) % 7).reshape(old).astype(dtype)
        sent = tools.ac.send(a)
        for source, new in itertools.product([sent, tools.linalg.with_storage(sent, True)], shapes):
            reshaped = tools.dense(tools.probe.reshape(source, list(a.reshape(new).shape)))
            assert_array_equal(reshaped, a.reshape(new), strict=True)
    for new in [[5], [0, 6], [4, 2]]:
        with pytest.raises(alchemist.InputError, match="has 6 elements"):
            tools.probe.reshape(np.ones((2, 3)), new)


def test_reshaping_the_trailing_axes_shares_memory_and_keys(tools):
    a = tools.ac.send(pd.DataFrame(np.ones((500, 60))).assign(key=range(7, 507)), id="key")
    before = memory_used(tools.ac)
    cube = tools.probe.reshape(a, [500, 6, 10])
    assert memory_used(tools.ac) <= before
    assert list(cube.keys) == list(a.keys)
    assert tools.probe.reshape(a, [1000, 30]).keys is None
