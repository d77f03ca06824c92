"""Random expression graphs, built side by side in NumPy and on the server.

Values are small whole numbers, so that every result is exact whatever the order of a sum.
"""

import math

import numpy as np

import alchemist.array as xp

MOST_ELEMENTS = 300_000


def fitted(x):
    """Keeps numbers small, and zeros zero."""
    return x if x.dtype == bool else (x + 5) % 11 - 5


class Graph:
    """`pairs` holds each step's NumPy value and its Array, and `log` how it was made."""

    def __init__(self, rng, pairs):
        self.rng, self.pairs, self.log = rng, [(np.asarray(a), x) for a, x in pairs], []

    def grow(self, steps):
        makers = [self.combine] * 3 + [self.view] * 2 + [self.update] * 2
        makers += [self.reduce, self.reduce, self.centre, self.turn, self.reshape, self.cast]
        for _ in range(steps):
            at = max(0, len(self.pairs) - int(self.rng.geometric(0.4)))
            maker = self.pick(makers)
            details, function, *others = maker(self.pairs[at][0])
            operands = zip(self.pairs[at], *others, strict=True)
            expected, found = (function(*side) for side in operands)
            self.log.append(f"{len(self.pairs)}: {maker.__name__} {at} {details} {expected.shape}")
            self.pairs.append((np.array(expected), found))

    def check(self, count):
        """Computes the last step and some others together."""
        chosen = [len(self.pairs) - 1, *self.rng.integers(len(self.pairs), size=count - 1)]
        pairs = [self.pairs[at] for at in chosen]
        self.pairs.clear()
        xp.execute(*(found for _, found in pairs))
        for at, (expected, found) in zip(chosen, pairs, strict=True):
            story = "\n".join([f"step {at} of", *self.log])
            np.testing.assert_array_equal(found.to_numpy(), expected, story, strict=True)

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def slice_of(self, length, count):
        """Any slice that takes `count` of `length`."""
        if count == 0:
            return slice(0, 0)
        step = min(self.pick([1, 1, 1, 2, 3, 7, 1000]), (length - 1) // max(count - 1, 1) or 1)
        first = int(self.rng.integers(length - step * (count - 1)))
        last = first + step * (count - 1)
        if self.rng.random() < 0.8:
            return slice(first, last + 1, step)
        return slice(last, first - 1 if first else None, -step)

    def key(self, shape):
        key = []
        for length in shape:
            count = self.pick(
                [length, length, length - 1, length - 2, length // 2, length // 9 + 1]
            )
            if length and self.rng.random() < 0.12:
                key.append(int(self.rng.integers(length)))
            else:
                key.append(self.slice_of(length, min(length, max(count, self.rng.random() > 0.1))))
        return (*key, ...)

    def operand(self, shape):
        """A view of some step that can be broadcast to `shape`."""
        at = self.rng.integers(len(self.pairs)) if self.rng.random() < 0.5 else -1
        pair = self.pairs[at]
        if pair[0].size == 0:
            pair = self.pairs[0]
        if pair[0].shape == shape and self.rng.random() < 0.7:
            return f"{at}", pair
        if self.rng.random() < 0.2:
            pair = [side.T for side in pair]
        lengths = pair[0].shape
        extra = max(0, len(lengths) - len(shape))
        key = [int(self.rng.integers(length)) for length in lengths[:extra]]
        for length, wanted in zip(
            lengths[extra:], shape[len(shape) - len(lengths) + extra :], strict=True
        ):
            key.append(self.slice_of(length, wanted if wanted <= length else 1))
        return f"{at}{key}", [side[(*key, ...)] for side in pair]

    def combine(self, x):
        details, other = self.operand(x.shape)
        functions = {
            "add": lambda a, b: fitted(a + b),
            "multiply": lambda a, b: fitted(a * b),
            "maximum": np.maximum,
            "less": np.less,
            "where": lambda a, b: np.where(a > b, b, a * 1),
        }
        name = self.pick(list(functions))
        return (name, details), functions[name], other

    def cast(self, _):
        dtype = self.pick(["float64", "float32", "int64", "bool"])
        return dtype, lambda a: a.astype(dtype)

    def view(self, x):
        key = self.key(x.shape)
        if x.ndim < 4 and self.rng.random() < 0.2:
            at = self.rng.integers(len(key))
            key = (*key[:at], None, *key[at:])
        return key, lambda a: a[key]

    def turn(self, x):
        order = tuple(map(int, self.rng.permutation(x.ndim)))
        if x.ndim < 4 and x.size * 3 < MOST_ELEMENTS and self.rng.random() < 0.2:
            return "thrice", lambda a: np.broadcast_to(a, (3, *a.shape))
        return order, lambda a: a.transpose(order)

    def reshape(self, x):
        shape, rest = [], x.size
        if x.size and x.ndim and self.rng.random() < 0.3:
            shape, rest = [len(x)], rest // len(x)
        for _ in range(self.rng.integers(3) if rest else 0):
            shape.append(math.gcd(rest, int(self.rng.integers(1, 400))))
            rest //= shape[-1]
        shape.insert(self.pick([len(shape), len(shape), 0]), rest)
        return shape, lambda a: a.reshape(shape)

    def update(self, x):
        key = self.key(x.shape)
        details, value = self.operand(x[key].shape)

        def assign(a, b):
            a = a.copy()
            a[key] = b.astype(a.dtype)
            return a

        return (key, details), assign, value

    def reduction(self, x, keepdims):
        kind = self.pick(
            ["sum", "sum", "max", "min", "argmax", "argmin", "any"] if x.size else ["sum"]
        )
        axes = tuple(axis for axis in range(x.ndim) if self.rng.random() < 0.5)
        if kind.startswith("arg"):
            axes = axes[0] if axes else None
        return (kind, axes), lambda a: fitted(getattr(a, kind)(axis=axes, keepdims=keepdims))

    def reduce(self, x):
        return self.reduction(x, keepdims=False)

    def centre(self, x):
        details, function = self.reduction(x, keepdims=True)
        return details, lambda a: fitted(a * 1 - function(a))
