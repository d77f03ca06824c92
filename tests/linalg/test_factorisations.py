"""QR and the thin SVD, on matrices of the kinds that break distributed factorisations."""

import math

import numpy as np
import pytest
from sklearn.datasets import load_digits

from alchemist import InputError, NumericalError, linalg
from linalg.checks import (
    check_orthonormal,
    check_qr,
    check_svd,
    check_values,
    conditioned,
    eps,
    normal,
    send_pieces,
    with_values,
)
from linalg.sweep import on_workers, sweep

TYPES = pytest.mark.parametrize("dtype", [np.float64, np.float32])
ASPECTS = [(200, 12), (20, 20), (9, 40)]


def check_all(ac, a):
    sent = ac.send(a)
    q, r = linalg.qr(sent)
    check_qr(a, q, r)
    np.testing.assert_array_equal(linalg.qr(sent, mode="r"), r, strict=True)
    check_svd(a, *linalg.svd(sent))
    check_svd(a.T, *linalg.svd(sent.T))
    check_values(a, linalg.svdvals(sent))


@sweep(distributed={(540, 538): "ScaLAPACK", (760, 480): "ScaLAPACK"})
def test_qr(problem):
    a = problem.matrix()
    sent = problem.ac.send(a)
    q, r = map(np.asarray, linalg.qr(sent))
    check_qr(a, q, r)
    np.testing.assert_array_equal(linalg.qr(sent, mode="r"), r, strict=True)


@sweep(distributed={(360, 345): "ScaLAPACK"})
def test_svd(problem):
    a = problem.matrix()
    check_svd(a, *linalg.svd(a))


@sweep(distributed={(780, 760): "ScaLAPACK"}, workers=[2], derived=True)
def test_singular_values(problem):
    a = problem.matrix()
    check_values(a, linalg.svdvals(a))


@sweep(distributed={(330, 345): "ScaLAPACK"}, workers=[4])
def test_top_terms_of_a_transpose(problem):
    a = problem.matrix()
    if k := math.ceil(min(a.shape) / 3):
        method = "lanczos" if k < 100 else "auto"
        check_svd(a, *linalg.svd(problem.ac.send(a.T).T, k=k, method=method), k=k)


@TYPES
def test_conditions_around_the_limit_of_cholesky_qr_stay_orthonormal(ac, dtype):
    for power in [0.1, 0.3, 0.45, 0.5, 0.55, 0.7, 1]:
        a = conditioned(600, 20, np.finfo(dtype).eps ** -power, dtype)
        check_qr(a, *linalg.qr(a))


def test_triangle_with_a_vanishing_diagonal_is_factored(ac):
    a = np.triu(np.ones((4, 4)), 1) + np.diag([1, 1e-5, 1e-10, 1e-14])
    check_all(ac, a)
    check_all(ac, np.vstack([a, np.zeros((20, 4))]))


def test_singular_values_down_to_1e_minus_12_are_accurate(ac):
    a = conditioned(2000, 30, 1e12)
    check_all(ac, a)
    for method in ["auto", "lanczos"]:
        check_svd(a, *linalg.svd(a, k=25, method=method), k=25)


@pytest.mark.parametrize("shape", ASPECTS)
@pytest.mark.parametrize(("dtype", "scale"), [("f8", 1e200), ("f8", 1e305)])
@on_workers(1, 3)
def test_extreme_scales_give_the_same_factors_scaled(ac, shape, dtype, scale):
    a = normal(*shape, dtype=dtype)
    (q, r), (u, s, vt) = map(np.asarray, linalg.qr(a)), map(np.asarray, linalg.svd(a))
    for factor in [scale, 1 / scale]:
        scaled = (a.astype(float) * factor).astype(dtype)
        found = [*linalg.qr(scaled), *linalg.svd(scaled)]
        for x, expected, by in zip(found, [q, r, u, s, vt], [1, factor, 1, factor, 1], strict=True):
            np.testing.assert_allclose(np.asarray(x, float) / by, expected, atol=2000 * eps(a))


@pytest.mark.parametrize("shape", ASPECTS)
@pytest.mark.parametrize(
    ("dtype", "spread"), [("f8", 1e8), ("f8", 1e250), ("f4", 1e3), ("f4", 1e30)]
)
@on_workers(1, 3)
def test_columns_of_very_different_scale_are_each_accurate(ac, shape, dtype, spread):
    scales = np.random.default_rng(0).permutation(np.geomspace(1 / spread, spread, shape[1]))
    check_all(ac, (normal(*shape) * scales).astype(dtype))


@pytest.mark.parametrize("shape", ASPECTS)
def test_a_result_beyond_the_type_is_an_error(ac, shape):
    a = np.full(shape, 3e38, np.float32)
    for routine in [linalg.qr, linalg.svd, linalg.svdvals]:
        with pytest.raises(NumericalError, match="too large for float32"):
            routine(a)


@TYPES
@pytest.mark.parametrize("shape", [*ASPECTS, (9000, 3)])
def test_zero_and_rank_deficient_matrices_have_orthonormal_factors(ac, shape, dtype):
    twins = normal(*shape, dtype=dtype)
    twins[:, 2] = twins[:, 0]
    for a in [np.zeros(shape, dtype), np.ones(shape, dtype), twins]:
        check_all(ac, a)


@pytest.mark.parametrize("condition", [10, 1e13])
def test_workers_may_hold_no_rows_or_fewer_than_columns(ac, condition):
    a = conditioned(60, 10, condition)
    for pieces in [[(3, a)], [(1, a[:2]), (0, a[2:50]), (1, a[50:53]), (2, a[53:])]]:
        sent = send_pieces(ac, [(worker, rows, None) for worker, rows in pieces])
        check_qr(a, *linalg.qr(sent))
        check_svd(a, *linalg.svd(sent))


@TYPES
def test_a_crowd_of_values_a_few_epsilons_apart_stays_accurate(server, dtype):
    crowd = 1400 * np.finfo(dtype).eps * np.random.default_rng(0).random(699)
    a = with_values(700, 700, np.r_[1, crowd], dtype)
    with server.connect(workers=2):
        u, s, vt = map(np.asarray, linalg.svd(a))
    check_values(a, s)
    check_orthonormal(u)
    check_orthonormal(vt.T)
    assert np.abs((u * s) @ vt - a).max() <= 100 * eps(a) * s[0]


def test_digits_have_their_known_singular_values(ac):
    a = load_digits().data
    check_all(ac, a)
    s = linalg.svdvals(a).to_numpy()
    np.testing.assert_allclose(s[:3], [2193.1193368326, 566.9967718352, 542.0049327587], rtol=1e-12)
    assert np.sum(s > 640 * eps(a) * s[0]) == 61


@on_workers(3)
def test_a_float32_column_of_nine_million_rows_has_its_norm(ac):
    for a in [normal(9_000_000, 1, dtype=np.float32), np.full((9_000_000, 1), 0.1, np.float32)]:
        u, s, _ = linalg.svd(a)
        check_values(a, s)
        check_orthonormal(u.to_numpy())


@pytest.mark.parametrize("shape", [*ASPECTS, (400, 300)])
def test_results_agree_for_any_number_of_workers(server, shape):
    a, results = normal(*shape), []
    for workers in [1, 2, 3, 4]:
        with server.connect(workers=workers):
            factors = [*linalg.qr(a), *linalg.svd(a), *linalg.svd(a, k=3)]
            results.append(np.concatenate([x.to_numpy().ravel() for x in factors]))
    np.testing.assert_allclose(results[1:], [results[0]] * 3, atol=1e-10)


@pytest.mark.parametrize("shape", [*ASPECTS, (400, 300)])
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
@on_workers(1, 3)
def test_the_first_value_that_is_not_finite_is_named(ac, shape, value, name):
    a = normal(*shape)
    a[7, 2] = a[7, 5] = a[-1, 1] = value
    sent = ac.send(a)
    for routine in [linalg.qr, linalg.svd, linalg.svdvals, lambda a: linalg.svd(a, k=2)]:
        with pytest.raises(InputError, match=f"{name} at row 7, column 2"):
            routine(sent)
        with pytest.raises(InputError, match=f"{name} at row 1, column {shape[0] - 1};"):
            routine(sent.T)
    np.testing.assert_array_equal(sent, a)


@on_workers(3)
def test_bad_options_are_refused_with_their_values(ac):
    a, library = ac.send(normal(6, 4)), ac.library("linalg")
    for k in [0, -1, 5]:
        with pytest.raises(InputError, match=f"k is {k}, but must be from 1 to 4 .* 6 × 4"):
            linalg.svd(a, k=k)
    for tol in [-1, 1, np.nan]:
        with pytest.raises(InputError, match="tol is"):
            linalg.svd(a, k=2, tol=tol)
    with pytest.raises(InputError, match='no method "fast"'):
        library.svd(a, method="fast")
    with pytest.raises(InputError, match='no mode "complete"'):
        library.qr(a, "complete")
    for routine in [linalg.qr, linalg.svd, linalg.svdvals]:
        for shape in [(), (3,), (2, 2, 2)]:
            with pytest.raises(InputError, match=f"2 dimensions, but this array has {len(shape)}"):
                routine(np.ones(shape))


@pytest.mark.parametrize("shape", [*ASPECTS, (400, 300)])
@on_workers(3)
def test_leaving_out_u_changes_nothing_else(ac, shape):
    a = ac.send(normal(*shape))
    s, vt = ac.library("linalg").svd(a, k=4, compute_u=False)
    _, expected_s, expected_vt = linalg.svd(a, k=4)
    np.testing.assert_allclose(s, expected_s, rtol=1e-13)
    np.testing.assert_allclose(vt, expected_vt, atol=1e-12)
