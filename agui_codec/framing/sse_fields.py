"""The SSE fields other than `data`. AG-UI ignores them, so only `SseDecoder` keeps them."""

_MAX_RETRY_DIGITS = 18


class SseFields:
    def __init__(self) -> None:
        self.event: str | None = None
        self.id: str | None = None
        self.retry: int | None = None

    def read_line(self, line: str) -> None:
        name, _, value = line.partition(":")
        value = value.removeprefix(" ")
        if name == "event":
            self.event = value
        elif name == "id" and "\0" not in value:
            self.id = value
        elif name == "retry" and _is_milliseconds(value):
            self.retry = int(value)


def _is_milliseconds(value: str) -> bool:
    return len(value) <= _MAX_RETRY_DIGITS and value.isascii() and value.isdigit()
