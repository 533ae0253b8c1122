"""The SSE fields other than `data`. AG-UI ignores them, so only `SseDecoder` keeps them."""

_MAX_RETRY_DIGITS = 18


def is_field_or_comment(line: bytes) -> bool:
    """Only the start of the line is looked at."""
    return line[:6].partition(b":")[0] in (b"", b"data", b"event", b"id", b"retry")


def with_field(
    line: str, event: str | None, last_id: str | None, retry: int | None
) -> tuple[str | None, str | None, int | None]:
    """The three fields once `line` has been read."""
    name, _, value = line.partition(":")
    value = value.removeprefix(" ")
    if name == "event":
        event = value
    elif name == "id" and "\0" not in value:
        last_id = value
    elif name == "retry" and _is_milliseconds(value):
        retry = int(value)
    return event, last_id, retry


def _is_milliseconds(value: str) -> bool:
    return len(value) <= _MAX_RETRY_DIGITS and value.isascii() and value.isdigit()
