"""Checks of an estimator's parameters. Each returns the value, or names the parameter."""

import math
import numbers
from typing import NoReturn

import numpy as np

from alchemist._errors import InputError


def integer(estimator: object, name: str, *, least: int) -> int:
    value = getattr(estimator, name)
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        refuse(estimator, name, f"an integer of at least {least}")
    return int(value)


def real(estimator: object, name: str, *, least: float) -> float:
    value = getattr(estimator, name)
    if not isinstance(value, numbers.Real) or not least <= float(value) < math.inf:
        refuse(estimator, name, f"a finite number of at least {least}")
    return float(value)


def flag(estimator: object, *names: str) -> bool:
    """Checks all of `names`, and returns the first."""
    for name in names:
        if not isinstance(getattr(estimator, name), bool | np.bool_):
            refuse(estimator, name, "True or False")
    return bool(getattr(estimator, names[0]))


def choice(estimator: object, name: str, *options: str) -> str:
    value = getattr(estimator, name)
    if not isinstance(value, str) or value not in options:
        refuse(estimator, name, "one of " + ", ".join(map(repr, options)))
    return value


def only(estimator: object, name: str, supported: object, *, because: str) -> None:
    """For a parameter of which only one value, its default, is supported."""
    value = getattr(estimator, name)
    if not (value is supported or (np.isscalar(value) and value == supported)):
        raise InputError(
            f"{type(estimator).__name__} does not support {name}={value!r:.60}: {because}; "
            f"leave {name} at {supported!r}"
        )


def refuse(estimator: object, name: str, wanted: str) -> NoReturn:
    raise InputError(
        f"The {name!r} parameter of {type(estimator).__name__} must be {wanted}, "
        f"not {getattr(estimator, name)!r:.60}"
    )
