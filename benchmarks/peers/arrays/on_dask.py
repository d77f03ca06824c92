"""Dask's arrays on its threaded scheduler, with one BLAS thread a task and inputs in memory."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import processes
from benchmarks.expressions import DOT_COLUMNS, HEAT_STEPS, PROGRAMS, Values, relaxed
from benchmarks.peers.arrays import Way

# Dask advises 100 MB, but NumPy's temporaries are faster in the cache.
CHUNK_MEGABYTES = (2, 16)


class ChunkedDraws:
    """Splits the long axis, so that the chunks of a product's two sides match."""

    def __init__(self, megabytes: int) -> None:
        self._rng = da.random.default_rng(0)
        self._elements = megabytes * 1_000_000 // 8

    def random(self, size: int | tuple[int, ...]) -> Any:
        if isinstance(size, int):
            return self._rng.random(size, chunks=self._elements)
        chunks = [self._elements // DOT_COLUMNS if n > DOT_COLUMNS else n for n in size]
        return self._rng.random(size, chunks=chunks)


def heat(_xp: Any, _rng: Any, u: Any) -> Sequence[Any]:
    """Assigning to slices would cut the chunks smaller at each step."""

    def step(chunk: Values) -> Values:
        later = chunk.copy()
        later[1:-1, 1:-1] = relaxed(chunk)
        return later

    for _ in range(HEAT_STEPS):
        u = u.map_overlap(step, depth={0: 1, 1: 0}, boundary="none", meta=np.empty((0, 0)))
    return [u]


def way(program: Callable[..., Sequence[Any]], megabytes: int) -> Way:
    def load(given: Any) -> Any:
        if not isinstance(given, np.ndarray):
            return given
        rows = math.ceil(len(given) * megabytes * 1e6 / given.nbytes)
        return da.from_array(given, (rows, *given.shape[1:]), name=False).persist()

    def run(*inputs: Any) -> Any:
        graph = program(da, ChunkedDraws(megabytes), *inputs)
        with threadpool_limits(1, "blas"):
            return dask.persist(*graph, num_workers=processes.cores())

    return Way(f"{megabytes} MB chunks", run, load)


WAYS = {
    name: list(map(partial(way, heat if name == "heat" else program.run), CHUNK_MEGABYTES))
    for name, program in PROGRAMS.items()
}
