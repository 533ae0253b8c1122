"""The general encoders: all of the Python engine's, and the native engine's last word."""

import json
import re
from typing import Any

from agui_codec.codec.models import is_model, official_json
from agui_codec.codec.plain import plain_event
from agui_codec.codec.protobuf.writer import write_event
from agui_codec.codec.unwritable import Unwritable
from agui_codec.errors import EncodeError

# Line splitters break on the first three, and UTF-8 cannot hold a surrogate.
_MUST_ESCAPE = re.compile("[\x85\u2028\u2029\ud800-\udfff]")

_to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


def encode_sse(event: object) -> bytes:
    """One whole SSE frame."""
    return sse_frame_and_event(event)[0]


def sse_frame_and_event(event: object) -> tuple[bytes, dict[str, Any]]:
    """The frame, and the event that a consumer will decode from it."""
    try:
        plain = plain_event(event)
    except Unwritable as error:
        raise error.as_error() from None
    return _frame(_to_json(plain)).encode(), plain


def encode_message(event: object) -> bytes:
    """One protobuf message, without the length prefix."""
    try:
        return write_event(plain_event(event))
    except Unwritable as error:
        raise error.as_error() from None


def encode_protobuf(event: object) -> bytes:
    """One whole protobuf frame."""
    message = encode_message(event)
    try:
        return len(message).to_bytes(4, "big") + message
    except OverflowError:
        raise EncodeError("cannot encode the event: a frame holds less than 4 GiB") from None


def encode_sse_text(event: object) -> str:
    """One whole SSE frame as text. A model is written as the official encoder writes it."""
    try:
        text = official_json(event) if is_model(event) else None
    except Unwritable as error:
        raise error.as_error() from None
    return encode_sse(event).decode() if text is None else _frame(text)


def json_bytes(plain: object) -> bytes:
    return _escaped(_to_json(plain)).encode()


def escape_character(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"


def _frame(payload: str) -> str:
    return f"data: {_escaped(payload)}\n\n"


def _escaped(text: str) -> str:
    return text if text.isascii() else _MUST_ESCAPE.sub(escape_character, text)
