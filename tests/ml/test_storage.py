"""Samples that are spilled, shared among threads, far apart, or too wide to make dense."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster, decomposition

from alchemist import _waiting
from alchemist.ml import EOF, PCA, KMeans, StandardScaler, TruncatedSVD
from harness import Server
from linalg.checks import send_at, stored_rows

BUDGET = 8 << 20


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Two workers of two threads, which spill."""
    folder = tmp_path_factory.mktemp("spill")
    server = Server(folder, 2, "--threads=2", "--memory", BUDGET, "--state-dir", folder / "state")
    yield server
    server.stop()


def blobs(m, n):
    random = np.random.default_rng(0)
    centres = random.normal(size=(4, n)) * 3
    return centres[random.integers(0, 4, m)] + random.normal(size=(m, n)) / np.arange(1, n + 1)


@pytest.mark.parametrize(
    "is_sparse", [False, pytest.param(True, marks=pytest.mark.large)], ids=["dense", "sparse"]
)
@pytest.mark.all_cores
def test_each_model_fits_and_transforms_spilled_samples(small, is_sparse):
    X = blobs(70_000 if is_sparse else 56_000, 40)
    X[abs(X) < 1] = 0
    weights = np.arange(len(X)) % 3
    with small.connect() as ac:
        A = ac.send(X, sparse=is_sparse)
        assert all(worker["spilled"] for worker in ac.status()["workers"])

        peer = decomposition.PCA(svd_solver="full").fit(X)
        for model in [PCA(2), PCA(), EOF(2)]:
            values = model.fit(A).singular_values_
            assert_allclose(values, peer.singular_values_[: len(values)], atol=1e-9)
        assert_allclose(model.transform(A).to_numpy(), peer.transform(X)[:, :2], atol=1e-9)
        values = np.linalg.svdvals(X)[:2]
        assert_allclose(TruncatedSVD(2).fit(A).singular_values_, values, rtol=1e-12)

        scaler = StandardScaler(with_mean=False).fit(A, sample_weight=weights)
        assert_allclose(scaler.var_, np.cov(X.T, aweights=weights, ddof=0).diagonal(), rtol=1e-11)
        assert_allclose(scaler.transform(A).to_numpy(), X / scaler.scale_)

        labels = cluster.KMeans(4, random_state=0).fit(X).labels_
        for init in ["k-means++", "k-means||"]:
            model = KMeans(4, init=init, random_state=0).fit(A, sample_weight=weights)
            assert len(np.unique(4 * labels + model.labels_)) == 4
            means = [np.average(X, 0, weights * (model.labels_ == c)) for c in range(4)]
            assert_allclose(model.cluster_centers_, means, atol=1e-11)


def test_wide_sparse_samples_stay_sparse(small):
    """A dense copy would take 40 times the budget."""
    X = scipy.sparse.random_array((4000, 20_000), density=2e-4, rng=0, format="csr")
    X = X.multiply(1 + 30 * (np.arange(4000) < 10)[:, None]).tocsr()
    with small.connect():
        expected = decomposition.PCA(2, random_state=0).fit(X).singular_values_
        assert_allclose(PCA(2).fit(X).singular_values_, expected)
        expected = decomposition.TruncatedSVD(2, algorithm="arpack").fit(X).singular_values_
        assert_allclose(TruncatedSVD(2).fit(X).singular_values_, expected)
        assert StandardScaler(with_mean=False).fit_transform(X).nnz == X.nnz
        model = KMeans(2, random_state=0).fit(X)
        means = [X[model.labels_ == c].mean(axis=0) for c in range(2)]
        assert_allclose(model.cluster_centers_, means, atol=1e-13)


def test_absent_rows_are_no_samples(ac):
    X, positions = blobs(30, 3) + 9, np.arange(30) ** 2 + 2**33 * (np.arange(30) > 20)
    A, weights = send_at(ac, X, positions), np.arange(30.0)
    for model in [PCA(2), TruncatedSVD(2), StandardScaler(), KMeans(3, random_state=0), EOF(2)]:
        values, places = stored_rows(ac, model.fit_transform(A))
        assert_array_equal(places, positions)
        assert_allclose(values, model.fit_transform(X), atol=1e-12)
    W = send_at(ac, weights[:, None], positions).reshape(-1)
    model = KMeans(3, random_state=0)
    assert_array_equal(model.fit(A, sample_weight=W).labels_, model.fit(X, None, weights).labels_)


def test_a_long_fit_reports_progress_and_can_be_cancelled(two, monkeypatch):
    def interrupt_once_under_way(self, fraction):
        if 0 < fraction < 1:
            raise KeyboardInterrupt

    A = two.send(blobs(2000, 8))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_waiting.Waiting, "_update", interrupt_once_under_way)
        KMeans(9, n_init=10**5).fit(A)
    assert KMeans(4, random_state=0).fit(A).n_iter_ > 0
