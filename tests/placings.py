"""One matrix, in each of the ways that its rows can lie on a server."""

import numpy as np
import pandas as pd
import scipy.sparse

from linalg.checks import send_pieces


def sample(rng, *shape):
    """Small whole numbers with many repeats, and some rows of zeros, which may be absent."""
    values = rng.integers(-4, 5, shape).astype(float)
    values[rng.random(shape[0]) < 0.3] = 0
    return values


def placings(ac, a):
    """The float64 matrix `a`, by name."""
    rows, kept = np.arange(len(a)), np.flatnonzero(a.any(axis=1))

    def dealt(rows):
        parts = [part for part in np.array_split(rows, 7) if len(part)]
        return send_pieces(ac, [(3 * i + 1, a[p], p) for i, p in enumerate(parts)], len(a))

    return {
        "plain": ac.send(a),
        "alternating": dealt(rows),
        "on one worker": send_pieces(ac, [(1, a, None)]),
        "absent": dealt(kept),
        "sparse": ac.send(scipy.sparse.csr_array(a)),
    }


def keyed(ac, a, keys):
    return ac.send(pd.DataFrame(a).assign(key=keys), id="key")


def from_spark(ac, a, send):
    """As from the pass over a DataFrame that is called `send`."""
    return send_pieces(ac, [(0, a, None)], order=send)


def same(found, expected):
    """Exactly, with the shape and the type."""
    np.testing.assert_array_equal(found.to_numpy(), expected, strict=True)
