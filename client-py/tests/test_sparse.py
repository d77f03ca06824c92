"""Sparse arrays to the server and back."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from alchemist import InputError, OutOfMemoryError, linalg
from harness import memory_used


def scattered(shape, density=0.2):
    random = np.random.default_rng(0)
    return random.integers(1, 100, shape) * (random.random(shape) < density)


def assert_holds(A, dense):
    assert (A.is_sparse, A.shape, A.dtype) == (True, dense.shape, dense.dtype)
    assert_array_equal(A.to_numpy(), dense, strict=True)
    assert_array_equal(A.to_scipy().toarray(), dense, strict=True)
    assert_array_equal(A.T.to_scipy().toarray(), dense.T, strict=True)


def test_every_format_type_and_shape_comes_back(ac):
    x = scattered((12, 9)).astype(float)
    for name in ("csr", "csc", "coo", "bsr", "dia", "dok", "lil"):
        for kind in ("array", "matrix"):
            assert_holds(ac.send(getattr(sp, f"{name}_{kind}")(x)), x)
    for given, stored in [("f4", "f4"), ("i1", "i8"), ("u8", "i8"), ("?", "?")]:
        assert_holds(ac.send(sp.csr_array(x.astype(given))), x.astype(stored))
    for shape in [(0, 3), (3, 0), (1, 1), (2, 5), (7,), (4, 3, 2)]:
        for density in (0, 0.5):
            x = scattered(shape, density)
            assert_holds(ac.send(sp.coo_array(x)), x)
            assert_holds(ac.send(x, sparse=True), x)


def test_repeated_entries_add_up_and_the_original_is_untouched(pair):
    values, columns = np.int8([100, 5, 100, 7]), np.array([2, 0, 2, 1])
    for given in (
        sp.coo_array((values, ([0, 0, 0, 1], columns)), (2, 3)),
        sp.csr_array((values, columns, [0, 3, 4]), (2, 3)),
        sp.csc_array((values, [1, 0, 0, 0], [0, 0, 1, 4]), (2, 3)),
    ):
        expected = [[0, 0, 112], [0, 100, 0]] if given.format == "csc" else [[5, 0, 200], [0, 7, 0]]
        back = pair.send(given).to_scipy()
        assert (back.toarray().tolist(), back.has_canonical_format) == (expected, True)
        assert given.data.tolist() == [100, 5, 100, 7]


def test_memory_follows_the_entries_and_is_shared_by_them(ac):
    # A tenth of the rows have nearly all the entries, which take several blocks.
    counts = np.r_[np.full(1000, 900), np.tile([0, 2], 4500)]
    random, entries = np.random.default_rng(0), counts.sum()
    columns = np.concatenate([np.arange(count) * 1000 for count in counts])
    x = sp.csr_array((random.random(entries), columns, np.r_[0, counts.cumsum()]), (10**4, 10**6))
    idle = [worker["memory_used"] for worker in ac.status()["workers"]]
    A = ac.send(x)
    used = np.subtract([worker["memory_used"] for worker in ac.status()["workers"]], idle)
    assert used.max() < 1.15 * (12 * entries + 8 * len(counts)) / ac._session.workers
    assert (A.to_scipy() != x).nnz == 0
    assert [record.method for record in ac.profile()] == ["sparse rows"] * 2


def test_columns_beyond_32_bits_are_kept_and_a_dense_copy_is_refused(pair):
    for columns in (2**31, 2**31 + 1, 2**40):
        x = sp.coo_array(([1.0, 2.0], ([0, 2], [columns - 1, 5])), (3, columns))
        A = pair.send(x)
        assert A.to_scipy().indices.tolist() == [columns - 1, 5]
    before = memory_used(pair)
    for make_dense in (A.to_numpy, lambda: pair.send(A, sparse=False), lambda: linalg.qr(A)):
        with pytest.raises(OutOfMemoryError):
            make_dense()
    assert memory_used(pair) <= before


def test_storage_can_be_forced_and_keeps_the_keys(ac):
    x = scattered((9, 4)).astype(float)
    x[1, 1] = np.nan
    frame = pd.DataFrame(x, pd.Index(list("abcdefghi"), name="k"))
    A = ac.send(frame, id="k", sparse=True, nulls="nan")
    assert_holds(A, x)
    assert f"entries={np.count_nonzero(x)}" in repr(A)
    pd.testing.assert_frame_equal(A.to_pandas(), frame)
    for dense in (ac.send(A, sparse=False), ac.send(sp.csc_array(x), sparse=False)):
        assert not dense.is_sparse
        assert_array_equal(dense.to_scipy().toarray(), x)
        assert_holds(ac.send(dense, sparse=True), x)


def test_routines_take_sparse_arguments(ac):
    x = scattered((30, 6), 0.5)
    assert_allclose(linalg.svdvals(sp.coo_array(x)), np.linalg.svdvals(x), rtol=1e-12)
    assert_allclose(ac.send(sp.csr_array(x)).T @ x, x.T @ x)


def test_a_damaged_matrix_is_refused(pair):
    for kind in (sp.csr_array, sp.csc_array):
        for part, value in [("indices", 3), ("indices", -1), ("indptr", 9)]:
            x = kind(np.eye(3))
            getattr(x, part)[1] = value
            with pytest.raises(InputError, match="sparse matrix is damaged"):
                pair.send(x)


@pytest.mark.parametrize("sparse", [False, True])
def test_reshape_follows_numpy(ac, sparse):
    x = scattered((6, 4, 5))
    A = ac.send(x, sparse=sparse)
    for shape in [(6, -1), ((-1, 5),), (120,), ([2, 3, 20],), (np.array([24, 5]),)]:
        assert A.reshape(*shape).is_sparse == sparse
        assert_array_equal(A.reshape(*shape).to_numpy(), x.reshape(*shape), strict=True)
    assert_array_equal(A.reshape(6, 20).T.reshape(-1), x.reshape(6, 20).T.reshape(-1))
    for shape in [(7, -1), (-1, -1), (2.0, 60)]:
        with pytest.raises(InputError, match="shape"):
            A.reshape(shape)


def test_the_transpose_of_a_very_wide_matrix_takes_no_memory_for_its_empty_rows(pair):
    wide = sp.csr_array(([1.5], [2**33 - 1], [0, 1]), (1, 2**33))
    tall = pair.send(wide).T.to_scipy()
    assert (tall.shape, tall[2**33 - 1, 0]) == ((2**33, 1), 1.5)
