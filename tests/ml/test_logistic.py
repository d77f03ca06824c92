"""LogisticRegression, against scikit-learn and the conditions for a minimum."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax
from sklearn import linear_model
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from alchemist import Array, InputError
from alchemist.ml import LogisticRegression
from ml.conformance import failed_checks

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

WINE = load_wine(return_X_y=True)


def exact(**options):
    return linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12, **options)


def logs(model, x):
    margins = x @ model.coef_.T + model.intercept_
    return log_softmax(np.c_[0 * margins, margins] if margins.shape[1] == 1 else margins, axis=1)


def objective(model, x, y):
    ratio, w = model.l1_ratio, model.coef_
    penalty = ratio * np.abs(w).sum() + (1 - ratio) * (w**2).sum() / 2
    return penalty / model.C - logs(model, x)[np.arange(len(y)), y].sum()


def violation(model, x, y):
    """The largest subgradient of least norm, of the mean objective."""
    errors = (np.exp(logs(model, x)) - np.eye(len(model.classes_))[y])[:, -len(model.coef_) :]
    l1, w = model.l1_ratio / model.C, model.coef_
    slopes = (x.T @ errors).T + (1 - model.l1_ratio) / model.C * w
    least = np.where(w == 0, np.maximum(np.abs(slopes) - l1, 0), slopes + l1 * np.sign(w))
    return max(np.abs(least).max(), np.abs(errors.sum(axis=0)).max()) / len(y)


def noisy(m, n, classes=2):
    random = np.random.default_rng([m, n])
    x = random.standard_normal((m, n))
    scores = x @ random.standard_normal((n, classes)) / np.sqrt(n)
    return x, np.argmax(scores + random.gumbel(size=scores.shape), axis=1)


def test_scikit_learns_checks_pass(one):
    assert failed_checks(LogisticRegression()) == {}


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer, load_digits])
def test_unscaled_real_data_converges_to_scikit_learns_best(two, load):
    x, y = load(return_X_y=True)
    ours, theirs = LogisticRegression().fit(x, y), exact().fit(x, y)
    assert objective(ours, x, y) <= objective(theirs, x, y) * (1 + 1e-8)
    assert_array_equal(ours.predict(x), theirs.predict(x))
    assert_allclose(ours.predict_proba(x), theirs.predict_proba(x), atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_attributes_and_predictions_are_scikit_learns(ac, classes):
    x, y = noisy(150, 4, classes)
    x[:, 1:] *= x[:, 1:] > 0
    names, weights = np.array(["b", "a", "c"])[y], np.arange(150.0) % 4
    for data, options in [
        (x, {"C": 0.1}),
        (x, {"C": np.inf, "class_weight": "balanced"}),
        (scipy.sparse.csr_array(x), {"fit_intercept": False, "class_weight": {"a": 3}}),
    ]:
        ours = LogisticRegression(tol=1e-7, **options).fit(data, names, weights)
        theirs = exact(**options).fit(x, names, weights)
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-9)
        assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-9)
    assert_array_equal(ours.classes_, theirs.classes_)
    assert_array_equal(ours.predict(data), theirs.predict(x))
    for name in "decision_function", "predict_proba", "predict_log_proba":
        assert_allclose(getattr(ours, name)(data), getattr(theirs, name)(x), atol=1e-8)
    assert ours.score(data, names, weights) == theirs.score(x, names, weights)


@pytest.mark.parametrize("ratio", [0.5, 1])
def test_an_l1_penalty_is_minimised_on_unscaled_data(two, ratio):
    x, y = WINE
    for labels in y, (y == 1).astype(int):
        model = LogisticRegression(l1_ratio=ratio, solver="saga", tol=1e-8).fit(x, labels)
        assert violation(model, x, labels) < 1e-9
        assert 0 < np.count_nonzero(model.coef_) < model.coef_.size


@pytest.mark.parametrize(("classes", "ratio"), [(2, 0), (3, 0), (2, 1), (3, 0.5)])
def test_wide_data_is_fitted_without_a_hessian(two, classes, ratio):
    x, y = noisy(20, 2200, classes)
    x *= np.abs(x) > 1.5
    x[:, :3] *= 100
    for data in x, scipy.sparse.csr_array(x):
        model = LogisticRegression(l1_ratio=ratio, max_iter=300).fit(data, y)
        assert "Newton" not in next(r.method for r in two.profile()[::-1] if "logistic" in r.name)
        assert violation(model, x, y) < 1e-3


def test_a_million_sparse_columns_stay_sparse(two):
    x = scipy.sparse.random_array((500, 1_000_000), density=1e-5, format="csr", rng=0)
    y = np.arange(500) % 2
    ours, theirs = LogisticRegression().fit(x, y), linear_model.LogisticRegression().fit(x, y)
    assert objective(ours, x, y) <= objective(theirs, x, y) * (1 + 1e-8)
    assert ours.set_params(warm_start=True).fit(x, y).n_iter_ <= 2


def test_large_means_without_an_intercept_do_not_stall(two):
    for shape, mean in [((3000, 270, 2), 3000), ((100, 4, 2), 1e6), ((100, 4, 3), 1e7)]:
        x, y = noisy(*shape)
        x += mean
        ours = LogisticRegression(fit_intercept=False).fit(x, y)
        with warnings.catch_warnings(action="ignore"):
            theirs = exact(fit_intercept=False).fit(x, y)
        assert objective(ours, x, y) <= objective(theirs, x, y) * (1 + 1e-8)


def test_an_l1_penalty_is_minimised_with_large_means_and_no_intercept(two):
    x, y = noisy(60, 4, 3)
    model = LogisticRegression(l1_ratio=1, fit_intercept=False)
    # The minimum tends to a limit as the means grow.
    found = [objective(model.fit(x + mean, y), x + mean, y) for mean in (1e3, 1e4, 1e6)]
    assert_allclose(found, found[0], rtol=1e-4)
    assert found[0] < 0.95 * len(y) * np.log(3)


def test_huge_means_and_constant_columns_change_no_coefficient(two):
    x, y = noisy(200, 3)
    x = np.round(x * 1024) / 1024
    expected = np.c_[exact().fit(x, y).coef_, 0]
    shifted = np.c_[x + np.array([2.0**40, -(2.0**30), 0]), np.full(200, 0.1)]
    for data in shifted, scipy.sparse.csr_array(shifted):
        assert_allclose(LogisticRegression(tol=1e-7).fit(data, y).coef_, expected, atol=1e-10)
    units = np.array([1e-200, 1, 1e200])
    found = LogisticRegression(C=np.inf, tol=1e-7).fit(x * units, y).coef_ * units
    assert_allclose(found, exact(C=np.inf).fit(x, y).coef_, atol=1e-10)


def test_separable_classes_end_with_finite_coefficients(two):
    x, y = WINE
    model = LogisticRegression(C=np.inf).fit(x, y)
    assert objective(model, x, y) < 1e-6
    assert np.isfinite(model.predict_log_proba(x * 100)).all()


def test_float32_keeps_its_type(two):
    x, y = noisy(200, 5, 3)
    model = LogisticRegression().fit(x.astype(np.float32), y)
    assert model.coef_.dtype == model.predict_proba(x.astype(np.float32)).dtype == np.float32
    assert_allclose(model.coef_, exact().fit(x, y).coef_, atol=1e-6)


def test_too_few_iterations_warn_and_a_warm_start_goes_on(two):
    model, cold = LogisticRegression(max_iter=4, warm_start=True), LogisticRegression().fit(*WINE)
    with pytest.warns(ConvergenceWarning, match="in 4 iterations"):
        model.fit(*WINE)
    assert model.set_params(max_iter=100).fit(*WINE).n_iter_ == cold.n_iter_ - 4
    # A start that is worse than none is passed over.
    model.coef_ *= -1000
    assert_allclose(model.fit(*WINE).coef_, cold.coef_, atol=1e-6)
    with pytest.raises(InputError, match="warm start is for other classes than the 2 in y"):
        model.fit(WINE[0], WINE[1] % 2)


def test_the_deprecated_penalty_keeps_its_meaning(one):
    x, y = noisy(60, 3)
    for penalty, options in [("l1", {"l1_ratio": 1}), ("l2", {}), (None, {"C": np.inf})]:
        with pytest.warns(FutureWarning, match="penalty"):
            found = LogisticRegression(penalty).fit(x, y).coef_
        assert_array_equal(found, LogisticRegression(**options).fit(x, y).coef_)


def test_a_pipeline_is_searched_and_pickled(one):
    x, y = load_wine(return_X_y=True, as_frame=True)
    grid = {"logisticregression__C": [1e-3, 1]}
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=2, scoring="neg_log_loss")
        for model in (LogisticRegression(), exact())
    )
    scores = [search.fit(x, y).cv_results_["mean_test_score"] for search in (ours, theirs)]
    assert_allclose(*scores, rtol=1e-6)
    assert_array_equal(pickle.loads(pickle.dumps(ours)).predict(x), theirs.predict(x))


@pytest.mark.parametrize("labels", [[7, -2, 30], [1.0, 0.0, 2.0], [True, False, False]], ids=str)
def test_arrays_give_arrays_with_their_keys(two, labels):
    x, y = noisy(200, 3, 3)
    y, keys = np.array(labels)[y], [f"row {i}" for i in range(200)]
    table = pd.DataFrame(x, columns=list("abc")).assign(y=y, key=keys)
    X, Y = two.send(table, columns={"X": list("abc"), "y": "y"}, id="key")
    options = {"class_weight": {labels[0]: 2}}
    ours, theirs = LogisticRegression(**options).fit(X, Y), exact(**options).fit(x, y)
    assert_array_equal(ours.classes_, theirs.classes_, strict=True)
    for name in "predict", "predict_proba", "decision_function":
        found, expected = getattr(ours, name)(X), getattr(theirs, name)(x)
        assert isinstance(found, Array)
        assert (found.dtype, list(found.keys)) == (expected.dtype, keys)
        assert_allclose(found.to_numpy(), expected, atol=1e-6)
    assert ours.score(X, Y) == theirs.score(x, y)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_bad_input_is_named(two):
    x, y = noisy(300, 4)
    holed = x.copy()
    holed[207, 2] = np.nan
    for arguments, message in [
        ((holed, y), "NaN at row 207, column 2"),
        ((x, np.where(np.arange(300) == 9, np.nan, y)), "NaN at row 9"),
        ((x, np.ones(300)), "only one class"),
        ((x, y, y), "only one class"),
        ((x, y, -np.ones(300)), "row 0 is negative"),
        ((x, two.send(np.where(np.arange(300) == 250, 0.5, y))), "row 250 is 0.5"),
    ]:
        with pytest.raises(InputError, match=message):
            LogisticRegression().fit(*arguments)
    unsupported = {"solver": "liblinear", "dual": True, "intercept_scaling": 2, "n_jobs": 2}
    wrong = {"C": 0, "l1_ratio": 2, "penalty": "l3", "class_weight": {5: 1}, "max_iter": -1}
    for name, value in (unsupported | wrong).items():
        with pytest.raises(InputError, match=name):
            LogisticRegression(**{name: value}).fit(x, y)
    with pytest.raises(InputError, match=r"3 features.*expecting 4"):
        LogisticRegression().fit(x, y).predict(x[:, :3])
