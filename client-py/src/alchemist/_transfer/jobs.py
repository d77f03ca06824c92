"""Runs a job on a link to each worker, for sending and fetching alike."""

import _thread
import queue
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alchemist._control.session import Session
from alchemist._waiting import OnWait
from alchemist._wire.link import Json, Link

Job = tuple[Json, Callable[[Link], None]]

# Below this, a transfer is over in about the time that threads take to start.
_PARALLEL_BYTES = 2 << 20
_MAX_THREADS = 16
_TICK_SECONDS = 0.1


def bytes_of(values: NDArray[Any]) -> memoryview:
    """The memory of a C-contiguous array."""
    return values.reshape(-1).view(np.uint8).data


def run_on_workers(session: Session, jobs: Sequence[Job], size: int, on_wait: OnWait) -> None:
    """Runs each job on a link to its worker, side by side if they move enough bytes (`size`).

    The first failure, or a Ctrl-C, stops them all.
    """
    with session.links([worker for worker, _ in jobs]) as links:
        tasks = [(job, link) for (_, job), link in zip(jobs, links, strict=True)]
        before = sum(link.moved for _, link in tasks)

        def report() -> None:
            on_wait((sum(link.moved for _, link in tasks) - before) / max(size, 1))

        if size >= _PARALLEL_BYTES and len(tasks) > 1:
            _run_in_threads(tasks, report)
        else:
            for job, link in tasks:
                link.on_wait = report
                job(link)


def _run_in_threads(
    tasks: list[tuple[Callable[[Link], None], Link]], on_wait: Callable[[], None]
) -> None:
    outcomes: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
    lanes = min(len(tasks), _MAX_THREADS)
    busy = [threading.Lock() for _ in range(lanes)]

    def run_lane(lane: int) -> None:
        try:
            with busy[lane]:
                for job, link in tasks[lane::lanes]:
                    job(link)
        except BaseException as error:
            outcomes.put(error)
        else:
            outcomes.put(None)

    try:
        for lane in range(lanes):
            # A Ctrl-C inside `Thread.start` can turn into a RuntimeError. This call is atomic.
            _thread.start_new_thread(run_lane, (lane,))
        running = lanes
        while running:
            on_wait()
            try:
                failure = outcomes.get(timeout=_TICK_SECONDS)
            except queue.Empty:
                continue
            if failure is not None:
                raise failure
            running -= 1
    except BaseException:
        for _, link in tasks:
            link.abort()
        failure = None  # Its traceback holds this frame; see `Session.links`.
        for lock in busy:  # A lane that has yet to begin will fail on its first write.
            lock.acquire()
            lock.release()
        raise
