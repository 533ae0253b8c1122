"""What we are measured against. A contender is a function that feeds its results to a sink."""

import json
import operator
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import httpx
import httpx_sse
import msgspec
import orjson

DISCARD = deque(maxlen=0).append
JSON_PARSERS = (orjson.loads, msgspec.json.Decoder().decode)


@dataclass
class Peer:
    name: str
    # The fastest variant counts.
    variants: list[Callable]
    target: float | None = None
    agrees: Callable = operator.eq


def looping_over(iterate, *arguments, **options):
    def contender(sink):
        for item in iterate(*arguments, **options):
            sink(item)

    return contender


def _split_and_parse(chunks, loads, sink):
    buffer = b""
    for chunk in chunks:
        frames = (buffer + chunk).split(b"\n\n")
        buffer = frames.pop()
        for frame in frames:
            sink(loads(frame[6:]))


def by_hand(chunks, target=None, **options):
    """B: the fastest thing a user could write. It checks nothing."""
    variants = [partial(_split_and_parse, chunks, loads) for loads in JSON_PARSERS]
    return Peer("B", variants, target, **options)


def httpx_sse_frames(chunks):
    headers = {"content-type": "text/event-stream"}
    return httpx_sse.EventSource(httpx.Response(200, headers=headers, content=chunks)).iter_sse()


def httpx_sse_with_json(chunks, target=None):
    def contender(sink):
        for frame in httpx_sse_frames(chunks):
            sink(json.loads(frame.data))

    return Peer("httpx-sse with `json.loads`", [contender], target)
