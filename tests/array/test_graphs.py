"""Seeded random expression graphs agree with NumPy."""

import os

import numpy as np

import alchemist.array as xp
from graphs import Graph, fitted
from placings import placings, sample

# For a longer search, set GRAPHS to a multiple.
EFFORT = float(os.environ.get("GRAPHS", 1))
SMALL = [(), (1,), (13,), (9, 7), (3, 40), (1, 5), (5, 4, 3), (4, 1, 6, 2), (0, 3), (3, 0)]
# Several blocks, and rows on both sides of the longest that a block takes whole.
LARGE = [(5003,), (2500, 2), (70, 66), (11, 4200), (1, 17_000), (10, 30, 170), (3, 2, 4100)]


def sources(ac, rng, shape):
    a = rng.integers(-5, 6, shape).astype(float)
    size = a.size
    made = fitted(xp.arange(size, device=ac).reshape(shape))
    return [
        (np.ones(()), ac.send(np.ones(()))),
        (fitted(np.arange(size).reshape(shape)), made),
        (a, ac.send(a)),
    ]


def search(seed, count, starts):
    for number in range(int(count * EFFORT)):
        rng = np.random.default_rng([*seed, number])
        print("seed", *seed, number)
        graph = Graph(rng, starts(rng))
        graph.grow(rng.integers(1, 14))
        graph.check(rng.integers(1, 4))


def workers(ac):
    return len(ac.status()["contexts"][-1]["ranks"])


def test_small_graphs_agree_with_numpy(ac):
    search([0, workers(ac)], 12, lambda rng: sources(ac, rng, SMALL[rng.integers(len(SMALL))]))


def test_graphs_of_many_blocks_agree_with_numpy(ac):
    search([1, workers(ac)], 12, lambda rng: sources(ac, rng, LARGE[rng.integers(len(LARGE))]))


def test_graphs_agree_wherever_the_rows_lie(ac):
    rng = np.random.default_rng(2)
    pairs = [
        (a, x) for a in [sample(rng, 23, 6), sample(rng, 23, 6)] for x in placings(ac, a).values()
    ]
    search([2, workers(ac)], 12, lambda rng: [pairs[at] for at in rng.integers(len(pairs), size=3)])


def test_graphs_agree_on_many_threads(start_server):
    shapes = [(300_000,), (600, 500), (40, 7000), (30, 100, 90)]
    with start_server(2, "--threads=3").connect() as ac:
        search([3], 8, lambda rng: sources(ac, rng, shapes[rng.integers(len(shapes))]))
