"""NumPy's own functions stay on the server, with NumPy's results, or raise."""

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose

import alchemist.array as xp
from alchemist import Array, InputError

X = np.random.default_rng(0).standard_normal((6, 4))
HOLES = np.where(X > 1, np.nan, X)

CALLS = [
    np.exp,
    np.mean,
    np.transpose,
    np.ravel,
    np.copy,
    np.real,
    np.imag,
    np.triu,
    np.fliplr,
    np.zeros_like,
    np.count_nonzero,
    np.add.reduce,
    np.multiply.accumulate,
    scipy.special.erf,
    scipy.special.erfc,
    scipy.special.ndtr,
    scipy.special.expit,
    lambda A: np.var(A, 0, None, None, 1, True),
    lambda A: np.std(a=A, axis=(1, 0), ddof=2),
    lambda A: np.sum(A > 0, 1, keepdims=True),
    lambda A: np.sum(A > 0, dtype=bool),
    lambda A: np.prod(A * 3, axis=-1, dtype=int),
    lambda A: np.mean(A > 0, axis=0),
    lambda A: np.argmax(A, keepdims=True),
    lambda A: np.amin(A, axis=()),
    lambda A: np.ptp(A, axis=1),
    lambda A: np.average(A, 0, np.arange(6)),
    lambda A: np.nanmean(A * HOLES, axis=0),
    lambda A: np.nanstd(A * HOLES, ddof=1),
    lambda A: np.nanargmax(A * HOLES, 1),
    lambda A: np.nansum(A * HOLES, dtype=int),
    lambda A: np.nan_to_num(np.where(A < -1, -np.inf, HOLES), nan=2),
    lambda A: np.sum(A, 0, where=A > 0, initial=2),
    lambda A: np.prod((A * 3).astype(int), 1, where=X[0] > 0, initial=2.5),
    lambda A: np.add.reduce(A > 0, where=X < 1, initial=1),
    lambda A: np.max(A * HOLES, 1, where=A < 0, initial=0.5, keepdims=True),
    lambda A: np.nanmin(A * HOLES, 0, initial=0.01),
    lambda A: np.min(A[:0], 0, initial=3),
    lambda A: np.mean(A * HOLES, 0, where=A > -0.6),
    lambda A: np.nanmean(A * HOLES, 0, where=A > -0.6),
    lambda A: (A * HOLES).std(0, ddof=1, where=A < 1.1),
    lambda A: np.all(A > 0, 1, where=A > -0.5),
    lambda A: np.any(A, 1, where=A > 1),
    lambda A: np.maximum.reduce(A, axis=None),
    lambda A: np.logical_and.reduce(A > -1, 1),
    lambda A: np.subtract.outer(A[0], A),
    lambda A: np.add(A, 1, dtype="float32"),
    lambda A: np.divmod(A, 0.3),
    lambda A: np.where(A > 0, A, 0),
    lambda A: np.where(A > 0),
    lambda A: np.clip(A, None, 0.5),
    lambda A: np.clip(A, a_min=-1, a_max=X[0]),
    lambda A: np.round(A, 2),
    lambda A: np.round((A * 1000).astype(int), -2),
    lambda A: np.isclose(A * HOLES, X * X + 1e-6, equal_nan=True),
    lambda A: np.full_like(A, 2.7, int, shape=(2, 2)),
    lambda A: np.reshape(A, (3, -1), order="F"),
    lambda A: np.moveaxis(np.expand_dims(A, (0, -1)), [1, 0], [-1, 1]),
    lambda A: np.squeeze(A[:1, None]),
    lambda A: np.flip(A, 0),
    lambda A: np.tril(A[0], -1),
    lambda A: np.broadcast_to(A[:, :1], (2, 6, 3)),
    lambda A: np.broadcast_arrays(A[0], A[:, :1]),
    lambda A: np.array_split(A, 4),
    lambda A: np.split(A, [1, 3], axis=1),
    lambda A: np.meshgrid(A[0], A[:, 0], [1, 2]),
    lambda A: np.linspace(A[0], 2, 5),
    lambda A: np.concatenate([A, X], 1),
    np.cov,
    lambda A: np.cov(A, rowvar=False, bias=True),
    lambda A: np.corrcoef(A[:, 0], X[:, 1]),
    lambda A: np.sort(A, 0),
    lambda A: np.dot(A.T, A),
    lambda A: np.linalg.solve(A[:4], X[0]),
    lambda A: np.linalg.norm(A, axis=1),
    lambda A: np.linalg.svd(A, compute_uv=False),
]


def as_tuple(result):
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def test_numpy_functions_give_arrays_on_the_server(pair):
    A = pair.send(X)
    for number, call in enumerate(CALLS):
        for found, expected in zip(as_tuple(call(A)), as_tuple(call(X)), strict=True):
            assert isinstance(found, Array), number
            assert_allclose(found, expected, rtol=1e-12, strict=True, err_msg=f"call {number}")


def test_questions_about_an_array_compute_nothing(pair, programs):
    A = xp.ones((10**6, 10**6), dtype=xp.float32) + 1
    assert (np.shape(A), np.ndim(A), np.size(A), np.size(A, 0)) == (A.shape, 2, 10**12, 10**6)
    assert (np.result_type(A, 1.0), np.iscomplexobj(A), np.iterable(A)) == ("float32", False, True)
    assert repr(A) == "Array(shape=(1000000, 1000000), dtype=float32, pending)"
    assert not programs


def test_comparisons_of_whole_arrays_are_python_booleans(pair):
    A = pair.send(X)
    answers = np.allclose(A, X + 1e-9), np.allclose(A, X + 1e-3), np.array_equal(X, A)
    assert (*answers, np.array_equal(A, X.T)) == (True, False, True, False)
    np.testing.assert_array_almost_equal(A, X)
    with pytest.raises(AssertionError, match="Mismatched elements: 24"):
        assert_allclose(A, X + 1)


def test_a_mask_or_an_initial_value_that_does_not_fit_raises_at_once(pair):
    A = pair.send(X)
    for message, options in {
        "needs initial": {"where": X > 0},
        "takes booleans": {"where": X, "initial": 0},
        "cannot broadcast": {"where": X[None] > 0, "initial": 0},
        "one number": {"initial": X[0]},
    }.items():
        with pytest.raises(InputError, match=message):
            A.max(axis=0, **options)


def test_a_script_may_use_out_and_errstate_from_the_namespace(pair):
    A, out = pair.send(X), xp.empty((2, *X.shape))
    with xp.errstate(invalid="ignore"):
        assert xp.exp(xp.add(A, 1, out=A), out=out) is out
    assert isinstance(out, xp.ndarray)
    assert_allclose(A, X + 1)
    assert_allclose(out, [np.exp(X + 1)] * 2)
    with pytest.raises(InputError, match="cannot write into a NumPy array"):
        xp.exp(A, out=X.copy())


def test_out_rebinds_an_array(pair):
    results = []
    for make in pair.send, np.copy:
        A, out, means = make(X), make(X.astype("f4")), make(np.zeros(4))
        assert np.multiply(A[0], 2, out=out) is out
        np.add(X, X, out=A, where=X > 0)
        assert np.mean(A, axis=0, out=means) is means
        results.append([A, out, means])
    for found, expected in zip(*results, strict=True):
        assert_allclose(found, expected, strict=True)


def test_what_is_not_supported_raises_and_fetches_nothing(pair):
    A, x = pair.send(X), X.copy()
    refused = {
        "numpy.fft.fft": np.fft.fft,
        "numpy.spacing": np.spacing,
        "scipy.special.gamma": scipy.special.gamma,
        "numpy.add.at": lambda A: np.add.at(A, 0, 1),
        "numpy.subtract.reduce": np.subtract.reduce,
        "numpy.std with mean=": lambda A: np.std(A, mean=1.0),
        "numpy.exp with where=": lambda A: np.exp(A, where=X > 0, out=None),
        "numpy.add cannot write": x.__iadd__,
        "numpy.sum cannot write": lambda A: np.sum(A, axis=0, out=x[0]),
    }
    for name, call in refused.items():
        with pytest.raises(TypeError, match=rf"{name}.*to_numpy\(\)") as caught:
            call(A)
        assert isinstance(caught.value, InputError)
    assert [record.name for record in pair.profile()] == ["send"]
