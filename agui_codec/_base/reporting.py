"""How problems are reported: a stream's warnings, and a peer's text made safe to show."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

MAX_SHOWN_WARNINGS = 20
MAX_WARNINGS_PER_EVENT = 20

_SHOWN_CHARACTERS = 120
_SHOWN_OF_A_NAME = 60
_SHOWN_KEYS = 24


class StreamWarning(NamedTuple):
    """Says what was dropped or repaired in a stream that goes on.

    `kind` is a stable name. `path` points into the event, and is empty for the event as a whole.
    """

    kind: str
    path: str
    message: str

    def __str__(self) -> str:
        return self.message


# A function that receives each warning. What it returns is ignored.
OnWarning: TypeAlias = Callable[[StreamWarning], object]


class BoundedWarnings:
    """A warning handler that shows one stream's first warnings, and then says there are more."""

    def __init__(self, show: Callable[[str], object]) -> None:
        self._show = show
        self._count = 0

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._show,)

    def __call__(self, warning: StreamWarning) -> None:
        self._count += 1
        if self._count <= MAX_SHOWN_WARNINGS:
            self._show(warning.message)
        elif self._count == MAX_SHOWN_WARNINGS + 1:
            self._show("further warnings about this stream are not shown")


class _LoggedWarnings(BoundedWarnings):
    """The handler of a stream whose caller gave none."""


def handler_or_log(on_warning: OnWarning | None) -> OnWarning:
    """Returns the caller's handler, or else one that logs a stream's first warnings."""
    return _LoggedWarnings(_log) if on_warning is None else on_warning


def is_full_log(on_warning: OnWarning) -> bool:
    """Tells whether a result of `handler_or_log` will ignore every further warning."""
    if not isinstance(on_warning, _LoggedWarnings):
        return False
    log = on_warning
    return log._count > MAX_SHOWN_WARNINGS


def both_handlers(first: OnWarning, second: OnWarning) -> OnWarning:
    """Joins two results of `handler_or_log`. The result logs only if neither is the caller's."""
    if isinstance(first, _LoggedWarnings) or first == second:
        return second
    if isinstance(second, _LoggedWarnings):
        return first
    return lambda warning: (first(warning), second(warning))


def _log(message: str) -> None:
    import logging  # Slow to import, and most streams never warn.

    logging.getLogger("agui_codec").warning("%s", message)


def quote(text: str | bytes) -> str:
    """Returns the start of `text` in quotes, on one line, with everything unprintable escaped."""
    shown = repr(text[:_SHOWN_CHARACTERS]).removeprefix("b")
    return f"{shown}..." if len(text) > _SHOWN_CHARACTERS else shown


def label(name: str) -> str:
    """Returns a type, a key or an id, clipped and escaped, but without quotes."""
    shown = name[:_SHOWN_OF_A_NAME]
    if not shown.isprintable():
        shown = repr(shown)[1:-1]
    return f"{shown}..." if len(name) > _SHOWN_OF_A_NAME else shown


def pointer(path: Iterable[str | int]) -> str:
    """Returns a path as a JSON pointer, clipped and escaped."""
    text = ""
    for count, key in enumerate(path):
        if count == _SHOWN_KEYS:
            return f"{text}/..."
        step = label(str(key))
        text = f"{text}/{step.replace('~', '~0').replace('/', '~1')}"
    return text
