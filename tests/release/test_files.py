"""Files that 0.1 wrote keep their keys and shapes, and its names of formats keep their meaning."""

from pathlib import Path

import numpy as np
import pytest

from alchemist import InputError
from harness import Server

FILES = Path(__file__).parent / "0.1" / "files"
PROMISED = "what a file of version 0.1 holds is promised"
FORMATS = {
    "hdf5": ["h5", "he5"],
    "netcdf": ["nc", "nc3", "nc4", "cdf"],
    "npy": [],
    "parquet": ["parq", "pq"],
    "csv": [],
    "tsv": ["tab"],
    "mtx": ["mm"],
    "libsvm": ["svm", "svmlight"],
}


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"), 2, f"--data-dir={FILES}")
    try:
        with server.connect() as ac:
            yield ac
    finally:
        server.stop()


@pytest.mark.parametrize(("extension", "id"), [("h5", None), ("parquet", None), ("csv", "name")])
def test_keys_come_back(reader, extension, id):
    array = reader.read(FILES / f"keyed.{extension}", id=id)
    assert list(array.keys) == ["007", "=x", "plain"], PROMISED
    assert array.to_numpy().tolist() == [[1.5, 0], [-2, 4], [0, 1e-3]], PROMISED


def test_parquet_gives_back_the_shape_and_the_storage(reader):
    cube, sparse = (reader.read(FILES / f"{name}.parquet") for name in ["cube", "sparse"])
    expected = np.arange(12).reshape(2, 2, 3)
    np.testing.assert_array_equal(cube.to_numpy(), expected, PROMISED, strict=True)
    assert sparse.is_sparse, PROMISED
    assert sparse.to_numpy().tolist() == [[0, 1.5, 0], [0, 0, 0]], PROMISED


def test_each_promised_name_means_its_format(reader):
    for format, extensions in FORMATS.items():
        foreign = {"sparse": True} if format == "libsvm" else {"n_features": 1}
        for name in [format, *extensions]:
            with pytest.raises(InputError, match=f"does not apply to {format},"):
                reader.read(FILES / "keyed.csv", format=name, **foreign)


def test_a_later_format_asks_for_a_later_server(reader):
    with pytest.raises(InputError, match=r"'unheard_of'.*upgrade the server"):
        reader.read(FILES / "keyed.csv", format="unheard_of")
