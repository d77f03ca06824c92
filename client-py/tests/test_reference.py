"""The API reference is current and whole, and the examples in docstrings run."""

import doctest

import reference
import surface


def test_the_pages_are_those_that_the_docstrings_give():
    pages = reference.pages(surface.modules())
    files = [reference.DOCS / "reference.md", *(reference.DOCS / "reference").iterdir()]
    written = {file: file.read_text(encoding="utf-8") for file in files}
    stale = [file.name for file in {*pages, *written} if pages.get(file) != written.get(file)]
    assert not stale, f"run `{reference.COMMAND}`"


def test_every_public_name_has_a_docstring():
    described = (name for name in surface.names() if name.kind != "value" and not name.is_special)
    assert [name.path for name in described if not name.doc] == []


def test_the_examples_print_what_they_show(pair):
    runner = doctest.DocTestRunner()
    for name in surface.names():
        runner.run(doctest.DocTestParser().get_doctest(name.doc, {}, name.path, None, 0))
    assert runner.tries > 0
    assert runner.failures == 0
