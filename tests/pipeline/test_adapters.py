import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial

import pytest

from agui_codec import (
    DecodeError,
    TruncatedRunError,
    acheck_events,
    adecode_events,
    aread_events,
    check_events,
    decode_events,
    read_events,
)
from tests.support import every_plain_recording, pieces, recorded_events, sse

EVENT = {"type": "RUN_STARTED", "threadId": "t", "runId": "r"}


class Source:
    """Like a response's stream: closable, and distinct from its iterator."""

    def __init__(self, *steps):
        self.steps, self.reads, self.closed = steps, 0, False

    def __iter__(self):
        for step in self.steps:
            self.reads += 1
            if isinstance(step, Exception):
                raise step
            yield step

    async def __aiter__(self):
        for chunk in self:
            yield chunk

    def close(self):
        self.closed = True

    async def aclose(self):
        self.closed = True


def consume_sync(adapter, source, sink):
    for event in adapter(source):
        if sink(event):
            break


def consume_async(adapter, source, sink):
    async def consume():
        async with aclosing(adapter(source)) as events:
            async for event in events:
                if sink(event):
                    break

    asyncio.run(consume())


@pytest.fixture(params=[decode_events, read_events, adecode_events, aread_events])
def consume(request):
    is_async = request.param in (adecode_events, aread_events)
    return partial(consume_async if is_async else consume_sync, request.param)


@every_plain_recording
def test_recording(consume, recording):
    source, events = Source(*pieces(recording.read_bytes(), 997)), []
    consume(source, events.append)
    assert events == recorded_events(recording)
    assert source.closed


def test_leaving_early_closes_the_source_and_reads_no_further(consume):
    source = Source(sse(EVENT), sse(EVENT))
    consume(source, lambda event: True)
    assert (source.closed, source.reads) == (True, 1)


@pytest.mark.parametrize(
    ("last_step", "error"),
    [(OSError("reset"), OSError), (b"\xff\n", DecodeError), (b"", TruncatedRunError)],
)
def test_error_ends_the_stream_after_the_good_events(consume, last_step, error):
    source, events = Source(sse(EVENT) + b'data: {"ty', last_step), []
    with pytest.raises(error):
        consume(source, events.append)
    assert events == [EVENT]
    assert source.closed


def test_plain_break_closes_an_async_generator_source():
    async def main():
        closed = asyncio.Event()

        async def chunks():
            try:
                while True:
                    yield sse(EVENT)
            finally:
                closed.set()

        source = chunks()
        async for _ in adecode_events(source):
            break
        return await asyncio.wait_for(closed.wait(), 30)

    assert asyncio.run(main())


@pytest.mark.parametrize("consume", [read_events, aread_events], indirect=True)
def test_checked_stream_without_a_terminal_event_is_truncated(consume):
    events = []
    with pytest.raises(TruncatedRunError, match="after 1 event, before RUN_FINISHED"):
        consume(Source(sse(EVENT)), events.append)
    assert events == [EVENT]


@pytest.mark.parametrize(
    "adapter",
    [decode_events, read_events, check_events, lambda source: check_events(decode_events(source))],
)
def test_closing_before_the_first_event_closes_the_source(adapter):
    source = Source(sse(EVENT))
    events = adapter(source)
    events.close()
    assert (source.closed, list(events)) == (True, [])


async def by_aclose(events):
    await events.aclose()


async def by_athrow(events):
    with pytest.raises(KeyError):
        await events.athrow(KeyError())


async def after_a_step_that_was_cancelled_unstarted(events):
    step = asyncio.ensure_future(anext(events))
    step.cancel()
    await asyncio.wait([step])
    await events.aclose()


@pytest.mark.parametrize("close", [by_aclose, by_athrow, after_a_step_that_was_cancelled_unstarted])
@pytest.mark.parametrize(
    "adapter",
    [
        *(adecode_events, aread_events, acheck_events),
        lambda source: acheck_events(adecode_events(source)),
        partial(aread_events, content_type="text/html"),
    ],
)
def test_closing_before_the_first_step_closes_an_async_source(adapter, close):
    async def main():
        await close(events)
        return [event async for event in events]

    source = Source(sse(EVENT))
    events = adapter(source)
    assert isinstance(events, AsyncGenerator)
    assert (asyncio.run(main()), source.closed, source.reads) == ([], True, 0)


@pytest.mark.parametrize(
    ("consume", "adapter"), [(consume_sync, read_events), (consume_async, aread_events)]
)
def test_unusable_content_type_closes_the_source(consume, adapter):
    source = Source(b"<html>")
    with pytest.raises(DecodeError, match="text/html"):
        consume(partial(adapter, content_type="text/html"), source, print)
    assert source.closed
