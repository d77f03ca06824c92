"""`alchemist.stats`, with NumPy's convention that rows are the variables. These run at once."""

from alchemist import stats
from alchemist._errors import InputError
from alchemist._handle.array import Array
from alchemist._lazy import operands
from alchemist.array._joining import concat
from alchemist.array._views import atleast_2d, squeeze


def cov(
    m: object, /, y: object = None, rowvar: bool = True, bias: bool = False, ddof: int | None = None
) -> Array:
    """Compute the covariance matrix of the variables of `m` and `y`, as `numpy.cov` does."""
    return squeeze(stats.cov(_samples(m, y, rowvar), ddof=int(not bias) if ddof is None else ddof))


def corrcoef(x: object, /, y: object = None, rowvar: bool = True) -> Array:
    """Compute Pearson's correlations of the variables of `x` and `y`, as `numpy.corrcoef` does."""
    return squeeze(stats.corrcoef(_samples(x, y, rowvar)))


def _samples(x: object, y: object, rowvar: bool) -> Array:
    """With a column for each variable."""
    parts = []
    for part in operands.as_arrays(x) if y is None else operands.as_arrays(x, y):
        if part.ndim > 2:
            raise InputError(f"variables form a vector or a matrix, but the shape is {part.shape}")
        parts.append(atleast_2d(part).T if rowvar or part.ndim < 2 else part)
    return parts[0] if y is None else concat(parts, axis=1)
