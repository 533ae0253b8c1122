"""Makes a peer's text safe to show in an error, a log or a terminal."""

from collections.abc import Iterable

_SHOWN_CHARACTERS = 120
_SHOWN_OF_A_NAME = 60
_SHOWN_KEYS = 24


def quote(text: str | bytes) -> str:
    """The start of `text` in quotes, on one line, with everything unprintable escaped."""
    shown = repr(text[:_SHOWN_CHARACTERS]).removeprefix("b")
    return f"{shown}..." if len(text) > _SHOWN_CHARACTERS else shown


def label(name: str) -> str:
    """A type, a key or an id: clipped and escaped, but without quotes."""
    shown = name[:_SHOWN_OF_A_NAME]
    if not shown.isprintable():
        shown = repr(shown)[1:-1]
    return f"{shown}..." if len(name) > _SHOWN_OF_A_NAME else shown


def pointer(path: Iterable[str | int]) -> str:
    """A JSON pointer to show."""
    steps = [f"/{label(str(key)).replace('~', '~0').replace('/', '~1')}" for key in path]
    return "".join(steps[:_SHOWN_KEYS]) + ("/..." if len(steps) > _SHOWN_KEYS else "")
