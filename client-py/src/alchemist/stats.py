"""Statistics on the server. Columns are the variables, and rows the observations.

Arguments and contexts are as in `alchemist.linalg`. Results are float64, and keep their accuracy
when a mean dwarfs the spread. Absent rows do not count, and NaN propagates.
"""

from typing import NamedTuple

from numpy.typing import ArrayLike

from alchemist import _calls
from alchemist._handle.array import Array
from alchemist._public import publish

__all__ = ["Summary", "corrcoef", "cov", "summary"]


class Summary(NamedTuple):
    """What `summary` returns."""

    count: int  # type: ignore[assignment]  # It hides tuple's method.
    mean: Array
    variance: Array
    std: Array
    min: Array
    max: Array
    nonzeros: Array
    norm_l1: Array
    norm_l2: Array


def summary(A: ArrayLike) -> Summary:
    """Summarise each column.

    Parameters
    ----------
    A : (m, n) Array or array_like
        With other dimensions, the results have the shape of one row.

    Returns
    -------
    count : int
        The number of rows.
    mean, variance, std, min, max, nonzeros, norm_l1, norm_l2 : (n,) Array
        The variance divides by ``count - 1``, and is 0 for a single row, as in MLlib.

    Raises
    ------
    InputError
        If A has no rows.
    """
    return Summary(**_calls.bundled("stats", "summary", a=A))


def cov(A: ArrayLike, *, ddof: int = 1) -> Array:
    """Estimate the covariance of each pair of columns, as ``numpy.cov(A, rowvar=False)``.

    Parameters
    ----------
    A : (m, n) or (m,) Array or array_like
    ddof : int, default 1
        The divisor is ``m - ddof``.

    Returns
    -------
    (n, n) Array
        For a vector, its variance, with no dimensions.

    Raises
    ------
    InputError
        If A has no more than `ddof` rows.
    """
    result: Array = _calls.bundled("stats", "cov", a=A, ddof=ddof)["c"]
    return result


def corrcoef(A: ArrayLike) -> Array:
    """Correlate each pair of columns, as ``numpy.corrcoef(A, rowvar=False)``.

    Parameters
    ----------
    A : (m, n) or (m,) Array or array_like

    Returns
    -------
    (n, n) Array
        Pearson's coefficients, from -1 to 1. Those of a constant column are NaN.

    Raises
    ------
    InputError
        If A has fewer than two rows.
    """
    result: Array = _calls.bundled("stats", "corrcoef", a=A)["r"]
    return result


publish(__name__)
