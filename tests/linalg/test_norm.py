import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from alchemist import Array, InputError, linalg
from linalg.checks import check_residual, normal, scale_of, send_at, send_pieces, stored_rows
from linalg.sweep import sweep

POWERS = [None, 0, 1, 2, 3, 0.5, -0.5, -1, -2, np.inf, -np.inf]
ELEMENTWISE = [None, "fro", 1, -1, np.inf, -np.inf]
SINGULAR = [2, -2, "nuc"]


@pytest.fixture
def ac(server):
    with server.connect(workers=2) as context:
        yield context


def spread(ac, a):
    """A matrix with rows on every worker, which a small one does not get by itself."""
    return send_pieces(ac, [(i, rows, None) for i, rows in enumerate(np.array_split(a, 3))])


def check_as_numpy(sent, a, *options):
    """The same norm, or an error where NumPy has one."""
    try:
        with np.errstate(all="ignore"):
            expected = np.linalg.norm(a, *options)
    except ValueError:
        with pytest.raises(InputError):
            linalg.norm(sent, *options)
        return
    found = linalg.norm(sent, *options)
    assert isinstance(found, Array if expected.ndim else float), options
    assert_allclose(found, expected, rtol=1e-13, strict=True, err_msg=str(options))


@sweep(distributed={(1200, 1200): "norm by rows"}, workers=[2], hardness=0)
def test_norm(problem):
    a = problem.matrix() if problem.m < 1000 else normal(problem.m, problem.n)
    sent, scale = problem.ac.send(a), scale_of(a)
    for order, axis in [(None, None), (1, None), (2, 1), (3, 0)]:
        expected = np.linalg.norm(a / scale, order, axis)
        found = np.asarray(linalg.norm(sent, order, axis))
        assert found.shape == expected.shape
        assert axis is None or found.dtype == a.dtype
        check_residual(found / scale - expected, expected.max(initial=0), a.dtype, most=20)


@sweep(hardness=0.5, derived=True)
def test_norms_from_singular_values(problem):
    a, order = problem.matrix(), SINGULAR[(problem.m + problem.n + 1) % 3]
    if a.size:
        error = linalg.norm(a, order) / scale_of(a) - np.linalg.norm(a / scale_of(a), order)
        check_residual(error, np.linalg.norm(a / scale_of(a), "nuc"), a.dtype)


@pytest.mark.parametrize("shape", [(7, 4), (1, 3), (0, 3), (3, 0)])
def test_every_order_and_axis_of_a_matrix_is_numpys(ac, shape):
    a = normal(*shape)
    sent = spread(ac, a) if len(a) > 3 else ac.send(a)
    options = [*itertools.product(POWERS, [0, -1]), (3, None), ("fro", 0)]
    options += itertools.product(ELEMENTWISE + SINGULAR, [None, (1, 0)])
    for turn, (order, axis) in enumerate(options):
        check_as_numpy(sent, a, order, axis, turn % 3 == 0)
        check_as_numpy(sent.T, a.T, order, axis, turn % 3 == 1)


def test_vectors_and_numbers_have_numpys_norms(ac):
    for a in [normal(9), np.array([0.0, -3]), np.zeros(0), np.array(-2.0), np.arange(4)]:
        for order in [*POWERS, "fro"]:
            check_as_numpy(a, a, order, None, order == 1)
    assert linalg.norm([True, False, True], 1) == 2


def test_more_dimensions_have_numpys_norms(ac):
    a = normal(5, 2, 3, 4)
    sent = ac.send(a)
    for order in [None, 1]:
        check_as_numpy(sent, a, order)
    for axis, order in itertools.product(range(4), [2, -1]):
        check_as_numpy(sent, a, order, axis, order == 2)
    for axes in itertools.permutations(range(4), 2):
        for order in ["fro", 1, -np.inf, *([] if 0 in axes else SINGULAR)]:
            check_as_numpy(sent, a, order, axes, order == 1)
    with pytest.raises(InputError, match="cannot take axis 0"):
        linalg.norm(sent, 2, (0, 1))


@pytest.mark.parametrize("value", [np.nan, np.inf, 0])
@pytest.mark.parametrize("row", [0, 6])
def test_special_values_act_as_in_numpy_on_any_worker(ac, value, row):
    a = normal(7, 3)
    a[row, 1] = a[3, 2] = value
    a[4, 2] = 0
    sent = spread(ac, a)
    for options in [*itertools.product(POWERS, [0, 1]), *zip(ELEMENTWISE, strict=True)]:
        check_as_numpy(sent, a, *options)


def test_norms_from_singular_values_refuse_nan(ac):
    a = normal(9, 2, 2)
    a[7, 1, 0] = np.nan
    for order in SINGULAR:
        for arguments in [(a.reshape(9, 4), order), (a, order, (1, 2))]:
            with pytest.raises(InputError, match="NaN at row 7, column 2"):
                linalg.norm(*arguments)


@pytest.mark.parametrize("order", [2, 7, 500, -1, -7, 0.5])
def test_each_vector_is_scaled_by_itself(ac, order):
    a, scales = 1 + np.abs(normal(7, 4)) / 4, np.array([1e-300, 1e-160, 1, 1e300])
    expected = np.linalg.norm(a, order, 0) * scales
    assert_allclose(linalg.norm(spread(ac, a * scales), order, 0), expected, rtol=1e-13)
    assert_allclose(linalg.norm((a * scales).T.copy(), order, 1), expected, rtol=1e-13)


def test_long_float32_sums_are_accurate(ac):
    sent, value = ac.send(np.full((2_000_000, 2), 0.1, np.float32)), float(np.float32(0.1))
    assert linalg.norm(sent) == pytest.approx(2000 * value, rel=1e-12)
    assert_allclose(linalg.norm(sent, 1, 0), [2e6 * value] * 2, rtol=1e-7)


def test_norms_of_rows_have_their_keys(ac):
    sent = ac.send(pd.DataFrame(normal(3, 2)).assign(key=list("cab")), id="key")
    assert list(linalg.norm(sent, axis=1).keys) == list("cab")
    assert linalg.norm(sent, axis=0).keys is None


def test_absent_rows_count_as_zeros_and_take_no_memory(ac):
    a = normal(5, 4) * np.c_[[1, 0, 1, 1, 0]]
    sent = send_at(ac, a[[0, 2, 3]], [0, 2, 3], rows=5)
    for options in [
        *itertools.product(POWERS, [0, 1]),
        *zip([*ELEMENTWISE, 2, "nuc"], strict=True),
    ]:
        check_as_numpy(sent, a, *options)
    assert linalg.norm(sent, -2) == 0
    far = send_at(ac, np.array([[3.0, 4], [0, 1], [5, 12]]), [0, 1, 2**33])
    values, positions = stored_rows(ac, linalg.norm(far, axis=1, keepdims=True))
    assert_array_equal([values[:, 0], positions], [[5, 1, 13], [0, 1, 2**33]])


def test_bad_options_are_named(ac):
    for options, message in [
        ((3,), "matrices have no norm 3;"),
        (("max",), 'matrices have no norm "max"'),
        (("nuc", 0), 'vectors have no norm "nuc"'),
        ((np.nan, 0), "ord is NaN"),
        ((None, -3), "no axis -3 in an array of 2 dimensions"),
        ((None, (1, -1)), "axis 1 is given twice"),
    ]:
        with pytest.raises(InputError, match=message):
            linalg.norm(normal(3, 2), *options)


def test_an_empty_tuple_of_axes_is_refused(ac):
    with pytest.raises(InputError, match="1 or 2 axes, not 0"):
        linalg.norm(np.ones((2, 2)), axis=())
