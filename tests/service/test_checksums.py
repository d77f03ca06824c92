"""What a client needs of the server to repeat its work: checksums, labels and calls run alone."""

import contextlib
import struct

import numpy as np
import pytest

from harness import wait_until
from raw_client import Context, Link, RefusedError

X = np.random.default_rng(0).normal(size=(30, 4)).round()
LABELS = np.arange(30) * 3
KEYS = {"keys": {"name": "user", "type": "int64"}}


def checksum(server, x=X, labels=None, *, cuts=(), workers=1, sparse=False, **upload):
    with Context(server, workers) as context:
        handle = context.begin("x", **upload)
        receipts = [
            context.put(handle, worker, x[rows], None if labels is None else labels[rows])
            for worker, rows in enumerate(np.split(np.arange(len(x)), cuts))
        ]
        return context.commit("x", receipts, checksum=True, sparse=sparse)["checksum"]


def test_a_checksum_covers_all_of_an_array_and_nothing_of_how_it_came(server):
    changed, swapped = X.copy(), X[[1, 0, *range(2, 30)]]
    changed[29, 3] += 1
    moved = np.where(LABELS == 9, 10, LABELS)
    arrays = [{"x": x} for x in (X, changed, swapped, X.reshape(15, 8))]
    arrays += [{"x": x, "sparse": True} for x in (X, changed, swapped, X[:, ::-1])]
    arrays += [
        {"labels": each, **how} for each in (LABELS, moved) for how in (KEYS, {"indexed": True})
    ]
    sums = [checksum(server, **array) for array in arrays]
    assert len(set(sums)) == len(arrays)
    assert [checksum(server, cuts=(1, 7, 8), workers=2, **array) for array in arrays] == sums


def test_outputs_have_a_checksum_only_if_it_is_asked_for(server):
    with Context(server, 2) as context:
        assert "checksum" not in context.commit("x", [context.put(context.begin("x"), 1, X.T)])
        call = {
            "library": "linalg",
            "routine": "transpose",
            "arguments": {"a": {"array": {"id": "x"}}},
        }
        (output,) = context.request("call", id="t", checksum=True, **call)["outputs"]
        assert output["value"]["array"]["checksum"] == checksum(server)


def test_a_label_finds_its_array_until_that_is_freed(server):
    with Context(server, 2) as context, Link(server) as other:
        context.commit("x", [context.put(context.begin("x"), 1, X)])
        context.request("label", array="x", label="result")
        assert other.ask("locate", label="result") == context.request("locate", array="x")
        context.request("free", arrays=["x"])
        with pytest.raises(RefusedError, match="labelled 'result' was freed"):
            other.ask("locate", label="result")
        assert context.request("ping") == {}
        context.request("close")
        with pytest.raises(RefusedError, match="closed"):
            context.request("ping")


def test_a_call_that_waits_to_run_alone_is_not_started_by_a_crash(
    start_server, probe_file, tmp_path
):
    server = start_server(2, "--library-dir", probe_file.parent)
    files = {"started": {"string": f"{tmp_path}/a"}, "until": {"string": f"{tmp_path}/never"}}
    call = {"id": "c", "library": "probe", "alone": True}
    with Context(server, 1) as innocent, Context(server, 1) as guilty:
        for context in [innocent, guilty]:
            context.request("library", name="probe", path=str(probe_file))
        guilty.send("call", context=guilty.id, routine="wait", arguments=files, **call)
        assert guilty.receive() == {"started": {}}
        wait_until((tmp_path / "a").exists)
        innocent.send("call", context=innocent.id, routine="facts", **call)
        with Link(server) as link:
            link.ask("ping", context=innocent.id)
        server.kill(1)
        with contextlib.suppress(struct.error, ConnectionError):  # The launcher may be quicker.
            while "error" not in (frame := innocent.receive()):
                assert frame == {"alive": {}}
