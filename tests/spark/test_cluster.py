"""Failures, skew and cancellation, on executors that are processes of their own."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from py4j.protocol import Py4JNetworkError
from pyspark import TaskContext
from pyspark.sql.connect.session import SparkSession as ConnectSession

import alchemist
from alchemist import InputError, OutOfMemoryError, ServerLostError
from alchemist._spark import cancellation
from harness import holdings, memory_used, wait_until


def generated(spark, partitions, rows):
    """A column `v`, of the arrays that `rows(partition, attempt)` yields in each task."""

    def batches(_):
        task = TaskContext.get()
        for values in rows(task.partitionId(), task.attemptNumber()):
            yield pa.record_batch({"v": np.asarray(values, float)})

    return spark.range(0, partitions, 1, partitions).mapInArrow(batches, "v double")


def endless(spark, marker):
    def rows(partition, attempt):
        for _ in range(6000):
            yield np.ones(10_000)
            marker.touch()
            time.sleep(0.01)

    return generated(spark, 2, rows)


def test_a_task_that_fails_half_way_gives_only_the_rows_of_its_retry(ac, spark):
    def rows(partition, attempt):
        if partition == 1 and attempt == 0:
            yield np.full(1_200_000, -1)
            time.sleep(0.3)
            raise RuntimeError("half-way")
        yield [partition, 10 * attempt]

    assert_array_equal(ac.send(generated(spark, 3, rows), columns="v"), [0, 0, 1, 10, 2, 0])


def test_twin_attempts_that_both_finish_give_each_row_once(ac, connect, monkeypatch):
    # Spark never speculates on a task's own host, so here each task runs its twin itself.
    frame = connect.range(0, 6, 1, 2)
    original = type(frame).mapInArrow

    def with_twin(self, function, schema):
        def twice(batches):
            batches = list(batches)
            assert list(function(iter(batches)))
            return function(iter(batches))

        return original(self, twice, schema)

    monkeypatch.setattr(type(frame), "mapInArrow", with_twin)
    assert_array_equal(ac.send(frame, columns="id"), range(6))


def test_a_failed_job_is_sparks_error_and_leaves_no_rows(ac, spark):
    before = holdings(ac)
    cell = "if(id = 29999, raise_error('my own bug'), id) v"
    with pytest.raises(Exception, match="my own bug") as raised:
        ac.send(spark.range(0, 30_000, 1, 3).selectExpr(cell))
    assert not isinstance(raised.value, alchemist.AlchemistError)
    wait_until(lambda: holdings(ac) == before)


def test_one_huge_partition_among_empty_ones_is_spread_and_comes_back(ac, spark, probe_path):
    frame = spark.range(0, 1_000_000, 1, 10).where("id between 700000 and 799999")
    A = ac.send(frame.selectExpr("array_repeat(double(id), 100) v"))
    shares = ac.register_library("probe", probe_path).shares(A)
    assert shares.most <= 1.25 * shares.fewest
    assert_array_equal(A @ np.ones(100), 100 * np.arange(700_000, 800_000))
    back = (A @ np.eye(100, 30)).to_spark(spark).selectExpr("count(distinct index)", "max(index)")
    assert tuple(back.first()) == (100_000, 99_999)


def test_a_full_server_is_a_clear_error(start_server, spark):
    with start_server(1, "--memory=16M").connect() as ac:
        before = holdings(ac)
        with pytest.raises(OutOfMemoryError, match="--memory"):
            ac.send(spark.range(0, 100_000, 1, 2).selectExpr("array_repeat(double(id), 50)"))
        wait_until(lambda: holdings(ac) == before)
        assert_array_equal(ac.send(spark.range(0, 2, 1, 1)), [[0], [1]])


def test_executors_that_cannot_reach_the_server_name_the_address_and_the_fix(ac, connect):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        # Only what the tasks are told changes.
        known = ac._recovery.session.connection
        address = known.address._replace(port=closed.getsockname()[1])
        ac._recovery.session.connection = type(known)(address, known.token)
        with pytest.raises(ServerLostError, match=f"{address}.*--listen"):
            ac.send(connect.range(0, 4, 1, 2))
        with pytest.raises(ServerLostError, match=f"{address}.*--listen"):
            ac.send([1, 2]).to_spark(connect)


def test_threads_send_and_fetch_at_once(ac, spark):
    def round_trip(n):
        back = ac.send(spark.range(0, n, 1, 2), columns="id").to_spark(spark, column="x")
        return [row.x for row in back.collect()]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(round_trip, [2, 3, 4])) == [list(range(n)) for n in (2, 3, 4)]


class Canceller:
    """Calls `cancel` from another thread once `marker` exists, and times what follows."""

    def __init__(self, marker, cancel):
        def run():
            wait_until(marker.exists, 60)
            time.sleep(0.5)
            self.moment = time.monotonic()
            cancel()

        self.thread = threading.Thread(target=run)
        self.thread.start()

    def within(self, seconds, condition):
        wait_until(condition, seconds)
        assert time.monotonic() - self.moment < seconds
        self.thread.join()


@pytest.fixture(params=["ctrl-c", "group"])
def stopping(request, spark, monkeypatch):
    """A way to stop this thread's work, and a context manager that expects its exception."""
    if isinstance(spark, ConnectSession):
        monkeypatch.setattr(ConnectSession, "_default_session", spark)
    if request.param == "ctrl-c":
        # PySpark's handler would cancel every job by itself.
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        yield lambda: os.kill(os.getpid(), signal.SIGINT), pytest.raises(KeyboardInterrupt)
        signal.signal(signal.SIGINT, previous)
    elif isinstance(spark, ConnectSession):
        spark.addTag("mine")
        yield lambda: spark.interruptTag("mine"), pytest.raises(Exception, match=r"(?i)cancel")
        spark.clearTags()
    else:
        sc = spark.sparkContext
        sc.setJobGroup("mine", "my work")
        yield lambda: sc.cancelJobGroup("mine"), pytest.raises(Exception, match="cancelled")
        sc._jsc.clearJobGroup()


def is_idle(classic):
    return not classic.sparkContext.statusTracker().getActiveJobsIds()


def test_a_send_stops_within_two_seconds(ac, spark, classic, stopping, tmp_path):
    before, (cancel, expected) = holdings(ac), stopping
    canceller = Canceller(tmp_path / "begun", cancel)
    with expected:
        ac.send(endless(spark, tmp_path / "begun"))
    canceller.within(2, lambda: is_idle(classic))
    wait_until(lambda: holdings(ac) == before)
    assert_array_equal(ac.send(spark.range(0, 2, 1, 1)), [[0], [1]])


def test_a_routine_stops_within_two_seconds(ac, spark, classic, stopping, probe_path, tmp_path):
    probe = ac.register_library("probe", probe_path)
    assert_array_equal(ac.send(spark.range(0, 2, 1, 1)), [[0], [1]])
    idle, (cancel, expected) = memory_used(ac), stopping
    canceller = Canceller(tmp_path / "begun", cancel)
    with expected:
        probe.linger(tmp_path / "begun")
    canceller.within(2, lambda: probe.build() == 1 and memory_used(ac) == idle)
    wait_until(lambda: is_idle(classic))


@pytest.mark.parametrize("error", [Py4JNetworkError, ConnectionRefusedError])
@pytest.mark.parametrize("has_begun", [False, True])
def test_a_wait_for_the_server_outlives_the_drivers_jvm(ac, classic, monkeypatch, error, has_begun):
    sc, caller, refused = classic.sparkContext, threading.get_ident(), []
    client = sc._gateway._gateway_client
    send = client.send_command

    def send_unless_dead(*arguments, **options):
        if has_begun and threading.get_ident() == caller:
            return send(*arguments, **options)
        refused.append(arguments)
        raise error

    sc.setJobGroup("mine", "my work")
    try:
        with monkeypatch.context() as patch:
            patch.setattr(cancellation, "connect_session", lambda: None)
            patch.setattr(cancellation, "_DELAY_SECONDS", -1)
            patch.setattr(client, "send_command", send_unless_dead)
            with cancellation.Cancellation(ac._recovery.session, "a fetch") as waiting:
                waiting.check()
                assert waiting._stand_in._ended.wait(30) if has_begun else not waiting._stand_in
                waiting.check()
    finally:
        sc._jsc.clearJobGroup()
    assert refused


FORKING = """
import os, time
from alchemist._spark import cancellation

cancellation.running_context = lambda: print("child" if child == 0 else "parent")
child = os.fork()
with cancellation.Cancellation(None, "a fetch") as waiting:
    time.sleep(0.1)
    waiting.check()
if child:
    assert os.wait()[1] == 0
"""


def test_a_forked_child_leaves_its_parents_spark_alone():
    askers = subprocess.check_output([sys.executable, "-c", FORKING], text=True, timeout=60)
    assert askers.split() == ["parent"]


def test_a_classic_sessions_tag_stops_a_send_and_a_routine(ac, classic, probe_path, tmp_path):
    probe = ac.register_library("probe", probe_path)
    # Spark knows a session's tag only on the thread that added it, so a handler interrupts.
    previous = signal.signal(signal.SIGUSR1, lambda *_: classic.interruptTag("mine"))
    classic.addTag("mine")

    def interrupt():
        wait_until(lambda: not is_idle(classic))
        os.kill(os.getpid(), signal.SIGUSR1)

    try:
        for name, work in [
            ("routine", probe.linger),
            ("frame", lambda marker: ac.send(endless(classic, marker))),
            ("rdd", lambda marker: ac.send(endless(classic, marker).rdd.map(list))),
        ]:
            canceller = Canceller(tmp_path / name, interrupt)
            with pytest.raises(Exception, match="cancelled"):
                work(tmp_path / name)
            canceller.thread.join()
            wait_until(lambda: is_idle(classic))
    finally:
        classic.clearTags()
        signal.signal(signal.SIGUSR1, previous)


@pytest.mark.parametrize("stopping", ["group"], indirect=True)
def test_a_commit_that_waits_for_its_turn_is_cancelled(
    server, spark, stopping, probe_path, tmp_path
):
    (cancel, expected), ended = stopping, threading.Event()

    def keep_cancelling():
        wait_until(lambda: memory_used(ac) > busy, 60)
        time.sleep(1)  # So that, unless the machine is busy, Spark's job is over.
        while not ended.wait(0.1):
            cancel()

    with ThreadPoolExecutor(2) as pool, server.connect(workers=1) as ac:
        pool.submit(ac.register_library("probe", probe_path).linger, tmp_path / "begun")
        wait_until((tmp_path / "begun").exists)
        busy = memory_used(ac)
        pool.submit(keep_cancelling)
        try:
            for data in (spark.range(0, 1000, 1, 1), np.ones(1000)):
                with expected:
                    ac.send(data)
        finally:
            ended.set()


def test_closing_the_context_stops_a_send(ac, spark, classic, tmp_path):
    canceller = Canceller(tmp_path / "begun", ac.close)
    with pytest.raises(InputError, match="context is closed"):
        ac.send(endless(spark, tmp_path / "begun"))
    canceller.within(2, lambda: is_idle(classic))


def test_spark_describes_each_transfer_and_never_shows_the_token(
    ac, server, spark, classic, spark_folder, capsys
):
    def events():
        classic._jsc.sc().listenerBus().waitUntilEmpty()
        return "".join(file.read_text() for file in (spark_folder / "events").glob("*/events*"))

    earlier = len(events())
    A = ac.send(spark.range(0, 4, 1, 2))
    streamed = A.to_spark(spark, streaming=True)
    streamed.explain(extended=True)
    plans = capsys.readouterr().out
    assert "Physical Plan" in plans
    assert A.to_spark(spark).union(streamed).count() == 8
    logged = map(json.loads, events()[earlier:].splitlines())
    jobs = [event["Properties"] for event in logged if event["Event"] == "SparkListenerJobStart"]
    # A client of Spark Connect cannot describe a job, but it can tag one.
    label = "spark.job.description" if spark is classic else "spark.job.tags"
    assert all("alchemist" in job[label].lower() for job in jobs[:2])
    assert json.loads(server.connection_file.read_text())["token"] not in events() + plans


def test_connect_gives_the_executors_this_package(ac, connect):
    def where(batches):
        import alchemist

        yield pa.record_batch({"file": [alchemist.__file__]})

    ac.send(connect.range(0, 1, 1, 1))
    assert (
        ".zip/alchemist/" in connect.range(0, 1, 1, 1).mapInArrow(where, "file string").first()[0]
    )


@pytest.mark.parametrize(
    "spark",
    # A classic session sends with the jar, whose own suite kills an executor.
    [pytest.param("classic", marks=pytest.mark.large), "connect"],
    indirect=True,
)
def test_a_killed_executor_gives_each_row_once_and_its_room_to_the_retry(start_server, spark):
    def rows(partition, attempt):
        # A whole piece of 64 MB has arrived by the time of the last batch.
        dies = partition == 0 and attempt == 0
        for _ in range(20 if dies else 10 if partition == 0 else 1):
            yield np.full(500_000, partition + 10 * attempt)
        if dies:
            time.sleep(0.3)
            executor = next(p for p in psutil.Process().parents() if p.name() == "java")
            assert "org.apache.spark.executor.CoarseGrainedExecutorBackend" in executor.cmdline()
            executor.kill()

    with start_server(1, "--memory=96M").connect() as ac:
        sent = ac.send(generated(spark, 2, rows), columns="v").to_numpy()
    assert_array_equal(sent % 10, np.repeat([0, 1], [5_000_000, 500_000]))
    assert set(np.unique(sent[:5_000_000])) in ({10}, {20})
