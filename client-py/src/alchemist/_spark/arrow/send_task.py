"""The task that stages a partition's rows on the workers, and reports what became of them."""

import contextlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

import pyarrow as pa
from pyspark import TaskContext

from alchemist._errors import AlchemistError, OutOfMemoryError, ServerLostError, to_wire
from alchemist._spark.arrow import cells
from alchemist._spark.arrow.executor import Executor
from alchemist._spark.arrow.pieces import Pieces
from alchemist._spark.arrow.reader import Reader, StopError
from alchemist._spark.arrow.remote import Links
from alchemist._spark.arrow.send_plan import Plan, Report


def stage(plan: Plan, batches: Iterable[Any]) -> Iterator[Any]:
    """Yields one report, in JSON. What another attempt would only meet again is not raised."""
    task = TaskContext.get()
    assert task is not None
    report, executor = Report(task.partitionId()), Executor()
    with contextlib.closing(Links(plan.context)) as links, contextlib.ExitStack() as on_failure:
        outputs = [Pieces(links, target.id) for target in plan.targets]
        for output in outputs:
            on_failure.callback(output.discard)
        reader = Reader(plan, report)
        try:
            for batch in batches:
                for sources in reader.read(batch):
                    for output, source in zip(outputs, sources, strict=True):
                        output.put(source)
            executor.check_running()  # Rows that it kept would take the retry's room.
            report.receipts = [output.finish() for output in outputs]
            on_failure.pop_all()
        except StopError:
            pass
        except AlchemistError as error:
            if isinstance(error, ServerLostError) and not links.unreachable:
                raise  # One broken link may be an accident.
            if isinstance(error, OutOfMemoryError) and (plan.speculates or task.attemptNumber()):
                raise  # The room may be another attempt's, which Spark is about to end.
            report.error = to_wire(error)
    yield pa.RecordBatch.from_pydict({"report": [json.dumps(asdict(report))]})


def measure(batches: Iterable[Any]) -> Iterator[Any]:
    """Yields the number of values in each cell of the one column."""
    for batch in batches:
        yield pa.RecordBatch.from_pydict({"width": cells.lengths(batch.column(0))})
