"""Starts a server under mpirun, and Spark applications that use it."""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import alchemist

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE.parent / "client-scala/target/alchemist-spark4-programs.jar"
LOGGING = HERE / "log4j2.properties"
APPLICATIONS = HERE / "applications"
START_SECONDS = 60

# Room for the largest input, its result and MLlib's temporaries, so that nothing spills; and a
# throughput collector on a heap that is already paged in, as for a long-running executor.
ROOMY_HEAP = (
    "--driver-memory=8g",
    "--driver-java-options=-Xms8g -XX:+UseParallelGC -XX:+AlwaysPreTouch "
    "-XX:+UseTransparentHugePages",
)

# By default Open MPI refuses root and shared cores, and it and Intel MPI pin their ranks.
MPI_ENVIRONMENT = {
    "I_MPI_PIN": "off",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0))


@contextlib.contextmanager
def server(ranks: int, *flags: str, supervised: bool = False) -> Iterator[Path]:
    """Runs `alchemist serve FLAGS` under mpirun, or `start`, and gives its connection file."""
    serve = ["mpirun", "-n", str(ranks), "alchemist", "serve"]
    start = ["alchemist", "start", f"--workers={ranks}"]
    with tempfile.TemporaryDirectory() as folder:
        file, log = Path(folder, "al.json"), Path(folder, "log")
        flag = f"--connection-file={file}"
        with log.open("wb") as output:
            mpirun = subprocess.Popen(
                [*(start if supervised else serve), flag, *flags],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=MPI_ENVIRONMENT | dict(os.environ),
            )
        try:
            deadline = time.monotonic() + START_SECONDS
            while not file.exists():
                if mpirun.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError("the server did not start; try `alchemist doctor`")
                time.sleep(0.02)
            yield file
            subprocess.run(["alchemist", "stop", flag], check=True, stdout=subprocess.DEVNULL)
        except Exception:
            sys.stderr.write(log.read_text(errors="replace"))
            raise
        finally:
            mpirun.terminate()
            mpirun.wait()


@contextlib.contextmanager
def context(*flags: str, ranks: int | None = None) -> Iterator[alchemist.Context]:
    """A context on a new server, by default of one rank a core."""
    with server(ranks or cores(), *flags) as file, alchemist.connect(file) as ac:
        yield ac


def spark_submit(
    program: str | Path,
    arguments: Sequence[object],
    connection_file: Path,
    *,
    flags: Sequence[str] = (),
    capture: bool = False,
) -> subprocess.CompletedProcess[str]:
    """Runs a main class of `alchemist.programs`, or a Python file, on Spark.

    That is local, with one task a core, unless `flags` name a master.
    """
    jar = subprocess.check_output(["alchemist", "jar"], text=True).strip()
    settings = {
        "spark.master": f"local[{cores()}]",
        "spark.alchemist.server": connection_file,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.warehouse.dir": connection_file.with_name("warehouse"),
        "spark.driver.defaultJavaOptions": f"-Dlog4j2.configurationFile={LOGGING.as_uri()}",
    }
    command = ["spark-submit", *(f"--conf={name}={value}" for name, value in settings.items())]
    if isinstance(program, Path):
        application = [f"--jars={jar},{PROGRAMS}", str(program)]
    else:
        application = [f"--jars={jar}", f"--class=alchemist.programs.{program}", str(PROGRAMS)]
    variables = {
        # MLlib gets the server's OpenBLAS, and is fastest when each task uses one thread of it.
        "LD_LIBRARY_PATH": prepended(Path(sys.prefix, "lib"), "LD_LIBRARY_PATH"),
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONPATH": prepended(HERE.parent, "PYTHONPATH"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_WORKER_DIR": str(connection_file.parent),
    }
    return subprocess.run(
        [*command, *flags, *application, *map(str, arguments)],
        env=os.environ | variables,
        stdout=subprocess.PIPE if capture else None,
        text=True,
        check=False,
    )


def measure(
    program: str | Path, arguments: Sequence[object], flags: Sequence[str] = ROOMY_HEAP
) -> Any:
    """Runs a Spark application beside a server of one rank a core, and gives its line of JSON."""
    with server(cores()) as connection_file:
        finished = spark_submit(program, arguments, connection_file, flags=flags, capture=True)
        if finished.returncode != 0:
            # Spark puts a Python application's traceback on standard output.
            sys.stderr.write(finished.stdout)
            finished.check_returncode()
    return json.loads([line for line in finished.stdout.splitlines() if line.startswith("{")][-1])


def prepended(folder: Path, variable: str) -> str:
    return os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))


def resident(ac: alchemist.Context, field: str = "VmHWM") -> list[int]:
    """Each rank's bytes in memory, mapped files included: at their peak, or now with VmRSS."""
    paths = (Path(f"/proc/{worker['pid']}/status") for worker in ac.status()["workers"])
    return [int(re.findall(rf"{field}:\s*(\d+)", path.read_text())[0]) << 10 for path in paths]
