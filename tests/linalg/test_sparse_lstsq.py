"""Least squares by LSMR. Each matrix is a small one spread among empty rows and columns, so that it
is too large for the direct method and quick to check."""

import numpy as np
import pytest
import scipy.sparse

from alchemist import InputError, OutOfMemoryError, linalg
from linalg.checks import conditioned, normal
from linalg.sparse_checks import method_of, scattered
from linalg.sweep import SMALL_MEMORY

SIZE = 1100


def padded(a):
    a = scipy.sparse.coo_array(a)
    return scipy.sparse.csr_array((a.data, (2 * a.row, 3 * a.col)), (SIZE, SIZE))


def solve(ac, a, b):
    side = np.zeros((SIZE, *b.shape[1:]), b.dtype)
    side[: 2 * len(b) : 2] = b
    x, residuals, rank, s = linalg.lstsq(ac.send(padded(a)), side)
    assert method_of(ac, "lstsq") == "LSMR"
    assert (residuals.shape, s.shape, x.dtype) == ((0,), (0,), a.dtype)
    x, used = np.asarray(x), slice(0, 3 * a.shape[1], 3)
    assert not np.delete(x, used, axis=0).any()
    return x[used], rank


@pytest.mark.parametrize("workers", [1, 2, 3, 4])
def test_independent_columns_in_any_units(server, workers):
    dtype, span = (np.float32, 1e30) if workers == 3 else (np.float64, 1e200)
    a, b = scattered(80, 12, 300).toarray(), normal(80, 2) if workers == 2 else normal(80)
    units = span ** np.linspace(-1, 1, 12)
    with server.connect(workers=workers) as ac:
        x, rank = solve(ac, (a * units).astype(dtype), b.astype(dtype))
    assert rank == 12
    error = (x.T * units).T - np.linalg.lstsq(a, b)[0]
    assert np.abs(error).max() <= 100 * np.finfo(dtype).eps


def test_dependent_columns_give_the_least_norm_in_their_own_units(server):
    a, b = scattered(60, 8, 200).toarray(), normal(60)
    groups = np.c_[np.ones(60), np.eye(4)[np.arange(60) ** 2 % 7 % 4]]
    with server.connect(workers=2) as ac:
        x, rank = solve(ac, np.c_[a[:, 0], 2 * a[:, 0], 1e-9 * a[:, 1]], a[:, 0] + a[:, 1])
        assert rank == -1
        assert np.allclose(x, [0.2, 0.4, 1e9], rtol=1e-12)
        for matrix, side in (groups, b), (a.T, b[:8]), (np.c_[a, a @ normal(8, 3)], b):
            expected = np.linalg.lstsq(matrix, side)[0]
            assert np.abs(solve(ac, matrix, side)[0] - expected).max() <= 1e-13


def test_residuals_of_a_tall_matrix(server):
    a, b = scattered(30_000, 40, 500), normal(30_000)
    used = np.diff(a.indptr) > 0
    expected = np.linalg.lstsq(a[used].toarray(), b[used])[0]
    with server.connect(workers=2) as ac:
        x, residuals, rank, _ = linalg.lstsq(ac.send(a), 1e100 * b)
        assert np.allclose(np.asarray(x) / 1e100, expected, rtol=1e-12)
        assert np.allclose(
            np.asarray(residuals), 1e200 * np.sum((a @ expected - b) ** 2), rtol=1e-12
        )
        assert rank == 40
        assert not np.asarray(linalg.lstsq(ac.send(a), 0 * b)[0]).any()


def test_a_small_matrix_gets_every_output(server):
    a, b = scattered(30, 5, 60), normal(30)
    with server.connect(workers=2) as ac:
        found = linalg.lstsq(ac.send(a), b)
        for ours, theirs in zip(found, np.linalg.lstsq(a.toarray(), b), strict=True):
            assert np.allclose(np.asarray(ours), np.asarray(theirs), rtol=1e-12)


def test_refusals(traced):
    ac, _ = traced(1, SMALL_MEMORY)
    a, b = padded(conditioned(30, 10, 10)).tolil(), np.ones(SIZE)
    with pytest.raises(OutOfMemoryError, match="rcond has no sparse form"):
        linalg.lstsq(ac.send(a), b, rcond=1e-3)
    a[7, 2] = np.inf
    with pytest.raises(InputError, match="infinity at row 7, column 2"):
        linalg.lstsq(ac.send(a), b)
