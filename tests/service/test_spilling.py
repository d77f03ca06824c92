"""Arrays of four times the budget, on a server with a state folder."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from alchemist import linalg, stats
from harness import Server, wait_until

BUDGET = 16 << 20
# Stricter than the 150 MB that is promised, which arrays this small could not exceed.
GROWTH = BUDGET + (32 << 20)


@pytest.fixture(scope="module", params=[1, 2], ids="{}w".format)
def small(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("spill")
    flags = ["--memory", BUDGET, "--state-dir", folder / "state", "--data-dir", folder]
    server = Server(folder, request.param, *flags)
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
    """Fails a test that spills nothing, outgrows the budget, or leaves anything behind."""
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


def tall(ac, columns=64, dtype=np.float64):
    rows = 4 * BUDGET * len(totals(ac, "spilled")) // (columns * np.dtype(dtype).itemsize)
    return np.random.default_rng(0).random((rows, columns), dtype) - 0.5


def send(ac, data, **options):
    array = ac.send(data, **options)
    assert sum(totals(ac, "spilled")) > 2 * BUDGET
    return array


def test_rows_come_back_as_they_went_and_are_written_once(ac):
    a = tall(ac)
    A = send(ac, a)
    for _ in range(2):
        assert np.array_equal(A.to_numpy(), a)
        assert sum(totals(ac, "spilled")) <= a.nbytes
    assert max(totals(ac, "memory_peak")) <= BUDGET


@pytest.mark.parametrize(("gap", "method"), [(1e-3, "CholeskyQR2"), (0, "TSQR")])
def test_tall_qr(ac, gap, method):
    a = tall(ac)
    a[:, 1] = a[:, 0] + gap * a[:, 1]
    Q, R = linalg.qr(send(ac, a))
    assert method in str(ac.profile())
    q = Q.to_numpy()
    assert np.abs(q.T @ q - np.eye(64)).max() < 1e-13
    assert np.abs(q @ R.to_numpy() - a).max() < 1e-12


def test_statistics(ac):
    a = tall(ac) + 100
    A = send(ac, a)
    np.testing.assert_allclose(stats.summary(A).mean, a.mean(0), rtol=1e-12)
    np.testing.assert_allclose(stats.cov(A).to_numpy(), np.cov(a.T), atol=1e-12)


def test_rows_move_between_workers(ac):
    a = tall(ac)
    A = send(ac, a)
    assert np.array_equal(A.reshape(-1, 128).to_numpy(), a.reshape(-1, 128))
    assert np.array_equal(A.T.reshape(-1, 64).to_numpy(), a.T.reshape(-1, 64))


def test_keys_stay_with_their_rows(ac):
    a = tall(ac)
    keys = [f"row {i}" for i in range(len(a))]
    A = send(ac, pd.DataFrame(a).rename(columns=str).assign(key=keys), id="key")
    assert list(A.keys) == keys
    assert np.array_equal(A.to_numpy(), a)


def test_a_file_is_read(ac, small):
    a, path = tall(ac), small.folder / "a.npy"
    np.save(path, a)
    assert np.array_equal(ac.read(path).to_numpy(), a)
    path.unlink()
