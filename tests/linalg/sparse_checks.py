"""Sparse test matrices, and checks that need no dense copy."""

import numpy as np
import scipy.sparse

from linalg.checks import check_orthonormal, send_at


def scattered(m, n, entries, dtype=np.float64, decay=0.0):
    """Normal entries at random places, with column j scaled by (1 + j) to the power -`decay`."""
    random = np.random.default_rng([m, n, entries])
    rows, columns = (random.integers(max(size, 1), size=entries) for size in (m, n))
    values = random.standard_normal(entries) / (1.0 + columns) ** decay
    if dtype not in (np.float64, np.float32):
        values = 1 + np.abs(4 * values)
    return scipy.sparse.csr_array((values.astype(dtype), (rows, columns)), (m, n))


def send_sparse_at(ac, a, positions, rows=None):
    """Sends the rows of `a` to these positions, dealt among three senders. Others are absent."""
    sent = ac.send(send_at(ac, a.toarray(), positions, rows), sparse=True)
    assert sent.is_sparse
    return sent


def method_of(ac, routine):
    return next(call.method for call in reversed(ac.profile()) if call.name.endswith(routine))


def check_triplets(a, u, s, vt, expected):
    u, s, vt = np.asarray(u), np.asarray(s), np.asarray(vt)
    bound = 200 * np.finfo(s.dtype).eps * expected[0]
    check_orthonormal(u)
    check_orthonormal(vt.T)
    assert np.abs(s - expected).max() <= bound
    assert np.linalg.norm(a @ vt.T - u * s, axis=0).max() <= bound
    assert np.linalg.norm(a.T @ u - vt.T * s, axis=0).max() <= bound
