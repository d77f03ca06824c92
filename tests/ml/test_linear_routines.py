"""What the linear routines do beyond the estimators: Spark's objectives, storage and cancelling."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from scipy.special import log_softmax
from sklearn import linear_model
from sklearn.datasets import load_diabetes, load_wine

from alchemist import InputError, _waiting, ml
from linalg.checks import send_at
from ml import test_storage

small = test_storage.small


def deviations(x, weights, convention):
    options = {"aweights": weights, "ddof": int(convention == "spark")}
    return np.sqrt([np.cov(column, **options) for column in x.T])


def least_subgradient(slopes, coefficients, l1):
    shrunk = np.maximum(np.abs(slopes) - l1, 0)
    return np.where(coefficients == 0, shrunk, slopes + l1 * np.sign(coefficients))


@pytest.mark.parametrize("convention", ["spark", "spark-normal"])
def test_linear_regression_minimises_sparks_objective(two, convention):
    x, y = load_diabetes(return_X_y=True, scaled=False)
    weights, lib = 1.0 + np.arange(442) % 3, two.library("ml")
    shares = weights / weights.sum()
    *spreads, spread = deviations(np.c_[x, y], weights, convention)
    for l1, standardise, intercept in np.ndindex(2, 2, 2):
        flags = {"standardise": bool(standardise), "intercept": bool(intercept)}
        found = lib.linear_regression(
            np.c_[x, np.ones(442)], y, weights, l1=l1, l2=3, convention=convention, **flags
        )
        *w, constant = found.coefficients.to_numpy()[0]
        w, s = np.array(w), np.array(spreads) ** standardise
        errors = x @ w + found.intercepts.to_numpy() - y
        slopes = x.T @ (shares * errors) + 3 / spread * s**2 * w
        assert constant == 0
        assert np.abs(least_subgradient(slopes, w, l1 * s)).max() < 1e-9
        if l1:
            penalty = np.abs(s * w).sum() + 3 / spread * ((s * w) ** 2).sum() / 2
            expected = (shares @ errors**2 / 2 + penalty) / spread**2
            assert found.history.to_numpy()[-1] == pytest.approx(expected, rel=1e-12)


def test_variances_are_the_diagonal_of_the_inverse_normal_matrix(two):
    x, y = load_diabetes(return_X_y=True, scaled=False)
    weights, lib, a = 1.0 + np.arange(442) % 3, two.library("ml"), np.c_[x, np.ones(442)]
    found = lib.linear_regression(x, y, weights, l2=40, variances=True).variances
    inverse = np.linalg.inv(a.T * weights @ a + np.diag([40] * 10 + [0]))
    assert_allclose(found.to_numpy(), np.diag(inverse), rtol=1e-9)
    assert lib.linear_regression(np.c_[x, x], y, variances=True).variances.shape == (0,)


def test_a_lasso_without_a_hessian_is_scikit_learns(two):
    random = np.random.default_rng(0)
    x = scipy.sparse.random_array((60, 2500), density=0.05, format="csr", rng=random)
    y = random.standard_normal(60)
    found = two.library("ml").linear_regression(x, y, l1=0.6, l2=0.6)
    expected = linear_model.ElasticNet(0.02, tol=1e-12).fit(x.toarray(), y).coef_
    assert found.converged
    assert_allclose(found.coefficients.to_numpy()[0], expected, atol=1e-6)


def test_logistic_regression_minimises_sparks_objective(two):
    x, y = load_wine(return_X_y=True)
    weights, lib = 1.0 + np.arange(178) % 3, two.library("ml")
    shares, s = weights / weights.sum(), deviations(x, weights, "spark")
    # Two classes with a row each, and a class that has no samples.
    for labels, l1 in [(y % 2, 0), (y + 1, 0), (y + 1, 0.02)]:
        options = {"convention": "spark", "standardise": True, "family": "multinomial"}
        found = lib.logistic_regression(x, labels, weights, l1=l1, l2=0.05, **options)
        w, b, history = (
            a.to_numpy() for a in (found.coefficients, found.intercepts, found.history)
        )
        logs, truth = log_softmax(x @ w.T + b, axis=1), np.eye(labels.max() + 1)[labels]
        slopes = (np.exp(logs) - truth).T * shares @ x + 0.05 * s**2 * w
        assert np.abs(least_subgradient(slopes, w, l1 * s) / s).max() < 1e-9
        penalty = l1 * np.abs(s * w).sum() + 0.025 * ((s * w) ** 2).sum()
        assert history[-1] == pytest.approx(penalty - shares @ (logs * truth).sum(axis=1))
        assert (found.converged, len(history)) == (True, found.iterations + 1)
        assert abs(b.sum()) < 1e-12
    for labels, options, message in [
        (y - 1, {}, "row 0 is -1"),
        (y, {"classes": 2}, "only 2 classes"),
        (y, {"family": "binomial"}, "there are 3"),
        (y * 10**9, {}, "more than 65536 classes"),
    ]:
        with pytest.raises(InputError, match=message):
            lib.logistic_regression(x, labels, convention="spark", **options)


@pytest.mark.parametrize("is_sparse", [False, True], ids=["dense", "sparse"])
@pytest.mark.all_cores
def test_spilled_rows_are_fitted_on_threads(small, is_sparse):
    random = np.random.default_rng(0)
    x, weights = random.standard_normal((120_000, 20)), np.arange(120_000) % 3
    y = x @ random.standard_normal(20) / 4 + random.standard_normal(len(x))
    with small.connect() as ac:
        X = ac.send(x, sparse=is_sparse)
        assert all(worker["spilled"] for worker in ac.status()["workers"])
        expected = linear_model.Ridge(0).fit(x, y, weights).coef_
        for model in ml.LinearRegression(), ml.LinearRegression(tol=0), ml.Ridge(0, solver="lsqr"):
            assert_allclose(model.fit(X, y, weights).coef_, expected, atol=1e-12)
        theirs = linear_model.LogisticRegression(tol=1e-8).fit(x, y > 0)
        ours = ml.LogisticRegression(tol=1e-6).fit(X, y > 0)
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
        assert ours.score(X, y > 0) == pytest.approx(theirs.score(x, y > 0), abs=1e-4)


def test_absent_rows_are_no_samples(ac):
    x, y = load_wine(return_X_y=True)
    positions = np.arange(178) ** 2 + 2**33 * (np.arange(178) > 90)
    X, Y = send_at(ac, x, positions), send_at(ac, y[:, None].astype(float), positions)
    for model in ml.Ridge(), ml.LogisticRegression(C=1e-3):
        expected = model.fit(x, y).score(x, y)
        assert model.fit(X, Y).score(X, Y) == pytest.approx(expected, rel=1e-12)


def test_a_long_fit_reports_progress_and_can_be_cancelled(two, monkeypatch):
    def interrupt_once_under_way(self, fraction):
        if 0 < fraction < 1:
            raise KeyboardInterrupt

    # LSMR would take minutes over so many targets.
    random = np.random.default_rng(0)
    x = random.standard_normal((400, 400)) * np.geomspace(1, 1e-9, 400) @ random.random((400, 400))
    with monkeypatch.context() as patch:
        patch.setattr(_waiting.Waiting, "_update", interrupt_once_under_way)
        with pytest.raises(KeyboardInterrupt):
            ml.Ridge(1e-12, solver="lsqr").fit(x, random.random((400, 1000)))
    assert ml.LinearRegression().fit([[0.0], [1.0]], [1.0, 3.0]).coef_ == pytest.approx(2)
