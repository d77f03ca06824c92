"""Makes again the arrays that a session lacks, and no others."""

from collections import Counter
from collections.abc import Sequence

from alchemist._control.session import Lease, Session
from alchemist._errors import AlchemistError, InputError, ServerLostError
from alchemist._history import witness
from alchemist._history.graph import Node, Step, live_nodes
from alchemist._wire.description import Description

Leases = dict[Node, Lease]


def take_copies(session: Session, wanted: Sequence[Node], leases: Leases) -> bool:
    """Puts in `leases` the copies that `session` has, and tells whether that is all of `wanted`."""
    for node in wanted:
        if (lease := node.lease(session)) is None:
            return False
        leases[node] = lease
    return True


def rebuild(session: Session, wanted: Sequence[Node], leases: Leases) -> None:
    """Leaves in `leases` a copy of each of `wanted`.

    Steps run in their first order, and each intermediate goes after its last use, so that a long
    history needs no more memory than it did.
    """
    plan = _plan(session, wanted, leases)
    uses = Counter([*wanted, *(node for step in plan for node in step.inputs)])
    for step in sorted(plan, key=lambda step: plan[step][0].serial):
        _replay(session, step, plan[step], leases)
        for node in step.inputs:
            uses[node] -= 1
            if not uses[node]:
                del leases[node]


def _plan(session: Session, wanted: Sequence[Node], leases: Leases) -> dict[Step, list[Node]]:
    """The steps to run, each with the outputs that are needed. Takes the copies that exist."""
    plan: dict[Step, list[Node]] = {}
    pending, visited = list(wanted), set()
    spoiled: Step | None = None
    while pending:
        if (node := pending.pop()) in visited:
            continue
        visited.add(node)
        if take_copies(session, [node], leases) or _load_saved(session, node, leases):
            continue
        if node.step is None:  # Another thread has just let go of it.
            raise InputError("the array has been freed; send or compute it again")
        spoiled = node.saved or spoiled
        if node.step not in plan:
            try:
                node.step.check()
            except ServerLostError:
                if spoiled is None:
                    raise
                # The user did save it, so the advice to do so would mislead.
                raise InputError(cannot_rebuild(spoiled.changed())) from None
            pending += node.step.inputs
        plan.setdefault(node.step, []).append(node)
    return plan


def _load_saved(session: Session, node: Node, leases: Leases) -> bool:
    if saved := node.saved:
        try:
            [lease] = _run(session, saved, [])
        except InputError:  # It was deleted or damaged, so the older steps must serve.
            return False
        if _is_same(lease.stored, saved.made[0]):
            _place(node, lease, leases)
    return node in leases


def _replay(session: Session, step: Step, needed: list[Node], leases: Leases) -> None:
    made = _run(session, step, [leases[node].stored for node in step.inputs])
    try:
        alike = [
            _is_same(new.stored, old) and len(made) == len(step.made)
            for new, old in zip(made, step.made, strict=False)
        ]
        if len(made) != len(step.made) or not all(alike[node.index] for node in needed):
            raise InputError(cannot_rebuild(step.changed()))
        if not witness.agrees(session, step, [lease.stored for lease in made]):
            raise ServerLostError(
                cannot_rebuild(
                    f"{step} now gives other factors than those that were fetched or saved, as it "
                    "may where they are not unique; call it again, or save all its outputs"
                )
            )
        for node in needed:
            _place(node, made[node.index], leases)
        # The outputs that the user still holds come from one run, and cost no second one.
        for node in live_nodes(step.holds):
            is_due = node.step is step and not node.saved and not node.lease(session)
            if is_due and alike[node.index]:
                _place(node, made[node.index], {})
    finally:
        made.clear()  # A traceback must not keep them on the server.


def _run(session: Session, step: Step, inputs: list[Description]) -> list[Lease]:
    try:
        return step.run(session, inputs)
    except ServerLostError:
        raise
    except AlchemistError as error:
        session.check_open()
        cause = f"{step} now fails ({error})"
        if isinstance(error, InputError):
            cause += f"; {step.changed()}"
        raise type(error)(cannot_rebuild(cause)) from None


def _is_same(new: Description, old: Description) -> bool:
    return (new.shape, new.dtype, new.checksum) == (old.shape, old.dtype, old.checksum)


def _place(node: Node, lease: Lease, leases: Leases) -> None:
    leases[node] = lease
    if hold := node.hold():
        hold.lease = lease


def cannot_rebuild(cause: str) -> str:
    return f"cannot rebuild an array that was lost with the server: {cause}"
