"""What follows from the SVD: full matrices, the randomized method, pinv, rank and leverage."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from alchemist import InputError, NumericalError, linalg
from linalg.checks import (
    check_orthonormal,
    check_residual,
    check_svd,
    check_values,
    normal,
    send_at,
    stored_rows,
    with_values,
)
from linalg.sweep import sweep


def default_cutoff(problem):
    short, long = sorted([problem.m, problem.n])
    return max(10 * short, np.sqrt(long)) * problem.eps


def count_above(a, fraction):
    """The least and the most singular values that are above a cut-off, to rounding."""
    s = np.linalg.svdvals(a.astype(float))
    error = 5 * float(np.finfo(a.dtype).eps)
    return [np.sum(s > (fraction + sign * error) * s.max(initial=0)) for sign in (1, -1)]


@sweep(distributed={(500, 40): "Householder"}, workers=[3])
def test_full_matrices_are_square_and_begin_with_the_thin_ones(problem):
    a, k = problem.matrix(), min(problem.m, problem.n)
    u, s, vt = map(np.asarray, linalg.svd(a, full_matrices=True))
    assert (u.shape, vt.shape) == ((problem.m,) * 2, (problem.n,) * 2)
    check_svd(a, u[:, :k], s, vt[:k])
    check_orthonormal(u)
    check_orthonormal(vt.T)
    for row in vt:
        assert row[np.abs(row) >= (1 - np.sqrt(problem.eps)) * np.abs(row).max()][0] > 0


@sweep(distributed={(340, 330): "ScaLAPACK"}, workers=[4], derived=True)
def test_pinv_meets_the_conditions_of_penrose(problem):
    a = problem.matrix()
    x = np.asarray(linalg.pinv(a))
    assert (x.shape, x.dtype) == (a.T.shape, a.dtype)
    a, x = a.astype(float) / problem.scale, x.astype(float) * problem.scale
    size = np.linalg.norm(x, 2) if x.size else 1
    check_residual(a @ x @ a - a, size + default_cutoff(problem) / problem.eps, problem.dtype)
    check_residual(x @ a @ x - x, size**2, problem.dtype)
    for projector in [a @ x, x @ a]:
        check_residual(projector - projector.T, size, problem.dtype)


@sweep(derived=True)
def test_matrix_rank_counts_values_above_the_default_cutoff(problem):
    a = problem.matrix()
    least, most = count_above(a, default_cutoff(problem))
    assert least <= linalg.matrix_rank(a) <= most


@sweep(distributed={(900, 800): "Lanczos"}, workers=[2, 3], hardness=0.5, derived=True)
def test_leverage_scores_are_those_of_the_top_vectors(problem):
    a, k = problem.matrix(), min(problem.m, problem.n, 3)
    if k:
        scores = np.asarray(linalg.leverage_scores(a, k))
        u, s, _ = np.linalg.svd(a.astype(float) / problem.scale, full_matrices=False)
        gap = s[k - 1] - np.r_[s, 0][k]
        assert (scores.shape, scores.dtype) == ((problem.m,), a.dtype)
        check_residual(scores - np.sum(u[:, :k] ** 2, axis=1), 1 / gap, problem.dtype)


def test_cutoffs_are_those_given(ac):
    a = with_values(30, 5, [100, 10, 1, 0.1, 0])
    for sent, expected in [(ac.send(a), a), (ac.send(a).T, a.T)]:
        assert linalg.matrix_rank(sent) == 4
        assert linalg.matrix_rank(sent, 0.5) == 3
        assert linalg.matrix_rank(sent, rtol=0.05) == 2
        assert_allclose(linalg.pinv(sent), np.linalg.pinv(expected, 1e-10), atol=1e-11)
        assert_allclose(linalg.pinv(sent, 0.05), np.linalg.pinv(expected, 0.05), atol=1e-15)
    assert not np.any(np.asarray(linalg.pinv(np.zeros((4, 3), int))))


def test_the_rank_of_a_vector_is_one_unless_it_is_zero(ac):
    for vector in [[0, 1e-300, 0], [True], 5, [0, 0], 0.0, []]:
        assert linalg.matrix_rank(np.array(vector)) == np.any(vector)


def test_a_float32_column_of_nine_million_rows_has_rank_one(server):
    with server.connect(workers=2):
        assert linalg.matrix_rank(normal(9_000_000, 1, dtype=np.float32)) == 1


def test_absent_rows_have_no_score_and_a_zero_column_in_the_inverse(ac):
    a, positions = normal(5, 3), [0, 2, 3, 7, 8]
    sent, filled = send_at(ac, a, positions), np.zeros((9, 3))
    filled[positions] = a
    assert_allclose(linalg.pinv(sent), np.linalg.pinv(filled), atol=1e-14)
    assert_allclose(linalg.pinv(sent.T), np.linalg.pinv(filled.T), atol=1e-14)
    assert_allclose(linalg.leverage_scores(sent, 3), np.diag(filled @ np.linalg.pinv(filled)))
    values, found = stored_rows(ac, linalg.svd(sent, full_matrices=True).U)
    assert (values.shape, list(found)) == ((5, 5), positions)


@pytest.mark.parametrize(("shape", "dtype"), [((400, 60), "f8"), ((60, 400), "f4")])
def test_randomized_is_exact_where_the_values_fall_quickly(ac, shape, dtype):
    for values in [0.5 ** np.arange(60), [3e30, 2e30, 1e30], [0]]:
        a = with_values(*shape, values, dtype)
        check_svd(a, *linalg.svd(a, k=5, method="randomized"), k=5)


def test_randomized_depends_on_the_seed_and_not_on_the_workers(server):
    a, results = normal(70, 90), []
    for workers, seed in [(1, 7), (2, 7), (3, 7), (4, 7), (1, 8)]:
        with server.connect(workers=workers):
            factors = linalg.svd(a, k=4, method="randomized", seed=seed)
            results.append(np.concatenate([np.ravel(np.asarray(x)) for x in factors]))
    assert_allclose(results[1:4], [results[0]] * 3, atol=1e-11)
    assert np.abs(results[4] - results[0]).max() > 1e-3
    assert_allclose(results[0][70 * 4 :][:4], np.linalg.svdvals(a)[:4], rtol=0.02)


@pytest.mark.parametrize("values", [1 / (1 + np.arange(80)), np.linspace(1, 0.9, 80)])
def test_randomized_meets_a_tolerance(server, values):
    a = with_values(200, 80, values)
    with server.connect(workers=2):
        u, s, vt = map(np.asarray, linalg.svd(a, k=6, method="randomized", tol=1e-9))
    assert np.all(np.linalg.norm(a.T @ u - vt.T * s, axis=0) <= 1e-9 * s)
    assert_allclose(s, values[:6], rtol=1e-9)


def test_what_has_no_answer_is_refused(ac):
    a = normal(9, 4)
    holed = a.copy()
    holed[7, 2] = np.nan
    for call, pattern in [
        (lambda: linalg.svd(a, k=2, full_matrices=True), "but k asks for 2"),
        (lambda: linalg.svd(a, method="randomized"), "give k"),
        (lambda: linalg.svd(holed, k=2, method="randomized"), "NaN at row 7, column 2"),
        (lambda: linalg.pinv(holed), "NaN at row 7, column 2"),
        (lambda: linalg.pinv(a, -1), "rcond is -1"),
        (lambda: linalg.pinv(a[0]), "pinv needs a matrix"),
        (lambda: linalg.matrix_rank(holed[:, 2]), "NaN at row 7"),
        (lambda: linalg.matrix_rank(a, 1, rtol=1), "give only one"),
        (lambda: linalg.matrix_rank(a, np.nan), "tol is NaN"),
        (lambda: linalg.leverage_scores(a, 5), "k is 5, but must be from 1 to 4"),
    ]:
        with pytest.raises(InputError, match=pattern):
            call()
    with pytest.raises(NumericalError, match="too large for float32"):
        linalg.pinv(np.float32([[1e-42]]))


def test_svd_without_vectors_gives_the_values_alone(server):
    a = with_values(40, 30, 0.5 ** np.arange(30))
    with server.connect(workers=2):
        check_values(a, linalg.svd(a, compute_uv=False, full_matrices=True))
        for method in ["auto", "lanczos", "randomized"]:
            check_values(a.T, linalg.svd(a.T, k=2, compute_uv=False, method=method), k=2)


def test_pinv_of_long_rows_of_integers_matches_the_closed_form(traced):
    traced(2, "--memory=7M")
    random = np.random.default_rng(1)
    left, right = random.integers(-3, 4, (12, 3)), random.integers(-3, 4, (3, 20_000))
    # Both Gram matrices are exact, and well conditioned.
    expected = right.T @ np.linalg.solve(right @ right.T, np.linalg.solve(left.T @ left, left.T))
    found = np.asarray(linalg.pinv(left @ right))
    check_residual(found - expected, np.abs(expected).max(), found.dtype)
