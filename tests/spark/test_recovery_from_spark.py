"""Spark's sources and results, when a rank of a supervised server with TLS is killed."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from alchemist import InputError, RecoveryWarning
from alchemist._spark import stage
from alchemist.spark.ml import KMeans
from harness import Server, is_running, wait_until

pytestmark = pytest.mark.filterwarnings("ignore::alchemist.RecoveryWarning")


@pytest.fixture(scope="module")
def supervised(tmp_path_factory):
    server = Server(
        tmp_path_factory.mktemp("tls"), 2, "--tls", "--max-restarts=99", supervised=True
    )
    yield server
    server.stop()


@pytest.fixture
def ac(supervised):
    with supervised.connect() as context:
        yield context


def kill(ac, rank):
    pid = ac.status()["workers"][rank]["pid"]
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not is_running(pid))


def test_a_kill_during_a_send_and_before_a_fetch_changes_nothing(ac, spark, tmp_path):
    begun, gate = tmp_path / "begun", tmp_path / "gate"

    def rows(batches):
        import time

        for batch in batches:
            yield pa.record_batch({"x": batch["id"], "y": np.asarray(batch["id"]) % 2})
        begun.touch()
        while not gate.exists():
            time.sleep(0.02)

    frame = spark.range(0, 6, 1, 2).mapInArrow(rows, "x long, y long")
    with pytest.warns(RecoveryWarning) as warned, ThreadPoolExecutor(1) as pool:
        sending = pool.submit(ac.send, frame, columns={"x": "x", "y": "y"})
        try:
            wait_until(begun.exists, 60)
            kill(ac, 0)
        finally:
            gate.touch()
        x, y = sending.result()
    assert [w.category for w in warned].count(RecoveryWarning) == 1
    kill(ac, 1)
    assert [row.x for row in x.to_spark(spark, column="x").collect()] == [*range(6)]
    assert float(x @ y) == 1 + 3 + 5


def test_a_shuffle_keeps_its_first_order_and_a_changed_source_is_an_error(ac, classic):
    chance = "java_method('java.lang.Math', 'random')"
    frame = classic.range(0, 200, 1, 2).repartition(2).selectExpr("id", f"{chance} c")
    shuffled = ac.send(frame.sortWithinPartitions("c"), columns="id")
    changing = ac.send(frame.selectExpr("double(c)"))
    first = shuffled.to_numpy()
    kill(ac, 1)
    assert_array_equal(shuffled, first)
    with pytest.raises(InputError, match=r"has changed.*cache"):
        changing.to_numpy()


def test_a_fit_sends_its_rows_again_if_they_are_lost_before_its_routine(ac, classic, monkeypatch):
    def lose_then_call(*words, **arguments):
        kill(ac, 1)
        return bundled(*words, **arguments)

    bundled = stage.bundled
    monkeypatch.setattr(stage, "bundled", lose_then_call)
    frame = classic.range(0, 4, 1, 2).selectExpr(
        "array(double(id + 9 * shiftright(id, 1))) features"
    )
    with pytest.warns(RecoveryWarning):
        centres = KMeans().fit(frame).clusterCenters()
    assert sorted(map(list, centres)) == [[0.5], [11.5]]


def test_a_streaming_result_outlives_a_loss_and_a_resize(ac, spark):
    values = np.arange(6.0)
    frame = ac.send(values).to_spark(spark, column="x", streaming=True)
    again = ac.send(frame, columns="x")
    kill(ac, 1)
    assert [row.x for row in frame.collect()] == [*values]
    kill(ac, 0)
    assert_array_equal(again, values)
    ac.resize(1)
    assert [row.x for row in frame.collect()] == [*values]
