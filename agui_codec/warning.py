"""Reports of what was dropped or repaired in a stream that goes on."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

MAX_LOGGED_WARNINGS = 20


class StreamWarning(NamedTuple):
    """`kind` is stable. `path` points into the event, and is empty for the event as a whole."""

    kind: str
    path: str
    message: str

    def __str__(self) -> str:
        return self.message


OnWarning: TypeAlias = Callable[[StreamWarning], object]


class _BoundedLog:
    def __init__(self) -> None:
        self._count = 0

    def __call__(self, warning: StreamWarning) -> None:
        self._count += 1
        if self._count > MAX_LOGGED_WARNINGS + 1:
            return
        import logging  # Slow to import, and most streams never warn.

        is_last = self._count > MAX_LOGGED_WARNINGS
        message = (
            "further warnings about this stream are not logged" if is_last else warning.message
        )
        logging.getLogger("agui_codec").warning("%s", message)


def or_log(on_warning: OnWarning | None) -> OnWarning:
    """The caller's handler, or a log of one stream's first warnings."""
    return _BoundedLog() if on_warning is None else on_warning
