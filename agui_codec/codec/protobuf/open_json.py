"""`Value` and `Struct` messages to JSON values.

`levels` is how deep containers may still go. Protobuf merges the repeats of a message, so each
function is given what earlier repeats came to.
"""

from math import isfinite
from struct import Struct
from typing import Any

from agui_codec._base.limits import MAX_DEPTH, MAX_EXACT_INTEGER
from agui_codec.codec.protobuf import wire_fields
from agui_codec.codec.protobuf.irregular import Malformed

_NULL_TAG, _NUMBER_TAG, _STRING_TAG, _BOOL_TAG, _STRUCT_TAG, _LIST_TAG = 8, 17, 26, 32, 42, 50
_ITEM_TAG = _KEY_TAG = 10
_ENTRY_VALUE_TAG = 18
_unpack_double = Struct("<d").unpack_from


def read_value(data: bytes, at: int, end: int, levels: int, value: Any) -> Any:
    while at < end:
        tag, start, at = wire_fields.next_field(data, at, end)
        if tag == _STRING_TAG:
            value = data[start:at].decode()
        elif tag == _STRUCT_TAG:
            value = read_struct(data, start, at, levels, value if type(value) is dict else {})
        elif tag == _LIST_TAG:
            value = _read_list(data, start, at, levels, value if type(value) is list else [])
        elif tag == _NULL_TAG:
            value = None
        elif tag == _NUMBER_TAG:
            value = _number(_unpack_double(data, start)[0])
        elif tag == _BOOL_TAG:
            value = wire_fields.varint_at(data, start, at)[0] != 0
    return value


def read_struct(
    data: bytes, at: int, end: int, levels: int, members: dict[str, Any]
) -> dict[str, Any]:
    if levels <= 0:
        raise _too_deep()
    while at < end:
        tag, inner, at = wire_fields.next_field(data, at, end)
        if tag == _ITEM_TAG:
            key, value = "", None
            while inner < at:
                tag, start, inner = wire_fields.next_field(data, inner, at)
                if tag == _KEY_TAG:
                    key = data[start:inner].decode()
                elif tag == _ENTRY_VALUE_TAG:
                    value = read_value(data, start, inner, levels - 1, value)
            members[key] = value
    return members


def _read_list(data: bytes, at: int, end: int, levels: int, items: list[Any]) -> list[Any]:
    if levels <= 0:
        raise _too_deep()
    while at < end:
        tag, start, at = wire_fields.next_field(data, at, end)
        if tag == _ITEM_TAG:
            items.append(read_value(data, start, at, levels - 1, None))
    return items


def _number(number: float) -> int | float | None:
    if number.is_integer() and abs(number) <= MAX_EXACT_INTEGER:
        return int(number)
    # JSON has no NaN or infinity; on SSE they travel as null.
    return number if isfinite(number) else None


def _too_deep() -> Malformed:
    return Malformed(f"it is nested deeper than {MAX_DEPTH} levels")
