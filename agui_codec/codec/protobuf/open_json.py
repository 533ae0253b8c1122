"""`Value` and `Struct` messages to JSON values. `depth` is the level that a container would be."""

from math import isfinite
from typing import Any

from agui_codec._base.limits import MAX_DEPTH, MAX_EXACT_INTEGER
from agui_codec.codec.protobuf.descriptor import parse
from agui_codec.codec.protobuf.irregular import Malformed


def read_value(value: Any, depth: int) -> Any:
    kind = value.WhichOneof("kind")
    if kind == "string_value":
        return value.string_value.decode()
    if kind == "struct_value":
        return read_struct(value.struct_value, depth)
    if kind == "list_value":
        items = []
        for item in _items(value.list_value, "Value0", depth):
            items.append(read_value(item, depth + 1))
        return items
    if kind == "number_value":
        return _number(value.number_value)
    return value.bool_value if kind == "bool_value" else None


def read_struct(struct: Any, depth: int) -> dict[str, Any]:
    members = {}
    for entry in _items(struct, "Entry0", depth):
        members[entry.key.decode()] = read_value(entry.value, depth + 1)
    return members


def _items(container: Any, item_name: str, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise Malformed(f"it is nested deeper than {MAX_DEPTH} levels")
    items = container.items
    if items and isinstance(items[0], bytes):
        return (parse(item_name, item) for item in items)
    return items


def _number(number: float) -> int | float | None:
    if number.is_integer() and abs(number) <= MAX_EXACT_INTEGER:
        return int(number)
    # JSON has no NaN or infinity; on SSE they travel as null.
    return number if isfinite(number) else None
