"""A standalone Spark with an executor beside each rank, and its master and driver on cedar."""

import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from alchemist import ServerLostError
from harness import wait_until
from hosts.network import LAN

ROWS, COLUMNS = 10_000, 128
CELLS = f"transform(sequence(1, {COLUMNS}), j -> sin(id * j) / j)"
MATRIX = np.sin(np.outer(np.arange(ROWS), np.arange(1, COLUMNS + 1))) / np.arange(1, COLUMNS + 1)
MASTER = "spark://cedar:7077"
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"


def start_spark(network, application, folder):
    def daemon(host, name, *arguments):
        program = Path(os.environ["SPARK_HOME"], "bin", "spark-class")
        variables = os.environ | {"SPARK_DAEMON_JAVA_OPTS": QUICK_JVM}
        with (folder / f"{host.name}.log").open("wb") as log:
            command = [program, f"org.apache.spark.deploy.{name}", *arguments]
            host.start(command, stdout=log, stderr=log, env=variables)

    def has_said(host, words):
        return lambda: words in (folder / f"{host.name}.log").read_text()

    daemon(network.cedar, "master.Master", "--host", "cedar")
    wait_until(has_said(network.cedar, "Starting Spark master"), 100)
    for host in network.ash, network.birch:
        daemon(host, "worker.Worker", "-c", 1, "-m", "1g", "-d", folder / host.name, MASTER)
    settings = {
        "spark.master": MASTER,
        "spark.cores.max": 2,
        "spark.scheduler.minRegisteredResourcesRatio": 1,
        "spark.scheduler.maxRegisteredResourcesWaitingTime": "200s",
        "spark.driver.extraJavaOptions": QUICK_JVM,
        "spark.executor.extraJavaOptions": QUICK_JVM,
        "spark.local.dir": str(folder),
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
    }
    assert application.ask("start_spark", settings) == set(LAN.values())


def share_that_crossed(network, application):
    """Sends the matrix. Gives what entered the ranks' hosts meanwhile, as a share of its bytes."""

    def received():
        hosts = [network.ash, network.birch]
        return sum(host.received(link) for host in hosts for link in ["lan", "fabric"])

    before = received()
    application.ask("send_frame", ROWS, 2, CELLS)
    return (received() - before) / MATRIX.nbytes


def check_svd(application):
    s, some_of_u = application.ask("svd_in_spark", 3, 97)
    u, expected, _ = np.linalg.svd(MATRIX, full_matrices=False)
    assert_allclose(s, expected[:3], rtol=1e-12)
    signs = np.sign(np.sum(some_of_u * u[::97, :3], axis=0))
    assert_allclose(some_of_u * signs, u[::97, :3], rtol=0, atol=1e-10)


# It is one test because Spark's six JVMs take most of its time.
@pytest.mark.timeout(400)
def test_rows_stay_on_their_host_and_a_cut_link_is_named(network, span, application, tmp_path):
    server = span("--listen=0.0.0.0", "--patience=5")
    start_spark(network, application, tmp_path)

    # The second context has only birch's worker, so ash's executor must reach that.
    application.ask("connect", server.connection_file, 1)
    application.ask("connect", server.connection_file, 1)
    assert server.status()["contexts"][-1]["ranks"] == [1]
    port = server.status()["workers"][1]["port"]
    with (
        network.deaf(network.birch, port, caller=network.ash),
        pytest.raises(ServerLostError, match=f"cannot reach .* at {LAN['birch']}:{port}"),
    ):
        application.ask("send_frame", ROWS, 2, CELLS)
    # That context lives on. Half of its rows cross, which shows that the counters see them.
    assert 0.5 < share_that_crossed(network, application) < 0.6

    # If a link breaks in use, Spark tries the task again, on whichever executor it likes.
    with network.deaf(network.birch, port, caller=network.ash):
        try:
            application.ask("send_frame", ROWS, 2, f"reverse({CELLS})")
        except ServerLostError as error:
            assert f"{LAN['birch']}:{port}" in str(error)
        else:
            expected = np.flip(MATRIX.T @ MATRIX)
            assert_allclose(application.ask("gram"), expected, rtol=0, atol=1e-9)

    application.ask("connect", server.connection_file)
    assert share_that_crossed(network, application) < 0.05
    check_svd(application)
    assert "level=error" not in server.log()
