"""Every format is written and read at four times the budget, against which pinned panels count."""

import h5py
import netCDF4
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse

import alchemist
from file_checks import assert_refused, assert_same
from harness import Server

RNG = np.random.default_rng(0)
# Two workers with 4 MiB each.
VALUES = RNG.integers(1, 10, size=(42_001, 100))


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    flags = f"--state-dir={folder / 'state'}", f"--data-dir={tmp_path_factory.getbasetemp()}"
    server = Server(folder, 2, "--threads=2", "--memory=4M", *flags)
    with server.connect() as ac:
        yield ac
    server.stop()


@pytest.mark.parametrize("extension", ["npy", "h5", "parquet", "csv", "mtx"])
def test_a_dense_array_is_written_and_read(small, tmp_path, extension):
    small.send(VALUES).write(tmp_path / f"a.{extension}")
    assert_same(small.read(tmp_path / f"a.{extension}"), VALUES)


def test_chunks_columns_and_row_groups_may_cross_panels(small, tmp_path):
    np.save(tmp_path / "a.npy", np.asfortranarray(VALUES))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=VALUES, chunks=(10_000, 7))
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        axes = list(map(file.createDimension, "ij", VALUES.shape))
        file.createVariable("x", "i1", axes)[:] = VALUES
    pq.write_table(pa.table(list(VALUES.T), list(map(str, range(100)))), tmp_path / "a.parquet")
    for path in tmp_path.iterdir():
        assert_same(small.read(path), VALUES)


def test_rows_are_put_in_any_order(small, tmp_path):
    np.save(tmp_path / "a.npy", VALUES)
    for rows in [slice(None, None, -1), RNG.integers(len(VALUES), size=len(VALUES))]:
        assert_same(small.read(tmp_path / "a.npy", rows=rows), VALUES[rows])


@pytest.mark.parametrize("extension", ["mtx", "parquet", "libsvm"])
def test_a_sparse_matrix_is_written_and_read(small, tmp_path, extension):
    path, row = tmp_path / f"a.{extension}", np.tile([0, 2, 0.5, 7], 25)
    matrix = scipy.sparse.csr_array(np.tile([row, row[::-1]], (19_000, 1)))
    if extension == "libsvm":
        lines = (
            " ".join(["1", *(f"{j + 1}:{x:g}" for j, x in enumerate(values) if x), "\n"])
            for values in [row, row[::-1]]
        )
        path.write_text("".join(lines) * 19_000)
        back, _ = small.read(path)
    else:
        small.send(matrix).write(path)
        back = small.read(path)
    assert back.is_sparse
    assert (back.to_scipy() != matrix).nnz == 0


def test_an_absurd_shape_is_still_refused_at_once(small, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (10**12, 1000), "f8", chunks=(10, 10))
    with pytest.raises(alchemist.OutOfMemoryError):
        small.read(tmp_path / "a.h5")
    (tmp_path / "a.mtx").write_text(
        f"%%MatrixMarket matrix coordinate real general\n{10**15} 2 1\n1 1 1\n"
    )
    assert_refused(small, tmp_path / "a.mtx", "is it damaged")
