"""Matrix Market and LIBSVM on several ranks."""

import gzip

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from sklearn.datasets import dump_svmlight_file

import alchemist
from alchemist import linalg
from file_checks import assert_same, assert_selections

RNG = np.random.default_rng(0)
BANNER = "%%MatrixMarket matrix coordinate real general\n"


def mostly_zeros(rows, columns):
    return RNG.normal(size=(rows, columns)).round(6) * (RNG.random((rows, columns)) < 0.3)


@pytest.mark.parametrize(
    ("name", "largest", "rank", "stored"),
    [
        ("494_bus", 30005.14176, None, 1666),
        ("ash219", 3.48457174, 85, None),
        ("GD98_a", 3.94016977, 14, None),
        ("lp_e226", 1985.289589, None, None),
        ("west0479", 318951.7598, None, None),
    ],
)
def test_public_matrices_have_their_known_values(two, shared_data, name, largest, rank, stored):
    path = shared_data / "mtx" / f"{name}.mtx"
    array = two.read(path)
    assert_same(array, scipy.io.mmread(path).toarray())
    assert linalg.svd(array, k=1)[1].to_numpy()[0] == pytest.approx(largest, rel=2e-9)
    assert rank is None or np.sum(linalg.svdvals(array).to_numpy() > 1e-10 * largest) == rank
    assert stored is None or array.to_scipy().nnz == stored


def test_a_complex_matrix_is_refused(two, shared_data):
    with pytest.raises(alchemist.InputError, match=r"young1c\.mtx: line 1: the matrix is complex"):
        two.read(shared_data / "mtx" / "young1c.mtx")


def test_every_kind_of_matrix_market_is_read_as_scipy_wrote_it(ac, tmp_path):
    path, square = tmp_path / "a.mtx", mostly_zeros(9, 9)
    for symmetry, values in [
        ("general", square[:7]),
        ("symmetric", square + square.T),
        ("skew-symmetric", square - square.T),
    ]:
        for typed in [values, (values * 1e6).astype(np.int64)]:
            for stored in [typed, scipy.sparse.coo_array(typed)]:
                scipy.io.mmwrite(path, stored, symmetry=symmetry)
                array = ac.read(path)
                assert_same(array, typed)
                assert array.is_sparse == (stored is not typed)


@pytest.mark.parametrize("store", [np.asarray, scipy.sparse.coo_array], ids=["array", "coordinate"])
def test_matrices_are_stacked_and_selected(ac, tmp_path, store):
    values = mostly_zeros(40, 6)
    for number, part in enumerate(np.split(values, [1, 17])):
        scipy.io.mmwrite(tmp_path / f"{number}.mtx", store(part))
    assert_selections(ac, tmp_path, values)


def test_repeats_add_up_and_the_count_is_checked(ac, tmp_path):
    path = tmp_path / "a.mtx.gz"
    path.write_bytes(gzip.compress((BANNER + "2 2 50\n" + "2 1 0.5\n" * 50).encode("utf-16")))
    assert_same(ac.read(path), [[0.0, 0], [25, 0]])
    for text, message in [
        ("2 2 51\n" + "2 1 0.5\n" * 50, "declares 51 entries, but the file has 50"),
        ("2 2 42\n" + "2 1 0.5\n" * 40 + "3 1 1\n4 1 1\n", "line 43, column 0: row 3 is outside"),
        (f"{10**14} {10**14} 1\n1 1 1\n", f"claims {10**14} rows"),
    ]:
        path.write_text(BANNER + text)
        with pytest.raises(alchemist.InputError, match=message):
            ac.read(path)


def test_written_matrices_read_back_exactly(ac, tmp_path):
    floats = mostly_zeros(11, 5) * np.pi
    floats[0, :3] = [np.nan, np.inf, -np.inf]
    for values in [floats, floats.astype(np.float32), RNG.integers(-2, 2, (3, 7))]:
        expected = values.astype(float if values.dtype.kind == "f" else int)
        for path, stored in [("a.mtx", values), ("a.mtx.gz", scipy.sparse.csr_array(values))]:
            ac.send(stored).write(tmp_path / path, overwrite=True)
            theirs = scipy.io.mmread(tmp_path / path)
            np.testing.assert_array_equal(
                theirs if stored is values else theirs.toarray(), expected
            )
            assert_same(ac.read(tmp_path / path), expected)


def test_libsvm_is_read_as_scikit_learn_wrote_it(ac, tmp_path):
    path, values, labels = tmp_path / "a.svm", mostly_zeros(30, 7), RNG.integers(3, size=30) - 1.0
    values[[0, 13, 29]], values[5, [0, -1]] = 0, 1
    for zero_based in [False, True]:
        dump_svmlight_file(
            values, labels, str(path), zero_based=zero_based, query_id=range(30), comment="a: 1"
        )
        x, y = ac.read(path)
        assert x.is_sparse
        assert_same(x, values)
        assert_same(y, labels)
        rows = [28, 5, 13, 5]
        x, y = ac.read(path, rows=rows, columns=slice(None, None, -2))
        assert_same(x, values[rows][:, ::-2])
        assert_same(y, labels[rows])


def test_one_index_0_makes_all_the_files_zero_based(ac, tmp_path):
    (tmp_path / "1.libsvm").write_text("1 2:5 1:1 2:1\n" * 20)
    assert_same(ac.read(tmp_path)[0], [[1.0, 6]] * 20)
    (tmp_path / "2.libsvm.gz").write_bytes(gzip.compress(b"-1 0:7"))
    assert_same(ac.read(tmp_path)[0], [[0.0, 1, 6]] * 20 + [[7, 0, 0]])
    assert_same(ac.read(tmp_path, rows=[0], n_features=4)[0], [[0.0, 1, 6, 0]])
    with pytest.raises(
        alchemist.InputError, match="line 1, column 1: index 2 is beyond n_features=2"
    ):
        ac.read(tmp_path, n_features=2)


def test_entries_in_any_order_are_sorted_a_stripe_at_a_time(server, tmp_path):
    rng, shape = np.random.default_rng(0), (800_003, 2**40)
    rows, columns = rng.integers(shape[0], size=5000), rng.integers(shape[1], size=5000)
    rows[:3], columns[:3] = shape[0] - 1, shape[1] - 1
    matrix = scipy.sparse.coo_array((rng.integers(1, 99, size=5000), (rows, columns)), shape)
    scipy.io.mmwrite(tmp_path / "a.mtx", matrix)
    with server.connect(workers=3) as ac:
        found, expected = ac.read(tmp_path / "a.mtx").to_scipy(), matrix.tocsr()
    assert found.shape == shape
    for part in ["indptr", "indices", "data"]:
        np.testing.assert_array_equal(getattr(found, part), getattr(expected, part))


def test_libsvm_is_known_without_its_extension(two, tmp_path):
    for name in ["a9a", "sample_libsvm_data.txt", "part-00000.gz"]:
        text = b"+1 1:0.5 3:2\n-1 2:4\n"
        (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
        x, y = two.read(tmp_path / name)
        assert_same(x, [[0.5, 0, 2], [0, 4, 0]])
        assert_same(y, [1.0, -1.0])
    (tmp_path / "times.txt").write_text("7 12:30\n8 13:45\n")
    assert_same(two.read(tmp_path / "times.txt", columns=0), [7, 8])
