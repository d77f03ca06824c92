"""The record: a handle keeps its name, a name its term, and a pending term its operands.

A term that has been computed keeps its array instead. So its past goes, and with it the arrays that
only its past needed.
"""

import itertools
import math
import threading
import weakref
from collections.abc import Container, Iterable
from typing import Any, NamedTuple

import numpy as np

from alchemist._history.graph import Hold, Node
from alchemist._wire.link import Json

TRANSPOSE = {"start": (0, 0), "axes": ((1, 1), (0, 1))}
# A review is due after this many steps, or as many as the last one found, so that its cost for each
# step is constant. A new array counts as some steps, and one more for each `_BYTES_PER_STEP`.
REVIEW_STEPS = 50_000
_STEPS_PER_ARRAY = 100
_BYTES_PER_STEP = 64

_serials = itertools.count()


class Recipe(NamedTuple):
    """A step of the plugin's program."""

    op: str
    of: tuple["Term", ...]
    fields: Json


class Term:
    """One immutable value. `source` changes once, from a recipe to the array that it gave."""

    __slots__ = ("depth", "dtype", "loop", "name", "points_into", "runs", "shape", "source")

    def __init__(
        self, source: Recipe | Hold, shape: tuple[int, ...], dtype: np.dtype[Any], depth: int = 0
    ) -> None:
        self.source, self.shape, self.dtype, self.depth = source, shape, dtype, depth
        self.name: weakref.ref[Name] | None = None
        # How often it has been computed and not stored.
        self.runs = 0
        # If it was stored as the state of a loop, the op that made it.
        self.loop: str | None = None
        # If its values are the positions of rows that came from Spark, the array with those rows.
        self.points_into: Term | None = None

    @property
    def recipe(self) -> Recipe | None:
        source = self.source
        return source if isinstance(source, Recipe) else None

    @property
    def operands(self) -> tuple["Term", ...]:
        source = self.source
        return source.of if isinstance(source, Recipe) else ()

    @property
    def is_pending(self) -> bool:
        return isinstance(self.source, Recipe)

    @property
    def is_named(self) -> bool:
        """Whether the user still has a handle to it."""
        return self.name is not None and self.name() is not None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """What it takes on the server. A pending term is taken to be dense."""
        source = self.source
        if isinstance(source, Hold):
            return source.node.stored.nbytes
        return self.size * self.dtype.itemsize

    @property
    def base(self) -> "Term":
        """What is stored for it: itself, but for a matrix's transpose, which travels as a flag."""
        source = self.source
        if isinstance(source, Recipe) and source.op == "view" and source.fields == TRANSPOSE:
            [operand] = source.of
            if operand.shape == self.shape[::-1]:
                return operand
        return self

    @property
    def is_transpose(self) -> bool:
        return self.base is not self

    def operand(self) -> tuple[Node, bool] | None:
        """The node of its `base` and `is_transpose`, unless the base is pending."""
        base = self.base
        source = base.source
        return (source.node, base is not self) if isinstance(source, Hold) else None

    @property
    def is_bare(self) -> bool:
        """Whether reading it costs no more than reading a stored copy would."""
        term = self
        for _ in range(4):
            recipe = term.recipe
            if recipe is None or recipe.op in ("constant", "position"):
                return True
            if recipe.op not in ("view", "reshape"):
                break
            [term] = recipe.of
        return False


class Name:
    """What the handles to one term share. Recipes do not keep it, so it tells who holds a term."""

    __slots__ = ("__weakref__", "serial", "term")

    def __init__(self, term: Term) -> None:
        self.term = term
        self.serial = next(_serials)


class Graph:
    """The pending terms of one context. Any thread may add some; one with `lock` may compute."""

    def __init__(self) -> None:
        # A signal handler may come here in the middle of an evaluation.
        self.lock = threading.RLock()
        self.credit = REVIEW_STEPS
        self._names: set[weakref.ref[Name]] = set()

    def name(self, term: Term) -> Name:
        name = None if term.name is None else term.name()
        if name is None:
            name = Name(term)
            if term.is_pending:
                # The callback is built in, so a Ctrl-C cannot land in it and be lost.
                term.name = ref = weakref.ref(name, self._names.discard)
                self._names.add(ref)
                self.credit -= 1
            else:
                term.name = weakref.ref(name)
        return name

    def count_array(self, nbytes: int) -> None:
        self.credit -= _STEPS_PER_ARRAY + nbytes // _BYTES_PER_STEP

    def named_and_pending(self) -> list[Term]:
        """Oldest first."""
        names = [name for ref in self._names.copy() if (name := ref())]
        names.sort(key=lambda name: name.serial)
        return [name.term for name in names if name.term.is_pending]

    def overlook(self, term: Term) -> None:
        """Leaves `term` out of `named_and_pending`."""
        if term.name is not None and term.name() is not None:
            self._names.discard(term.name)


def walk(roots: Iterable[Term], known: Container[Term] = ()) -> list[Term]:
    """`roots` and the terms behind them, less those that are `known`, each after its operands.

    The deepest operand comes first, so that few values wait for their use at any point.
    """
    order: list[Term] = []
    seen: set[Term] = set()
    stack = [(root, False) for root in roots][::-1]
    while stack:
        term, is_ready = stack.pop()
        if is_ready:
            order.append(term)
        elif term not in seen and term not in known:
            seen.add(term)
            stack.append((term, True))
            stack += [(operand, False) for operand in sorted(term.operands, key=_depth)]
    return order


def _depth(term: Term) -> int:
    return term.depth
