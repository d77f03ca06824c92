import re
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from alchemist import InputError, NumericalError, linalg
from linalg.checks import (
    check_residual,
    check_values,
    conditioned,
    normal,
    scale_of,
    send_at,
    send_pieces,
)
from linalg.sweep import on_workers, sweep

DIGITS = {
    "NoInt1": 13,
    "Norris": 11,
    "Pontius": 11,
    "Longley": 9.5,
    "Wampler1": 8,
    "Wampler4": 6.5,
    "Filip": 6,
}


def check_minimiser(a, b, x, dropped=0):
    """The residual is orthogonal to each column, up to a backward error of ε, or of the singular
    values that were `dropped`."""
    assert (x.shape, x.dtype) == (a.shape[1:] + b.shape[1:], a.dtype)
    dtype, scale = a.dtype, scale_of(a)
    a, b = a / scale, b / scale
    size = np.linalg.norm(a) * (np.linalg.norm(a) * np.linalg.norm(x) + np.linalg.norm(b))
    check_residual(a.T @ (b - a @ x), size, dtype, most=10 + dropped / np.finfo(dtype).eps)


@sweep(distributed={(640, 620): "QR by ScaLAPACK", (620, 640): "ScaLAPACK"}, workers=[4])
def test_lstsq(problem):
    m, n = problem.m, problem.n
    a, b = problem.matrix(), problem.right_side(*[(), (1,), (3,)][(m + n) % 3])
    x, residuals, rank, s = linalg.lstsq(a, b)
    x, residuals, cutoff = np.asarray(x), np.asarray(residuals), 10 * min(m, n) * problem.eps
    check_values(a, s)
    check_minimiser(a, b, x, cutoff if rank < min(m, n) else 0)
    if problem.condition * cutoff < 0.1:
        assert rank == min(m, n)
        expected = np.linalg.pinv(a / scale_of(a), 0) @ (b / scale_of(a))
        check_residual(x - expected, problem.condition**2 * np.linalg.norm(expected), a.dtype)
    elif problem.condition * cutoff > 10:
        assert rank < min(m, n)
    assert residuals.shape == ((b.size // m if m > n == rank else 0),)
    if residuals.size and problem.scale == 1:
        expected = np.sum((b - a.astype(float) @ x) ** 2, axis=0)
        check_residual(residuals - expected, problem.condition * np.sum(b * b), a.dtype)


@pytest.mark.parametrize("name", DIGITS)
def test_nist_coefficients_have_their_certified_digits(ac, shared_data, name):
    text = (shared_data / "nist" / f"{name}.dat").read_text()
    certified = {int(i): float(x) for i, x in re.findall(r"^\s*B(\d+)\s+(\S+)\s", text, re.M)}
    data = np.loadtxt(text.splitlines()[60:])
    y, variables = data[:, :1], data[:, 1:]
    a = np.c_[np.ones_like(y), variables] if name == "Longley" else variables ** list(certified)
    spread = send_pieces(ac, [(i, rows, None) for i, rows in enumerate(np.array_split(a, 4))])
    for sent in [ac.send(a), spread]:
        x, _, rank, _ = linalg.lstsq(sent, y[:, 0])
        assert rank == len(certified)
        assert_allclose(x, list(certified.values()), rtol=10.0 ** -DIGITS[name])


def test_columns_x_and_2x_give_the_minimum_norm(ac):
    for rows in [1, 2, 50]:
        x = normal(rows)
        solution, residuals, rank, _ = linalg.lstsq(np.c_[x, 2 * x], x)
        assert_allclose(solution, [0.2, 0.4], rtol=1e-14)
        assert (rank, residuals.shape) == (1, (0,))


@pytest.mark.parametrize("shape", [(300, 8), (8, 8)])
def test_the_units_of_a_column_change_only_its_coefficient(ac, shape):
    a, b, units = normal(*shape), normal(shape[0]), np.geomspace(1e-250, 1e250, shape[1])
    x, _, rank, _ = linalg.lstsq(a * units, b)
    assert rank == shape[1]
    assert_allclose(np.asarray(x) * units, np.linalg.lstsq(a, b)[0], rtol=1e-11)


def exact_minimum_norm(left, right, b):
    """A⁺b in rational arithmetic, for A = left @ right, both of full rank."""

    def solve(a, b):
        both = np.c_[a, b]
        for i in range(len(a)):
            both[i] /= both[i, i]
            both -= np.outer(both[:, i] * (np.arange(len(a)) != i), both[i])
        return both[:, -1]

    left, right, b = (np.vectorize(Fraction)(x.astype(float)) for x in (left, right, b))
    return (right.T @ solve(right @ right.T, solve(left.T @ left, left.T @ b))).astype(float)


@pytest.mark.parametrize("rows", [40, 7, 5, 4])
@pytest.mark.parametrize("spread", [1, 20, 200])
def test_the_norm_is_least_in_the_original_units_however_they_differ(ac, rows, spread):
    # Two pairs of twins, a column that is zero, and two that stand alone, each in its own units.
    left, b = normal(rows, 4), normal(rows)
    right = np.eye(4)[:, [0, 0, 1, 2, 3, 2, 1]] * [1, 2, 1, 1, 1, 4, 0]
    right *= 2.0 ** (spread * np.array([1, 1, -1, -1, 0, -1, 0]))
    x, _, rank, _ = linalg.lstsq(left @ right, b)
    assert rank == 4
    assert_allclose(x, exact_minimum_norm(left, right, b), rtol=1e-10)


@pytest.mark.parametrize(("shape", "condition"), [((300, 6), 10), ((300, 6), 1e10), ((7, 6), 10)])
@pytest.mark.parametrize("sides", [0, 16, 17])
@on_workers(1, 3)
def test_any_number_of_right_sides_is_solved(ac, shape, condition, sides):
    a, b = conditioned(*shape, condition), normal(shape[0], sides)
    x, residuals, rank, _ = linalg.lstsq(a, b)
    check_minimiser(a, b, np.asarray(x))
    assert (rank, residuals.shape) == (6, (sides,))


def test_a_solution_of_several_blocks_is_right(server):
    a, b = normal(400, 270) @ normal(270, 300), normal(400, 2)
    with server.connect(workers=2):
        for columns in [270, 300]:
            x, _, rank, _ = linalg.lstsq(a[:, :columns], b)
            assert rank == 270
            assert_allclose(x, np.linalg.lstsq(a[:, :columns], b)[0], atol=1e-8)


@pytest.mark.parametrize(
    ("condition", "method"), [(1, "Cholesky"), (1e4, "Cholesky"), (1e12, "TSQR")]
)
def test_a_tall_matrix_is_not_copied(traced, condition, method):
    _, methods = traced(2, "--memory=7M")
    a, b = conditioned(40_000, 30, condition), normal(40_000)
    check_minimiser(a, b, np.asarray(linalg.lstsq(a, b)[0]))
    assert any(method in name for name in methods())


def test_a_float32_column_of_nine_million_rows_has_rank_one(server):
    a = normal(9_000_000, 1, dtype=np.float32)
    with server.connect(workers=2):
        x, _, rank, _ = linalg.lstsq(a, 2 * a[:, 0])
        assert (rank, float(x)) == (1, pytest.approx(2, rel=1e-6))


def test_rcond_sets_the_rank(ac):
    a, b = np.array([[1, 1], [1, 1 + 1e-6], [1, 1]]), np.ones(3)
    assert [linalg.lstsq(a, b, rcond)[2] for rcond in [None, -1, 0, 1e-5, 1]] == [2, 2, 2, 1, 0]
    x, _, rank, s = linalg.lstsq(np.zeros((3, 2)), b)
    assert_array_equal([*np.asarray(x), rank, *np.asarray(s)], 0)


def test_other_types_and_transposes_are_solved_in_float64(ac):
    a, b = np.arange(12).reshape(3, 4) ** 2, np.array([1, 0, 1, 1], np.float32)
    x = linalg.lstsq(ac.send(a).T, b)[0]
    assert x.dtype == np.float64
    assert_allclose(x, np.linalg.lstsq(a.T, b.astype(float))[0], rtol=1e-11)


def test_only_the_rows_of_a_that_were_sent_count(ac):
    a, b, positions = normal(6, 2), normal(6, 1), [0, 2, 3, 2**33, 2**33 + 1, 2**33 + 5]
    sides = send_at(ac, b, [1, *positions[1:]])
    b[0] = 0
    x, residuals, _, _ = linalg.lstsq(send_at(ac, a, positions), sides)
    for found, expected in zip([x, residuals], np.linalg.lstsq(a, b), strict=False):
        assert_allclose(found, expected, rtol=1e-13)


@pytest.mark.parametrize("shape", [(9, 3), (3, 3), (3, 9)])
def test_the_solution_has_no_keys(ac, shape):
    table = pd.DataFrame(normal(*shape)).assign(key=range(5, 5 + shape[0]))
    a = ac.send(table, id="key")
    assert linalg.lstsq(a, a)[0].keys is None


@pytest.mark.parametrize("shape", [(200, 4), (9, 9), (9, 20)])
def test_the_first_value_that_is_not_finite_is_named(ac, shape):
    a, b = normal(*shape), normal(shape[0], 2)
    a[7, 2] = np.nan
    with pytest.raises(InputError, match="matrix with NaN at row 7, column 2"):
        linalg.lstsq(a, b)
    b[5, 1] = np.inf
    with pytest.raises(InputError, match="right side with infinity at row 5, column 1"):
        linalg.lstsq(normal(*shape), b)


@on_workers(3)
def test_bad_arguments_are_refused(ac):
    a = normal(6, 2)
    for arguments, message in [
        ((a, normal(5)), "a is 6 × 2 and b has 5 rows"),
        ((a, normal(6, 1, 1)), "it has 3 dimensions"),
        ((a[:, 0], a), "2 dimensions, but this array has 1"),
        ((a, a, np.nan), "rcond is NaN"),
        ([send_pieces(ac, [(0, a, None)], order=order) for order in "xy"], "line up"),
    ]:
        with pytest.raises(InputError, match=message):
            linalg.lstsq(*arguments)
    with pytest.raises(NumericalError, match="solution is too large for float64"):
        linalg.lstsq(a * 1e-200, a * 1e200)


def test_subnormal_entries_have_a_solution(server):
    with server.connect(workers=2):
        for scale, dtype in [(1e-39, np.float32), (1e-310, np.float64)]:
            for a in [normal(5, 3), normal(3, 5)]:
                tiny = (a * scale).astype(dtype)
                expected = np.linalg.lstsq(a, a[:, 0])[0]
                spacing = float(np.finfo(dtype).smallest_subnormal) / scale
                assert_allclose(linalg.lstsq(tiny, tiny[:, 0])[0], expected, 0, 100 * spacing)
