"""Each of our Spark ML stages against Spark's own, from a cached DataFrame to a fitted model."""

from benchmarks import processes
from benchmarks.models import COLUMNS, ROWS
from benchmarks.report import Benchmark, Report, Target

# Each model's name and target, and by how much of Spark's objective ours may be above it. That is
# Spark's `tol` where it iterates, but k-means ends in another minimum from each start.
MODELS = {
    "kmeans": ("KMeans", 5, 2e-3),
    "logistic": ("LogisticRegression", 3, 1e-6),
    "pca": ("PCA", 2.5, 1e-10),
    "linear": ("LinearRegression", 1.5, 1e-10),
}


def against_spark(divisor: int) -> Report:
    figures = processes.measure(processes.APPLICATIONS / "spark_ml.py", [ROWS // divisor])
    lines, targets, correct = [], [], True
    for key, (name, target, tolerance) in MODELS.items():
        ours, peers = figures[key]["alchemist"], figures[key]["spark"]
        runs = {f"Alchemist (routine {ours['routine']:.2f} s)": ours}
        runs |= {f"Spark {solver}": run for solver, run in peers.items()}
        lines.append(name)
        lines += [
            f"{run['seconds']:8.2f} s, objective {run['objective']:<15.12g} {side}"
            for side, run in runs.items()
        ]
        lines += [
            f"{'':10}  Spark {solver} took {ratio:.1f}x as long in the warm-up"
            for solver, ratio in figures[key]["dropped"].items()
        ]
        ratio = min(run["seconds"] for run in peers.values()) / ours["seconds"]
        targets.append(Target(f"{name}, Spark's time over ours", ratio, "at least", target))
        best = min(run["objective"] for run in peers.values())
        correct &= ours["objective"] <= best * (1 + tolerance)
    lines.append(f"Spark ran on {figures['kernels']}")
    return Report(targets, correct, lines, figures)


BENCHMARKS = [
    Benchmark("spark-ml", f"Four models from a DataFrame, {ROWS:,} x {COLUMNS}", against_spark)
]
