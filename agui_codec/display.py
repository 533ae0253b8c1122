"""Makes a peer's text safe to show in an error, a log or a terminal."""

_SHOWN_CHARACTERS = 120


def quote(text: str | bytes) -> str:
    """The start of `text` in quotes, on one line, with everything unprintable escaped."""
    shown = repr(text[:_SHOWN_CHARACTERS]).removeprefix("b")
    return f"{shown}..." if len(text) > _SHOWN_CHARACTERS else shown
