"""Puts the recordings through the native engine, so that GCC can profile it for a release.

`setup.py` runs this inside a build, so it imports only the standard library and the package. The
official models need pydantic, so their code is optimized without a profile.

AGUI_CODEC_TRAIN_ON is a glob that picks the recordings by name. `[a-c]*` picks those of five of
the ten frameworks, so that the benchmarks of the others show what the profile does for new input.
"""

import asyncio
import io
import logging
import os
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from contextlib import aclosing, closing
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import agui_codec as codec
from agui_codec.client import AsyncSession, Session, Update
from agui_codec.server import EventStream, parse_run_input

RECORDINGS = Path(__file__).parent.parent / "corpus" / "recordings"
WIRES = codec.SSE_MEDIA_TYPE, codec.PROTOBUF_MEDIA_TYPE
# Repeating the work makes what happens once in a process, such as an import, count for little.
ROUNDS = 3

_Item = TypeVar("_Item")


class _Response(NamedTuple):
    """A response body, which is also a transport that answers every run with that body."""

    chunks: list[bytes]
    content_type: str

    def run(self, run_input: object) -> Any:
        return closing(codec.decode_events(*self))


class _AsyncResponse(_Response):
    def run(self, run_input: object) -> Any:
        return aclosing(codec.adecode_events(_async_source(self.chunks), self.content_type))


def _drain(items: Iterable[object]) -> None:
    deque(items, maxlen=0)


async def _adrain(items: AsyncIterable[object]) -> None:
    async for _ in items:
        pass


async def _async_source(items: Iterable[_Item]) -> AsyncIterator[_Item]:
    for item in items:
        yield item


def _render(update: Update) -> object:
    """Reads what a user interface would show for an update."""
    return getattr(update, "arguments", None) or getattr(update, "text", None)


async def _read(response: _Response) -> None:
    chunks, content_type = response
    _drain(codec.read_events(chunks, content_type))
    _drain(codec.read_events(chunks, content_type, types=["RUN_FINISHED"]))
    await _adrain(codec.aread_events(_async_source(chunks), content_type))
    reader = codec.EventReader(content_type)
    for chunk in chunks:
        reader.push(chunk)
        _drain(reader)
    _drain(reader.finish())


async def _relay(response: _Response) -> None:
    chunks, content_type = response
    for wire in WIRES:
        _drain(codec.Relay(content_type, to=wire).stream(chunks))
    redactor = codec.SecretRedactor(["a secret of the application"], prefixes=["sk-"])
    relay = codec.Relay(content_type, middleware=[redactor])
    await _adrain(relay.astream(_async_source(chunks)))


async def _converse(response: _Response) -> None:
    session = Session(response)
    _drain(session.send("Hello"))
    _drain(session.messages)
    _drain(map(_render, Session(response).send("Hello").updates()))
    await _adrain(AsyncSession(_AsyncResponse(*response)).send("Hello"))


async def _serve(events: list[codec.Event]) -> None:
    _drain(map(codec.encode_sse, events))
    for wire in WIRES:
        _drain(EventStream(events, wire))
        await _adrain(EventStream(_async_source(events), wire))


def _read_saved(body: bytes, events: list[codec.Event]) -> None:
    lines = [codec.encode_sse(event).removeprefix(b"data: ").rstrip() for event in events]
    for saved in (body, b"\n".join(lines), b"[%b]" % b",".join(lines)):
        _drain(codec.read_saved_run(io.BytesIO(saved)))


def _responses(body: bytes) -> Iterable[_Response]:
    """Yields a recording on both wires, with one event to a chunk and as a single chunk."""
    sse = [frame + b"\n\n" for frame in body.split(b"\n\n")]
    protobuf = list(codec.Relay(to=codec.PROTOBUF_MEDIA_TYPE).stream(sse))
    for frames, wire in zip((sse, protobuf), WIRES, strict=True):
        yield _Response(frames, wire)
        yield _Response([b"".join(frames)], wire)


async def _train_on(recording: Path) -> None:
    body = recording.read_bytes()
    for response in _responses(body):
        await _read(response)
        await _relay(response)
        await _converse(response)
    events = list(codec.read_events(body))
    await _serve(events)
    _read_saved(body, events)
    if (request := recording.with_suffix(".request.json")).exists():
        parse_run_input(request.read_bytes())


async def main() -> None:
    pattern = f"{os.environ.get('AGUI_CODEC_TRAIN_ON', '*')}.sse"
    recordings = sorted(RECORDINGS.glob(pattern))
    if not recordings:
        raise SystemExit(f"no recording matches {RECORDINGS / pattern}")
    for recording in recordings * ROUNDS:
        await _train_on(recording)


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # Some recordings earn warnings.
    asyncio.run(main())
