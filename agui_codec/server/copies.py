"""Copies that hold what a client will read. Writing and reading is the fastest way to one."""

import json
from typing import Any

from agui_codec._base.objects import JsonObject
from agui_codec.codec.encode import encode_sse
from agui_codec.codec.json_reader import read_json_object
from agui_codec.codec.plain import plain_value
from agui_codec.codec.unwritable import Unwritable
from agui_codec.errors import EncodeError


def as_received(event: JsonObject) -> JsonObject:
    payload = encode_sse(event).removeprefix(b"data: ")
    received: JsonObject = read_json_object(payload) or json.loads(payload)
    return received


def json_copy(value: object) -> Any:
    try:
        return as_received({"type": "STATE_SNAPSHOT", "snapshot": value})["snapshot"]
    except EncodeError:
        pass  # Its path would be into that event.
    try:
        return plain_value(value)
    except Unwritable as error:
        raise error.as_error("the value") from None
