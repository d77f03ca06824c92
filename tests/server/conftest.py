import pytest

from raw_client import wait_until_empty


@pytest.fixture(autouse=True)
def _empty_server(server):
    wait_until_empty(server)


@pytest.fixture
def probe(ac, probe_file):
    return ac.register_library("probe", probe_file)
