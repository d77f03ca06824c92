"""Parquet files that PyArrow wrote, some in the form of Spark's."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import alchemist
from file_checks import assert_refused, assert_same, assert_selections, assert_survives_damage

RNG = np.random.default_rng(0)
VECTOR = pa.struct(
    [
        pa.field("type", pa.int8(), nullable=False),
        ("size", pa.int32()),
        ("indices", pa.list_(pa.int32())),
        ("values", pa.list_(pa.float64())),
    ]
)


def save(path, columns, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)
    return path


def vectors(matrix, is_sparse):
    """Spark's vectors, with row i sparse if `is_sparse(i)`."""

    def vector(i, row):
        if not is_sparse(i):
            return {"type": 1, "values": row}
        return {"type": 0, "size": len(row), "indices": row.nonzero()[0], "values": row[row != 0]}

    return pa.array([vector(i, row) for i, row in enumerate(matrix)], VECTOR)


def test_number_list_and_vector_columns_lie_side_by_side(ac, tmp_path):
    values = RNG.normal(size=(41, 29)) * (RNG.random((41, 29)) < 0.7)
    columns = {f"x{j}": values[:, j] for j in range(20)}
    columns |= {
        "list": list(values[:, 20:23]),
        "vector": vectors(values[:, 23:], lambda i: i % 3 == 0),
    }
    path = save(
        tmp_path / "a.parquet", columns, row_group_size=16, data_page_size=1, write_batch_size=5
    )
    assert_selections(ac, path, values)
    picks = RNG.integers(29, size=50)
    assert_same(ac.read(path, columns=picks), values[:, picks])
    assert_same(ac.read(path, columns=["vector", "x1"]), values[:, [*range(23, 29), 1]])
    x, y = ac.read(path, columns={"X": "list", "y": "x0"})
    assert_same(x, values[:, 20:23])
    assert_same(y, values[:, 0])


def test_every_codec_and_page_version_is_read_in_many_batches(two, tmp_path):
    values = RNG.integers(999, size=(20_000, 5)).astype(float)
    columns = {"a": values[:, 0], "b": pa.FixedSizeListArray.from_arrays(values[:, 1:].ravel(), 4)}
    rows = RNG.integers(len(values), size=15_000)
    for number, codec in enumerate(["none", "snappy", "gzip", "zstd", "lz4", "brotli"]):
        options = {"data_page_version": f"{1 + number % 2}.0", "use_dictionary": number % 3 > 0}
        path = save(
            tmp_path / "a.parquet",
            columns,
            compression=codec,
            compression_level=1 if codec == "brotli" else None,
            data_page_size=9999,
            **options,
        )
        assert_same(two.read(path), values)
    assert_same(two.read(path, rows=rows), values[rows])


def test_types_widen_as_in_a_send_and_nulls_are_nan(two, tmp_path):
    digits = ["-0.07", "123456.78", "0.00"]
    cases = {
        "bool": (pa.array([True, False, True]), [True, False, True]),
        "int8": (pa.array([-3, 0, 1], pa.int8()), [-3, 0, 1]),
        "uint32": (pa.array([2**32 - 1, 0, 1], pa.uint32()), [2**32 - 1, 0, 1]),
        "int64": (pa.array([2**63 - 1, 0, 1]), [2**63 - 1, 0, 1]),
        "half": (pa.array(np.float16([0.5, -2, 9])), np.float32([0.5, -2, 9])),
        "single": (pa.array([0.1, None, 2], pa.float32()), np.float32([0.1, np.nan, 2])),
        "gaps": (pa.array([1, 2, None]), [1, 2, np.nan]),
        "nothing": (pa.nulls(3), [np.nan] * 3),
        "lists": (pa.array([None, [None, 2], [3, 4]]), [[np.nan, np.nan], [np.nan, 2], [3, 4]]),
        "vectors": (
            pa.array([None, *[{"type": 1, "values": [1]}] * 2], VECTOR),
            [[np.nan], [1], [1]],
        ),
        "long": (
            pa.array([Decimal("-1234567890123456789.0123456789")] * 3, pa.decimal128(38, 10)),
            [-1234567890123456789.0123456789] * 3,
        ),
    }
    for precision in [9, 18, 30]:
        column = pa.array(map(Decimal, digits), pa.decimal128(precision, 2))
        cases[f"decimal{precision}"] = column, list(map(float, digits))
    columns = {name: column for name, (column, _) in cases.items()}
    path = save(tmp_path / "a.parquet", columns, store_decimal_as_integer=True)
    for name, (_, expected) in cases.items():
        assert_same(two.read(path, columns=name), expected)
    assert_same(
        two.read(path, columns="lists", rows=[0, 0, 1, 1, 1]),
        np.array(cases["lists"][1])[[0, 0, 1, 1, 1]],
    )
    assert_same(two.read(path, columns=["bool", "int8"]), [[1.0, -3], [0, 0], [1, 1]])


def test_mostly_sparse_vectors_stay_sparse_and_are_written_as_such(ac, tmp_path):
    values = RNG.normal(size=(600, 40)) * (
        RNG.random((600, 40)) < np.linspace(0, 1, 600)[:, None] ** 9
    )
    keys = RNG.permutation(600)
    columns = {"id": keys, "v": vectors(values[:, :-1], lambda i: i % 4 > 0), "y": values[:, -1]}
    path = save(tmp_path / "a.parquet", columns, row_group_size=400)
    copy = tmp_path / "b.parquet"
    for rows, picks in [(slice(None), slice(None)), (RNG.permutation(600)[:500], [39, 3, 4, 3])]:
        ac.read(path, id="id", rows=rows, columns=picks).write(copy, overwrite=True)
        expected = vectors(values[rows][:, picks], lambda _: True).to_pylist()
        stored = pq.read_table(copy).to_pydict()
        assert stored == {"id": list(keys[rows]), "features": expected}
        assert_same(ac.read(copy, sparse=False), values[rows][:, picks])


def test_wide_sparse_vectors_take_the_memory_of_their_entries(two, tmp_path):
    rows = [
        {"type": 0, "size": 2**31 - 1, "indices": [2**31 - 2 - i], "values": [i]}
        for i in range(999)
    ]
    path = save(tmp_path / "a.parquet", {"v": pa.array(rows, VECTOR)})
    wide = two.read(path)
    assert wide.is_sparse
    wide.write(path, overwrite=True)
    assert pq.read_table(path)["features"].to_pylist() == rows


def test_a_partitioned_folder_gives_keys_and_the_partitions_as_columns(ac, tmp_path):
    save(tmp_path / "year=10" / "part-0.snappy.parquet", {"user": ["c", "d"], "x": [3, 4]})
    save(tmp_path / "year=9" / "part-0.snappy.parquet", {"x": [1.5, 2], "user": ["a", "b"]})
    save(tmp_path / "year=9" / "part-1.snappy.parquet", pa.table({"x": [0.0], "user": [""]})[:0])
    (tmp_path / "_SUCCESS").touch()
    table = ac.read(tmp_path, id="user", rows=[3, 0, 2]).to_pandas()
    assert (table.index.name, list(table.index)) == ("user", ["d", "a", "c"])
    np.testing.assert_array_equal(table, [[4, 10], [1.5, 9], [3, 10]])


def test_the_index_of_a_pandas_table_is_not_data(two, tmp_path):
    pd.DataFrame({"x": [1.0, np.nan]}, index=[7, 7]).to_parquet(tmp_path / "a.parquet")
    assert_same(two.read(tmp_path / "a.parquet"), [[1], [np.nan]])


def test_columns_that_cannot_be_read_are_named_with_their_place(two, tmp_path):
    outside = {"type": 0, "size": 2, "indices": [2], "values": [1]}
    columns = {
        "x": [1, 1, 2],
        "name": ["a", None, "c"],
        "day": pa.array([1, 2, 3], pa.date32()),
        "ragged": [[1, 2], [3], [4, 5, 6]],
        "huge": pa.array([1, 2, 2**63], pa.uint64()),
        "vector": pa.array([{"type": 1, "values": [1, 2]}, outside, None], VECTOR),
    }
    path = save(tmp_path / "a.parquet", columns)
    assert_same(two.read(path, columns=[0]), [[1], [1], [2]])
    for options, message in [
        ({}, "column 'name' holds text, not numbers; pass it as id"),
        ({"columns": "day"}, "'day' holds dates"),
        ({"columns": "y"}, "no column 'y'; it has 'x', 'name'"),
        ({"columns": "ragged"}, "row 1 of column 'ragged' has 1 values, but earlier rows have 2"),
        ({"columns": "huge"}, "int64 cannot"),
        ({"columns": "vector"}, "row 1 of column 'vector' is not a valid vector"),
        ({"columns": "x", "id": "name"}, "row 1 of column 'name' is null"),
        ({"columns": "x", "id": "ragged"}, "integers or strings"),
    ]:
        assert_refused(two, path, message, **options)
    with pytest.raises(alchemist.InputError, match="repeated"):
        two.read(path, columns="x", id="x")
    with pytest.raises(alchemist.InputError, match="has a column 'name', which"):
        two.read([save(tmp_path / "b.parquet", {"x": [0]}), path])


def test_damage_is_survived(two, tmp_path):
    values = RNG.normal(size=(9, 3))
    columns = {
        "id": list("abcdefghi"),
        "x": values[:, 0],
        "v": vectors(values, lambda i: i % 3 == 0),
    }
    path = save(tmp_path / "a.parquet", columns, compression="none", store_schema=False)
    assert_survives_damage(two, path, 100, id="id")


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_pages_with_a_dictionary_with_nulls_and_with_neither_follow_each_other(
    two, tmp_path, version
):
    values = np.random.default_rng(0).integers(-(2**20), 2**20, size=(3000, 5)).astype(float)
    values[[40, 1500, 1501, 2999], 0] = values[700:1400, 3] = np.nan
    types = ["float32", "int64", "float64", "int32", "float64"]
    schema = pa.schema([pa.field(f"x{j}", kind, nullable=j < 4) for j, kind in enumerate(types)])
    columns = [pa.array(column, from_pandas=True) for column in values.T]
    pq.write_table(
        pa.table(columns, schema.names).cast(schema),
        tmp_path / "a.parquet",
        data_page_version=version,
        data_page_size=800,
        dictionary_pagesize_limit=2000,
        write_batch_size=64,
    )
    assert_selections(two, tmp_path / "a.parquet", values)
    rows = [130, 1499, 1500, 1500, 2100, 2100, 2999]
    assert_same(two.read(tmp_path / "a.parquet", rows=rows), values[rows])
