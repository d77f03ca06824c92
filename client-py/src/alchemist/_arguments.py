"""Checks the arguments of a routine, and makes values for the wire of them."""

import base64
import math
import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from alchemist._errors import InputError
from alchemist._handle.array import Array
from alchemist._history.graph import Node
from alchemist._recovery import Recovery
from alchemist._send import send
from alchemist._wire.description import Description
from alchemist._wire.link import Json

# About what a value takes in this process, apart from its text.
_VALUE_BYTES = 256
_EXPECTED = {
    "bool": "True or False",
    "int": "an integer of at most 64 bits",
    "float": "a real number",
    "string": "a string",
    "path": "a path",
    "bytes": "bytes",
}


def check_same_context(recovery: Recovery, array: Array) -> None:
    array._check_live()
    if array._recovery is not recovery:
        raise InputError(
            "cannot mix arrays or libraries of different contexts; "
            "move an array with ac.send(A.to_numpy())"
        )


class Arguments:
    """Checks arguments against their parameters, and only then computes or sends the arrays.

    An array's id differs in each session, so in `values` it is its number among `inputs`.
    """

    def __init__(self, recovery: Recovery, routine: str) -> None:
        self.values: Json = {}
        self.inputs: list[Node] = []
        self.paths: list[str] = []
        self.size = 0
        self.sent: list[Array] = []
        self._recovery = recovery
        self._routine = routine
        # By identity, so that `matmul(x, x)` sends x once: the data, and its value to fill in.
        self._arrays: dict[int, tuple[object, Json]] = {}

    def encode(self, parameters: list[Json], arguments: Mapping[str, object]) -> None:
        for parameter in parameters:
            name = parameter["name"]
            if (argument := arguments.get(name)) is not None:
                encode = self._list if parameter["list"] else self._value
                self.values[name] = encode(name, parameter["type"], argument)
            elif not parameter["optional"]:
                raise InputError(f"{self._routine} needs the argument {name}")
        if pending := [
            x for x, _ in self._arrays.values() if isinstance(x, Array) and x._is_pending
        ]:
            Array._compute(pending)
        for data, value in self._arrays.values():
            if not isinstance(data, Array):
                [data] = send(self._recovery, data)
                self.sent.append(data)
            node, transposed = data._operand()
            value["array"] = (len(self.inputs), transposed)
            self.inputs.append(node)

    def _list(self, name: str, kind: str, items: object) -> Json:
        if kind == "path" and isinstance(items, str | bytes | os.PathLike):
            items = [items]
        is_text = isinstance(items, str | bytes)
        if is_text or not isinstance(items, Iterable) or getattr(items, "ndim", 1) == 0:
            raise InputError(
                f"{name} of {self._routine} must be a list of {kind}, not a {type(items).__name__}"
            )
        return {"list": [self._value(f"{name}[{i}]", kind, item) for i, item in enumerate(items)]}

    def _value(self, name: str, kind: str, argument: object) -> Json:
        if kind == "array":
            if isinstance(argument, Array):
                check_same_context(self._recovery, argument)
            return self._arrays.setdefault(id(argument), (argument, {}))[1]
        if (scalar := _scalar(kind, argument)) is None:
            raise InputError(
                f"{name} of {self._routine} must be {_EXPECTED.get(kind, kind)}, "
                f"not {argument!r:.60}"
            )
        self.size += _VALUE_BYTES + (len(scalar) if isinstance(scalar, str) else 0)
        if kind == "path":
            self.paths.append(str(scalar))
        return {"string" if kind == "path" else kind: scalar}


def with_ids(values: Json, inputs: Sequence[Description]) -> Json:
    """The `values` of `Arguments`, for a session in which its inputs are these."""
    return {name: _with_id(value, inputs) for name, value in values.items()}


def _with_id(value: Json, inputs: Sequence[Description]) -> Json:
    if "array" in value:
        number, transposed = value["array"]
        return {"array": {"id": inputs[number].id, "transposed": transposed}}
    if "list" in value:
        return {"list": [_with_id(item, inputs) for item in value["list"]]}
    return value


def _scalar(kind: str, argument: object) -> object:
    """The JSON for `argument` as a `kind`, or None if it is not one."""
    if isinstance(argument, Array | np.ndarray) and argument.ndim == 0:
        argument = argument.item()
    if isinstance(argument, bool | np.bool_):
        return bool(argument) if kind == "bool" else None
    if kind == "int" and isinstance(argument, numbers.Integral):
        return int(argument) if -(2**63) <= int(argument) < 2**63 else None
    if kind == "float" and isinstance(argument, numbers.Real):
        try:
            real = float(argument)
        except OverflowError:
            return None
        if math.isfinite(real):
            return real
        return "NaN" if math.isnan(real) else "Infinity" if real > 0 else "-Infinity"
    if kind == "string" and isinstance(argument, str | os.PathLike):
        return valid_text(os.fsdecode(argument))
    if kind == "path" and isinstance(argument, str | bytes | os.PathLike):
        return absolute_path(argument)
    if kind == "bytes" and isinstance(argument, bytes | bytearray | memoryview):
        return base64.b64encode(bytes(argument)).decode()
    return None


def absolute_path(path: str | bytes | os.PathLike[Any]) -> str:
    """`path` for a server, which has its own working folder. Only it can resolve `..` and links."""
    text = os.path.expanduser(os.fsdecode(path))
    if not text or "\0" in text:
        raise InputError(f"{text!r:.60} is not a path")
    return valid_text(text if os.path.isabs(text) else os.path.join(os.getcwd(), text))


def valid_text(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(f"{text!r:.60} is not valid Unicode") from None
    return text
