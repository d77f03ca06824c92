"""Calls on tiny arrays run on one worker. Elsewhere, the shared server has that turned off."""

import signal

import numpy as np
import pytest

from alchemist import linalg, stats
from harness import Server
from raw_client import wait_until_empty
from service.kinds import table

X = np.random.default_rng(0).normal(size=(8, 5))


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder, plugins = tmp_path_factory.mktemp("tiny"), tmp_path_factory.getbasetemp()
    server = Server(folder, 2, "--state-dir", folder, "--library-dir", plugins)
    yield server
    server.stop()


@pytest.fixture
def ac(pair):
    with pair.connect() as context:
        yield context
    wait_until_empty(pair)


def test_the_other_workers_are_not_needed(pair, ac):
    A = ac.send(X)
    ac.library("linalg"), ac.library("stats")
    pair.kill(1, signal.SIGSTOP)
    try:
        (Q, R), gram, cov = linalg.qr(A), A.T @ A, stats.cov(A)
        results = [Q @ R, linalg.svdvals(R), linalg.inv(gram), cov]
    finally:
        pair.kill(1, signal.SIGCONT)
    expected = [X, np.linalg.svdvals(X), np.linalg.inv(X.T @ X), np.cov(X.T)]
    for result, values in zip(results, expected, strict=True):
        np.testing.assert_allclose(result.to_numpy(), values, atol=1e-13)


def test_their_results_serve_the_whole_group(ac):
    data, tall = table(4, list("wxyz")), np.tile(X[:, :3], (500, 1))
    Q, R = linalg.qr(ac.send(data, id="key"))
    q, r = Q.to_numpy(), R.to_numpy()
    np.testing.assert_allclose((ac.send(tall) @ R).to_numpy(), tall @ r, atol=1e-13)
    wide = Q @ ac.send(tall.T)
    assert list(wide.keys) == list("wxyz")
    np.testing.assert_allclose(wide.to_numpy(), q @ tall.T, atol=1e-13)

    column = ac.send(np.arange(200.0)[:, None])
    outer, square, saved = column @ column.T, R @ R, R.T @ R
    assert linalg.norm(outer) == pytest.approx(np.sum(np.arange(200.0) ** 2))
    saved.save("gram")
    ac.resize(1)
    np.testing.assert_allclose(square.to_numpy(), r @ r, atol=1e-13)
    np.testing.assert_allclose(ac.load("gram").to_numpy(), r.T @ r, atol=1e-13)


def test_a_plugin_that_has_not_agreed_to_it_gets_every_worker(ac, probe_file):
    probe, A = ac.register_library("probe", probe_file), ac.send(X)
    product = A.T @ A
    probe.stamp(product, layout=[1, 0, 0, 0, 0])
    *_, alone, together = ac.profile()
    assert [rank.agreements for rank in alone.ranks] == [0, 0]
    assert all(rank.agreements for rank in together.ranks)
