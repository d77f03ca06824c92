"""The statistics of columns, against NumPy, exact arithmetic and certified values."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

import alchemist
from alchemist import stats
from linalg.sweep import on_workers
from raw_client import Context

EPSILON = np.finfo(float).eps


def sample(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    mixed = random.normal(size=(rows, columns)) + random.normal(size=(rows, 1))
    return mixed * (random.random((rows, columns)) < 0.8)


@pytest.mark.parametrize("shape", [(2, 1), (3, 5), (9000, 7), (50,), (20, 3, 2), (4, 0)])
@pytest.mark.parametrize("dtype", ["float64", "float32", "int64", "bool"])
@on_workers(1, 3)
def test_summary_agrees_with_numpy(ac, shape, dtype):
    given = (3 * sample(shape[0], int(np.prod(shape[1:])))).reshape(shape).astype(dtype)
    found, exact = stats.summary(ac.send(given)), given.astype(float)
    assert found.count == len(given)
    expected = {
        "mean": exact.mean(0),
        "variance": exact.var(0, ddof=1),
        "std": exact.std(0, ddof=1),
        "min": exact.min(0),
        "max": exact.max(0),
        "nonzeros": np.count_nonzero(exact, 0),
        "norm_l1": np.abs(exact).sum(0),
        "norm_l2": np.linalg.norm(exact, axis=0),
    }
    for name, values in expected.items():
        result = getattr(found, name).to_numpy()
        assert_allclose(result, values, rtol=1e-12, atol=1e-14, err_msg=name, strict=True)


@pytest.mark.parametrize("shape", [(2, 2), (5000, 9), (3, 40), (30, 1100)])
def test_cov_and_corrcoef_agree_with_numpy(ac, shape):
    values = sample(*shape) + np.eye(shape[0], 1)
    sent = ac.send(values)
    for ddof in (0, 1):
        found = stats.cov(sent, ddof=ddof).to_numpy()
        assert_allclose(found, np.cov(values, rowvar=False, ddof=ddof), rtol=0, atol=1e-13)
    found = stats.corrcoef(sent).to_numpy()
    assert_allclose(found, np.corrcoef(values, rowvar=False), rtol=0, atol=1e-13)
    assert np.abs(found).max() == 1
    assert_array_equal(found.diagonal(), 1)
    assert_allclose(stats.cov(sent.T.T), stats.cov(ac.send(values.T).T), rtol=0, atol=1e-13)


def test_a_vector_is_one_variable(ac):
    assert stats.cov(ac.send([1, 2, 6])).shape == ()
    assert float(stats.cov(ac.send([1, 2, 6]))) == 7
    assert float(stats.corrcoef(ac.send([1, 2, 6]))) == 1


@pytest.mark.parametrize(("mean", "dtype"), [(1e9, "f8"), (1e15, "f8"), (1e6, "f4")])
@pytest.mark.parametrize("columns", [3, 1100])
@on_workers(1, 3)
def test_a_mean_that_dwarfs_the_spread_costs_no_accuracy(ac, mean, dtype, columns):
    values = (mean + sample(300, columns)).astype(dtype)
    exact = np.vectorize(Fraction)(values[:, :3].astype(float))
    centred = exact - exact.sum(0) / 300
    expected = (centred.T @ centred / 299).astype(float)
    sent, deviations = ac.send(values), np.sqrt(expected.diagonal())
    assert_allclose(stats.cov(sent).to_numpy()[:3, :3], expected, rtol=50 * EPSILON)
    assert_allclose(stats.summary(sent).std.to_numpy()[:3], deviations, rtol=50 * EPSILON)
    correlations = expected / np.outer(deviations, deviations)
    assert_allclose(stats.corrcoef(sent).to_numpy()[:3, :3], correlations, rtol=50 * EPSILON)


def test_nist_numacc4_has_its_certified_mean_and_deviation(ac, shared_data):
    *_, data = (shared_data / "nist" / "NumAcc4.dat").read_text().split("--\n")
    found = stats.summary(ac.send(np.array(data.split(), float)))
    assert found.count == 1001
    assert float(found.mean) == pytest.approx(10000000.2, rel=2 * EPSILON)
    assert float(found.std) == pytest.approx(0.1, rel=1e-7)


def test_columns_of_extreme_scale_neither_overflow_nor_vanish(ac):
    values, scales = sample(500, 3), np.array([1e300, 1, 1e-300])
    sent = ac.send(values * scales)
    found = stats.summary(sent)
    assert_allclose(found.std, values.std(0, ddof=1) * scales, rtol=1e-13)
    assert_allclose(found.norm_l2, np.linalg.norm(values, axis=0) * scales, rtol=1e-13)
    assert_allclose(stats.corrcoef(sent), np.corrcoef(values, rowvar=False), rtol=1e-13)
    assert stats.cov(sent).to_numpy()[0, 2] == pytest.approx(np.cov(values.T)[0, 2], rel=1e-13)


def test_a_small_covariance_of_a_huge_and_a_tiny_column_does_not_vanish(ac):
    values = 1 + 1e-15 * sample(20, 2)
    scaled = stats.cov(ac.send(values * [2.0**1000, 2.0**-1000])).to_numpy()
    assert scaled[0, 1] == scaled[1, 0] == stats.cov(ac.send(values)).to_numpy()[0, 1] != 0


@pytest.mark.parametrize(("dtype", "power"), [("f8", 1021), ("f8", -1000), ("f4", 125)])
def test_principal_components_and_their_ratios_do_not_depend_on_scale(ac, dtype, power):
    pca, values = ac.library("stats").pca, sample(300, 9).astype(dtype)
    found, expected = pca(np.ldexp(values, power), 2), pca(values, 2)
    for name in ["components", "variance_ratio"]:
        assert_allclose(getattr(found, name), getattr(expected, name), atol=np.finfo(dtype).eps)


def test_constant_and_missing_values_touch_only_their_own_column(ac):
    values = sample(77, 5)
    values[:, 0], values[70, 1], values[3, 2] = 0.1, np.nan, np.inf
    sent = ac.send(values)
    found, clean = stats.summary(sent), values[:, 3:]
    assert_array_equal(found.mean.to_numpy()[:3], [0.1, np.nan, np.inf])
    assert_array_equal(found.variance.to_numpy()[:3], [0, np.nan, np.nan])
    assert_array_equal(found.max, values.max(0))
    correlations = stats.corrcoef(sent).to_numpy()
    assert np.isnan(correlations[:3]).all()
    assert_allclose(correlations[3:, 3:], np.corrcoef(clean.T), rtol=1e-13)
    assert_array_equal(stats.cov(sent).to_numpy()[0, [0, 3, 4]], 0)


def test_cosines_are_not_centred_and_are_zero_for_a_zero_column(ac):
    found = ac.library("stats").cosines(ac.send([[3.0, 0, 1], [4, 0, 0]]))
    assert_allclose(found, [[1, 0, 0.6], [0, 0, 0], [0.6, 0, 1]], rtol=4 * EPSILON)


def test_principal_components_have_the_known_variance_ratios(ac):
    pca = ac.library("stats").pca
    small = pca(ac.send([[0, 1, 2], [3, 4, 5], [6, 7, 8], [9, 0, 1]]), 3)
    assert_allclose(small.variance_ratio, [4 / 7, 3 / 7, 0], atol=1e-15)
    digits = pca(ac.send(load_digits().data + 1e9), 3)
    assert_allclose(digits.variance_ratio, [0.1489059358, 0.1361877124, 0.1179459376], rtol=1e-9)


@pytest.mark.parametrize(("shape", "k"), [((200, 30), 4), ((3, 6), 5), ((12, 70_000), 2)])
def test_principal_components_diagonalise_the_covariance(ac, shape, k):
    values = sample(*shape)
    components, variance, _ = map(np.asarray, ac.library("stats").pca(ac.send(values), k))
    centred = values - values.mean(0)
    expected = np.pad(np.linalg.svdvals(centred) ** 2 / (shape[0] - 1), (0, k))[:k]
    scores, bound = centred @ components.T, 1e-13 * expected[0]
    assert_allclose(components @ components.T, np.eye(k), atol=1e-13)
    assert_allclose(variance, expected, rtol=0, atol=bound)
    assert_allclose(np.cov(scores.T), np.diag(expected), rtol=0, atol=bound)


def test_absent_rows_are_not_observations(server):
    values, indices = sample(4, 2), [0, 1, 2**33, 2**33 + 1]
    with Context(server, 3) as context:
        context.commit("a", [context.put(context.begin("a", indexed=True), 1, values, indices)])
        operand = {"a": {"array": {"id": "a"}}}
        context.request("call", id="c", library="stats", routine="cov", arguments=operand)
        assert_allclose(context.fetch("c.0")[0], np.cov(values.T), rtol=1e-14)


def test_what_has_no_answer_is_refused(ac):
    one_row, holed = ac.send([[1.0, 2.0]]), sample(9, 3)
    holed[7, 2] = np.nan
    pca = ac.library("stats").pca
    assert_array_equal(stats.summary(one_row).variance, [0, 0])
    for call, pattern in [
        (lambda: stats.summary(np.empty((0, 3))), "needs at least 1 row, but the array has 0"),
        (lambda: stats.cov(one_row), "cov needs at least 2 rows"),
        (lambda: stats.cov(one_row, ddof=-1), "ddof is -1"),
        (lambda: stats.corrcoef(np.ones((2, 2, 2))), "has 3 dimensions"),
        (lambda: pca(holed, 4), "k is 4, but must be from 1 to 3"),
        (lambda: pca(holed, 1), "NaN at row 7, column 2"),
    ]:
        with pytest.raises(alchemist.InputError, match=pattern):
            call()
