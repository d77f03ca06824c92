"""Uploads of sparse blocks that have positions or keys, and of both kinds of block at once."""

import itertools

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from harness import BUILT
from raw_client import Context, Link

PROBE = BUILT / "libsdk_probe.so"


def put_sparse(context, handle, worker, rows, labels):
    csr = scipy.sparse.csr_array(rows)
    parts = [csr.data, np.int32(csr.indices), np.int64(csr.indptr[1:]), np.int64(labels)]
    size = {"rows": csr.shape[0], "columns": csr.shape[1], "entries": csr.nnz}
    payload = b"".join(part.tobytes() for part in parts)
    with Link(context.server, context.workers[worker % len(context.workers)]) as link:
        return link.ask("put", payload, handle=handle, last=True, **size)


def call(context, library, routine, array, **arguments):
    name = f"{routine}-{array}".replace(".", "-")
    arguments["a"] = {"array": {"id": array}}
    context.request("call", id=name, library=library, routine=routine, arguments=arguments)
    return f"{name}.0"


def fetch(context, array, label="indices"):
    dense = call(context, "linalg", "with_storage", array, sparse={"bool": False})
    return context.fetch(dense, label)


@pytest.mark.parametrize("workers", [1, 3])
def test_shuffled_blocks_of_both_kinds_make_either_storage(server, workers):
    random = np.random.default_rng(workers)
    sent = random.permutation(24)[:17]
    a = np.zeros((24, 5))
    a[sent] = random.integers(3, size=(17, 5))
    with Context(server, workers) as context:
        context.request("library", name="probe", path=str(PROBE))
        for sparse, how in itertools.product([False, True], ["gaps", "fill", "fold"]):
            name = f"{how}-{sparse}"
            handle = context.begin(name, indexed=True, fold=10 if how == "fold" else None)
            receipts = [
                put_sparse(context, handle, 0, a[sent[:6]], sent[:6]),
                context.put(handle, 1, a[sent[6:9]], sent[6:9]),
                put_sparse(context, handle, 1, a[sent[9:]], sent[9:]),
            ]
            made = context.commit(name, receipts, len(a), sparse=sparse, fill=how == "fill")
            assert made["entries"] == (np.count_nonzero(a) if sparse else None)
            expected = {"gaps": a[np.sort(sent)], "fill": a, "fold": a.reshape(-1, 10)}
            values, positions = fetch(context, name)
            assert_array_equal(values, expected[how])
            assert positions == (sorted(sent) if how == "gaps" else list(range(len(values))))
            shape = {"list": [{"int": 15}, {"int": 8}]}
            reshaped = call(context, "probe", "reshape", name, shape=shape)
            assert_array_equal(fetch(context, reshaped)[0], a.reshape(15, 8))


def test_keyed_rows_are_balanced_by_their_entries(server):
    a = np.tri(900)
    keys = 7 * np.random.default_rng(0).permutation(len(a))
    with Context(server, 2) as context:
        handle = context.begin("a", keys={"name": "id", "type": "int64"})
        halves = enumerate([slice(450), slice(450, None)])
        receipts = [put_sparse(context, handle, i, a[rows], keys[rows]) for i, rows in halves]
        context.commit("a", receipts, sparse=True)
        (_, first), _ = context.request("locate", array="a")["segments"]
        assert a[:first].sum() / a.sum() == pytest.approx(0.5, abs=0.02)
        values, labels = fetch(context, "a", "keys")
        assert_array_equal(values, a)
        assert labels == keys.tolist()
