"""The retired `binary` content part, as an image, audio, video or document part."""

from typing import Any

from agui_codec._base.objects import JsonObject, Path
from agui_codec.pipeline.violation import Warn

_CARRIED_OVER = ("type", "mimeType", "data", "url", "filename")


def upgrade_messages(holder: JsonObject, path: Path, warn: Warn) -> JsonObject:
    """`holder` itself, unless one of its `messages` has such a part."""
    messages = holder.get("messages")
    if not isinstance(messages, list) or not any(map(_has_binary_part, messages)):
        return holder
    upgraded = list(messages)
    for index, message in enumerate(messages):
        if _has_binary_part(message):
            parts = _upgrade_parts(message["content"], (*path, "messages", index, "content"), warn)
            upgraded[index] = {**message, "content": parts}
    return {**holder, "messages": upgraded}


def _has_binary_part(message: Any) -> bool:
    content = message.get("content") if isinstance(message, dict) else None
    return isinstance(content, list) and any(map(_is_binary, content))


def _is_binary(part: Any) -> bool:
    is_object = isinstance(part, dict)
    return is_object and part.get("type") == "binary" and isinstance(part.get("mimeType"), str)


def _upgrade_parts(parts: list[Any], path: Path, warn: Warn) -> list[Any]:
    # Some producers send each attachment in both forms.
    mirrored = {identity for part in parts for identity in _identities(part)}
    upgraded = []
    for index, part in enumerate(parts):
        modern = _modern(part, (*path, index), warn) if _is_binary(part) else part
        if modern is part or not mirrored or _identities(modern)[0] not in mirrored:
            upgraded.append(modern)
    return upgraded


def _modern(part: JsonObject, path: Path, warn: Warn) -> JsonObject:
    carrier = "data" if _text(part.get("data")) else "url"
    if not _text(part.get(carrier)):
        warn("retired-field", path, "a binary part with neither data nor url has no 1.0 form")
        return part
    medium = part["mimeType"].partition("/")[0].lower()
    modern: JsonObject = {
        "type": medium if medium in ("image", "audio", "video") else "document",
        "source": {"type": carrier, "value": part[carrier], "mimeType": part["mimeType"]},
    }
    if _text(part.get("filename")):
        modern["metadata"] = {"filename": part["filename"]}
    warn("retired-part", path, f"binary parts are retired; this one was read as {modern['type']}")
    for key, value in part.items():
        if value and (key not in _CARRIED_OVER or (key == "url" and carrier == "data")):
            warn("retired-field", (*path, key), "dropped from a binary part")
    return modern


def _identities(part: Any) -> list[tuple[str, ...]]:
    """What a modern part stands for: first with its filename, then without."""
    source = part.get("source") if isinstance(part, dict) else None
    if not isinstance(source, dict):
        return []
    kind, carrier = _text(part.get("type")), _text(source.get("type"))
    identity = kind, carrier, _text(source.get("value")), _text(source.get("mimeType"))
    metadata = part.get("metadata")
    filename = metadata.get("filename") if isinstance(metadata, dict) else None
    return [(*identity, _text(filename)), (*identity, "")]


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""
