"""The bundled routines of each release still take what they took, and give what they gave.

Clients pass arguments by position and unpack outputs, so the order of both is promised. More
routines, more optional parameters at the end, and more element types may come.
"""

import json
from pathlib import Path

import pytest

from harness import Server
from raw_client import RefusedError
from release.routines import Caller

PROMISED = [
    pytest.param(routine, id=f"{path.parent.name}-{routine['library']}.{routine['routine']}")
    for path in sorted(Path(__file__).parent.glob("*/routines.jsonl"))
    for routine in map(json.loads, path.read_text().splitlines())
]
# Each may turn from false to true.
ABILITIES = ["optional", "takes_transposed", "dense", "sparse"]


def faults(then, now):
    """How the description `now` breaks what `then` promised."""
    if then["pure"] and not now["pure"]:
        yield "it is no longer pure"
    count = len(then["parameters"])
    for old in then["parameters"][len(now["parameters"]) :]:
        yield f"it has lost the parameter {old['name']}"
    for new in now["parameters"][count:]:
        if not new["optional"]:
            yield f"its new parameter {new['name']} is not optional"
    for old, new in zip(then["parameters"], now["parameters"], strict=False):
        changed = [field for field in ("name", "type", "list") if new[field] != old[field]]
        changed += [field for field in ABILITIES if old[field] and not new[field]]
        changed += ["dtypes"] * (not set(old["dtypes"]) <= set(new["dtypes"]))
        for field in changed:
            yield f"{field} of its parameter {old['name']} was {old[field]}, and is {new[field]}"


@pytest.fixture(scope="module")
def caller(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    server = Server(tmp_path_factory.mktemp("server"), 1, f"--data-dir={folder}")
    try:
        with server.connect() as ac, Caller(ac, folder) as made:
            yield made
    finally:
        server.stop()


@pytest.mark.parametrize("then", PROMISED)
def test_a_routine_takes_and_gives_what_it_did(caller, then):
    library, name = then["library"], then["routine"]
    promise = f"{library}.{name} is promised to clients"
    now = caller.routines(library).get(name)
    assert now, f"{promise}, but it is gone"
    assert not list(faults(then, now)), f"{promise}, but {'; '.join(faults(then, now))}"
    for call in then["calls"]:
        try:
            outputs = caller.outputs(library, name, call["arguments"])
        except RefusedError as error:
            pytest.fail(f"{promise}, but it refuses {call['arguments']}: {error}")
        assert outputs == call["outputs"], f"{promise}, but its outputs have changed"


def described(*parameters, pure=True):
    usual = {"type": "array", "list": False, "dtypes": ["float64"]}
    usual |= dict.fromkeys(ABILITIES, True)
    return {"pure": pure, "parameters": [usual | parameter for parameter in parameters]}


def test_additions_pass_and_changes_do_not():
    a, b, c = ({"name": name} for name in "abc")
    then = described(a, b | {"sparse": False})
    assert not list(faults(then, described(a | {"dtypes": ["float64", "int64"]}, b, c)))
    for now in [
        described(a),
        described(b, a),
        described(a, b, pure=False),
        described(a, b, c | {"optional": False}),
        described(a, b | {"optional": False}),
        described(a, b | {"type": "int"}),
        described(a, b | {"dtypes": ["float32"]}),
    ]:
        assert list(faults(then, now)), now
