"""What one protobuf frame means to a decoder."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, cast

from agui_codec._base.warning import OnWarning, StreamWarning
from agui_codec.codec.protobuf.irregular import Malformed
from agui_codec.codec.protobuf.message_reader import MessageReader
from agui_codec.errors import DecodeError

if TYPE_CHECKING:
    from agui_codec.events import Event


def read_frame(
    data: bytes, offset: int | None, keep_raw: bool, on_warning: OnWarning
) -> Event | Literal[False]:
    """False for a frame that is dropped."""
    subject = "the message" if offset is None else f"the frame at byte {offset}"
    reader = MessageReader(data, keep_raw)
    try:
        event = reader.read()
    except Malformed as error:
        raise DecodeError(f"{subject} is not an AG-UI event: {error}", offset=offset) from None
    for kind, path, cause in reader.dropped:
        lost = f"{path} of {subject}" if path else subject
        on_warning(StreamWarning(kind, path, f"dropped {lost}: {cause}"))
    if event is None or (event["type"] == "RAW" and not keep_raw):
        return False
    return cast("Event", event)
