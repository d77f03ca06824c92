"""Element-wise functions, under the standard's names and NumPy's. All are lazy, and broadcast."""

import builtins
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from alchemist._errors import InputError
from alchemist._handle.array import Array
from alchemist._lazy import checks, operands, steps
from alchemist._lazy.checks import BOOL, FLOAT64, INT64
from alchemist._lazy.ufuncs import apply
from alchemist.array._views import broadcast_to


def _unary(name: str, home: str = "numpy") -> Callable[..., Array]:
    def unary(x: object, /, *, out: Array | None = None) -> Array:
        return _written(name, apply(name, x), out)

    unary.__name__ = unary.__qualname__ = name
    unary.__doc__ = f"Apply `{home}.{name}` to each element."
    return unary


def _binary(name: str) -> Callable[..., Array]:
    def binary(x1: object, x2: object, /, *, out: Array | None = None) -> Array:
        return _written(name, apply(name, x1, x2), out)

    binary.__name__ = binary.__qualname__ = name
    binary.__doc__ = f"Apply `numpy.{name}` to each pair of elements."
    return binary


def _written(name: str, result: Array, out: Array | None) -> Array:
    if out is None:
        return result
    operands.check_outputs(name, [out])
    written: Array = out._overwrite(broadcast_to(result, out.shape), "same_kind")
    return written


abs = absolute = _unary("absolute")
negative = _unary("negative")
positive = _unary("positive")
sign = _unary("sign")
signbit = _unary("signbit")
fabs = _unary("fabs")
conj = conjugate = _unary("conjugate")
reciprocal = _unary("reciprocal")
square = _unary("square")
sqrt = _unary("sqrt")
cbrt = _unary("cbrt")
floor = _unary("floor")
ceil = _unary("ceil")
trunc = _unary("trunc")
rint = _unary("rint")
exp = _unary("exp")
exp2 = _unary("exp2")
expm1 = _unary("expm1")
log = _unary("log")
log2 = _unary("log2")
log10 = _unary("log10")
log1p = _unary("log1p")
sin = _unary("sin")
cos = _unary("cos")
tan = _unary("tan")
asin = arcsin = _unary("arcsin")
acos = arccos = _unary("arccos")
atan = arctan = _unary("arctan")
sinh = _unary("sinh")
cosh = _unary("cosh")
tanh = _unary("tanh")
asinh = arcsinh = _unary("arcsinh")
acosh = arccosh = _unary("arccosh")
atanh = arctanh = _unary("arctanh")
radians = deg2rad = _unary("deg2rad")
degrees = rad2deg = _unary("rad2deg")
isfinite = _unary("isfinite")
isinf = _unary("isinf")
isnan = _unary("isnan")
logical_not = _unary("logical_not")
bitwise_invert = bitwise_not = invert = _unary("invert")
erf = _unary("erf", "scipy.special")
erfc = _unary("erfc", "scipy.special")

add = _binary("add")
subtract = _binary("subtract")
multiply = _binary("multiply")
true_divide = divide = _binary("divide")
floor_divide = _binary("floor_divide")
mod = remainder = _binary("remainder")
fmod = _binary("fmod")
pow = power = _binary("power")
maximum = _binary("maximum")
minimum = _binary("minimum")
fmax = _binary("fmax")
fmin = _binary("fmin")
copysign = _binary("copysign")
nextafter = _binary("nextafter")
hypot = _binary("hypot")
heaviside = _binary("heaviside")
atan2 = arctan2 = _binary("arctan2")
logaddexp = _binary("logaddexp")
logaddexp2 = _binary("logaddexp2")
gcd = _binary("gcd")
lcm = _binary("lcm")
equal = _binary("equal")
not_equal = _binary("not_equal")
less = _binary("less")
less_equal = _binary("less_equal")
greater = _binary("greater")
greater_equal = _binary("greater_equal")
logical_and = _binary("logical_and")
logical_or = _binary("logical_or")
logical_xor = _binary("logical_xor")
bitwise_and = _binary("bitwise_and")
bitwise_or = _binary("bitwise_or")
bitwise_xor = _binary("bitwise_xor")
bitwise_left_shift = left_shift = _binary("left_shift")
bitwise_right_shift = right_shift = _binary("right_shift")


def ndtr(x: object, /) -> Array:
    """The standard normal distribution function, as `scipy.special.ndtr`."""
    return 0.5 * erfc(operands.floating(x) * -math.sqrt(0.5))


def expit(x: object, /) -> Array:
    """The logistic function, as `scipy.special.expit`."""
    return 1 / (1 + exp(-operands.floating(x)))


def divmod(x1: object, x2: object, /) -> tuple[Array, Array]:
    """Return `floor_divide` and `remainder`."""
    x1, x2 = operands.promoted(x1, x2)
    return floor_divide(x1, x2), remainder(x1, x2)


def float_power(x1: object, x2: object, /) -> Array:
    """Raise to a power in float64."""
    return power(*(steps.cast(x, FLOAT64) for x in operands.as_arrays(x1, x2)))


def real(x: object, /) -> Array:
    """Return the values, since none is complex."""
    return operands.as_array(x).copy()


def imag(x: object, /) -> Array:
    """Return zeros, since no value is complex."""
    x = operands.as_array(x)
    return steps.constant(x._recovery, 0, x.dtype, x.shape)


def where(condition: object, x1: object = None, x2: object = None, /) -> Any:
    """Choose from `x1` where `condition` holds, and else from `x2`. With neither, `nonzero`."""
    if x1 is None and x2 is None:
        return operands.as_array(condition).nonzero()
    if x1 is None or x2 is None:
        raise InputError("where needs both x1 and x2, or neither")
    context = operands.context_of(condition, x1, x2)
    mask = steps.cast(operands.as_array(condition, context), BOOL)
    x1, x2 = operands.promoted(x1, x2, context=context)
    shape = checks.broadcast(mask.shape, x1.shape, x2.shape)
    return steps.step(context, "where", (mask, x1, x2), shape, x1.dtype)


def clip(x: object, /, min: Any = None, max: Any = None) -> Array:
    """Limit the values to a range. None leaves that side open, and NaN propagates."""
    result = operands.as_array(x, operands.context_of(x, min, max))
    if result.dtype == INT64:
        min = None if type(min) is int and min < -(2**63) else min
        max = None if type(max) is int and max >= 2**63 else max
    result = result.copy() if min is None else maximum(result, min)
    return result if max is None else minimum(result, max)


def round(x: object, /, decimals: int = 0) -> Array:
    """Round to that many decimals, and halves to even."""
    x, decimals = operands.as_array(x), checks.integer(decimals, "decimals")
    if x.dtype.kind != "f" and decimals >= 0:
        return x.copy()
    if decimals == 0:
        return rint(x)
    scale = float(f"1e{builtins.abs(decimals)}")
    rounded = rint(x * scale) / scale if decimals > 0 else rint(x / scale) * scale
    return steps.cast(rounded, x.dtype)


around = round


def nan_to_num(
    x: object, /, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Array:
    """Replace NaN and the infinities, these by default with the largest finite values."""
    x = operands.as_array(x)
    if x.dtype.kind != "f":
        return x.copy()
    largest = float(np.finfo(x.dtype).max)
    result: Array = where(isnan(x), nan, x)
    result = where(isposinf(x), largest if posinf is None else posinf, result)
    return steps.cast(where(isneginf(x), -largest if neginf is None else neginf, result), x.dtype)


def isposinf(x: object, /) -> Array:
    """Tell which elements are positive infinity."""
    return equal(x, math.inf)


def isneginf(x: object, /) -> Array:
    """Tell which elements are negative infinity."""
    return equal(x, -math.inf)


def isclose(
    a: object, b: object, /, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Array:
    """Tell where ``abs(a - b) <= atol + rtol * abs(b)``. Equal infinities are close."""
    a, b = map(operands.floating, operands.promoted(a, b))
    close = ((absolute(a - b) <= atol + rtol * absolute(b)) & isfinite(b)) | (a == b)
    return close | (isnan(a) & isnan(b)) if equal_nan else close


def allclose(
    a: object, b: object, /, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Compute whether `isclose` holds everywhere."""
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


def array_equal(a1: object, a2: object, /, equal_nan: bool = False) -> bool:
    """Compute whether the shapes and all the elements are equal."""
    a1, a2 = operands.as_arrays(a1, a2)
    if a1.shape != a2.shape:
        return False
    return bool(((a1 == a2) | (isnan(a1) & isnan(a2)) if equal_nan else a1 == a2).all())
