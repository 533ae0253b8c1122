"""What we are measured against. A contender is a function that feeds its results to a sink."""

import asyncio
import json
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import httpx
import httpx2
import httpx_sse
import msgspec
import orjson
import sseclient
from ag_ui import core
from pydantic import TypeAdapter

from agui_codec.sdk import from_model
from benchmarks.structs import decode_struct

JSON_PARSERS = (orjson.loads, msgspec.json.Decoder().decode)


@dataclass
class Peer:
    name: str
    # The fastest variant counts.
    variants: list[Callable]
    agrees: Callable = operator.eq


def looping_over(iterate, *arguments, **options):
    def contender(sink):
        for item in iterate(*arguments, **options):
            sink(item)

    return contender


def async_looping_over(iterate, chunks, *arguments):
    async def source():
        for chunk in chunks:
            yield chunk

    async def loop(sink):
        async for item in iterate(source(), *arguments):
            sink(item)

    return lambda sink: asyncio.run(loop(sink))


async def split_and_parse_async(chunks, loads):
    buffer = b""
    async for chunk in chunks:
        frames = (buffer + chunk).split(b"\n\n")
        buffer = frames.pop()
        for frame in frames:
            yield loads(frame[6:])


def split_and_parse(chunks, loads, separator, skip, sink):
    buffer = b""
    for chunk in chunks:
        frames = (buffer + chunk).split(separator)
        buffer = frames.pop()
        for frame in frames:
            sink(loads(frame[skip:]))


def by_hand(chunks, separator=b"\n\n", skip=6, **options):
    """B: the fastest thing a user could write for one known producer. It checks nothing."""
    variants = [partial(split_and_parse, chunks, loads, separator, skip) for loads in JSON_PARSERS]
    return Peer("B", variants, **options)


def typed_peer(contender, agrees):
    """Wraps a contender that gives `Struct`s, so that `agrees` compares them as dicts."""
    return Peer(
        "msgspec with tagged `Struct`s",
        [contender],
        lambda ours, structs: agrees(ours, msgspec.to_builtins(structs)),
    )


def with_structs(chunks, agrees):
    """B with msgspec's typed decoder. It checks each event's fields, but not the events' order."""
    return typed_peer(partial(split_and_parse, chunks, decode_struct, b"\n\n", 6), agrees)


def _response(library, chunks):
    request = library.Request("POST", "http://127.0.0.1/never-sent")
    headers = {"content-type": "text/event-stream"}
    return library.Response(200, headers=headers, content=chunks, request=request)


def httpx_sse_frames(chunks):
    return httpx_sse.EventSource(_response(httpx, chunks)).iter_sse()


def _parsing(frames, parse):
    def contender(sink):
        for frame in frames():
            sink(parse(frame.data))

    return [contender]


def httpx_sse_with_json(chunks):
    contenders = _parsing(partial(httpx_sse_frames, chunks), json.loads)
    return Peer("httpx-sse with `json.loads`", contenders)


def sse_libraries(chunks):
    to_model = TypeAdapter(core.Event).validate_json
    return [
        httpx_sse_with_json(chunks),
        Peer(
            "httpx-sse with the official models",
            _parsing(partial(httpx_sse_frames, chunks), to_model),
            lambda events, models: events == [*map(from_model, models)],
        ),
        Peer(
            "httpx2's `EventSource` with `json.loads`",
            _parsing(lambda: httpx2.EventSource(_response(httpx2, chunks)), json.loads),
        ),
        Peer(
            "sseclient-py with `json.loads`",
            _parsing(lambda: sseclient.SSEClient(iter(chunks)).events(), json.loads),
        ),
    ]
