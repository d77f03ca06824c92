"""Seeded random arrays: the same anywhere, and of the right distributions."""

import copy

import numpy as np
import pytest
import scipy.stats

import alchemist
import alchemist.array as xp
from alchemist.array.random import default_rng

COUNT = 20_000
# The seeds are fixed, so no test fails by chance. A wrong distribution is far below this.
LEAST_P = 1e-4


@pytest.fixture
def two(server):
    with server.connect(workers=2) as context:
        yield context


def draws(seed, shape):
    rng = default_rng(seed)
    return [
        rng.random(shape),
        rng.random(shape, dtype=xp.float32),
        rng.standard_normal(shape),
        rng.standard_normal(shape, dtype=xp.float32),
        rng.integers(-5, 5, shape),
        # A quarter of these are drawn twice.
        rng.integers(-(2**63), 2**62, shape),
    ]


def test_a_seed_gives_the_same_numbers_on_any_workers_and_in_any_view(server):
    with server.connect(workers=1):
        expected = [x.to_numpy().reshape(23, 37) for x in draws(7, 23 * 37)]
    views = [lambda x: x, lambda x: x.T + 0, lambda x: x[3::2, 30:1:-3], lambda x: x[5, 1:]]
    for workers, view in zip((4, 3, 2, 1), views, strict=True):
        with server.connect(workers=workers):
            for x, values in zip(draws(7, (23, 37)), expected, strict=True):
                np.testing.assert_array_equal(view(x).to_numpy(), view(values), strict=True)


def test_uniform_numbers_are_the_top_bits_of_philox(two):
    def philox(counter, key):
        x = [counter >> shift & 0xFFFFFFFF for shift in (0, 32, 64, 96)]
        k = [key & 0xFFFFFFFF, key >> 32]
        for _ in range(10):
            a, b = 0xD2511F53 * x[0], 0xCD9E8D57 * x[2]
            x = [b >> 32 ^ x[1] ^ k[0], b % 2**32, a >> 32 ^ x[3] ^ k[1], a % 2**32]
            k = [(k[0] + 0x9E3779B9) % 2**32, (k[1] + 0xBB67AE85) % 2**32]
        return x[0] | x[1] << 32, x[2] | x[3] << 32

    assert philox(0, 0) == (0xE169C58D_6627E8D5, 0x9B00DBD8_BC57AC4C)
    key, stream = np.random.SeedSequence(3).generate_state(2, np.uint64).tolist()
    start = 2**33 - 41
    words = [philox(stream << 64 | at // 2, key)[at % 2] for at in range(start, start + 99)]
    drawn = default_rng(3).random(2**40)[start : start + 99]
    assert drawn.tolist() == [(word >> 12) / 2**52 for word in words]


def test_distributions_are_right(two):
    rng = default_rng(0)
    cases = [
        (rng.random(COUNT), scipy.stats.uniform()),
        (rng.random(COUNT, dtype=xp.float32), scipy.stats.uniform()),
        (rng.uniform(-2, 3, COUNT), scipy.stats.uniform(-2, 5)),
        (rng.standard_normal(COUNT, dtype=xp.float32), scipy.stats.norm()),
        (rng.normal(1, 2, COUNT), scipy.stats.norm(1, 2)),
        (rng.lognormal(0, 0.5, COUNT), scipy.stats.lognorm(0.5)),
        (rng.exponential(3, COUNT), scipy.stats.expon(scale=3)),
        (rng.standard_exponential(COUNT, dtype=xp.float32), scipy.stats.expon()),
        (rng.laplace(1, 2, COUNT), scipy.stats.laplace(1, 2)),
        (rng.integers(-(2**63), 2**63, COUNT), scipy.stats.uniform(-(2.0**63), 2.0**64)),
    ]
    samples = [x.to_numpy().astype(float) for x, _ in cases]
    for number, (sample, (_, law)) in enumerate(zip(samples, cases, strict=True)):
        assert scipy.stats.kstest(sample, law.cdf).pvalue > LEAST_P, number
    # Neither separate draws nor the two halves of a pair are related, even in size.
    halves = np.array([sample[start::2] for sample in samples for start in (0, 1)])
    for rows in (halves, abs(halves)):
        assert abs(np.corrcoef(rows) - np.eye(len(rows))).max() < 5 / np.sqrt(COUNT / 2)


def test_integers_have_no_bias(two):
    rng = default_rng(1)
    # Scaling 64 bits to this range with no second tries would double every third value's chance.
    thirds = (rng.integers(-(2**63), 2**62, COUNT) % 3).to_numpy()
    dice = rng.integers(1, 6, COUNT, endpoint=True).to_numpy()
    for sample, values in [(thirds, [0, 1, 2]), (dice, [1, 2, 3, 4, 5, 6])]:
        found, counts = np.unique(sample, return_counts=True)
        assert found.tolist() == values
        assert scipy.stats.chisquare(counts).pvalue > LEAST_P
    assert set(rng.integers(2, size=50, dtype=bool).tolist()) == {False, True}


def test_seeds_repeat_and_nothing_else_does(two):
    rng = default_rng(5)
    twin = copy.deepcopy(rng)
    first = rng.random(4).tolist()
    assert first == default_rng(5).random(4).tolist() == twin.random(4).tolist()
    sources = [rng, default_rng(6), default_rng(), default_rng(), *rng.spawn(2)]
    others = [source.random(4).tolist() for source in sources]
    assert len({x for drawn in [first, *others] for x in drawn}) == 4 * 7
    unseeded = default_rng().random(4)
    assert (unseeded + 0).tolist() == (unseeded * 1).tolist()


def test_the_older_names_share_one_seed(two):
    def script():
        xp.random.seed(9)
        return [xp.random.rand(2, 3), xp.random.randn(4), xp.random.randint(5), xp.random.rand()]

    assert [x.shape for x in script()] == [(2, 3), (4,), (), ()]
    assert [x.tolist() for x in script()] == [x.tolist() for x in script()]


def test_parameters_broadcast(two):
    rng = default_rng(2)
    x = rng.normal(np.array([0, 100]), two.send([1.0, 5.0]), (COUNT // 2, 2))
    np.testing.assert_allclose(x.mean(axis=0).to_numpy(), [0, 100], atol=0.25)
    np.testing.assert_allclose(x.std(axis=0).to_numpy(), [1, 5], rtol=0.04)
    assert rng.uniform([[0], [1]], [2, 3, 4]).shape == (2, 3)


def test_permutations_and_choices(two):
    rng = default_rng(4)
    order = rng.permutation(100).tolist()
    assert order != sorted(order) == list(range(100))
    rows = np.arange(40).reshape(20, 2)
    x = two.send(rows)
    rng.shuffle(x)
    assert x.tolist() != sorted(x.tolist()) == rows.tolist()
    assert rng.choice(rows, (3, 5), axis=1).shape == (20, 3, 5)
    assert len(set(rng.choice(30, 25, replace=False).tolist())) == 25

    p = np.array([0.1, 0, 0.6, 0.3, 0])
    counts = np.bincount(rng.choice(5, 2000, p=p).to_numpy(), minlength=5)
    assert scipy.stats.chisquare(counts[p > 0], 2000 * p[p > 0]).pvalue > LEAST_P
    heavy = np.repeat([1e-9, 1.0, 0], 20)
    chosen = rng.choice(60, 21, replace=False, p=heavy / heavy.sum()).tolist()
    assert sorted(chosen[:20]) == list(range(20, 40))
    assert chosen[20] < 20


def test_bad_arguments_raise_at_once(two):
    rng = default_rng(0)
    for call, words in [
        (lambda: default_rng(-1), "seed"),
        (lambda: default_rng(1.5), "seed"),
        (lambda: rng.random(-1), "negative"),
        (lambda: rng.random(3, dtype=xp.int64), "float64 or float32"),
        (lambda: rng.normal(0, -1), "scale"),
        (lambda: rng.exponential([1, -1]), "scale"),
        (lambda: rng.normal([1, 2], size=3), "broadcast"),
        (lambda: rng.uniform(0, np.inf), "finite"),
        (lambda: rng.integers(3, 3), "no integers"),
        (lambda: rng.integers(2**63 + 1), "fit"),
        (lambda: rng.integers(0, [1, 2]), "integer"),
        (lambda: rng.choice(3, 4, replace=False), "4 of 3"),
        (lambda: rng.choice(0), "1 of 0"),
        (lambda: rng.choice(2, p=[0.5, 0.6]), "sum to 1"),
    ]:
        with pytest.raises(alchemist.InputError, match=words):
            call()
