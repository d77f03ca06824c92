"""Has the plugin `array` compute pending terms."""

import contextlib
import itertools
import json
from collections.abc import Collection, Sequence

from alchemist import _calls
from alchemist._errors import AlchemistError, OutOfMemoryError
from alchemist._handle.array import Array
from alchemist._history.graph import Hold
from alchemist._lazy import keeping
from alchemist._lazy.graph import Term, walk
from alchemist._recovery import Recovery
from alchemist._wire.link import Json

# A step takes under 800 bytes, so a program of this many is far below the limit on a header.
_PROGRAM_STEPS = 16_000


def execute(*arrays: Array) -> None:
    """Computes those of `arrays` that are pending, together. They are live, and of one context."""
    if pending := [array for array in arrays if array._is_pending]:
        context = pending[0]._recovery
        with context.graph.lock:
            _compute(context, [array._term().base for array in pending])


def relieve(context: Recovery) -> None:
    """Computes what a loop that never asks for values would otherwise pile up."""
    graph = context.graph
    if not graph.lock.acquire(blocking=False):
        return
    try:
        burdens = keeping.burdens(graph)
        with contextlib.suppress(AlchemistError):
            _compute(context, [term.base for term in burdens])
        for term in burdens:
            # An error belongs to whoever asks for that value, and must not hold up the others.
            with contextlib.suppress(AlchemistError):
                _compute(context, [term.base])
            graph.overlook(term)
    finally:
        graph.lock.release()


def _compute(context: Recovery, wanted: list[Term]) -> None:
    """Empties `wanted`."""
    order: list[Term] = []
    extras: list[Term] = []
    try:
        wanted[:] = [term for term in wanted if term.is_pending]
        order += walk(wanted)
        extras += keeping.worth_storing(context.graph, order, set(wanted), lambda: _room(context))
        if len(order) > _PROGRAM_STEPS:
            _compute_in_parts(context, order, set(wanted), set(extras))
        elif wanted:
            _store(context, wanted, extras)
    finally:
        for terms in (wanted, order, extras):
            terms.clear()  # A traceback must not keep their arrays on the server.


def _compute_in_parts(
    context: Recovery, order: list[Term], wanted: Collection[Term], extras: Collection[Term]
) -> None:
    """Cuts a long `walk` where the fewest bytes must pass from one program to the next."""
    last_use = {id(x): place for place, term in enumerate(order) for x in term.operands}
    spans = [0 if term.is_bare else last_use.get(id(term), 0) for term in order]
    changes = [0] * len(order)
    for place, (term, end) in enumerate(zip(order, spans, strict=True)):
        if end:
            changes[place] += term.nbytes
            changes[end] -= term.nbytes
    passing = list(itertools.accumulate(changes))
    start, total = 0, len(order)
    while start < total:
        last = total - 1
        if total - start > _PROGRAM_STEPS:
            ends = range(start + _PROGRAM_STEPS - 1, start + _PROGRAM_STEPS // 2, -1)
            last = min(ends, key=passing.__getitem__)
        part = order[: last + 1 - start]
        needed = [x for i, x in enumerate(part, start) if spans[i] > last or x in wanted]
        _store(context, needed, [term for term in part if term in extras])
        del order[: len(part)]
        start = last + 1


def _store(context: Recovery, needed: Sequence[Term], extras: Sequence[Term]) -> None:
    if not set(extras).issubset(needed):
        with contextlib.suppress(OutOfMemoryError):
            return _run(context, [*needed, *extras])
    return _run(context, needed)


def _run(context: Recovery, terms: Sequence[Term]) -> None:
    outputs = list(dict.fromkeys(term.base for term in terms if term.base.is_pending))
    order = walk(outputs)
    inputs: list[Array] = []
    try:
        if not outputs:
            return
        program = _program(order, outputs)
        inputs += (Array._of(context, term) for term in order if not term.is_pending)
        made = dict(
            _calls.call(context, "array", "evaluate", {"program": program, "arrays": inputs})
        )
        for number, term in enumerate(outputs):
            term.source, term.depth = made[str(number)]._term().source, 0
            context.graph.overlook(term)
        for term in order:
            term.runs += 1
    finally:
        # A traceback must not keep their arrays on the server.
        for array in inputs:
            array._release()
        outputs.clear()
        order.clear()


def _program(order: Sequence[Term], outputs: Sequence[Term]) -> str:
    numbers = {term: number for number, term in enumerate(order)}
    inputs = itertools.count()
    names = {dtype: dtype.name for dtype in {term.dtype for term in order}}
    steps: list[Json] = []
    for term in order:
        op, of, fields = term.recipe or ("input", (), {"array": next(inputs)})
        if isinstance(term.source, Hold) and term.source.node.stored.order:
            fields["from_spark"] = True
        step = {"op": op, "of": [numbers[operand] for operand in of], "shape": term.shape}
        steps.append({**step, "dtype": names[term.dtype], **fields})
    program = {"steps": steps, "outputs": [numbers[term] for term in outputs]}
    return json.dumps(program, separators=(",", ":"))


def _room(context: Recovery) -> int:
    status = context.persist(lambda session: session.request({"op": "status"}))
    free = min(worker["memory_limit"] - worker["memory_used"] for worker in status["workers"])
    return int(free) * context.session.workers
