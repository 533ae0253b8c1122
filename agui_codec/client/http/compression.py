"""Undoes a `Content-Encoding` in pieces of bounded size.

The HTTP libraries are never left to do it: most versions inflate a whole read at once, and a few
hundred bytes can stand for gigabytes.
"""

import zlib
from collections.abc import Iterator

from agui_codec._base.display import quote
from agui_codec.errors import DecodeError

ACCEPT_ENCODING = "gzip"

_ZLIB_CODINGS = ("gzip", "x-gzip", "deflate")
_GZIP_OR_ZLIB_HEADER = zlib.MAX_WBITS | 32
_LARGEST_PIECE = 64 * 1024
# zlib copies the input that it has not used at each step, so it is given little at a time.
_LARGEST_INPUT = 8 * 1024


class Inflater:
    def __init__(self) -> None:
        self._member = zlib.decompressobj(_GZIP_OR_ZLIB_HEADER)

    def pieces(self, chunk: bytes) -> Iterator[bytes]:
        """Some may be empty, so that the reader gets to check its time whatever the input."""
        try:
            for start in range(0, len(chunk), _LARGEST_INPUT):
                yield from self._inflate(chunk[start : start + _LARGEST_INPUT])
        except zlib.error as error:
            raise DecodeError(f"the compressed body is corrupt: {error}") from None

    def _inflate(self, data: bytes) -> Iterator[bytes]:
        has_more = True
        while has_more:
            if self._member.eof:
                self._member = zlib.decompressobj(_GZIP_OR_ZLIB_HEADER)
            member = self._member
            piece = member.decompress(data, _LARGEST_PIECE)
            data = member.unused_data if member.eof else member.unconsumed_tail
            has_more = bool(data) or (len(piece) == _LARGEST_PIECE and not member.eof)
            yield piece


def inflater_for(content_encoding: str) -> Inflater | None:
    """None if the body is not compressed."""
    listed = (each.strip() for each in content_encoding.lower().split(","))
    codings = [each for each in listed if each not in ("", "identity")]
    if not codings:
        return None
    if len(codings) == 1 and codings[0] in _ZLIB_CODINGS:
        return Inflater()
    # As with the libraries, a label that is no compression, such as "utf-8", means none.
    if not set(codings) & {*_ZLIB_CODINGS, "br", "zstd", "compress"}:
        return None
    raise DecodeError(
        f"content encoding {quote(content_encoding)} cannot be read; expected gzip, deflate or none"
    )
