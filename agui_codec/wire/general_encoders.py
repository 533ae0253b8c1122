"""The encoders in Python. They take any event, and raise every `EncodeError`.

The Python engine uses them for everything. The native engine hands them what it is not sure of.

Editors and the reference show the docstrings here. `help` shows those of the running engine, so the
native writers repeat the public ones, and a test keeps the copies equal.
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
    """Encodes an event as one whole frame of Server-Sent Events.

    The frame is always one `data:` line, so U+0085, U+2028, U+2029 and lone surrogates are escaped.
    The event is not checked against the protocol.

    Both wires keep the order of keys, and convert Python values in the same way:

    - None is left out of an optional field, and is `null` where it is data, as in a state or
      `metadata`. NaN and the infinities count as None.
    - A `datetime`, `date`, `time` or `timedelta` is ISO 8601 text, with `Z` for UTC.
    - A `UUID`, a `Decimal`, a path or a pydantic URL is text, and an enum is its value.
    - A tuple, a deque or a set is an array. A set is sorted where it can be.
    - A mapping or a dataclass is an object. Keys that are integers, enums, UUIDs, dates, durations,
      paths or URLs become text.
    - A pydantic model, dataclass or secret is what pydantic writes in JSON mode, by alias, with its
      exclusions and serializers.

    Args:
        event: A dict with the protocol's camelCase keys, or an official model.

    Returns:
        The frame in UTF-8, with the blank line that ends it.

    Raises:
        EncodeError: The event has no `type`, or has a snake_case key in place of a required one. Or
            it holds an object of any other type, a cycle, more than 128 levels of nesting, or a
            model that pydantic cannot write. The message leaves out a serializer's own error, which
            may quote a secret; call the model's `model_dump_json()` to see that.
    """
    return sse_frame_and_event(event)[0]


def sse_frame_and_event(event: object) -> tuple[bytes, dict[str, Any]]:
    """Returns the SSE frame, and the plain event that a client will read from it.

    A server checks that event, and so checks exactly what it wrote. It may be `event` itself.
    """
    plain = plain_event(event)
    return f"data: {with_separators_escaped(_to_json(plain))}\n\n".encode(), plain


def encode_continuations_of(decoder: object) -> None:
    """Does nothing. The native form lets a decoder give a plain delta as its protobuf frame."""


def encode_message(event: object) -> bytes:
    """Encodes an event as one protobuf message, without the length prefix.

    Use it on a carrier that has its own framing, such as a WebSocket. `decode_message` reads it.

    Args:
        event: A dict with the protocol's camelCase keys, or an official model.

    Returns:
        What `encode_protobuf` returns, less its first four bytes.

    Raises:
        EncodeError: The event is one that `encode_protobuf` refuses.
    """
    try:
        return write_event(plain_event(event))
    except Unwritable as error:
        raise error.as_error() from None


def encode_protobuf(event: object) -> bytes:
    """Encodes an event as one whole protobuf frame.

    Python values are converted as by `encode_sse`. The wire changes a few more: `1.0` is read back
    as `1`, an empty optional list is mostly read back as absent, and a patch operation loses any
    members but `op`, `path`, `from` and `value`.

    Args:
        event: A dict with the protocol's camelCase keys, or an official model.

    Returns:
        The message's length in four big-endian bytes, and then the message.

    Raises:
        EncodeError: The event is one that `encode_sse` refuses, or holds what protobuf cannot
            carry. That is an integer beyond ±2^53, a lone surrogate, a field of the wrong type, a
            missing required field, or an unknown event type, field, content part, source or patch
            operation.
    """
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
