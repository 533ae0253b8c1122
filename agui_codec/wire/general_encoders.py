"""The encoders in Python. They take any event, and raise every `EncodeError`.

The Python engine uses them for everything. The native engine hands them what it is not sure of.
"""

import json
import re
from typing import Any

from agui_codec.errors import EncodeError
from agui_codec.wire.models import omits_absent_fields
from agui_codec.wire.protobuf.writer import write_event
from agui_codec.wire.values import Unwritable, model_refusal, plain_event

# Line splitters break on the first three, and UTF-8 cannot hold a surrogate.
_MUST_ESCAPE = re.compile("[\x85\u2028\u2029\ud800-\udfff]")

_to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


def encode_sse(event: object) -> bytes:
    """Returns an event, a dict or an official model, as one whole SSE frame."""
    return sse_frame_and_event(event)[0]


def sse_frame_and_event(event: object) -> tuple[bytes, dict[str, Any]]:
    """Returns the SSE frame, and the event that a client will read, which may be `event` itself."""
    plain = plain_event(event)
    return f"data: {with_separators_escaped(_to_json(plain))}\n\n".encode(), plain


def encode_continuations_of(decoder: object) -> None:
    """Lets a decoder give a continuation as its protobuf frame. Only the native engine has any."""


def encode_message(event: object) -> bytes:
    """Returns an event as one protobuf message, without the length prefix."""
    try:
        return write_event(plain_event(event))
    except Unwritable as error:
        raise error.as_error() from None


def encode_protobuf(event: object) -> bytes:
    """Returns an event as one whole protobuf frame: a length prefix and a message."""
    message = encode_message(event)
    try:
        return len(message).to_bytes(4, "big") + message
    except OverflowError:
        raise EncodeError("cannot encode the event: a frame holds less than 4 GiB") from None


def encode_sse_text(event: object, /) -> str:
    """Returns an SSE frame as text. A model is written as the official encoder writes it."""
    if (dump := getattr(event, "model_dump_json", None)) is None:
        return encode_sse(event).decode()
    try:
        text: str = dump(by_alias=True, exclude_none=not omits_absent_fields(type(event)))
    except Exception as error:
        if "surrogates not allowed" in str(error):
            return encode_sse(event).decode()
        raise model_refusal(event, error).as_error() from None
    # pydantic lets no surrogate through, and a character is found far sooner than a pattern.
    if not text.isascii() and ("\x85" in text or "\u2028" in text or "\u2029" in text):
        for separator in "\x85\u2028\u2029":
            text = text.replace(separator, f"\\u{ord(separator):04x}")
    return f"data: {text}\n\n"


def json_bytes(plain: object) -> bytes:
    """Returns plain JSON values as one line of compact JSON."""
    return with_separators_escaped(_to_json(plain)).encode()


def escape_character(found: re.Match[str]) -> str:
    """Returns the JSON escape for a matched character, for use with `re.sub`."""
    return f"\\u{ord(found[0]):04x}"


def with_separators_escaped(text: str) -> str:
    """Escapes the characters of a JSON text that some readers would end a line at."""
    return text if text.isascii() else _MUST_ESCAPE.sub(escape_character, text)
