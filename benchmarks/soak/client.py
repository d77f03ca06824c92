"""One client of the soak: seeded calls, each checked against NumPy."""

import threading
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import scipy.sparse
from numpy.typing import NDArray

import alchemist
from alchemist import Array, linalg, stats

COLUMNS = 6
ROWS = (12, 97, 1000, 20_000)
KEPT = 6
# The name of a saved array, and of a file, that every client reads.
SHARED = "shared"
TIMEOUT = 120


class Slot(NamedTuple):
    """A client's place, which its successor takes if it is killed.

    `done` and `ending` are shared memory with no lock, since a killed process would keep one.
    """

    number: int
    calls: int
    ranks: int
    connection_file: Path
    data: Path
    done: Any
    ending: Any


class Pair(NamedTuple):
    array: Array
    values: NDArray[Any]


def shared_values() -> NDArray[Any]:
    return np.random.default_rng(0).standard_normal((500, COLUMNS))


def run(slot: Slot, seed: int) -> None:
    """Raises at a wrong answer, or if it ends with more descriptors or threads than it began."""
    warnings.simplefilter("ignore", alchemist.RecoveryWarning)
    descriptors, rng = psutil.Process().num_fds(), np.random.default_rng(seed)
    workers = int(rng.integers(slot.ranks)) + 1
    with alchemist.connect(slot.connection_file, workers=workers, timeout=TIMEOUT) as ac:
        client = Client(ac, slot, rng)
        while slot.done[slot.number] < slot.calls:
            client.act()
            slot.done[slot.number] += 1
        while not slot.ending.value:
            time.sleep(0.02)
        for pair in client.pairs:
            check(*pair)
    for thread in threading.enumerate():
        if thread is not threading.current_thread():
            thread.join(TIMEOUT)
    left = psutil.Process().num_fds() - descriptors, threading.active_count() - 1
    if any(left):
        raise AssertionError(f"a client was left with {left[0]} descriptors and {left[1]} threads")


def check(found: Any, expected: Any) -> None:
    scale = np.abs(expected).max()
    np.testing.assert_allclose(np.asarray(found), expected, rtol=0, atol=1e-10 * scale, strict=True)


class Client:
    """Keeps a few tall, well-conditioned matrices. Most come from others that it has dropped."""

    def __init__(self, ac: alchemist.Context, slot: Slot, rng: np.random.Generator) -> None:
        self.pairs: list[Pair] = []
        self._ac, self._slot, self._rng = ac, slot, rng
        self._name = f"client-{slot.number}"
        self._actions: list[Callable[[Pair], None]] = [
            *(self._send, self._send_sparse, self._read, self._load, self._write, self._save),
            *(self._multiply, self._multiply, self._qr, self._svd, self._solve, self._summarise),
            *(self._fetch, self._fetch, self._resize, self._err),
        ]
        self._keep(ac.load(SHARED), shared_values())

    def act(self) -> None:
        action = self._actions[self._rng.integers(len(self._actions))]
        pair = self.pairs[self._rng.integers(len(self.pairs))]
        try:
            action(pair)
        except alchemist.LibraryError as error:
            # Two kills in one call are, to a client, that call's two crashes.
            if "crashed the server twice" not in str(error):
                raise
            action(pair)

    def _keep(self, array: Array, values: NDArray[Any]) -> None:
        check(array, values)
        if len(self.pairs) == KEPT:
            self.pairs.pop(self._rng.integers(KEPT))
        self.pairs.append(Pair(array, values))

    def _normal(self) -> NDArray[Any]:
        return self._rng.standard_normal((self._rng.choice(ROWS), COLUMNS))

    def _send(self, _: Pair) -> None:
        values = self._normal()
        self._keep(self._ac.send(values), values)

    def _send_sparse(self, pair: Pair) -> None:
        shape = (50, len(pair.values))
        sparse = scipy.sparse.random_array(shape, density=3 / shape[1], rng=self._rng)
        check(self._ac.send(sparse) @ pair.array, sparse @ pair.values)

    def _read(self, _: Pair) -> None:
        rows = slice(int(self._rng.integers(400)), None)
        array = self._ac.read(self._slot.data / f"{SHARED}.npy", rows=rows)
        self._keep(array, shared_values()[rows])

    def _load(self, _: Pair) -> None:
        self._keep(self._ac.load(SHARED), shared_values())

    def _write(self, pair: Pair) -> None:
        file = self._slot.data / f"{self._name}.npy"
        try:
            pair.array.write(file, overwrite=True)
        except alchemist.ServerLostError as error:
            if "lost during io.write" not in str(error):
                raise
        else:
            check(np.load(file), pair.values)

    def _save(self, pair: Pair) -> None:
        pair.array.save(self._name, overwrite=True)
        check(self._ac.load(self._name), pair.values)
        if self._rng.random() < 0.3:
            self._ac.delete(self._name)

    def _multiply(self, pair: Pair) -> None:
        turn = np.linalg.qr(self._rng.standard_normal((COLUMNS, COLUMNS))).Q
        self._keep(pair.array @ turn, pair.values @ turn)

    def _qr(self, pair: Pair) -> None:
        (Q, R), (q, r) = linalg.qr(pair.array), np.linalg.qr(pair.values)
        signs = np.sign(r.diagonal())
        check(R, signs[:, None] * r)
        self._keep(Q, q * signs)

    def _svd(self, pair: Pair) -> None:
        check(linalg.svdvals(pair.array), np.linalg.svdvals(pair.values))

    def _solve(self, pair: Pair) -> None:
        b = self._rng.standard_normal(COLUMNS)
        x = linalg.solve(pair.array.T @ pair.array, b)
        check(x, np.linalg.solve(pair.values.T @ pair.values, b))

    def _summarise(self, pair: Pair) -> None:
        check(stats.summary(pair.array).std, pair.values.std(axis=0, ddof=1))

    def _fetch(self, pair: Pair) -> None:
        check(pair.array.T, pair.values.T)

    def _resize(self, pair: Pair) -> None:
        self._ac.resize(int(self._rng.integers(self._slot.ranks)) + 1)
        check(*pair)

    def _err(self, pair: Pair) -> None:
        try:
            pair.array @ np.ones(COLUMNS + 1)
        except alchemist.InputError as error:
            if "inner sizes" not in str(error):
                raise
        else:
            raise AssertionError("a product of the wrong sizes was not refused")
