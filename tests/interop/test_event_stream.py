"""Whatever a producer gives an EventStream, the reference client accepts what comes out."""

import asyncio
from collections import Counter

from starlette.responses import StreamingResponse

from agui_codec import decode_events
from agui_codec.server import EventStream, RunWriter
from tests.interop.node import ask_node
from tests.server.calls import with_every_field
from tests.support import PROTOBUF, both_wires
from tests.support.runs import FINISHED, STARTED, chunk, delta, end, run_input, start


def altered(value):
    """Yields the value with one part changed, for every part."""
    if isinstance(value, dict):
        yield {**value, "unknown": 1}
        for key, member in value.items():
            if key not in ("timestamp", "rawEvent", "metadata"):
                yield from ({**value, key: other} for other in altered(member))
    elif isinstance(value, list):
        for place, item in enumerate(value):
            yield from ([*value[:place], other, *value[place + 1 :]] for other in altered(item))
    else:
        yield from ("model", None)


@both_wires
def test_the_reference_client_rejects_nothing(wire):
    started = STARTED | {"input": run_input(resume=[{"interruptId": "i", "status": "resolved"}])}
    runs = [
        with_every_field(RunWriter.cancel),
        [started, chunk("text", "m", role="user", delta="x"), FINISHED],
    ]
    given = [*runs, *(events for run in runs for events in altered(run))]
    bodies = [EventStream(events, wire.content_type) for events in given]
    streams = [list(decode_events(body, wire.content_type)) for body in bodies]
    assert [each["error"] for each in ask_node("client.js", streams) if each["error"]] == []
    assert sum(stream[-1]["type"] == "RUN_FINISHED" for stream in streams) > len(streams) / 5


@both_wires
def test_the_reference_client_passes_over_keep_alives(server, wire):
    run = [STARTED, start("text", "m"), delta("text", "m"), end("text", "m"), FINISHED]
    written = []

    async def produce():
        for each in run:
            written.clear()
            while wire.keep_alive not in written:
                await asyncio.sleep(0.001)
            yield each

    async def body():
        async for piece in EventStream(produce(), wire.content_type, keep_alive=0.005):
            written.append(piece)
            counts[piece] += 1
            yield piece

    async def handler(request):
        return StreamingResponse(body(), headers={"content-type": wire.content_type})

    counts = Counter()
    question = {"url": server.handle(handler), "accept": wire.content_type}
    (theirs,) = ask_node("http_agent.js", [question])
    assert (theirs["contentType"], theirs["events"]) == (wire.content_type, run)
    assert counts[wire.keep_alive] >= len(run)
    # On protobuf, each costs a line on the client's console.
    assert len(theirs["warnings"]) == (counts[wire.keep_alive] if wire is PROTOBUF else 0)
    assert all("Dropped an event" in line for line in theirs["warnings"])
