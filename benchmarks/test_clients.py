"""The CPU that a client's whole process spends on each event that it reads from a socket.

`paced.py` has the agent, and says how it sends. On asyncio, each contender keeps 1,000 streams open
in a process of its own. The processes take turns: all but one are stopped, and so are their agents.
A ratio is the median of the rounds, so a drift in the machine's speed cancels out.

One row takes under a minute, and less with a lower `AGUI_BENCH_ROUNDS`:

    python -m pytest benchmarks/test_clients.py -k "default and long"
"""

import asyncio
import sys
from contextlib import AsyncExitStack, ExitStack
from functools import partial
from time import process_time

import aiohttp
import httpx
import httpx_sse
import orjson
import pytest
from ag_ui import core
from pydantic import TypeAdapter

from agui_codec import EventReader, check_events
from agui_codec.client import AsyncHttpTransport, AsyncSession, Conversation, HttpTransport, Session
from agui_codec.sdk import from_model, to_model
from benchmarks.paced import MIXES, Crowd, paced_agent, run_input, run_props
from benchmarks.turns import measure_on_request, report_rounds, take_turns
from benchmarks.workloads import DISCARD

STREAMS = 1000
# On a busy machine, reads may still pile up for the slowest contender, which then seems cheaper.
EVENTS_PER_SECOND = {"long": 2000, "short": 1000}
EVENTS_PER_SECOND_ON_ONE_STREAM = 1000
PARSE = TypeAdapter(core.Event).validate_json

OFFICIAL = "httpx-sse with the official models"
UNCHECKED = "aiohttp, `split` and orjson, checking nothing"
FLAT = "One generator over aiohttp, `EventReader` and `Conversation`"
DEFAULT = "`AsyncSession`, default client"
CALLERS = "`AsyncSession`, on the caller's aiohttp session"
IDLE = "The same, with `idle_timeout`"


async def official(stack):
    """Each run has a client of its own, since httpcore's pool is slow with 1,000 connections."""
    tls = httpx.create_ssl_context()

    async def read(url, props, sink):
        async with (
            httpx.AsyncClient(timeout=None, verify=tls, trust_env=False) as client,
            httpx_sse.aconnect_sse(client, "POST", url, json=run_input(props)) as source,
        ):
            async for frame in source.aiter_sse():
                sink(PARSE(frame.data))

    return read


async def new_aiohttp_session(stack):
    connector, timeout = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout()
    return await stack.enter_async_context(
        aiohttp.ClientSession(connector=connector, timeout=timeout)
    )


async def unchecked(stack):
    client = await new_aiohttp_session(stack)

    async def read(url, props, sink):
        async with client.post(url, json=run_input(props)) as response:
            buffer = b""
            async for chunk in response.content.iter_any():
                frames = (buffer + chunk).split(b"\n\n")
                buffer = frames.pop()
                for frame in frames:
                    sink(orjson.loads(frame[6:]))

    return read


async def flat(stack):
    """The least that checks and folds. Beside it, a session's own layers show."""
    client = await new_aiohttp_session(stack)

    async def events_of(url, props):
        async with client.post(url, json=run_input(props)) as response:
            reader, conversation = EventReader(), Conversation(on_warning=DISCARD)
            while chunk := await response.content.readany():
                reader.push(chunk)
                for event in reader:
                    conversation.apply(event)
                    yield event
            DISCARD(conversation.messages)

    async def read(url, props, sink):
        async for event in events_of(url, props):
            sink(event)

    return read


async def ours(stack, has_client, **options):
    client, transports = await new_aiohttp_session(stack) if has_client else None, {}

    async def read(url, props, sink):
        if url not in transports:
            transports[url] = AsyncHttpTransport(url, client=client, **options)
        session = AsyncSession(transports[url], forwarded_props=props, on_warning=DISCARD)
        async for event in session.send("Hello."):
            sink(event)
        return session.messages

    return read


CONTENDERS = {
    OFFICIAL: official,
    UNCHECKED: unchecked,
    FLAT: flat,
    DEFAULT: partial(ours, has_client=False, connect_timeout=120),
    CALLERS: partial(ours, has_client=True, connect_timeout=120),
    IDLE: partial(ours, has_client=True, connect_timeout=120, idle_timeout=120),
}


def as_checked(events):
    """A session also turns chunk events into starts, deltas and ends."""
    dicts = (each if isinstance(each, dict) else from_model(each) for each in events)
    return [*map(to_model, check_events(dicts, on_warning=DISCARD))]


async def events_of_each_recording(name, url, mix):
    async with AsyncExitStack() as stack:
        read, runs = await CONTENDERS[name](stack), [[] for _ in MIXES[mix]]
        for number, events in enumerate(runs):
            await read(url, run_props(number, share=0), events.append)
        return [*map(as_checked, runs)]


async def contend(name, mix):
    """Runs in a contender's process, and prints a measurement for each line of its input."""
    async with AsyncExitStack() as stack:
        agent = stack.enter_context(paced_agent(EVENTS_PER_SECOND[mix], STREAMS))
        read = await CONTENDERS[name](stack)
        crowd = await stack.enter_async_context(Crowd(read, agent.url(mix), STREAMS))
        await measure_on_request(crowd)


@pytest.mark.parametrize("mix", MIXES)
@pytest.mark.parametrize(
    ("name", "peer"),
    [(DEFAULT, OFFICIAL), (CALLERS, UNCHECKED), (IDLE, CALLERS), (CALLERS, FLAT)],
    ids=["default", "callers", "idle", "layers"],
)
def test_many_streams(report, name, peer, mix):
    with paced_agent(100_000) as agent:
        url = agent.url(mix, has_fresh_ids=False)
        mine, theirs = (asyncio.run(events_of_each_recording(n, url, mix)) for n in (name, peer))
    assert mine == theirs
    rounds = take_turns(__name__, (name, mix), (peer, mix))
    report_rounds(report, f"{name}, {mix} runs", peer, rounds)


def read_with_httpx_sse(client, url, props, sink):
    with httpx_sse.connect_sse(client, "POST", url, json=run_input(props)) as source:
        for frame in source.iter_sse():
            sink(PARSE(frame.data))


def read_with_session(url, props, sink):
    session = Session(HttpTransport(url), forwarded_props=props, on_warning=DISCARD)
    for event in session.send("Hello."):
        sink(event)
    return session.messages


def test_blocking(report):
    """One stream at a time. A round is one of the long recordings, and the peer keeps its pool."""

    def cpu_seconds(read, number):
        start = process_time()
        read(agent.url("long"), run_props(number), DISCARD)
        return (process_time() - start) / MIXES["long"][number].event_count

    with ExitStack() as stack:
        agent = stack.enter_context(paced_agent(EVENTS_PER_SECOND_ON_ONE_STREAM))
        reads = read_with_session, partial(read_with_httpx_sse, stack.enter_context(httpx.Client()))
        numbers = range(len(MIXES["long"]))
        for number in numbers:
            mine, theirs = [], []
            for read, events in zip(reads, (mine, theirs), strict=True):
                read(agent.url("long", has_fresh_ids=False), run_props(number, 0), events.append)
            assert as_checked(mine) == as_checked(theirs)
        rounds = [[cpu_seconds(read, number) for read in reads] for number in numbers]
    report_rounds(report, "`Session`, default client, one stream", OFFICIAL, rounds)


if __name__ == "__main__":
    asyncio.run(contend(*sys.argv[1:]))
