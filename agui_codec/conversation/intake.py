"""Copies what events give a conversation, no deeper than the next run's input can hold it."""

from typing import Any

from agui_codec._base import objects
from agui_codec._base.limits import MAX_DEPTH
from agui_codec._base.objects import JsonObject
from agui_codec.conversation.reporter import Reporter

# What is left of the input's depth, in each place.
INPUT_FIELD_LEVELS = MAX_DEPTH - 1
MESSAGE_LEVELS = MAX_DEPTH - 2
CONTENT_LEVELS = MAX_DEPTH - 3
# That of a tool call lies deepest.
_METADATA_LEVELS = MAX_DEPTH - 5


def copied(value: Any, levels: int, event: Any, key: str, reporter: Reporter) -> Any:
    """`value` is `event[key]`, or lies within it."""
    try:
        return objects.copied_within(value, levels)
    except RecursionError:
        pass
    # The plain copy refuses a cycle, which pruning might follow for ages.
    pruned = _pruned(objects.copied(value), levels)
    reporter.warn(event, "too-deep", (key,), f"what is nested over {levels} levels became null")
    return pruned


def merge_metadata(target: JsonObject, event: Any, reporter: Reporter) -> None:
    if "metadata" in event:
        metadata = copied(event["metadata"], _METADATA_LEVELS, event, "metadata", reporter)
        target.setdefault("metadata", {}).update(metadata)


def replace_content(message: JsonObject, event: Any, reporter: Reporter) -> None:
    message.pop("subagentRunId", None)
    message["content"] = copied(event["content"], CONTENT_LEVELS, event, "content", reporter)
    if "subagentRunId" in event:
        message["subagentRunId"] = event["subagentRunId"]


def _pruned(value: Any, levels: int) -> Any:
    if not isinstance(value, (dict, list)):
        return value
    if not levels:
        return None
    if isinstance(value, list):
        return [_pruned(item, levels - 1) for item in value]
    return {key: _pruned(member, levels - 1) for key, member in value.items()}
