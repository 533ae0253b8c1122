"""The framers' errors, worded once so that both engines say the same."""

from agui_codec._base.display import quote
from agui_codec.errors import DecodeError, FrameTooLargeError, TruncatedRunError


def frame_too_large(offset: int, cap: int) -> FrameTooLargeError:
    message = f"the frame at byte {offset} is larger than max_frame_size ({cap} bytes)"
    return FrameTooLargeError(message, offset=offset)


def declared_too_large(offset: int, declared: int, cap: int) -> FrameTooLargeError:
    message = (
        f"the frame at byte {offset} declares {declared} bytes, "
        f"more than max_frame_size ({cap} bytes)"
    )
    if declared.to_bytes(4, "big").startswith((b"data", b"even", b"id:", b"retr", b":")):
        message += "; it looks like SSE, not protobuf"
    return FrameTooLargeError(message, offset=offset)


def cut_frame(offset: int) -> TruncatedRunError:
    return TruncatedRunError(f"the body ended inside the frame at byte {offset}", offset=offset)


def bad_utf8(error: UnicodeDecodeError, line_offset: int, ends_body: bool) -> Exception:
    """Tells a character that the end of the body cut from one that was never valid."""
    offset = line_offset + error.start
    if ends_body and error.reason == "unexpected end of data":
        message = f"the body ended inside the character at byte {offset}"
        return TruncatedRunError(message, offset=offset)
    return DecodeError(f"invalid UTF-8 at byte {offset}", offset=offset)


def not_sse(first_line: bytes) -> DecodeError:
    looks = {b"{": "JSON or JSON lines", b"[": "a JSON array", b"<": "an HTML page"}
    looks_like = looks.get(first_line.lstrip()[:1])
    what = f"looks like {looks_like}, not" if looks_like else "is not"
    message = f"the body {what} an event stream: no line is an SSE field"
    return DecodeError(f"{message}, and the first is {quote(first_line)}", offset=0)


def not_bytes(chunk: object) -> TypeError:
    return TypeError(f"a chunk must be a bytes-like object, not {type(chunk).__name__}")


def pushed_after_finish() -> RuntimeError:
    return RuntimeError("push() was called after finish()")


def already_running() -> RuntimeError:
    return RuntimeError("the decoder is already running, in another thread or in its own callback")
