"""For each function of the array API standard, how to draw arguments that it must accept."""

import math

import numpy as np

F4, F8, I8, B = map(np.dtype, ("float32", "float64", "int64", "bool"))
FLOATS, NUMBERS, ALL = (F4, F8), (F4, F8, I8), (F4, F8, I8, B)
SPECIALS = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, math.inf, -math.inf, math.nan]


class Draw:
    """The parts of one example. `x` is its main array, with a `dtype` and a `shape`."""

    def __init__(self, rng, dtypes, ndim, length, special):
        self.rng, self.special = rng, special
        self.dtype = self.one(dtypes)
        lengths = [0] * (length == 0) + [1, 2, 3, 3, 4, 4, 5, 5]
        self.shape = tuple(self.one(lengths) for _ in range(self.integer(ndim, max(ndim, 3))))
        self.ndim, self.x = len(self.shape), self.array()

    def one(self, choices):
        return choices[self.rng.integers(len(choices))]

    def integer(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def flag(self):
        return self.one([False, True])

    def axis(self):
        return self.integer(-self.ndim, self.ndim - 1)

    def axes(self):
        some = tuple(self.rng.permutation(self.ndim)[: self.integer(0, self.ndim)].tolist())
        return self.one([None, some, self.axis() if self.ndim else None])

    def array(self, shape=None, dtype=None):
        shape, dtype = self.shape if shape is None else shape, dtype or self.dtype
        if dtype.kind != "f":
            return np.asarray(
                self.rng.integers(-1 if dtype == B else -6, 2 if dtype == B else 7, shape)
            ).astype(dtype)
        values = self.rng.normal(size=shape) * self.one([0.5, 3])
        if self.special:
            values = np.where(
                self.rng.random(shape) < 0.4, self.rng.choice(SPECIALS, shape), values
            )
        return np.asarray(values, dtype)

    def partner(self):
        """An array that broadcasts and promotes with `x`."""
        shape = [self.one([n, n, 1]) for n in self.shape[self.integer(0, self.ndim) :]]
        return self.array(tuple(shape), self.one(FLOATS) if self.dtype.kind == "f" else None)

    def operand(self):
        return self.one([self.partner(), self.partner(), self.array(()).item()])

    def along(self, axis, length):
        """The shape, with another length along one axis."""
        return tuple(length if i == axis % self.ndim else n for i, n in enumerate(self.shape))

    def indices(self, shape, length):
        return self.rng.integers(-length, length, shape)

    def matrices(self, square=False):
        """Well conditioned, with distinct singular values."""
        *stack, m, n = self.shape
        n = m if square else n
        diagonal = np.eye(m, n) * (3 + 2 * np.arange(n))
        return (diagonal + 0.2 * self.rng.normal(size=(*stack, m, n))).astype(self.dtype)

    def definite(self):
        a = self.matrices(square=True)
        return (a + a.mT) / 2


def call(*arguments, **options):
    return arguments, options


CASES = {}


def case(names, arguments, dtypes=ALL, *, ndim=0, length=0, special=True):
    for name in names.split():
        CASES[name] = lambda rng: arguments(Draw(rng, dtypes, ndim, length, special))


def unary(d):
    return call(d.x)


def binary(d):
    return call(*d.one([(d.x, d.operand()), (d.operand(), d.x)]))


def reduction(d):
    return call(d.x, axis=d.axes(), keepdims=d.flag())


def wider(d):
    return d.one([None, F8 if d.dtype.kind == "f" else I8])


# Creation.
case("asarray", lambda d: call(d.one([d.x, d.x.tolist()]), dtype=d.one([None, F8])))
case("arange", lambda d: call(d.integer(-3, 3), d.integer(-9, 9), d.one([1, -2, 0.25])))
case("empty ones zeros", lambda d: call(d.shape, dtype=d.one([None, d.dtype])))
case("empty_like ones_like zeros_like", lambda d: call(d.x, dtype=d.one([None, *ALL])))
case("eye", lambda d: call(*d.shape[:2], k=d.integer(-3, 3), dtype=d.dtype), ndim=1)
case("from_dlpack", unary)
case("full", lambda d: call(d.shape, d.array(()).item()))
case("full_like", lambda d: call(d.x, d.array(()).item()))
case("linspace", lambda d: call(-1.5, d.integer(-4, 4), d.integer(0, 9), endpoint=d.flag()))
case(
    "meshgrid",
    lambda d: call(*(d.array((n,)) for n in d.shape), indexing=d.one(["xy", "ij"])),
    NUMBERS,
    ndim=1,
)
case("tril triu", lambda d: call(d.x, k=d.integer(-3, 3)), ndim=2)

# Types.
case("astype", lambda d: call(d.x, d.one(ALL)), special=False)
case("broadcast_arrays", lambda d: call(d.partner(), d.x))
case("broadcast_shapes", lambda d: call(d.partner().shape, d.shape))
case("broadcast_to", lambda d: call(d.partner(), d.shape))
case("can_cast result_type", lambda d: call(d.one([d.x, d.dtype]), d.partner().dtype))
case("finfo", lambda d: call(d.one([d.x, d.dtype])), FLOATS)
case("iinfo", lambda d: call(d.one([d.x, d.dtype])), [I8])
case(
    "isdtype",
    lambda d: call(d.dtype, d.one([*ALL, "bool", "integral", "real floating", ("numeric", B)])),
)
case("__array_namespace_info__", lambda d: call())

# Element-wise.
case("acos acosh asin asinh atan atanh cos cosh exp expm1 log log10 log1p log2", unary, FLOATS)
case("reciprocal signbit sin sinh sqrt tan tanh", unary, FLOATS)
case("abs ceil conj floor isfinite isinf isnan negative positive real round", unary, NUMBERS)
case("sign square trunc", unary, NUMBERS)
case("imag", lambda d: call(d.x.astype(complex)), FLOATS)
case("bitwise_invert", unary, [I8, B])
case("logical_not", unary, [B])
case("atan2 copysign divide hypot logaddexp nextafter", binary, FLOATS)
case("add floor_divide maximum minimum multiply remainder subtract", binary, NUMBERS)
case("greater greater_equal less less_equal", binary, NUMBERS)
case("equal not_equal", binary)
case("bitwise_and bitwise_or bitwise_xor", binary, [I8, B])
case(
    "bitwise_left_shift bitwise_right_shift",
    lambda d: call(d.x, np.asarray(abs(d.partner()))),
    [I8],
)
case("logical_and logical_or logical_xor", binary, [B])
case(
    "pow",
    lambda d: call(d.x, np.asarray(abs(d.partner())) if d.dtype == I8 else d.operand()),
    NUMBERS,
)
case(
    "clip",
    lambda d: call(d.x, d.one([None, -1, np.full(d.shape, -2, d.dtype)]), d.one([None, 1])),
    NUMBERS,
)
case("where", lambda d: call(d.array(dtype=B), d.x, d.operand()))


# Indexing and manipulation.
def take(d):
    axis = d.axis()
    return call(d.x, d.indices(d.integer(0, 7), d.shape[axis]), axis=axis)


def take_along_axis(d):
    axis = d.axis()
    return call(d.x, d.indices(d.along(axis, d.integer(0, 4)), d.shape[axis]), axis=axis)


def concat(d):
    axis = d.axis()
    return call([d.x, d.array(d.along(axis, d.integer(0, 3)))], axis=d.one([axis, axis, None]))


def repeat(d):
    axis = d.axis()
    return call(d.x, d.one([d.integer(0, 3), d.rng.integers(0, 3, d.shape[axis])]), axis=axis)


def squeeze(d):
    axis = d.axis()
    return call(d.array(d.along(axis, 1)), axis)


case("take", take, ndim=1, length=1)
case("take_along_axis", take_along_axis, ndim=1, length=1)
case("concat", concat, ndim=1)
case("expand_dims", lambda d: call(d.x, axis=d.integer(-d.ndim - 1, d.ndim)))
case("flip", lambda d: call(d.x, axis=d.axes()))
case("moveaxis", lambda d: call(d.x, d.axis(), d.axis()), ndim=1)
case("permute_dims", lambda d: call(d.x, tuple(d.rng.permutation(d.ndim).tolist())))
case("repeat", repeat, ndim=1)
case("reshape", lambda d: call(d.x, d.one([(-1,), d.shape[::-1], (1, d.x.size)])))
case("roll", lambda d: call(d.x, d.integer(-7, 7), axis=d.one([None, d.axis(), (0, -1)])), ndim=1)
case("squeeze", squeeze, ndim=1)
case("stack", lambda d: call([d.x, d.array(), d.x], axis=d.integer(-d.ndim - 1, d.ndim)))
case("tile", lambda d: call(d.x, tuple(d.rng.integers(0, 4, d.integer(0, 3)).tolist())))
case("unstack", lambda d: call(d.x, axis=d.axis()), ndim=1)


# Searching, sets and sorting. The standard leaves open where NaN is sorted to.
def searchsorted(d):
    table = d.array((d.integer(0, 9),))
    order, side = np.argsort(table), d.one(["left", "right"])
    return d.one([call(table[order], d.x, side=side), call(table, d.x, side=side, sorter=order)])


def sorting(d):
    return call(np.round(d.x), axis=d.axis(), descending=d.flag())


case(
    "argmax argmin",
    lambda d: call(d.x, axis=d.one([None, d.axis()]), keepdims=d.flag()),
    NUMBERS,
    ndim=1,
    length=1,
)
case("count_nonzero all any", reduction)
case("nonzero", unary, ndim=1)
case("searchsorted", searchsorted, NUMBERS)
case("unique_all unique_counts unique_inverse unique_values", unary)
case("isin", lambda d: call(d.x, d.one([d.partner(), d.array((9,))]), invert=d.flag()), [I8])
case("argsort sort", sorting, NUMBERS, ndim=1, special=False)


# Statistics.
def scan(d):
    return call(d.x, axis=d.axis(), dtype=wider(d), include_initial=d.flag())


def diff(d):
    axis = d.axis()
    ends = {end: d.one([None, d.array(d.along(axis, 2))]) for end in ("prepend", "append")}
    return call(d.x, axis=axis, n=d.integer(0, 3), **ends)


case("cumulative_sum cumulative_prod", scan, NUMBERS, ndim=1)
case("diff", diff, NUMBERS, ndim=1)
case("max min", reduction, NUMBERS, length=1)
case("mean", reduction, FLOATS)
case("sum prod", lambda d: call(d.x, axis=d.axes(), dtype=wider(d), keepdims=d.flag()), NUMBERS)
case("std var", lambda d: call(d.x, axis=d.axes(), correction=d.one([0, 1, 0.5])), FLOATS)


# Linear algebra.
def matmul(d):
    stack = d.one([(), d.shape[:-2], (2, 1)])
    return call(d.x, d.array(d.one([d.shape[-1:], (*stack, d.shape[-1], d.integer(0, 3))])))


def tensordot(d):
    count, order = d.integer(0, d.ndim), d.rng.permutation(d.ndim).tolist()
    listed = (order[:count], list(range(1, count + 1)))
    by_number = call(d.x, d.array((*d.shape[d.ndim - count :], 2)), axes=count)
    by_lists = call(d.x, d.array((3, *(d.shape[i] for i in listed[0]))), axes=listed)
    return d.one([by_number, by_lists])


def vecdot(d):
    axis = d.integer(-d.ndim, -1)
    return call(d.x, d.array(d.shape[axis:]), axis=axis)


def cross(d):
    axis = d.integer(-d.ndim, -1)
    return call(d.array(d.along(axis, 3)), d.array(d.along(axis, 3)[axis:]), axis=axis)


def solve(d):
    a = d.matrices(square=True)
    return call(a, d.array(d.one([a.shape[-1:], (*a.shape[:-1], 2), (a.shape[-1], 1)])))


def matrix_norm(d):
    orders = ["fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf]
    return call(d.matrices(), ord=d.one(orders), keepdims=d.flag())


def vector_norm(d):
    orders = [0, 1, 2, 3, -1, 0.5, math.inf, -math.inf]
    return call(d.x, axis=d.axes(), ord=d.one(orders), keepdims=d.flag())


def linalg(names, arguments, dtypes=FLOATS, ndim=2, length=1):
    names = " ".join(f"linalg.{name}" for name in names.split())
    case(names, arguments, dtypes, ndim=ndim, length=length, special=False)


case("matmul linalg.matmul", matmul, NUMBERS, ndim=1, special=False)
case("tensordot linalg.tensordot", tensordot, NUMBERS, special=False)
case("vecdot linalg.vecdot", vecdot, NUMBERS, ndim=1, special=False)
case("matrix_transpose linalg.matrix_transpose", unary, ndim=2)
linalg("cholesky", lambda d: call(d.definite(), upper=d.flag()))
linalg("cross", cross, NUMBERS, ndim=1, length=0)
linalg("det inv slogdet", lambda d: call(d.matrices(square=True) * d.one([1, -1])), length=0)
linalg("diagonal", lambda d: call(d.x, offset=d.integer(-3, 3)), ALL, length=0)
linalg("eig eigh eigvals eigvalsh", lambda d: call(d.definite()))
linalg("matrix_norm", matrix_norm)
linalg("matrix_power", lambda d: call(d.matrices(square=True), d.integer(-2, 5)))
linalg("matrix_rank pinv", lambda d: call(d.matrices(), rtol=d.one([None, 1e-3, 0.9])))
linalg("outer", lambda d: call(d.x.ravel(), d.array((3,))), NUMBERS, ndim=0, length=0)
linalg("qr", lambda d: call(d.matrices(), mode=d.one(["reduced", "complete"])))
linalg("solve", solve)
linalg("svd", lambda d: call(d.matrices(), full_matrices=d.flag()))
linalg("svdvals", lambda d: call(d.matrices()))
linalg("trace", lambda d: call(d.x, offset=d.integer(-2, 2), dtype=wider(d)), NUMBERS, length=0)
linalg("vector_norm", vector_norm, ndim=0)

# Fourier transforms.
for _name in ["fft", "ifft", "fftn", "ifftn", "irfft", "irfftn", "hfft"]:
    case(f"fft.{_name}", lambda d: call(d.array((4, 6)).astype(complex)), FLOATS, special=False)
for _name in ["rfft", "rfftn", "ihfft", "fftshift", "ifftshift"]:
    case(f"fft.{_name}", unary, FLOATS, ndim=1, length=1, special=False)
case("fft.fftfreq fft.rfftfreq", lambda d: call(d.integer(1, 9)))
