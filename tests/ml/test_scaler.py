"""StandardScaler, against scikit-learn."""

import itertools

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import preprocessing
from sklearn.datasets import load_diabetes, load_digits, load_wine

import alchemist
from alchemist.ml import StandardScaler

DIGITS, DIABETES, WINE = (load().data for load in (load_digits, load_diabetes, load_wine))


def assert_same(ours, peer):
    for name in ["mean_", "var_", "scale_", "n_samples_seen_"]:
        if getattr(peer, name) is None:
            assert getattr(ours, name) is None
        else:
            assert np.shape(getattr(ours, name)) == np.shape(getattr(peer, name))
            assert_allclose(getattr(ours, name), getattr(peer, name), rtol=1e-11, atol=1e-15)


def test_each_option_agrees_with_scikit_learn(two):
    flags = [True, False]
    for X, mean, std in itertools.product([DIGITS[:99], DIABETES, WINE], flags, flags):
        ours = StandardScaler(with_mean=mean, with_std=std)
        peer = preprocessing.StandardScaler(with_mean=mean, with_std=std)
        scaled = peer.fit_transform(X)
        assert_allclose(ours.fit_transform(X), scaled, atol=1e-12)
        assert_same(ours, peer)
        assert_allclose(ours.inverse_transform(scaled), X, atol=1e-12)


@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csr_matrix, scipy.sparse.csr_array])
def test_weights_gaps_and_parts_agree_with_scikit_learn(two, storage):
    random = np.random.default_rng(0)
    dense = np.where(random.random((90, 64)) < 0.05, np.nan, DIGITS[:90])
    X, weights = storage(dense), random.integers(0, 4, 90) / 2
    ours, peer = StandardScaler(with_mean=False), preprocessing.StandardScaler(with_mean=False)
    for part in np.split(np.arange(90), [40, 70]):
        ours.partial_fit(X[part], sample_weight=weights[part])
    assert_same(ours, peer.fit(dense, sample_weight=weights))
    assert_same(ours.fit(X), peer.fit(dense))
    scaled = ours.transform(X)
    assert type(scaled) is type(X)
    assert_allclose(scipy.sparse.csr_array(scaled).toarray(), peer.transform(dense))


def test_the_nist_case_of_a_huge_mean(ac, shared_data):
    *_, text = (shared_data / "nist" / "NumAcc4.dat").read_text().split("--\n")
    values = np.array(text.split(), float)
    model, n = StandardScaler().fit(values[:, None]), len(values)
    assert model.mean_[0] == pytest.approx(10000000.2, rel=1e-15)
    assert model.scale_[0] * np.sqrt(n / (n - 1)) == pytest.approx(0.1, rel=1e-7)


def test_extreme_and_constant_columns(two):
    x = np.arange(3000.0) % 7
    X = np.c_[x + 1e14, x * 1e200, x * 1e-200, np.full(3000, 0.1), np.full(3000, np.nan)]
    X[0, 3] = 5  # It has no weight.
    weights = np.arange(3000) > 0
    model = StandardScaler().fit(X, sample_weight=weights)
    spread = x[1:].std()
    assert_allclose(model.scale_, [spread, spread * 1e200, spread * 1e-200, 1, np.nan], rtol=1e-13)
    assert_array_equal(model.transform(X)[1:, 3], 0)


def test_sparse_data_is_not_centred(one):
    X = scipy.sparse.csr_array(WINE)
    for attempt in [StandardScaler().fit, StandardScaler().fit(WINE).transform]:
        with pytest.raises(alchemist.InputError, match="with_mean=False"):
            attempt(X)


@pytest.mark.parametrize("store", [np.array, scipy.sparse.csr_array])
def test_without_a_copy_the_input_is_overwritten(one, store):
    def dense(X):
        return scipy.sparse.csr_array(X).toarray()

    X, expected = store(WINE), WINE / WINE.std(axis=0)
    scaler = StandardScaler(copy=False, with_mean=False)
    assert scaler.fit_transform(X) is X
    assert_allclose(dense(scaler.inverse_transform(X, copy=True)), WINE)
    assert_allclose(dense(X), expected)
    assert scaler.inverse_transform(X) is X
    assert_allclose(dense(X), WINE)
    assert scaler.set_params(copy=True).transform(X, copy=False) is X
    assert_allclose(dense(X), expected)
    counts = store(DIGITS.astype(int))
    assert StandardScaler(copy=False, with_mean=False).fit_transform(counts) is not counts
