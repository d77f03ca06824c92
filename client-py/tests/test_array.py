import copy
import gc
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from alchemist import Array, InputError, OutOfMemoryError
from alchemist._history.graph import Hold
from alchemist._history.snapshot import Snapshot
from alchemist._wire.description import Description
from harness import memory_used, wait_until

X = np.arange(6.0).reshape(3, 2)


def send_indexed(ac, positions, values, rows):
    """An array with absent rows, staged as Spark's tasks would stage it."""
    session = ac._session
    begun = session.request({"op": "begin", "array": "gaps", "dtype": "float64", "indexed": True})
    receipts = []
    for i, worker in enumerate(begun["workers"]):
        own = slice(i, None, len(begun["workers"]))
        block = values[own].tobytes() + np.array(positions[own], "<i8").tobytes()
        put = {"op": "put", "handle": begun["handle"], "last": True}
        put |= {"rows": len(values[own]), "columns": values.shape[1]}
        with session.links([worker]) as [link]:
            link.send(put, len(block), [memoryview(block)])
            receipts.append(link.receive())
    commit = {"op": "commit", "array": "gaps", "shape": [rows, values.shape[1]]}
    stored = Description.parse(session.request(commit | {"receipts": receipts}))
    return Array._adopt(ac._recovery, Hold(session.hold(stored)))


def test_a_snapshot_gives_back_any_kind_of_array(pair):
    keyed = pd.DataFrame({"k": ["é", "", "c"], "n": [7, 5, 6], "x": [1.0, 0.0, 2.0]})
    plain = [2.5, [True, False], np.ones((0, 3)), np.ones((3, 0)), np.ones((2, 3, 4), "f4")]
    arrays = [
        *map(pair.send, [*plain, np.arange(1_200_000)]),
        *(pair.send(keyed, columns="x", id=key, sparse=key == "k") for key in "kn"),
        pair.send(X, sparse=True),
        send_indexed(pair, [9, 2, 5], X, 12),
    ]
    for array in arrays:
        [lease] = array._use(Snapshot).run(pair._session, [])
        again = Array._adopt(pair._recovery, Hold(lease))
        assert replace(again._stored, id="") == replace(array._stored, id="", checksum=None)
        assert_array_equal(again.to_numpy(), array.to_numpy(), strict=True)
        assert_array_equal(again.keys, array.keys)


def test_a_snapshot_keeps_the_pass_that_ordered_its_rows(pair):
    snapshot = pair.send(X)._use(lambda session, a: Snapshot(session, replace(a, order="first")))
    [lease] = snapshot.run(pair._session, [])
    assert lease.stored.order == "first"


def test_an_array_describes_itself(pair):
    A = pair.send(X)
    assert (A.shape, A.ndim, A.dtype, len(A)) == ((3, 2), 2, np.float64, 3)
    assert (A.is_sparse, A.keys) == (False, None)
    assert A.execute() is A


def test_numpy_gets_a_writable_copy(pair):
    A = pair.send(X)
    np.asarray(A)[0, 0] = 9
    assert_array_equal(np.asarray(A), X, strict=True)
    assert_array_equal(np.asarray(A, "f4"), X.astype("f4"), strict=True)
    with pytest.raises(ValueError, match="copy"):
        np.asarray(A, copy=False)


def test_a_matrix_is_a_data_frame_and_a_vector_a_series(pair):
    pd.testing.assert_frame_equal(pair.send(X).to_pandas(), pd.DataFrame(X))
    pd.testing.assert_series_equal(pair.send(X[0]).to_pandas(), pd.Series(X[0]))
    with pytest.raises(InputError, match=r"\(1, 3, 2\)"):
        pair.send(X[None]).to_pandas()


@pytest.mark.parametrize("shape", [(), (4,), (4, 3), (2, 3, 4)])
def test_t_reverses_the_axes(pair, shape):
    x = np.random.default_rng(0).random(shape)
    A = pair.send(x)
    assert A.T.shape == x.T.shape
    assert_array_equal(A.T.to_numpy(), x.T, strict=True)
    assert_array_equal(A.T.T.to_numpy(), x, strict=True)


def test_a_transpose_has_no_keys_until_it_is_transposed_back(pair):
    A = pair.send(pd.DataFrame({"key": [5, 6], "a": [1, 2]}), id="key")
    assert A.T.keys is None
    assert A.T.to_pandas().shape == (1, 2)
    assert list(A.T.T.keys) == [5, 6]


def test_only_one_value_is_a_float_or_a_truth(pair):
    assert (float(pair.send(2.5)), float(pair.send([[3]]))) == (2.5, 3.0)
    assert pair.send([1])
    assert not pair.send([0])
    with pytest.raises(TypeError, match=r"\(3, 2\)"):
        float(pair.send(X))
    with pytest.raises(InputError, match="ambiguous"):
        bool(pair.send(X))
    with pytest.raises(TypeError, match="len"):
        len(pair.send(2.5))


@pytest.mark.parametrize("misuse", [hash, pickle.dumps])
def test_an_array_cannot_be_hashed_or_pickled(pair, misuse):
    with pytest.raises(TypeError):
        misuse(pair.send(X))


def test_a_small_array_prints_its_values_and_any_array_its_state(pair):
    small, large = pair.send([[1.5, 2]]), pair.send(np.ones((100, 100), "f4"))
    assert repr(small) == "Array([[1.5, 2. ]], shape=(1, 2), dtype=float64)"
    assert repr(large) == "Array(shape=(100, 100), dtype=float32)"
    large.free()
    assert "freed" in repr(large)
    pair.close()
    assert "closed" in repr(small)


def test_absent_rows_read_as_zeros(ac):
    positions, values = [9, 0, 1, 4, 3, 7], np.arange(1.0, 13).reshape(6, 2)
    expected = np.zeros((12, 2))
    expected[positions] = values
    assert_array_equal(send_indexed(ac, positions, values, 12).to_numpy(), expected)


@pytest.mark.parametrize("rows", [2**40, 2**60])
def test_a_download_too_large_for_the_client_is_refused(pair, rows):
    A = send_indexed(pair, [0, 1, 2**33], X, rows)
    with pytest.raises(OutOfMemoryError, match=f"{rows} × 2 values needs .* GiB"):
        A.to_numpy()
    assert len(A) == rows


@pytest.mark.parametrize(
    "use", [Array.to_numpy, Array.execute, lambda A: A.T, lambda A: A.keys, lambda A: A @ X.T]
)
def test_a_freed_array_and_one_of_a_closed_context_are_refused(pair, use):
    freed, orphan = pair.send(X), pair.send(X)
    freed.free()
    freed.free()
    with pytest.raises(InputError, match="3 × 2 array has been freed"):
        use(freed)
    pair.close()
    with pytest.raises(InputError, match="context is closed"):
        use(orphan)
    orphan.free()


@pytest.mark.parametrize("first", [0, 1])
def test_freeing_one_handle_never_harms_another(pair, first):
    idle = memory_used(pair)
    for share in (lambda A: A.T, copy.copy, copy.deepcopy, pair.send):
        A = pair.send(np.ones((300, 300)))
        handles = [A, share(A)]
        handles.pop(first).free()
        assert handles[0].to_numpy().sum() == 90_000
        handles[0].free()
        assert memory_used(pair) == idle


def test_an_array_ends_with_its_last_reference_before_the_next_request(pair):
    idle = memory_used(pair)
    cycle = [pair.send(np.ones((300, 300)))]
    cycle.append(cycle)
    assert memory_used(pair) >= idle + 720_000
    del cycle
    gc.collect()
    assert memory_used(pair) == idle


def test_an_array_ends_even_if_its_context_makes_no_further_request(server, pair):
    with server.connect() as observer:
        idle = memory_used(observer)
        A = pair.send(np.ones((300, 300)))
        assert memory_used(observer) > idle
        del A
        wait_until(lambda: memory_used(observer) == idle)
