"""The record of the public Python names, a line for each. Run it to add those that are new.

A release's record is never edited. A later one lists only what it adds, so a function that has
gained a parameter has a line in each.
"""

import ast
import inspect
from collections.abc import Iterable
from pathlib import Path

import alchemist
import surface

RECORDS = Path(__file__).resolve().parents[2] / "tests" / "release"
_FILE = "python-names.txt"
_Parameter = inspect.Parameter


def line(name: surface.Name) -> str:
    """Such as ``function alchemist.stats.cov(A, *, ddof=1)`` or ``class a.B < Base Other``."""
    bases = f" < {' '.join(name.bases)}" if name.bases else ""
    return f"{name.kind} {name.path}{name.parameters or ''}{bases}"


def recorded() -> list[str]:
    files = sorted(RECORDS.glob(f"*/{_FILE}"))
    return [each for file in files for each in file.read_text(encoding="utf-8").splitlines()]


def unrecorded(names: Iterable[surface.Name]) -> list[str]:
    known = set(recorded())
    return [each for each in map(line, names) if each not in known]


def broken(promised: Iterable[str], names: Iterable[surface.Name]) -> list[str]:
    """The `promised` lines that `names` do not honour, each with what is there now."""
    today = {name.path: name for name in names}
    found = []
    for promise in promised:
        declaration, _, bases = promise.partition(" < ")
        head, bracket, rest = declaration.partition("(")
        kind, path = head.split()
        if (name := today.get(path)) is None:
            found.append(f"{promise}: it is gone")
            continue
        ancestors = {base.__name__ for base in getattr(name.value, "__mro__", ())}
        if not (
            kind in (name.kind, "value")
            and ancestors.issuperset(bases.split())
            and (not bracket or (name.parameters and _accepts(name.parameters, bracket + rest)))
        ):
            found.append(f"{promise}: it is now {line(name)}")
    return found


def _accepts(new: str, old: str) -> bool:
    """Whether each call that the parameters `old` allow means the same with `new`."""
    left = _parse(new)
    places = [each for each in left if each.kind <= _Parameter.POSITIONAL_OR_KEYWORD]
    for place, before in enumerate(_parse(old)):
        if before.kind <= _Parameter.POSITIONAL_OR_KEYWORD:
            matches = places[place : place + 1]
        elif before.kind == _Parameter.KEYWORD_ONLY:
            matches = [each for each in left if each.name == before.name]
        else:
            matches = [each for each in left if each.kind == before.kind]
        if not matches or not _serves(matches[0], before):
            return False
        left.remove(matches[0])
        # A new place would take the first of *args.
        if before.kind == _Parameter.VAR_POSITIONAL and len(places) > place:
            return False
    variadic = (_Parameter.VAR_POSITIONAL, _Parameter.VAR_KEYWORD)
    return all(each.default is not each.empty or each.kind in variadic for each in left)


def _serves(new: _Parameter, old: _Parameter) -> bool:
    is_named = old.kind in (_Parameter.POSITIONAL_OR_KEYWORD, _Parameter.KEYWORD_ONLY)
    return (
        new.kind in (old.kind, _Parameter.POSITIONAL_OR_KEYWORD)
        and (new.name == old.name or not is_named)
        and old.default in (old.empty, new.default)
    )


def _parse(parameters: str) -> list[_Parameter]:
    """Each default stays as its text."""
    [function] = ast.parse(f"def f{parameters}: pass").body
    assert isinstance(function, ast.FunctionDef)
    given = function.args
    places = [(each, _Parameter.POSITIONAL_ONLY) for each in given.posonlyargs] + [
        (each, _Parameter.POSITIONAL_OR_KEYWORD) for each in given.args
    ]
    defaults = [*[None] * (len(places) - len(given.defaults)), *given.defaults]
    rows = [
        *((each, kind, default) for (each, kind), default in zip(places, defaults, strict=True)),
        (given.vararg, _Parameter.VAR_POSITIONAL, None),
        *(
            (each, _Parameter.KEYWORD_ONLY, default)
            for each, default in zip(given.kwonlyargs, given.kw_defaults, strict=True)
        ),
        (given.kwarg, _Parameter.VAR_KEYWORD, None),
    ]
    return [
        _Parameter(each.arg, kind, default=ast.unparse(default) if default else _Parameter.empty)
        for each, kind, default in rows
        if each
    ]


def _add_new_names() -> None:
    file = RECORDS / ".".join(alchemist.__version__.split(".")[:2]) / _FILE
    if lines := unrecorded(surface.names()):
        file.parent.mkdir(exist_ok=True)
        with file.open("a", encoding="utf-8") as record:
            record.writelines(f"{each}\n" for each in lines)
    print(f"{len(lines)} new lines in {file}")


if __name__ == "__main__":
    _add_new_names()
