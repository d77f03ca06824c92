"""Operators, indexing, assignment and conversions behave as NumPy's, and fail on their own line."""

import itertools
import operator

import numpy as np
import pandas as pd
import pytest
from numpy.exceptions import AxisError
from numpy.testing import assert_allclose, assert_array_equal

import alchemist.array as xp
from alchemist import Array, InputError, linalg

X = np.arange(1.0, 13).reshape(4, 3)
CUBE = np.arange(120).reshape(4, 5, 6)
TYPES = ["float64", "float32", "int64", "bool"]
OPERATORS = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift lt le eq ne gt ge"
WIDER = {"float16": "float32", "int8": "int64", "uint8": "int64", "int16": "int64"}


def test_operators_promote_as_numpy_does(pair):
    arrays = [np.array([1, 2, 3]).astype(name) for name in TYPES]
    locals_ = [2, 0.5, True, np.float64(2), np.float32(2), np.int16(2), [1, 2, 1]]
    others = [*((x, pair.send(x)) for x in arrays), *((x, x) for x in locals_)]
    cases = []
    for name, x, (y, Y) in itertools.product(OPERATORS.split(), arrays, others):
        apply, A = getattr(operator, name), others[TYPES.index(x.dtype.name)][1]
        # Sending is slow, and one direction shows the reflected operator.
        for theirs, ours in [((y, x), (Y, A)), ((x, y), (A, Y))][: 1 if y is locals_[-1] else 2]:
            try:
                expected = apply(*theirs)
            except TypeError:
                with pytest.raises(TypeError, match="does not take"):
                    apply(*ours)
            else:
                cases.append((apply(*ours), expected, (name, *theirs)))
    assert all(found.dtype == WIDER.get(x.dtype.name, x.dtype) for found, x, _ in cases)
    for dtype in TYPES:
        chosen = [case for case in cases if case[0].dtype == dtype]
        stacked = xp.stack([found for found, _, _ in chosen]).to_numpy()
        for row, (_, expected, what) in zip(stacked, chosen, strict=True):
            assert_allclose(row, expected, rtol=3e-7 if dtype == "float32" else 1e-15, err_msg=what)


def test_integers_beyond_int64_compare_but_do_not_add(pair):
    A = pair.send([2**63 - 1, -(2**63)])
    assert ((A < 2**63).tolist(), (A == -(2**70)).tolist()) == ([True] * 2, [False] * 2)
    assert (A / 2**70).tolist() == [2.0**-7, -(2.0**-7)]
    with pytest.raises(OverflowError, match="does not fit in int64"):
        A + 2**63


def random_key(rng, shape):
    key = []
    for length in shape[: rng.integers(len(shape) + 1)]:
        ends = [None if rng.random() < 0.4 else int(rng.integers(-7, 8)) for _ in range(2)]
        if length and rng.random() < 0.25:
            key.append(int(rng.integers(-length, length)))
        else:
            key.append(slice(*ends, int(rng.choice([1, 1, 2, -1, -3, 2**62]))))
        if rng.random() < 0.15:
            key.append(None)
    return (*key, ...)


def test_views_of_views_and_assignments_follow_numpy(pair):
    rng, A = np.random.default_rng(0), pair.send(CUBE)
    cases = []
    for _ in range(60):
        key = random_key(rng, CUBE.shape)
        again = random_key(rng, CUBE[key].T.shape)
        B, b = A.copy(), CUBE.copy()
        B[key] -= 2 * A[key]
        b[key] -= 2 * CUBE[key]
        cases += [(A[key].T[again], CUBE[key].T[again]), (B, b)]
    xp.execute(*(found for found, _ in cases))
    for found, expected in cases:
        assert_array_equal(found, expected, strict=True)


def test_assignment_rebinds_that_handle_and_no_other(pair):
    A = alias = pair.send(X)
    row, copy, pending = A[0], A.copy(), A + 0
    x = X.copy()
    for each in (A, x):
        each[each > 9] = 0
        each[:, 0] += 1
        each[X[:, 0] == 4] = [7, 8, 9]
        each[2:] = np.array([[[1, 2, 3]]])
        each[[0, 3], [1, 1]] = [-1, -2]
        each[each == 2] *= 10
        each **= 2
    assert alias is A
    assert_array_equal(A, x, strict=True)
    for found, expected in (row, X[0]), (copy, X), (pending, X):
        assert_array_equal(found, expected)
    row[0] = 5
    assert (row.item(0), copy.item(0, 0)) == (5, 1)


def test_assignment_keeps_the_type(pair):
    whole, single = pair.send([1, 2, 3]), pair.send(np.ones(3, "f4"))
    whole[0] = 7.9
    whole[whole == 2] = pair.send(-2.5)
    single += X[0]
    assert_array_equal(whole, np.array([7, -2, 3]), strict=True)
    assert_array_equal(single, np.array([2, 3, 4], "f4"), strict=True)


def test_an_assignment_that_would_be_lost_is_refused(pair):
    A = pair.send(X)
    with pytest.raises(InputError, match=r"A\[i, j\]"):
        A[0][1] = 5
    with pytest.raises(InputError, match="would be lost"):
        A.T[0] += 1
    A.__setitem__(0, 0)
    assert float(A.sum()) == X[1:].sum()


def test_local_operands_are_read_on_their_line(pair):
    x, numbers = X.copy(), [1, 2, 3]
    total = pair.send(X) + x + numbers
    x[:], numbers[0] = 0, 0
    assert_array_equal(total, 2 * X + X[0])


MISTAKES = [
    (lambda A: A.sum(axis=2), AxisError, "axis 2 .* dimension 2"),
    (lambda A: A.max(axis=(0, -2)), ValueError, "repeated"),
    (lambda A: A.mean(axis=0.0), TypeError, "integer"),
    (lambda A: A.argmin(axis=(0, 1)), TypeError, "integer"),
    (lambda A: A[4], IndexError, "index 4 .* axis 0 with size 4"),
    (lambda A: A[0, 0, 0], IndexError, "too many"),
    (lambda A: A[..., ...], IndexError, "one ellipsis"),
    (lambda A: A[1.0], IndexError, "not a float"),
    (lambda A: A["a"], IndexError, "not a str"),
    (lambda A: A[[0, 4]], IndexError, "4"),
    (lambda A: A[np.ones(3, bool)], IndexError, "3"),
    (lambda A: A[::0], ValueError, "zero"),
    (lambda A: A[:1.5], TypeError, "slice"),
    (lambda A: A + A.T, ValueError, r"\(4, 3\) and \(3, 4\)"),
    (lambda A: np.ones(4) > A, ValueError, r"\(4,\) and \(4, 3\)"),
    (lambda A: A[:0].min(axis=0), ValueError, "no min of no values"),
    (lambda A: A.reshape(5, -1), ValueError, "12 elements"),
    (lambda A: A.transpose(0), ValueError, "each axis"),
    (lambda A: A.squeeze(0), ValueError, "not 1"),
    (lambda A: A.astype("int32"), TypeError, "no int32"),
    (lambda A: A * 1j, TypeError, "real number"),
    (lambda A: ~A, TypeError, "invert does not take float64"),
    (lambda A: A.astype(int) ** -1, ValueError, "negative power"),
    (lambda A: operator.iadd(A.astype(int), 1.5), TypeError, "float64 in an array of int64"),
    (lambda A: operator.iadd(A[0], A), ValueError, r"shape \(4, 3\) in an array of shape \(3,\)"),
    (lambda A: operator.setitem(A, 0, [1, 2]), ValueError, r"\(2,\) to \(3,\)"),
    (lambda A: operator.setitem(A.astype(int), 0, np.nan), ValueError, "nan"),
    (lambda A: bool(A > 1), ValueError, "ambiguous"),
    (lambda A: range(A[0, 0]), TypeError, "int64"),
    (lambda A: xp.zeros((2, -1)), ValueError, "negative"),
    (lambda A: xp.zeros((2**40, 1)) + xp.zeros(2**40), ValueError, "too large"),
    (lambda A: xp.arange(0, 1, 0), ValueError, "zero"),
    (lambda A: xp.zeros(3, device="cpu"), TypeError, "Context"),
    (lambda A: xp.execute([A]), TypeError, r"execute\(a, b\)"),
    (lambda A: linalg.qr([A[0], A[1]]), ValueError, "asarray"),
]


def test_a_mistake_raises_on_its_line_what_numpy_code_catches(pair):
    A = pair.send(X)
    for mistake, error, message in MISTAKES:
        with pytest.raises(error, match=message) as caught:
            mistake(A)
        assert isinstance(caught.value, InputError), message
    assert_array_equal(A, X)


def test_arrays_that_are_freed_or_of_another_context_are_refused_at_once(server, pair):
    A, freed = pair.send(X), pair.send(X) + 1
    freed.free()
    with server.connect(workers=1) as other:
        B = other.send(X)
        uses = [operator.add, lambda x, y: x[y > 0], lambda x, y: operator.setitem(x, ..., y)]
        for use in [*uses, xp.execute, lambda x, y: xp.where(x, 0, y)]:
            with pytest.raises(InputError, match="different contexts"):
                use(A, B)
            with pytest.raises(InputError, match="freed"):
                use(A, freed)
        assert xp.zeros(1).device == other != A.device == xp.zeros(1, device=pair).device
        assert (A + np.ones(3)).device == xp.asarray([A[0], X[0]]).device == pair
    with pytest.raises(InputError, match="closed"):
        B + 1


def test_one_value_is_a_python_number(pair):
    A = pair.send(X)
    count = (A > 3).sum()
    assert (int(count), float(count), complex(count), count.item()) == (9, 9.0, 9 + 0j, 9)
    assert (f"{A.mean():.2f}", round(A.mean() / 3, 1)) == ("6.50", 2.2)
    assert list(range(12))[count] == 9
    assert A.ravel()[:count].shape == (9,)
    assert (A.tolist(), A.size, A.nbytes) == (X.tolist(), 12, 96)
    assert (5 in A, 0 in A, A == None) == (True, False, False)  # noqa: E711
    assert_array_equal(np.from_dlpack(A + 1, device="cpu"), X + 1)
    with pytest.raises(BufferError):
        np.from_dlpack(A)


def test_iteration_gives_rows_unless_there_are_very_many(pair):
    first, *others = pair.send(X)
    assert_array_equal(first + sum(others), X.sum(axis=0))
    with pytest.raises(InputError, match="to_numpy"):
        max(xp.arange(10**9))


def test_other_libraries_leave_the_work_to_the_server(pair):
    A = pair.send(X)
    for found in X + A, pd.DataFrame(X) + A, np.float32(2) * A:
        assert isinstance(found, Array)
        assert_array_equal(found, 2 * X)
