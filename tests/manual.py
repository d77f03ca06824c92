"""The examples in a page of the manual."""

import re

FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def examples(page, language):
    """The page's blocks in that language, in order."""
    return [body for found, body in FENCE.findall(page.read_text()) if found == language]
