"""Calls the routines of the `array` library that run at once, and carries row keys through them."""

import contextlib
from collections.abc import Sequence

from alchemist._calls import call
from alchemist._errors import InputError
from alchemist._handle.array import Array


def run(routine: str, within: Array, **arguments: object) -> Array:
    """The one output of a routine, which runs in the context of `within`."""
    result: Array = call(within._recovery, "array", routine, arguments)[0][1]
    return result


def check_paired(*arrays: Array) -> None:
    """Refuses arrays from separate sends from Spark, whose rows need not line up."""
    call(arrays[0]._recovery, "array", "check_paired", {"arrays": arrays})


def is_from_spark(x: Array) -> bool:
    """Whether the order of its rows is an accident of one send."""
    return not x._transposed and x._stored.order is not None


def in_order_of(x: Array, sources: Sequence[Array]) -> Array:
    """`x`, which has rows of the `sources`, and so does not line up with another send either."""
    source = next(filter(is_from_spark, sources), None)
    if source is None or is_from_spark(x):
        return x
    return with_keys_of(run("in_order_of", x, a=x, source=source), [x])


def pointing_into(positions: Array, vector: Array) -> Array:
    """`positions`, marked as those of the elements of `vector`, for `check_positions`."""
    if vector.ndim == 1 and is_from_spark(vector):
        positions._term().points_into = vector._term()
    return positions


def check_positions(x: Array, indices: object) -> None:
    """Refuses to choose rows of `x` by their positions in a separate send from Spark."""
    if isinstance(indices, Array) and (source := indices._term().points_into):
        check_paired(x, Array._of(indices._recovery, source))


def has_keys(x: Array) -> bool:
    return not x._transposed and bool(x._stored.keys)


def with_keys_of(x: Array, sources: Sequence[Array], rows: Array | None = None) -> Array:
    """`x` with the keys of `rows` of the `sources`, if they all have keys and none then repeats."""
    if all(map(has_keys, sources)):
        with contextlib.suppress(InputError):
            return run("with_keys_of", x, a=x, sources=sources, rows=rows)
    return x
