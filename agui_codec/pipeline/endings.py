"""How a run ends."""

from typing import Literal

from agui_codec._base.objects import JsonObject

Ending = Literal["success", "interrupted", "cancelled", "failed"]
_ENDINGS: dict[str, Ending] = {"interrupt": "interrupted", "cancelled": "cancelled"}


def ending_of(event: JsonObject) -> Ending | None:
    """How a checked event ends its run, if it does."""
    if event["type"] == "RUN_FINISHED":
        return _ENDINGS.get(event.get("outcome", {}).get("type"), "success")
    return "failed" if event["type"] == "RUN_ERROR" else None
