"""Cumulative sums and products, which run at once, and differences."""

from numpy.typing import ArrayLike, DTypeLike

from alchemist._errors import InputError
from alchemist._handle.array import Array
from alchemist._lazy import checks, operands, steps
from alchemist.array import _eager
from alchemist.array._elementwise import isnan, where
from alchemist.array._joining import concat
from alchemist.array._views import along, broadcast_to


def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """The running sums along `axis`, with the keys of the rows. float32 is summed in float64."""
    return _standard(x, axis, dtype, include_initial, product=False)


def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """The running products along `axis`, with the keys of the rows."""
    return _standard(x, axis, dtype, include_initial, product=True)


def cumsum(x: ArrayLike, /, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """`cumulative_sum`, where no axis means the flattened array."""
    return _scan(operands.as_array(x), axis, dtype, product=False)


def cumprod(x: ArrayLike, /, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """`cumulative_prod`, where no axis means the flattened array."""
    return _scan(operands.as_array(x), axis, dtype, product=True)


def nancumsum(x: ArrayLike, /, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """`cumsum`, with NaN counted as 0."""
    return cumsum(_without_nan(x, 0), axis, dtype)


def nancumprod(x: ArrayLike, /, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """`cumprod`, with NaN counted as 1."""
    return cumprod(_without_nan(x, 1), axis, dtype)


def diff(
    x: ArrayLike,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Array:
    """The differences of neighbours along `axis`, taken `n` times. It is lazy but for the ends."""
    context = operands.context_of(x, prepend, append)
    x, n = operands.as_array(x, context), checks.integer(n, "n")
    if n < 0 or x.ndim == 0:
        raise InputError(f"diff needs n of 0 or more and an axis; n is {n} and the shape {x.shape}")
    axis = checks.axis(axis, x.ndim)
    if n and (prepend is not None or append is not None):
        parts = [operands.as_array(p, context) for p in (prepend, x, append) if p is not None]
        edge = _one_thick(x, axis)
        x = concat([part if part.ndim else broadcast_to(part, edge) for part in parts], axis)
    for _ in range(min(n, x.shape[axis])):
        later, earlier = along(x, axis, slice(1, None)), along(x, axis, slice(-1))
        x = later != earlier if x.dtype == checks.BOOL else later - earlier
    return x.copy()


def _standard(
    given: ArrayLike, axis: int | None, dtype: DTypeLike | None, initial: bool, *, product: bool
) -> Array:
    x = operands.as_array(given)
    if axis is None and x.ndim > 1:
        raise InputError(f"an array of {x.ndim} dimensions needs an axis to accumulate along")
    scanned = _scan(x, axis, dtype, product=product)
    if not initial:
        return scanned
    axis = checks.axis(axis or 0, scanned.ndim)
    start = steps.constant(x._recovery, int(product), scanned.dtype, _one_thick(scanned, axis))
    return concat([start, scanned], axis)


def _scan(x: Array, axis: int | None, dtype: DTypeLike | None, *, product: bool) -> Array:
    x = x.reshape(-1) if axis is None or x.ndim == 0 else x
    axis = checks.axis(axis or 0, x.ndim)
    wanted = checks.dtype(dtype, checks.INT64 if x.dtype == checks.BOOL else x.dtype)
    x = steps.cast(steps.cast(x, wanted), checks.INT64 if wanted == checks.BOOL else wanted)
    return steps.cast(_eager.run("scan", x, a=x, axis=axis, product=product), wanted)


def _without_nan(given: ArrayLike, filler: int) -> Array:
    x = operands.as_array(given)
    return where(isnan(x), filler, x) if x.dtype.kind == "f" else x


def _one_thick(x: Array, axis: int) -> tuple[int, ...]:
    return (*x.shape[:axis], 1, *x.shape[axis + 1 :])
