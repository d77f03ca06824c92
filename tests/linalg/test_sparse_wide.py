"""Sparse matrices with far more columns than a worker could hold a vector for."""

import numpy as np
import pytest
import scipy.sparse

from alchemist import OutOfMemoryError, linalg
from linalg.checks import check_svd, normal
from linalg.sparse_checks import scattered, send_sparse_at
from linalg.sweep import SMALL_MEMORY

WIDTH = 2**33


def widened(a, width=WIDTH):
    columns = a.indices.astype(np.int64) * (width // a.shape[1])
    return scipy.sparse.csr_array((a.data, columns, a.indptr), (a.shape[0], width))


@pytest.mark.parametrize(("workers", "rows", "entries"), [(1, 1, 9), (2, 3, 0), (3, 7, 60)])
def test_small_results_need_no_memory_for_empty_columns(traced, workers, rows, entries):
    ac, _ = traced(workers, SMALL_MEMORY)
    a, b = scattered(rows, 20, entries), scattered(5, 20, 12)
    sent, dense = ac.send(widened(a)), np.c_[a.toarray(), np.zeros(rows)]
    for order in 1, -1, 2, np.inf, -np.inf, "fro":
        assert np.isclose(linalg.norm(sent, order), np.linalg.norm(dense, order), rtol=1e-13)
        assert np.isclose(linalg.norm(sent.T, order), np.linalg.norm(dense.T, order), rtol=1e-13)
    values = np.linalg.svd(dense, compute_uv=False)
    assert np.allclose(np.asarray(linalg.svd(sent, compute_uv=False)), values, rtol=0, atol=1e-13)
    for other in a, b:
        product = sent @ ac.send(widened(other)).T
        assert product.is_sparse
        assert np.allclose(np.asarray(product), (a @ other.T).toarray(), rtol=0, atol=1e-13)


def test_least_squares_holds_no_vectors_for_empty_columns(traced):
    ac, _ = traced(2, SMALL_MEMORY)
    a, b, step = scattered(12, 5, 40), normal(12), 30_000
    x, _, rank, _ = linalg.lstsq(ac.send(widened(a, 5 * step)), b)
    expected = np.zeros(5 * step)
    expected[::step] = np.linalg.lstsq(a.toarray(), b)[0]
    assert rank == 5
    assert np.allclose(np.asarray(x), expected, rtol=1e-12, atol=0)


def test_absent_rows_keep_their_places(server):
    a = scattered(6, 10, 20)
    with server.connect(workers=2) as ac:
        sent = send_sparse_at(ac, widened(a, 20_000), 2 * np.arange(6))
        expected = np.zeros((11, 11))
        expected[::2, ::2] = (a @ a.T).toarray()
        assert np.allclose(np.asarray(sent @ sent.T), expected, rtol=0, atol=1e-13)


def test_every_term_of_a_matrix_that_is_mostly_empty(server):
    a = widened(scattered(4, 10, 6), 5000)
    with server.connect(workers=2) as ac:
        for matrix in a, a.T:
            check_svd(matrix.toarray(), *linalg.svd(ac.send(matrix)))


def test_what_cannot_fit_is_refused_at_once(traced):
    ac, _ = traced(1, SMALL_MEMORY)
    with pytest.raises(OutOfMemoryError):
        linalg.svd(ac.send(widened(scattered(3, 20, 9))), k=1)
    with pytest.raises(OutOfMemoryError, match="no sparse form"):
        linalg.norm(ac.send(widened(scattered(3, 2**20, 100_000))), 2)
    with pytest.raises(OutOfMemoryError, match="send the transpose"):
        ac.send(widened(scattered(3, 20, 9), 2**50).T)
