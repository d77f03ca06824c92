"""Decides what to store besides what was asked for, and what to compute unasked.

Storing every named intermediate would undo fusion. Storing none would make a loop compute its whole
past at each turn.
"""

from collections.abc import Callable, Sequence, Set

from alchemist._lazy.graph import REVIEW_STEPS, Graph, Term, walk

# A summary is at most this large, and comes from something at least `_SHRINKAGE` times larger.
_SUMMARY_BYTES = 1 << 20
_SHRINKAGE = 16
_SUMMARIES = 64
# The next state of a loop is sought among this many of the latest names.
_LATEST_NAMES = 16

# Pending terms may keep this much that has no handle, before those that would free it are computed.
_ORPHAN_BYTES = 4 << 20
_ORPHANS = 1000


def worth_storing(
    graph: Graph, order: Sequence[Term], wanted: Set[Term], room: Callable[[], int]
) -> list[Term]:
    """The other terms of a `walk` that are likely to be wanted again, and have room.

    `room` tells the bytes that the server has free.
    """
    carried = _carried(graph, order)
    if not carried and not any(x.is_named and not x.is_bare and x not in wanted for x in order):
        return []
    # A state with no more elements than an input takes its place, be that spilled or sparse.
    allowance = max((term.size for term in order if not term.is_pending), default=0)
    states, reused = _states_of_loops(order, carried), _reused(order, wanted)
    chosen = [term for term in states if term.is_named and term.size <= allowance] + _summaries(
        order
    )
    settled = {*wanted, *chosen}
    doubtful = [term for term in dict.fromkeys((*states, *reused)) if term not in settled]
    if sum(term.nbytes for term in doubtful) <= _SUMMARY_BYTES:
        return chosen + doubtful
    left = room() // 2
    for term in doubtful:
        if term.nbytes <= left:
            chosen.append(term)
            left -= term.nbytes
    return chosen


def _carried(graph: Graph, order: Sequence[Term]) -> set[Term]:
    """The terms of `order` that later ones rest on, if nameless steps keep being computed again.

    A loop that prints its loss after it has updated its weights asks only for the old weights,
    which have no name any more.
    """
    if not any(term.runs >= 2 and not term.is_named and not term.is_bare for term in order):
        return set()
    known = set(order)
    later = walk(graph.named_and_pending()[-_LATEST_NAMES:], known)
    return {operand for term in later for operand in term.operands if operand in known}


def _states_of_loops(order: Sequence[Term], carried: Set[Term]) -> list[Term]:
    """Terms that have taken over the name of one that was computed before, as in ``x = f(x)``.

    Such a term rests on nameless steps that have run more often than itself. From then on, the
    next state is known by its op and shape, and is stored the first time.
    """
    states = []
    runs: dict[Term, int] = {}
    loops: dict[Term, tuple[str, tuple[int, ...]] | None] = {}
    for term in order:
        recipe = term.recipe
        if recipe is None:
            runs[term], loops[term] = 0, (term.loop, term.shape) if term.loop else None
            continue
        inherited = {loops[operand] for operand in recipe.of} - {None}
        runs[term] = max([0 if term.is_bare else term.runs, *(runs[x] for x in recipe.of)])
        loops[term] = max(inherited, key=str, default=None)
        if (term.is_named or term in carried) and not term.is_bare:
            if runs[term] > term.runs or (recipe.op, term.shape) in inherited:
                states.append(term)
                term.loop, loops[term] = recipe.op, (recipe.op, term.shape)
            runs[term] = 0
    return states


def _reused(order: Sequence[Term], wanted: Set[Term]) -> list[Term]:
    """The outermost terms that are being computed for the third time."""
    reused = []
    exposed = set(wanted)
    for term in reversed(order):
        if term not in exposed:
            continue
        if term.runs >= 2 and term.is_named and not term.is_bare:
            reused.append(term)
        else:
            exposed.update(term.operands)
    return reused


def _summaries(order: Sequence[Term]) -> list[Term]:
    """Small results of much work, such as the means of columns."""
    summaries = []
    largest: dict[Term, int] = {}
    for term in order:
        size = term.nbytes
        largest[term] = max([size, *(largest[operand] for operand in term.operands)])
        is_small = size <= _SUMMARY_BYTES and size * _SHRINKAGE <= largest[term]
        if is_small and term.is_named and not term.is_bare:
            summaries.append(term)
    return summaries[-_SUMMARIES:]


def burdens(graph: Graph) -> list[Term]:
    """The named terms that keep too many steps, or arrays that nothing else needs.

    Each step is charged to the oldest term that keeps it.
    """
    charged: set[Term] = set()
    long, heavy, gain = [], [], 0
    for term in graph.named_and_pending():
        behind = walk([term], charged)
        orphans = [x for x in behind if not x.is_pending and not x.is_named]
        held = sum(orphan.nbytes for orphan in orphans)
        charged.update(x for x in behind if x.is_pending)
        if len(behind) > REVIEW_STEPS or len(orphans) > _ORPHANS:
            long.append(term)
        elif orphans and held >= 2 * (size := _likely_bytes(term, orphans)):
            heavy.append(term)
            gain += held - size
    graph.credit = max(REVIEW_STEPS, len(charged))
    return long + heavy if gain >= _ORPHAN_BYTES else long


def _likely_bytes(term: Term, inputs: Sequence[Term]) -> int:
    """Those of its largest input of the same shape and type, which may be sparse."""
    alike = (x.nbytes for x in inputs if (x.shape, x.dtype) == (term.shape, term.dtype))
    return max(alike, default=term.nbytes)
