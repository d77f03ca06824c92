"""Real servers under mpirun, and plugins compiled for them."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import psutil

import alchemist

ROOT = Path(__file__).resolve().parent.parent
# Where Cargo has put the plugins that only tests use.
BUILT = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release"

# For a bare Open MPI launcher: allow root, and more ranks than cores, unbound. `start` needs none.
MPI_ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}


def wait_until(condition, seconds=10):
    """Returns the first true value of `condition()`, and fails if none comes in time."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition did not hold within {seconds} s"
        time.sleep(0.01)
    return value


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Server:
    """`mpirun -n RANKS alchemist serve FLAGS`, ready for clients, with its files in `folder`.

    If `supervised`, it is `alchemist start --workers RANKS FLAGS`. `process` is that command's
    Popen, and `pids` are the ranks', in order. `within` is a command that runs the others.
    """

    def __init__(self, folder, ranks, *flags, supervised=False, environment=None, within=()):
        self.connection_file = Path(folder) / "connection.json"
        self._log_file = Path(folder) / "server.log"
        self._started = []
        self._within = within
        if supervised:
            command = ["alchemist", "start", "--workers", ranks]
        else:
            command = ["mpirun", "-n", ranks, "alchemist", "serve"]
        command = [*within, *command, "--connection-file", self.connection_file, *flags]
        defaults = {} if supervised else MPI_ENVIRONMENT
        with self._log_file.open("wb") as log:
            self.process = subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                env=defaults | dict(os.environ) | (environment or {}),
            )
        try:
            self.pids = wait_until(self._ask_for_pids, 60)
            self._note_processes()
        except BaseException:
            self.stop()
            raise

    def connect(self, workers=None, **options):
        return alchemist.connect(self.connection_file, workers=workers, **options)

    def kill(self, rank, number=signal.SIGKILL):
        """Signals a rank. After `wait_for_restart`, it is that of the new job."""
        os.kill(self.pids[rank], number)

    def wait_for_restart(self, seconds=60):
        """Returns once other ranks than `pids` serve, and makes those `pids`."""
        wait_until(lambda: not any(map(is_running, self.pids)), seconds)
        self.pids = wait_until(self._ask_for_pids, seconds)
        self._note_processes()

    def command(self, *words):
        """Runs `alchemist WORDS` on this server."""
        command = [*self._within, "alchemist", *words, "--connection-file", self.connection_file]
        return subprocess.run(command, capture_output=True, text=True, timeout=30)

    def status(self):
        """As `status --json`, or None while the server does not answer."""
        result = self.command("status", "--json")
        return json.loads(result.stdout) if result.returncode == 0 else None

    def _ask_for_pids(self):
        assert self.process.poll() is None, f"the server ended:\n{self.log()}"
        if self.connection_file.exists() and (status := self.status()):
            return [worker["pid"] for worker in status["workers"]]

    def processes(self):
        """The ids of all that the command has started, and that still run."""
        self._note_processes()
        return {p.pid for p in self._started if p.is_running() and is_running(p.pid)}

    def log(self):
        """What the command and the ranks have printed so far."""
        return self._log_file.read_text(errors="replace")

    def stop(self):
        """Asks the server to stop, then kills whatever is left of it. Twice is harmless."""
        if self.process.poll() is None:
            self._note_processes()
            with contextlib.suppress(subprocess.TimeoutExpired):
                if self.command("stop").returncode == 0:
                    self.process.wait(10)
        for process in self._started:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()  # psutil checks that the id has not been reused.
        self.process.kill()
        self.process.wait()

    def _note_processes(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            self._started += psutil.Process(self.process.pid).children(recursive=True)


def run_alchemist(*arguments, ranks=None, **variables):
    """Runs `alchemist ARGUMENTS` to its end, under mpirun if given `ranks`."""
    launcher = ["mpirun", "-n", str(ranks)] if ranks else []
    # Open MPI's launcher would look beside itself first.
    program = shutil.which("alchemist", path=variables.get("PATH"))
    return subprocess.run(
        [*launcher, program, *map(str, arguments)],
        env=MPI_ENVIRONMENT | os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=60,
    )


def compile_plugin(source, target, *flags):
    """Compiles the C file `source` into the shared object `target`, which it returns."""
    config = subprocess.check_output(["alchemist", "config", "--cflags"], text=True, timeout=30)
    command = ["mpicc", "-shared", "-fPIC", *shlex.split(config), source, "-o", target, *flags]
    compiled = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert compiled.returncode == 0, compiled.stderr
    return target


def memory_used(context):
    """The bytes in use on all the workers of a context's server."""
    return sum(worker["memory_used"] for worker in context.status()["workers"])


def holdings(context):
    """What a context's server holds: its contexts, their arrays, and each worker's bytes."""
    status = context.status()
    return status["contexts"], [worker["memory_used"] for worker in status["workers"]]
