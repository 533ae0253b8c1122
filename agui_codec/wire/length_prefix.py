"""Finds the frames in a body where each follows its length, as four big-endian bytes."""

from collections.abc import Iterator

from agui_codec._base.limits import checked_frame_size
from agui_codec.errors import FrameTooLargeError
from agui_codec.wire.incremental import cut_frame

HEADER_SIZE = 4
# The protocol has no keep-alive on protobuf, and an empty frame is fatal. This is an envelope whose
# only field, 1007, is an empty message. A consumer must pass over it, as an event of a newer type.
KEEP_ALIVE_MESSAGE = b"\xfa\x3e\x00"
KEEP_ALIVE_FRAME = len(KEEP_ALIVE_MESSAGE).to_bytes(HEADER_SIZE, "big") + KEEP_ALIVE_MESSAGE


class PrefixFramer:
    """Splits a body into payloads, for the Python engine.

    `frame_offset` is where the latest frame's header starts, and `frame_size` is the size of its
    payload. An unfinished frame is gathered until it is whole, so tiny chunks take linear time.
    """

    def __init__(self, max_frame_size: int) -> None:
        self.frame_offset = self.frame_size = 0
        self._next_offset = 0
        self._cap = checked_frame_size(max_frame_size)
        self._held = bytearray()
        self._needed = HEADER_SIZE

    def read(self, chunk: bytes) -> Iterator[bytes]:
        """Yields the payload of each frame that the chunk completes."""
        if self._held:
            self._held += chunk
            if len(self._held) < self._needed:
                return
            chunk, self._held = bytes(self._held), bytearray()
        start = 0
        while start + (size := self._frame_size(chunk, start)) <= len(chunk):
            self.frame_offset, self.frame_size = self._next_offset, size - HEADER_SIZE
            self._next_offset += size
            yield chunk[start + HEADER_SIZE : start + size]
            start += size
        self._held += chunk[start:]
        self._needed = size

    def read_end(self) -> Iterator[bytes]:
        """Marks the end of the body. Raises `TruncatedRunError` if that is inside a frame."""
        if self._held:
            raise cut_frame(self._next_offset)
        return iter(())

    def _frame_size(self, chunk: bytes, start: int) -> int:
        """Returns the size with the header, or that of the header alone until it is whole."""
        header = chunk[start : start + HEADER_SIZE]
        if len(header) < HEADER_SIZE:
            return HEADER_SIZE
        declared = int.from_bytes(header, "big")
        if declared > self._cap:
            raise declared_too_large(self._next_offset, declared, self._cap)
        return HEADER_SIZE + declared


def declared_too_large(offset: int, declared: int, cap: int) -> FrameTooLargeError:
    """Returns the error for a header over the limit, with a hint if the body is really SSE."""
    message = (
        f"the frame at byte {offset} declares {declared} bytes, "
        f"more than max_frame_size ({cap} bytes)"
    )
    if declared.to_bytes(4, "big").startswith((b"data", b"even", b"id:", b"retr", b":")):
        message += "; it looks like SSE, not protobuf"
    return FrameTooLargeError(message, offset=offset)
