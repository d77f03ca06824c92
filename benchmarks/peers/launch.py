"""Starts a peer's processes, and installs the one peer that needs an environment of its own."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks import processes

HEAT = processes.HERE.parent / "build" / "heat"
# For peers that bring their own parallelism: one BLAS thread for each of their tasks or ranks.
ONE_THREAD = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def run(peer: str, problem: str, folder: Path) -> list[dict[str, Any]]:
    """The figures of each way in which `peer` solves `problem`, whose inputs are in `folder`."""
    ranks = ["-n", str(processes.cores())]
    command: list[str | Path] = [sys.executable]
    if peer == "scalapack":
        command = ["mpirun", *ranks, sys.executable]
    elif peer == "heat":
        install_heat()
        command = [
            shutil.which("mpirun", path=HEAT / "bin") or "mpirun",
            *ranks,
            HEAT / "bin/python",
        ]
    threads = {} if peer == "scipy" else ONE_THREAD
    printed = subprocess.check_output(
        [*command, "-m", f"benchmarks.peers.on_{peer}", problem, folder],
        cwd=processes.HERE.parent,
        env=processes.MPI_ENVIRONMENT | dict(os.environ) | threads,
        stdin=subprocess.DEVNULL,
        text=True,
    )
    return [json.loads(line) for line in printed.splitlines() if line.startswith("{")]


def install_heat() -> None:
    if any(HEAT.glob("lib/python*/site-packages/heat")):
        return
    print("installing Heat and PyTorch into build/heat (over 1 GB)", file=sys.stderr)
    create: list[str | Path] = [sys.executable, "-m", "venv", HEAT]
    if conda := next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None):
        # PyPI's PyTorch comes with gigabytes of CUDA.
        create = [conda, "create", "--yes", "--quiet", "--prefix", HEAT, "--override-channels"]
        create += ["--channel=conda-forge", "python=3.11", "pip", "mpich", "mpi4py", "scipy"]
        create += ["pytorch>=2.3,<2.12=cpu*", "torchvision=*=cpu*"]
    subprocess.run(create, check=True, stdout=sys.stderr)
    pip: list[str | Path] = [HEAT / "bin/python", "-m", "pip", "install", "--quiet", "heat"]
    subprocess.run(pip, check=True, stdout=sys.stderr)
