"""Whole PySpark applications, each with a Spark of its own that was started without the jar."""

import inspect
import os
import subprocess
import sys
import textwrap

import pytest

from harness import ROOT

pytestmark = pytest.mark.timeout(240)

PRELUDE = """
import sys, alchemist, pyspark
from concurrent.futures import ThreadPoolExecutor
from pyspark.sql import SparkSession

def builder():
    return SparkSession.builder.config("spark.ui.enabled", "false")

def round_trip(ac, spark, streaming):
    frame = spark.range(1, 4, 1, 2).selectExpr("concat('u', id) user", "array(id, 2 * id) x")
    back = (ac.send(frame, id="user") @ [[1], [10]]).to_spark(streaming=streaming)
    rows = [(user, *vector) for user, vector in back.collect()]
    assert rows == [("u1", 21), ("u2", 42), ("u3", 63)], rows
"""


def labelled(spark):
    from pyspark.ml.functions import array_to_vector

    rows = spark.range(0, 30, 1, 1).selectExpr("array(sin(id), cos(id), id % 3) x", "id % 2 label")
    return rows.withColumn("features", array_to_vector(rows.x))


def pipeline():
    from pyspark.ml import Pipeline

    from alchemist.spark import ml

    stages = [
        ml.PCA(k=2, inputCol="features", outputCol="z"),
        ml.KMeans(featuresCol="z", predictionCol="cluster", seed=1),
        ml.LogisticRegression(predictionCol="class", threshold=0.49),
        ml.LinearRegression(),
    ]
    return Pipeline(stages=stages)


def scores(model, spark):
    scored = model.transform(labelled(spark)).selectExpr("cluster", "class", "round(prediction, 9)")
    return str(list(map(tuple, scored.collect())))


PRELUDE += "".join(map(inspect.getsource, [labelled, pipeline, scores]))


@pytest.fixture(scope="module")
def fitted(server, classic):
    with server.connect(workers=2):
        return pipeline().fit(labelled(classic))


def run(code, server, folder, **environment):
    environment |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_WORKER_DIR": folder}
    environment |= {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1"}
    ran = subprocess.run(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(code), server.connection_file],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def test_spark_3_5_gets_its_own_jar_from_any_thread_and_again_after_a_restart(
    server, tmp_path, classic, fitted
):
    code = """
        ac = alchemist.connect(sys.argv[1], workers=2)
        with builder().master("local[2]").getOrCreate() as spark, ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda streaming: round_trip(ac, spark, streaming), [False, True]))
            pipeline().save("unfitted")
            print(scores(type(pipeline()).load("unfitted").fit(labelled(spark)), spark))
            assert [call.name for call in ac.profile()].count("ml.kmeans") == 1
        with builder().master("local-cluster[1,1,1024]").getOrCreate() as spark:
            round_trip(ac, spark, True)
            print(ac.send(spark.sparkContext.parallelize([[1, 2]], 1)).to_numpy(), spark.version)
        """
    folder = ROOT / "build" / "spark3.5"
    path = os.pathsep.join(map(str, [folder, ROOT / "client-py" / "src"]))
    printed = run(code, server, tmp_path, PYTHONPATH=path, SPARK_HOME=folder / "pyspark")
    assert printed.startswith(f"{scores(fitted, classic)}\n[[1. 2.]] 3.5.")


@pytest.fixture(scope="module")
def through_connect(server, fitted, tmp_path_factory):
    """What an application on a local Connect server prints, by line, and its folder."""
    code = """
        from pyspark.ml import PipelineModel

        settings = {"spark.connect.grpc.binding.address": "127.0.0.1"}
        settings["spark.checkpoint.dir"] = "checkpoints"
        spark = builder().remote("local[2]").config(map=settings).getOrCreate()
        print(scores(PipelineModel.load("model"), spark))
        print(pyspark.SparkContext._jvm.alchemist.AlMatrix.__class__.__name__)

        spark.conf.set("spark.alchemist.server", sys.argv[1])
        with alchemist.connect(workers=2) as ac:
            round_trip(ac, spark, False)
            print(ac.status()["workers"][0]["pid"])

            model = pipeline().fit(labelled(spark))
            print(scores(model, spark))
            print(model.stages[3].summary.numInstances)
            try:
                pipeline().getStages()[3].setLoss("huber").fit(labelled(spark))
            except alchemist.InputError as error:
                print(error)
        """
    folder = tmp_path_factory.mktemp("connect")
    fitted.save(str(folder / "model"))
    # With this variable, Spark listens on a free port.
    return run(code, server, folder, SPARK_TESTING="1").splitlines(), folder


def test_a_saved_model_scores_in_a_jvm_without_the_jar(through_connect, classic, fitted):
    # Py4J takes the name of a class that it cannot find for that of a package.
    assert through_connect[0][:2] == [scores(fitted, classic), "JavaPackage"]


def test_a_local_connect_session_names_the_server_and_the_checkpoints(server, through_connect):
    lines, folder = through_connect
    assert int(lines[2]) == server.pids[0]
    assert list(folder.glob("checkpoints/*/rdd-*/part-*"))


def test_stages_fit_through_connect_as_in_a_classic_session(through_connect, classic, fitted):
    scored, count, refusal = through_connect[0][3:]
    assert (scored, count) == (scores(fitted, classic), "30")
    assert refusal.startswith("loss=huber is not supported")
