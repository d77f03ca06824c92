"""The programs as they are written. Only BLAS uses more than one core."""

import copy
from functools import partial

import numpy as np

from benchmarks.expressions import PROGRAMS
from benchmarks.peers.arrays import Way

WAYS = {
    name: [Way("as written", partial(program.run, np, np.random.default_rng(0)), copy.copy)]
    for name, program in PROGRAMS.items()
}
