"""The errors that this package raises. All are `CodecError`s, and all can be pickled.

Each error carries its details as attributes, so that nobody has to parse a message.
"""

from collections.abc import Mapping
from typing import NoReturn


class CodecError(Exception):
    """The base class of this package's errors.

    Catch it to handle any fault of a peer, a connection or an option. A reader delivers every event
    that comes before a fault, and then raises. Where a message quotes a peer's text, that text is
    shortened and escaped. Every `CodecError` can be pickled.

    A mistake in the calling code, such as `push` after `finish`, raises Python's usual
    `RuntimeError` or `TypeError` instead, and a missing extra raises `ImportError`.
    """

    def __init__(self, *args: object) -> None:
        # `inspect.signature` cannot read the constructor of `Exception` itself.
        super().__init__(*args)


class ConfigError(CodecError, ValueError):
    """An option has a value that cannot be used, such as a malformed URL."""


class DecodeError(CodecError):
    """A response body cannot be read any further.

    The body has invalid UTF-8, bytes that are not a protobuf message, or text with no SSE field. Or
    its `Content-Type` or `Content-Encoding` is one that cannot be read.

    Attributes:
        offset: The position of the fault, in bytes from the start of the body, or None if the fault
            has no position.
    """

    def __init__(self, message: str, *, offset: int | None = None) -> None:
        super().__init__(message)
        self.offset = offset


class FrameTooLargeError(DecodeError):
    """One frame's payload is larger than `max_frame_size`.

    It is raised as soon as that is known, without waiting for the rest of the frame.

    Attributes:
        offset: Where the frame starts, in bytes from the start of the body.
    """


class UnknownFormError(CodecError):
    """A file is not SSE, protobuf, JSON lines or a JSON array of events."""


class TruncatedRunError(CodecError):
    """The stream ended before its run did. The events that were delivered are valid.

    The body ended inside a frame, or before RUN_FINISHED or RUN_ERROR. A transport also raises this
    if the connection drops, or if a timeout passes after the request was sent.

    Attributes:
        offset: The position in the body of the frame or the character that was cut, in bytes, or
            None if the error has no position.
    """

    def __init__(self, message: str, *, offset: int | None = None) -> None:
        super().__init__(message)
        self.offset = offset


class ProtocolError(CodecError):
    """An event or a run's input breaks the protocol.

    A known field has a malformed value, the order of events is broken, or a call to a `RunWriter`
    would break its run. Unknown events and fields give a warning instead.

    Attributes:
        index: The event's position in its stream, counted from 0, or None if the fault is not in a
            stream's event.
        event_type: The event's `type`, or an empty string if that is not known.
        path: A JSON pointer to the field at fault. It is empty for the event or input as a whole.
    """

    def __init__(
        self, message: str, *, index: int | None = None, event_type: str = "", path: str = ""
    ) -> None:
        super().__init__(message)
        self.index = index
        self.event_type = event_type
        self.path = path


class EncodeError(CodecError, ValueError):
    """An event cannot be written to this wire. No bytes of it have been written.

    Attributes:
        path: A JSON pointer to the value at fault. It is empty for the event as a whole.
    """

    def __init__(self, message: str, *, path: str = "") -> None:
        super().__init__(message)
        self.path = path


class InvalidEventError(CodecError):
    """An SSE payload is not a JSON object with a `type`.

    `read_events` raises this error. `decode_events` and `EventDecoder` yield it in the event's
    place, and go on. Indexing it like an event raises it, so code that forgets to check for it
    still reports the real cause.

    Attributes:
        payload: The whole text of the payload, such as `[DONE]`.
        offset: Where the frame starts, in bytes from the start of the body, or None if that is not
            known.
    """

    def __init__(self, message: str, *, payload: str = "", offset: int | None = None) -> None:
        super().__init__(message)
        self.payload = payload
        self.offset = offset

    def __getitem__(self, key: object) -> NoReturn:
        raise self

    def get(self, key: object, default: object = None) -> NoReturn:
        """Raises this error, for code that mistakes it for an event.

        Args:
            key: Ignored.
            default: Ignored.

        Raises:
            InvalidEventError: Always.
        """
        raise self


class RunInputError(CodecError):
    """A request's body is not a valid run input. Answer the request with `status`.

    Attributes:
        status: 400 if the body is not JSON, 413 if it is too large, 415 if its content type is not
            JSON, or 422 if it breaks the protocol.
        path: For a 422, a JSON pointer to the field at fault. Otherwise it is empty.
    """

    def __init__(self, message: str, *, status: int = 400, path: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.path = path


class TransportError(CodecError):
    """A run could not be started.

    There was no connection in time, or no response, or the run was aborted before its response
    began. A failure after that is a `TruncatedRunError`.
    """


class HttpStatusError(TransportError):
    """The server answered with a status outside 2xx.

    Attributes:
        status: The HTTP status code.
        headers: The response's headers, as a dict.
        body: The start of the response's body, at most 2,048 characters.
    """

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
    """The agent ended its run with RUN_ERROR, whose `message` is this error's text.

    It is not raised, but kept as `run.error`.

    Attributes:
        code: The `code` of the RUN_ERROR event, or None if it had none.
    """

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code
