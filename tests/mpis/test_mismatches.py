"""A launcher or a plugin of the other family of MPI is refused by name."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import alchemist
from harness import compile_plugin, run_alchemist

# What each family's launcher tells a rank, and a library and a symbol that only it has.
IMITATIONS = {
    "MPICH": ("PMI_SIZE=$2 MPI_LOCALNRANKS=$2", "libmpi.so.12", "MPIR_Dup_fn"),
    "Open MPI": ("OMPI_COMM_WORLD_SIZE=$2", "libmpi.so.40", "ompi_mpi_comm_world"),
}
OTHER = {"MPICH": "Open MPI", "Open MPI": "MPICH"}
real = [pytest.mark.large, pytest.mark.timeout(1800)]


@pytest.fixture(scope="module")
def family():
    version = subprocess.check_output(["mpirun", "--version"], text=True, timeout=30)
    return "Open MPI" if re.search("Open MPI|OpenRTE", version) else "MPICH"


def imitate_launcher(folder, variables):
    script = folder / "mpirun"
    script.write_text(
        f"#!/bin/sh\nexport {variables}\nn=$2\nshift 2\n"
        'for _ in $(seq 2 $n); do "$@" & done\n"$@"\nstatus=$?\nwait\nexit $status\n'
    )
    script.chmod(0o755)
    return script


def check_launcher_is_refused(launcher, pattern, folder, monkeypatch):
    """By `doctor`, `start`, a private server and `serve`. The launcher that they name works."""
    file = folder / "al.json"
    (folder / "first").mkdir()
    (folder / "first/mpirun").write_text(f'#!/bin/sh\nexec "{launcher}" "$@"\n')
    (folder / "first/mpirun").chmod(0o755)
    typed = {"PATH": f"{folder / 'first'}{os.pathsep}{os.environ['PATH']}"}
    named = {"ALCHEMIST_MPIRUN": str(launcher)}
    for result in [
        run_alchemist("doctor", **named),
        run_alchemist("start", "--workers=2", "--connection-file", file, **named),
        run_alchemist("serve", "--connection-file", file, ranks=4, **typed),
        doctor := run_alchemist("doctor", **typed),
    ]:
        assert result.returncode != 0
        assert re.search(pattern, result.stdout + result.stderr), result
    assert not file.exists()
    remedy = re.search(r"use (/\S+),", doctor.stdout)[1]
    assert f"{remedy} starts a server of 2 ranks" in doctor.stdout
    monkeypatch.setenv("ALCHEMIST_MPIRUN", str(launcher))
    with pytest.raises(alchemist.InputError, match=pattern):
        alchemist.connect(workers=2)


def test_the_other_familys_launcher_is_named(family, tmp_path, monkeypatch):
    launcher = imitate_launcher(tmp_path, IMITATIONS[OTHER[family]][0])
    pattern = f"launcher belongs to {OTHER[family]}, but the server's library is .*libmpi"
    check_launcher_is_refused(launcher, pattern, tmp_path, monkeypatch)


def test_tasks_of_srun_that_do_not_meet_are_not_servers(tmp_path):
    file = tmp_path / "al.json"
    result = run_alchemist("serve", "--connection-file", file, SLURM_STEP_NUM_TASKS="3")
    assert result.returncode == 1
    assert re.search("3 processes were launched, but this job has 1.*--mpi", result.stderr)
    assert not file.exists()


def test_a_rank_of_another_job_can_start_a_private_server(monkeypatch):
    inherited = {"OMPI_COMM_WORLD_SIZE": "8", "PMIX_NAMESPACE": "job", "PMIX_RANK": "3"}
    for name, value in (inherited | {"PMI_SIZE": "8", "PMI_RANK": "3"}).items():
        monkeypatch.setenv(name, value)
    with alchemist.connect(workers=2) as ac:
        assert len(ac.status()["workers"]) == 2


@pytest.mark.parametrize("tie", ["symbol", "missing library", "library of a library"])
def test_a_plugin_tied_to_the_other_family_is_never_loaded(
    server, family, probe_source, tmp_path, tie
):
    _, library, symbol = IMITATIONS[OTHER[family]]
    ran, source = tmp_path / "ran", tmp_path / "foreign.c"
    source.write_text(
        f'#include <stdio.h>\n__attribute__((constructor)) void run() {{ fopen("{ran}", "w"); }}'
    )
    flags = [f"-DEDITION=({{extern char {symbol}[]; *{symbol};}})"] if tie == "symbol" else []
    for name in {"missing library": [library], "library of a library": [library, "libmid.so"]}.get(
        tie, []
    ):
        command = ["cc", "-shared", "-fPIC", source, f"-Wl,-soname,{name}", "-o", tmp_path / name]
        subprocess.run([*command, *flags], check=True, timeout=60)
        flags = ["-Wl,--no-as-needed", tmp_path / name, f"-Wl,-rpath,{tmp_path}"]
    plugin = compile_plugin(probe_source, tmp_path / "probe.so", *flags)
    if tie == "missing library":
        (tmp_path / library).unlink()
    pattern = f"probe.so.*built for {OTHER[family]}, and this server for {family}; rebuild"
    with server.connect(workers=2) as ac:
        with pytest.raises(alchemist.LibraryError, match=pattern):
            ac.register_library("probe", plugin)
        assert library not in Path(f"/proc/{server.pids[0]}/maps").read_text()
    assert not ran.exists()


@pytest.mark.parametrize(
    ("library", "launcher", "pattern"),
    [
        pytest.param("mpich", "open-mpi", "to Open MPI, .* is MPICH", marks=real),
        pytest.param("intel-mpi", "open-mpi-wheel", "to Open MPI, .* is Intel", marks=real),
        pytest.param("open-mpi", "mpich", "to MPICH, .* is Open MPI", marks=real),
        pytest.param("open-mpi-wheel", "intel-mpi", "to Intel MPI, .* is Open MPI", marks=real),
    ],
)
def test_a_real_launcher_is_named(stack, library, launcher, pattern, tmp_path, monkeypatch):
    foreign = shutil.which("mpirun", path=stack(launcher)["PATH"])
    for name, value in stack(library).items():
        monkeypatch.setenv(name, value)
    check_launcher_is_refused(foreign, pattern, tmp_path, monkeypatch)


@pytest.mark.parametrize(
    ("running", "built", "pattern"),
    [
        pytest.param("mpich", "open-mpi", "for Open MPI, and this server for MPICH", marks=real),
        pytest.param("open-mpi", "mpich", "for MPICH, and this server for Open MPI", marks=real),
    ],
)
def test_a_real_plugin_is_named(
    stack, running, built, pattern, probe_source, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        for name, value in stack(built).items():
            patch.setenv(name, value)
        flags = run_alchemist("config", "--cflags").stdout.split()
        unlinked = tmp_path / "unlinked.so"
        command = ["cc", "-shared", "-fPIC", *flags, probe_source, "-o", unlinked]
        subprocess.run(command, check=True, timeout=60)
        in_rust = run_alchemist("config", "--library", "linalg").stdout.strip()
        plugins = [compile_plugin(probe_source, tmp_path / "linked.so"), unlinked, in_rust]
    for name, value in stack(running).items():
        monkeypatch.setenv(name, value)
    with alchemist.connect(workers=2) as ac:
        for plugin in plugins:
            with pytest.raises(alchemist.LibraryError, match=pattern):
                ac.register_library("foreign", plugin)
        assert alchemist.linalg.norm(ac.send([3.0, 4.0])) == 5
