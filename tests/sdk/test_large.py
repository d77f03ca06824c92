"""Sizes beyond 32 bits. With ALCHEMIST_LARGE_TESTS=1 they run, and need 20 GB of memory."""

import numpy as np
import pytest

from harness import BUILT

pytestmark = [pytest.mark.large, pytest.mark.timeout(900)]


def test_an_array_of_over_2_31_elements_is_sent_multiplied_and_fetched(start_server, tmp_path):
    rows, columns = 2**21 + 9, 1025
    random = np.random.default_rng(0)
    # The other rows are holes in the file. Small whole numbers make the product exact.
    filled = np.append(np.arange(0, rows - 1, 499), rows - 1)
    values = random.integers(1, 9, (len(filled), columns)).astype(np.float32)
    thin = random.integers(1, 9, (columns, 3)).astype(np.float32)
    on_disk = np.memmap(tmp_path / "a", np.float32, "w+", shape=(rows, columns))
    on_disk[filled] = values
    assert filled[-2] * columns > 2**31

    with start_server(2, "--memory", "5G").connect() as ac:
        a = ac.send(on_disk)
        del on_disk
        (tmp_path / "a").unlink()
        for array, expected in [(a @ thin, values @ thin), (a, values)]:
            fetched = array.to_numpy()
            assert (len(fetched), fetched.dtype) == (rows, np.float32)
            assert np.array_equal(fetched[filled], expected)
            assert np.count_nonzero(fetched.view(np.int32)) == expected.size


def test_over_2_gib_go_from_one_rank_to_another_in_one_redistribution(start_server):
    rows, columns = 2**16 + 2, 2**13
    with start_server(2, "--memory", "7G", f"--library-dir={BUILT}").connect() as ac:
        probe = ac.register_library("probe", BUILT / "libsdk_probe.so")
        a = ac.send(np.arange(rows * columns).reshape(rows, columns))
        one_row = probe.reshape(a, [1, rows * columns])
        assert max(rank.bytes_sent for rank in ac.profile()[-1].ranks) > 2**31
        a.free()
        fetched = one_row.to_numpy().reshape(rows, columns)
    for i, row in enumerate(fetched):
        assert np.array_equal(row, np.arange(i * columns, (i + 1) * columns))
