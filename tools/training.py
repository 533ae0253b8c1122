"""Puts the recordings through the native engine, so that GCC can profile it for a release.

`setup.py` runs this inside a build, so it imports only the standard library and the package.
"""

import io
from collections import deque
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import agui_codec as codec
from agui_codec.client import Session
from agui_codec.server import EventStream

RECORDINGS = Path(__file__).parent.parent / "corpus" / "recordings"
ROUNDS = 5


class _Transport:
    def __init__(self, chunks: list[bytes], content_type: str) -> None:
        self._chunks, self._content_type = chunks, content_type

    def run(self, run_input: object) -> Any:
        return closing(codec.decode_events(self._chunks, self._content_type))


def _drain(items: Iterable[object]) -> None:
    deque(items, maxlen=0)


def _read(chunks: list[bytes], content_type: str) -> None:
    _drain(codec.read_events(chunks, content_type, on_warning=bool))
    _drain(codec.read_events(chunks, content_type, types=["RUN_FINISHED"], on_warning=bool))
    reader = codec.EventReader(content_type, on_warning=bool)
    for chunk in chunks:
        reader.push(chunk)
        _drain(reader)
    _drain(reader.finish())
    for to in (codec.SSE_MEDIA_TYPE, codec.PROTOBUF_MEDIA_TYPE):
        _drain(codec.Relay(content_type, to=to, on_warning=bool).stream(chunks))
    session = Session(_Transport(chunks, content_type), on_warning=bool)
    try:
        _drain(session.send("Hello"))
    except codec.RunFailedError:
        return  # Some recordings are of runs that failed.
    _drain(session.messages)


def _train_on(body: bytes) -> None:
    events = list(codec.read_events(body, on_warning=bool))
    _read([body], codec.SSE_MEDIA_TYPE)
    _read([frame + b"\n\n" for frame in body.split(b"\n\n")], codec.SSE_MEDIA_TYPE)
    _drain(EventStream(events))
    lines = b"".join(codec.encode_sse(event)[6:-1] for event in events)
    _drain(codec.read_saved_run(io.BytesIO(lines), on_warning=bool))
    relay = codec.Relay(to=codec.PROTOBUF_MEDIA_TYPE, on_warning=bool)
    frames = list(relay.stream(map(codec.encode_sse, events)))
    _read(frames, codec.PROTOBUF_MEDIA_TYPE)
    _read([b"".join(frames)], codec.PROTOBUF_MEDIA_TYPE)


if __name__ == "__main__":
    bodies = [path.read_bytes() for path in sorted(RECORDINGS.glob("*.sse"))]
    if not bodies:
        raise SystemExit(f"there are no recordings in {RECORDINGS}")
    for body in bodies * ROUNDS:
        _train_on(body)
