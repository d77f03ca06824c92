"""Dask's truncated SVD of a `.npy` file, on worker processes that have a limit on their memory.

As its documentation advises for data beyond memory, tasks read their own chunks, many of which fit
in a worker, and `compute=True` keeps no pass's input for the next.
"""

import json
import resource
import sys
import tempfile
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.distributed import Client, LocalCluster

from benchmarks import processes
from benchmarks.problems import TOP, Matrix, svd_error
from benchmarks.timing import best_of

CHUNKS_IN_LIMIT = 16


def read(path: str, block_info: Any = None) -> Matrix:
    (start, stop), _ = block_info[None]["array-location"]
    return np.array(np.load(path, mmap_mode="r")[start:stop])


def solve(path: str, limit: int) -> Any:
    a = np.load(path, mmap_mode="r")
    chunks = da.empty(a.shape, chunks=(limit // CHUNKS_IN_LIMIT // a[0].nbytes, -1)).chunks
    lazy = da.map_blocks(read, path, chunks=chunks, meta=np.empty((0, 0)))
    return dask.compute(*da.linalg.svd_compressed(lazy, TOP, n_power_iter=4, seed=0, compute=True))


def main(path: str, limit: int) -> None:
    # It spills as usual, but is neither held up nor killed for going over.
    dask.config.set({f"distributed.worker.memory.{act}": False for act in ("pause", "terminate")})
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(
            n_workers=processes.cores(),
            threads_per_worker=1,
            memory_limit=limit,
            local_directory=folder,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs="ERROR",
        ) as cluster,
        Client(cluster) as client,
    ):
        dask.compute(*da.linalg.svd_compressed(da.ones((400, 100)), TOP))
        seconds, terms = best_of(lambda: path, lambda path: solve(path, limit))
        peaks = client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10)
    error = svd_error(np.load(path, mmap_mode="r"), *terms)
    print(json.dumps({"seconds": seconds, "error": error, "resident": max(peaks.values())}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
