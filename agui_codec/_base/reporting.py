"""Reports problems: a stream's warnings, and a peer's text in a form that is safe to show."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

MAX_SHOWN_WARNINGS = 20
MAX_WARNINGS_PER_EVENT = 20

_SHOWN_CHARACTERS = 120
_SHOWN_OF_A_NAME = 60
_SHOWN_KEYS = 24


class StreamWarning(NamedTuple):
    """Says what was dropped or repaired in a stream that goes on.

    An `on_warning` function receives every warning, up to 20 for one event. Without one, a
    stream's first 20 go to the `agui_codec` logger, which names each unknown or null field once.

    Attributes:
        kind: A stable name for the problem, such as `unknown-field`.
        path: A JSON pointer into the event. It is empty if the warning is about the whole event.
        message: The description for people, which `str()` gives too. A peer's text in it is clipped
            and escaped.
    """

    kind: str
    path: str
    message: str

    def __str__(self) -> str:
        return self.message


# A function that receives each warning. What it returns is ignored.
OnWarning: TypeAlias = Callable[[StreamWarning], object]


class BoundedWarnings:
    """Shows one stream's first warnings, and then says once that there are more.

    Some producers put the same unknown or null field into every event. Such a field is shown once,
    since its repeats would crowd out every other warning.
    """

    def __init__(self, show: Callable[[str], object]) -> None:
        self._show = show
        self._count = 0
        self._shown_fields: set[tuple[str, str]] | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._show,)

    def has_shown_field(self, kind: str, path: str) -> bool:
        """Tells whether a warning would be ignored as a repeat, and so need not be worded."""
        return self._shown_fields is not None and (kind, path) in self._shown_fields

    def __call__(self, warning: StreamWarning) -> None:
        if self._count > MAX_SHOWN_WARNINGS:
            return
        if warning.kind in ("unknown-field", "null-field"):
            self._shown_fields = self._shown_fields or set()
            if (field := (warning.kind, warning.path)) in self._shown_fields:
                return
            self._shown_fields.add(field)
        self._count += 1
        if self._count <= MAX_SHOWN_WARNINGS:
            self._show(warning.message)
        else:
            self._show("further warnings about this stream are not shown")


class _LoggedWarnings(BoundedWarnings):
    """Logs the warnings of a stream whose caller gave no handler."""


def handler_or_log(on_warning: OnWarning | None) -> OnWarning:
    """Returns the caller's handler, or else one that logs a stream's first warnings."""
    return _LoggedWarnings(_log) if on_warning is None else on_warning


def is_log(on_warning: OnWarning) -> bool:
    """Tells whether a result of `handler_or_log` is the log, and not the caller's handler."""
    return isinstance(on_warning, _LoggedWarnings)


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
