"""Creation, types and inspection in `alchemist.array`."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import alchemist.array as xp
from alchemist import InputError

CREATIONS = [
    lambda m: m.arange(7),
    lambda m: m.arange(5, -6, -3, dtype=m.float32),
    lambda m: m.arange(2**62, 2**62 + 5, 2),
    lambda m: m.arange(1, 1.3, 0.1),
    lambda m: m.arange(-3, 3, 0.5, dtype=m.int64),
    lambda m: m.arange(3, 1),
    lambda m: m.linspace(0.1, 0.7, 7),
    lambda m: m.linspace(-5, 5, 4, endpoint=False, dtype=m.int64),
    lambda m: m.linspace(2, 3, 1),
    lambda m: m.linspace(2, 3, 0),
    lambda m: m.eye(3, 5, k=1),
    lambda m: m.eye(3, k=-7, dtype=m.bool),
    lambda m: m.identity(2, int),
    lambda m: m.zeros((2, 0, 3)),
    lambda m: m.ones((), dtype=m.bool),
    lambda m: m.full(3, -(2**63)),
    lambda m: m.full((2, 2), [np.nan, -np.inf], dtype=m.float32),
    lambda m: m.ones_like([[1, 2]]),
    lambda m: m.asarray(0.1, dtype=m.float32),
    lambda m: m.asarray([[1.5, -2.5]], dtype=m.int64),
    lambda m: m.asarray([[m.arange(3).sum(), 1.5], m.ones(2)]),
    lambda m: m.triu(m.ones((2, 3, 4), dtype=m.bool), k=1),
    lambda m: m.asarray(pd.Series([1, np.nan])),
    lambda m: m.signbit(-np.nan),
    lambda m: m.add(1, 2),
    lambda m: m.less(1, 2),
    lambda m: m.where(True, 1, 2.5),
]


def test_creation_gives_numpy_s_values_and_types(pair):
    for number, create in enumerate(CREATIONS):
        assert_array_equal(create(xp), create(np), strict=True, err_msg=f"creation {number}")
    assert_allclose(xp.logspace(0, 2, 5), np.logspace(0, 2, 5))


def test_every_ufunc_of_numpy_s_name_has_its_values_and_types(pair):
    values = np.array([1, 2, 3])
    names = {getattr(np, name, None) for name in xp.__all__}
    ufuncs = [u for u in names if isinstance(u, np.ufunc) and u.nout == 1 and not u.signature]
    assert len(ufuncs) > 70
    for x in values / 4, (values / 4).astype("f4"), values, values > 0:
        A, cases = pair.send(x), []
        for ufunc in ufuncs:
            try:
                with np.errstate(all="ignore"):
                    expected = ufunc(*[x, x[::-1]][: ufunc.nin])
            except TypeError:
                continue
            found = getattr(xp, ufunc.__name__)(*[A, A[::-1]][: ufunc.nin])
            assert found.dtype == xp.result_type(expected.dtype), ufunc
            cases.append((found.astype(float), expected, ufunc.__name__))
        stacked = xp.stack([found for found, _, _ in cases]).to_numpy()
        for row, (_, expected, name) in zip(stacked, cases, strict=True):
            eps = np.finfo(expected.dtype).eps if expected.dtype.kind == "f" else 0
            assert_allclose(row, expected, rtol=4 * eps, err_msg=name)


def test_narrow_data_widens_but_a_narrow_dtype_is_refused(pair):
    given = [np.ones(2, "u1"), np.ones(2, "f2"), np.int32(1)]
    assert [xp.asarray(x).dtype for x in given] == [xp.int64, xp.float32, xp.int64]
    assert (xp.ones(2, dtype="f4") + np.ones(2, "i2")).dtype == xp.float32
    for dtype in "int32", complex, "float16":
        with pytest.raises(InputError, match="use float64, float32, int64 or bool"):
            xp.zeros(3, dtype=dtype)
    with pytest.raises(AttributeError, match="float64, float32, int64 and bool"):
        _ = xp.int32


def test_asarray_gives_the_same_handle_unless_told_to_copy(pair):
    A = xp.arange(3)
    assert xp.asarray(A) is xp.asarray(A, copy=False) is A.astype(int, copy=False) is A
    assert A.to_device(pair) is A
    for copy in xp.asarray(A, copy=True), xp.array(A), A.astype(int), A.reshape(3), A.T, A.clip():
        copy += 1
    assert A.tolist() == [0, 1, 2]
    with pytest.raises(InputError, match="copy"):
        xp.asarray([1], copy=False)


def test_the_namespace_describes_itself(pair):
    A, info = xp.ones(1, dtype=xp.float32), xp.__array_namespace_info__()
    assert A.__array_namespace__(api_version=xp.__array_api_version__) is xp
    assert (info.default_device(), info.capabilities()["max dimensions"]) == (pair, 32)
    assert list(info.dtypes(kind=("bool", "integral"))) == ["int64", "bool"]
    assert (xp.finfo(A).eps, xp.iinfo(xp.int64).max) == (2.0**-23, 2**63 - 1)
    assert (xp.result_type(A, 1, 1.0), xp.result_type(A, xp.int64)) == (xp.float32, xp.float64)
    assert (xp.can_cast(A, xp.float64), xp.can_cast(xp.float64, xp.float32)) == (True, False)
    with pytest.raises(InputError, match="2020"):
        A.__array_namespace__(api_version="2020.10")


def test_a_script_needs_no_connect():
    script = "import alchemist; print(int(alchemist.array.arange(101).sum()))"
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=90)
    assert ran.stdout == "5050\n", ran.stderr
