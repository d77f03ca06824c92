"""Answers NumPy's functions with those of `alchemist.array`, which stay on the server."""

import functools
import inspect
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from alchemist import array as xp
from alchemist import linalg
from alchemist._errors import BadTypeError
from alchemist._handle.array import Array
from alchemist._lazy import checks, operands

_Function = Callable[..., Any]
_Parameter = inspect.Parameter

_METHODS = {
    ("add", "reduce"): "sum",
    ("multiply", "reduce"): "prod",
    ("maximum", "reduce"): "max",
    ("minimum", "reduce"): "min",
    ("fmax", "reduce"): "nanmax",
    ("fmin", "reduce"): "nanmin",
    ("logical_and", "reduce"): "all",
    ("logical_or", "reduce"): "any",
    ("add", "accumulate"): "cumsum",
    ("multiply", "accumulate"): "cumprod",
}
_RENAMED = {"a_min": "min", "a_max": "max", "newshape": "shape"}


def ufunc(function: np.ufunc, method: str, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
    name = function.__name__
    homes = (home for home in ("numpy", "scipy.special") if _has(home, name, function))
    home = next(homes, None)
    title = ".".join(filter(None, [home, name, None if method == "__call__" else method]))
    ours = name if method in ("__call__", "outer") else _METHODS.get((name, method))
    if home is None or ours not in xp.__all__:
        raise _unsupported(title)
    outputs = options.pop("out", ())
    operands.check_outputs(title, outputs)
    if method not in ("__call__", "outer"):
        options = {key: value for key, value in options.items() if not _is_idle(key, value)}
        result = _call(title, getattr(xp, ours), inputs, {"axis": 0} | options)
        return _written(outputs, result, "unsafe")
    where, dtype = options.pop("where", True), options.pop("dtype", None)
    casting = options.pop("casting", "same_kind")
    if method == "outer":
        left, right = operands.as_arrays(*inputs)
        inputs = left[(..., *[None] * right.ndim)], right
    if dtype is not None and checks.dtype(dtype) != checks.BOOL:
        inputs = [x.astype(dtype, casting=casting) for x in operands.as_arrays(*inputs)]
    result = _call(title, getattr(xp, ours), inputs, options)
    if dtype is not None and getattr(result, "dtype", None) != checks.dtype(dtype):
        raise _unsupported(f"{title} with dtype={checks.dtype(dtype)}")
    if where is not True:
        if len(outputs) != 1:
            raise _unsupported(f"{title} with where= and no out=")
        result = xp.where(where, result, outputs[0])
    if len(outputs) == 1 and function.signature is None:
        result = xp.broadcast_to(result, outputs[0].shape)
    return _written(outputs, result, casting)


def function(
    theirs: _Function, types: Collection[type], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    if not all(issubclass(kind, Array | np.ndarray) for kind in types):
        return NotImplemented
    title = f"{theirs.__module__}.{theirs.__name__}"
    if (ours := _counterpart(theirs.__module__, theirs.__name__)) is None:
        raise _unsupported(title)
    positional, named = _translated(theirs, ours, args, kwargs)
    outputs = (named.pop("out"),) if "out" in named else ()
    operands.check_outputs(title, outputs)
    return _written(outputs, _call(title, ours, positional, named), "same_kind")


def _has(module: str, name: str, value: object) -> bool:
    return getattr(sys.modules.get(module), name, None) is value


def _is_idle(option: str, value: object) -> bool:
    return (option == "dtype" and value is None) or (option == "where" and value is True)


def _counterpart(module: str, name: str) -> _Function | None:
    homes: dict[str, list[Any]] = {
        "numpy": [xp],
        "numpy.linalg": [xp.linalg, linalg],
    }
    return next((getattr(x, name) for x in homes.get(module, ()) if name in x.__all__), None)


@functools.cache
def _signature(function: _Function) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except ValueError:  # Older versions of NumPy give none for functions in C.
        return None


def _translated(
    theirs: _Function, ours: _Function, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """A call of NumPy's function as one of ours, whose optional parameters have the same names."""
    source, target = _signature(theirs), _signature(ours)
    if source is None or target is None:
        return list(args), {name: value for name, value in kwargs.items() if value is not None}
    slots = [x for x in target.parameters.values() if x.kind <= _Parameter.VAR_POSITIONAL]
    positional: list[Any] = []
    named: dict[str, Any] = {}
    for place, (name, value) in enumerate(source.bind(*args, **kwargs).arguments.items()):
        parameter = source.parameters[name]
        slot = slots[place] if len(positional) == place < len(slots) else None
        if parameter.kind == _Parameter.VAR_POSITIONAL:
            positional += value
        elif parameter.kind == _Parameter.VAR_KEYWORD:
            named |= value
        elif slot and (slot.default is slot.empty or slot.kind == slot.POSITIONAL_ONLY):
            positional.append(value)
        elif not _is_default(value, parameter.default):
            named[name if name in target.parameters else _RENAMED.get(name, name)] = value
    return positional, named


def _is_default(value: object, default: object) -> bool:
    is_plain = isinstance(value, str | int | float) and type(value) is type(default)
    return value is default or (is_plain and value == default)


def _call(title: str, ours: _Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if signature := _signature(ours):
        try:
            signature.bind(*args, **kwargs)
        except TypeError:
            unknown = [f"{name}=" for name in kwargs if name not in signature.parameters]
            raise _unsupported(f"{title} with {', '.join(unknown) or 'these arguments'}") from None
    return ours(*args, **kwargs)


def _written(outputs: Sequence[Array | None], result: Any, casting: str) -> Any:
    if not outputs:
        return result
    results = result if isinstance(result, tuple) else (result,)
    pairs = zip(outputs, results, strict=True)
    written = tuple(new if out is None else out._overwrite(new, casting) for out, new in pairs)
    return written if isinstance(result, tuple) else written[0]


def _unsupported(what: str) -> BadTypeError:
    return BadTypeError(
        f"{what} is not supported on the server; to run it here, fetch the values with to_numpy()"
    )
