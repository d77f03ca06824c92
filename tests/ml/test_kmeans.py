"""KMeans, against scikit-learn and against distances that NumPy measures."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster
from sklearn.datasets import load_diabetes, load_digits, load_wine, make_blobs
from sklearn.exceptions import ConvergenceWarning

import alchemist
from alchemist.ml import KMeans

DIGITS, DIABETES, WINE = (load().data for load in (load_digits, load_diabetes, load_wine))
STARTS = ["k-means++", "k-means||", "random"]
STORAGES = [np.asarray, scipy.sparse.csr_array]


def distances(X, centres):
    return np.linalg.norm(X[:, None] - centres, axis=2)


def assert_same(ours, peer):
    assert_array_equal(ours.labels_, peer.labels_)
    assert_allclose(ours.cluster_centers_, peer.cluster_centers_, rtol=1e-10, atol=1e-12)
    assert ours.inertia_ == pytest.approx(peer.inertia_, rel=1e-10)
    assert ours.n_iter_ == peer.n_iter_


@pytest.mark.parametrize("storage", STORAGES)
def test_from_the_same_start_it_takes_scikit_learns_steps(two, storage):
    random = np.random.default_rng(0)
    for X, tol in [(DIGITS[:300], 1e-4), (DIABETES, 1e-2), (WINE, 0)]:
        start = X[:6] + 1e-3 * random.normal(size=X[:6].shape)
        for weights in [None, random.integers(0, 4, len(X)) / 2]:
            ours = KMeans(6, init=start, tol=tol).fit(storage(X), sample_weight=weights)
            peer = cluster.KMeans(6, init=start, tol=tol).fit(X, sample_weight=weights)
            assert_same(ours, peer)
        new = X[::3] * 1.1
        assert_array_equal(ours.predict(storage(new)), peer.predict(new))
        assert_allclose(ours.transform(storage(new)), peer.transform(new), rtol=1e-9)
        score = peer.score(new, sample_weight=weights[::3])
        assert ours.score(storage(new), sample_weight=weights[::3]) == pytest.approx(score)


@pytest.mark.parametrize("init", STARTS)
def test_a_seed_gives_the_same_clusters_on_any_workers_and_storage(server, init):
    lattice = np.indices((12, 12)).reshape(2, -1).T.astype(float)  # It is full of ties.
    for X in [WINE, lattice]:
        models = []
        for workers, storage in zip([1, 2, 3, 4], STORAGES * 2, strict=True):
            with server.connect(workers=workers):
                models.append(KMeans(5, init=init, n_init=2, random_state=3).fit(storage(X)))
            assert_same(models[-1], models[0])


def test_drawn_starts_are_as_good_as_scikit_learns(one):
    X, truth = make_blobs(300, centers=12, cluster_std=0.01, random_state=0)
    for init in STARTS[:2]:
        labels = KMeans(12, init=init, random_state=0).fit_predict(X)
        assert len(set(zip(labels, truth, strict=True))) == 12
    for X in [WINE, DIABETES[:150]]:
        usual = np.median([cluster.KMeans(3, random_state=i).fit(X).inertia_ for i in range(9)])
        for init in STARTS:
            assert KMeans(3, init=init, n_init=10, random_state=0).fit(X).inertia_ <= usual * (
                1 + 1e-12
            )


def test_a_sample_of_no_weight_is_never_a_start(one):
    X = np.r_[np.arange(3.0), 100 + np.arange(50)][:, None]
    for init in STARTS:
        model = KMeans(3, init=init, random_state=0).fit(X, sample_weight=X[:, 0] < 3)
        assert sorted(model.cluster_centers_[:, 0]) == [0, 1, 2]


def test_a_callable_gives_the_starts(one):
    def first_rows(X, n_clusters, random_state):
        return X[random_state.permutation(len(X))[:n_clusters]]

    ours = KMeans(3, init=first_rows, n_init=3, random_state=0).fit(WINE)
    peer = cluster.KMeans(3, init=first_rows, n_init=3, random_state=0).fit(WINE)
    assert ours.inertia_ == pytest.approx(peer.inertia_)


@pytest.mark.parametrize("storage", STORAGES)
def test_huge_means_and_extreme_scales_change_no_label(two, storage):
    X = np.round(DIABETES[:150] * 1024)
    plain = KMeans(4, random_state=0).fit(X)
    for shift, scale in [(2.0**40, 1), (0, 2.0**600), (0, 2.0**-600)]:
        data = storage(np.c_[X + shift, np.full(150, 7)] * scale)
        model = KMeans(4, random_state=0).fit(data)
        assert_array_equal(model.labels_, plain.labels_)
        assert_array_equal(model.predict(data), plain.labels_)
        assert_allclose(model.transform(data) / scale, plain.transform(X), rtol=1e-4)


def test_labels_are_exact_where_float32_cannot_tell_the_centres_apart(two):
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 19)) * 1e-6 + random.integers(0, 3, (400, 1)) * 1e3
    model = KMeans(9, random_state=0).fit(X)
    expected = distances(X, model.cluster_centers_)
    assert_array_equal(model.labels_, expected.argmin(axis=1))
    assert model.inertia_ == pytest.approx((expected.min(axis=1) ** 2).sum(), rel=1e-12, abs=0)


def test_very_wide_samples_are_clustered_a_few_at_a_time(two):
    X = np.random.default_rng(0).normal(size=(14, 100_000)) + 3 * (np.arange(14)[:, None] % 2)
    model = KMeans(2, random_state=0).fit(X)
    means = [X[::2].mean(axis=0), X[1::2].mean(axis=0)]
    assert_allclose(model.cluster_centers_[model.labels_[:2]], means, atol=1e-13)


def test_float32_keeps_its_type_and_its_labels(two):
    X = (WINE + 1e4).astype(np.float32)
    model = KMeans(5, random_state=0).fit(X)
    assert model.cluster_centers_.dtype == model.transform(X).dtype == np.float32
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("storage", STORAGES)
def test_an_empty_cluster_takes_the_farthest_sample(two, storage):
    start = np.r_[WINE[:2], np.full((1, 13), 1e5)]
    ours = KMeans(3, init=start).fit(storage(WINE))
    assert_same(ours, cluster.KMeans(3, init=start).fit(WINE))


@pytest.mark.parametrize("storage", STORAGES)
def test_repeated_rows(two, storage):
    X = np.repeat([[0.1, 0.7], [0.3, 0], [5, 5], [0, 0]], [200, 100, 1, 2], axis=0)
    for init in STARTS:
        model = KMeans(4, init=init, n_init=1, random_state=0).fit(storage(X))
        assert model.inertia_ < 1e-20
        with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(4\)"):
            model = KMeans(6, init=init, n_init=1, random_state=0).fit(storage(X))
        assert model.cluster_centers_.shape == (6, 2)
        assert_allclose(model.cluster_centers_[model.labels_], X, atol=1e-13)


def test_too_few_iterations_warn_and_too_many_clusters_raise(one):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        KMeans(5, max_iter=1, tol=0, random_state=0).fit(WINE)
    with pytest.raises(alchemist.InputError, match="n_samples=3 should be >= n_clusters=4"):
        KMeans(4).fit(WINE[:3])
    with pytest.raises(alchemist.InputError, match=r"init have shape \(2, 13\)"):
        KMeans(3, init=WINE[:2]).fit(WINE)


@pytest.mark.parametrize("storage", STORAGES)
def test_the_cosine_distance_clusters_directions(two, storage):
    X, kmeans = DIGITS[:100] * np.geomspace(1e-200, 1e200, 100)[:, None], two.library("ml").kmeans
    found = kmeans(storage(X), 4, init="k-means||", distance="cosine", convention="spark", tol=0)
    directions = DIGITS[:100] / np.linalg.norm(DIGITS[:100], axis=1, keepdims=True)
    centres, labels = found.centres.to_numpy(), found.labels.to_numpy()
    cosines = directions @ centres.T
    assert_array_equal(labels, cosines.argmax(axis=1))
    assert found.cost == pytest.approx((1 - cosines.max(axis=1)).sum())
    sums = np.eye(4)[labels].T @ directions
    assert_allclose(centres, sums / np.linalg.norm(sums, axis=1, keepdims=True), atol=1e-14)
    X[77] = 0
    with pytest.raises(alchemist.InputError, match="row 77, which is all zeros"):
        kmeans(storage(X), 4, distance="cosine")


def test_sparks_convention_bounds_each_move_and_keeps_an_empty_centre(one):
    X, start = np.array([[0.0], [2], [10], [12]]), [[0.0], [12], [99]]
    for tol, iterations in [(1.0, 1), (0.9, 2)]:
        found = one.library("ml").kmeans(X, 3, centres=start, tol=tol, convention="spark")
        assert found.iterations == iterations
        assert found.cost == 4
        assert_array_equal(found.centres.to_numpy(), [[1], [11], [99]])
        assert_array_equal(found.sizes.to_numpy(), [2, 2, 0])
