"""One sweep for every routine, in the manner of SLATE's tester.

A routine gives a case, which makes its input from a `Problem` and checks scaled residuals:

    @sweep(square=True, hardness=0.75, distributed={(500, 500): "ScaLAPACK"})
    def test_inverse(problem):
        a = problem.matrix()
        residual = a @ np.asarray(linalg.inv(a)) - np.eye(problem.n)
        check_residual(residual, problem.condition, problem.dtype)

It then runs on 1 to 4 workers, over shapes, both types, condition numbers and scales, and on a
server with too little memory for one worker to solve the problem alone.
"""

import math
from dataclasses import dataclass

import numpy as np
import pytest

from alchemist import Context
from linalg.checks import conditioned

SMALL_MEMORY = "--memory=7M"
TYPES = [np.float64, np.float32]
BLOCK = 64

EMPTY = [(0, 0), (0, 3), (3, 0)]
TINY = [(1, 1), (2, 2), (5, 1), (1, 5), (5, 4)]
EDGES = [(BLOCK + i, BLOCK + i) for i in (-1, 0, 1)]
EDGES += [(2 * BLOCK + 1, BLOCK - 1), (BLOCK, 2 * BLOCK - 1), (2 * BLOCK + 1, 2 * BLOCK + 1)]
ASPECTS = [(600, 20), (30, 30), (9, 40)]
# Condition numbers are 1/ε to these powers. Methods that square the matrix give way near a half.
HARDNESS = [0.25, 0.5, 0.75, 1]
MILD_CONDITION = 10
SCALES = {np.float64: [1e200, 1e-200], np.float32: [1e30, 1e-30]}


@dataclass(frozen=True)
class Problem:
    """What a case is to solve. `ac` is the context in which its calls run."""

    ac: Context
    m: int
    n: int
    dtype: type
    condition: float = MILD_CONDITION
    scale: float = 1

    @property
    def eps(self):
        return float(np.finfo(self.dtype).eps)

    def matrix(self):
        """m × n, with singular values from `scale` down to `scale / condition`."""
        return (conditioned(self.m, self.n, self.condition) * self.scale).astype(self.dtype)

    def symmetric(self, definite=True):
        """n × n, with eigenvalues of those magnitudes: positive, or else of alternating sign."""
        q = conditioned(self.n, self.n, 1)
        values = np.geomspace(1, 1 / self.condition, self.n)
        a = (q * (values if definite else values * (-1) ** np.arange(self.n))) @ q.T
        return ((a + a.T) / 2 * self.scale).astype(self.dtype)

    def right_side(self, *columns):
        """m normal rows at the matrix's scale: a vector, or with so many columns."""
        values = np.random.default_rng(self.m).standard_normal((self.m, *columns))
        return (values * self.scale).astype(self.dtype)

    def __str__(self):
        kind = f"{self.m} × {self.n}, {self.dtype.__name__}"
        return f"{kind}, condition {self.condition:.1e}, scale {self.scale:g}"


def on_workers(*counts):
    """Confines the fixture `ac` to these numbers of workers."""
    return pytest.mark.parametrize("ac", counts, indirect=True, ids="{}w".format)


def sweep(*, distributed=None, square=False, hardness=1, workers=(2, 3, 4), derived=False):
    """Makes a test of a case.

    `distributed` maps float64 shapes that are too large for one worker with `SMALL_MEMORY` to a
    part of the name of the method that must then run, on each number of `workers`. Three of them
    get float32, with as many bytes. Condition numbers go up to ε to the power of `-hardness`.
    A routine that is `derived` from one with a whole sweep runs on 2 and 3 workers only.
    """

    def make_test(case):
        def test(server, traced, ranks, small_memory):
            if not small_memory:
                with server.connect(workers=ranks) as ac:
                    for problem in _problems(ac, ranks, square, hardness):
                        _solve(case, problem)
                return
            dtype, stretch = (np.float32, math.sqrt(2)) if ranks == 3 else (np.float64, 1)
            for (m, n), method in distributed.items():
                ac, methods = traced(ranks, SMALL_MEMORY)
                with ac:
                    _solve(case, Problem(ac, int(m * stretch), int(n * stretch), dtype))
                    assert any(method in name for name in methods()), methods()

        counts = (2, 3) if derived else (1, 2, 3, 4)
        runs = [pytest.param(ranks, False, id=f"{ranks}w") for ranks in counts]
        if distributed:
            runs += [pytest.param(ranks, True, id=f"{ranks}w-small-memory") for ranks in workers]
        return pytest.mark.parametrize(("ranks", "small_memory"), runs)(test)

    return make_test


def _problems(ac, ranks, square, hardness):
    """The types take turns, so a problem meets one on odd numbers of workers, and one on even."""
    aspects = [(m, n) for m, n in ASPECTS if m == n or not square]
    shapes = [(m, n) for m, n in EMPTY + TINY + EDGES if m == n or not square]
    problems = [(shape, None, None) for shape in shapes]
    problems += [(shape, power, None) for shape in aspects for power in HARDNESS]
    problems += [(shape, None, end) for shape in aspects for end in (0, 1)]
    for turn, (shape, power, end) in enumerate(problems, ranks):
        dtype = TYPES[turn % 2]
        eps = float(np.finfo(dtype).eps)
        condition = MILD_CONDITION if power is None else eps ** -(power * hardness)
        yield Problem(ac, *shape, dtype, condition, 1 if end is None else SCALES[dtype][end])


def _solve(case, problem):
    try:
        case(problem)
    except Exception as error:
        error.add_note(f"The problem is {problem}.")
        raise
