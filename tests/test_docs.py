"""Runs the Python examples of the manual, and follows its links."""

import itertools
import os
import re
import subprocess
import sys

import pytest

from harness import ROOT
from manual import FENCE

PAGES = [
    "README.md",
    *(
        f"docs/{name}.md"
        for name in [
            "arrays",
            "linalg",
            "python",
            "spark",
            "files",
            "sparse",
            "saved-arrays",
            "models",
        ]
    ),
]
MANUAL = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("deploy/**/*.md")])


def program_and_output(page):
    """A page's `python` blocks as one program, and the `text` blocks that follow them."""
    text = page.read_text()
    program, output, previous = "", [], None
    for block in FENCE.finditer(text):
        language, body = block.groups()
        if language == "python":
            # Blank lines keep a traceback's line numbers those of the page.
            program += "\n" * (text.count("\n", 0, block.start(2)) - program.count("\n")) + body
        elif language == "text" and previous == "python":
            output.append(body)
        previous = language
    return program, output


@pytest.mark.parametrize("page", PAGES)
def test_the_python_examples_run_and_print_what_the_page_shows(page, tmp_path):
    program, output = program_and_output(ROOT / page)
    assert program, f"{page} has no Python example"
    ran = subprocess.run(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        env=os.environ | {"PYTHONUTF8": "1", "SPARK_LOCAL_IP": "127.0.0.1"},
        capture_output=True,
        encoding="utf-8",
        timeout=100,
    )
    assert ran.returncode == 0, ran.stderr
    for shown in output:
        assert shown in ran.stdout


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    found = set()
    for heading in re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE):
        anchor = name = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        repeats = itertools.count(1)
        while anchor in found:
            anchor = f"{name}-{next(repeats)}"
        found.add(anchor)
    return found


def broken_links(page):
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                yield link


def test_every_link_leads_to_a_file_and_a_heading():
    assert ROOT / "README.md" in MANUAL
    broken = [f"{page}: {link}" for page in MANUAL for link in broken_links(page)]
    assert not broken, "\n".join(broken)


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "page.md"
    good = "[a](#the-af-call) [b](page.md#the-af-call-1) `f[0](x)`"
    page.write_text(f"# The `A.f` call\n# The A.f call\n{good} [c](#gone) ![`d`](gone.svg)")
    assert list(broken_links(page)) == ["#gone", "gone.svg"]
