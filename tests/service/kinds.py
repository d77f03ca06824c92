"""An array of each kind that a server can hold, and the check that one came back the same."""

import numpy as np
import pandas as pd
import scipy.sparse


def table(rows, keys):
    values = np.random.default_rng(rows).normal(size=(rows, 3))
    return pd.DataFrame(values, columns=list("abc")).assign(key=keys)


def sparse(rows, columns, entries, dtype=np.float64):
    random = np.random.default_rng(entries)
    places = random.integers(rows, size=entries), random.integers(columns, size=entries)
    values = random.integers(1, 9, entries).astype(dtype)
    return scipy.sparse.csr_array((values, places), (rows, columns))


def every_kind():
    """Each array's data, and the options that send it. The larger ones have several pieces."""
    random = np.random.default_rng(0)
    plain = {
        "float64": random.normal(size=(3001, 11)),
        "float32": random.normal(size=(9001, 7)).astype(np.float32),
        "int64": random.integers(-(2**62), 2**62, (50, 3, 2)),
        "bool": random.random((30_001, 7)) < 0.5,
        "vector": np.array([np.nan, np.inf, -0.0]),
        "scalar": np.array(2.5),
        "no-rows": np.zeros((0, 4)),
        "no-columns": np.zeros((5, 0)),
        "sparse": sparse(3000, 700, 15_001),
        "sparse-float32": sparse(40, 50, 101, np.float32),
        "sparse-bool": sparse(40, 50, 103, bool),
        "sparse-wide": sparse(30, 2**33, 99, np.float32),
        "sparse-empty": sparse(30, 20, 0),
    }
    names = [f"é{i}" * (i % 4 + 1) if i else "" for i in range(4000)]
    return {name: (data, {}) for name, data in plain.items()} | {
        "string-keys": (table(4000, names), {"id": "key"}),
        "int-keys": (table(40, -np.arange(40) * 7), {"id": "key"}),
        "sparse-keys": (table(40, names[:40]), {"id": "key", "sparse": True}),
    }


def values_and_keys(data):
    if isinstance(data, pd.DataFrame):
        return data.drop(columns="key").to_numpy(), list(data["key"])
    return data, None


def assert_same(array, data, options):
    values, keys = values_and_keys(data)
    assert (array.shape, array.dtype) == (values.shape, values.dtype)
    assert array.is_sparse == options.get("sparse", scipy.sparse.issparse(values))
    assert keys == (None if array.keys is None else list(array.keys))
    if scipy.sparse.issparse(values):
        assert_same_entries(array.to_scipy(), values)
    else:
        assert array.to_numpy().tobytes() == values.tobytes()


def assert_same_entries(found, expected):
    for part in ["indptr", "indices", "data"]:
        assert np.array_equal(getattr(found, part), getattr(expected, part))
