"""Logs what a producer sends that is allowed, but is probably not what it meant."""

import logging
from collections import Counter

from agui_codec._base.warning import StreamWarning
from agui_codec.schema.kinds import snake_case
from agui_codec.schema.protocol import EVENT
from agui_codec.schema.walk import FIELDS

_logger = logging.getLogger("agui_codec")

_MAX_OF_ONE_KIND = 10
_BY_SNAKE_CASE = {snake_case(field.name): field.name for field in FIELDS}


class Oddities:
    """Logs the first of each in one stream. `preface` says who repairs it."""

    def __init__(self, preface: str) -> None:
        self._preface = preface
        self._seen: set[tuple[str, str]] = set()
        self._counts: Counter[str] = Counter()

    def repaired(self, warning: StreamWarning, event_type: str) -> None:
        """For the warnings of a consumer's pipeline."""
        keys = [key for key in warning.path.split("/")[1:] if not key.isdigit()]
        subject = keys[-1] if keys else event_type
        if self._is_first(warning.kind, subject):
            _logger.warning("%s %s%s", self._preface, warning, _hint(warning.kind, subject))

    def note(self, kind: str, message: str) -> None:
        if self._is_first(kind, ""):
            _logger.warning("%s", message)

    def _is_first(self, kind: str, subject: str) -> bool:
        if (kind, subject) in self._seen or self._counts[kind] == _MAX_OF_ONE_KIND:
            return False
        self._seen.add((kind, subject))
        self._counts[kind] += 1
        return True


def _hint(kind: str, subject: str) -> str:
    if kind == "unknown-field" and _BY_SNAKE_CASE.get(subject, subject) != subject:
        return f"; AG-UI keys are camelCase, so did you mean {_BY_SNAKE_CASE[subject]}?"
    if kind == "unknown-event" and subject not in EVENT.members:
        from difflib import get_close_matches  # Slow to import, and seldom needed.

        for meant in get_close_matches(subject[:60].upper(), EVENT.members, 1, 0.8):
            return f"; did you mean {meant}?"
    return ""
