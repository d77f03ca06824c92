"""The batch script, on a real Slurm whose daemons live and end with the test's hosts."""

import os
import shutil

import pytest

from harness import ROOT, wait_until

pytestmark = [pytest.mark.large, pytest.mark.timeout(600)]

PROGRAMS = ["munged", "slurmctld", "slurmd", "sbatch"]

CONFIGURATION = """
ClusterName=test
SlurmctldHost=ash
SlurmUser=root
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
MailProg=/bin/true
NodeName={nodes} CPUs=2 RealMemory=4096
PartitionName=all Nodes=ALL Default=YES
"""

JOB = """
import sys

import numpy as np
from pyspark.sql import SparkSession

import alchemist
from alchemist import linalg

spark = SparkSession.builder.getOrCreate()
frame = spark.range(0, 1000, 1, 2).selectExpr("array(sin(id), cos(2 * id), id / 1000) as v")
i = np.arange(1000)
expected = np.linalg.svd(np.c_[np.sin(i), np.cos(2 * i), i / 1000], compute_uv=False)
with alchemist.connect() as ac:
    _, s, _ = linalg.svd(ac.send(frame, columns="v"))
    np.testing.assert_allclose(s, expected, rtol=1e-12)
    print("ranks on", *(worker["host"] for worker in ac.status()["workers"]))
sys.exit(int(sys.argv[1]))
"""


@pytest.fixture
def start_slurm(network, tmp_path, monkeypatch):
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        pytest.skip(f"Slurm is not installed: found no {', '.join(missing)}")
    folder = network.folder

    def daemon(host, *command):
        with (tmp_path / "daemons.log").open("ab") as log:
            host.start(command, stdout=log, stderr=log)

    def start(nodes):
        names = ",".join(node.name for node in nodes)
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, nodes=names))
        monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        # No cgroups are mounted on these hosts, and this version then leaves them alone.
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (folder / "key").touch(0o600)
        (folder / "key").write_bytes(os.urandom(128))
        files = [f"--{name}-file={folder}/{name}" for name in ["key", "pid", "seed"]]
        # It would insist that every user can reach its socket.
        daemon(network.ash, "munged", "--foreground", "--force", f"--socket={folder}/munge", *files)
        wait_until((folder / "munge").exists, 60)
        daemon(network.ash, "slurmctld", "-D")
        for node in nodes:
            daemon(node, "slurmd", "-D")
        idle = "sleep 0.2; sinfo --noheader --states=idle --responding --format=%D || true"
        wait_until(lambda: network.ash.run(idle).strip() == str(len(nodes)), 30)

    return start


@pytest.mark.parametrize(
    ("launcher", "hosts", "status"),
    [("mpirun", "ash ash", 0), ("mpirun", "ash birch", 0), ("srun", "ash birch", 3)],
)
def test_the_script_runs_a_job_passes_on_its_status_and_leaves_nothing(
    network, start_slurm, tmp_path, launcher, hosts, status
):
    nodes = [host for host in network.hosts if host.name in hosts]
    start_slurm(nodes)
    (tmp_path / "job.py").write_text(JOB)
    variables = {"RANK_MEMORY": "256M", "EXECUTOR_MEMORY": "1g"}
    if launcher == "srun":
        variables |= {"ALCHEMIST_MPIRUN": "srun", "SLURM_MPI_TYPE": "pmi2"}
    size = [f"--nodes={len(nodes)}", f"--ntasks-per-node={2 // len(nodes)}", "--mem=4G"]
    script = ROOT / "deploy" / "slurm" / "spark.sbatch"
    command = ["sbatch", f"--chdir={tmp_path}", *size, script, "job.py", status]
    assert network.ash.start(command, env=os.environ | variables).wait() == 0
    wait_until(lambda: not network.ash.run("sleep 0.5; squeue --noheader"), 400)
    printed = (tmp_path / "slurm-1.out").read_text()
    assert f"ranks on {hosts}\n" in printed
    assert f" ExitCode={status}:0" in network.ash.run("scontrol show job 1"), printed

    run = tmp_path / "alchemist-1"
    assert "level=error" not in (run / "server.log").read_text()
    assert {file.name for file in run.iterdir() if file.suffix != ".log"} == {"work"}

    def left():
        return {process.info["name"] for node in nodes for process in node.processes()}

    wait_until(lambda: not left() & {"alchemist", "hydra_pmi_proxy", "java"}, 60)
