"""One JSON payload to one event: the general path, which has the last word on both engines."""

from __future__ import annotations

import json
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NoReturn, cast

from agui_codec._base.display import quote
from agui_codec._base.limits import MAX_DEPTH
from agui_codec.errors import InvalidEventError

if TYPE_CHECKING:
    from agui_codec.events import Event

JSON_WHITESPACE = " \t\n\r"

_DEPTH_STEPS = {"{": 1, "[": 1, "}": -1, "]": -1}


class _ConstantError(ValueError):
    pass


def _refuse_constant(token: str) -> NoReturn:
    raise _ConstantError(f"{token} is not a JSON value")


_decoder = json.JSONDecoder(parse_constant=_refuse_constant)
parse_json = _decoder.decode


def parse_value(text: str) -> Any:
    """Strict JSON of bounded depth. A `ValueError` says what the text is or has instead."""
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
    """The event in `payload`, or the reason that there is none."""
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


def require_event(payload: str) -> Event:
    event = parse_event(payload)
    if isinstance(event, InvalidEventError):
        raise event
    return event


def is_unclosed_object(payload: str) -> bool:
    """Whether `payload` opens a JSON object and stops before closing it."""
    if not payload.lstrip(JSON_WHITESPACE).startswith("{"):
        return False
    return 0 not in accumulate(_depth_steps(payload))


def _is_too_deep(payload: str) -> bool:
    # Checked before parsing, because the parser recurses. Few payloads get past the count.
    if payload.count("{") + payload.count("[") <= MAX_DEPTH:
        return False
    return max(accumulate(_depth_steps(payload)), default=0) > MAX_DEPTH


def _depth_steps(payload: str) -> filter[int]:
    """+1 or -1 for each bracket outside a string."""
    pieces = payload.replace("\\\\", "").replace('\\"', "").split('"')
    return filter(None, map(_DEPTH_STEPS.get, "".join(pieces[::2])))


def _invalid(problem: str, payload: str, offset: int | None) -> InvalidEventError:
    where = "" if offset is None else f" at byte {offset}"
    message = f"the payload{where} {problem}: {quote(payload)}"
    return InvalidEventError(message, payload=payload, offset=offset)
