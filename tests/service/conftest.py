import pytest

from harness import wait_until
from raw_client import Context


@pytest.fixture
def supervised(start_server, probe_file):
    """`supervised(ranks, *flags)` runs `alchemist start`, which may load `probe_file`."""

    def start(ranks, *flags, **options):
        flags = ["--library-dir", probe_file.parent, *flags]
        return start_server(ranks, *flags, supervised=True, **options)

    return start


@pytest.fixture
def start_call(probe_file, tmp_path_factory):
    """`start_call(server, routine, **strings)` sends a call of the probe, and gives its link.

    `wait` has begun by then, and goes on until the link's `finish()`.
    """
    links = []

    def start(server, routine="wait", *, workers=None, library="probe", **strings):
        folder = tmp_path_factory.mktemp("call")
        if routine == "wait":
            strings = {"started": str(folder / "started"), "until": str(folder / "until")}
        links.append(link := Context(server, workers))
        link.request("library", name=library, path=str(probe_file))
        arguments = {name: {"string": text} for name, text in strings.items()}
        call = {"id": "call", "library": library, "routine": routine, "arguments": arguments}
        link.send("call", context=link.id, **call)
        if routine == "wait":
            wait_until((folder / "started").exists, 60)
        link.finish = (folder / "until").touch
        return link

    yield start
    for link in links:
        link.close()
