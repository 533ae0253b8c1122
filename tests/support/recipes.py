"""Lets a test use the very code that the manual shows."""

import re

from tests.support import ROOT


def recipe(page, name):
    """Returns a class or function, from the example on a page of `docs/` that defines it."""
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)
    (code,) = [block for block in blocks if re.search(rf"^(class|def) {name}\b", block, re.M)]
    namespace = {}
    exec(compile(code, page, "exec"), namespace)
    return namespace[name]
