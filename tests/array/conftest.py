import json

import pytest

from alchemist._lazy import evaluation


@pytest.fixture
def pair(server):
    """A fresh context on two workers, for behaviour that does not depend on their number."""
    with server.connect(workers=2) as context:
        yield context


@pytest.fixture
def programs(monkeypatch):
    """The programs that the client sends to `array.evaluate`, as it sends them."""
    sent, write = [], evaluation._program

    def record(order, outputs):
        text = write(order, outputs)
        sent.append(json.loads(text))
        return text

    monkeypatch.setattr(evaluation, "_program", record)
    return sent
