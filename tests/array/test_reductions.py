"""The reductions' accumulators: every way through a block, their accuracy, and NumPy's corners."""

import math

import numpy as np
import pytest
import scipy.sparse

import alchemist
import alchemist.array as xp

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SKIPPING = ["sum", "prod", "min", "max", "argmin", "argmax", "mean", "var"]
NAMES = [*SKIPPING, "all", "any", *(f"nan{name}" for name in SKIPPING)]
# Along the middle: long runs, short ones, narrow rows, wide ones, and sizes at the pieces' edges.
SHAPES = [
    (1, 5000, 1),
    (3, 257, 1),
    (300, 2, 1),
    (50, 7, 1),
    (9, 16, 1),
    (1, 200, 3),
    (5, 3, 2),
    (2, 65, 9),
    (3, 5, 131),
]
EPS = np.finfo(np.float64).eps


@pytest.fixture(params=[1, 3], ids="{}w".format)
def ac(server, request):
    with server.connect(workers=request.param) as context:
        yield context


def assert_reductions_agree(x, values, axis, names=NAMES):
    results = [getattr(xp, name)(x, axis=axis) for name in names]
    xp.execute(*results)
    for name, result in zip(names, results, strict=True):
        expected = getattr(np, name)(values, axis=axis)
        label = f"{name} of {values.shape} along {axis}"
        assert result.dtype == expected.dtype, label
        if expected.dtype.kind == "f":
            tolerance = 100 * np.finfo(expected.dtype).eps
            np.testing.assert_allclose(result.to_numpy(), expected, tolerance, err_msg=label)
        else:
            np.testing.assert_array_equal(result.to_numpy(), expected, err_msg=label)


@pytest.mark.parametrize("dtype", ["float64", "float32", "int64", "bool"])
def test_every_shape_of_block_agrees_with_numpy(server, dtype):
    rng = np.random.default_rng(0)
    with server.connect(workers=1) as ac:
        for shape in SHAPES:
            # Many ties, and about one of each of the rarer values in a cell.
            values = rng.choice([-1, 1], shape)
            for rare in (0, 2, -2):
                values[rng.random(shape) < 0.7 / shape[1]] = rare
            values = values.astype(dtype)
            if values.dtype.kind == "f":
                values[:, 1:][rng.random(shape)[:, 1:] < 0.7 / shape[1]] = np.nan
            assert_reductions_agree(ac.send(values), values, 1)


def test_states_merge_across_workers(ac):
    values = np.random.default_rng(1).choice([-1.0, 1.0, 0.5, 2.0], (90, 11))
    values[[0, 40, 89], [1, 2, 3]] = np.nan
    values[:60, 4] = np.nan
    values[[10, 80], 5] = np.inf
    x = ac.send(values)
    for axis in (0, None):
        assert_reductions_agree(x, values, axis)


def test_a_sparse_arrays_zeros_count(ac):
    rng = np.random.default_rng(2)
    values = rng.choice([0, 0, 0, 0, -1, 2.0], (12, 7))
    values[3], values[:, 2], values[5], values[7, 1] = 0, -1, -2, np.nan
    x = ac.send(scipy.sparse.csr_array(values))
    for axis in (0, 1, None):
        assert_reductions_agree(x, values, axis)


def test_sums_lose_nothing_to_their_length(ac):
    tenths = np.full((20_000, 2), 0.1)
    for axis in (0, None):
        count = tenths.size if axis is None else len(tenths)
        single = ac.send(tenths.astype(np.float32)).sum(axis=axis).to_numpy()
        assert np.all(single == np.float32(count * float(np.float32(0.1))))
        double = ac.send(tenths).sum(axis=axis).to_numpy()
        assert np.all(abs(double / math.fsum([0.1] * count) - 1) <= 8 * EPS)


def test_variance_survives_a_huge_mean(ac):
    values = 1e12 + np.random.default_rng(3).normal(size=(3000, 9))
    x, centred = ac.send(values), values - 1e12
    for axis in (0, 1, None):
        np.testing.assert_allclose(x.var(axis=axis).to_numpy(), centred.var(axis=axis), 1e-13)


def test_numacc4_has_its_certified_moments(ac, shared_data):
    *_, data = (shared_data / "nist" / "NumAcc4.dat").read_text().split("--\n")
    x = ac.send(np.array(data.split(), float))
    assert float(x.mean()) == pytest.approx(10000000.2, rel=2 * EPS)
    assert float(x.std(ddof=1)) == pytest.approx(0.1, rel=1e-7)


def test_a_product_overflows_only_if_its_result_does(ac):
    assert float(xp.arange(1000.0).prod()) == 0
    assert float(xp.arange(1.0, 1000.0).prod()) == np.inf
    assert float(ac.send([2.0**900] * 40 + [2.0**-900] * 40 + [-3]).prod()) == -3
    assert math.isnan(float(ac.send([np.inf, 1, 0]).prod()))


def test_integer_sums_and_products_wrap(ac):
    values = np.full(101, 2**62 + 1)
    assert_reductions_agree(ac.send(values), values, None, ["sum", "prod"])


def test_nothing_reduces_as_in_numpy(ac):
    extremes = [name for name in NAMES if name.endswith(("min", "max"))]
    empty = np.empty((0, 3))
    x = ac.send(empty)
    assert_reductions_agree(x, empty, 0, [name for name in NAMES if name not in extremes])
    assert_reductions_agree(x, empty, 1)
    for name in extremes:
        with pytest.raises(alchemist.InputError):
            getattr(xp, name)(x, axis=0).execute()


def test_nothing_but_nan_reduces_as_in_numpy(ac):
    values = np.array([[np.nan, 1.0, -np.inf]] * 20)
    x = ac.send(values)
    assert_reductions_agree(x, values, 0, [name for name in NAMES if "nanarg" not in name])
    for function in (xp.nanargmin, xp.nanargmax):
        with pytest.raises(alchemist.InputError, match="NaN"):
            function(x, axis=0).execute()


def test_variance_with_no_degrees_of_freedom_is_numpys(ac):
    x = ac.send([1.0, 2.0])
    results = [x.var(ddof=2), x.var(ddof=3), xp.nanvar(x, ddof=2), x.var(ddof=0.5)]
    np.testing.assert_array_equal([float(r) for r in results], [np.inf, np.inf, np.nan, 1 / 3])
