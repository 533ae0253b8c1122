"""The limit on an event's size, which comes before any stage so that it bounds them all."""

from typing import Any

from agui_codec._base.limits import MAX_DESCRIBED_ITEMS
from agui_codec._base.objects import JsonObject
from agui_codec.pipeline.violation import Violation
from agui_codec.schema.outline import Outline, outline_of
from agui_codec.schema.protocol import EVENT


def check_size(event: JsonObject) -> None:
    if _items_in(event, outline_of(event, EVENT)) > MAX_DESCRIBED_ITEMS:
        raise Violation(f"expected at most {MAX_DESCRIBED_ITEMS} keys and elements")


def _items_in(members: Any, outline: Outline) -> int:
    if not isinstance(members, dict):
        return 0
    count = len(members)
    for key, inner in outline.objects:
        if key in members:
            count += _items_in(members[key], inner)
    for key, inner in outline.lists:
        if isinstance(items := members.get(key), list):
            count += len(items)
            for item in items:
                if count > MAX_DESCRIBED_ITEMS:
                    break
                count += _items_in(item, inner)
    return count
