"""Test matrices, and what a right product or factorisation must satisfy."""

import functools

import numpy as np

import raw_client
from alchemist import Array
from alchemist._history.graph import Hold
from alchemist._wire.description import Description


def normal(*shape, dtype=np.float64):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


@functools.lru_cache(64)
def _singular_vectors(m, n, count):
    u, v = (np.linalg.qr(normal(size, count))[0] for size in (m + 1, n))
    return np.linalg.qr(u[:m])[0], v


def with_values(m, n, values, dtype=np.float64):
    """A random m × n matrix with these singular values."""
    u, v = _singular_vectors(m, n, len(values))
    return ((u * values) @ v.T).astype(dtype)


def conditioned(m, n, condition, dtype=np.float64):
    return with_values(m, n, np.geomspace(1, 1 / condition, min(m, n)), dtype)


def eps(a):
    return float(np.finfo(a.dtype).eps)


def scale_of(a, axis=None):
    """A power of two near the largest magnitude, by which the checks divide to stay in range."""
    largest = np.abs(a).max(axis=axis, initial=0).astype(np.float64)
    return np.ldexp(1.0, np.frexp(largest)[1] - 1)


def check_residual(residual, size, dtype, most=100):
    """The scaled residual, max|residual| / (ε size), is at most `most`. NaN fails."""
    assert np.abs(residual).max(initial=0) <= most * float(np.finfo(dtype).eps) * size


def check_product(c, a, b):
    c = np.asarray(c)
    assert (c.shape, c.dtype) == (a.shape[:-1] + b.shape[1:], np.result_type(a, b))
    a, b = a.astype(np.float64), b.astype(np.float64)
    assert np.all(np.abs(c - a @ b) <= 20 * eps(c) * (np.abs(a) @ np.abs(b)))


def check_orthonormal(q):
    n, bound = q.shape[1], 100 * eps(q)
    q = np.asfortranarray(q, np.float64)
    assert np.abs(q.T @ q - np.eye(n)).max(initial=0) <= bound * np.sqrt(n)


def check_qr(a, q, r):
    q, r = np.asarray(q), np.asarray(r)
    (m, n), k = a.shape, min(a.shape)
    assert (q.shape, r.shape, q.dtype, r.dtype) == ((m, k), (k, n), a.dtype, a.dtype)
    check_orthonormal(q)
    assert np.array_equal(r, np.triu(r))
    assert not np.signbit(np.diag(r)).any()
    # Column by column, so that a small one counts as much as a large one.
    scales = scale_of(a, axis=0)
    residuals = np.linalg.norm(q @ (r / scales) - a / scales, axis=0)
    assert np.all(residuals <= 100 * eps(a) * np.linalg.norm(a / scales, axis=0))


def check_values(a, s, k=None):
    s, scale = np.asarray(s), scale_of(a)
    tall = a if len(a) >= a.shape[1] else a.T  # LAPACK is less accurate on long rows.
    expected = np.linalg.svd(tall / scale, compute_uv=False)[:k]
    assert (s.shape, s.dtype) == (expected.shape, a.dtype)
    assert np.all(np.diff(s) <= 0)
    assert not np.signbit(s).any()
    assert np.all(np.abs(s / scale - expected) <= 100 * eps(a) * expected.max(initial=0))


def check_svd(a, u, s, vt, k=None):
    u, s, vt = np.asarray(u), np.asarray(s), np.asarray(vt)
    check_values(a, s, k)
    (m, n), k = a.shape, len(s)
    assert (u.shape, vt.shape, u.dtype, vt.dtype) == ((m, k), (k, n), a.dtype, a.dtype)
    check_orthonormal(u)
    check_orthonormal(vt.T)
    scale = scale_of(a)
    bound = 200 * eps(a) * s.max(initial=0) / scale
    assert np.all(np.linalg.norm((a / scale) @ vt.T - u * (s / scale), axis=0) <= bound)
    assert np.all(np.linalg.norm((a / scale).T @ u - vt.T * (s / scale), axis=0) <= bound)
    for row in vt:
        assert row[np.abs(row) >= (1 - np.sqrt(eps(a))) * np.abs(row).max()][0] > 0


def send_pieces(ac, pieces, rows=None, order=None):
    """Sends what only Spark would: `pieces` of (worker, values, positions or None), as given."""
    with raw_client.Context(ac) as raw, ac._session.new_id() as name:
        handle = raw.begin(name, indexed=pieces[0][2] is not None)
        receipts = [raw.put(handle, *piece) for piece in pieces]
        described = raw.commit(name, receipts, rows, order=order)
        return Array._adopt(ac._recovery, Hold(ac._session.hold(Description.parse(described))))


def send_at(ac, values, positions, rows=None):
    """Sends the rows of `values` to these positions, dealt among three senders."""
    positions = np.asarray(positions)
    return send_pieces(ac, [(i, values[i::3], positions[i::3]) for i in range(3)], rows)


def stored_rows(ac, array):
    """The values and the positions of the rows of a float64 matrix that are not absent."""
    with raw_client.Context(ac) as raw:
        return raw.fetch(array._stored.id)
