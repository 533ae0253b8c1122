"""Turns a caller's values, such as a state or a tool's result, into the JSON of a thread."""

import json
from collections.abc import Mapping
from typing import Any

from agui_codec._base.hints import Json
from agui_codec.errors import EncodeError
from agui_codec.pipeline.enforcement import Violation, check_for
from agui_codec.schema.protocol import CONTENT_PART
from agui_codec.wire.decoders import read_json_object
from agui_codec.wire.encoder import encode_sse
from agui_codec.wire.general_encoders import json_bytes
from agui_codec.wire.values import Unwritable, plain_value


def as_received(event: Mapping[str, object]) -> dict[str, Any]:
    """Copies an event as a client will read it. Encoding and decoding is the fastest way."""
    payload = encode_sse(event).removeprefix(b"data: ")
    received: dict[str, Any] = read_json_object(payload) or json.loads(payload)
    return received


def json_copy(value: object) -> Json:
    """Copies any value that the encoders take as plain JSON, or raises `EncodeError`."""
    try:
        copy: Json = as_received({"type": "STATE_SNAPSHOT", "snapshot": value})["snapshot"]
        return copy
    except EncodeError:
        pass  # Its path leads into the stand-in event, so the value is walked again alone.
    try:
        walked: Json = plain_value(value)
        return walked
    except Unwritable as error:
        raise error.as_error("the value") from None


def tool_content(result: object) -> str | list[Json]:
    """Returns the content of the tool message that carries `result`.

    Text stays text, and a list stays a list if every item is a valid content part. Any other value
    becomes JSON text, whole, so that a list which only resembles content parts loses nothing.
    """
    if isinstance(result, str):
        return result
    value = json_copy(result)
    return _content_parts(value) or json_bytes(value).decode()


def _content_parts(value: Json) -> list[Json] | None:
    if not isinstance(value, list):
        return None
    check, parts = check_for(CONTENT_PART), []
    try:
        for item in value:
            # As everywhere in the encoders, an optional field that is None counts as absent.
            parts.append(plain_value(item, CONTENT_PART))
            check(parts[-1])
    except (Unwritable, Violation):
        return None
    return parts
