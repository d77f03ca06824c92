import itertools

import numpy as np
import pytest

from alchemist import InputError, linalg
from linalg.checks import check_product, check_qr, normal, send_at, send_pieces
from linalg.sweep import sweep

WORKERS = pytest.mark.parametrize("workers", [1, 3, 4])
FLAGS = list(itertools.product([False, True], repeat=2))


def sent(ac, a, transposed):
    """`a` on the server, stored as itself or as its transpose."""
    return ac.send(a.T).T if transposed else ac.send(a)


def test_ones_give_all_threes(ac):
    c = ac.send(np.ones((4, 3))) @ ac.send(np.ones((3, 4)))
    assert np.array_equal(c.to_numpy(), np.full((4, 4), 3.0))


@sweep(distributed={(670, 670): "SUMMA"}, workers=[2, 3], hardness=0)
def test_product(problem):
    a, b = problem.matrix(), normal(problem.n, problem.m + 1, dtype=problem.dtype)
    left, right = FLAGS[(problem.m + problem.n // 2) % 4]
    check_product(sent(problem.ac, a, left) @ sent(problem.ac, b, right), a, b)


@pytest.mark.parametrize("sizes", [(1, 1, 1), (2, 2, 2), (0, 3, 2), (3, 0, 2), (3, 2, 0)])
def test_tiny_and_empty_products_take_transposes(ac, sizes):
    a, b = normal(*sizes[:2]), normal(*sizes[1:])
    for left, right in FLAGS:
        check_product(sent(ac, a, left) @ sent(ac, b, right), a, b)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((7,), (7,)),
        ((5, 7), (7,)),
        ((7,), (7, 5)),
        ((0,), (0,)),
        ((1,), (1, 1)),
        ((0,), (0, 3)),
        ((3, 5000), (5000,)),
        ((3,), (3, 5000)),
    ],
)
def test_vectors_multiply_as_in_numpy(ac, left, right):
    a, b = normal(*left), normal(*right)
    for flags in FLAGS:
        check_product(sent(ac, a, flags[0]) @ sent(ac, b, flags[1]), a, b)


@pytest.mark.parametrize("types", [("f4", "f4"), ("f4", "f8"), ("f8", "f4")])
def test_only_two_float32_factors_give_float32(ac, types):
    a, b = normal(9, 4, dtype=types[0]), normal(4, 3, dtype=types[1])
    check_product(linalg.matmul(a, b), a, b)


def test_integers_and_bools_multiply_in_float64(ac):
    a, b = np.arange(6).reshape(2, 3), np.eye(3, dtype=bool)
    check_product(linalg.matmul(a, b), a.astype(float), b.astype(float))


@WORKERS
@pytest.mark.parametrize(
    ("sizes", "method"),
    [
        ((5000, 30, 7), "replication"),
        ((7, 5000, 9), "a reduction"),
        ((1025, 1027, 1026), "SUMMA in rows"),
        ((3, 5, 400_000), "SUMMA"),
    ],
)
def test_each_method_takes_transposes_and_propagates_nan(traced, workers, sizes, method):
    ac, methods = traced(workers)
    a, b = normal(*sizes[:2]), normal(*sizes[1:])
    for left, right in FLAGS:
        check_product(sent(ac, a, left) @ sent(ac, b, right), a, b)
    assert any(method in name for name in methods())
    a[1, 2], a[2, 0], b[2, :2] = np.nan, np.inf, 0
    c = linalg.matmul(a, b).to_numpy()
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(c, a @ b, atol=1e-10)


@pytest.mark.parametrize(("workers", "flags"), [(3, ()), (1, ("--threads=2",))])
def test_a_wide_factor_goes_in_slabs_to_shuffled_rows(traced, workers, flags):
    ac, methods = traced(workers, *flags)
    a, b = normal(41, 20_000), normal(20_000, 60)
    orders = [np.random.default_rng(0).permutation(len(x)) for x in (a, b)]
    left, right = (send_at(ac, x[order], order) for x, order in zip((a, b), orders, strict=True))
    check_product(left @ right, a, b)
    assert methods() == {"product by a reduction"}


@pytest.mark.parametrize(("edge", "workers"), [(0, 1), (-1, 2), (1, 2), (0, 3), (1, 3), (-1, 4)])
def test_summa_takes_sizes_around_a_multiple_of_its_slab(traced, workers, edge):
    _, methods = traced(workers)
    a, b = (
        normal(1092 + edge, 1056 + edge, dtype="f4"),
        normal(1056 + edge, 1104 - edge, dtype="f4"),
    )
    check_product(linalg.matmul(a, b), a, b)
    assert methods() == {"product by SUMMA in rows"}


@pytest.mark.parametrize(
    ("workers", "sizes"), [(2, (60, 300, 20_000)), (3, (61, 70, 20_001)), (4, (1030, 2201, 1031))]
)
def test_summa_takes_a_grid_where_that_moves_less(traced, workers, sizes):
    ac, methods = traced(workers)
    a, b = normal(*sizes[:2], dtype="f4"), normal(*sizes[1:], dtype="f4")
    check_product(sent(ac, a, True) @ sent(ac, b, True), a, b)
    assert methods() == {"product by SUMMA on a grid"}


def test_summa_finds_rows_wherever_they_lie(traced):
    ac, methods = traced(3)
    a, b = normal(1030, 1030), normal(1030, 1031)
    left, right = (
        send_pieces(ac, [(i, rows, None) for i, rows in enumerate(np.array_split(x, pieces))])
        for x, pieces in [(a, 6), (b, 100)]
    )
    check_product(left @ right, a, b)
    assert methods() == {"product by SUMMA in rows"}


def test_threads_share_the_rows_of_a_rank(start_server):
    a, b = normal(20_001, 40) @ np.triu(np.ones((40, 40))), normal(20_001, 3)
    with start_server(1, "--threads=3").connect() as ac:
        left = send_pieces(ac, [(0, rows, None) for rows in np.array_split(a, 7)])
        check_product(left.T @ left, a.T, a)
        check_product(left.T @ b, a.T, b)
        check_product(left @ b[:40], a, b[:40])
        check_qr(a, *linalg.qr(left))
        np.testing.assert_allclose(linalg.lstsq(left, b)[0], np.linalg.lstsq(a, b)[0], atol=1e-13)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_gram_matrix_is_exactly_symmetric(ac, dtype):
    a = normal(30_000, 37, dtype=dtype)
    sent_a = ac.send(a)
    gram = (sent_a.T @ sent_a).to_numpy()
    check_product(gram, a.T, a)
    assert np.array_equal(gram, gram.T)


def test_a_long_float32_sum_stays_accurate_and_keeps_infinity(ac):
    x = np.full(3_000_000, 0.1, np.float32)
    assert float(linalg.matmul(x, x)) == pytest.approx(len(x) * float(x[0]) ** 2, rel=1e-5)
    x[5] = np.inf
    assert float(linalg.matmul(x, x)) == np.inf


@WORKERS
def test_long_inner_product_takes_memory_of_the_order_of_the_inputs(traced, workers):
    ac, _ = traced(workers, "--memory=64M")
    a, b = normal(2, 1_000_000), normal(1_000_000, 2)
    for left, right in [(False, False), (True, False), (True, True)]:
        check_product(sent(ac, a, left) @ sent(ac, b, right), a, b)


def test_rows_that_lie_on_different_workers_are_paired(ac):
    a, b = normal(50, 3), normal(50, 4)
    left = send_pieces(ac, [(1, a[:7], None), (0, a[7:9], None), (1, a[9:], None)])
    check_product(left.T @ ac.send(b), a.T, b)


def test_rows_from_separate_spark_passes_are_not_paired(ac):
    a = normal(6, 6)
    first, second = (send_pieces(ac, [(0, a, None)], order=order) for order in "xy")
    with pytest.raises(InputError, match="line up"):
        first.T @ second
    check_product(first @ second, a, a)


def test_wrong_shapes_are_refused_with_their_sizes(ac):
    with pytest.raises(InputError, match=r"500 × 20 by 30 × 4.*\(20 and 30\)"):
        linalg.matmul(normal(500, 20), normal(30, 4))
    with pytest.raises(InputError, match="20 × 500 by a vector of 20"):
        ac.send(normal(500, 20)).T @ normal(20)
    for shape in [(), (2, 2, 2)]:
        with pytest.raises(InputError, match=f"{len(shape)} dimensions"):
            linalg.matmul(np.ones(shape), np.ones((2, 2)))


def test_a_freed_array_is_refused(ac):
    a = ac.send(np.eye(2))
    a.free()
    with pytest.raises(InputError, match="freed"):
        linalg.matmul(a, np.eye(2))
