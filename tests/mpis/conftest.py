import pytest

from harness import ROOT


@pytest.fixture
def stack(monkeypatch):
    """`stack(name)` installs one of benchmarks/stacks.py, and gives its variables."""
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks import stacks

    def prepare(name):
        try:
            return stacks.STACKS[name]()
        except stacks.UnavailableError as lack:
            pytest.skip(str(lack))

    return prepare
