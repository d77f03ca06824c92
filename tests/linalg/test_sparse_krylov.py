"""The iterations on sparse matrices: top-k svd and eigh, leverage scores and cg."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from alchemist import InputError, NumericalError, OutOfMemoryError, linalg
from linalg.checks import check_orthonormal, check_svd, normal
from linalg.sparse_checks import check_triplets, method_of, scattered, send_sparse_at
from linalg.sweep import SMALL_MEMORY

WORKERS = pytest.mark.parametrize("workers", [1, 2, 3, 4])


@WORKERS
def test_top_terms_are_those_of_the_dense_matrix(server, workers):
    dtype, scale = (np.float32, 1e30) if workers % 2 else (np.float64, 1e200)
    tall = scattered(300, 90, 900, dtype, decay=0.5)
    with server.connect(workers=workers) as ac:
        for a in tall, tall.T, tall * dtype(scale), tall.T / dtype(scale):
            check_svd(a.toarray(), *linalg.svd(ac.send(a), k=3), k=3)
            assert "Lanczos" in method_of(ac, "svd")
        sent = ac.send(tall)
        check_svd(tall.T.toarray(), *linalg.svd(sent.T, k=3), k=3)
        for k in 60, 90, None:
            check_svd(tall.toarray(), *linalg.svd(sent, k=k), k=k)


def test_matrices_of_low_rank_and_of_other_types(server):
    cases = [scattered(200, 90, count) for count in (0, 1, 3)] + [scattered(90, 200, 0)]
    cases += [scattered(200, 90, 500, dtype) for dtype in (np.int64, np.bool_)]
    cases += [scattered(200, 5, 100), scattered(5, 200, 100) * 1e200, scattered(4, 4, 9) * 1e-200]
    with server.connect(workers=2) as ac:
        for a in cases:
            check_svd(a.toarray().astype(float), *linalg.svd(ac.send(a), k=4), k=4)


def test_randomized_terms_and_leverage_scores(server):
    a = scattered(400, 90, 3000, decay=2)
    u, s, _ = np.linalg.svd(a.toarray(), full_matrices=False)
    with server.connect(workers=2) as ac:
        sent = ac.send(a)
        for matrix in sent, ac.send(a.T):
            assert np.allclose(
                np.asarray(linalg.svd(matrix, k=3, method="randomized")[1]), s[:3], rtol=1e-9
            )
            assert "random" in method_of(ac, "svd")
        assert np.allclose(
            np.asarray(linalg.leverage_scores(sent, 3)), (u[:, :3] ** 2).sum(1), atol=1e-12
        )


def test_every_copy_of_a_repeated_value_is_found(server):
    values = np.r_[[2] * 12, 1.9, 1.8, 1.7, 1.6, np.linspace(0.5, 0, 384)]
    a = scipy.sparse.diags_array(np.random.default_rng(0).permutation(values))
    with server.connect(workers=2) as ac:
        check_triplets(a, *linalg.svd(ac.send(a), k=13), values[:13])
        assert np.allclose(np.asarray(linalg.eigh(ac.send(a), k=13)[0]), values[12::-1], rtol=1e-13)


@pytest.mark.parametrize(
    ("name", "expected", "workers"),
    [
        ("494_bus", [30005.14176], 1),
        ("ash219", [3.48457174], 2),
        ("GD98_a", [3.94016977], 3),
        ("lp_e226", [1985.289589], 4),
        ("west0479", [318951.7598], 2),
        ("GD06_theory", [6.78232998] * 2 + [4] * 4, 3),
    ],
)
def test_public_matrices(server, shared_data, name, expected, workers):
    a = scipy.io.mmread(shared_data / "mtx" / f"{name}.mtx")
    with server.connect(workers=workers) as ac:
        sent = ac.send(a)
        u, s, vt = linalg.svd(sent, k=len(expected), method="lanczos")
        assert "Lanczos" in method_of(ac, "svd")
        check_svd(a.toarray().astype(float), u, s, vt, k=len(expected))
        assert np.allclose(np.asarray(s), expected, rtol=1e-9, atol=0)
        if rank := {"ash219": 85, "GD98_a": 14}.get(name):
            assert linalg.matrix_rank(sent) == rank


def test_absent_rows_are_left_out(server):
    a = scattered(120, 80, 600, decay=0.5)
    with server.connect(workers=3) as ac:
        u, s, vt = linalg.svd(send_sparse_at(ac, a, 2 * np.arange(120)), k=2)
        assert not np.asarray(u)[1::2].any()
        check_svd(a.toarray(), np.asarray(u)[::2], s, vt, k=2)
        far = send_sparse_at(ac, a, 2**33 * np.arange(120))
        assert np.allclose(np.asarray(linalg.svd(far, k=2)[1]), s, rtol=1e-13)


def test_a_bad_value_is_named(server):
    a = scattered(100, 100, 500).tolil()
    a[7, 2], a[90, 1] = np.nan, np.inf
    with server.connect(workers=2) as ac:
        sent = ac.send(a)
        for call in (
            lambda: linalg.svd(sent, k=2),
            lambda: linalg.svd(sent, k=2, method="randomized"),
            lambda: linalg.svd(sent),
            lambda: linalg.eigh(sent, k=2),
            lambda: linalg.cg(sent, np.ones(100)),
        ):
            with pytest.raises(InputError, match="NaN at row 7, column 2"):
                call()
        with pytest.raises(InputError, match="infinity at row 1, column 90"):
            linalg.svd(sent.T, k=2)
        assert np.isfinite(np.asarray(linalg.eigh(sent, "U", k=2)[0])).all()


@WORKERS
def test_top_eigenpairs_from_one_triangle(server, workers):
    dtype, scale = (np.float32, 1) if workers == 3 else (np.float64, 10.0 ** (100 * workers - 200))
    a = scattered(100, 100, 500, dtype, decay=0.5)
    uplo = "LU"[workers % 2]
    half = (np.tril if uplo == "L" else np.triu)(a.toarray())
    whole = half + half.T - np.diag(np.diag(half))
    bound = 200 * np.finfo(dtype).eps * np.linalg.norm(whole, 2)
    with server.connect(workers=workers) as ac:
        for sent in ac.send(a * dtype(scale)), ac.send(a.T * dtype(scale)).T:
            values, vectors = map(np.asarray, linalg.eigh(sent, uplo, k=3))
            assert "Lanczos" in method_of(ac, "eigh")
            check_orthonormal(vectors)
            assert np.abs(values / scale - np.linalg.eigvalsh(whole)[-3:]).max() <= bound
            assert np.abs(whole @ vectors - vectors * (values / scale)).max() <= bound


@WORKERS
def test_conjugate_gradients(server, workers):
    a = scipy.sparse.diags_array([-1.0, 4.0, -1.0], offsets=[-1, 0, 1], shape=(200, 200))
    b = normal(200, 11) if workers % 2 else normal(200)
    with server.connect(workers=workers) as ac:
        for scale in 1, 1e200:
            x = np.asarray(linalg.cg(ac.send(a * scale), b))
            assert np.linalg.norm(a @ (x * scale) - b) <= 1e-12 * np.linalg.norm(b)
        with pytest.raises(NumericalError, match="not positive definite"):
            linalg.cg(ac.send(-a), b)


@pytest.mark.parametrize(("workers", "size"), [(1, 3), (2, 90), (3, 0)])
def test_empty_rows_and_columns_need_no_workspace(traced, workers, size):
    ac, _ = traced(workers, SMALL_MEMORY)
    n, small = 40_000, scattered(size, size, 4 * size, decay=0.5).tocoo()

    def spread(a, shape=(n, n)):
        return scipy.sparse.csr_array((a.data, (7 + 400 * a.row, 7 + 400 * a.col)), shape)

    values = np.r_[np.linalg.svd(small.toarray(), compute_uv=False), np.zeros(4)][:4]
    a = spread(small, (n, n + 9))
    check_triplets(a, *linalg.svd(ac.send(a), k=4), values)
    check_triplets(a.T, *linalg.svd(ac.send(a).T, k=4), values)
    small = (small + small.T).tocoo()
    values, vectors = map(np.asarray, linalg.eigh(ac.send(spread(small)), k=4))
    expected = np.sort(np.r_[np.linalg.eigvalsh(small.toarray()), np.zeros(4)])[-4:]
    assert np.allclose(values, expected, rtol=0, atol=1e-13)
    assert np.abs(spread(small) @ vectors - vectors * values).max() <= 1e-13
    check_orthonormal(vectors)
    a = a.tolil()
    a[777, 5555] = np.nan
    with pytest.raises(InputError, match="NaN at row 777, column 5555"):
        linalg.svd(ac.send(a), k=2)


def test_memory_follows_the_entries(traced):
    ac, _ = traced(2, SMALL_MEMORY)
    values = np.r_[9.0, 5.0, np.ones(12_000)]
    a = scipy.sparse.diags_array(np.random.default_rng(0).permutation(values))
    sent = ac.send(a)
    check_triplets(a, *linalg.svd(sent, k=2), values[:2])
    assert np.allclose(np.asarray(linalg.eigh(sent, k=1)[0]), 9, rtol=1e-13)
    for routine in linalg.svd, linalg.eigh, linalg.qr, linalg.inv:
        with pytest.raises(OutOfMemoryError, match="no sparse form"):
            routine(sent)
