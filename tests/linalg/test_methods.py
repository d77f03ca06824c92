"""Each method of factorisation is reached where it should be, and is right there."""

import numpy as np
import pytest

from alchemist import OutOfMemoryError, linalg
from linalg.checks import check_qr, check_svd, check_values, conditioned, normal, with_values
from linalg.sweep import SMALL_MEMORY

WORKERS = pytest.mark.parametrize("workers", [1, 2, 3, 4])


@WORKERS
@pytest.mark.parametrize(
    ("shape", "condition", "method"),
    [
        ((20_000, 30), 1, "CholeskyQR2"),
        ((20_000, 30), 1e5, "CholeskyQR2"),
        ((20_000, 30), 1e14, "TSQR"),
        ((3000, 140), 1e14, "TSQR"),
        ((257, 300), 1e14, "LAPACK"),
        ((2, 200_000), 10, "LAPACK"),
    ],
)
def test_qr_picks_its_method_by_shape_and_condition(traced, workers, shape, condition, method):
    _, methods = traced(workers)
    a = conditioned(*shape, condition)
    check_qr(a, *linalg.qr(a))
    assert methods() == {f"QR by {method}"}


@WORKERS
@pytest.mark.parametrize(
    ("shape", "k", "expected"),
    [
        ((3000, 40), None, {"QR by CholeskyQR2", "SVD by LAPACK"}),
        ((40, 3000), 3, {"QR by CholeskyQR2", "SVD by LAPACK"}),
        ((150, 100), None, {"SVD by LAPACK"}),
        ((900, 400), 5, {"SVD by Lanczos", "SVD by LAPACK"}),
    ],
)
def test_svd_picks_its_method_by_shape(traced, workers, shape, k, expected):
    _, methods = traced(workers)
    a = conditioned(*shape, 1e3)
    check_svd(a, *linalg.svd(a, k=k), k=k)
    assert methods() == expected


@pytest.mark.parametrize("workers", [1, 2])
def test_svd_turns_to_a_direct_method_when_lanczos_is_slow(traced, workers):
    _, methods = traced(workers)
    a = with_values(700, 500, 1 - np.linspace(0, 1, 500) ** 4)
    check_svd(a, *linalg.svd(a, k=2), k=2)
    assert methods() == {"SVD by Lanczos", "SVD by LAPACK"}


@pytest.mark.parametrize("workers", [1, 3])
def test_values_are_distributed_or_refused_where_one_worker_cannot_hold_them(traced, workers):
    ac, methods = traced(workers, SMALL_MEMORY)
    a = normal(*{1: (700, 680), 3: (800, 790)}[workers])
    sent = ac.send(a)
    if workers == 1:
        with pytest.raises(OutOfMemoryError, match="svdvals needs"):
            linalg.svdvals(sent)
        np.testing.assert_array_equal(sent, a)
    else:
        check_values(a, linalg.svdvals(sent))
        assert methods() == {"SVD by ScaLAPACK"}
