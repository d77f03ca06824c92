"""Makes a public module show its interface, and nothing of how it is built."""

import inspect
import sys


def publish(name: str) -> None:
    """For the end of the module `name`, which has an ``__all__``.

    ``dir()`` then leaves out its imports. Tracebacks, pickles and ``help()`` name this module for
    its classes and functions, and not the private one that defines them.
    """
    members = vars(sys.modules[name])
    shown = {*members["__all__"], *(key for key in members if key.startswith("__"))}
    for key in shown:
        member = members[key]
        if (inspect.isclass(member) or inspect.isfunction(member)) and member.__name__ == key:
            home = member.__module__
            if home.startswith((f"{name}.", "alchemist.array._", "alchemist._")):
                member.__module__ = name

    def listing() -> list[str]:
        submodules = (key for key in members if f"{name}.{key}" in sys.modules and key[0] != "_")
        return sorted({*shown, *submodules})

    members["__dir__"] = listing
