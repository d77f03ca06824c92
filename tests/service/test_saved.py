"""Arrays that are kept by name in the state folder."""

import contextlib
import fcntl
import json
import os
import resource
import shutil
import signal
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

from alchemist import InputError
from harness import ROOT, Server, memory_used, wait_until
from raw_client import Context, RefusedError, wait_until_empty
from service.kinds import (
    assert_same,
    assert_same_entries,
    every_kind,
    sparse,
    table,
    values_and_keys,
)

BUDGET = 8 << 20
X = np.random.default_rng(0).normal(size=(20_000, 10))


@pytest.fixture(scope="module")
def keeper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    server = Server(folder, 3, "--state-dir", folder / "state", "--memory", BUDGET)
    server.saved = folder / "state" / "saved"
    yield server
    server.stop()


@pytest.fixture
def ac(keeper):
    wait_until_empty(keeper)
    shutil.rmtree(keeper.saved, ignore_errors=True)
    with keeper.connect(workers=2) as context:
        yield context


@pytest.fixture(scope="module")
def read_saved():
    """The reader that the manual shows."""
    page, names = (ROOT / "docs" / "saved-arrays.md").read_text(), {"np": np}
    exec(page[page.index("import json") : page.index("print(read_saved")], names)
    return names["read_saved"]


def test_every_kind_of_array_opens_on_any_workers_and_in_numpy(keeper, ac, read_saved):
    kinds = every_kind()
    for name, (data, options) in kinds.items():
        ac.send(data, **options).save(name)
        matrix, _, keys = read_saved(keeper.saved / f"{name}.alc")
        values, expected_keys = values_and_keys(data)
        assert keys == (expected_keys or [])
        if scipy.sparse.issparse(values):
            assert_same_entries(matrix, values)
        else:
            assert (
                matrix.toarray() if "sparse" in options else matrix
            ).tobytes() == values.tobytes()
    assert ac.saved() == sorted(kinds)
    for workers in [1, 3]:
        with keeper.connect(workers=workers) as other:
            for name, kind in kinds.items():
                assert_same(other.load(name), *kind)


def test_a_transpose_is_saved_as_such(ac):
    ac.send(X[:50]).T.save("t")
    assert np.array_equal(ac.load("t").to_numpy(), X[:50].T)


def test_absent_rows_and_pairing_survive(keeper, ac, read_saved):
    positions = np.arange(len(X)) ** 2 * 50
    with Context(keeper, 2) as first, Context(keeper, 3) as second:
        for name in "xy":
            handle = first.begin(name, indexed=True)
            sent = first.commit(
                name, [first.put(handle, 0, X, positions)], order=name, checksum=True
            )
            assert first.request("save", array=name, name=name, stamp="mine") == sent
            assert second.request("load", array=name, name=name) == sent | {"stamp": "mine"}
        rows, found = second.fetch("x")
        assert np.array_equal(rows, X)
        assert found == positions.tolist() == read_saved(keeper.saved / "x.alc")[1]
        pair = {"a": {"array": {"id": "x"}}, "b": {"array": {"id": "y"}}}
        with pytest.raises(RefusedError, match="separate sends"):
            second.request("call", id="z", library="linalg", routine="lstsq", arguments=pair)


def test_a_load_shares_memory_or_maps_the_file(keeper, ac):
    def mapped():
        return ["x.alc" in Path(f"/proc/{pid}/maps").read_text() for pid in keeper.pids]

    with keeper.connect() as first, keeper.connect() as second:
        A = first.send(X)
        A.save("x")
        before, shared = memory_used(first), second.load("x")
        assert (memory_used(first), mapped()) == (before, [False] * 3)
        first.close()
        assert np.array_equal(shared.to_numpy(), X)
    wait_until(lambda: memory_used(ac) == 0)
    large = np.tile(X, (10, 4))
    assert large.nbytes > 3.8 * 2 * BUDGET
    ac.send(large).save("x", overwrite=True)
    wait_until(lambda: memory_used(ac) == 0)
    loaded = ac.load("x")
    assert (memory_used(ac), sum(mapped())) == (0, 2)
    assert np.array_equal(loaded.to_numpy(), large)
    assert not any(worker["spilled"] for worker in ac.status()["workers"])


def test_a_loaded_array_outlives_its_name(keeper, ac):
    with keeper.connect(workers=1) as other:
        other.send(X).save("x")
        old = ac.load("x")
        with pytest.raises(InputError, match="'x' already exists; pass overwrite"):
            other.send(-X).save("x")
        other.send(2 * X).save("x", overwrite=True)
        new = ac.load("x")
        other.delete("x")
    assert np.array_equal(old.to_numpy(), X)
    assert np.array_equal(new.to_numpy(), 2 * X)
    assert not os.listdir(keeper.saved)
    for act in [ac.load, ac.delete]:
        with pytest.raises(InputError, match="no saved array 'x'"):
            act("x")


def test_names_cannot_leave_the_folder(keeper, ac):
    A = ac.send([1.0])
    for name in ["", ".", "..", "../x", "/x", "a b", "é", "x\0", "x" * 201]:
        for act in [A.save, ac.load, ac.delete]:
            with pytest.raises(InputError, match="cannot name a saved array"):
                act(name)
    good = ["-", "..a", ".a.partial", "A", "a", "a.alc", "x" * 200]
    for name in good:
        A.save(name)
    assert ac.saved() == good


def test_a_server_with_no_state_folder_says_what_to_pass(server):
    with server.connect() as ac:
        for act in [ac.send([1.0]).save, ac.load, ac.delete, lambda _: ac.saved()]:
            with pytest.raises(InputError, match="--state-dir"):
                act("x")


def test_every_damaged_byte_and_every_cut_is_named(keeper, ac):
    A = ac.send(table(3, ["a", "bb", "c"]), id="key", sparse=True)
    A.save("x")
    path = keeper.saved / "x.alc"
    good, (manifest,) = path.read_bytes(), struct.unpack_from("<Q", path.read_bytes(), 16)
    places = [*range(0, manifest + 2, 3), len(good) - 1]
    flipped = [good[:i] + bytes([good[i] ^ 16]) + good[i + 1 :] for i in places]
    for bad in [*flipped, b"", good[:20], good[:manifest], good[:-1], good + b" "]:
        path.write_bytes(bad)
        with pytest.raises(InputError, match=r"'x' \(.*x\.alc\) .*damaged"):
            ac.load("x")
    path.write_bytes(good[:8] + b"\2" + good[9:])
    with pytest.raises(InputError, match="format version 2, but this server reads version 1"):
        ac.load("x")


def test_a_file_whose_checksums_hold_must_still_make_sense(keeper, ac):
    ac.send(sparse(4, 5, 6)).save("x")
    path = keeper.saved / "x.alc"
    good = path.read_bytes()
    (end,) = struct.unpack_from("<Q", good, 16)
    for change, damage in [
        ({"shape": [4, 1]}, "out of range"),
        ({"shape": [3, 5]}, "rows of its shape"),
        ({"shape": [2**62, 5]}, "do not fit"),
        ({"sparse": False}, "do not fit"),
        ({"dtype": "complex"}, "not valid"),
    ]:
        text = json.dumps(json.loads(good[end:]) | change).encode()
        prefix = good[:12] + struct.pack("<IQQ", zlib.crc32(text), end, len(text))
        path.write_bytes(prefix + good[32:end] + text)
        with pytest.raises(InputError, match=damage):
            ac.load("x")


def test_a_file_that_changes_under_its_array_is_an_error(keeper, ac):
    path = keeper.saved / "x.alc"
    with keeper.connect(workers=1) as other:
        other.send(np.tile(X, (8, 1))).save("x")
    A = ac.load("x")
    with path.open("r+b") as file:
        file.seek(32 + 80 * 100_000)
        file.write(b"damage")
    with pytest.raises(InputError, match=r"piece \d+ \(rows \d+ to \d+\) has values, at bytes"):
        ac.load("x")
    for size in [path.stat().st_size, 100]:
        os.truncate(path, size)
        for use in [A.to_numpy, lambda: A.T @ A]:
            with pytest.raises(InputError, match=r"x\.alc.* has changed"):
                use()


def test_a_full_disk_changes_nothing(keeper, ac):
    ac.send(X[:10]).save("x")
    A = ac.send(X)
    limits = [resource.prlimit(pid, resource.RLIMIT_FSIZE) for pid in keeper.pids]
    try:
        for pid, (_, hard) in zip(keeper.pids, limits, strict=True):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (X.nbytes * 3 // 4, hard))
        with pytest.raises(InputError, match=r"disk of .* is full"):
            A.save("x", overwrite=True)
    finally:
        for pid, limit in zip(keeper.pids, limits, strict=True):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, limit)
    assert os.listdir(keeper.saved) == ["x.alc"]
    assert np.array_equal(ac.load("x").to_numpy(), X[:10])
    A.save("x", overwrite=True)


def test_contexts_and_servers_race_on_a_name(keeper, ac, start_server):
    def race(context, number):
        A, won = context.send(np.full((2000, 10), number)), []
        for round_ in range(6):
            with contextlib.suppress(InputError):
                A.save(f"first-{round_}")
                won.append(round_)
            A.save("last", overwrite=True)
            assert len(np.unique(context.load("last").to_numpy())) == 1
        assert all(context.load(f"first-{i}").to_numpy()[-1, 0] == number for i in won)
        return won

    second = start_server(1, "--state-dir", keeper.saved.parent)
    with second.connect() as far, keeper.connect(workers=1) as near, ThreadPoolExecutor() as pool:
        won = list(pool.map(race, [ac, near, far], range(3)))
    assert sorted(round_ for rounds in won for round_ in rounds) == list(range(6))


def test_a_killed_save_leaves_a_whole_array_and_then_nothing_else(start_server, tmp_path):
    server, saved = start_server(2, "--state-dir", tmp_path), tmp_path / "saved"

    def is_stopped_in_a_save():
        server.kill(0, signal.SIGSTOP)
        wait_until(lambda: all(state(thread) == "T" for thread in threads.iterdir()))
        return len(os.listdir(saved)) == 2 or server.kill(0, signal.SIGCONT)

    def state(thread):
        return (thread / "stat").read_text().rpartition(")")[2].split()[0]

    threads = Path(f"/proc/{server.pids[0]}/task")
    with Context(server) as link:
        link.commit("x", [link.put(link.begin("x"), 0, X)])
        link.request("save", array="x", name="x")
        for _ in range(500):
            link.send("save", context=link.id, array="x", name="x", overwrite=True)
        wait_until(is_stopped_in_a_save)
        server.kill(0)
        server.process.wait(30)
    assert len(os.listdir(saved)) == 2
    with (saved / ".alive.partial").open("w") as another_servers:
        fcntl.flock(another_servers, fcntl.LOCK_EX)
        with start_server(1, "--state-dir", tmp_path).connect() as ac:
            assert sorted(os.listdir(saved)) == [".alive.partial", "x.alc"]
            assert ac.saved() == ["x"]
            assert np.array_equal(ac.load("x").to_numpy(), X)


def test_files_of_version_1_still_load(keeper, ac):
    """Never write these samples again: they stand for what users have on disk."""
    shutil.copytree(Path(__file__).with_name("saved-version-1"), keeper.saved)
    dense, entries = ac.load("dense-with-keys"), ac.load("sparse")
    assert list(dense.keys) == ["ash", "éclair", "", "oak"]
    assert np.array_equal(dense.to_numpy(), np.arange(12).reshape(4, 3) / 4)
    assert (entries.is_sparse, entries.dtype) == (True, np.float32)
    assert np.array_equal(entries.to_numpy(), np.diag([1.5, 0, -2, 7])[::-1])
