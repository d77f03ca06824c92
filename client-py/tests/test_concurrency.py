"""Threads, forks and Ctrl-C."""

import _thread
import contextlib
import gc
import itertools
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import alchemist.array as xp
from alchemist import InputError, linalg
from harness import holdings, memory_used, wait_until


def arrays_of(context):
    [own] = [c for c in context.status()["contexts"] if c["id"] == context._session.id]
    return own["arrays"]


def press_ctrl_c():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@contextlib.contextmanager
def interrupted_once(condition, interrupt=press_ctrl_c):
    """Expects its block to end by a Ctrl-C, which comes once `condition()` holds."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with ThreadPoolExecutor(1) as pool, pytest.raises(KeyboardInterrupt):
            pool.submit(lambda: wait_until(condition, 60) and interrupt())
            yield
    finally:
        signal.signal(signal.SIGINT, previous)


def test_threads_share_a_context(ac):
    idle = memory_used(ac)

    def work(seed):
        x = np.random.default_rng(seed).standard_normal((20 + seed, 3))
        A = ac.send(x)
        assert_allclose((A.T @ A).to_numpy(), x.T @ x, atol=1e-12)
        assert_array_equal(A.to_numpy(), x)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(40)))
    assert memory_used(ac) == idle


def test_fetches_go_on_during_a_call_and_closing_cancels_it(server, pair, probe, tmp_path):
    A = pair.send(np.eye(5))
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(probe.linger, tmp_path / "begun")
        try:
            wait_until((tmp_path / "begun").exists)
            assert_array_equal(A, np.eye(5))
        finally:
            pair.close()
        with pytest.raises(InputError, match="context is closed"):
            call.result()
    with server.connect():
        assert float(linalg.svdvals([[2]])) == 2


@pytest.mark.parametrize("interrupt", [press_ctrl_c, _thread.interrupt_main])
def test_ctrl_c_cancels_a_call_and_leaks_nothing(pair, probe, tmp_path, interrupt):
    kept = pair.send(np.eye(3))
    before = holdings(pair)
    with interrupted_once((tmp_path / "begun").exists, interrupt):
        probe.linger(tmp_path / "begun", np.ones((200, 200)))
    assert probe.build() == 1
    wait_until(lambda: holdings(pair) == before)
    assert_array_equal(kept, np.eye(3))


def test_ctrl_c_cancels_a_send_and_leaks_nothing(ac):
    before, idle = holdings(ac), memory_used(ac)
    with interrupted_once(lambda: memory_used(ac) > idle):
        ac.send(np.broadcast_to(1.0, (10**6, 1000)))
    wait_until(lambda: holdings(ac) == before)
    assert_array_equal(ac.send(np.eye(3)), np.eye(3))


def test_ctrl_c_cancels_an_evaluation_and_leaves_its_graph_usable(pair):
    A = np.sin(xp.arange(10**14) + pair.send(1.0))
    before = holdings(pair)
    with interrupted_once(lambda: "array" in pair._recovery.libraries.latest):
        A.sum().execute()
    assert_allclose(A[:3], np.sin([1, 2, 3]))
    wait_until(lambda: holdings(pair) == before)


def test_ctrl_c_at_any_moment_leaves_the_context_sound(server, pair, start_python):
    idle = memory_used(pair)
    child = start_python(
        """
        import signal, sys, numpy as np, alchemist
        ac = alchemist.connect(sys.argv[1], workers=2)
        rng = np.random.default_rng(0)
        small, large = rng.random((6, 3)), rng.random((100_000, 3))
        signal.signal(signal.SIGALRM, signal.default_int_handler)

        def work(x):
            A = ac.send(x)
            assert np.allclose((A.T @ A).to_numpy(), x.T @ x) and (A.to_numpy() == x).all()
            assert np.array_equal(A[1:4] + 1, x[1:4] + 1)

        for turn in range(200):
            try:
                signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-4, 2e-2), 1)
                while True:
                    work(large if turn % 2 else small)
            except KeyboardInterrupt:
                signal.setitimer(signal.ITIMER_REAL, 0)
        work(large)
        print("sound")
        input()
        """,
        server.connection_file,
    )
    assert child.stdout.readline() == "sound\n"
    wait_until(lambda: memory_used(pair) == idle)
    assert [context["arrays"] for context in pair.status()["contexts"]] == [[], []]
    child.communicate("\n", timeout=30)


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


def interrupt_at(step):
    """A profiler that raises at one of the places where Python runs signal handlers."""
    steps = itertools.count()

    def profiler(frame, event, _):
        if event in ("call", "c_return") and next(steps) == step:
            raise KeyboardInterrupt

    return profiler


@pytest.mark.usefixtures("no_collector")
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_no_interrupt_leaves_an_array_for_the_collector(server):
    def work():
        A = ac.send([[2.0]])
        return (A @ A).to_numpy()

    with server.connect(workers=1) as ac:
        work()
        finished = 0
        for step in itertools.count():
            with contextlib.suppress(KeyboardInterrupt):
                sys.setprofile(interrupt_at(step))
                assert work() == 4
                # A profiler that has raised is removed, even if its exception was swallowed.
                finished, _ = sys.getprofile(), sys.setprofile(None)
            sys.setprofile(None)
            assert arrays_of(ac) == [], step
            if finished:
                break
        assert step > 300


@pytest.mark.usefixtures("no_collector")
def test_no_error_leaves_an_array_for_the_collector(pair):
    def work():
        A = pair.send(np.ones((2, 3)))
        return A @ A

    with contextlib.suppress(InputError):
        work()
    assert arrays_of(pair) == []


def test_a_forked_child_neither_uses_nor_closes_its_parents_context(server, start_python):
    child = start_python(
        """
        import os, sys, alchemist
        os.environ["ALCHEMIST_SERVER"] = sys.argv[1]
        ac = alchemist.connect()
        A, B = ac.send([1.5]), ac.send([2.5])
        if os.fork() == 0:
            try:
                A.to_numpy()
            except alchemist.InputError as error:
                print("forked" in str(error))
            A.free()
            del B
            ac.close()
            print(float(alchemist.linalg.matmul([2], [3])))
            sys.exit()
        print(os.wait()[1], float(A), float(B))
        """,
        server.connection_file,
    )
    assert child.communicate(timeout=60)[0].split() == ["True", "6.0", "0", "1.5", "2.5"]


def test_a_forked_child_does_not_keep_its_dead_parents_context(server, pair, start_python):
    before = holdings(pair)
    parent = start_python(
        """
        import os, sys, alchemist
        A = alchemist.connect(sys.argv[1]).send([1.5])
        if os.fork() == 0:
            print("forked")
        sys.stdin.read()
        """,
        server.connection_file,
    )
    assert parent.stdout.readline() == "forked\n"
    assert holdings(pair) != before
    parent.kill()
    wait_until(lambda: holdings(pair) == before)


def test_a_finaliser_may_free_an_array_in_the_middle_of_anything(server, start_python):
    child = start_python(
        """
        import faulthandler, gc, sys, alchemist
        faulthandler.dump_traceback_later(60, exit=True)
        ac = alchemist.connect(sys.argv[1], workers=1)

        class Model:
            def __init__(self):
                self.weights, self.cycle = ac.send([1.0]), self

            def __del__(self):
                self.weights.free()

        for allocations in range(1, 150):
            doomed = ac.send([2.0])
            Model()
            gc.set_threshold(gc.get_count()[0] + allocations % 30)
            doomed.free()
            gc.set_threshold(700)
        gc.collect()
        print(*[c["arrays"] for c in ac.status()["contexts"] if c["id"] == ac._session.id])
        """,
        server.connection_file,
    )
    assert child.stdout.read() == "[]\n"
