"""Adds up the reports of an upload's tasks. Only here is it known which bad row is the first."""

import bisect

from alchemist._errors import InputError, from_wire
from alchemist._spark.arrow.send_plan import Plan, Report, unequal
from alchemist._wire.link import Json


class Manifest:
    def __init__(self, plan: Plan) -> None:
        self.receipts: list[list[Json]] = [[] for _ in plan.targets]
        self.widths = dict(plan.widths)
        self.kept = 0
        self.unmeasured: int | None = None
        self._names = plan.names
        self._storage = plan.sparse
        self._sparse_rows = [0] * len(plan.targets)
        self._rows = 0
        # The number of the first kept row of each partition, and the partition.
        self._starts: list[tuple[int, int]] = []

    def add(self, report: Report) -> None:
        """Takes the next partition, or raises what stopped it."""
        faults = [
            (place, unequal(self._names[column], width, self.widths[column]))
            for column, width, place in report.widths
            if self.widths.setdefault(column, width) != width
        ]
        if faults := faults + ([report.fault] if report.fault else []):
            (offset, key), problem = min(faults, key=lambda fault: fault[0][0])
            label = "" if key is None else f"key {key!r}, "
            row = self._rows + offset
            raise InputError(f"row {row} ({label}partition {report.partition}) {problem}")
        if report.error:
            raise from_wire(report.error)
        self.unmeasured = report.unmeasured
        for receipts, more in zip(self.receipts, report.receipts, strict=False):
            receipts += more
        for target, count in enumerate(report.sparse):
            self._sparse_rows[target] += count
        self._starts.append((self.kept, report.partition))
        self._rows += report.rows
        self.kept += report.kept

    def is_sparse(self, target: int) -> bool:
        return 2 * self._sparse_rows[target] > self.kept if self._storage is None else self._storage

    def place(self, kept_row: int) -> str:
        """Where a stored row came from. Once rows were dropped, only its partition is known."""
        after = bisect.bisect_right(self._starts, kept_row, key=lambda start: start[0])
        partition = f"partition {self._starts[after - 1][1]}"
        return f"row {kept_row} ({partition})" if self.kept == self._rows else partition
