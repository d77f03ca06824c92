"""The fastest ways that h5py and NumPy have of reading a whole file."""

import itertools
import mmap
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np

from benchmarks import processes
from benchmarks.problems import Matrix


def shares(rows: int) -> list[slice]:
    ends = np.linspace(0, rows, processes.cores() + 1).astype(int)
    return list(itertools.starmap(slice, itertools.pairwise(ends)))


def h5py_whole(path: Path) -> Matrix:
    with h5py.File(path) as file:
        return np.asarray(file["a"][()])


def h5py_in_processes(path: Path) -> Matrix:
    """h5py serves one thread at a time, and advises a process a core instead."""
    with h5py.File(path) as file:
        shape, size = file["a"].shape, file["a"].nbytes
    out = np.frombuffer(mmap.mmap(-1, size)).reshape(shape)

    def read(share: slice) -> None:
        with h5py.File(path) as file:
            file["a"].read_direct(out, share, share)

    fork = multiprocessing.get_context("fork")
    readers = [fork.Process(target=read, args=[share]) for share in shares(len(out))]
    for reader in readers:
        reader.start()
    for reader in readers:
        reader.join()
    return out


def numpy_in_threads(path: Path) -> Matrix:
    mapped = np.load(path, mmap_mode="r")
    out = np.empty(mapped.shape)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda share: np.copyto(out[share], mapped[share]), shares(len(out))))
    return out
