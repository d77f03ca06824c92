"""Statistics of sparse matrices count the zeros that are left out."""

import numpy as np
import pytest
import scipy.sparse

from alchemist import InputError, stats
from linalg.sparse_checks import method_of, scattered, send_sparse_at


def awkward(m, n):
    """With columns that are empty, constant, full with a huge mean, and nearly full."""
    a = scattered(m, n, m * n // 8, decay=0.5).toarray()
    a[:, 1], a[:, 2], a[:, 3], a[1:, 4] = 0, 7, 1e9 + np.arange(m) % 5, a[1:, 4] + 3
    return a


def centred(a):
    a = a - a[0]
    return a - a.mean(axis=0)


@pytest.mark.parametrize(("workers", "scale"), [(1, 2.0**600), (2, 2.0**-600), (3, 1), (4, 1)])
def test_statistics_are_those_of_the_dense_matrix(server, workers, scale):
    a = awkward(50, 12)
    with server.connect(workers=workers) as ac:
        sparse = scipy.sparse.csr_array(a * scale)
        sent = send_sparse_at(ac, sparse, 2 * np.arange(50)) if workers == 3 else ac.send(sparse)
        dense, library = ac.send(a * scale), ac.library("stats")
        for ours, theirs in zip(stats.summary(sent), stats.summary(dense), strict=True):
            assert np.allclose(np.asarray(ours), np.asarray(theirs), rtol=1e-13, atol=0)
        for routine in stats.corrcoef, library.cosines:
            assert np.allclose(
                np.asarray(routine(sent)),
                np.asarray(routine(dense)),
                rtol=0,
                atol=1e-14,
                equal_nan=True,
            )
        assert library.cosines(sent).is_sparse
        if scale == 1:
            assert np.allclose(
                np.asarray(stats.cov(sent)), centred(a).T @ centred(a) / 49, rtol=0, atol=1e-14
            )


@pytest.mark.parametrize("shape", [(200, 70), (70, 200), (200, 6), (6, 20)])
def test_principal_components(server, shape):
    a = awkward(*shape)
    _, s, vt = np.linalg.svd(centred(a), full_matrices=False)
    with server.connect(workers=2) as ac:
        found = ac.library("stats").pca(ac.send(a, sparse=True), 3)
        assert ("Lanczos" in method_of(ac, "pca")) == (min(shape) > 6)
        assert np.allclose(np.asarray(found.variance_ratio), s[:3] ** 2 / np.sum(s**2), rtol=1e-13)
        assert np.allclose(np.abs(np.asarray(found.components) @ vt[:3].T), np.eye(3), atol=1e-12)


def test_principal_components_among_empty_rows_and_columns(server):
    a = np.r_[awkward(40, 12)[:, 4:], np.zeros((30, 8))]
    _, s, vt = np.linalg.svd(centred(a))
    spread = scipy.sparse.kron(a, scipy.sparse.eye_array(1, 1000, k=5))
    with server.connect(workers=2) as ac:
        found = ac.library("stats").pca(ac.send(spread), 3)
        assert np.allclose(np.asarray(found.variance), s[:3] ** 2 / 69, rtol=1e-13)
        assert np.allclose(np.abs(np.asarray(found.components)[:, 5::1000]), np.abs(vt[:3]))


def test_nan_spoils_only_its_column(server):
    a = awkward(20, 8).astype(np.float32)
    a[7, 5] = np.nan
    with server.connect(workers=2) as ac:
        sent = ac.send(a, sparse=True)
        assert np.array_equal(np.isnan(np.asarray(stats.summary(sent).max)), np.arange(8) == 5)
        assert np.array_equal(np.isnan(np.asarray(stats.cov(sent))), np.isnan(np.cov(a.T)))
        with pytest.raises(InputError, match="NaN at row 7, column 5"):
            ac.library("stats").pca(sent, 2)


def test_many_columns_need_no_dense_copy(server):
    a = scattered(50_000, 40_000, 3000)
    with server.connect(workers=2) as ac:
        sent = ac.send(a)
        assert np.allclose(np.asarray(stats.summary(sent).mean), a.mean(axis=0), rtol=1e-13, atol=0)
        cosines = ac.library("stats").cosines(sent).to_scipy()
        assert cosines.nnz == (a.T @ a).nnz
        assert np.array_equal(cosines.diagonal(), a.count_nonzero(axis=0) > 0)
