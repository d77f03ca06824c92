import contextlib
import subprocess
import tempfile
from pathlib import Path

import pytest

from hosts.application import Application
from hosts.network import Network, obstacle


@pytest.fixture(scope="session")
def _requirements():
    if why := obstacle():
        pytest.skip(f"cannot make network namespaces, which needs root and iproute2: {why}")
    if "HYDRA" not in subprocess.check_output(["mpirun", "--version"], text=True, timeout=30):
        pytest.skip("only MPICH's launcher is set up to reach the test's hosts")


@pytest.fixture
def network(_requirements):
    # pytest's own folders have paths too long for a socket.
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        yield Network(Path(folder), stack)


@pytest.fixture
def span(network, start_server):
    """`span(*flags)` starts a server with a rank on ash and one on birch. MPI uses the fabric."""

    def start(*flags, hosts=("ash", "birch"), launch_on=network.ash, **options):
        flags = ["--threads=1", *flags]
        environment = network.launching_on(hosts)
        return start_server(2, *flags, environment=environment, within=launch_on.within, **options)

    return start


@pytest.fixture
def application(network):
    """A client's program on cedar."""
    with contextlib.closing(Application(network.cedar)) as started:
        yield started
