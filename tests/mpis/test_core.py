"""The core of the suite passes on each MPI, and the linear algebra on MKL."""

import os
import subprocess
import sys

import pytest

import alchemist
from harness import ROOT, run_alchemist

pytestmark = [pytest.mark.large, pytest.mark.timeout(1800)]

LINALG = [
    f"tests/linalg/test_{name}.py"
    for name in ["factorisations", "square_spread", "libA", "top_eigenpairs"]
]
CORE = [
    "tests/server",
    "tests/sdk/test_sdk.py",
    *(f"client-py/tests/test_{name}.py" for name in ["private_server", "libraries", "profile"]),
    *(f"tests/service/test_{name}.py" for name in ["supervisor", "tls"]),
    "tests/service/test_recovery.py::test_a_kill_during_a_transfer_or_during_the_recovery_itself_changes_nothing",
    "tests/service/test_recovery.py::test_a_stopped_rank_is_one_loss_under_tls",
    "tests/spark/test_rdds.py::test_an_rdd_may_mix_every_kind_of_vector",
    *LINALG,
    "tests/files/test_netcdf.py",
    "tests/array/test_random.py",
    "tests/ml/test_scaler.py",
]
MPIS = {
    "mpich-wheel": "MPICH",
    "intel-mpi": "Intel(R) MPI",
    "open-mpi": "Open MPI v4",
    "open-mpi-wheel": "Open MPI v5",
}


def check_passes(paths, variables):
    command = [sys.executable, "-m", "pytest", "-q", "-m", "not large and not all_cores", *paths]
    assert (
        subprocess.run(command, cwd=ROOT, env=os.environ | variables, check=False).returncode == 0
    )


def healthy_report(variables):
    doctor = run_alchemist("doctor", **variables)
    assert doctor.returncode == 0, doctor.stdout
    return doctor.stdout


@pytest.mark.parametrize("name", MPIS)
def test_the_core_passes(stack, name):
    variables = stack(name)
    report = healthy_report(variables)
    assert MPIS[name] in report
    assert f"({variables.get('LD_LIBRARY_PATH', '/usr/lib')}/" in report
    check_passes(CORE, variables)


@pytest.mark.parametrize("name", MPIS)
def test_the_launcher_leaves_each_rank_all_cores(stack, name, monkeypatch):
    for variable, value in stack(name).items():
        monkeypatch.setenv(variable, value)
    with alchemist.connect(workers=2) as ac:
        for worker in ac.status()["workers"]:
            assert os.sched_getaffinity(worker["pid"]) == os.sched_getaffinity(0)


def test_the_linear_algebra_passes_on_mkl(stack):
    variables = stack("mkl")
    report = healthy_report(variables)
    assert "BLAS: MKL" in report
    assert "BLAS threads: set for each call" in report
    assert "OpenBLAS" not in report
    more = [f"tests/linalg/test_{name}.py" for name in ["spectral", "square", "lstsq"]]
    check_passes([*LINALG, *more], variables)
