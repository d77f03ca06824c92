"""Written files are read back by others, and are whole or absent."""

import os

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse

import alchemist
from file_checks import assert_same
from linalg.checks import send_at, send_pieces

RNG = np.random.default_rng(0)


def from_hdf5(path):
    with h5py.File(path) as file:
        return file["data"][()]


def from_parquet(path):
    """The rows, end to end."""
    column = pq.read_table(path)["features"].combine_chunks()
    return (column.flatten() if pa.types.is_list(column.type) else column).to_numpy(False)


READERS = {"npy": np.load, "h5": from_hdf5, "parquet": from_parquet}
TEXT_READERS = {
    "csv": lambda path: np.loadtxt(path, delimiter=","),
    "tsv.gz": np.loadtxt,
    "mtx": scipy.io.mmread,
    "mtx.gz": scipy.io.mmread,
}


@pytest.mark.parametrize("extension", READERS)
def test_every_type_and_shape_comes_back(server, tmp_path, extension):
    path = tmp_path / f"a.{extension}"
    special = np.array([np.nan, -np.inf, -0.0, 5e-324])
    for number, values in enumerate(
        [
            RNG.normal(size=(37, 5)),
            RNG.normal(size=(7, 2, 3)).astype(np.float32),
            RNG.integers(-(2**62), 2**62, size=(2, 9)),
            RNG.random((11, 2)) < 0.5,
            special,
            np.zeros((0, 3)),
            np.zeros((3, 0)),
            np.array(2.5),
        ]
    ):
        if extension == "parquet" and values.ndim == 0:
            continue
        with server.connect(workers=1 + (number + 2) % 4) as ac:
            ac.send(values).write(path, overwrite=True)
            expected = values.ravel() if extension == "parquet" else values
            np.testing.assert_array_equal(READERS[extension](path), expected, strict=True)
            assert_same(ac.read(path), values)
    assert os.listdir(tmp_path) == [path.name]


@pytest.mark.parametrize("keys", [[7, -1, 2**40, 3, 0], ["b", "", "née", "007", "x" * 99]])
def test_hdf5_keeps_keys_beside_the_values(two, tmp_path, keys):
    path, values = tmp_path / "a.h5", RNG.normal(size=(5, 2))
    two.send(pd.DataFrame(values).assign(user=keys), id="user").write(path, "run/1/x")
    with h5py.File(path) as file:
        stored = file["run/1/user"]
        assert list(stored.asstr() if isinstance(keys[0], str) else stored) == keys
        np.testing.assert_array_equal(file["run/1/x"], values)
    back = two.read(path, rows=[4, 0, 2]).to_pandas()
    assert (back.index.name, list(back.index)) == ("user", [keys[4], keys[0], keys[2]])
    np.testing.assert_array_equal(back, values[[4, 0, 2]])


@pytest.mark.parametrize("keys", [range(3000, 0, -1), [f"é{i}" for i in range(3000)]])
def test_parquet_keeps_keys_as_its_first_column(ac, tmp_path, keys):
    path, values = tmp_path / "a.parquet", RNG.normal(size=(3000, 50))
    ac.send(pd.DataFrame(values).assign(user=keys), id="user").write(path, "x")
    assert pq.read_table(path).to_pydict() == {"user": list(keys), "x": values.tolist()}
    back = ac.read(path, columns=slice(2, 4))
    assert list(back.keys) == list(keys)
    assert_same(back, values[:, 2:4])


def test_a_transpose_and_a_product_are_written_as_they_are_seen(ac, tmp_path):
    values = RNG.integers(9, size=(300, 280)).astype(float)
    a = ac.send(values)
    for array, expected in [(a.T, values.T), (a @ a.T, values @ values.T)]:
        array.write(tmp_path / "a.npy", overwrite=True)
        np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), expected)


def test_a_sparse_matrix_is_written_with_its_zeros_where_the_format_needs_them(two, tmp_path):
    matrix = scipy.sparse.random_array((30, 7), density=0.2, rng=0)
    for extension in READERS:
        two.send(matrix).write(tmp_path / f"a.{extension}")
        back = two.read(tmp_path / f"a.{extension}")
        assert back.is_sparse == (extension == "parquet")
        assert_same(back, matrix.toarray())


def test_a_refused_write_changes_nothing(two, tmp_path):
    old, a = tmp_path / "old.npy", two.send(np.eye(2))
    old.write_text("old")
    old.chmod(0o600)
    (tmp_path / "folder.npy").mkdir()
    for name, options, message in [
        ("old.npy", {}, "pass overwrite"),
        ("folder.npy", {"overwrite": True}, "a folder"),
        ("absent/a.npy", {}, "folder does not exist"),
        ("a.xyz", {}, "pass format"),
        ("a.nc", {}, "only read"),
        ("a.npy.gz", {}, "only text"),
        ("a.npy", {"dataset": "x"}, "does not apply"),
        ("a.h5", {"dataset": "/"}, "name of a dataset"),
    ]:
        with pytest.raises(alchemist.InputError, match=message):
            a.write(tmp_path / name, **options)
    assert (sorted(os.listdir(tmp_path)), old.read_text()) == (["folder.npy", "old.npy"], "old")
    a.write(old, overwrite=True)
    assert old.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("workers", [1, 3])
def test_absent_rows_are_written_as_zeros(server, tmp_path, workers):
    values, positions = RNG.normal(size=(7, 3)), [2, 3, 4, 9, 11, 12, 20]
    expected = np.zeros((25, 3))
    expected[positions] = values
    with server.connect(workers=workers) as ac:
        a = send_at(ac, values, positions, rows=25)
        for extension, read in (READERS | TEXT_READERS).items():
            a.write(tmp_path / f"a.{extension}")
            np.testing.assert_array_equal(read(tmp_path / f"a.{extension}").ravel(), expected.flat)


def test_rows_that_are_scattered_over_the_workers_are_written_in_order(two, tmp_path):
    values = RNG.normal(size=(600, 2))
    a = send_pieces(two, [(i % 2, values[i : i + 1], None) for i in range(600)])
    for extension, read in (READERS | TEXT_READERS).items():
        a.write(tmp_path / f"a.{extension}")
        np.testing.assert_array_equal(read(tmp_path / f"a.{extension}").ravel(), values.flat)


def test_a_wide_matrix_is_written_down_its_columns(two, tmp_path):
    values = RNG.normal(size=(3, 4100))
    two.send(values).write(tmp_path / "a.mtx")
    np.testing.assert_array_equal(scipy.io.mmread(tmp_path / "a.mtx"), values)
