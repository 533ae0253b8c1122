"""What one SSE payload means to a decoder."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from agui_codec._base.payload import JSON_WHITESPACE, is_unclosed_object, parse_event
from agui_codec.errors import InvalidEventError
from agui_codec.framing import faults

if TYPE_CHECKING:
    from agui_codec.events import Event


def read_payload(
    payload: str, offset: int, keep_raw: bool, ends_body: bool
) -> Event | InvalidEventError | Literal[False] | None:
    """None for a keep-alive, False for a dropped event. `ends_body`: no blank line closed it."""
    item = parse_event(payload, offset)
    if isinstance(item, InvalidEventError):
        if not payload.strip(JSON_WHITESPACE):
            return None
        if ends_body and is_unclosed_object(payload):
            raise faults.cut_frame(offset)
    elif not keep_raw:
        item.pop("rawEvent", None)
        return False if item["type"] == "RAW" else item
    return item
