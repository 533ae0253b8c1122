"""The `resume` entries that answer an interrupted run."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timezone
from typing import Any

from agui_codec._base.display import quote
from agui_codec.errors import ProtocolError
from agui_codec.events import Interrupt, ResumeEntry


def resume_entries(
    interrupts: Sequence[Interrupt], answers: Mapping[str, Any], cancel: Collection[str]
) -> list[ResumeEntry]:
    """Exactly one entry for each interrupt."""
    pending = {interrupt["id"]: interrupt for interrupt in interrupts}
    for interrupt_id in (*answers, *cancel):
        if interrupt_id not in pending:
            raise _refused(interrupt_id, "is not pending")
    return [_entry(interrupt, answers, cancel) for interrupt in pending.values()]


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
    try:
        # Python 3.10 does not read "Z".
        expiry = datetime.fromisoformat(interrupt.get("expiresAt", "").replace("Z", "+00:00"))
    except ValueError:
        return False
    return expiry.replace(tzinfo=expiry.tzinfo or timezone.utc) <= datetime.now(timezone.utc)


def _refused(interrupt_id: str, problem: str) -> ProtocolError:
    return ProtocolError(f"the interrupt {quote(str(interrupt_id))} {problem}", path="/resume")
