import pytest


@pytest.fixture
def supervised(start_server, probe_file):
    """`supervised(ranks, *flags)` runs `alchemist start`, which may load `probe_file`."""

    def start(ranks, *flags, **options):
        flags = ["--library-dir", probe_file.parent, *flags]
        return start_server(ranks, *flags, supervised=True, **options)

    return start
