"""Runs jobs from Scala and from PySpark on two ranks: on the CSV file named, or on the digits."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from benchmarks import processes


def run(file: Path) -> int:
    print("Starting `mpirun -n 2 alchemist serve` and Spark.", flush=True)
    with processes.server(2) as connection_file:
        scala = processes.spark_submit("Demo", [file], connection_file)
        if scala.returncode != 0:
            return scala.returncode
        print("\nStarting PySpark, on the same server.", flush=True)
        python = processes.APPLICATIONS / "keyed_svd.py"
        return processes.spark_submit(python, [file], connection_file).returncode


def run_on_digits() -> int:
    print("The matrix is scikit-learn's handwritten digits.")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "digits.csv")
        np.savetxt(file, load_digits().data, fmt="%g", delimiter=",")
        return run(file)


if __name__ == "__main__":
    sys.exit(run(Path(sys.argv[1])) if len(sys.argv) > 1 else run_on_digits())
