import numpy as np
import pytest
import scipy.io

from alchemist import linalg
from linalg.checks import check_orthonormal, check_svd, normal, send_pieces, with_values
from linalg.sweep import on_workers

TYPES = pytest.mark.parametrize("dtype", [np.float64, np.float32])
N = 300
SPECTRA = {
    "slow decay": 1 / np.sqrt(1 + np.arange(N)),
    "nearly flat": np.linspace(1, 0.9, N),
    "all equal": np.ones(N),
    "steep": np.maximum(0.3 ** np.arange(N), 1e-30),
    "one dominant": np.r_[1e6, np.linspace(1, 0.1, N - 1)],
    "rank five": np.r_[5, 4, 3, 2, 1, np.zeros(N - 5)],
    "zero": np.zeros(N),
    "nineteen copies": np.r_[[2] * 19, np.linspace(1.99, 0, N - 19)],
    "tight cluster": np.r_[2 + 1e-11 * np.arange(18), np.linspace(1.9, 0, N - 18)],
    "three plateaus": np.r_[[3] * 9, [2] * 10, [1] * (N - 19)],
}


@pytest.fixture
def pair(server):
    """Two workers, for the course of the iteration, which is the same on any number."""
    with server.connect(workers=2) as context:
        yield context


def top(a, k, **options):
    return linalg.svd(a, k=k, method="lanczos", **options)


@TYPES
@pytest.mark.parametrize("spectrum", SPECTRA)
def test_top_terms_have_full_accuracy(pair, spectrum, dtype):
    a = with_values(500, N, SPECTRA[spectrum], dtype)
    for k in [1, 20]:
        check_svd(a, *top(pair.send(a), k), k=k)


@TYPES
@pytest.mark.parametrize("width", [350, 1000, 3500])
def test_a_crowd_of_values_far_below_the_largest_has_full_accuracy(pair, width, dtype):
    random = np.random.default_rng(width)
    crowd = 0.07 + width * float(np.finfo(dtype).eps) * random.random(60)
    a = with_values(400, 400, np.r_[1, crowd, 0.03 * random.random(339)], dtype)
    check_svd(a, *linalg.svd(a, k=30), k=30)


@pytest.mark.parametrize("k", [5, 60])
def test_wide_and_transposed_matrices_take_any_k_that_leaves_room(pair, k):
    a = normal(2 * 60 + 32, 400)
    check_svd(a, *top(a, k), k=k)
    check_svd(a.T, *top(pair.send(a).T, k), k=k)


@pytest.mark.parametrize(
    ("dtype", "scale"), [("f8", 1e200), ("f8", 1e-200), ("f8", 1e-150), ("f4", 1e25), ("f4", 1e-25)]
)
@on_workers(1, 3)
def test_extreme_scales_neither_overflow_nor_underflow(ac, dtype, scale):
    a = (with_values(400, N, SPECTRA["slow decay"]) * scale).astype(dtype)
    check_svd(a, *top(a, 4), k=4)


@on_workers(2)
def test_all_twelve_copies_of_a_singular_value_are_found(ac):
    rest = np.random.default_rng(0).uniform(0, 0.5, 1984)
    u, s, vt = top(np.diag(np.r_[[2.0] * 12, 1.9, 1.8, 1.7, 1.6, rest]), 12)
    np.testing.assert_allclose(s, [2] * 12, rtol=1e-14)
    check_orthonormal(u.to_numpy())
    check_orthonormal(vt.to_numpy().T)


@pytest.mark.parametrize("method", ["auto", "lanczos"])
def test_gd06_theory_has_its_repeated_values(ac, shared_data, method):
    a = scipy.io.mmread(shared_data / "mtx" / "GD06_theory.mtx").toarray().astype(float)
    u, s, vt = linalg.svd(a, k=6, method=method)
    np.testing.assert_allclose(s, [6.78232998] * 2 + [4] * 4, rtol=1e-9)
    check_svd(a, u, s, vt, k=6)


@on_workers(3)
def test_a_seed_repeats_its_result_and_another_agrees_to_rounding(ac):
    a = ac.send(normal(400, N))
    first, again, other = (top(a, 3, seed=seed).Vh.to_numpy() for seed in [1, 1, -2])
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    np.testing.assert_allclose(first, other, atol=1e-11)


@pytest.mark.parametrize("spectrum", ["slow decay", "one dominant", "nineteen copies"])
def test_a_tolerance_bounds_the_relative_error_of_each_value(pair, spectrum):
    s = top(with_values(500, N, SPECTRA[spectrum]), 20, tol=1e-4).S
    np.testing.assert_allclose(s, SPECTRA[spectrum][:20], rtol=1e-4)


def test_threads_share_a_pass(start_server):
    with start_server(1, "--threads=3").connect():
        a = normal(6001, 301) / np.sqrt(1 + np.arange(301))
        for matrix in [a, np.ascontiguousarray(a.T)]:
            check_svd(matrix, *top(matrix, 5), k=5)


@TYPES
def test_rows_of_a_hundred_thousand_columns_have_full_accuracy(pair, dtype):
    a = (1 + normal(40, 100_000) * 0.8 ** np.arange(40)[:, None]).astype(dtype)
    sent = pair.send(a)
    for method in ["auto", "lanczos"]:
        check_svd(a, *linalg.svd(sent, k=3, method=method), k=3)


@pytest.mark.parametrize("shape", [(90, 50), (50, 90)])
def test_rows_may_lie_anywhere(ac, shape):
    a = with_values(*shape, 0.7 ** np.arange(50))
    for pieces in [[(3, a)], [(1, a[:2]), (0, a[2:20]), (1, a[20:23]), (2, a[23:])]]:
        sent = send_pieces(ac, [(worker, rows, None) for worker, rows in pieces])
        for method in ["auto", "lanczos"]:
            check_svd(a, *linalg.svd(sent, k=2, method=method), k=2)


def test_a_very_flat_spectrum_has_an_answer(pair):
    a = with_values(200, 120, 1 - np.linspace(0, 1, 120) ** 6)
    check_svd(a, *top(a, 2), k=2)


def test_the_workers_share_a_basis_too_large_for_one(traced):
    ac, _ = traced(3, "--memory=7M")
    a = with_values(900, 900, 0.98 ** np.arange(900))
    factors = linalg.svd(a, k=100)
    assert "Lanczos" in ac.profile()[-1].method
    assert "ScaLAPACK" not in ac.profile()[-1].method
    check_svd(a, *factors, k=100)


@pytest.mark.parametrize("shape", [(30, 24_000), (24_000, 30), (240, 3000), (3000, 240)])
@pytest.mark.parametrize("scale", [1, 1e200])
def test_top_terms_need_no_room_for_a_copy(traced, shape, scale):
    ac, _ = traced(2, "--memory=7M")
    a = with_values(*shape, 0.8 ** np.arange(30))
    sent, _ballast = ac.send(a * scale), ac.send(np.zeros((400, 1000)))
    check_svd(a * scale, *linalg.svd(sent, k=2), k=2)
    check_svd(a.T * scale, *linalg.svd(sent.T, k=2), k=2)
    variance = ac.library("stats").pca(sent, 2).variance_ratio
    squares = np.linalg.svdvals(a - a.mean(0)) ** 2
    np.testing.assert_allclose(variance, squares[:2] / squares.sum(), rtol=1e-12)
