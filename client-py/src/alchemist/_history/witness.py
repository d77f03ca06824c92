"""Checks that a factorisation which runs again gives the factors that the user has seen.

Where factors are not unique, another sharing of the rows may give another valid set. A new U would
then not fit the Vt that was fetched before. So a factor that leaves the server leaves a trace: its
first rows times a fixed vector.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alchemist._control.session import Session
from alchemist._history.graph import Node, Step, ancestry, live_nodes
from alchemist._transfer.download import fetch_first_rows
from alchemist._wire.description import Description

_ROWS = 64
_ROWS_BYTES = 64 << 20
# At most this many evenly spaced columns count, each with an unrelated weight.
_WEIGHTS = np.cos(np.arange(256.0) ** 2) / 256


def note(session: Session, node: Node, values: NDArray[Any] | None = None) -> None:
    """Keeps a trace of `node`, if it is a factor. `values` are all of it, if they are at hand."""
    step = node.step
    if step is None or len(step.made) < 2 or node.index in (step.witnesses or ()):
        return
    if _is_factor(node.stored) and (lease := node.lease(session)):
        has_gaps = lease.stored.stored_rows < lease.stored.shape[0]
        trace = _trace(session, lease.stored, None if has_gaps else values)
        step.witnesses = {**(step.witnesses or {}), node.index: trace}


def note_ancestors(session: Session, node: Node) -> None:
    """For a node whose values outlast its history: the factors behind it must stay as they are."""
    for step in ancestry(node):
        if len(step.made) > 1:
            for output in live_nodes(step.holds):
                note(session, output)


def agrees(session: Session, step: Step, made: Sequence[Description]) -> bool:
    for index, old in (step.witnesses or {}).items():
        # Rounding stays far below this, unless the factor itself is ill-determined.
        eps = np.finfo(made[index].dtype).eps
        tolerance = eps**0.25 * np.abs(old[np.isfinite(old)]).max(initial=0)
        # The first rows of a unit vector may hold nothing but rounding.
        tolerance += eps**0.5 * _WEIGHTS.max()
        new = _trace(session, made[index], None)
        if not np.allclose(new, old, rtol=0, atol=tolerance, equal_nan=True):
            return False
    return True


def _is_factor(array: Description) -> bool:
    # Vectors, such as singular values, are unique. What has a checksum needs no trace.
    is_matrix = len(array.shape) == 2 and array.stored_rows > 0 and array.shape[1] > 0
    return is_matrix and array.dtype.kind == "f" and array.entries is None and not array.checksum


def _trace(session: Session, array: Description, values: NDArray[Any] | None) -> NDArray[Any]:
    columns = array.shape[1]
    rows = min(_ROWS, array.stored_rows, max(1, _ROWS_BYTES // (8 * columns)))
    first = fetch_first_rows(session, array, rows) if values is None else values[:rows]
    spaced = first[:, :: -(-columns // len(_WEIGHTS))]
    # Unlike a product, this warns of no infinity.
    trace: NDArray[Any] = np.einsum("ij,j", spaced, _WEIGHTS[: spaced.shape[1]])
    return trace
