"""Presents a plugin as an object with a function for each routine."""

import collections
import contextlib
import functools
import inspect
import keyword
import textwrap
from collections.abc import Callable
from typing import Any

from alchemist._calls import call, describe_routine, load_library
from alchemist._errors import InputError
from alchemist._recovery import Recovery
from alchemist._wire.link import Json

_TYPE_NAMES = {"array": "Array or array_like", "string": "str"}


class Library:
    """A plugin that is loaded in a context. Its routines are its attributes.

    `Context.register_library` and `Context.library` make one, and its ``help()`` is the plugin's.
    """

    __recovery: Recovery
    __name: str

    def __init__(self) -> None:
        raise TypeError("a library is made by Context.register_library or Context.library")

    def __getattr__(self, routine: str) -> Callable[..., Any]:
        if routine.startswith(("__", "_Library__")):
            raise AttributeError(routine)
        description = describe_routine(self.__recovery.libraries.latest[self.__name], routine)
        return _function(self.__recovery, self.__name, description)

    def __repr__(self) -> str:
        routines = self.__recovery.libraries.latest[self.__name].description["routines"]
        return f"<library {self.__name}: {', '.join(routine['name'] for routine in routines)}>"


def open_library(recovery: Recovery, name: str, path: str | None) -> Library:
    recovery.check_open()
    description = load_library(recovery, name, path).description
    # help() reads the class, so each library gets its own.
    members: dict[str, object] = {
        routine["name"]: staticmethod(_function(recovery, name, routine))
        for routine in description["routines"]
        if not routine["name"].startswith("__")
    }
    members |= {"__doc__": description["help"], "__module__": "alchemist"}
    library: Library = object.__new__(type(name, (Library,), members))
    vars(library).update(_Library__recovery=recovery, _Library__name=name)
    return library


def _function(recovery: Recovery, library: str, description: Json) -> Callable[..., Any]:
    name = description["name"]

    def routine(*positional: object, **named: object) -> Any:
        # Registering the name again may have changed the parameters.
        current = describe_routine(recovery.libraries.latest[library], name)
        outputs = call(recovery, library, name, _bind(current, positional, named))
        if len(outputs) < 2:
            return outputs[0][1] if outputs else None
        names, values = zip(*outputs, strict=True)
        return _result_type(names)(*values)

    routine.__name__ = routine.__qualname__ = name
    routine.__module__ = "alchemist"
    routine.__doc__ = _docstring(description)
    with contextlib.suppress(ValueError):  # Not every list of C names is a Python signature.
        vars(routine)["__signature__"] = _signature(description)
    return routine


def _python_name(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) else name


def _bind(
    description: Json, positional: tuple[object, ...], named: dict[str, object]
) -> dict[str, object]:
    names = [parameter["name"] for parameter in description["parameters"]]
    usage = f"{description['name']}({', '.join(map(_python_name, names))})"
    if len(positional) > len(names):
        raise InputError(f"{usage} was given {len(positional)} arguments, which is too many")
    arguments = dict(zip(names, positional, strict=False))
    spellings = {_python_name(name): name for name in names} | {name: name for name in names}
    for spelling, value in named.items():
        if spelling not in spellings:
            raise InputError(f"{usage} has no parameter {spelling!r}")
        if spellings[spelling] in arguments:
            raise InputError(f"{usage} was given {spelling} twice")
        arguments[spellings[spelling]] = value
    return arguments


@functools.lru_cache(maxsize=256)
def _result_type(names: tuple[str, ...]) -> Callable[..., tuple[Any, ...]]:
    return collections.namedtuple(
        "Result", map(_python_name, names), rename=True, module="alchemist"
    )


def _signature(description: Json) -> inspect.Signature:
    return inspect.Signature(
        [
            inspect.Parameter(
                _python_name(parameter["name"]),
                inspect.Parameter.POSITIONAL_OR_KEYWORD,
                default=None if parameter["optional"] else inspect.Parameter.empty,
            )
            for parameter in description["parameters"]
        ]
    )


def _docstring(description: Json) -> str:
    lines = [description["help"]]
    if description["parameters"]:
        lines += ["", "Parameters", "----------"]
    for parameter in description["parameters"]:
        kind = _TYPE_NAMES.get(parameter["type"], parameter["type"])
        kind = f"list of {kind}" if parameter["list"] else kind
        optional = ", optional" if parameter["optional"] else ""
        lines.append(f"{_python_name(parameter['name'])} : {kind}{optional}")
        lines += textwrap.indent(parameter["help"], "    ").splitlines()
    return "\n".join(lines)
