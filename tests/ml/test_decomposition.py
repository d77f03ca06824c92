"""PCA and TruncatedSVD, against scikit-learn and against NumPy's SVD."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn import decomposition
from sklearn.datasets import load_diabetes, load_digits, load_wine

import alchemist
from alchemist.ml import PCA, TruncatedSVD

DIGITS, DIABETES, WINE = (load().data for load in (load_digits, load_diabetes, load_wine))
SHARED = ["components_", "explained_variance_", "explained_variance_ratio_", "singular_values_"]
EPSILON = np.finfo(float).eps


def assert_same(ours, peer, names, tol=1e-9):
    for name in names:
        expected = np.asarray(getattr(peer, name))
        atol = tol * abs(expected).max(initial=0)
        assert_allclose(getattr(ours, name), expected, rtol=0, atol=atol, err_msg=name)


def with_spectrum(m, values, seed=0):
    """A centred matrix with these singular values."""
    random = np.random.default_rng(seed)
    u = np.linalg.qr(np.c_[np.ones(m), random.normal(size=(m, len(values)))])[0][:, 1:]
    return (u * values) @ np.linalg.qr(random.normal(size=(len(values),) * 2))[0]


def method_of_last_fit(ac):
    return [call.method for call in ac.profile() if call.name == "ml.pca"][-1]


def test_pca_centres_the_rows(ac):
    scores = PCA(1).fit_transform([[1, 1], [1, 2], [4, 4], [5, 4]])
    assert scores[0, 0] == pytest.approx(-2.4412004, abs=1e-7)


def test_pca_of_digits_has_the_known_variance_ratios(ac):
    ratios = PCA(3).fit(DIGITS).explained_variance_ratio_
    assert_allclose(ratios, [0.1489059358, 0.1361877124, 0.1179459376], atol=1e-10)


@pytest.mark.parametrize("X", [DIGITS[:400], DIABETES, WINE], ids=["digits", "diabetes", "wine"])
def test_pca_agrees_with_scikit_learn(two, X):
    for n_components, whiten in [(4, False), (4, True), (0.95, False), ("mle", False)]:
        ours = PCA(n_components, whiten=whiten).fit(X)
        peer = decomposition.PCA(n_components, whiten=whiten, svd_solver="full").fit(X)
        assert (ours.n_components_, ours.n_samples_) == (peer.n_components_, peer.n_samples_)
        assert_same(ours, peer, SHARED)
        assert_allclose(ours.mean_, peer.mean_, rtol=1e-13, atol=1e-16)
        scores = peer.transform(X)
        assert_allclose(ours.transform(X), scores, atol=1e-8)
        assert_allclose(ours.inverse_transform(scores), peer.inverse_transform(scores), atol=1e-8)
        if n_components != "mle":
            assert_same(ours, peer, ["noise_variance_"])
            assert_allclose(ours.score_samples(X), peer.score_samples(X), rtol=1e-6)
            assert ours.score(X) == pytest.approx(peer.score(X), rel=1e-6)
            assert_allclose(ours.get_covariance(), peer.get_covariance(), rtol=1e-8, atol=1e-9)
            assert_allclose(ours.get_precision(), peer.get_precision(), rtol=1e-6, atol=1e-9)


def test_every_solver_and_storage_gives_the_same_components(two):
    X = DIGITS[:200]
    peer = decomposition.PCA(5, svd_solver="full").fit(X)
    for solver in ["full", "covariance_eigh", "arpack", "randomized"]:
        assert_same(PCA(5, svd_solver=solver, random_state=1).fit(X), peer, SHARED)
        assert ("Gram" in method_of_last_fit(two)) == (solver == "covariance_eigh")
    for data, tol in [
        (scipy.sparse.csc_matrix(X), 1e-9),
        (X.astype(np.float32), 1e-5),
        (scipy.sparse.csr_array(X, dtype=np.float32), 1e-4),
    ]:
        ours = PCA(5).fit(data)
        assert_same(ours, peer, [*SHARED, "mean_", "noise_variance_"], tol)
        assert ours.components_.dtype == ours.transform(data).dtype == data.dtype
        assert_allclose(ours.transform(data), peer.transform(X), atol=100 * tol)
        assert_allclose(ours.score_samples(data), peer.score_samples(X), rtol=100 * tol)


def test_faint_components_keep_their_accuracy(ac):
    values = np.geomspace(1, 1e-12, 12)
    X = with_spectrum(300, values)
    for k, is_gram in [(2, True), (9, False), (12, False)]:
        model = PCA(k).fit(X)
        assert ("eigenvectors" in method_of_last_fit(ac)) == is_gram
        assert_allclose(model.singular_values_, values[:k], rtol=0, atol=100 * EPSILON)
        assert_allclose(model.components_ @ model.components_.T, np.eye(k), atol=1e-13)
        noise = (values[k:] ** 2).sum() / 299 / max(12 - k, 1)
        assert model.noise_variance_ == pytest.approx(noise, rel=1e-4, abs=0)


@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csr_array])
def test_huge_means_extreme_scales_and_constant_columns_change_nothing(two, storage):
    X = np.round(DIABETES[:100] * 1024)
    peer = decomposition.PCA(3, svd_solver="full").fit(X)
    for shift, scale in [(2.0**40, 1), (0, 1e200), (0, 1e-200)]:
        data = storage(np.c_[X + shift, np.full(100, 0.1), np.zeros(100)] * scale)
        model = PCA(3, whiten=True).fit(data)
        assert_allclose(model.components_, np.c_[peer.components_, np.zeros((3, 2))], atol=1e-11)
        assert_allclose(model.explained_variance_ratio_, peer.explained_variance_ratio_, rtol=1e-12)
        assert_allclose(model.singular_values_, peer.singular_values_ * scale, rtol=1e-12)
        assert_allclose(model.transform(data).std(axis=0, ddof=1), 1, rtol=1e-5)
    constant = PCA(2, whiten=True).fit(storage(np.full((9, 3), 0.1)))
    assert not constant.explained_variance_.any() and not constant.explained_variance_ratio_.any()
    assert_allclose(constant.transform(np.full((1, 3), 0.1)), 0, atol=1e-15)


def test_wide_data_needs_no_covariance_matrix(ac):
    X = np.random.default_rng(0).normal(size=(6, 3000)) + 5
    for n_components in [2, 0.5, None]:
        ours, peer = PCA(n_components).fit(X), decomposition.PCA(n_components, svd_solver="full")
        assert_same(ours, peer.fit(X), SHARED[1:])
        assert_allclose(ours.components_[:5], peer.components_[:5], atol=1e-12)
    assert_allclose(ours.inverse_transform(ours.transform(X)), X, atol=1e-12)


def test_a_fraction_of_sparse_data_finds_as_many_components_as_it_needs(two):
    X = scipy.sparse.random_array((120, 50), density=0.1, rng=0)
    peer = decomposition.PCA(0.8, svd_solver="full").fit(X.toarray())
    assert peer.n_components_ > 16
    assert_same(PCA(0.8).fit(X), peer, SHARED)


def test_no_components_leave_only_noise(one):
    ours, peer = PCA(0).fit(WINE), decomposition.PCA(0).fit(WINE)
    assert ours.transform(WINE).shape == (178, 0)
    assert ours.score(WINE) == pytest.approx(peer.score(WINE))


def test_impossible_requests_are_refused(one):
    for model, X, message in [
        (PCA(14), WINE, "n_components=14 must be between 0 and .*13"),
        (PCA(1.0), WINE, "n_components"),
        (PCA("mle"), WINE[:5], "n_samples >= n_features"),
        (PCA(), WINE[:1], "1 sample"),
        (TruncatedSVD(14), WINE, "n_components=14"),
    ]:
        with pytest.raises(alchemist.InputError, match=message):
            model.fit(X)
    with pytest.raises(alchemist.NumericalError, match="no density"):
        PCA().fit(WINE[:5]).score(WINE)


def test_truncated_svd_agrees_with_scikit_learn(two):
    for X in [WINE, DIABETES, scipy.sparse.csr_array(DIGITS[:150]), DIGITS[:20]]:
        ours, peer = TruncatedSVD(4), decomposition.TruncatedSVD(4, algorithm="arpack")
        scores = peer.fit_transform(X)
        assert_allclose(ours.fit_transform(X), scores, atol=1e-8)
        assert_same(ours, peer, SHARED)
        assert_allclose(ours.inverse_transform(scores), peer.inverse_transform(scores), atol=1e-8)


def test_the_variance_along_a_huge_mean_does_not_cancel(two):
    X = np.round(DIABETES * 1024)
    model = TruncatedSVD(2).fit(X + 2.0**32)
    assert_allclose(model.explained_variance_, (X @ model.components_.T).var(axis=0), rtol=1e-10)


@pytest.mark.parametrize("store", [np.array, scipy.sparse.csr_array])
@pytest.mark.parametrize("shape", [(20, 3000), (400, 30)])
def test_the_variances_of_float32_have_all_its_digits(two, store, shape):
    random = np.random.default_rng(0)
    X = (random.normal(size=shape) * (random.random(shape) < 0.4)).astype(np.float32)
    X[:, 0] += 1e5
    X[:, 1] = 1e30
    exact = np.delete(X, 1, axis=1).astype(float)
    squares = np.linalg.svd(exact - exact.mean(axis=0), compute_uv=False) ** 2
    model = PCA(5, svd_solver="full").fit(store(X))
    rounding = 0.51 * np.finfo(np.float32).eps
    assert_allclose(model.explained_variance_, squares[:5] / (len(X) - 1), rtol=rounding)
    assert_allclose(model.explained_variance_ratio_, squares[:5] / squares.sum(), rtol=rounding)


def test_arpack_keeps_all_but_one_by_default(one):
    X = np.random.default_rng(0).normal(size=(30, 6))
    ours, peer = (kind(svd_solver="arpack").fit(X) for kind in (PCA, decomposition.PCA))
    assert ours.n_components_ == peer.n_components_
    assert_allclose(ours.noise_variance_, peer.noise_variance_)
