"""Every function of the array API standard, on seeded examples, against `array-api-strict`."""

import inspect
import operator
import re
import traceback
import warnings
import zlib

import array_api_strict as strict
import numpy as np

import alchemist.array as xp
from alchemist import Array
from harness import ROOT
from standard_cases import ALL, CASES

EXAMPLES = 8
StrictArray = type(strict.asarray(0))


def functions():
    """Those of the main namespace and of both extensions."""
    return [
        prefix + name
        for prefix, module in [("", strict), ("linalg.", strict.linalg), ("fft.", strict.fft)]
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if name in module.__all__ or (function.__module__ == module.__name__ and name[0] != "_")
        if "array_api_strict" not in name
    ]


def given(value, namespace):
    if isinstance(value, np.ndarray):
        return namespace.asarray(value)
    if isinstance(value, np.dtype):
        return getattr(namespace, value.name)
    if isinstance(value, list | tuple):
        return type(value)(given(item, namespace) for item in value)
    return value


def fetched(value):
    """A result of either namespace, in NumPy's types."""
    if isinstance(value, Array | StrictArray):
        return value.to_numpy() if isinstance(value, Array) else np.from_dlpack(value)
    if hasattr(value, "bits"):
        facts = ["bits", "min", "max", "dtype", "eps", "smallest_normal"]
        return {fact: fetched(getattr(value, fact, None)) for fact in facts}
    if hasattr(value, "_fields"):
        return {field: fetched(getattr(value, field)) for field in value._fields}
    if isinstance(value, tuple):
        return [fetched(item) for item in value]
    if isinstance(value, dict):
        return {key: fetched(item) for key, item in value.items()}
    if hasattr(value, "capabilities"):
        return [fetched(value.default_dtypes()[kind]) for kind in ["real floating", "indexing"]]
    if isinstance(value, np.dtype | type):
        return np.dtype(value).name
    if type(value) is type(strict.bool):
        return next(dtype.name for dtype in ALL if value == getattr(strict, dtype.name))
    return value


def products(left, middle, right):
    """What a factorisation fixes: its shapes, its product, and that its factors are orthonormal."""
    k = middle.shape[-1]
    whole = left[..., :k] * middle[..., None, :] @ right[..., :k, :]
    return [left.shape, right.shape, whole, left.mT @ left]


def ascending(result):
    order = np.argsort(result["values"], stable=True)
    rest = {key: value[order] for key, value in result.items() if key != "inverse_indices"}
    return [rest, result["values"][result.get("inverse_indices", [])]]


# Results that the standard leaves partly open are reduced to what it fixes.
FIXED = {
    "empty": np.zeros_like,
    "empty_like": np.zeros_like,
    "unique_values": np.sort,
    "unique_all": ascending,
    "unique_counts": ascending,
    "unique_inverse": ascending,
    "linalg.eigh": lambda r: [r["eigenvalues"], abs(r["eigenvectors"])],
    "linalg.qr": lambda r: [r["Q"] @ r["R"], r["Q"].mT @ r["Q"], abs(r["R"])],
    "linalg.svd": lambda r: [r["S"], r["Vh"] @ r["Vh"].mT, products(r["U"], r["S"], r["Vh"])],
}
# These add up many terms, so an error is measured against the largest of them.
SUMS = re.compile(r"linalg\.|matmul|tensordot|vecdot|sum|mean|std|var|cumulative_sum|linspace")


def compare(found, expected, name):
    assert type(found) is type(expected), f"a {type(found)} for a {type(expected)}"
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        compare(list(found.values()), list(expected.values()), name)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            compare(*pair, name)
    elif isinstance(expected, np.ndarray) and expected.dtype.kind == "f":
        error = 16 * np.finfo(expected.dtype).eps
        scale = abs(expected[np.isfinite(expected)]).max(initial=10) if SUMS.match(name) else 0
        np.testing.assert_allclose(found, expected, error, error * scale, strict=True)
    else:
        np.testing.assert_array_equal(found, expected, strict=True)


def outcome(name, namespace, arguments, options):
    if name == "from_dlpack":
        result = namespace.from_dlpack(*arguments)
    elif name == "isin" and namespace is strict and options["invert"]:
        # array-api-strict 2.6 ignores this option.
        result = ~strict.isin(*given(arguments, strict))
    else:
        options = {key: given(value, namespace) for key, value in options.items()}
        result = operator.attrgetter(name)(namespace)(*given(arguments, namespace), **options)
    return FIXED.get(name, lambda result: result)(fetched(result))


def failure(name):
    """The first example on which the function fails, if there is one."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    for _ in range(EXAMPLES):
        example = CASES[name](rng)
        with warnings.catch_warnings(action="ignore"):
            expected = outcome(name, strict, *example)
        try:
            compare(outcome(name, xp, *example), expected, name)
        except Exception as error:
            return f"{example}\n{''.join(traceback.format_exception_only(error))}"


def documented():
    """The functions in the first column of the manual's table."""
    page = (ROOT / "docs" / "arrays.md").read_text()
    table = page.partition("| Does not pass |")[2].partition("\n\n")[0]
    return re.findall(r"`(.+?)`", " ".join(re.findall(r"^\|(.+?)\|", table, re.MULTILINE))), page


def test_every_function_of_the_standard_has_examples():
    assert sorted(CASES) == sorted(functions())


def test_at_least_85_percent_pass_and_the_manual_lists_the_rest(server):
    with server.connect(workers=2):
        failures = {name: found for name in functions() if (found := failure(name))}
    listed, page = documented()
    news = "\n".join(f"{name}: {why}" for name, why in failures.items() if name not in listed)
    assert not news, news
    assert sorted(failures) == sorted(listed)
    passed, total = len(functions()) - len(failures), len(functions())
    assert passed >= 0.85 * total
    assert f"{passed} of the {total} functions" in " ".join(page.split())
