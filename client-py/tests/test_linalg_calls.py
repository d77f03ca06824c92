"""How `linalg` calls are made and answered. Their accuracy is tested in tests/linalg."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from alchemist import Array, InputError, linalg
from harness import memory_used

X = np.random.default_rng(0).standard_normal((30, 4))


def test_factors_come_in_numpys_order_and_with_its_names(ac):
    A = ac.send(X)
    qr, svd = linalg.qr(A), linalg.svd(A)
    assert (qr._fields, svd._fields) == (np.linalg.qr(X)._fields, np.linalg.svd(X)._fields)
    assert_allclose(qr.Q @ qr.R, X, atol=1e-13)
    assert_allclose(linalg.qr(A, mode="r"), qr.R, atol=1e-13)
    U, s, Vt = map(np.asarray, svd)
    assert_allclose(U * s @ Vt, X, atol=1e-13)
    assert_allclose(linalg.svdvals(A), np.linalg.svdvals(X))


@pytest.mark.parametrize("seed", [0, np.int32(7), None])
def test_the_options_of_svd_reach_the_routine(pair, seed):
    U, s, Vt = linalg.svd(pair.send(X), k=np.int64(2), method="lanczos", tol=1e-12, seed=seed)
    assert (U.shape, Vt.shape) == ((30, 2), (2, 4))
    assert_allclose(s, np.linalg.svdvals(X)[:2])


def test_products_with_local_data_stay_on_the_server(ac):
    A = ac.send(X)
    products = [A.T @ A, A.T @ X, X.T @ A, X.T.tolist() @ A, np.matmul(X.T, A)]
    for product in [*products, np.matmul(A.T, X), linalg.matmul(X.T, X)]:
        assert isinstance(product, Array)
        assert_allclose(product, X.T @ X, atol=1e-13)
    assert float(ac.send(X[0]) @ X[1]) == pytest.approx(X[0] @ X[1])


def test_keys_follow_the_results_that_keep_the_rows(ac):
    keys = [f"row {i}" for i in range(30, 0, -1)]
    A = ac.send(pd.DataFrame(X).assign(key=keys), id="key")
    for result in (linalg.qr(A).Q, linalg.svd(A, k=2).U, A @ np.eye(4)):
        assert list(result.to_pandas().index) == keys
    assert linalg.qr(A).R.keys is None


def test_local_arguments_are_freed_after_the_call_even_if_it_fails(pair):
    idle = memory_used(pair)
    linalg.qr(X)
    with pytest.raises(InputError, match="30") as caught:
        linalg.matmul(X, X)
    assert memory_used(pair) == idle, caught


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 2.0}, "k of svd must be an integer"),
        ({"k": True}, "k of svd must be an integer"),
        ({"k": 2**64}, "k of svd must be an integer"),
        ({"k": 5}, "5"),
        ({"tol": "small"}, "tol of svd must be a real number"),
        ({"full_matrices": 1}, "full_matrices of svd must be True or False"),
        ({"method": "quick"}, "quick"),
    ],
)
def test_a_bad_option_is_refused(pair, options, message):
    with pytest.raises(InputError, match=message):
        linalg.svd(X, **options)


def test_a_call_with_no_array_uses_the_latest_context_still_open(server):
    with server.connect() as first:
        with server.connect():
            in_second = linalg.svdvals(X)
            from_first = linalg.svdvals(first.send(X))
        in_first = linalg.svdvals(X)
        assert float(in_first @ from_first) == pytest.approx((X**2).sum())
        with pytest.raises(InputError, match="closed"):
            in_second.to_numpy()


def test_mixing_contexts_is_an_error(server, pair):
    with server.connect() as other:
        A, B = pair.send(X), other.send(X)
        for mix in (lambda: A.T @ B, lambda: other.send(A), lambda: other.library("libA").qr(A)):
            with pytest.raises(InputError, match="different contexts"):
                mix()


def test_with_no_context_a_call_connects_and_replaces_a_lost_connection(start_server, start_python):
    first = start_server(1)
    child = start_python(
        """
        import os
        from alchemist import linalg
        for _ in range(2):
            os.environ["ALCHEMIST_SERVER"] = input()
            print(float(linalg.svdvals([[3], [4]])))
        """
    )
    print(first.connection_file, file=child.stdin, flush=True)
    assert float(child.stdout.readline()) == pytest.approx(5)
    with first.connect() as observer:
        assert len(observer.status()["contexts"]) == 2
    first.stop()
    print(start_server(1).connection_file, file=child.stdin, flush=True)
    assert float(child.stdout.readline()) == pytest.approx(5)
    assert child.wait(30) == 0


def test_the_package_needs_only_numpy(server, start_python):
    child = start_python(
        """
        import sys
        sys.modules.update(dict.fromkeys(["pandas", "pyarrow", "scipy", "pyspark", "sklearn"]))
        import alchemist
        ac = alchemist.connect(sys.argv[1])
        print(float(alchemist.linalg.svdvals(ac.send([[3], [None], [4]], nulls="drop"))))
        """,
        server.connection_file,
    )
    assert float(child.stdout.read()) == pytest.approx(5)
