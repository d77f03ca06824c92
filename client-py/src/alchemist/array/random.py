"""Random arrays, with the names of `numpy.random`.

Each element is a function of the seed, the number of earlier draws and its own position. So a seed
gives the same numbers on any number of workers, though not NumPy's, and an array that is only
summed is never stored. A draw with no `size` is a 0-D array.

Examples
--------
>>> import alchemist.array as xp
>>> rng = xp.random.default_rng(0)
>>> x, y = rng.random(1_000_000), rng.random(1_000_000)
>>> round(4 * float(xp.mean(x * x + y * y < 1)), 1)
3.1
"""

import math
import threading
from typing import Any

import numpy as np

from alchemist._errors import BadTypeError, InputError
from alchemist._handle.array import Array
from alchemist._lazy import checks, operands, steps
from alchemist._lazy.checks import BOOL, FLOAT32, FLOAT64, INT64, Dtype, Shape
from alchemist._public import publish
from alchemist._recovery import Recovery
from alchemist.array._elementwise import copysign, exp, log1p
from alchemist.array._indexing import take
from alchemist.array._scans import cumsum
from alchemist.array._sorting import argsort, searchsorted

__all__ = [
    "Generator",
    "RandomState",
    "choice",
    "default_rng",
    "exponential",
    "laplace",
    "lognormal",
    "normal",
    "permutation",
    "rand",
    "randint",
    "randn",
    "random",
    "random_sample",
    "seed",
    "shuffle",
    "standard_exponential",
    "standard_normal",
    "uniform",
]

_LOWEST, _HIGHEST = -(2**63), 2**63 - 1
# One for all generators, so that they can be copied and pickled.
_counting = threading.Lock()


class Generator:
    """A seeded source of random arrays. Make one with `default_rng`.

    The parameters of a distribution of floats may be arrays, which broadcast with `size`.
    """

    def __init__(self, seed: Any = None) -> None:
        self._start(seed)

    def random(self, size: Any = None, dtype: Any = None) -> Array:
        """Uniform on [0, 1)."""
        return self._draw(operands.context_of(), "uniform", _shape(size), _float_type(dtype))

    def standard_normal(self, size: Any = None, dtype: Any = None) -> Array:
        """Normal, with mean 0 and variance 1."""
        return self._draw(operands.context_of(), "normal", _shape(size), _float_type(dtype))

    def standard_exponential(self, size: Any = None, dtype: Any = None) -> Array:
        """Exponential, with mean 1."""
        wanted = _float_type(dtype)
        return steps.cast(self.exponential(size=size), wanted)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Array:
        """Uniform from `low` to `high`."""
        unit, low, high = self._standard("uniform", size, low, high)
        width = high - low
        if _anywhere((width < 0) | (width == math.inf) | (width != width)):
            raise InputError("high - low must be finite and not negative")
        return _scaled(unit, low, width)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Array:
        """Normal, with mean `loc` and standard deviation `scale`."""
        standard, loc, scale = self._standard("normal", size, loc, scale)
        return _scaled(standard, loc, _checked_scale(scale))

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Array:
        """The exponential of `normal(mean, sigma)`."""
        return exp(self.normal(mean, sigma, size))

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Array:
        """Exponential, with mean `scale`."""
        unit, scale = self._standard("uniform", size, scale)
        return _scaled(-log1p(-unit), 0.0, _checked_scale(scale))

    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Array:
        """Double exponential, about `loc`."""
        unit, loc, scale = self._standard("uniform", size, loc, scale)
        # Half of the draws' spacing makes them symmetric, and keeps them from the ends.
        centred = 2 * unit - (1 - 2.0**-52)
        return _scaled(copysign(log1p(-abs(centred)), centred), loc, _checked_scale(scale))

    def integers(
        self,
        low: int,
        high: int | None = None,
        size: Any = None,
        dtype: Any = None,
        endpoint: bool = False,
    ) -> Array:
        """Equally likely integers from `low` to below `high`, or from 0 to below `low`.

        With `endpoint`, the upper bound can be drawn too. The bounds are numbers, not arrays.
        """
        wanted = checks.dtype(dtype, INT64)
        if wanted not in (INT64, BOOL):
            raise BadTypeError(f"random integers are int64 or bool, not {wanted}")
        low, high = (0, low) if high is None else (low, high)
        first, last = _bound(low, "low"), _bound(high, "high") - (not endpoint)
        shape = _shape(size)
        if 0 in shape:
            first = last = 0
        if first > last:
            raise InputError(f"there are no integers to draw with low={low} and high={high}")
        if not (
            0 <= first <= last <= 1 if wanted == BOOL else _LOWEST <= first <= last <= _HIGHEST
        ):
            raise InputError(f"the integers from {first} to {last} do not all fit in {wanted}")
        drawn = self._draw(operands.context_of(), "integers", shape, INT64, low=first, high=last)
        return steps.cast(drawn, wanted)

    def permutation(self, x: Any, axis: int = 0) -> Array:
        """`x` shuffled along `axis`. An integer stands for `arange(x)`."""
        context, source, count = _population(x, axis)
        return _taken(source, self._order(context, count), axis)

    def shuffle(self, x: Array, axis: int = 0) -> None:
        """Makes the handle `x` a `permutation` of itself."""
        if not isinstance(x, Array) or x.ndim == 0:
            raise BadTypeError("shuffle needs an Array that has an axis; otherwise use permutation")
        x[...] = self.permutation(x, axis)

    def choice(
        self, a: Any, size: Any = None, replace: bool = True, p: Any = None, axis: int = 0
    ) -> Array:
        """A sample of `a` along `axis`, with chances `p`. An integer stands for `arange(a)`."""
        context, source, count = _population(a, axis, p)
        shape = _shape(size)
        wanted = math.prod(shape)
        weights = None if p is None else _probabilities(p, count, context)
        available = count if weights is None or replace else int((weights > 0).sum())
        if wanted > available and not (replace and available):
            how = "" if replace else " without replacement"
            raise InputError(f"cannot choose {wanted} of {available} possible items{how}")
        if not replace:
            chosen = self._order(context, count, weights)[:wanted].reshape(shape)
        elif weights is None:
            chosen = self._draw(context, "integers", shape, INT64, low=0, high=max(count - 1, 0))
        else:
            totals = cumsum(weights)
            units = self._draw(context, "uniform", shape, FLOAT64)
            chosen = searchsorted(totals / totals[-1], units, side="right")
        return _taken(source, chosen, axis)

    def spawn(self, n_children: int) -> list["Generator"]:
        """Generators that are independent of this one and of each other."""
        return [Generator(child) for child in self._sequence.spawn(n_children)]

    def _start(self, seed: Any) -> None:
        """Entropy is taken here, in the client, so that recovery draws the same numbers again."""
        if isinstance(seed, np.random.Generator | np.random.RandomState):
            seed = int.from_bytes(seed.bytes(16))
        try:
            is_sequence = isinstance(seed, np.random.SeedSequence)
            self._sequence = seed if is_sequence else np.random.SeedSequence(seed)
        except (TypeError, ValueError) as error:
            refusal = BadTypeError if isinstance(error, TypeError) else InputError
            raise refusal(
                f"a seed is None, an integer that is not negative, or several; not {seed!r:.60}"
            ) from None
        self._key, self._stream = self._sequence.generate_state(2, np.uint64).tolist()

    def _draw(
        self, context: Recovery, kind: str, shape: Shape, dtype: Dtype, **fields: int
    ) -> Array:
        with _counting:
            key = [self._key, self._stream]
            self._stream = (self._stream + 1) % 2**64
        return steps.step(context, "random", (), shape, dtype, kind=kind, key=key, **fields)

    def _standard(self, kind: str, size: Any, *parameters: Any) -> list[Any]:
        """A draw of the right shape, and then each parameter as a float or an array of them."""
        context = operands.context_of(*parameters)
        given = [operands.prepare(parameter, context) for parameter in parameters]
        shapes = [operands.shape_of(parameter) for parameter in given]
        shape = checks.broadcast(*shapes) if size is None else _shape(size)
        for each in shapes:
            checks.broadcast_to(each, shape)
        floats = [
            operands.converted(x, FLOAT64, context)
            if isinstance(x, Array | np.ndarray)
            else float(x)
            for x in given
        ]
        return [self._draw(context, kind, shape, FLOAT64), *floats]

    def _order(self, context: Recovery, count: int, weights: Array | None = None) -> Array:
        """`arange(count)` in the order in which draws without replacement would take it."""
        keys = self._draw(context, "uniform", (count,), FLOAT64)
        # Of independent exponentials, each is the least with a chance in proportion to its rate.
        return argsort(keys if weights is None else -log1p(-keys) / weights)


class RandomState(Generator):
    """A `Generator` with NumPy's older names too. This module's functions are those of one."""

    def seed(self, seed: Any = None) -> None:
        """Starts again from `seed`."""
        self._start(seed)

    def rand(self, *shape: int) -> Array:
        """Uniform on [0, 1)."""
        return self.random(shape)

    def randn(self, *shape: int) -> Array:
        """Normal, with mean 0 and variance 1."""
        return self.standard_normal(shape)

    def random_sample(self, size: Any = None) -> Array:
        """Uniform on [0, 1)."""
        return self.random(size)

    def randint(
        self, low: int, high: int | None = None, size: Any = None, dtype: Any = None
    ) -> Array:
        """Equally likely integers from `low` to below `high`, or from 0 to below `low`."""
        return self.integers(low, high, size, dtype)


def default_rng(seed: Any = None) -> Generator:
    """A `Generator`.

    Parameters
    ----------
    seed : int, sequence of int, SeedSequence or Generator, optional
        By default, fresh entropy. One of our generators is returned as it is, and one of NumPy's is
        drawn from.
    """
    return seed if isinstance(seed, Generator) else Generator(seed)


def _shape(size: Any) -> Shape:
    return () if size is None else checks.shape(size)


def _float_type(dtype: Any) -> Dtype:
    found = checks.dtype(dtype, FLOAT64)
    if found not in (FLOAT64, FLOAT32):
        raise BadTypeError(f"these random numbers are float64 or float32, not {found}")
    return found


def _bound(value: Any, name: str) -> int:
    """NumPy takes 1e6 too."""
    is_whole = isinstance(value, float) and value.is_integer()
    return int(value) if is_whole else checks.integer(value, name)


def _anywhere(condition: Array | bool) -> bool:
    return bool(condition.any()) if isinstance(condition, Array) else condition


def _checked_scale(scale: Any) -> Any:
    if _anywhere(scale < 0):
        raise InputError("a distribution's scale must not be negative")
    return scale


def _scaled(x: Array, shift: Array | float, scale: Array | float) -> Array:
    if isinstance(scale, Array) or scale != 1:
        x = x * scale
    return x + shift if isinstance(shift, Array) or shift != 0 else x


def _population(x: Any, axis: int, *others: Any) -> tuple[Recovery, Array | None, int]:
    """The context, the array to sample (or None for a range), and its length along `axis`."""
    context = operands.context_of(x, *others)
    given = operands.prepare(x, context)
    if operands.shape_of(given) == ():
        [count] = checks.shape(checks.integer(given, "a population that is not an array"))
        return context, None, count
    source = operands.as_array(given, context)
    return context, source, source.shape[checks.axis(axis, source.ndim)]


def _taken(source: Array | None, indices: Array, axis: int) -> Array:
    return indices if source is None else take(source, indices, axis=axis)


def _probabilities(p: Any, count: int, context: Recovery) -> Array:
    given = operands.as_array(p, context)
    if given.shape != (count,):
        raise InputError(f"p must have the shape ({count},), one for each item, not {given.shape}")
    tolerance = math.sqrt(np.finfo(FLOAT32 if given.dtype == FLOAT32 else FLOAT64).eps)
    weights = steps.cast(given, FLOAT64)
    if not bool((weights >= 0).all() & (abs(weights.sum() - 1) <= tolerance)):
        raise InputError("the probabilities p must not be negative or NaN, and must sum to 1")
    return weights


_shared = RandomState()
choice = _shared.choice
exponential = _shared.exponential
laplace = _shared.laplace
lognormal = _shared.lognormal
normal = _shared.normal
permutation = _shared.permutation
rand = _shared.rand
randint = _shared.randint
randn = _shared.randn
random = _shared.random
random_sample = _shared.random_sample
seed = _shared.seed
shuffle = _shared.shuffle
standard_exponential = _shared.standard_exponential
standard_normal = _shared.standard_normal
uniform = _shared.uniform


publish(__name__)
