"""Reads the JSON payload of one SSE frame with the `json` module.

The Python engine reads every payload here. The native engine sends here those that it is not sure
of, so that both engines word every error alike.
"""

from __future__ import annotations

import json
import re
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Literal, NoReturn, cast

from agui_codec._base.limits import MAX_DEPTH
from agui_codec._base.reporting import quote
from agui_codec.errors import InvalidEventError
from agui_codec.wire.incremental import cut_frame

if TYPE_CHECKING:
    from agui_codec.events import Event

JSON_WHITESPACE = " \t\n\r"

_DEPTH_STEPS = {"{": 1, "[": 1, "}": -1, "]": -1}
# This finds two events that ran together. It cannot match valid JSON, since a string holds neither
# a line end nor a bare quote.
_NEXT_EVENT = re.compile(r'\}[ \t]*(?:\n|data:)\s*\{\s*"')


class _ConstantError(ValueError):
    pass


def _refuse_constant(token: str) -> NoReturn:
    raise _ConstantError(f"{token} is not a JSON value")


_decoder = json.JSONDecoder(parse_constant=_refuse_constant)
parse_json = _decoder.decode


def parse_value(text: str) -> Any:
    """Parses strict JSON of bounded depth. A `ValueError` says what is wrong with the text."""
    if len(text) > 2 * MAX_DEPTH and _is_too_deep(text):
        raise ValueError(f"is nested deeper than {MAX_DEPTH} levels")
    try:
        # The usual payload has no space around it, which `decode` spends two searches to learn.
        if text.startswith("{"):
            value, end = _decoder.raw_decode(text)
            if end == len(text):
                return value
        return parse_json(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"is not JSON ({error.msg}: character {error.pos})") from None
    except _ConstantError as error:
        raise ValueError(f"is not JSON ({error})") from None
    except ValueError:
        raise ValueError("has an integer with more digits than Python converts") from None


def parse_event(payload: str, offset: int | None = None) -> Event | InvalidEventError:
    """Returns the event in `payload`, or the error that says why there is none."""
    try:
        value = parse_value(payload)
    except ValueError as error:
        return _invalid(str(error), payload, offset)
    if type(value) is not dict:
        return _invalid("is not a JSON object", payload, offset)
    event_type = value.get("type")
    if type(event_type) is not str or not event_type:
        return _invalid('has no "type" that is a non-empty string', payload, offset)
    return cast("Event", value)


def read_payload(
    payload: str, offset: int, keep_raw: bool, ends_body: bool
) -> Event | InvalidEventError | Literal[False] | None:
    """Returns what a decoder gives for a payload: None for a keep-alive, False if it is dropped.

    `ends_body` says that the body ended before a blank line closed the frame.
    """
    item = parse_event(payload, offset)
    if isinstance(item, InvalidEventError):
        if not payload.strip(JSON_WHITESPACE):
            return None
        if ends_body and is_unclosed_object(payload):
            raise cut_frame(offset)
        if _NEXT_EVENT.search(payload):
            return _invalid("holds several events with no blank line between them", payload, offset)
    elif not keep_raw:
        item.pop("rawEvent", None)
        return False if item["type"] == "RAW" else item
    return item


def is_unclosed_object(payload: str) -> bool:
    """Tells whether `payload` opens a JSON object and stops before closing it."""
    if not payload.lstrip(JSON_WHITESPACE).startswith("{"):
        return False
    return 0 not in accumulate(_depth_steps(payload))


def _is_too_deep(payload: str) -> bool:
    # This is checked before parsing, because the parser recurses. Few payloads get past the count.
    if payload.count("{") + payload.count("[") <= MAX_DEPTH:
        return False
    return max(accumulate(_depth_steps(payload)), default=0) > MAX_DEPTH


def _depth_steps(payload: str) -> filter[int]:
    """Yields +1 for each opening bracket outside a string, and -1 for each closing one."""
    pieces = payload.replace("\\\\", "").replace('\\"', "").split('"')
    return filter(None, map(_DEPTH_STEPS.get, "".join(pieces[::2])))


def _invalid(problem: str, payload: str, offset: int | None) -> InvalidEventError:
    where = "" if offset is None else f" at byte {offset}"
    message = f"the payload{where} {problem}: {quote(payload)}"
    return InvalidEventError(message, payload=payload, offset=offset)
