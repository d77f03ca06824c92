"""Which of its two addresses a worker tells clients. Only those of the LAN reach cedar."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hosts.network import FABRIC, LAN


def advertised(server):
    workers = server.status()["workers"]
    assert json.loads(server.connection_file.read_text())["host"] == workers[0]["address"]
    return {worker["host"]: worker["address"] for worker in workers}


ON_THE_LAN = {name: LAN[name] for name in FABRIC}


def test_every_worker_is_on_the_network_that_rank_0s_name_points_to(network, span, application):
    # Debian points a host's own name at loopback.
    network.birch.resolve(LAN | {"birch": "127.0.1.1"})
    server = span("--listen=0.0.0.0", "--tls")
    assert advertised(server) == ON_THE_LAN

    matrix = np.random.default_rng(0).integers(-9, 9, (8000, 50)).astype(float)
    application.ask("connect", server.connection_file)
    before = network.birch.received("lan")
    application.ask("send", matrix)
    # Had the address been of no use, the coordinator would have relayed them.
    assert network.ash.received("lan") < 0.75 * matrix.nbytes
    assert network.birch.received("lan") - before > 0.45 * matrix.nbytes
    assert_array_equal(application.ask("gram"), matrix.T @ matrix)

    stop = f"alchemist stop --connection-file {server.connection_file}"
    network.cedar.run(stop)
    assert server.process.wait(30) == 0


def test_the_default_route_decides_if_the_name_does_not(network, span):
    network.ash.resolve(LAN | {"ash": "127.0.1.1"})
    network.ash.run(f"ip route add default via {LAN['cedar']}")
    assert advertised(span("--listen=0.0.0.0")) == ON_THE_LAN


def test_an_address_of_rank_0_chooses_the_network_for_all(span):
    assert advertised(span(f"--listen={FABRIC['ash']}", supervised=True)) == FABRIC


def test_loopback_is_refused_with_the_flag_to_pass(span):
    with pytest.raises(AssertionError, match=r"span several hosts.*--listen"):
        span(supervised=True)
