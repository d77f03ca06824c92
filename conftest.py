"""Fixtures for every test: real servers, contexts on them, plugins and public data."""

import contextlib
import os
from pathlib import Path

import pytest

from harness import BUILT, ROOT, Server, compile_plugin


def pytest_collection_modifyitems(items):
    if os.environ.get("ALCHEMIST_LARGE_TESTS") != "1":
        for item in items:
            if item.get_closest_marker("large"):
                item.add_marker(pytest.mark.skip(reason="set ALCHEMIST_LARGE_TESTS=1 to run it"))


@pytest.fixture(scope="session", autouse=True)
def _no_server_from_the_environment():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("ALCHEMIST_SERVER", raising=False)
        patch.delenv("ALCHEMIST_CONNECTION", raising=False)
        yield


@pytest.fixture
def start_server(tmp_path_factory):
    """`start_server(ranks, *flags, supervised=False)` gives a `Server` that ends with the test."""
    with contextlib.ExitStack() as stack:

        def start(ranks, *flags, **options):
            started = Server(tmp_path_factory.mktemp("server"), ranks, *flags, **options)
            stack.callback(lambda: print(started.log(), end=""))
            stack.callback(started.stop)
            return started

        yield start


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Four ranks that all tests share. They load plugins that Cargo or `build_plugin` built.

    They share even tiny arrays, so that small inputs reach the distributed code.
    """
    folders = [tmp_path_factory.getbasetemp(), BUILT]
    flags = [f"--library-dir={folder}" for folder in folders if folder.is_dir()]
    shared = Server(tmp_path_factory.mktemp("server"), 4, "--tiny=0", *flags)
    yield shared
    shared.stop()


@pytest.fixture(params=[1, 2, 3, 4], ids="{}w".format)
def ac(server, request):
    """A fresh context on the shared server, on each of 1 to 4 workers."""
    with server.connect(workers=request.param) as context:
        yield context


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data files, which lies beside the checkout."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the public data files are not in {folder}")
    return folder


@pytest.fixture(scope="session")
def build_plugin(tmp_path_factory):
    """`build_plugin(source, *flags)` compiles a C plugin where `server` may load it."""

    def build(source, *flags):
        target = tmp_path_factory.mktemp("plugin") / f"{Path(source).stem}.so"
        return compile_plugin(source, target, *flags)

    return build


@pytest.fixture(scope="session")
def probe_source():
    return ROOT / "tests" / "server" / "probe.c"


@pytest.fixture(scope="session")
def probe_file(build_plugin, probe_source):
    """A plugin that can wait, crash and misuse every callback."""
    return build_plugin(probe_source, "-Wall", "-Werror")
