"""The programs that a 0.1 client may send to `array.evaluate` keep their meaning.

`0.1/programs.json` has every operation on every type that it takes. Each step stands beside its
result, which is NumPy's or SciPy's, or for random numbers that of version 0.1.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from alchemist import InputError

PROGRAMS = json.loads((Path(__file__).parent / "0.1" / "programs.json").read_text())
INPUT = {"op": "input", "array": 0, "shape": [3], "dtype": "float64"}


@pytest.fixture(scope="module")
def evaluate(server):
    with server.connect(workers=2) as ac:
        yield lambda program, arrays: ac.library("array").evaluate(json.dumps(program), arrays)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_released_program_gives_its_recorded_results(evaluate, name):
    steps = [step for step, _ in PROGRAMS[name]]
    recorded = [np.array(result, step["dtype"]) for step, result in PROGRAMS[name]]
    inputs = [a for step, a in zip(steps, recorded, strict=True) if step["op"] == "input"]
    results = evaluate({"steps": steps, "outputs": list(range(len(steps)))}, inputs)
    for step, result, expected in zip(steps, results, recorded, strict=True):
        how = {"strict": True, "err_msg": f"the result of this step is promised: {step}"}
        if expected.dtype.kind == "f" and step["op"] != "nextafter":
            # The C library's functions differ by a few units between its versions and processors.
            rtol = 8 * np.finfo(expected.dtype).eps
            np.testing.assert_allclose(result.to_numpy(), expected, rtol, **how)
        else:
            np.testing.assert_array_equal(result.to_numpy(), expected, **how)


@pytest.mark.parametrize(
    ("step", "extra", "named"),
    [
        ({"op": "unheard_of"}, {}, "unheard_of"),
        ({"op": "cast", "dtype": "float128"}, {}, "float128"),
        ({"op": "exp", "unheard_of": 1}, {}, "unheard_of"),
        ({"op": "exp"}, {"unheard_of": 1}, "unheard_of"),
        ({"op": "reduce", "kind": "unheard_of", "axes": []}, {}, "unheard_of"),
        ({"op": "random", "of": [], "kind": "unheard_of", "key": [0, 0]}, {}, "unheard_of"),
    ],
)
def test_what_a_later_client_may_send_asks_for_a_later_server(evaluate, step, extra, named):
    later = {"of": [0], "shape": [3], "dtype": "float64"} | step
    with pytest.raises(InputError, match=f"{named}.*upgrade the server"):
        evaluate({"steps": [INPUT, later], "outputs": [1]} | extra, [np.ones(3)])
