"""Arrays of four times the budget, on a server with a state folder."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import alchemist
from alchemist import linalg, stats
from harness import Server, wait_until
from raw_client import Context

pytestmark = pytest.mark.all_cores

WORKERS, BUDGET = 2, 16 << 20
# Stricter than the 150 MB that is promised, which arrays this small could not exceed.
GROWTH = BUDGET + (32 << 20)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spill")
    flags = ["--memory", BUDGET, "--state-dir", folder / "state", "--data-dir", folder]
    server = Server(folder, WORKERS, "--threads=2", *flags)
    server.folder = folder
    yield server
    server.stop()


def resident(pid, field):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) << 10


def totals(context, field):
    return [worker[field] for worker in context.status()["workers"]]


@pytest.fixture
def ac(small):
    """Fails a test that outgrows the budget or leaves anything behind."""
    with small.connect() as context:
        linalg.svd(context.send(np.eye(400, 100)), k=2)
        for pid in small.pids:
            Path(f"/proc/{pid}/clear_refs").write_text("5")
        before = [resident(pid, "VmRSS") for pid in small.pids]
        yield context
        for pid, start in zip(small.pids, before, strict=True):
            assert resident(pid, "VmHWM") - start < GROWTH
    with small.connect() as context:
        wait_until(lambda: not any(totals(context, "spilled") + totals(context, "memory_used")))
    for pid in small.pids:
        assert str(small.folder) not in Path(f"/proc/{pid}/maps").read_text()


def tall(columns=64):
    rows = 4 * BUDGET * WORKERS // (columns * 8)
    return np.random.default_rng(0).random((rows, columns)) - 0.5


def send(ac, data, **options):
    array = ac.send(data, **options)
    assert min(totals(ac, "spilled")) > 2 * BUDGET
    return array


def test_rows_come_back_as_they_went_and_are_written_once(ac):
    a = tall()
    A = send(ac, a)
    for _ in range(2):
        assert np.array_equal(A.to_numpy(), a)
        assert sum(totals(ac, "spilled")) <= a.nbytes
    assert max(totals(ac, "memory_peak")) <= BUDGET


@pytest.mark.parametrize(("gap", "method"), [(1e-3, "CholeskyQR2"), (0, "TSQR")])
def test_tall_qr(ac, gap, method):
    a = tall()
    a[:, 1] = a[:, 0] + gap * a[:, 1]
    Q, R = linalg.qr(send(ac, a))
    assert method in str(ac.profile())
    q = Q.to_numpy()
    assert np.abs(q.T @ q - np.eye(64)).max() < 1e-13
    assert np.abs(q @ R.to_numpy() - a).max() < 1e-12


@pytest.mark.parametrize(("columns", "wide"), [(8, False), (512, False), (512, True)])
def test_truncated_svd(ac, columns, wide):
    a = tall(columns) / (1 + np.arange(columns))
    expected = np.linalg.eigvalsh(a.T @ a)[:-5:-1] ** 0.5
    a = a.T if wide else a
    u, s, vt = (part.to_numpy() for part in linalg.svd(send(ac, a), k=4))
    np.testing.assert_allclose(s, expected, rtol=1e-12)
    assert np.abs(a @ vt.T - u * s).max() < 1e-10


def test_tall_products_and_least_squares(ac):
    a = tall()
    x, gram, A = a[:64] + 4 * np.eye(64), a.T @ a, send(ac, a)
    B = A @ x
    assert np.abs(B.to_numpy() - a @ x).max() < 1e-12
    np.testing.assert_allclose((A.T @ A).to_numpy(), gram, atol=1e-8)
    np.testing.assert_allclose((A.T @ B).to_numpy(), gram @ x, atol=1e-8)
    np.testing.assert_allclose(linalg.lstsq(A, a @ x[0])[0].to_numpy(), x[0], atol=1e-12)


def test_statistics(ac):
    a = tall() + 100
    A = send(ac, a)
    np.testing.assert_allclose(stats.summary(A).mean, a.mean(0), rtol=1e-12)
    np.testing.assert_allclose(stats.cov(A).to_numpy(), np.cov(a.T), atol=1e-12)


def test_rows_move_between_workers(ac):
    a = tall()
    A = send(ac, a)
    assert np.array_equal(A.reshape(-1, 128).to_numpy(), a.reshape(-1, 128))
    assert np.array_equal(A.T.reshape(-1, 64).to_numpy(), a.T.reshape(-1, 64))


def test_keys_stay_with_their_rows(ac):
    a = tall()
    keys = [f"row {i}" for i in range(len(a))]
    A = send(ac, pd.DataFrame(a).rename(columns=str).assign(key=keys), id="key")
    assert list(A.keys) == keys
    assert np.array_equal(A.to_numpy(), a)


def test_shuffled_rows_that_land_on_one_worker_are_sorted_and_spread(ac):
    a = tall(256)
    order = np.random.default_rng(1).permutation(len(a))
    with Context(ac) as raw:
        handle = raw.begin("a", indexed=True)
        receipts = [raw.put(handle, 0, a[part], 3 * part) for part in np.array_split(order, 64)]
        raw.commit("a", receipts)
        assert min(totals(ac, "spilled")) > 2 * BUDGET
        rows, indices = raw.fetch("a")
    assert indices == list(range(0, 3 * len(a), 3))
    assert np.array_equal(rows, a)


def test_more_transfers_than_fit_at_once_take_turns(ac):
    parts = np.split(tall(), 8)
    with ThreadPoolExecutor(len(parts)) as pool:
        fetched = pool.map(np.asarray, list(pool.map(ac.send, parts)))
    assert all(map(np.array_equal, fetched, parts))


def test_keys_that_outgrow_the_budget_are_refused(ac):
    table = pd.DataFrame({"x": 1.0, "key": np.arange(tall().size // 2)})
    with pytest.raises(alchemist.OutOfMemoryError, match="cannot be spilled"):
        ac.send(table, id="key")


def test_a_file_is_read(ac, small):
    a, path = tall(), small.folder / "a.npy"
    np.save(path, a)
    assert np.array_equal(ac.read(path).to_numpy(), a)
    path.unlink()


def test_sparse_rows(ac):
    values = tall(16)[: 3 << 18]
    columns = np.random.default_rng(1).integers(0, 50, values.shape) + 50 * np.arange(16)
    a = scipy.sparse.csr_array((values.ravel(), columns.ravel(), 16 * np.arange(len(values) + 1)))
    A, x = send(ac, a), np.ones((800, 2))
    assert (A.to_scipy() != a).nnz == 0
    np.testing.assert_allclose(stats.summary(A).mean, a.mean(axis=0), atol=1e-12)
    assert np.abs((A @ x).to_numpy() - a @ x).max() < 1e-12
    assert (A.T.reshape(400, -1).to_scipy() != a.T.reshape(400, -1)).nnz == 0


def test_a_routine_that_cannot_stream_says_what_it_needs(ac):
    A = ac.send(np.eye(2900))
    with pytest.raises(alchemist.OutOfMemoryError, match=r"needs about \d+ MiB in all"):
        linalg.inv(A)
    with pytest.raises(alchemist.OutOfMemoryError, match=r"needs about \d+ MiB in all"):
        linalg.qr(A)
    assert linalg.norm(A) == pytest.approx(2900**0.5)
