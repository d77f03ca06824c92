"""Today's headers only add to those of release 0.1."""

import re
import subprocess
from pathlib import Path

import pytest

from harness import ROOT

FROZEN = Path(__file__).parent / "0.1" / "plugin"
TODAY = ROOT / "libraries" / "abi" / "include"
VERSION = "ALCHEMIST_ABI_VERSION"


def code_of(folder):
    text = "".join(header.read_text() for header in sorted(folder.glob("*.h")))
    return " ".join(re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL).split())


def members_of(folder):
    """The declarations in each struct, in order."""
    structs = re.findall(r"struct (alchemist_\w+) \{(.*?); \}", code_of(folder))
    return {name: body.strip().split("; ") for name, body in structs}


def fields_of(declarations):
    for declaration in declarations:
        callback = re.search(r"\(\*(\w+)\)", declaration)
        yield from callback.groups() if callback else re.findall(r"(\w+)(?:,|$)", declaration)


def measure(folder, scratch):
    """Each constant's value, struct's size and field's offset, as the compiler has them."""
    facts = re.findall(r"#define (ALCHEMIST_\w+) (?!#)", code_of(folder))
    for struct, declarations in members_of(folder).items():
        facts.append(f"sizeof({struct})")
        facts += [f"offsetof({struct}, {field})" for field in fields_of(declarations)]
    lines = "".join(f'printf("%ld ", (long){fact});' for fact in facts)
    source = f"#include <stdio.h>\n#include <alchemist_scalapack.h>\nint main(void) {{{lines}}}"
    command = ["mpicc", f"-I{folder}", "-x", "c", "-", "-o", scratch / "measure"]
    subprocess.run(command, input=source, text=True, check=True, timeout=60)
    values = subprocess.check_output(scratch / "measure", timeout=60).split()
    return dict(zip(facts, map(int, values), strict=True))


def broken_promises(folder, scratch):
    then, now = measure(FROZEN, scratch), measure(folder, scratch)
    added, members = now.keys() - then.keys(), members_of(folder)
    for struct, declarations in members_of(FROZEN).items():
        if members.get(struct, [])[: len(declarations)] != declarations:
            yield f"{struct} must start with the same declarations"
        # An old plugin's padding is within its size, and may hold anything.
        size = then.pop(f"sizeof({struct})")
        for fact in added:
            if fact.startswith(f"offsetof({struct},") and now[fact] < size:
                yield f"{fact} is new, so it must be at least {size}"
    if now[VERSION] < then.pop(VERSION) + bool(added):
        yield f"{VERSION} must rise with an addition, so that older servers refuse its plugins"
    yield from (f"{fact} must be {value}" for fact, value in then.items() if now.get(fact) != value)


def test_the_headers_keep_every_promised_declaration_offset_and_value(tmp_path):
    broken = list(broken_promises(TODAY, tmp_path))
    assert not broken, f"release 0.1 promised otherwise: {broken}"


@pytest.mark.parametrize(
    ("old", "new", "version", "complaint"),
    [
        ("} alchemist_panel;", "int64_t more; } alchemist_panel;", 2, None),
        ("} alchemist_panel;", "int64_t more; } alchemist_panel;", 1, "must rise"),
        ("} alchemist_panel;", "int32_t more; } alchemist_panel;", 2, "must be at least"),
        ("ALCHEMIST_LIST 2", "ALCHEMIST_LIST 8", 2, "ALCHEMIST_LIST must be 2"),
        ("double fraction", "float fraction", 2, "same declarations"),
    ],
)
def test_the_check_passes_only_a_sound_addition(tmp_path, old, new, version, complaint):
    for header in FROZEN.glob("*.h"):
        text = header.read_text().replace(f"{VERSION} 1", f"{VERSION} {version}")
        (tmp_path / header.name).write_text(text.replace(old, new))
    broken = [complaint in line for line in broken_promises(tmp_path, tmp_path)]
    assert broken == ([True] if complaint else [])


def test_the_frozen_plugin_uses_every_callback_and_field():
    source = (FROZEN / "plugin.c").read_text()
    used = set(re.findall(r"(?:\.|->)(\w+)", source))
    fields = {field for members in members_of(FROZEN).values() for field in fields_of(members)}
    assert {"pin_to_read", "grid_column", "diagnose"} <= fields <= used
