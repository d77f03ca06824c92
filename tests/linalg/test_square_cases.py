"""Square matrices that are singular, badly scaled, partly unread or not square at all."""

import os
import platform
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.linalg

from alchemist import InputError, NumericalError, linalg
from linalg.checks import conditioned, normal, send_at, send_pieces, stored_rows
from linalg.square_checks import check_cholesky, check_eigh, check_lu, check_solution

SQUARE_ONLY = [linalg.cholesky, linalg.inv, linalg.det, linalg.slogdet, linalg.eigh]


@pytest.fixture(params=[1, 3], ids="{}w".format)
def ac(server, request):
    with server.connect(workers=request.param) as context:
        yield context


def definite(n):
    return normal(n, n) @ normal(n, n).T + np.eye(n)


def wilkinson(n):
    """Partial pivoting doubles its last column at every step."""
    a = np.eye(n) - np.tril(np.ones((n, n)), -1)
    a[:, -1] = 1
    return a


def test_singular_matrices_are_refused_by_solve_and_inv(ac):
    singular = [np.arange(1, 10).reshape(3, 3), np.zeros((4, 4)), np.full((70, 70), 49.0)]
    singular += [conditioned(40, 40, 1e18), conditioned(40, 40, 1e9, np.float32)]
    # Its pivots are all 1, and its inverse has an entry of 2⁵⁸.
    singular += [np.eye(60) - np.triu(np.ones((60, 60)), 1), scipy.linalg.hilbert(13)]
    for a in singular:
        with pytest.raises(NumericalError, match="singular"):
            linalg.solve(a, np.ones(len(a), a.dtype))
        with pytest.raises(NumericalError, match="singular"):
            linalg.inv(a)


def test_singular_matrices_have_lu_factors_and_a_determinant(ac):
    for a in [np.zeros((4, 3)), np.full((70, 70), 49.0), np.ones((3, 5), np.float32)]:
        check_lu(a, *linalg.lu(a))
    assert linalg.det(np.ones((3, 3))) == 0
    assert linalg.det(np.full((70, 70), 49.0)) == 0
    assert linalg.slogdet(np.zeros((2, 2))) == (0, -np.inf)


def test_lu_picks_scipys_pivots_at_any_scale(ac):
    a = normal(40, 30)
    expected = scipy.linalg.lu(a, p_indices=True)
    scales = np.ldexp(1.0, np.linspace(-1010, 1000, 30).astype(int))
    p, lower, upper = map(np.asarray, linalg.lu(a * scales))
    assert np.array_equal(p, expected[0])
    assert np.allclose(lower, expected[1])
    assert np.allclose(upper / scales, expected[2])


def test_units_of_rows_and_columns_do_not_make_a_matrix_singular(ac):
    a = np.diag([1e-200, 1, 1e200])
    assert np.allclose(
        np.asarray(linalg.solve(a, np.ones(3))), [1e200, 1, 1e-200], rtol=1e-15, atol=0
    )
    assert np.allclose(np.asarray(linalg.inv(a)), np.diag([1e200, 1, 1e-200]), rtol=1e-15, atol=0)

    a, x, even = conditioned(20, 20, 10), normal(20), np.ones(20)
    units = np.geomspace(1e-200, 1e200, 20)
    for rows, columns in [(units, even), (even, units), (units**0.5, units[::-1] ** 0.5)]:
        scaled = rows[:, None] * a * columns
        for size in [1, 1e-100]:
            found = np.asarray(linalg.solve(scaled, rows * (a @ x) * size))
            assert np.allclose(found * columns / size, x, rtol=0, atol=1e-13)
        inverse = np.asarray(linalg.inv(scaled))
        assert np.allclose(inverse * (columns[:, None] * rows), np.linalg.inv(a), 0, 1e-13)
        assert linalg.det(scaled) == pytest.approx(np.linalg.det(a), rel=1e-11, abs=0)


def test_units_do_not_matter_where_most_entries_are_zero(ac):
    for n, digits in [(20, 4), (20, 12), (50, 12)]:
        a, x = 4 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1), normal(n)
        units, others = 10 ** np.random.default_rng(n).uniform(-digits, digits, (2, n))
        for rows in [np.ones(n), units, others]:
            scaled = rows[:, None] * a * units
            found = np.asarray(linalg.solve(scaled, rows * (a @ x)))
            assert np.allclose(found * units, x, rtol=0, atol=1e-13)
            inverse = np.asarray(linalg.inv(scaled))
            assert np.allclose(inverse * (units[:, None] * rows), np.linalg.inv(a), 0, 1e-13)
            singular = a - np.diag(a.sum(axis=1))
            with pytest.raises(NumericalError, match="singular"):
                linalg.inv(rows[:, None] * singular * units)
    inverse = linalg.inv([[1, 1e20, 0], [0, 1, 1e20], [0, 0, 1]])
    assert np.allclose(np.asarray(inverse), [[1, -1e20, 1e40], [0, 1, -1e20], [0, 0, 1]], 1e-15, 0)


def test_a_result_beyond_the_range_is_refused(ac):
    with pytest.raises(NumericalError, match="too large for float64"):
        linalg.solve(np.eye(2) * 1e-200, np.full(2, 1e200))
    with pytest.raises(NumericalError, match="too large for float64"):
        linalg.inv(np.eye(2) * 1e-310)
    with pytest.raises(NumericalError, match="scale the matrix up"):
        linalg.pinv(scipy.linalg.hilbert(7) * 1e-300)
    for routine in [linalg.lu, linalg.eigh]:
        with pytest.raises(NumericalError, match="too large for float32"):
            routine(np.float32([[3e38, 3e38], [3e38, -3e38]]))


def test_a_determinant_overflows_only_if_it_must(ac):
    assert linalg.det(np.diag([1e300, 1e300, 1e-300, 1e-300])) == pytest.approx(1, rel=1e-15)
    assert linalg.det(np.diag([1e300, -1e300])) == -np.inf
    assert linalg.det(np.diag([1e-300, 1e-300])) == 0
    assert linalg.det(np.diag([1e300, 5e-324])) == pytest.approx(1e300 * 5e-324, rel=1e-15, abs=0)
    assert linalg.det([[0, 1], [1, 0]]) == -1
    assert linalg.det(np.empty((0, 0))) == 1
    assert linalg.slogdet(np.eye(300) * -1e200) == pytest.approx((1, 300 * np.log(1e200)))
    assert linalg.slogdet([[1 - 1e-12]]).logabsdet == pytest.approx(np.log(1 - 1e-12), 1e-14, 0)


def test_growth_in_one_order_of_elimination_does_not_spoil_a_solution(ac):
    for a in [wilkinson(100), wilkinson(100).T, wilkinson(100).T * np.geomspace(1, 1e9, 100)]:
        check_solution(a, normal(100), linalg.solve(a, normal(100)))
        check_solution(a, np.eye(100), linalg.inv(a))


def test_growth_in_both_orders_is_refused(ac):
    a = scipy.linalg.block_diag(wilkinson(60), wilkinson(60).T)
    with pytest.raises(NumericalError, match="factors of this matrix grow by"):
        linalg.solve(a, normal(120))
    assert linalg.det(a) == pytest.approx(2.0**118)


def test_an_indefinite_matrix_is_refused_by_its_row(ac):
    a = definite(90)
    a[77, 77] = 0
    overflowing = np.array([[1e-300, 0, 1e300], [0, 1, 0], [1e300, 0, 1]])
    for bad, row in [(a, 77), (np.zeros((2, 2)), 0), ([[1, 2], [2, 1]], 1), (overflowing, 2)]:
        for upper in [False, True]:
            with pytest.raises(NumericalError, match=f"not positive definite.* row {row} "):
                linalg.cholesky(bad, upper=upper)


def test_only_one_triangle_is_read(ac):
    a = definite(70)
    lower = ac.send(np.where(np.tri(70, dtype=bool), a, np.nan))
    upper = ac.send(np.where(np.tri(70, dtype=bool).T, a, np.inf))
    for sent in [lower, upper.T]:
        check_cholesky(a, linalg.cholesky(sent))
        check_eigh(a, *linalg.eigh(sent))
    for sent in [upper, lower.T]:
        check_cholesky(a, linalg.cholesky(sent, upper=True).T)
        check_eigh(a, *linalg.eigh(sent, "U", k=40), k=40)


def test_the_first_bad_value_that_is_read_is_named(ac):
    a = definite(9)
    a[1, 5], a[7, 2], a[8, 0] = np.inf, np.nan, np.inf
    sent = ac.send(a)
    for routine in [linalg.cholesky, linalg.eigh]:
        with pytest.raises(InputError, match="NaN at row 7, column 2"):
            routine(sent)
    for routine in [linalg.lu, linalg.inv, linalg.det, lambda a: linalg.eigh(a, "U")]:
        with pytest.raises(InputError, match="infinity at row 1, column 5"):
            routine(sent)
    with pytest.raises(InputError, match="infinity at row 0, column 8"):
        linalg.solve(sent.T, np.ones(9))
    with pytest.raises(InputError, match="right side with infinity at row 1, column 5"):
        linalg.solve(definite(9), sent)


def test_wrong_shapes_and_options_are_refused_with_their_numbers(ac):
    for routine in [*SQUARE_ONLY, lambda a: linalg.solve(a, np.ones(3))]:
        with pytest.raises(InputError, match="square matrix, but this one is 3 × 2"):
            routine(np.ones((3, 2)))
        with pytest.raises(InputError, match="this array has 1"):
            routine(np.ones(3))
        with pytest.raises(InputError, match="stacks of matrices are not supported"):
            routine(np.ones((3, 3, 3)))
    with pytest.raises(InputError, match="3 × 3 with a right side of 4 rows"):
        linalg.solve(np.eye(3), np.ones(4))
    with pytest.raises(InputError, match="this one has 3"):
        linalg.solve(np.eye(3), np.ones((3, 1, 1)))
    for k in [0, -1, 4]:
        with pytest.raises(InputError, match=f"k is {k}, but must be from 1 to 3"):
            linalg.eigh(np.eye(3), k=k)
    with pytest.raises(InputError, match='no UPLO "X"'):
        linalg.eigh(np.eye(3), "X")


def test_transposes_integers_and_mixed_types(ac):
    a, b = np.array([[2, 1, 0], [0, 3, 1], [5, 0, 4]]), np.array([True, False, True])
    sent, real = ac.send(a), a.astype(np.float64)
    check_solution(real.T, b * 1.0, linalg.solve(sent.T, b))
    check_solution(real, real.T, linalg.solve(a.astype(np.float32), sent.T))
    check_solution(real.T, np.eye(3), linalg.inv(sent.T))
    check_lu(real.T, *linalg.lu(sent.T))
    assert linalg.solve(a, np.empty((3, 0))).shape == (3, 0)


def test_results_with_the_matrixs_rows_keep_its_keys(ac):
    a, keys = definite(5), list("dbeac")
    sent = ac.send(pd.DataFrame(a).assign(key=keys), id="key")
    for kept in [linalg.cholesky(sent), linalg.eigh(sent)[1], linalg.lu(sent)[0]]:
        assert list(kept.keys) == keys
    for other in [linalg.solve(sent, sent), linalg.inv(sent), linalg.lu(sent)[1]]:
        assert other.keys is None


def test_a_right_side_from_another_send_from_spark_is_refused(ac):
    a, b = definite(5), normal(5, 1)
    sent = send_pieces(ac, [(0, a, None)], order="first")
    check_solution(a, b, linalg.solve(sent, send_pieces(ac, [(1, b, None)], order="first")))
    with pytest.raises(InputError, match="need not line up"):
        linalg.solve(sent, send_pieces(ac, [(1, b, None)], order="second"))


def test_absent_rows_are_zero_in_a_square_matrix(ac):
    a = definite(5)
    a[2], a[:, 2] = 0, 0
    sent = send_at(ac, a[[0, 1, 3, 4]], [0, 1, 3, 4])
    assert linalg.det(sent) == 0
    check_eigh(a, *linalg.eigh(sent))
    with pytest.raises(NumericalError, match="singular"):
        linalg.solve(sent, np.ones(5))
    with pytest.raises(NumericalError, match="row 2 "):
        linalg.cholesky(sent)


def test_absent_rows_are_left_out_of_any_other(ac):
    a, b, positions = definite(4), normal(4, 2), [1, 2, 2**33, 2**33 + 5]
    sent = send_at(ac, a, positions)
    check_solution(a, b, linalg.solve(sent, send_at(ac, b, positions)))
    assert linalg.det(sent) == pytest.approx(np.linalg.det(a))
    factor, found = stored_rows(ac, linalg.cholesky(sent))
    assert list(found) == positions
    check_cholesky(a, factor)
    with pytest.raises(InputError, match="3 × 4, besides 7 absent rows"):
        linalg.inv(send_at(ac, a[:3], [0, 4, 9]))


def test_doctor_warns_of_a_kernel_below_the_processors():
    if platform.machine() != "x86_64" or " avx2 " not in Path("/proc/cpuinfo").read_text():
        pytest.skip("it takes a processor with AVX2")

    def doctor(kernel):
        environment = os.environ | {"OPENBLAS_CORETYPE": kernel}
        return subprocess.check_output(
            ["alchemist", "doctor"], env=environment, timeout=60
        ).decode()

    report = doctor("Nehalem")
    if "DYNAMIC_ARCH" not in report:
        pytest.skip("it takes an OpenBLAS that has several kernels")
    assert "which the kernel Nehalem does not use" in report
    assert "unset OPENBLAS_CORETYPE" in report
    if "avx512" not in Path("/proc/cpuinfo").read_text():
        assert "does not use" not in doctor("Haswell")
