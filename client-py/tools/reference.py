"""The API reference, as Markdown made from the docstrings. Run it to write the pages."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

import surface
from surface import Name

DOCS = Path(__file__).resolve().parents[2] / "docs"
COMMAND = "scripts/env python client-py/tools/reference.py"

_NOTICE = f"<!-- Made from the docstrings by `{COMMAND}`. Edit those, not this. -->"
_SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
_LISTS = ("Parameters", "Returns", "Raises", "Attributes")
_CODE = re.compile(r"``(.+?)``|`(.+?)`", re.DOTALL)
# Their functions are many and are NumPy's, so each gets only a row of a table.
_TABULATED = "alchemist.array"


def pages(modules: Sequence[Name]) -> dict[Path, str]:
    index = [
        "# Python API reference",
        "Every public name. Any other, and any that begins with one underscore, may change in any "
        "release. The [guide](python.md) shows how they work together.",
        _table(
            ("Module", "Has"),
            [(f"[`{x.path}`](reference/{x.path}.md)", _summary(x)) for x in modules],
        ),
    ]
    blocks = {DOCS / "reference" / f"{x.path}.md": list(_module(x)) for x in modules}
    return {
        path: "\n\n".join([_NOTICE, *filter(None, parts)]) + "\n"
        for path, parts in {DOCS / "reference.md": index, **blocks}.items()
    }


def _module(module: Name) -> Iterator[str]:
    yield f"# `{module.path}`"
    yield from _docstring(module.doc)
    functions, classes, values = (
        [name for name in module.members if name.kind == kind]
        for kind in ("function", "class", "value")
    )
    errors = [name for name in classes if issubclass(name.value, BaseException)]
    tuples = [name for name in classes if issubclass(name.value, tuple)]
    if module.path.startswith(_TABULATED):
        yield from ("## Functions", _functions(functions))
    else:
        for function in functions:
            yield from _entry(function, "##", function.last)
    for kind in classes:
        if kind not in errors and kind not in tuples:
            yield from _class(kind)
    if tuples:
        yield "## Named tuples"
        yield _table(("Type", "Is"), [(_call(name), _summary(name)) for name in tuples])
    if errors:
        yield "## Errors and warnings"
        rows = [(f"`{x.last}`", _listed(x.bases), _summary(x)) for x in errors]
        yield _table(("Class", "Derives from", "Means"), rows)
    if values:
        yield from ("## Other names", _listed([name.last for name in values]))


def _class(kind: Name) -> Iterator[str]:
    yield from _entry(kind, "##", kind.last)
    if kind.bases:
        yield f"It has the methods of {_listed(kind.bases)}."
    members = [x for x in kind.members if x.kind != "value" and not x.is_special]
    borrowed = [x for x in members if x.doc == f"As `{_TABULATED}.{x.last}`."]
    members = [member for member in members if member not in borrowed]
    brief = [member for member in members if "\n" not in member.doc]
    if brief:
        yield _table(("Member", "Does"), [(_call(member), _summary(member)) for member in brief])
    if borrowed:
        names = _listed([member.last for member in borrowed])
        yield f"These are the functions of [`{_TABULATED}`]({_TABULATED}.md), as methods: {names}."
    if special := [member.last for member in kind.members if member.is_special]:
        yield f"Special methods: {_listed(special)}."
    for member in members:
        if member not in brief:
            yield from _entry(member, "###", f"{kind.last}.{member.last}")


def _entry(name: Name, level: str, title: str) -> Iterator[str]:
    yield f"{level} `{title}`"
    if name.parameters is not None:
        yield f"```text\n{_wrapped(title + name.parameters)}\n```"
    yield from _docstring(name.doc)


def _functions(functions: Sequence[Name]) -> str:
    """A function with several names has one row."""
    spellings: dict[object, list[Name]] = {}
    for function in functions:
        spellings.setdefault(function.value, []).append(function)
    rows = []
    for first, *others in spellings.values():
        also = f" Also {_listed([other.last for other in others])}." if others else ""
        rows.append((_call(first), " ".join(" ".join(_docstring(first.doc)).split()) + also))
    return _table(("Function", "Does"), rows)


def _docstring(doc: str) -> Iterator[str]:
    """The blocks for a docstring in NumPy's form."""
    introduction, *sections = _SECTION.split(doc)
    yield _prose(introduction.strip())
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        yield f"**{title}**"
        if title in _LISTS:
            items = re.split(r"\n(?=\S)", body.strip())
            yield "\n".join(_item(item, is_named=title != "Returns") for item in items)
        else:
            yield f"```pycon\n{body.strip()}\n```" if title == "Examples" else _prose(body.strip())


def _item(text: str, *, is_named: bool) -> str:
    head, _, meaning = text.partition("\n")
    names, colon, kind = head.partition(" : ")
    label = _listed(names.split(", ")) if colon or is_named else _prose(head)
    label += f" ({_prose(kind)})" if colon else ""
    return f"- {label}: {' '.join(_prose(meaning).split())}" if meaning else f"- {label}"


def _prose(text: str) -> str:
    """Marks code in Markdown's way, and keeps the rest from being read as markup."""
    parts = _CODE.split(text)
    parts[::3] = [re.sub(r"([*<\[])", r"\\\1", part) for part in parts[::3]]
    return "".join(f"`{part}`" if i % 3 else part for i, part in enumerate(parts) if part)


def _summary(name: Name) -> str:
    return " ".join(_prose(name.doc.partition("\n\n")[0]).split())


def _call(name: Name) -> str:
    return f"`{name.last}{name.parameters or ''}`"


def _listed(names: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _wrapped(call: str) -> str:
    return textwrap.fill(call, 96, subsequent_indent="    ", break_on_hyphens=False)


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    escaped = ([cell.replace("|", r"\|") for cell in row] for row in (headings, *rows))
    lines = [f"| {' | '.join(row)} |" for row in escaped]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def _write() -> None:
    (DOCS / "reference").mkdir(exist_ok=True)
    for stale in (DOCS / "reference").glob("*.md"):
        stale.unlink()
    for path, text in pages(surface.modules()).items():
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    _write()
