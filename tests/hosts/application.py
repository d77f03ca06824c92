"""A client's program that runs on another host, and does what the test asks of it."""

import os
import pickle
import socket
import subprocess
import sys
import warnings

import numpy as np

import alchemist
from alchemist import linalg


class Application:
    """`ask("name", *arguments)` gives what that method of `Program` gives, or raises its error."""

    def __init__(self, host):
        pipe = subprocess.PIPE
        self._process = host.start([sys.executable, "-P", __file__], stdin=pipe, stdout=pipe)

    def begin(self, *request):
        pickle.dump(request, self._process.stdin)
        self._process.stdin.flush()

    def finish(self):
        answer = pickle.load(self._process.stdout)
        if isinstance(answer, Exception):
            raise answer
        return answer

    def ask(self, *request):
        self.begin(*request)
        return self.finish()

    def close(self):
        with self._process:
            self._process.kill()


class Program:
    def __init__(self):
        self.contexts = []

    def connect(self, file, workers=None):
        """Later requests use this context. Those before it stay open."""
        self.ac = alchemist.connect(file, workers=workers, timeout=100)
        self.contexts.append(self.ac)

    def send(self, matrix):
        self.A = self.ac.send(matrix)

    def gram(self):
        """AᵀA, to which every rank adds its rows."""
        return (self.A.T @ self.A).to_numpy()

    def start_spark(self, settings):
        """Gives the addresses of the driver and the executors."""
        from pyspark.sql import SparkSession

        self.spark = SparkSession.builder.config(map=settings).getOrCreate()
        executors = self.spark._jsc.sc().statusTracker().getExecutorInfos()
        return {socket.gethostbyname(executor.host()) for executor in executors}

    def send_frame(self, rows, partitions, cells):
        frame = self.spark.range(0, rows, 1, partitions).selectExpr("id", f"{cells} as v")
        self.A = self.ac.send(frame, columns="v", id="id")

    def svd_in_spark(self, k, every):
        """Gives the singular values, and some rows of U as Spark has them."""
        U, s, _ = linalg.svd(self.A, k=k)
        rows = U.to_spark(column="u").where(f"id % {every} = 0").collect()
        return np.asarray(s), np.array([row.u for row in sorted(rows)])


def obey():
    # Spark's JVM would print among the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    warnings.simplefilter("ignore", alchemist.RecoveryWarning)
    program = Program()
    while sys.stdin.buffer.peek():
        name, *arguments = pickle.load(sys.stdin.buffer)
        try:
            answer = getattr(program, name)(*arguments)
        except alchemist.AlchemistError as error:
            answer = error
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    obey()
