"""LinearRegression and Ridge, against scikit-learn, LAPACK and NIST's certified values."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.datasets import load_diabetes, load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from alchemist import Array, InputError
from alchemist.ml import LinearRegression, Ridge
from ml.conformance import failed_checks

DIGITS = {
    "NoInt1": 13,
    "Norris": 11,
    "Pontius": 11,
    "Longley": 9.5,
    "Wampler1": 8,
    "Wampler4": 6.5,
    "Filip": 6,
}
DIABETES = load_diabetes(return_X_y=True, scaled=False)


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape)


def sparse(m, n, density):
    return scipy.sparse.random_array((m, n), density=density, format="csr", rng=0)


def weights_for(rows):
    return np.random.default_rng(1).integers(0, 4, rows).astype(float)


def method(context):
    return next(r.method for r in reversed(context.profile()) if "regression" in r.name)


def close(found, expected, tolerance):
    assert np.shape(found) == np.shape(expected)
    assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def by_svd(x, y, weights, alpha=0.0):
    """The least solution, and its intercept."""
    mean, level = (np.average(a, axis=0, weights=weights) for a in (x, y))
    u, s, vt = np.linalg.svd((x - mean) * np.sqrt(weights)[:, None], full_matrices=False)
    kept = s > 1e-12 * s[0]
    along = u[:, kept].T @ ((y - level) * np.sqrt(weights))
    coefficients = vt[kept].T @ (along * s[kept] / (s[kept] ** 2 + alpha))
    return coefficients, level - mean @ coefficients


@pytest.mark.parametrize("estimator", [LinearRegression(), Ridge()], ids=repr)
def test_scikit_learns_checks_pass(one, estimator):
    assert failed_checks(estimator) == {}


@pytest.mark.parametrize("intercept", [True, False])
def test_diabetes_gives_scikit_learns_attributes(two, intercept):
    x, y = DIABETES
    pairs = [
        (LinearRegression(), linear_model.LinearRegression(), ["singular_", "rank_"]),
        (Ridge(30), linear_model.Ridge(30, solver="svd"), []),
    ]
    for targets, weights in [(y, None), (y[:, None], None), (np.c_[y, -y, y**2], weights_for(442))]:
        for ours, theirs, more in pairs:
            for model in ours, theirs:
                model.set_params(fit_intercept=intercept).fit(x, targets, weights)
            for name in ["coef_", "intercept_", *more]:
                close(getattr(ours, name), getattr(theirs, name), 1e-11)
            close(ours.predict(x), theirs.predict(x), 1e-12)


def test_the_solver_that_was_asked_for_is_named(one):
    for solver in "auto", "svd", "sparse_cg":
        ours, theirs = Ridge(solver=solver), linear_model.Ridge(solver=solver)
        assert ours.fit(*DIABETES).solver_ == theirs.fit(*DIABETES).solver_


def test_nist_coefficients_have_their_certified_digits(ac, shared_data):
    for name, digits in DIGITS.items():
        text = (shared_data / "nist" / f"{name}.dat").read_text()
        certified = {int(i): float(x) for i, x in re.findall(r"^\s*B(\d+)\s+(\S+)\s", text, re.M)}
        data = np.loadtxt(text.splitlines()[60:])
        x = data[:, 1:] if name == "Longley" else data[:, 1:] ** [i for i in certified if i]
        model = LinearRegression(fit_intercept=0 in certified).fit(x, data[:, 0])
        found = np.r_[model.intercept_, model.coef_][list(certified)]
        assert_allclose(found, list(certified.values()), rtol=10.0**-digits, err_msg=name)


@pytest.mark.parametrize(
    ("condition", "last"), [(2, "Cholesky"), (1e3, "refinement"), (1e5, "QR"), (1e11, "QR")]
)
def test_the_error_is_that_of_qr_at_any_condition(two, condition, last):
    left = np.linalg.qr(np.c_[np.ones(600), normal(600, 12)])[0][:, 1:]
    values = np.geomspace(1, 1 / condition, 12)
    x, expected = left * values @ np.linalg.qr(normal(12, 12))[0], normal(12)
    model = Ridge(0).fit(x, x @ expected)
    assert last in method(two)
    assert (condition < 10) == method(two).endswith("Cholesky")
    close(model.coef_, expected, 1e-15 * max(condition, 10))
    close(LinearRegression().fit(x, x @ expected).singular_, values, 1e-13)


def test_huge_means_cost_no_digits(two):
    # Multiples of 2⁻¹⁰ stay exact when they are shifted.
    for m, n in [(300, 6), (12, 300)]:
        x, y, weights = np.round(normal(m, n) * 1024) / 1024, normal(m), weights_for(m)
        # The first rows are no guide to the mean.
        x[:, 1] += 64 * (np.arange(m) < 64)
        weights[:64] /= 1024
        shifted = x + 2.0 ** np.resize([40, 30, -10], n) * np.resize([1, -1], n)
        for model in LinearRegression(), Ridge(3), Ridge(3, solver="lsqr"):
            expected, _ = by_svd(x, y, weights, getattr(model, "alpha", 0))
            for data in shifted, scipy.sparse.csr_array(shifted):
                close(model.fit(data, y, weights).coef_, expected, 1e-10)
        close(LinearRegression().fit(shifted, y).coef_, by_svd(x, y, np.ones(m))[0], 1e-11)


def test_the_units_of_a_column_change_only_its_coefficient(two):
    x, y, units = normal(200, 5), normal(200), np.geomspace(1e-200, 1e200, 5)
    expected = LinearRegression().fit(x, y).coef_
    assert_allclose(LinearRegression().fit(x * units, y).coef_ * units, expected, rtol=1e-11)
    for unit in 1e-200, 1e200:
        assert_allclose(LinearRegression().fit(x * unit, y * unit).coef_, expected, rtol=1e-11)
    assert np.abs(Ridge().fit(x * 1e-200, y).coef_).max() < 1e-190


def test_constant_and_dependent_columns_give_the_least_norm(ac):
    x, y, weights = normal(80, 3), normal(80), weights_for(80)
    levels = np.eye(3)[np.arange(80) % 3]
    # The last is constant among the rows that count.
    x = np.c_[x, 2 * x[:, 0], np.full(80, 0.1), np.zeros(80), levels, np.where(weights, 0.3, 5)]
    for data in x, scipy.sparse.csr_array(x):
        for model in LinearRegression(), Ridge(0, solver="lsqr"), Ridge(1e-3):
            model.fit(data, y, weights)
            expected = by_svd(x, y, weights, getattr(model, "alpha", 0))
            close(np.r_[model.coef_, model.intercept_], np.r_[expected], 1e-10)
            assert not model.coef_[[4, 5, 9]].any()
    model = LinearRegression().fit(x, y, weights)
    close(model.coef_, by_svd(x, y, weights)[0], 1e-13)
    assert model.rank_ == 5
    flat = LinearRegression().fit(np.ones((5, 2)), np.arange(5))
    assert (flat.rank_, flat.intercept_, *flat.coef_, *flat.singular_) == (0, 2, 0, 0, 0, 0)
    assert LinearRegression().fit([[1.0, 2.0]], [3.0]).predict([[5.0, 5.0]]) == 3


def test_digits_have_rank_61(two):
    x, y = load_digits(return_X_y=True)
    ours, theirs = LinearRegression().fit(x, y), linear_model.LinearRegression().fit(x, y)
    assert ours.rank_ == theirs.rank_ == 61
    close(ours.coef_, theirs.coef_, 1e-10)
    close(ours.singular_, theirs.singular_, 1e-13)


def test_tol_cuts_singular_values_as_in_scikit_learn(two):
    for x in DIABETES[0], normal(20, 300) * np.geomspace(1, 1e-4, 20)[:, None]:
        y = normal(len(x))
        ours = LinearRegression(tol=0.02).fit(x, y)
        theirs = linear_model.LinearRegression(tol=0.02).fit(x, y)
        assert ours.rank_ == theirs.rank_ < 10
        close(ours.coef_, theirs.coef_, 1e-11)


def test_float32_keeps_its_type_and_takes_its_rounding_for_no_rank(two):
    x = normal(500, 3).astype(np.float32)
    x, y = np.c_[x, x[:, 0] + x[:, 1]], normal(500)
    model = LinearRegression().fit(x, y)
    assert model.rank_ == 3
    assert model.coef_.dtype == model.intercept_.dtype == model.predict(x).dtype == np.float32
    close(model.coef_, linear_model.LinearRegression().fit(x.astype(float), y).coef_, 1e-5)


def test_wide_data_needs_no_square_of_its_features(ac):
    x, y, weights = normal(8, 30_000) + 3, normal(8, 2), np.arange(8.0)
    model = LinearRegression().fit(x, y[:, 0], weights)
    close(model.coef_, by_svd(x, y[:, 0], weights)[0], 1e-13)
    assert (model.rank_, model.singular_.shape) == (6, (8,))
    model = Ridge([5e3, 1]).fit(x, y, weights)
    for found, target, alpha in zip(model.coef_, y.T, model.alpha, strict=True):
        close(found, by_svd(x, target, weights, alpha)[0], 1e-13)


@pytest.mark.parametrize("shape", [(200, 30), (30, 200)])
def test_iterations_on_sparse_data_reach_the_direct_solution(two, shape):
    x, y = sparse(*shape, 0.2) * np.geomspace(0.1, 10, shape[1]), normal(shape[0], 2)
    weights = weights_for(shape[0])
    model = Ridge([0, 0.5], solver="lsqr").fit(x, y, weights)
    assert method(two) == "LSMR"
    for k, alpha in enumerate(model.alpha):
        expected = np.r_[by_svd(x.toarray(), y[:, k], weights, alpha)]
        close(np.r_[model.coef_[k], model.intercept_[k]], expected, 1e-10)
    with pytest.warns(ConvergenceWarning, match="in 2 iterations"):
        assert Ridge(solver="lsqr", max_iter=2).fit(x, y).n_iter_.tolist() == [2, 2]


def test_a_million_sparse_columns_stay_sparse(two):
    x, y = sparse(1100, 1_000_000, 5e-6), normal(1100)
    y[np.diff(x.indptr) == 0] = 0
    close(LinearRegression().fit(x, y).predict(x), y, 1e-10)
    expected = linear_model.Ridge(tol=1e-13, solver="lsqr").fit(x, y).coef_
    close(Ridge().fit(x, y).coef_, expected, 1e-9)


def test_positive_coefficients_are_those_of_nnls(two):
    x, y = DIABETES
    centred = x - x.mean(axis=0)
    for model in LinearRegression(positive=True), Ridge(500, positive=True):
        stack = np.r_[centred, np.sqrt(getattr(model, "alpha", 0)) * np.eye(10)]
        expected = scipy.optimize.nnls(stack, np.r_[y - y.mean(), np.zeros(10)])[0]
        assert_allclose(model.fit(x, y).coef_, expected, rtol=1e-11)
        assert 0 < np.count_nonzero(model.coef_) < 10


def test_a_pipeline_is_searched_and_pickled(one):
    x, y = load_diabetes(return_X_y=True, as_frame=True)
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), ridge), {"ridge__alpha": [1, 300]}, cv=2)
        for ridge in (Ridge(), linear_model.Ridge())
    )
    scores = [search.fit(x, y).cv_results_["mean_test_score"] for search in (ours, theirs)]
    assert_allclose(*scores, rtol=1e-12)
    close(pickle.loads(pickle.dumps(ours)).predict(x), theirs.predict(x), 1e-12)


def test_arrays_give_arrays_with_their_keys(two):
    (x, y), weights = DIABETES, weights_for(442)
    table = pd.DataFrame(x).rename(columns=str).assign(y=y, w=weights, key=np.arange(442)[::-1])
    columns = {"X": list(table.columns[:10]), "y": "y", "w": "w"}
    X, Y, W = two.send(table, columns=columns, id="key")
    model, theirs = Ridge().fit(X, Y, W), linear_model.Ridge().fit(x, y, weights)
    predicted = model.predict(X)
    assert isinstance(predicted, Array)
    assert list(predicted.keys) == list(table.key)
    close(predicted.to_numpy(), theirs.predict(x), 1e-12)
    assert not any(isinstance(value, Array) for value in vars(model).values())
    assert model.score(X, Y, W) == pytest.approx(theirs.score(x, y, weights), rel=1e-12)
    assert model.score(X, y) == pytest.approx(theirs.score(x, y), rel=1e-12)
    assert np.isnan(model.score(X[:1], Y[:1]))


def test_bad_input_is_named(two):
    x, y = normal(300, 4), normal(300)
    holed, gap = x.copy(), np.where(np.arange(300) == 9, np.inf, y)
    holed[207, 2] = np.nan
    for model, arguments, message in [
        (LinearRegression(), (holed, y), "NaN at row 207, column 2"),
        (Ridge(), (scipy.sparse.csr_array(holed), y), "NaN at row 207, column 2"),
        (Ridge(), (x, gap), "infinity in y at row 9"),
        (Ridge(), (x, y[1:]), "299.*300 rows"),
        (Ridge(), (x, y, -np.ones(300)), "row 0 is negative"),
        (Ridge(-1), (x, y), "'alpha'"),
        (Ridge([1, 2]), (x, y), "'alpha'"),
        (Ridge(solver="sag"), (x, y), "'solver'"),
        (LinearRegression(n_jobs=2), (x, y), "n_jobs=2"),
    ]:
        with pytest.raises(InputError, match=message):
            model.fit(*arguments)
    with pytest.raises(InputError, match=r"3 features.*expecting 4"):
        Ridge().fit(x, y).predict(two.send(x[:, :3]))
