"""NumPy's functions on the server, after the Python array API standard.

Element-wise steps, views and reductions are checked at once, and computed when their values are
needed, fused into as few passes as will do. With no context open, the first call connects.

Examples
--------
>>> import alchemist.array as xp
>>> x = xp.arange(1_000_000)
>>> int(xp.sum(x % 3 == 0))
333334
"""

# ruff: noqa: F401
# mypy: implicit-reexport

from math import e, inf, nan, pi

from numpy import bool, errstate, float32, float64, int64

from alchemist._handle.array import Array as ndarray
from alchemist._handle.methods import API_VERSIONS as _API_VERSIONS
from alchemist._public import publish as _publish
from alchemist.array import linalg, random
from alchemist.array._covariance import corrcoef, cov
from alchemist.array._creation import (
    arange,
    array,
    asarray,
    copy,
    empty,
    empty_like,
    eye,
    from_dlpack,
    full,
    full_like,
    identity,
    linspace,
    logspace,
    meshgrid,
    ones,
    ones_like,
    tril,
    triu,
    zeros,
    zeros_like,
)
from alchemist.array._diagonals import diag, diagonal, trace
from alchemist.array._elementwise import (
    abs,
    absolute,
    acos,
    acosh,
    add,
    allclose,
    arccos,
    arccosh,
    arcsin,
    arcsinh,
    arctan,
    arctan2,
    arctanh,
    around,
    array_equal,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    bitwise_and,
    bitwise_invert,
    bitwise_left_shift,
    bitwise_not,
    bitwise_or,
    bitwise_right_shift,
    bitwise_xor,
    cbrt,
    ceil,
    clip,
    conj,
    conjugate,
    copysign,
    cos,
    cosh,
    deg2rad,
    degrees,
    divide,
    divmod,
    equal,
    erf,
    erfc,
    exp,
    exp2,
    expit,
    expm1,
    fabs,
    float_power,
    floor,
    floor_divide,
    fmax,
    fmin,
    fmod,
    gcd,
    greater,
    greater_equal,
    heaviside,
    hypot,
    imag,
    invert,
    isclose,
    isfinite,
    isinf,
    isnan,
    isneginf,
    isposinf,
    lcm,
    left_shift,
    less,
    less_equal,
    log,
    log1p,
    log2,
    log10,
    logaddexp,
    logaddexp2,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    maximum,
    minimum,
    mod,
    multiply,
    nan_to_num,
    ndtr,
    negative,
    nextafter,
    not_equal,
    positive,
    pow,
    power,
    rad2deg,
    radians,
    real,
    reciprocal,
    remainder,
    right_shift,
    rint,
    round,
    sign,
    signbit,
    sin,
    sinh,
    sqrt,
    square,
    subtract,
    tan,
    tanh,
    true_divide,
    trunc,
    where,
)
from alchemist.array._execution import execute
from alchemist.array._indexing import (
    argwhere,
    compress,
    flatnonzero,
    nonzero,
    take,
    take_along_axis,
)
from alchemist.array._joining import (
    append,
    column_stack,
    concat,
    concatenate,
    hstack,
    pad,
    repeat,
    roll,
    stack,
    tile,
    vstack,
)
from alchemist.array._products import dot, inner, matmul, outer, tensordot, vecdot
from alchemist.array._quantiles import (
    median,
    nanmedian,
    nanpercentile,
    nanquantile,
    percentile,
    quantile,
)
from alchemist.array._reductions import (
    all,
    amax,
    amin,
    any,
    argmax,
    argmin,
    average,
    count_nonzero,
    max,
    mean,
    min,
    nanargmax,
    nanargmin,
    nanmax,
    nanmean,
    nanmin,
    nanprod,
    nanstd,
    nansum,
    nanvar,
    prod,
    ptp,
    std,
    sum,
    var,
)
from alchemist.array._scans import (
    cumprod,
    cumsum,
    cumulative_prod,
    cumulative_sum,
    diff,
    nancumprod,
    nancumsum,
)
from alchemist.array._sets import (
    UniqueAllResult,
    UniqueCountsResult,
    UniqueInverseResult,
    bincount,
    unique,
    unique_all,
    unique_counts,
    unique_inverse,
    unique_values,
)
from alchemist.array._sorting import argsort, isin, searchsorted, sort
from alchemist.array._types import (
    FloatInfo,
    __array_namespace_info__,
    astype,
    can_cast,
    finfo,
    iinfo,
    iscomplexobj,
    isdtype,
    isrealobj,
    ndim,
    result_type,
    shape,
    size,
)
from alchemist.array._views import (
    array_split,
    atleast_1d,
    atleast_2d,
    broadcast_arrays,
    broadcast_shapes,
    broadcast_to,
    expand_dims,
    flip,
    fliplr,
    flipud,
    matrix_transpose,
    moveaxis,
    permute_dims,
    ravel,
    reshape,
    split,
    squeeze,
    swapaxes,
    transpose,
    unstack,
)

__array_api_version__ = _API_VERSIONS[-1]
newaxis = None
bool_ = bool

__all__ = sorted(_name for _name in globals() if not _name.startswith("_"))


def __getattr__(name: str) -> object:
    raise AttributeError(
        f"alchemist.array has no {name!r}. Its types are float64, float32, int64 and bool; for a "
        "function that only NumPy has, fetch the values with to_numpy()"
    )


_publish(__name__)
