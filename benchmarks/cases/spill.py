"""Arrays of four times the memory budget: an SVD, files, and the workers' resident memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import alchemist
from alchemist import linalg, stats
from benchmarks import processes
from benchmarks.peers.launch import ONE_THREAD
from benchmarks.problems import TOP, Matrix, decaying, gap, qr_error, svd_error
from benchmarks.report import TOLERANCE, Benchmark, Report, Target, megabytes
from benchmarks.timing import best_of

ROWS_A_WORKER, COLUMNS, TALL_COLUMNS = 32_768, 2048, 256
FILES_BUDGET, FILES_COLUMNS = 64 << 20, 200
# What a worker may hold beyond its budget.
ALLOWANCE = 150_000_000


def svd(ac: alchemist.Context, a: Matrix) -> dict[str, Any]:
    """Each run is on a freshly sent array, so it pays for whatever it spills."""
    linalg.svd(ac.send(a[:1000]), k=TOP)
    seconds, terms = best_of(partial(ac.send, a), partial(linalg.svd, k=TOP))
    error = svd_error(a, *(term.to_numpy() for term in terms))
    return {"seconds": seconds, "error": error, "resident": max(processes.resident(ac))}


def others(ac: alchemist.Context, a: Matrix, file: Path) -> dict[str, Any]:
    """Reads, factors, multiplies and fetches the same values as a tall matrix."""
    start = time.perf_counter()
    A, a = ac.read(file).reshape(-1, TALL_COLUMNS), a.reshape(-1, TALL_COLUMNS)
    q, r = (factor.to_numpy() for factor in linalg.qr(A))
    gram, cov = (A.T @ (A @ np.eye(TALL_COLUMNS))).to_numpy(), stats.cov(A).to_numpy()
    seconds = time.perf_counter() - start
    exact, mean = a.T @ a, a.mean(axis=0)
    centred = (exact - len(a) * np.outer(mean, mean)) / (len(a) - 1)
    error = max(qr_error(a, q, r), gap(gram, exact), gap(cov, centred))
    return {"seconds": seconds, "error": error, "resident": max(processes.resident(ac))}


def on_dask(file: Path, limit: int) -> Any:
    command = [sys.executable, "-m", "benchmarks.peers.on_dask_cluster", str(file), str(limit)]
    printed = subprocess.check_output(
        command, cwd=processes.HERE.parent, env=os.environ | ONE_THREAD, text=True
    )
    return json.loads(printed.splitlines()[-1])


def compare(divisor: int) -> Report:
    ranks = processes.cores()
    a = decaying(ranks * ROWS_A_WORKER // divisor // 256 * 256, COLUMNS)
    budget = max(a.nbytes // ranks // 4, 16 << 20)
    with processes.context() as ac:
        runs = {"SVD in memory": svd(ac, a)}
    with tempfile.TemporaryDirectory() as folder:
        np.save(data := Path(folder, "a.npy"), a)
        flags = [f"--memory={budget}", f"--state-dir={folder}/state", f"--data-dir={folder}"]
        with processes.context(*flags) as ac:
            runs["SVD, spilled"] = svd(ac, a)
            runs["Read, QR, products, cov"] = others(ac, a, data)
        correct = all(run["error"] <= TOLERANCE for run in runs.values())
        runs["Dask's svd_compressed"] = on_dask(data, budget + ALLOWANCE)
    lines = [f"{len(a):,} x {COLUMNS:,}, with {megabytes(budget)} for each of {ranks} workers"]
    lines += [
        f"{name:<24}{run['seconds']:6.2f} s, error {run['error']:.1e}, "
        f"{megabytes(run['resident'])} resident"
        for name, run in runs.items()
    ]
    slowdown = runs["SVD, spilled"]["seconds"] / runs["SVD in memory"]["seconds"]
    beyond = runs["Read, QR, products, cov"]["resident"] - budget
    targets = [
        Target("Time spilled over time in memory", slowdown, "at most", 2),
        Target("Resident beyond the budget, over 150 MB", beyond / ALLOWANCE, "at most", 1),
    ]
    return Report(targets, correct, lines, {"budget": budget, "runs": runs})


def beyond_the_budget(divisor: int) -> Report:
    budget, ranks = max(FILES_BUDGET // divisor, 16 << 20), processes.cores()
    shape = (4 * budget * ranks // (8 * FILES_COLUMNS), FILES_COLUMNS)
    a = np.random.default_rng(0).integers(1000, size=shape)
    times, correct = {}, True
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as state:
        flags = f"--data-dir={folder}", f"--state-dir={state}", f"--memory={budget >> 20}M"
        with processes.context(*flags) as ac:
            array = ac.send(a)
            for extension in ["npy", "h5", "parquet", "csv", "mtx"]:
                path, start = Path(folder, f"a.{extension}"), time.perf_counter()
                array.write(path)
                back = ac.read(path)
                times[extension] = time.perf_counter() - start
                correct &= np.array_equal(back.to_numpy(), a)
                back.free()
                path.unlink()
            peak = max(processes.resident(ac))
    return Report(
        [Target("Resident over the budget plus 150 MB", peak / (budget + ALLOWANCE), "at most", 1)],
        correct,
        [
            f"{megabytes(a.nbytes)}; a rank may use {megabytes(budget)}, and had {megabytes(peak)}",
            *(f"{name}, there and back: {seconds:.2f} s" for name, seconds in times.items()),
        ],
        {"bytes": a.nbytes, "budget": budget, "peak_bytes": peak, "seconds": times},
    )


BENCHMARKS = [
    Benchmark("spill", "Rank-20 SVD at four times the memory budget", compare),
    Benchmark("files-spilled", "Writing and reading four times the budget", beyond_the_budget),
]
