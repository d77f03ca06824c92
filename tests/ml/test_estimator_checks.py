"""scikit-learn's own checks, and its tools."""

import inspect
import pickle

import joblib
import numpy as np
import pytest
import sklearn.cluster
import sklearn.decomposition
import sklearn.preprocessing
from joblib.externals.loky import get_reusable_executor
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline

import alchemist
from alchemist.ml import EOF, PCA, KMeans, StandardScaler, TruncatedSVD
from harness import holdings, wait_until
from ml.conformance import failed_checks

WINE = load_wine(as_frame=True).data
PEERS = {
    PCA: sklearn.decomposition.PCA,
    TruncatedSVD: sklearn.decomposition.TruncatedSVD,
    StandardScaler: sklearn.preprocessing.StandardScaler,
    KMeans: sklearn.cluster.KMeans,
}
# Repeating a row changes the random start. scikit-learn's KMeans fails these two as well.
REPEATED_ROWS = {
    "check_sample_weight_equivalence_on_dense_data",
    "check_sample_weight_equivalence_on_sparse_data",
}


def estimators():
    return [PCA(3), TruncatedSVD(3), StandardScaler(), KMeans(3, random_state=0), EOF(3)]


@pytest.mark.parametrize(
    "estimator", [PCA(), TruncatedSVD(), StandardScaler(), KMeans(2), EOF(1)], ids=repr
)
def test_check_estimator_passes(one, estimator):
    allowed = REPEATED_ROWS if isinstance(estimator, KMeans) else set()
    failed = failed_checks(estimator)
    assert {name: error for name, error in failed.items() if name not in allowed} == {}


def test_the_parameters_are_scikit_learns():
    for ours, peer in PEERS.items():
        assert ours().get_params() == peer().get_params()
        assert list(inspect.signature(ours).parameters) == list(inspect.signature(peer).parameters)


def test_every_parameter_refuses_nonsense_by_name(one):
    for estimator in estimators():
        for name in estimator.get_params():
            with pytest.raises(alchemist.InputError, match="nonsense") as raised:
                clone(estimator).set_params(**{name: "nonsense"}).fit(WINE)
            assert name in str(raised.value)


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (PCA(iterated_power=3), "iterated_power"),
        (PCA(n_oversamples=20), "n_oversamples"),
        (PCA(power_iteration_normalizer="QR"), "power_iteration_normalizer"),
        (TruncatedSVD(n_iter=7), "n_iter"),
        (KMeans(algorithm="elkan"), "algorithm"),
        (KMeans(verbose=1), "verbose"),
    ],
)
def test_an_unsupported_parameter_names_itself(one, estimator, name):
    with pytest.raises(alchemist.InputError, match=f"does not support {name}="):
        estimator.fit(WINE)


def test_a_fitted_model_holds_nothing_on_the_server_and_outlives_it(server):
    with server.connect(workers=2) as first:
        X = first.send(WINE.to_numpy())
        before = holdings(first)
        models = [estimator.fit(X) for estimator in estimators()]
        wait_until(lambda: holdings(first)[0] == before[0])
        expected = [model.transform(X).to_numpy() for model in models]
    with server.connect(workers=1):
        for model, scores in zip(pickle.loads(pickle.dumps(models)), expected, strict=True):
            assert_allclose(model.transform(WINE.to_numpy()), scores, atol=1e-9)


def test_an_array_in_gives_an_array_out_with_its_keys(two):
    keys = [f"wine {i}" for i in range(len(WINE))][::-1]
    X = two.send(WINE.assign(name=keys), id="name")
    for model in estimators():
        results = [model.fit_transform(X), model.transform(X)]
        assert_allclose(results[0].to_numpy(), model.transform(WINE.to_numpy()), atol=1e-9)
        if hasattr(model, "inverse_transform"):
            results.append(model.inverse_transform(results[0]))
        for method in ("predict", "fit_predict", "score_samples"):
            if hasattr(model, method):
                results.append(getattr(model, method)(X))
        for result in results:
            assert isinstance(result, alchemist.Array)
            assert list(result.keys) == keys


def test_bad_input_is_named(two):
    X = WINE.to_numpy()
    for model in estimators():
        with pytest.raises(NotFittedError):
            model.transform(X)
        bad = X.copy()
        bad[7, 2] = np.inf if isinstance(model, StandardScaler) else np.nan
        for method in (model.fit, clone(model).fit(X).transform):
            with pytest.raises(alchemist.InputError, match=r"(NaN|infinity) at row 7, column 2"):
                method(bad)
        with pytest.raises(NotFittedError):
            model.transform(X)
        for narrow in (X[:, :5], two.send(X[:, :5])):
            with pytest.raises(alchemist.InputError, match=r"X has 5 features, but .* 13"):
                model.fit(X).transform(narrow)
    with pytest.raises(alchemist.InputError, match="NaN at row 0, column 4"):
        PCA().fit(np.ma.masked_greater(X[:, :5], 100))


def test_weights_are_checked(two):
    weights = np.ones(len(WINE))
    for model in (KMeans(3), StandardScaler()):
        for bad, message in [
            (np.where(np.arange(len(WINE)) % 100 == 50, -1, weights), "row 50 is negative"),
            (np.where(np.arange(len(WINE)) == 170, np.nan, weights), "row 170 is not finite"),
            (0 * weights, "all zero"),
            (weights[1:], r"\[177\], but X has 178 rows"),
        ]:
            with pytest.raises(alchemist.InputError, match=message):
                model.fit(WINE, sample_weight=bad)


def test_feature_names_are_kept_and_checked(one):
    steps = make_pipeline(StandardScaler(), PCA(2), KMeans(3, random_state=0))
    frame = steps.set_output(transform="pandas").fit_transform(WINE[::-1])
    assert list(frame.columns) == ["kmeans0", "kmeans1", "kmeans2"]
    assert list(frame.index) == list(WINE.index[::-1])
    assert list(steps[1].feature_names_in_) == list(WINE.columns)
    assert list(steps[:2].get_feature_names_out()) == ["pca0", "pca1"]
    with pytest.raises(alchemist.InputError, match="same order"):
        steps.transform(WINE[WINE.columns[::-1]])


def test_a_grid_search_over_a_pipeline_scores_as_scikit_learns(one):
    def search(scaler, pca, X, **options):
        folds = KFold(2, shuffle=True, random_state=0)
        grid = {"pca__n_components": [1, 4]}
        steps = make_pipeline(scaler(), pca())
        found = GridSearchCV(steps, grid, cv=folds, error_score="raise", **options)
        return found.fit(X).cv_results_["mean_test_score"]

    expected = search(PEERS[StandardScaler], PEERS[PCA], WINE)
    for X in (WINE, one.send(WINE)):
        with joblib.parallel_config(backend="threading"):
            assert_allclose(search(StandardScaler, PCA, X, n_jobs=2), expected, rtol=1e-10)


@pytest.mark.large
def test_the_processes_of_a_search_connect_for_themselves(server, monkeypatch):
    monkeypatch.setenv("ALCHEMIST_SERVER", str(server.connection_file))
    try:
        scores = cross_val_score(PCA(2), WINE, cv=2, n_jobs=2, error_score="raise")
    finally:
        get_reusable_executor().shutdown()
    assert_allclose(scores, cross_val_score(PEERS[PCA](2), WINE, cv=2), rtol=1e-8)
