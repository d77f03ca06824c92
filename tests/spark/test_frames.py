"""DataFrames to the server and back. Each test holds for a classic session and for Connect."""

import gc
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyspark.ml import linalg as ml
from pyspark.mllib import linalg as mllib
from pyspark.sql.types import LongType, StructField, StructType

from alchemist import InputError, linalg
from harness import holdings, wait_until

NAN = np.nan


def vector_frame(spark, **columns):
    """The rows' numbers as `n`, and columns of ml's vectors, or of mllib's if named `old`."""
    kinds = [(mllib if name == "old" else ml).VectorUDT() for name in columns]
    schema = StructType([StructField("n", LongType()), *map(StructField, columns, kinds)])
    rows = zip(*columns.values(), strict=True)
    return spark.createDataFrame([(n, *row) for n, row in enumerate(rows)], schema)


def as_dict(frame):
    return {label: np.asarray(value).tolist() for label, value in frame.collect()}


def test_four_rows_in_eight_partitions_give_the_known_gram_matrix_and_ratios(ac, spark):
    cells = ["(id * 3) % 10 a", "(id * 3 + 1) % 10 b", "(id * 3 + 2) % 10 c"]
    A = ac.send(spark.range(0, 4, 1, 8).selectExpr(*cells))
    assert A.dtype == np.int64
    assert_array_equal(A, [[0, 1, 2], [3, 4, 5], [6, 7, 8], [9, 0, 1]])
    assert_array_equal(A.T @ A, [[126, 54, 72], [54, 66, 78], [72, 78, 94]])
    assert_allclose(ac.library("stats").pca(A, 3).variance_ratio, [4 / 7, 3 / 7, 0], atol=1e-14)


def test_every_kind_of_column_gives_the_same_matrix(ac, spark):
    def vectors(kind):
        return [kind.dense(1, 0), kind.sparse(2, {1: 2}), kind.sparse(2, {}), kind.dense(3, 4)]

    frame = vector_frame(spark, new=vectors(ml.Vectors), old=vectors(mllib.Vectors)).selectExpr(
        "*", "int(array(1, 0, 0, 3)[n]) `i.0`", "tinyint(array(0, 2, 0, 4)[n]) j"
    )
    frame = frame.selectExpr(
        "*",
        "array(float(`i.0`), float(j)) floats",
        "array(cast(`i.0` as decimal(30, 9)), j) decimals",
        "cast(j as decimal(5, 2)) d",
    )
    columns = {
        "ml": "new",
        "mllib": ["old"],
        "floats": "floats",
        "decimals": "decimals",
        "integers": ["i.0", "J"],
        "mixed": ["i.0", "d"],
    }
    arrays = ac.send(frame, columns=columns)
    for array in arrays:
        assert_array_equal(array, [[1, 0], [0, 2], [0, 0], [3, 4]])
    dtypes = ["float64", "float64", "float32", "float64", "int64", "float64"]
    assert [array.dtype.name for array in arrays] == dtypes


def test_values_keep_their_type_and_every_digit_both_ways(ac, spark):
    rows = [(7, 2**62 + 1, True, 0.5, Decimal("0.1")), (-1, -3, False, NAN, Decimal("1e19"))]
    frame = spark.createDataFrame(rows, "k int, l long, b boolean, f float, d decimal(38, 9)")
    arrays = ac.send(frame, columns={name: name for name in "lbfd"}, id="k")
    assert [array.dtype.name for array in arrays] == ["int64", "bool", "float32", "float64"]
    expected = [[2**62 + 1, -3], [True, False], [0.5, NAN], [0.1, 1e19]]
    for array, kind, values in zip(
        arrays, ["bigint", "boolean", "float", "double"], expected, strict=True
    ):
        back = array.to_spark(spark, column="y", streaming=True)
        assert back.dtypes == [("k", "bigint"), ("y", kind)]
        np.testing.assert_equal(as_dict(back), dict(zip([7, -1], values, strict=True)))


def test_each_row_of_u_comes_back_with_its_own_string_key(ac, spark):
    x = np.random.default_rng(0).standard_normal((60, 4))
    rows = {f"ü{i}" * (i % 3 + 1): row for i, row in enumerate(x.tolist())}
    frame = spark.createDataFrame(list(rows.items()), "user string, x array<double>")
    U, s, Vt = linalg.svd(ac.send(frame.repartition(3), id="user"))
    scores, to_rows = U.to_spark(spark), s.to_numpy()[:, None] * Vt.to_numpy()
    ac.close()
    assert scores.schema["features"].dataType == ml.VectorUDT()
    assert scores.schema["features"].metadata == {"ml_attr": {"num_attrs": 4}}
    joined = scores.join(frame, "user").collect()
    assert sorted(row.user for row in joined) == sorted(rows)
    for row in joined:
        assert_allclose(row.features.toArray() @ to_rows, row.x, atol=1e-13)


def test_rows_pair_only_if_they_came_in_one_pass_or_have_the_same_keys(ac, spark):
    frame = spark.range(0, 6, 1, 2).selectExpr("id", "id + 1 a", "2 * id y")
    X, y = ac.send(frame, columns={"X": ["a"], "y": "y"})
    assert (X.shape, y.shape) == ((6, 1), (6,))
    assert float(X.T @ y) == 140
    with pytest.raises(InputError, match=r"columns=\{"):
        X.T @ ac.send(frame, columns="y")
    X, y = (ac.send(frame, columns=columns, id="id") for columns in (["a"], "y"))
    assert float(X.T @ y) == 140


def test_a_pandas_on_spark_frame_is_sent_with_its_index_as_the_key(ac, classic):
    pytest.importorskip("pyspark.pandas", reason="it needs pandas 2", exc_type=ImportError)
    frame = classic.range(5, 8, 1, 2).selectExpr("id", "id * 2 a", "id / 2 b").pandas_api("id")
    plain, keyed = ac.send(frame), ac.send(frame, columns="b", id="id")
    assert_array_equal(plain, [[10, 2.5], [12, 3], [14, 3.5]])
    assert plain.keys is None
    assert (keyed.keys.tolist(), keyed.to_numpy().tolist()) == ([5, 6, 7], [2.5, 3, 3.5])


def test_the_profile_has_sparks_sends_and_fetches(ac, spark):
    ac.send(spark.range(0, 100, 1, 2).selectExpr("id", "id / 2")).to_spark(spark)
    send, fetch = ac.profile()
    assert (send.name, send.bytes_transferred, fetch.name) == ("send", 1600, "fetch")
    assert fetch.bytes_transferred >= 1600


def test_routines_send_a_frame_for_you(ac, spark):
    before = holdings(ac)
    frame = spark.range(3, 5, 1, 2)
    assert float(linalg.svdvals(frame)) == pytest.approx(5)
    assert float(ac.library("libA").qr(frame.selectExpr("double(id)")).r) == pytest.approx(5)
    assert holdings(ac) == before


def test_nulls_become_nan_or_drop_their_rows_from_every_array(ac, spark):
    # The first partition has only null arrays, so it cannot know their width.
    frame = spark.range(0, 6, 1, 3).selectExpr(
        "id", "if(id < 2, null, array(id, if(id = 2, null, 1))) v", "if(id = 4, null, id) y"
    )
    X, y = ac.send(frame, columns={"X": "v", "y": "y"}, id="id", nulls="nan")
    assert_array_equal(X, [[NAN, NAN], [NAN, NAN], [2, NAN], [3, 1], [4, 1], [5, 1]])
    assert_array_equal(y, [0, 1, 2, 3, NAN, 5])
    X, y = ac.send(frame, columns={"X": "v", "y": "y"}, id="id", nulls="drop")
    assert (X.to_numpy().tolist(), y.to_numpy().tolist()) == ([[3, 1], [5, 1]], [3, 5])
    assert X.keys.tolist() == y.keys.tolist() == [3, 5]
    vectors = vector_frame(spark, v=[ml.Vectors.sparse(2, {0: 1}), None, ml.Vectors.dense(2, 3)])
    assert_array_equal(ac.send(vectors, id="n", nulls="nan"), [[1, 0], [NAN, NAN], [2, 3]])


def test_a_frame_with_no_rows_goes_there_and_back(ac, spark):
    A = ac.send(
        spark.range(0, 4, 1, 2).selectExpr("string(id) k", "id", "1.5").where("id < 0"), id="k"
    )
    assert A.shape == (0, 2)
    back = A.to_spark(spark)
    assert (back.columns, back.count()) == (["k", "features"], 0)


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["if(id = 7, null, id) a"], {}, r"row 7 \(partition 2\).* null .*'a'.*nulls"),
        (["array(1, if(id = 4, null, 2)) v"], {}, r"row 4 \(partition 1\).* null .*'v'"),
        (["array_repeat(1, if(id = 4, 3, 2)) v"], {}, r"row 4 \(partition 1\) has 3 .* have 2"),
        (["array_repeat(1, if(id < 6, 2, 1)) v"], {}, r"row 6 \(partition 2\) has 1 .* have 2"),
        (["concat('u', id) k", "nullif(id, 5) a"], {"id": "k"}, r"u5.*partition 1.* null"),
        (["nullif(id, 3) k", "id"], {"id": "k", "nulls": "drop"}, r"row 3 \(partition 1\).* key"),
        (["id % 7 k", "id"], {"id": "k"}, r"key 0 .*partition 0.*partition 2"),
        (["cast(null as array<int>) v"], {"nulls": "nan"}, "unknown"),
    ],
)
def test_a_bad_row_is_named_alike_by_both_and_leaves_nothing(
    ac, classic, connect, cells, options, message
):
    before, messages = holdings(ac), []
    for spark in (classic, connect):
        with pytest.raises(InputError, match=message) as raised:
            ac.send(spark.range(0, 9, 1, 3).selectExpr(*cells), **options)
        messages.append(str(raised.value))
        wait_until(lambda: holdings(ac) == before)
    assert messages[0] == messages[1]


def test_a_wrong_call_is_refused_before_any_job(ac, spark):
    frame = spark.range(1).selectExpr(
        "raise_error('ran') is null a", "'x' s", "0.5 d", "1 t", "2 t"
    )
    for options, message in [
        ({"columns": ["a", "z"]}, "no column 'z'; the table has 'a', 's'"),
        ({}, "column 's' holds string"),
        ({"columns": "a", "id": "d"}, "keys must be integers or strings"),
        ({"columns": "t"}, "2 columns are named 't'"),
        ({"columns": {}}, "empty dict"),
    ]:
        with pytest.raises(InputError, match=message):
            ac.send(frame, **options)
    with pytest.raises(InputError, match="foreachBatch"):
        ac.send(spark.readStream.format("rate").load())
    with pytest.raises(InputError, match="cannot send a Column"):
        ac.send(frame["a"])
    with pytest.raises(InputError, match="1 or 2 dimensions"):
        ac.send(np.ones((2, 2, 2))).to_spark(spark)
    with pytest.raises(InputError, match="another column"):
        ac.send([1]).to_spark(spark, column="index")
    with pytest.raises(InputError, match="must be a SparkSession"):
        ac.send([1]).to_spark("features")


def test_a_transpose_comes_back_by_position_without_keys(ac, spark):
    A = ac.send(spark.range(5, 8, 1, 1).selectExpr("id", "id a", "-id b"), id="id")
    back = A.T.to_spark(spark, column="v")
    assert back.columns == ["index", "v"]
    assert as_dict(back) == {0: [5, 6, 7], 1: [-5, -6, -7]}


def test_a_pending_array_comes_back_with_the_keys_of_its_rows(ac, spark):
    A = ac.send(spark.range(5, 8, 1, 1).selectExpr("id", "id a", "-id b"), id="id")
    assert as_dict((A[1:] * 2).to_spark(spark)) == {6: [12, -12], 7: [14, -14]}
    assert as_dict((A + 1).T.to_spark(spark)) == {0: [6, 7, 8], 1: [-4, -5, -6]}


def test_a_streaming_result_keeps_its_array_while_a_derived_frame_lives(ac, spark, classic):
    def collect_garbage():
        gc.collect()
        classic._jvm.System.gc()
        return holdings(ac)

    before = holdings(ac)
    A = ac.send(np.arange(6.0).reshape(3, 2))
    derived = A.to_spark(spark, streaming=True).where("index > 0")
    A.free()
    with pytest.raises(AssertionError):
        wait_until(lambda: collect_garbage() == before, 2)
    assert as_dict(derived) == {1: [2, 3], 2: [4, 5]}
    del derived
    spark.range(1).collect()
    wait_until(lambda: collect_garbage() == before, 20)
