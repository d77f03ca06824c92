"""Each model's fit, with its data on the server already, against scikit-learn on the same cores."""

import warnings
from functools import partial
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from benchmarks import processes
from benchmarks.models import COLUMNS, MODELS, ROWS, Model, inputs
from benchmarks.problems import Matrix
from benchmarks.report import Benchmark, Report, Target, megabytes
from benchmarks.timing import best_of

WARM_UP_ROWS = 5000
MOST_MEMORY = 1.2


def on_server(model: Model, x: Matrix, y: Any) -> tuple[float, Any, str, int]:
    """The time, the fitted estimator, its method, and the ranks' peak bytes above idle."""
    with processes.context() as ac:
        model.ours(x).fit(x[:WARM_UP_ROWS], None if y is None else y[:WARM_UP_ROWS])
        idle = sum(processes.resident(ac, "VmRSS"))
        sent = ac.send(x), None if y is None else ac.send(y)
        seconds, fitted = best_of(partial(model.ours, x), lambda estimator: estimator.fit(*sent))
        method = max(ac.profile()[-8:], key=lambda call: call.seconds).method
        return seconds, fitted, method, sum(processes.resident(ac)) - idle


def compare(model: Model, divisor: int) -> Report:
    warnings.simplefilter("ignore", ConvergenceWarning)
    x, values = inputs(ROWS // divisor)
    y = model.labels(values)
    ours, fitted, method, peak = on_server(model, x, y)
    times, objectives = {"Alchemist": ours}, {"Alchemist": model.objective(fitted, x, y)}
    for name, make in model.peers.items():
        make(x).fit(x[:WARM_UP_ROWS].copy(), None if y is None else y[:WARM_UP_ROWS])
        times[name], fitted = best_of(x.copy, lambda own, make=make: make(x).fit(own, y))  # type: ignore[misc]
        objectives[name] = model.objective(fitted, x, y)

    solvers = [name for name in model.peers if name not in model.references]
    bound = min(objectives[name] for name in solvers) * (1 + model.tolerance)
    counted = [name for name in solvers if objectives[name] <= bound]
    rival = min(counted, key=times.__getitem__)
    notes = {name: "(not accurate enough to count)" for name in solvers if name not in counted}
    notes |= dict.fromkeys(model.references, "(for reference)") | {"Alchemist": f"({method})"}
    lines = [
        f"{seconds:6.3f} s, objective {objectives[name]:.12g}  {name} {notes.get(name, '')}"
        for name, seconds in times.items()
    ]
    data = x.nbytes + (0 if y is None else y.nbytes)
    lines.append(f"Peak {megabytes(peak)} for {megabytes(data)} of data")
    targets = [
        Target("scikit-learn's time over ours", times[rival] / ours, "at least", model.target),
        Target("Peak memory over the data", peak / data, "at most", MOST_MEMORY),
    ]
    figures = {"seconds": times, "objectives": objectives, "peak": peak, "data": data}
    return Report(targets, objectives["Alchemist"] <= bound, lines, figures)


BENCHMARKS = [
    Benchmark(f"model-{name}", f"{model.summary}, {ROWS:,} x {COLUMNS}", partial(compare, model))
    for name, model in MODELS.items()
]
