"""The public names of the Python client. Both the reference and the record of promises list them.

It takes only what our own code defines, so that no version of another library changes the result.
"""

import dataclasses
import importlib
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Literal

MODULES = (
    "alchemist",
    "alchemist.linalg",
    "alchemist.stats",
    "alchemist.array",
    "alchemist.array.linalg",
    "alchemist.array.random",
    "alchemist.ml",
    "alchemist.spark.ml",
)

# Public, though `import *` leaves them out.
_SPECIAL_NAMES = ("__version__", "__array_api_version__", "__array_namespace_info__")
# How the special methods begin that no user calls.
_MACHINERY = (
    "__annotate",
    "__getstate__",
    "__init",
    "__reduce__",
    "__repr__",
    "__setstate__",
    "__sklearn",
)


@dataclass(frozen=True, eq=False)
class Name:
    """`parameters` is None if it is not to be called. `bases` are the public ones of a class."""

    path: str
    kind: Literal["module", "class", "function", "property", "value"]
    value: Any
    parameters: str | None = None
    bases: tuple[str, ...] = ()
    members: tuple["Name", ...] = ()

    @property
    def last(self) -> str:
        return self.path.rpartition(".")[2]

    @property
    def is_special(self) -> bool:
        return self.last.startswith("__")

    @property
    def doc(self) -> str:
        """Its own docstring, and never one that is inherited or generated."""
        if self.kind == "value":
            return ""
        text = inspect.cleandoc(self.value.__doc__ or "")
        return "" if text.startswith(f"{self.last}(") else text

    def walk(self) -> Iterator["Name"]:
        yield self
        for member in self.members:
            yield from member.walk()


def modules() -> list[Name]:
    return [_module(importlib.import_module(name)) for name in MODULES]


def names() -> list[Name]:
    return [name for module in modules() for name in module.walk()]


def _module(module: ModuleType) -> Name:
    keys = [*module.__all__, *(key for key in _SPECIAL_NAMES if key in vars(module))]
    members = tuple(
        _name(f"{module.__name__}.{key}", value)
        for key in sorted(keys, key=lambda key: (key.lower(), key))
        if not inspect.ismodule(value := getattr(module, key))
    )
    return Name(module.__name__, "module", module, members=members)


def _name(path: str, value: Any) -> Name:
    if inspect.isclass(value) and _is_ours(value) and _path(value) == path:
        return Name(path, "class", value, _constructor(value), _bases(value), _members(path, value))
    if inspect.isroutine(value) and _is_ours(value):
        return Name(path, "function", value, _parameters(value))
    return Name(path, "value", value)


def _members(path: str, kind: type[Any]) -> tuple[Name, ...]:
    is_dataclass = dataclasses.is_dataclass(kind)
    fields = [x.name for x in dataclasses.fields(kind)] if is_dataclass else []
    members = [Name(f"{path}.{key}", "value", None) for key in getattr(kind, "_fields", fields)]
    for key in dir(kind):
        value = inspect.getattr_static(kind, key, None)
        # A dataclass has other special methods in each version of Python.
        is_special = key.startswith("__") and key.endswith("__") and not is_dataclass
        if (key.startswith("_") and not is_special) or key.startswith(_MACHINERY):
            continue
        if isinstance(value, property) and _is_ours(value.fget):
            members.append(Name(f"{path}.{key}", "property", value))
        elif inspect.isfunction(value) and _is_ours(value):
            parameters = None if is_special else _parameters(value, skip=1)
            members.append(Name(f"{path}.{key}", "function", value, parameters))
    return tuple(members)


def _constructor(kind: type[Any]) -> str | None:
    """None for errors, records, and classes that only we make."""
    if issubclass(kind, tuple):
        return _parameters(kind)
    if dataclasses.is_dataclass(kind) or not _is_ours(kind.__init__):
        return None
    parameters = _parameters(kind.__init__, skip=1)
    return None if parameters == "()" else parameters


def _bases(kind: type[Any]) -> tuple[str, ...]:
    """Those that our code names. A private one of ours is looked through."""
    found: list[str] = []
    for base in kind.__bases__:
        if _is_ours(base) and base.__module__ not in MODULES:
            found += _bases(base)
        elif base is not object and not base.__name__.startswith("_"):
            found.append(base.__name__)
    return tuple(dict.fromkeys(found))


def _parameters(function: Any, skip: int = 0) -> str:
    kept = list(inspect.signature(function).parameters.values())[skip:]
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in kept]))


def _path(kind: type[Any]) -> str:
    return f"{kind.__module__}.{kind.__name__}"


def _is_ours(value: object) -> bool:
    return str(getattr(value, "__module__", "")).partition(".")[0] == "alchemist"
