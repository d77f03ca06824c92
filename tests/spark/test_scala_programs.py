"""The installed jar under Spark's launchers: the manual's examples, the demo, the benchmarks."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from manual import examples

ROOT = Path(__file__).resolve().parents[2]

pytestmark = pytest.mark.timeout(240)

GIVEN = """
import org.apache.spark.mllib.linalg.Vectors
import org.apache.spark.mllib.linalg.distributed.{IndexedRow, IndexedRowMatrix}
val numWorkers = 2
val libALocation = sys.env("LIBA")
val A = new IndexedRowMatrix(sc.range(0, 4).map(i => IndexedRow(i, Vectors.dense(1.0, i.toDouble))))
"""

THEN = """
val r = R.toBlockMatrix().toLocalMatrix()
assert(math.abs(r(0, 0) - 2) + math.abs(r(0, 1) - 3) + math.abs(r(1, 1) - math.sqrt(5)) < 1e-14)
assert(Q.rows.count() == 4)
"""


def output(*command, **options):
    return subprocess.check_output(command, text=True, timeout=200, **options).strip()


def test_examples_of_the_manual_run_in_the_shell_on_a_private_server(tmp_path):
    *whole, published = examples(ROOT / "docs/scala.md", "scala")
    # The shell goes on after an error, so each example is one block that ends by saying so.
    programs = [*whole, GIVEN + published + THEN]
    blocks = [f'{{\n{code}\nprintln("ran " + "through")\n}}' for code in programs]
    script = tmp_path / "examples.scala"
    script.write_text("\n".join(blocks) + "\nsys.exit(0)\n")
    environment = {name: value for name, value in os.environ.items() if "ALCHEMIST" not in name}
    environment["LIBA"] = output("alchemist", "config", "--library", "libA")
    environment["SPARK_LOCAL_IP"] = "127.0.0.1"
    shell = ["spark-shell", "--master", "local[2]", "--conf", "spark.ui.enabled=false"]
    shell += ["--jars", output("alchemist", "jar"), "-I", script]
    printed = output(*shell, env=environment, cwd=tmp_path, stdin=subprocess.DEVNULL)
    assert printed.count("ran through") == len(programs) > 3, printed


def test_demo_shows_the_known_singular_values_beside_mllib():
    printed = output(sys.executable, "-m", "benchmarks.demo", cwd=ROOT)
    assert re.search(r"^1 +2193\.11933683\d+ +2193\.11933683\d+$", printed, re.MULTILINE)
    assert re.search(r"joined by key .* ok$", printed, re.MULTILINE)
    assert printed.count(" ok") == 7


@pytest.mark.large  # The Scala suite has the case, but for the exit status.
def test_demo_fails_on_a_bad_residual(tmp_path):
    # MLlib takes the SVD from the Gram matrix, which loses singular values this small.
    file = tmp_path / "hilbert.csv"
    rows = (",".join(repr(1 / (i + j + 1)) for j in range(12)) for i in range(40))
    file.write_text("\n".join(rows))
    demo = [sys.executable, "-m", "benchmarks.demo", file]
    finished = subprocess.run(demo, cwd=ROOT, stdout=subprocess.PIPE, text=True, timeout=200)
    assert finished.returncode == 1
    assert "BAD" in finished.stdout


def test_a_benchmark_flags_each_peer_that_is_less_accurate(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks.cases.from_spark import PHASES, report

    ours = dict.fromkeys(("seconds", "heap_peak", "server_peak", *PHASES), 1) | {"error": 0}
    errors = {"close": 1e-15, "far": 1e-6, "lost": "NaN"}
    peers = [ours | {"method": method, "error": error} for method, error in errors.items()]
    found = report({"alchemist": ours, "mllib": peers, "kernels": []}, 1)
    assert [line.split()[0] for line in found.lines if "is above" in line] == ["far:", "lost:"]
    assert found.correct


def bench(*words):
    return json.loads(output(sys.executable, "-m", "benchmarks", "--json", *words, cwd=ROOT))


def test_benchmarks_are_listed_and_give_figures():
    listed = set(bench("--list"))
    assert {"product", "qr", "svd", "memory", "pyspark", "transfer", "driver"} <= listed
    (memory,) = bench("--quick", "memory")["benchmarks"]
    assert all(array["accounted"] >= array["bytes"] for array in memory["arrays"])


@pytest.mark.large
def test_a_benchmark_from_spark_gives_checked_figures():
    (svd,) = bench("--quick", "svd")["benchmarks"]
    assert svd["correct"]
    assert svd["targets"][0]["ratio"] == pytest.approx(
        svd["bars"]["MLlib"] / svd["alchemist"]["seconds"]
    )
