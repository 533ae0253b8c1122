"""Reports of what was dropped or repaired in a stream that goes on."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

MAX_SHOWN_WARNINGS = 20
MAX_WARNINGS_PER_EVENT = 20


class StreamWarning(NamedTuple):
    """`kind` is stable. `path` points into the event, and is empty for the event as a whole."""

    kind: str
    path: str
    message: str

    def __str__(self) -> str:
        return self.message


OnWarning: TypeAlias = Callable[[StreamWarning], object]


class BoundedWarnings:
    """Shows one stream's first warnings, and then says once that there are more."""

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
    pass


def handler_or_log(on_warning: OnWarning | None) -> OnWarning:
    """The caller's handler, or a log of one stream's first warnings."""
    return _LoggedWarnings(_log) if on_warning is None else on_warning


def both_handlers(first: OnWarning, second: OnWarning) -> OnWarning:
    """Of two results of `handler_or_log`. It logs only if neither is the caller's own."""
    if isinstance(first, _LoggedWarnings) or first == second:
        return second
    if isinstance(second, _LoggedWarnings):
        return first
    return lambda warning: (first(warning), second(warning))


def _log(message: str) -> None:
    import logging  # Slow to import, and most streams never warn.

    logging.getLogger("agui_codec").warning("%s", message)
