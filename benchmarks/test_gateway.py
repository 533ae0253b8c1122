"""What a gateway's process spends on each event and each open stream, with 1,000 clients.

The agent is that of `paced.py`, and `gateways.py` has the contenders. A redactor drops RAW events,
so time is counted against the events that the agent sends, which are the same for every gateway.
"""

import asyncio
import re
import sys
from contextlib import AsyncExitStack

import aiohttp
import pytest

from agui_codec import read_events
from agui_codec.client import Conversation
from benchmarks.gateways import OFFICIAL, OURS, REDACTING, UNCHECKED, gateway_process
from benchmarks.paced import MIXES, Crowd, allow_many_files, paced_agent, run_input, run_props
from benchmarks.turns import measure_on_request, report_rounds, take_turns
from benchmarks.workloads import DISCARD, RECORDINGS, frames_of

STREAMS = 1000
EVENTS_PER_SECOND = {"long": 2000, "short": 1000}

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def new_session():
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=3600)
    return aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout())


async def contend(name, mix):
    async def read(url, props, sink):
        async with session.post(url, json=run_input(props), raise_for_status=True) as response:
            async for chunk in response.content.iter_any():
                for _ in range(chunk.count(b'data: {"')):
                    sink(None)

    async with AsyncExitStack() as stack:
        agent = stack.enter_context(paced_agent(EVENTS_PER_SECOND[mix], STREAMS))
        gateway = stack.enter_context(gateway_process(name, agent.url(mix)))
        session = await stack.enter_async_context(new_session())
        crowd = await stack.enter_async_context(Crowd(read, gateway.url, STREAMS))
        await measure_on_request(crowd, gateway.cpu_seconds)


async def threads_through(name, mix):
    """Returns what a client makes of each recording, and how many events it gets in all."""
    threads, event_count = [], 0
    with (
        paced_agent(100_000) as agent,
        gateway_process(name, agent.url(mix, has_fresh_ids=False)) as gateway,
    ):
        async with new_session() as session:
            for number in range(len(MIXES[mix])):
                response = await session.post(gateway.url, json=run_input(run_props(number, 0)))
                conversation, body = Conversation(on_warning=DISCARD), await response.read()
                event_count += body.count(b'data: {"')
                for event in read_events(body, on_warning=DISCARD):
                    conversation.apply(event)
                threads.append((conversation.messages, conversation.state))
    return threads, event_count


@pytest.mark.parametrize("mix", MIXES)
def test_cpu(report, mix):
    names = [OURS, REDACTING, UNCHECKED, OFFICIAL]
    threads, received = zip(
        *[asyncio.run(threads_through(each, mix)) for each in names], strict=True
    )
    assert all(each == threads[0] for each in threads)
    sent = sum(each.event_count for each in MIXES[mix])
    rounds = [
        [seconds * count / sent for seconds, count in zip(each, received, strict=True)]
        for each in take_turns(__name__, *[(name, mix) for name in names])
    ]
    for name, peer in [(OURS, UNCHECKED), (REDACTING, UNCHECKED), (REDACTING, OFFICIAL)]:
        pairs = [(each[names.index(name)], each[names.index(peer)]) for each in rounds]
        report_rounds(report, f"{name}, {mix} runs", peer, pairs)


async def hold_and_end(name):
    """Returns the bytes that an open stream holds, and the CPU seconds to end them all at once."""
    *opening, last = frames_of((RECORDINGS / "pydantic-ai-long-text.sse").read_bytes())
    upstreams = []

    async def answer(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
        writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n")
        writer.write(b"transfer-encoding: chunked\r\n\r\n" + as_chunk(b"".join(opening[:5])))
        upstreams.append(writer)

    async def open_runs(count):
        responses = []
        for _ in range(count):
            responses.append(await session.post(gateway.url, json=run_input({})))
            await responses[-1].content.readany()
        return responses

    async def end_runs(responses):
        for writer in upstreams:
            writer.write(as_chunk(opening[-1] + last) + as_chunk(b""))
        endings = [await response.read() for response in responses]
        assert all(b"RUN_FINISHED" in each for each in endings)

    allow_many_files()
    async with await asyncio.start_server(answer, "127.0.0.1") as server, new_session() as session:
        port = server.sockets[0].getsockname()[1]
        with gateway_process(name, f"http://127.0.0.1:{port}/") as gateway:
            # The first runs pay for imports and caches.
            first = await open_runs(20)
            before = gateway.resident_bytes()
            responses = await open_runs(STREAMS)
            size, cpu = (gateway.resident_bytes() - before) / STREAMS, gateway.cpu_seconds()
            await end_runs(first + responses)
            await asyncio.sleep(0.5)
            seconds = gateway.cpu_seconds() - cpu
        for writer in upstreams:
            writer.close()
    return size, seconds


def as_chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def test_memory_and_ending(report):
    mine, theirs = (asyncio.run(hold_and_end(name)) for name in (REDACTING, UNCHECKED))
    work = f"{REDACTING}, an open stream ({mine[0] / 1000:.0f} kB)"
    report(work, f"{UNCHECKED} ({theirs[0] / 1000:.0f} kB)", theirs[0] / mine[0])
    work = f"{REDACTING}, ending 1,000 runs ({mine[1]:.2f} s)"
    report(work, f"{UNCHECKED} ({theirs[1]:.2f} s)", theirs[1] / mine[1])


if __name__ == "__main__":
    asyncio.run(contend(*sys.argv[1:]))
