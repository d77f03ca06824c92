import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(scope="module", autouse=True)
def _one_thread_for_the_peers():
    """Their threads spin after each fit, on the cores that the ranks need next."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def one(server):
    """A context of one worker, which estimators then use."""
    with server.connect(workers=1) as context:
        yield context


@pytest.fixture
def two(server):
    with server.connect(workers=2) as context:
        yield context
