"""Products, sums and norms of sparse matrices."""

import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from alchemist import InputError, OutOfMemoryError, linalg
from linalg.checks import check_product, normal, send_at
from linalg.sparse_checks import method_of, scattered, send_sparse_at
from linalg.sweep import SMALL_MEMORY

WORKERS = pytest.mark.parametrize("workers", [1, 2, 3, 4])


def forms(ac, a):
    """The matrix in each storage, as it is and as a transpose."""
    return [ac.send(a), ac.send(a.T).T, ac.send(a.toarray()), ac.send(a.T.toarray()).T]


def check_same(found, expected):
    assert found.is_sparse
    assert found.shape == expected.shape
    assert abs(found.to_scipy() - expected).max() <= 1e-13 * abs(expected).max()


@WORKERS
def test_products_in_every_storage_and_orientation(server, workers):
    dtype = [np.float64, np.float32][workers == 2]
    shapes = [(37, 23, 15)] + [(1, 9, 2), (5, 0, 3), (0, 4, 3)] * (workers == 2)
    with server.connect(workers=workers) as ac:
        for m, k, n in shapes:
            a, b = scattered(m, k, m * k // 6, dtype), scattered(k, n, k * n // 4, dtype)
            for left, right in itertools.product(forms(ac, a), forms(ac, b)):
                c = left @ right
                assert c.is_sparse == (left.is_sparse and right.is_sparse)
                check_product(c, a.toarray(), b.toarray())


def test_products_with_vectors_and_other_types(server):
    a, x, y = scattered(30, 20, 90, np.int64), normal(20), normal(30)
    flags = scattered(20, 7, 30, np.bool_)
    with server.connect(workers=2) as ac:
        sent = ac.send(a)
        for found, expected in [
            (sent @ x, a @ x),
            (sent.T @ y, a.T @ y),
            (ac.send(y) @ sent, y @ a),
            (sent @ ac.send(x, sparse=True), a @ x),
            (ac.send(x, sparse=True) @ ac.send(x, sparse=True), x @ x),
            (sent @ ac.send(flags), (a @ flags).toarray()),
        ]:
            assert found.shape == expected.shape
            assert np.allclose(np.asarray(found), expected, rtol=1e-13)
        x[3] = np.nan
        assert np.array_equal(np.isnan(np.asarray(sent @ x)), np.isnan(a @ x))


def test_absent_and_interleaved_rows(server):
    a, places = scattered(12, 9, 40), np.r_[0:6, 8:20:2]
    whole = np.zeros((21, 9))
    whole[places] = a.toarray()
    other = scattered(21, 9, 50)
    with server.connect(workers=3) as ac:
        gaps = [send_sparse_at(ac, a, places, 21), send_at(ac, a.toarray(), places, 21)]
        sent = [*gaps, ac.send(other), ac.send(other.toarray())]
        pairs = zip(sent, [whole, whole, other.toarray(), other.toarray()], strict=True)
        for (left, x), (right, y) in itertools.product(pairs, repeat=2):
            if left.is_sparse or right.is_sparse:
                check_product(left.T @ right, x.T, y)
                check_product(left @ right.T, x, y.T)
                difference = (left - right).execute()
                assert difference.is_sparse == (left.is_sparse and right.is_sparse)
                np.testing.assert_array_equal(difference, x - y)
        far = send_sparse_at(ac, a, 2**33 * np.arange(12))
        check_same(far.T @ far, a.T @ a)
        assert np.isclose(linalg.norm(far @ far.T), np.linalg.norm((a @ a.T).data))


def test_keys_follow_the_rows(server):
    a, names = scattered(40, 30, 200), [f"row {i}" for i in range(40)]
    with server.connect(workers=2) as ac:
        frame = pd.DataFrame(a.toarray()).rename(columns=str).assign(name=names)
        sent = ac.send(frame, id="name", sparse=True)
        for result in (
            sent @ normal(30, 2),
            sent @ ac.send(a.T),
            sent + sent,
            linalg.svd(sent, k=2, method="lanczos")[0],
        ):
            assert list(result.keys) == names


def test_memory_follows_the_entries(traced):
    ac, _ = traced(2, SMALL_MEMORY)
    a, b = scattered(30_000, 30_000, 2000), scattered(30_000, 2**40, 100_000)
    left, right = ac.send(a), ac.send(b)
    used, compact = np.unique(b.indices, return_inverse=True)
    c = a @ scipy.sparse.csr_array((b.data, compact, b.indptr))
    found = (left @ right).to_scipy()
    c.sort_indices()
    assert np.array_equal(found.indices, used[c.indices])
    assert np.allclose(found.data, c.data, rtol=1e-13)
    assert np.isclose(linalg.norm(right), np.linalg.norm(b.data))
    right.free()
    check_same(left.T @ left, a.T @ a)
    check_same(left + 2 * left.T, a + 2 * a.T)
    x = normal(30_000, 5)
    assert np.allclose(np.asarray(left @ x), a @ x)
    assert np.allclose(np.asarray(left.T @ x), a.T @ x)
    assert np.allclose(np.asarray(ac.send(x[:, :2].T) @ left), x[:, :2].T @ a)
    with pytest.raises(OutOfMemoryError, match="no sparse form"):
        linalg.norm(left, "nuc")


def test_a_dense_matrix_by_a_sparse_one_that_is_too_large_to_copy(traced):
    ac, _ = traced(2, SMALL_MEMORY)
    a, b = normal(2, 50), scattered(50, 100_000, 3000)
    left = send_at(ac, a, [0, 2], 3)
    for right in ac.send(b), ac.send(b.T).T:
        assert np.allclose(np.asarray(left @ right)[::2], a @ b)


def test_threads_share_the_rows(traced):
    ac, _ = traced(1, "--threads=3")
    a, x = scattered(9000, 300, 90_000, decay=2), normal(300, 3)
    sent = ac.send(a)
    assert np.allclose(np.asarray(sent @ x), a @ x, rtol=1e-12)
    assert np.allclose(np.asarray(sent.T @ (a @ x)), a.T @ (a @ x), rtol=1e-12)
    check_same(sent.T @ sent, a.T @ a)
    assert "reduction" in method_of(ac, "matmul")
    b = scattered(300, 5000, 1200)
    check_same(sent @ ac.send(b), a @ b)
    largest = np.linalg.eigvalsh((a.T @ a).toarray())[-1]
    assert np.isclose(linalg.norm(sent, 2) ** 2, largest, rtol=1e-13)


@pytest.mark.parametrize(("workers", "scale"), [(1, 1e200), (2, 1e-200), (3, 1)])
def test_norms(server, workers, scale):
    a = scattered(14, 9, 40).tolil()
    a[3], a[:, 2] = 1.5, -2
    dense = a.toarray()
    with server.connect(workers=workers) as ac, np.errstate(divide="ignore"):
        sent = ac.send(a * scale)
        for order in None, "nuc", 1, -1, 2, -2, np.inf, -np.inf:
            assert np.isclose(linalg.norm(sent, order) / scale, np.linalg.norm(dense, order))
        for order, axis in itertools.product([2, 3, -1, np.inf, -np.inf], [0, 1]):
            found = np.asarray(linalg.norm(sent.T, order, axis)) / scale
            assert np.allclose(found, np.linalg.norm(dense.T, order, axis))
        found = np.asarray(linalg.norm(sent.reshape(7, 2, 9), axis=1)) / scale
        assert np.allclose(found, np.linalg.norm(dense.reshape(7, 2, 9), axis=1))
        assert linalg.norm(ac.send(scattered(5, 4, 0))) == 0
        a[7, 2] = np.nan
        assert np.isnan(linalg.norm(ac.send(a)))
        with pytest.raises(InputError, match="NaN at row 7, column 2"):
            linalg.norm(ac.send(a), 2)
