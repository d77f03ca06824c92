"""Reading files from the page cache, and the way from a file to its SVD."""

import contextlib
import functools
import gzip
import os
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import scipy.io
import scipy.sparse
from scipy.sparse.linalg import svds

import alchemist
from benchmarks import processes
from benchmarks.peers.readers import h5py_in_processes, h5py_whole, numpy_in_threads
from benchmarks.problems import TOP, Matrix, decaying, svd_error
from benchmarks.report import TOLERANCE, Benchmark, Report, Target, megabytes
from benchmarks.timing import best_of

PEAK_MEMORY = 1.2


def to_hdf5(path: Path, a: Matrix, **options: object) -> None:
    with h5py.File(path, "w") as file:
        file.create_dataset("a", data=a, **options)


def by_column(a: Matrix) -> pa.Table:
    return pa.table({f"x{j}": a[:, j] for j in range(a.shape[1])})


def by_row(a: Matrix) -> pa.Table:
    ends = np.arange(0, a.size + 1, a.shape[1], dtype=np.int32)
    return pa.table({"features": pa.ListArray.from_arrays(ends, a.ravel())})


def to_gzip(path: Path, a: Matrix) -> None:
    with gzip.open(path, "wb", compresslevel=1) as file:
        pyarrow.csv.write_csv(by_column(a), file)


@dataclass(frozen=True)
class Case:
    """The peer's time is that of the fastest of its `ways`."""

    file: str
    shape: tuple[int, int]
    write: Callable[[Path, Matrix], object]
    ways: dict[str, Callable[[Path], object]]
    target: float


H5PY: dict[str, Callable[[Path], object]] = {
    "h5py": h5py_whole,
    "h5py, a process a core": h5py_in_processes,
}
# PyArrow uses every core by itself. It is spared making a matrix of its columns, and its
# pool keeps the memory of earlier runs.
PYARROW = {"PyArrow": pyarrow.parquet.read_table}
CASES = {
    "hdf5": Case("a.h5", (125_000, 2000), to_hdf5, H5PY, 1),
    "hdf5-chunks": Case("a.h5", (50_000, 2000), functools.partial(to_hdf5, chunks=True), H5PY, 1),
    "hdf5-gzip": Case(
        "a.h5",
        (20_000, 2000),
        functools.partial(to_hdf5, compression="gzip", compression_opts=1, shuffle=True),
        H5PY,
        1,
    ),
    "npy": Case(
        "a.npy",
        (50_000, 2000),
        np.save,
        {"NumPy": np.load, "NumPy, a thread a core": numpy_in_threads},
        1,
    ),
    "parquet": Case(
        "a.parquet",
        (1_000_000, 100),
        lambda path, a: pyarrow.parquet.write_table(by_column(a), path),
        PYARROW,
        0.8,
    ),
    "parquet-lists": Case(
        "a.parquet",
        (50_000, 2000),
        # Row groups of 128 MB, as Spark makes them.
        lambda path, a: pyarrow.parquet.write_table(by_row(a), path, row_group_size=8000),
        PYARROW,
        0.8,
    ),
    "csv": Case(
        "a.csv",
        (1_000_000, 50),
        lambda path, a: pyarrow.csv.write_csv(by_column(a), path),
        {"PyArrow": pyarrow.csv.read_csv},
        0.8,
    ),
    "csv-gzip": Case("a.csv.gz", (400_000, 50), to_gzip, {"PyArrow": pyarrow.csv.read_csv}, 0.8),
}


@contextlib.contextmanager
def fresh_contexts(folder: str) -> Iterator[Callable[[], alchemist.Context]]:
    """Each is on a new server, which has no freed memory to reuse."""
    small = Path(folder, "small.h5")
    to_hdf5(small, np.eye(processes.cores()), chunks=True)
    with contextlib.ExitStack() as stack:

        def fresh() -> alchemist.Context:
            stack.close()
            ac = stack.enter_context(processes.context(f"--data-dir={folder}"))
            # The libraries are loaded before the clock starts, as a peer's are.
            alchemist.linalg.qr(ac.read(small))
            return ac

        yield fresh


def peak_of_read(ac: alchemist.Context, path: Path) -> int:
    """How far a read takes the ranks and their children above the memory that they had."""
    ranks = [psutil.Process(worker["pid"]) for worker in ac.status()["workers"]]

    def of_children() -> int:
        return sum(child.memory_info().rss for rank in ranks for child in rank.children())

    children = of_children()
    idle = sum(rank.memory_info().rss for rank in ranks) + children
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(ac.read, path)
        while wait([reading], 0.02).not_done:
            with contextlib.suppress(psutil.Error):
                children = max(children, of_children())
        reading.result()
    return sum(processes.resident(ac)) + children - idle


def reading(case: Case, divisor: int) -> Report:
    a = decaying(case.shape[0] // divisor, case.shape[1])
    with tempfile.TemporaryDirectory() as folder, fresh_contexts(folder) as fresh:
        path = Path(folder, case.file)
        case.write(path, a)
        # The disk would otherwise take the file in the middle of a run.
        os.sync()
        size, peak = path.stat().st_size, peak_of_read(fresh(), path)
        ours, array = best_of(fresh, lambda ac: ac.read(path))
        correct = np.array_equal(array.to_numpy(), a)
        peers = {name: best_of(lambda: path, way)[0] for name, way in case.ways.items()}
    times = {"Alchemist": ours} | peers
    return Report(
        [
            Target("Speed over the peer's", min(peers.values()) / ours, "at least", case.target),
            Target("Peak memory over the array", peak / a.nbytes, "at most", PEAK_MEMORY),
        ],
        correct,
        [
            f"{len(a):,} x {a.shape[1]:,} ({megabytes(a.nbytes)}), in a file of {megabytes(size)}",
            *(f"{name}: {seconds:.2f} s" for name, seconds in times.items()),
        ],
        {"bytes": a.nbytes, "file_bytes": size, "peak_bytes": peak, "seconds": times},
        times,
    )


def coordinates(divisor: int) -> Report:
    rng, shape = np.random.default_rng(0), (1_000_000 // divisor, 100_000)
    rows, columns = (rng.integers(length, size=20 * shape[0]) for length in shape)
    entries = scipy.sparse.coo_array((rng.normal(size=len(rows)), (rows, columns)), shape)
    with tempfile.TemporaryDirectory() as folder, fresh_contexts(folder) as fresh:
        path = Path(folder, "a.mtx")
        scipy.io.mmwrite(path, entries)
        peak = peak_of_read(fresh(), path)
        ours, array = best_of(fresh, lambda ac: ac.read(path))
        theirs, expected = best_of(lambda: path, lambda path: scipy.io.mmread(path).tocsr())
        correct = abs(array.to_scipy() - expected).max() < 1e-14
    size, times = 12 * expected.nnz + 8 * shape[0], {"Alchemist": ours, "SciPy": theirs}
    return Report(
        [Target("Peak memory over the array", peak / size, "at most", PEAK_MEMORY)],
        bool(correct),
        [f"{name}: {seconds:.2f} s" for name, seconds in times.items()],
        {"bytes": size, "peak_bytes": peak, "seconds": times},
    )


def file_to_svd(divisor: int) -> Report:
    def ours(ac: alchemist.Context) -> list[Matrix]:
        return [factor.to_numpy() for factor in alchemist.linalg.svd(ac.read(path), k=TOP)]

    def theirs(path: Path) -> Any:
        return svds(h5py_whole(path), k=TOP, random_state=0)

    a = decaying(125_000 // divisor, 2000)
    with tempfile.TemporaryDirectory() as folder, fresh_contexts(folder) as fresh:
        path = Path(folder, "a.h5")
        to_hdf5(path, a)
        os.sync()
        runs = {"Alchemist": best_of(fresh, ours), "h5py and SciPy": best_of(lambda: path, theirs)}
    times = {name: seconds for name, (seconds, _) in runs.items()}
    errors = {name: svd_error(a, *factors) for name, (_, factors) in runs.items()}
    return Report(
        [
            Target(
                "Lead over h5py and SciPy",
                times["h5py and SciPy"] / times["Alchemist"],
                "at least",
                2.5,
            )
        ],
        errors["Alchemist"] < TOLERANCE,
        [f"{name}: {times[name]:.2f} s, error {errors[name]:.0e}" for name in runs],
        {"seconds": times, "errors": errors},
        times,
    )


BENCHMARKS = [
    *(
        Benchmark(
            f"read-{name}",
            f"Reading {case.shape[0]:,} x {case.shape[1]:,} of {name}",
            functools.partial(reading, case),
        )
        for name, case in CASES.items()
    ),
    Benchmark("read-mtx", "Reading 20 million entries, in no order, of Matrix Market", coordinates),
    Benchmark("file-svd", "An HDF5 file of 125,000 x 2,000 to its rank-20 SVD", file_to_svd),
]
