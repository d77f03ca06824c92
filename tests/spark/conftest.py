"""One Spark with an executor process of two cores, as a classic session and through Connect.

It is started without Alchemist's jar. The Scala suite and tests/hosts have several executors.
"""

import signal
import socket

import pytest
from pyspark.sql import SparkSession
from pyspark.sql.connect.session import SparkSession as ConnectSession

from harness import ROOT


@pytest.fixture(scope="session")
def spark_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("spark")


@pytest.fixture(scope="session")
def classic(spark_folder):
    with socket.create_server(("127.0.0.1", 0)) as vacated:
        port = vacated.getsockname()[1]
    (spark_folder / "events").mkdir()
    settings = {
        "spark.master": "local-cluster[1,2,1024]",
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.eventLog.enabled": "true",
        "spark.eventLog.compress": "false",
        "spark.eventLog.dir": spark_folder / "events",
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.locality.wait": "0",
        "spark.sql.shuffle.partitions": 3,
        "spark.sql.warehouse.dir": spark_folder / "warehouse",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    handler = signal.getsignal(signal.SIGINT)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_WORKER_DIR", str(spark_folder))
        spark = SparkSession.builder.config(map={k: str(v) for k, v in settings.items()})
        spark = spark.getOrCreate()
    spark.sparkContext.setLogLevel("OFF")
    yield spark
    spark.stop()
    signal.signal(signal.SIGINT, handler)


@pytest.fixture(scope="session")
def connect(classic):
    spark = ConnectSession(f"sc://127.0.0.1:{classic.conf.get('spark.connect.grpc.binding.port')}")
    yield spark
    spark.stop()


@pytest.fixture(params=["classic", "connect"])
def spark(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def ac(server):
    """Spark's jobs are slow, so one number of workers stands for all."""
    with server.connect(workers=3) as context:
        yield context


@pytest.fixture(scope="session")
def probe_path(build_plugin):
    return build_plugin(ROOT / "client-py" / "tests" / "probe.c")
