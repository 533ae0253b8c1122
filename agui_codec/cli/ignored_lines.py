"""Finds the lines of an SSE body that are no field. Clients skip them, and any event on them."""

import re
from collections.abc import Callable, Iterable, Iterator

from agui_codec._base.display import quote
from agui_codec._base.warning import StreamWarning

_HEAD_SIZE = 40
_IGNORED = re.compile(
    rb"[\r\n](?!(?:data|event|id|retry)?(?:[:\r\n]|\Z))(?=[ \t]*\S)([^\r\n:]{1,%d})" % _HEAD_SIZE
)


def noting_ignored_lines(
    chunks: Iterable[bytes], warn: Callable[[StreamWarning, int], object]
) -> Iterator[bytes]:
    """The same bytes. `warn` is given each such line below the first event, with its offset."""
    offset, last, has_begun = 0, b"\n", False
    for chunk in _with_whole_heads(chunks):
        text, passed = last + chunk, 0
        start = 0 if has_begun else text.find(b"data:")
        has_begun = start >= 0
        for line in _IGNORED.finditer(text, start) if has_begun else ():
            # The events above it come first, so that nothing is reported beyond an error.
            yield chunk[passed : line.start()]
            passed = line.start()
            note = f"clients ignore this line, since {quote(line[1])} is no SSE field"
            warn(StreamWarning("ignored-line", "", note), offset + passed)
        yield chunk[passed:]
        offset, last = offset + len(chunk), text[-1:]


def _with_whole_heads(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The start of a line waits for enough of it to be judged."""
    held = b""
    for chunk in chunks:
        text = held + chunk
        line_start = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        held = text[line_start:] if len(text) - line_start < _HEAD_SIZE else b""
        yield text[: len(text) - len(held)]
    yield held
