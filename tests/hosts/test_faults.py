"""Cut links and lost processes, under a server that spans two hosts."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from alchemist import ServerLostError
from harness import wait_until

FLAGS = ["--listen=0.0.0.0", "--patience=3"]
MATRIX = np.random.default_rng(0).integers(-9, 9, (600, 20)).astype(float)
GRAM = MATRIX.T @ MATRIX


def begin_work(application, server):
    application.ask("connect", server.connection_file)
    application.ask("send", MATRIX)
    assert_array_equal(application.ask("gram"), GRAM)


def wait_for_no_ranks(network):
    wait_until(lambda: not any(host.running("serve") for host in network.hosts), 60)


def test_a_host_that_is_cut_off_is_named_and_its_rank_ends(network, span, application):
    server = span(*FLAGS)
    begin_work(application, server)
    with network.cut(network.birch, "lan", "fabric"):
        with pytest.raises(ServerLostError, match="worker 1 fell silent"):
            application.ask("gram")
        wait_for_no_ranks(network)
    assert "worker 1 fell silent" in server.log()


def test_a_call_outlives_a_cut_of_the_network_that_only_mpi_uses(network, span, application):
    server = span(*FLAGS, supervised=True)
    begin_work(application, server)
    with network.cut(network.birch, "fabric"):
        application.begin("gram")
        wait_until(lambda: "on MPI's network (at 10.2.0." in server.log(), 60)
    assert_array_equal(application.finish(), GRAM)


@pytest.mark.large
def test_a_call_outlives_a_cut_of_rank_0s_host(network, span, application):
    server = span(*FLAGS, supervised=True, hosts=["birch", "ash"])
    begin_work(application, server)
    with network.cut(network.birch, "lan", "fabric"):
        application.begin("gram")
        wait_until(lambda: "worker 0 fell silent" in server.log(), 60)
        wait_until(lambda: not network.birch.running("serve"), 60)
    assert_array_equal(application.finish(), GRAM)


def test_a_supervisor_on_a_third_host_restarts_the_ranks_and_leaves_none(
    network, span, application
):
    server = span("--listen=0.0.0.0", "--tls", supervised=True, launch_on=network.cedar)
    begin_work(application, server)
    network.birch.running("serve")[0].kill()
    assert_array_equal(application.ask("gram"), GRAM)
    assert "worker 1 died without warning" in server.log()

    # A suspended rank cannot end itself.
    network.birch.running("serve")[0].suspend()
    network.cedar.running("start")[0].kill()
    wait_for_no_ranks(network)
    wait_until(lambda: len(network.ash.processes() + network.birch.processes()) == 2, 60)
