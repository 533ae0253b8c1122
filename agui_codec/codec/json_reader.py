"""The Python engine has no JSON reader of its own, and leaves every document to `json`."""

from agui_codec._base.objects import JsonObject


def read_json_object(document: bytes) -> JsonObject | None:
    """The object in a whole document, or None to leave the document to `json`."""
    return None
