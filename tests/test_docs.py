"""Runs the Python examples of the manual."""

import os
import re
import subprocess
import sys

import pytest

from harness import ROOT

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
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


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
