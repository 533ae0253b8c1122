"""The `resume` entries that answer an interrupted run."""

import re
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta, timezone
from typing import Any, cast

from agui_codec._base.display import pointer, quote
from agui_codec._base.objects import copied
from agui_codec.errors import ConfigError, ProtocolError
from agui_codec.events import Interrupt, ResumeEntry
from agui_codec.pipeline.validation import check_for
from agui_codec.pipeline.violation import Violation
from agui_codec.schema.protocol import INTERRUPT
from agui_codec.wire.values import as_dict

# Python 3.10 reads few of ISO 8601's spellings.
_INSTANT = re.compile(
    r"(?P<year>\d{4})-?(?:(?P<month>\d\d)-?(?P<day>\d\d)|W(?P<week>\d\d)-?(?P<weekday>\d)?)"
    r"(?:[T ](?P<hours>\d\d)(?::?(?P<minutes>\d\d)(?::?(?P<seconds>\d\d(?:[.,]\d+)?))?)?"
    r" ?(?:Z|(?P<sign>[+-])(?P<zone_hours>\d\d)(?::?(?P<zone_minutes>\d\d))?(?::?\d\d)?)?)?",
    re.ASCII | re.IGNORECASE,
)


def checked_interrupt(given: object) -> Any:
    interrupt = as_dict(given, INTERRUPT)
    try:
        check_for(INTERRUPT)(interrupt)
    except Violation as error:
        raise ConfigError(f"interrupts{pointer(error.path)}: {error.problem}") from None
    return copied(interrupt)


def resume_entries(
    interrupts: Sequence[Interrupt],
    answers: Mapping[str, Any],
    cancel: Collection[str],
    metadata: Mapping[str, Mapping[str, Any]],
) -> list[ResumeEntry]:
    """Exactly one entry for each interrupt."""
    pending = {interrupt["id"]: interrupt for interrupt in interrupts}
    for interrupt_id in (*answers, *cancel, *metadata):
        if interrupt_id not in pending:
            raise _refused(interrupt_id, "is not pending")
    entries = [_entry(interrupt, answers, cancel) for interrupt in pending.values()]
    for entry in entries:
        if entry["interruptId"] in metadata:
            entry["metadata"] = cast("dict[str, Any]", metadata[entry["interruptId"]])
    return entries


def _entry(
    interrupt: Interrupt, answers: Mapping[str, Any], cancel: Collection[str]
) -> ResumeEntry:
    interrupt_id = interrupt["id"]
    if interrupt_id in cancel:
        if interrupt_id in answers:
            raise _refused(interrupt_id, "is both answered and cancelled")
        return {"interruptId": interrupt_id, "status": "cancelled"}
    if interrupt_id not in answers:
        raise _refused(interrupt_id, "is pending; resume() must answer or cancel it")
    if _has_expired(interrupt):
        raise _refused(interrupt_id, "has expired, and can only be cancelled")
    return {"interruptId": interrupt_id, "status": "resolved", "payload": answers[interrupt_id]}


def _has_expired(interrupt: Interrupt) -> bool:
    """A time that cannot be read never passes. One without a zone is in UTC."""
    found = _INSTANT.fullmatch(interrupt.get("expiresAt", ""))
    try:
        return found is not None and _instant(found) <= datetime.now(timezone.utc)
    except (ValueError, OverflowError):
        return False


def _instant(found: re.Match[str]) -> datetime:
    def number(name: str, default: str = "0") -> float:
        return float((found[name] or default).replace(",", "."))

    if found["week"]:
        day = datetime.fromisocalendar(
            int(found["year"]), int(found["week"]), int(number("weekday", "1"))
        )
    else:
        day = datetime(int(found["year"]), int(found["month"]), int(found["day"]))
    time = timedelta(hours=number("hours"), minutes=number("minutes"), seconds=number("seconds"))
    offset = timedelta(hours=number("zone_hours"), minutes=number("zone_minutes"))
    return day.replace(tzinfo=timezone(-offset if found["sign"] == "-" else offset)) + time


def _refused(interrupt_id: str, problem: str) -> ProtocolError:
    return ProtocolError(f"the interrupt {quote(str(interrupt_id))} {problem}", path="/resume")
