"""Deals with optional libraries, without importing one that the user has not."""

import importlib.util
import sys


def is_instance(data: object, module: str, *classes: str) -> bool:
    loaded = sys.modules.get(module)
    return any(isinstance(data, getattr(loaded, name, ())) for name in classes)


def require(module: str, package: str, *, by: str) -> None:
    """Says what to install, if `module` is missing."""
    if sys.modules.get(module) is None and importlib.util.find_spec(module) is None:
        raise ModuleNotFoundError(
            f"{by} needs {package}; install it with pip install {package}", name=module
        )
