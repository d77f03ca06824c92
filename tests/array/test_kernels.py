"""Every element-wise loop against NumPy's, on the values at which loops go wrong."""

import itertools
import math

import numpy as np
import pytest

import alchemist
import alchemist.array as xp

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

DTYPES = [np.dtype(name) for name in ("float64", "float32", "int64", "bool")]
LOWEST, HIGHEST = -(2**63), 2**63 - 1

EXACT = """absolute add bitwise_and bitwise_or bitwise_xor ceil conjugate copysign deg2rad divide
    equal fabs floor floor_divide fmax fmin fmod gcd greater greater_equal heaviside invert
    isfinite isinf isnan lcm left_shift less less_equal logical_and logical_not logical_or
    logical_xor maximum minimum multiply negative nextafter not_equal positive rad2deg reciprocal
    remainder right_shift rint sign signbit sqrt square subtract trunc"""
ROUNDED = """arccos arccosh arcsin arcsinh arctan arctan2 arctanh cbrt cos cosh erf erfc exp exp2
    expm1 hypot log log10 log1p log2 logaddexp logaddexp2 power sin sinh tan tanh"""
# Of two equal zeros, NumPy's choice depends on the processor, and even on their place.
EITHER_ZERO = {"maximum", "minimum", "fmax", "fmin", "nextafter"}


@pytest.fixture
def ac(server):
    """A loop is the same on any number of workers."""
    with server.connect(workers=1) as context:
        yield context


def corners(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "i":
        sizes = [1, 2, 3, 7, 62, 63, 64, 65, 2**32, 2**53 + 1, 2**62, HIGHEST]
        return np.array([0, LOWEST, *sizes, *(-size for size in sizes)])
    limits = np.finfo(dtype)
    sizes = [0, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 88.9, 710, 2.0**63, 1e22, np.inf]
    sizes = np.array([*sizes, limits.smallest_subnormal, limits.tiny, limits.max], dtype)
    return np.concatenate([sizes, -sizes, [dtype.type(np.nan)]])


def combinations(dtype, arity):
    return [x.ravel() for x in np.meshgrid(*[corners(dtype)] * arity)]


def has_loop(function, dtype):
    # NumPy takes the reciprocal of an integer zero by a cast that depends on the processor.
    is_portable = function is not np.reciprocal or dtype.kind == "f"
    inputs = {tuple(map(np.dtype, loop.split("->")[0])) for loop in function.types}
    return is_portable and (dtype,) * function.nin in inputs


def assert_same(actual, expected, label, *, zero_signs=True):
    assert actual.dtype == expected.dtype, label
    np.testing.assert_array_equal(actual, expected, err_msg=label)
    if zero_signs and expected.dtype.kind == "f":
        zeros = expected == 0
        assert np.array_equal(np.signbit(actual[zeros]), np.signbit(expected[zeros])), label


def fetched(arrays):
    xp.execute(*arrays)
    return [x.to_numpy() for x in arrays]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_arithmetic_has_numpys_bits(ac, dtype):
    operands = {arity: combinations(dtype, arity) for arity in (1, 2)}
    sent = {arity: [ac.send(x) for x in given] for arity, given in operands.items()}
    labels, ours, theirs = [], [], []
    for name in EXACT.split():
        function = getattr(np, name)
        if not has_loop(function, dtype):
            continue
        pairs = [(sent[function.nin], operands[function.nin])]
        if function.nin == 2:
            [x], [values], scalar = sent[1], operands[1], corners(dtype)[-2]
            pairs += [((x, scalar), (values, scalar)), ((scalar, x), (scalar, values))]
            pairs += [((xp.full(3, scalar), scalar), (np.full(3, scalar), scalar))]
        for here, there in pairs:
            labels.append(name)
            ours.append(getattr(xp, name)(*here))
            theirs.append(function(*there))
    assert len(set(labels)) >= 24
    for name, actual, expected in zip(labels, fetched(ours), theirs, strict=True):
        assert_same(actual, expected, name, zero_signs=name not in EITHER_ZERO)


def precise(name, operands):
    if name in ("erf", "erfc"):
        return np.array([getattr(math, name)(x) for x in operands[0].tolist()], np.longdouble)
    function = getattr(np, name)
    wide = function(*(x.astype(np.longdouble) for x in operands))
    # glibc's long double pow is wrong for -inf to the power -2**63.
    return np.where(np.isinf(operands[0]) & (name == "power"), function(*operands), wide)


@pytest.mark.parametrize("dtype", DTYPES[:2], ids=str)
def test_functions_are_within_four_units_in_the_last_place(ac, dtype):
    rng = np.random.default_rng(0)
    scales = np.concatenate([np.ones(300), np.full(300, 30), 10 ** rng.uniform(-30, 30, 300)])
    operands = {
        arity: [
            np.concatenate([x, (scales * rng.normal(size=scales.size)).astype(dtype)])
            for x in combinations(dtype, arity)
        ]
        for arity in (1, 2)
    }
    sent = {arity: [ac.send(x) for x in given] for arity, given in operands.items()}
    arities = {name: getattr(np, name, np.exp).nin for name in ROUNDED.split()}
    results = fetched([getattr(xp, name)(*sent[arity]) for name, arity in arities.items()])
    for (name, arity), actual in zip(arities.items(), results, strict=True):
        exact = precise(name, operands[arity])
        rounded = exact.astype(dtype)
        special = ~np.isfinite(rounded) | (exact == 0)
        if name.startswith("logaddexp"):
            # Its two terms can cancel, in NumPy too, so the error is relative to the larger.
            size, special = np.maximum(abs(rounded), 1), ~np.isfinite(rounded)
        else:
            size = abs(rounded)
        assert_same(actual[special], rounded[special], name)
        unit = np.spacing(np.minimum(size, np.finfo(dtype).max / 2))
        unit = np.where(size > np.finfo(dtype).max / 2, size * np.finfo(dtype).eps, unit)
        assert (abs(actual - exact) / unit)[~special].max() <= 4.5, name


def test_round_arguments_give_round_results(ac):
    k = np.arange(23.0)
    tens = np.array([float(10**n) for n in range(23)])
    assert xp.log10(tens).tolist() == k.tolist()
    assert xp.log10(tens[:11].astype(np.float32)).tolist() == k[:11].tolist()
    assert xp.log2(2**k).tolist() == k.tolist()
    assert (ac.send(k) ** 3).tolist() == [n**3 for n in range(23)]


def test_an_elements_bits_do_not_depend_on_its_place(ac):
    for dtype in DTYPES[:2]:
        values = np.random.default_rng(1).uniform(0, 3, 37).astype(dtype)
        tails = [ac.send(values[start:]) for start in range(9)]
        whole, *rest = fetched([xp.sin(x) + xp.exp(x) * x**x for x in tails])
        for start, tail in enumerate(rest, 1):
            assert_same(tail, whole[start:], f"from {start}")


def test_a_product_is_rounded_before_it_is_added(ac):
    a, b, c = np.random.default_rng(2).normal(size=(3, 1000))
    assert_same((ac.send(a) * ac.send(b) + ac.send(c)).to_numpy(), a * b + c, "a * b + c")


def test_scalar_exponents_take_numpys_short_cuts(ac):
    for dtype, exponent in itertools.product(DTYPES[:2], (-1, 0, 0.5, 1, 2)):
        values = corners(dtype)
        assert_same((ac.send(values) ** exponent).to_numpy(), values**exponent, f"** {exponent}")


def test_integer_powers_wrap_and_refuse_negative_exponents(ac):
    bases, exponents = combinations(np.dtype(np.int64), 2)
    allowed = exponents >= 0
    result = ac.send(bases[allowed]) ** ac.send(exponents[allowed])
    assert_same(result.to_numpy(), bases[allowed] ** exponents[allowed], "power")
    assert_same((ac.send(bases) ** 2).to_numpy(), bases**2, "square")
    with pytest.raises(alchemist.InputError, match="negative integer powers"):
        (ac.send(bases) ** ac.send(exponents)).execute()
    assert xp.reciprocal(ac.send([0, 1, -1, 2])).tolist() == [LOWEST, 1, -1, 0]


def test_casts_are_numpys(ac):
    for source, target in itertools.product(DTYPES, repeat=2):
        values = corners(source)
        expected = values.astype(target)
        if source.kind == "f" and target.kind == "i":
            expected[~(abs(values) < 2.0**63)] = LOWEST
        assert_same(ac.send(values).astype(target).to_numpy(), expected, f"{source} to {target}")


def test_where_takes_a_scalar_in_any_place(ac):
    for dtype in DTYPES:
        yes, no = combinations(dtype, 2)
        given = [np.arange(yes.size) % 3 == 0, yes, no]
        sent = [ac.send(x) for x in given]
        choices = list(itertools.product([..., 1], repeat=3))
        ours = [
            xp.where(*(s if k is ... else g[k] for s, g, k in zip(sent, given, keys, strict=True)))
            for keys in choices
        ]
        for keys, actual in zip(choices, fetched(ours), strict=True):
            expected = np.where(*(x[k] for x, k in zip(given, keys, strict=True)))
            assert_same(actual, expected, f"{dtype} {keys}")


def test_any_byte_but_zero_is_true(ac):
    x = ac.send(np.array([0, 1, 2, 255], np.uint8).view(bool))
    truth = [False, True, True, True]
    assert (x == xp.ones(4, dtype=bool)).tolist() == (x & True).tolist() == truth
    assert x.astype(xp.int64).tolist() == truth
    assert (int(x.sum()), int(x.argmax())) == (3, 1)
