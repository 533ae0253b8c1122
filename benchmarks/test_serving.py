"""The producer's side: a checked response body, and reading a request."""

import asyncio
import json
import subprocess
import sys
from statistics import median
from time import perf_counter

import pytest
from ag_ui import core
from ag_ui.encoder import EventEncoder as OfficialEncoder

from agui_codec import encode_sse
from agui_codec.sdk import to_model
from agui_codec.server import EventStream, RunWriter, parse_run_input
from benchmarks.peers import Peer
from benchmarks.recordings import long_recordings, over
from benchmarks.workloads import RECORDED, RECORDINGS, events_of


def same_events(ours, theirs):
    return events_of(b"".join(ours)) == events_of(b"".join(theirs))


def agent(models):
    yield from models


async def async_agent(models):
    for model in models:
        yield model


async def waiting_agent(models):
    """Waits before every event, as for a model's next token, though for the least possible time."""
    loop = asyncio.get_running_loop()
    for model in models:
        token = loop.create_future()
        loop.call_soon(token.set_result, None)
        await token
        yield model


def official_body(models):
    encode = OfficialEncoder().encode
    for model in agent(models):
        yield encode(model).encode()


async def official_async_body(models):
    encode = OfficialEncoder().encode
    async for model in models:
        yield encode(model).encode()


def iterating(make_body):
    def contender(sink):
        for chunk in make_body():
            sink(chunk)

    return contender


@long_recordings
@pytest.mark.parametrize("source", ["list", "generator", "generator, `own_thread`"])
def test_event_stream(race, recording, source):
    models = [to_model(event) for event in events_of(recording.body)]
    produce = list if source == "list" else agent
    ours = iterating(lambda: EventStream(produce(models), own_thread="own_thread" in source))
    peer = Peer("official encoder", [iterating(lambda: official_body(models))], same_events)
    race(f"`EventStream`, {source}", ours, peer, recording=recording)


@over([each for each in RECORDED if not each.warns])
@pytest.mark.parametrize(
    ("door", "source"),
    [
        ("send_to", "models"),
        ("send_to", "awaited models"),
        ("async for", "models"),
        ("async for", "awaited models"),
    ],
)
def test_async_event_stream(race, recording, door, source):
    models = [to_model(event) for event in events_of(recording.body)]
    produce = waiting_agent if source == "awaited models" else async_agent

    async def pull(body, write):
        async for chunk in body:
            await write(chunk)

    def writing(send):
        def contender(sink):
            async def write(chunk):
                sink(chunk)

            loop.run_until_complete(send(write))

        return contender

    def ours(write):
        stream = EventStream(produce(models))
        return stream.send_to(write) if door == "send_to" else pull(stream, write)

    theirs = writing(lambda write: pull(official_async_body(produce(models)), write))
    loop = asyncio.new_event_loop()
    try:
        peer = Peer("official encoder", [theirs], same_events)
        race(f"`EventStream`, `{door}`, {source}", writing(ours), peer, recording=recording)
    finally:
        loop.close()


def long_thread():
    """The messages of all the recorded runs, over and over, each under an id of its own."""
    lines = (RECORDINGS / "folded.jsonl").read_bytes().splitlines()
    recorded = [message for line in lines for message in json.loads(line)["messages"]]
    recorded = [message for message in recorded if "binary" not in json.dumps(message)]
    messages = [recorded[n % len(recorded)] | {"id": f"{n:036}"} for n in range(1000)]
    return {"threadId": "t", "runId": "r", "state": {}, "messages": messages, "tools": []}


@pytest.mark.parametrize("spelling", ["camelCase", "snake_case"])
def test_parse_run_input(race, spelling):
    model = core.RunAgentInput.model_validate(long_thread())
    body = model.model_dump_json(by_alias=spelling == "camelCase").encode()
    peer = Peer(
        "`RunAgentInput.model_validate_json`",
        [lambda sink: sink(core.RunAgentInput.model_validate_json(body))],
        lambda ours, theirs: ours == [theirs[0].model_dump(by_alias=True)],
    )
    work = f"`parse_run_input`, 1,000 messages in {spelling}"
    race(work, lambda sink: sink(parse_run_input(body)), peer)


def _request(key, item, values_in_item):
    count = min(499_000 // values_in_item, (2**25 - 200) // (len(item) + 1))
    items = b",".join([item] * count)
    if key == "content":
        key, items = "messages", b'{"id":"","role":"user","content":[%s]}' % items
    other = b"" if key == "messages" else b'"messages":[],'
    return b'{"threadId":"","runId":"",%s"%s":[%s]}' % (other, key.encode(), items)


WORST_REQUESTS = {
    "empty lists": ("state", b"[]", 1),
    "small objects": ("state", b'{"%s":{}}' % (b"k" * 100), 2),
    "hard floats": ("state", b"2.2250738585072011" + b"1" * 40 + b"e-308", 1),
    "long integers": ("state", b"9" * 4300, 1),
    "wide text": ("state", b'"\\ud83c\\udf32%s"' % (b"x" * (2**25 - 300)), 1),
    "escapes": ("state", b'"%s"' % (b"\\n" * (2**24 - 300)), 1),
    "nulls": ("messages", b'{"id":"","role":"assistant","name":null}', 4),
    "snake_case": ("messages", b'{"id":"","role":"tool","content":"","tool_call_id":""}', 5),
    "unknown fields": ("messages", b'{"id":"","role":"assistant","x":0}', 4),
    "unknown roles": ("messages", b'{"role":"x"}', 2),
    "unknown parts": ("content", b'{"type":"x"}', 2),
    "binary parts": ("content", b'{"type":"binary","mime_type":"","url":"x"}', 4),
}


def cost_of(name):
    """In a process of its own: the seconds, and the peak of memory in MB."""
    code = (
        "import sys, time; from agui_codec.server import *\n"
        "body, start = sys.stdin.buffer.read(), time.perf_counter()\n"
        "try: parse_run_input(body, on_warning=bool)\n"
        f"except RunInputError as error: assert error.status == {413 if name is None else None}\n"
        "peak = open('/proc/self/status').read().split('VmHWM:')[1].split()[0]\n"
        "print(time.perf_counter() - start, int(peak) / 1000)"
    )
    body = b"[%s[]]" % (b"[]," * 11_000_000) if name is None else _request(*WORST_REQUESTS[name])
    return [*map(float, subprocess.check_output([sys.executable, "-c", code], input=body).split())]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")
def test_worst_requests(report):
    costs = {name: cost_of(name) for name in WORST_REQUESTS}
    for place, (title, unit) in enumerate([("Slowest", " s"), ("Largest", " MB")]):
        worst = max(costs, key=lambda name: costs[name][place])
        work = f"{title} of {len(costs)} worst accepted requests"
        report(work, worst, costs[worst][place], unit)
    report("Refusing 33 MB of `[[],[],...]`", "", 1000 * cost_of(None)[0], " ms")


@pytest.mark.parametrize("change", ["a field", "a new first row"])
def test_state_after_one_change(race, change):
    """The aim is under three encodings, which is a ratio above 0.33."""
    rows = [
        {"id": n, "name": f"row {n}", "done": False, "score": n / 2, "tags": ["a", "b"]}
        for n in range(1000)
    ]
    state = {"rows": rows}
    run = RunWriter({"threadId": "t", "runId": "r", "messages": [], "state": state})
    run.start()

    def ours(sink):
        for _ in range(20):
            if change == "a field":
                rows[500]["done"] = not rows[500]["done"]
            elif len(rows) == 1000:
                rows.insert(0, {"id": -1})
            else:
                del rows[0]
            sink(run.state(state))

    def encoding(sink):
        for _ in range(20):
            sink(encode_sse({"type": "STATE_SNAPSHOT", "snapshot": state}))

    def is_one_operation(updates, frames):
        return all(len(event["delta"]) == 1 for (event,) in updates)

    peer = Peer("one encoding of the state", [encoding], is_one_operation)
    race(f"`RunWriter.state`, 1,000 rows, {change}", ours, peer)


def test_writing_arguments_is_linear(report):
    """The name comes with every delta, so the writer must tell when a second call begins."""

    def seconds(count):
        writer, start = RunWriter({"threadId": "t", "runId": "r", "messages": []}), perf_counter()
        for delta in ['{"rows":[', *['{"text":"' + "x" * 50 + '"}, '] * count]:
            writer.tool_call("c", "f", delta)
        return perf_counter() - start

    ratio = median(seconds(10_000) / seconds(1_000) for _ in range(7))
    report("Time to write ten times the arguments", "a tenth of them", ratio)
