"""What a client of each release sent still gets the answers that it got then."""

import json
from pathlib import Path

import pytest

from release.exchange import Exchange

RECORDINGS = sorted(Path(__file__).parent.glob("*/wire.jsonl"))


@pytest.mark.parametrize("extra", [{}, {"from_a_later_client": [1]}], ids=["as_sent", "with_more"])
@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.parent.name)
def test_a_recorded_exchange_goes_as_it_did(recording, extra, probe_file, tmp_path):
    with Exchange({"folder": tmp_path, "probe": probe_file}, extra) as exchange:
        for number, line in enumerate(recording.read_text().splitlines(), 1):
            try:
                exchange.play(json.loads(line))
            except (AssertionError, OSError) as fault:
                pytest.fail(f"line {number} of {recording} is promised to clients, but {fault}")


def described(*parameters):
    return {"parameters": [{"name": name} for name in parameters]}


@pytest.mark.parametrize(
    ("then", "addition", "change"),
    [
        ({"rows": 1}, {"rows": 1, "more": 2}, {"more": 2}),
        ({"shape": [1]}, {"shape": [1]}, {"shape": [1, 1]}),
        ({"version": 1}, {"version": 1}, {"version": 2}),
        ({"seconds": 0.5}, {"seconds": 0.7}, {"seconds": "0.7"}),
        ([{"handle": 1}] * 2, [{"handle": 7}] * 2, [{"handle": 7}, {"handle": 8}]),
        (described("a"), described("k", "a"), described("k")),
    ],
)
def test_an_addition_passes_and_a_change_fails(then, addition, change):
    Exchange({}).compare(then, addition)
    with pytest.raises(AssertionError):
        Exchange({}).compare(then, change)
