"""Sparse vectors and matrices, to the server and back."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from pyspark.ml import linalg as ml
from pyspark.mllib import linalg as mllib

from alchemist import InputError
from harness import memory_used


def test_sparse_vectors_stay_sparse_beside_other_columns(ac, spark):
    n = 1_000_000
    rows = [
        (f"k{i}", i, ml.Vectors.sparse(n, {i: 1, n - 1: i + 2}), mllib.Vectors.dense(0, -i))
        for i in range(3000)
    ]
    frame = spark.createDataFrame([*rows, ("null", 0, None, rows[0][3])], ["k", "y", "v", "w"])
    X, y = ac.send(frame, columns={"X": ["y", "v", "w"], "y": "y"}, id="k", nulls="drop")
    assert (X.is_sparse, y.is_sparse, X.shape) == (True, False, (3000, n + 3))
    assert memory_used(ac) < 4 << 20
    expected = {f"k{i}": {0: i, 1 + i: 1, n: i + 2, n + 2: -i} for i in range(3000)}
    expected["k0"] = {1: 1, n: 2}
    back = X.to_spark(spark).collect()
    assert {key: dict(zip(v.indices, v.values, strict=True)) for key, v in back} == expected
    assert {v.size for _, v in back} == {n + 3}


def test_storage_follows_most_of_the_rows_unless_it_is_given(ac, spark):
    dense, sparse = ml.Vectors.dense(1, 0), ml.Vectors.sparse(2, {1: 3})
    rows = [(dense, sparse, 0), (sparse, dense, 2**60 + 1), (sparse, None, 0)]
    frame = spark.createDataFrame(rows, ["a", "b", "i"]).coalesce(1)
    values = [[[1, 0], [0, 3], [0, 3]], [[0, 3], [1, 0], [np.nan] * 2], [0, 2**60 + 1, 0]]
    frame = frame.selectExpr("a", "b", "coalesce(i, 0) i")
    for given, stored in [(None, [True, False, False]), (True, [True] * 3), (False, [False] * 3)]:
        arrays = ac.send(frame, columns={name: name for name in "abi"}, nulls="nan", sparse=given)
        assert [array.is_sparse for array in arrays] == stored
        for array, expected in zip(arrays, values, strict=True):
            assert_array_equal(array.to_numpy(), np.array(expected), strict=array.ndim == 1)


def test_an_rdd_of_scipys_rows_stays_sparse(ac, classic):
    rows = [scipy.sparse.coo_array(([1, 2], ([0, 0], [i, i])), (1, 10**9)) for i in range(3)]
    rows.append(scipy.sparse.csr_array((1, 10**9)))
    sent = ac.send(classic.sparkContext.parallelize(rows, 2)).to_scipy()
    assert (sent.shape, [*sent.indices], [*sent.data]) == ((4, 10**9), [0, 1, 2], [3, 3, 3])


@pytest.mark.parametrize("kind", [ml, mllib])
def test_local_sparse_matrices_and_vectors_stay_sparse(ac, kind):
    parts = ([0, 1, 3], [2, 0, 1], [1, 2, 3])
    by_columns, by_rows = kind.SparseMatrix(3, 2, *parts), kind.SparseMatrix(2, 3, *parts, True)
    for local in (by_columns, by_rows, kind.SparseVector(4, {2: 5})):
        sent = ac.send(local)
        assert sent.is_sparse
        assert_array_equal(sent, local.toArray())
    with pytest.raises(InputError, match="entry in row 2, but 2 rows"):
        ac.send(kind.SparseMatrix(2, 2, *parts))
