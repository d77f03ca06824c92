"""Computing on request."""

from typing import overload

from alchemist._errors import BadTypeError
from alchemist._handle.array import Array
from alchemist._lazy import evaluation, operands


@overload
def execute(array: Array, /) -> Array: ...
@overload
def execute(*arrays: Array) -> tuple[Array, ...]: ...
def execute(*arrays: Array) -> Array | tuple[Array, ...]:
    """Compute the arrays together, so that what they share is read and computed once.

    Returns
    -------
    Array or tuple of Array
        The arguments, now stored on the server. One comes bare.
    """
    for array in arrays:
        if not isinstance(array, Array):
            raise BadTypeError(f"execute takes arrays, as in execute(a, b), not {array!r:.60}")
    if arrays:
        context = operands.context_of(*arrays)
        evaluation.execute(*arrays)
        context.use([array._node() for array in arrays], lambda session, stored: None)
    return arrays[0] if len(arrays) == 1 else arrays
