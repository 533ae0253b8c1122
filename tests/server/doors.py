"""The ways in which a server may take an EventStream's bytes, and the kinds of source."""

import asyncio

import pytest

from agui_codec import decode_events
from agui_codec.server import EventStream


def by_iter(stream):
    return list(stream)


def by_aiter(stream):
    async def main():
        return [chunk async for chunk in stream]

    return asyncio.run(main())


def by_send_to(stream):
    chunks = []

    async def write(chunk):
        chunks.append(chunk)

    asyncio.run(stream.send_to(write))
    return chunks


def sync_source(items):
    for item in items:
        if isinstance(item, BaseException):
            raise item
        yield item


async def async_source(items):
    for item in sync_source(items):
        yield item


every_door = pytest.mark.parametrize("door", [by_iter, by_aiter, by_send_to])
every_source = pytest.mark.parametrize("source", [sync_source, async_source])


def sent(wire, items, door=by_iter, source=sync_source, **options):
    stream = EventStream(source(items), wire.content_type, **options)
    return list(decode_events(door(stream), stream.headers["content-type"]))
