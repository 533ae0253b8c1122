"""The errors that this package raises. All are `CodecError`s, and all can be pickled."""

from collections.abc import Mapping
from typing import NoReturn


class CodecError(Exception):
    """The base class of this package's errors."""

    def __init__(self, *args: object) -> None:
        # `inspect.signature` cannot read the constructor of `Exception` itself.
        super().__init__(*args)


class ConfigError(CodecError, ValueError):
    """An option has a value that cannot be used, such as a malformed URL."""


class DecodeError(CodecError):
    """The body cannot be read any further. `offset` is the position of the fault, in bytes."""

    def __init__(self, message: str, *, offset: int | None = None) -> None:
        super().__init__(message)
        self.offset = offset


class FrameTooLargeError(DecodeError):
    """The frame that starts at `offset` is larger than `max_frame_size`."""


class UnknownFormError(CodecError):
    """A file is not SSE, protobuf, JSON lines or a JSON array of events."""


class TruncatedRunError(CodecError):
    """The stream ended before its run did. The events that were delivered are valid."""

    def __init__(self, message: str, *, offset: int | None = None) -> None:
        super().__init__(message)
        self.offset = offset


class ProtocolError(CodecError):
    """A known field is malformed, or the order of events is broken.

    `index` counts the stream's events from 0, and `path` is a JSON pointer into that event.
    """

    def __init__(
        self, message: str, *, index: int | None = None, event_type: str = "", path: str = ""
    ) -> None:
        super().__init__(message)
        self.index = index
        self.event_type = event_type
        self.path = path


class EncodeError(CodecError, ValueError):
    """The event cannot be written to this wire. `path` is a JSON pointer to the cause."""

    def __init__(self, message: str, *, path: str = "") -> None:
        super().__init__(message)
        self.path = path


class InvalidEventError(CodecError):
    """An SSE payload is not a JSON object with a `type`. `payload` holds all of it.

    Decoders yield this error in the event's place. Indexing it like an event raises it, so code
    that forgets to check for it still reports the real cause.
    """

    def __init__(self, message: str, *, payload: str = "", offset: int | None = None) -> None:
        super().__init__(message)
        self.payload = payload
        self.offset = offset

    def __getitem__(self, key: object) -> NoReturn:
        raise self

    def get(self, key: object, default: object = None) -> NoReturn:
        """Raises this error, for code that mistakes it for an event."""
        raise self


class RunInputError(CodecError):
    """A request is not a valid run input. Answer it with `status`: 400, 413, 415 or 422.

    For a 422, `path` is a JSON pointer to the malformed field.
    """

    def __init__(self, message: str, *, status: int = 400, path: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.path = path


class TransportError(CodecError):
    """The run could not be started."""


class HttpStatusError(TransportError):
    """The server answered with a status outside 2xx. `body` is the start of its response."""

    def __init__(
        self,
        message: str,
        *,
        status: int = 0,
        headers: Mapping[str, str] | None = None,
        body: str = "",
    ) -> None:
        super().__init__(message)
        self.status = status
        self.headers = dict(headers or {})
        self.body = body


class RunFailedError(CodecError):
    """The agent ended its run with RUN_ERROR. This is not raised, but kept as `run.error`."""

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code
