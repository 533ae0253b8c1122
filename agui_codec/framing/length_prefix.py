"""Framing by a 4-byte big-endian length, Python engine."""

from collections.abc import Iterator

from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE, checked_frame_size
from agui_codec.framing import faults
from agui_codec.framing.decoder import Decoder

HEADER_SIZE = 4


class PrefixFramer:
    """Gives the payload of each frame. `frame_offset` is where its header starts."""

    def __init__(self, max_frame_size: int) -> None:
        self.frame_offset = self.frame_size = 0
        self._next_offset = 0
        self._cap = checked_frame_size(max_frame_size)
        self._held = bytearray()
        self._needed = HEADER_SIZE

    def read(self, chunk: bytes) -> Iterator[bytes]:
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
        if self._held:
            raise faults.cut_frame(self._next_offset)
        return iter(())

    def _frame_size(self, chunk: bytes, start: int) -> int:
        """The size with the header, or of the header alone while that is incomplete."""
        header = chunk[start : start + HEADER_SIZE]
        if len(header) < HEADER_SIZE:
            return HEADER_SIZE
        declared = int.from_bytes(header, "big")
        if declared > self._cap:
            raise faults.declared_too_large(self._next_offset, declared, self._cap)
        return HEADER_SIZE + declared


class FrameDecoder(Decoder[bytes]):
    """Turns the chunks of a length-prefixed body into the bytes of each frame."""

    def __init__(self, max_frame_size: int = DEFAULT_MAX_FRAME_SIZE) -> None:
        super().__init__()
        self._framer = PrefixFramer(max_frame_size)

    def next_frame(self) -> bytes | None:
        """The next complete frame, or None if it has not arrived."""
        return self.take()

    def _read(self, chunk: bytes) -> Iterator[bytes]:
        return self._framer.read(chunk)

    def _read_end(self) -> Iterator[bytes]:
        return self._framer.read_end()
