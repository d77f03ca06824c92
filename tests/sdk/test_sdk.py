"""The Rust SDK, through the plugin in `plugin/` and the example in `libraries/examples`."""

import os
import signal
import threading

import numpy as np
import pandas as pd
import pytest

import alchemist
from harness import BUILT, memory_used, wait_until

A = np.arange(70.0).reshape(10, 7)
STEPS = 7


@pytest.fixture
def probe(ac):
    return ac.register_library("probe", BUILT / "libsdk_probe.so")


@pytest.mark.parametrize(
    ("how", "error"), [("panic", alchemist.LibraryError), ("input", alchemist.InputError)]
)
def test_a_failure_on_one_rank_at_any_step_harms_nothing_else(ac, probe, how, error):
    a = ac.send(A)
    before = memory_used(ac)
    for step in range(STEPS):
        with pytest.raises(error, match=f"tripped at step {step}"):
            probe.fail(a, how, step)
    wait_until(lambda: memory_used(ac) <= before)
    assert np.array_equal(probe.fail(a, how, STEPS), A)


@pytest.mark.parametrize(
    ("how", "error", "message"),
    [
        ("numerical", alchemist.NumericalError, "tripped"),
        ("access", alchemist.AccessError, "tripped"),
        ("memory", alchemist.OutOfMemoryError, "tripped"),
        ("library", alchemist.LibraryError, r"tripped\\0here"),
        ("budget", alchemist.OutOfMemoryError, "--memory"),
    ],
)
def test_each_error_reaches_the_client_as_its_class(probe, how, error, message):
    with pytest.raises(error, match=message):
        probe.fail(A, how, 1)


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("lengths", "ranks differ"),
        ("operations", "ranks differ"),
        ("root", "no rank 3 among 3"),
        ("parts", "ranks differ"),
        ("total", "must add up"),
        ("type", "'how' cannot be read as i64"),
        ("ignored", "the first failure"),
    ],
)
def test_a_misused_collective_is_an_error_and_not_an_abort(server, how, message):
    with server.connect(workers=3) as ac:
        probe = ac.register_library("probe", BUILT / "libsdk_probe.so")
        with pytest.raises(alchemist.LibraryError, match=message):
            probe.misuse(how)
        assert np.array_equal(probe.exchange(2).sum, [0, 6])


def test_every_kind_of_value_goes_in_and_out(probe):
    values = (True, -(2**63), "σ\0₁", b"\0\xff", 0.1)
    assert probe.echo(*values, ["a", "", "b"]) == (*values, "a++b")
    assert probe.echo(False, 0, "", b"") == (False, 0, "", b"", -1.0, "")


def test_appended_rows_come_out_in_rank_order(probe):
    a = np.arange(72).reshape(12, 2, 3)
    assert np.array_equal(probe.stack([a]), a)
    both = probe.stack([a[:1], a[:0], a[1:2]]).to_numpy()
    assert np.array_equal(both, a[:2])


@pytest.mark.parametrize("text", [None, False, True])
def test_unequal_appends_are_evened_out_with_their_keys(server, text):
    rows = np.arange(6000)
    with server.connect(workers=3) as ac:
        probe = ac.register_library("probe", BUILT / "libsdk_probe.so")
        most, a = probe.rekey(probe.lopsided(len(rows), None if text is None else 10**6, text))
        assert most < 2100
        assert np.array_equal(a, np.broadcast_to(rows[:, None, None], (len(rows), 2, 50)))
        if text is None:
            assert a.keys is None
        else:
            assert list(a.keys) == [f"σ{i}σ{i}" if text else 2 * i for i in rows]


def test_a_key_that_a_plugin_repeats_is_named(probe):
    with pytest.raises(alchemist.InputError, match=r"\"σ0\" of column 'id'.*row 0 and row 9"):
        probe.lopsided(10, 9, True)


def test_paths_resolve_only_under_the_data_folders(start_server, tmp_path):
    data = tmp_path.resolve() / "data"
    (data / "sub").mkdir(parents=True)
    (data / "in").symlink_to("sub")
    (data / "out").symlink_to("../new")
    with start_server(2, "--data-dir", data, "--library-dir", BUILT).connect() as ac:
        probe = ac.register_library("probe", BUILT / "libsdk_probe.so")
        assert probe.resolve([data, str(data / "in")], "a") == f"{data}/a:{data}/sub/a"
        for folder, name in [(data, "out"), (data, "../a"), (tmp_path, "data/a")]:
            with pytest.raises(alchemist.AccessError, match="--data-dir"):
                probe.resolve([folder], name)


def test_a_rank_shares_a_redistribution_among_its_threads(start_server):
    with start_server(2, "--threads", "3").connect() as ac:
        for a in [
            np.arange(2000 * 1600).reshape(2000, -1),
            np.arange(1999.0 * 1601).reshape(1999, -1),
        ]:
            assert np.array_equal(ac.library("linalg").transpose(a), a.T)


def test_writable_copies_know_their_positions_and_leave_the_source_alone(ac, probe):
    a = ac.send(pd.DataFrame(A).assign(key=range(10, 0, -1)), id="key")
    cyclic, rows = probe.number(a)
    i, j = np.indices(A.shape)
    assert np.array_equal(cyclic, A + 1000 * i + j)
    assert np.array_equal(rows, A + i)
    assert np.array_equal(a, A)
    assert list(cyclic.keys) == list(rows.keys) == list(a.keys)


@pytest.mark.parametrize("length", [0, 1, 300_000])
@pytest.mark.parametrize("workers", [1, 3])
def test_collectives_take_any_length(server, workers, length):
    with server.connect(workers=workers) as ac:
        total, last = ac.register_library("probe", BUILT / "libsdk_probe.so").exchange(length)
        assert np.array_equal(total, np.arange(length) * sum(range(workers + 1)))
        assert np.array_equal(last, np.arange(length) * workers)


def test_a_local_loop_hears_ctrl_c(ac, probe):
    before = memory_used(ac)

    def interrupt():
        try:
            wait_until(lambda: memory_used(ac) >= before + 2**20)
        finally:
            os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        probe.wait_for_cancel()
    assert probe.echo(True, 1, "", b"").count == 1


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_example_centres_columns_in_their_own_type(ac, dtype):
    centred = ac.register_library("centre", BUILT / "libcentre.so").centre(A.astype(dtype))
    assert centred.dtype == dtype
    assert np.array_equal(centred, A - A.mean(axis=0))
