"""Starts the server and the clients, kills them in turn, and sees what is left."""

import contextlib
import multiprocessing
import os
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

import alchemist
from benchmarks import processes
from benchmarks.soak import client
from benchmarks.soak.client import SHARED, TIMEOUT, Slot

RANKS = 2
# The clients hold more than this budget, so that their arrays spill.
FLAGS = ("--threads=1", "--memory=8M")
# What libraries, thread stacks and the allocator may keep in a process once it has worked.
RESIDENT_SLACK = 64 << 20
# How long the server gets to release what the clients have left.
SETTLE_SECONDS = 20


class SoakError(Exception):
    """A wrong answer, a hang or a leak."""


class Outcome(NamedTuple):
    rank_kills: int
    client_kills: int
    seconds: float


class Holdings(NamedTuple):
    """What must return to where it began. Descriptors and resident bytes are by process."""

    contexts: int
    memory_used: int
    descriptors: list[int]
    files: list[str]
    resident: list[int]

    def is_back_to(self, first: "Holdings") -> bool:
        growth = (now - then for now, then in zip(self.resident, first.resident, strict=True))
        return self[:-1] == first[:-1] and max(growth) <= RESIDENT_SLACK


def soak(clients: int, calls: int, kills: int, seed: int) -> Outcome:
    """The seed fixes the calls and the victims, though not the instant at which a kill lands."""
    rng, start = np.random.default_rng(seed), time.monotonic()
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder, data = Path(name), Path(name, "data")
        data.mkdir()
        flags = [f"--state-dir={folder / 'state'}", f"--data-dir={data}", *FLAGS]
        file = stack.enter_context(processes.server(RANKS, *flags, supervised=True))
        _kill_rank(file, 0)  # From its first restart on, a supervisor holds a socket on the port.
        np.save(data / f"{SHARED}.npy", client.shared_values())
        with alchemist.connect(file) as ac:
            ac.send(client.shared_values()).save(SHARED)
        first = _steady_holdings(file, folder)

        crowd = stack.enter_context(_crowd(clients, calls, file, data, rng))
        # The last is of a client, so that no restart wipes out what that one leaves.
        victims = ["client" if (kills - kill) % 3 == 1 else "rank" for kill in range(kills)]
        for kill, victim in enumerate(victims):
            crowd.wait_for(calls * (kill + 1) // (kills + 2))
            if victim == "rank":
                _kill_rank(file, int(rng.integers(RANKS)))
            else:
                crowd.replace(int(rng.integers(clients)))
        crowd.finish()

        with alchemist.connect(file) as ac:
            for saved in set(ac.saved()) - {SHARED}:
                ac.delete(saved)
        for written in data.glob("client-*.npy"):
            written.unlink()
        if not _comes_true(lambda: _holdings(file, folder).is_back_to(first), SETTLE_SECONDS):
            raise SoakError(f"it began with {first}, and ended with {_holdings(file, folder)}")
    return Outcome(victims.count("rank"), victims.count("client"), time.monotonic() - start)


class _Crowd:
    def __init__(self, slots: list[Slot], rng: np.random.Generator) -> None:
        self._slots, self._rng = slots, rng
        self.running: dict[int, Any] = {}

    def replace(self, number: int) -> None:
        self._check()
        if old := self.running.get(number):
            old.kill()
            old.join()
        arguments = (self._slots[number], int(self._rng.integers(2**63)))
        self.running[number] = _forking().Process(target=client.run, args=arguments)
        self.running[number].start()

    def wait_for(self, calls: int) -> None:
        """Returns once the clients have made that many calls."""
        done = self._slots[0].done
        while (before := sum(done)) < calls:
            if not _comes_true(lambda: self._check() or sum(done) > before, TIMEOUT):
                raise SoakError(f"no call has ended for {TIMEOUT} s")

    def finish(self) -> None:
        self.wait_for(sum(slot.calls for slot in self._slots))
        self._slots[0].ending.value = True
        for process in self.running.values():
            process.join(TIMEOUT)
            if process.is_alive():
                raise SoakError(f"a client did not end within {TIMEOUT} s")
        self._check()

    def _check(self) -> bool:
        for number, process in self.running.items():
            if process.exitcode:
                raise SoakError(f"client {number} failed; see its traceback")
        return False


@contextlib.contextmanager
def _crowd(
    clients: int, calls: int, file: Path, data: Path, rng: np.random.Generator
) -> Iterator[_Crowd]:
    done, ending = _forking().RawArray("q", clients), _forking().RawValue("b")
    shares = [(calls + number) // clients for number in range(clients)]
    slots = [Slot(n, share, RANKS, file, data, done, ending) for n, share in enumerate(shares)]
    crowd = _Crowd(slots, rng)
    try:
        for number in range(clients):
            crowd.replace(number)
        yield crowd
    finally:
        for process in crowd.running.values():
            process.kill()
            process.join()


def _forking() -> Any:
    """Starts a client in milliseconds, from a process that has no threads."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([client.__name__])
    return context


def _status(file: Path) -> dict[str, Any]:
    """Waits for a whole server."""
    deadline = time.monotonic() + TIMEOUT
    while True:
        try:
            with alchemist.connect(file, workers=1, timeout=TIMEOUT, recover=False) as ac:
                return ac.status()
        except alchemist.ServerLostError:
            if time.monotonic() > deadline:
                raise


def _kill_rank(file: Path, rank: int) -> None:
    """Returns once the server is back."""
    os.kill(_status(file)["workers"][rank]["pid"], signal.SIGKILL)
    _status(file)


def _holdings(file: Path, folder: Path) -> Holdings:
    status = _status(file)
    ancestors = psutil.Process(status["workers"][0]["pid"]).parents()
    supervisor = next(process for process in ancestors if process.ppid() == os.getpid())
    family = [supervisor, *supervisor.children(recursive=True)]
    return Holdings(
        len(status["contexts"]) - 1,
        sum(worker["memory_used"] for worker in status["workers"]),
        sorted(process.num_fds() for process in family),
        sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()),
        sorted(process.memory_info().rss for process in family),
    )


def _steady_holdings(file: Path, folder: Path) -> Holdings:
    """The server closes a link a moment after its client does, so this takes the least."""
    samples = [_holdings(file, folder) for _ in range(5)]
    return min(samples, key=lambda holdings: (holdings.memory_used, sum(holdings.descriptors)))


def _comes_true(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return True
