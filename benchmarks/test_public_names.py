"""Times each public name and command that has no benchmark of its own, at two sizes.

This is a search for what is absurdly slow, or grows faster than its input. It sets no target: the
hand-written way mostly checks nothing, and for a writer it only builds the dicts. A case takes a
size, and returns our way and the hand-written way as two functions that give the same result.
"""

import asyncio
import gc
import io
import json
import threading
from collections import Counter, deque
from contextlib import redirect_stdout
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from statistics import median
from time import process_time

import httpx
import pytest
from ag_ui import core
from pydantic import TypeAdapter
from starlette.requests import Request
from starlette.responses import StreamingResponse

import agui_codec as codec
from agui_codec import sdk
from agui_codec.cli import main
from agui_codec.cli.mock_agent import mock_agent
from agui_codec.server import RunWriter, parse_run_input
from agui_codec.starlette import EventStreamResponse, read_run_input
from benchmarks.workloads import as_protobuf, chunked, events_of

SMALL, LARGE, ROUNDS = 500, 5000, 3
IDS = {"threadId": "t", "runId": "r"}
STARTED = {"type": "RUN_STARTED", **IDS, "protocolVersion": "1.0"}
FINISHED = {"type": "RUN_FINISHED", **IDS}
TOOLS = [{"name": "f", "description": ""}]
EVENT_MODELS = TypeAdapter(core.Event)
validate = EVENT_MODELS.validate_python
compact = json.JSONEncoder(separators=(",", ":")).encode


def event(type, **fields):
    return {"type": type, **fields}


def message(id, deltas=("Hi",), **tag):
    return [
        event("TEXT_MESSAGE_START", messageId=id, role="assistant", **tag),
        *(event("TEXT_MESSAGE_CONTENT", messageId=id, delta=each, **tag) for each in deltas),
        event("TEXT_MESSAGE_END", messageId=id, **tag),
    ]


def call(id, deltas=("{}",), parent="m", **tag):
    return [
        event("TOOL_CALL_START", toolCallId=id, toolCallName="f", parentMessageId=parent, **tag),
        *(event("TOOL_CALL_ARGS", toolCallId=id, delta=each, **tag) for each in deltas),
        event("TOOL_CALL_END", toolCallId=id, **tag),
    ]


def result(id):
    return event("TOOL_CALL_RESULT", messageId=f"r{id}", toolCallId=id, content="ok")


def ids(n):
    return [f"i{each}" for each in range(n)]


def numbered(n):
    return ["c", *(f"c--{each}" for each in range(2, n + 1))]


def history(n):
    return [{"id": id, "role": "user", "content": "Hi"} for id in ids(n)]


def flat(lists):
    return [item for each in lists for item in each]


def run_of(n):
    """About `n` events: turns that each have 15 deltas, a call and its result."""
    turns = (
        [*message(id, ["word "] * 15), *call(id, parent=id), result(id)] for id in ids(n // 21)
    )
    return [STARTED, *flat(turns), FINISHED]


def sse(events):
    return "".join(f"data: {compact(each)}\n\n" for each in events).encode()


# RunWriter. Each row is the writer's calls, and then the same events as literals.


def parallel_calls(run, n, shared_id=None):
    for index, id in enumerate(ids(n)):
        yield run.tool_call(shared_id or id, "f", "{}", message_id="m", index=index)
        yield run.end_tool_call(shared_id or id, index=index)


def calls_then(wire_ids, *events):
    return [*flat(map(call, wire_ids)), *events]


def interrupted(call_ids):
    interrupts = [{"id": f"{n}", "reason": "x", "toolCallId": id} for n, id in enumerate(call_ids)]
    return {"type": "interrupt", "interrupts": interrupts}


def pending(call_ids):
    return FINISHED | {"outcome": {"type": "success", "pendingToolCallIds": call_ids}}


def reasoning(id, deltas, *before_end):
    return [
        event("REASONING_START", messageId=id),
        event("REASONING_MESSAGE_START", messageId=id, role="reasoning"),
        *(event("REASONING_MESSAGE_CONTENT", messageId=id, delta=each) for each in deltas),
        event("REASONING_MESSAGE_END", messageId=id),
        event("REASONING_END", messageId=id),
        *before_end,
    ]


def signature(id):
    return event("REASONING_ENCRYPTED_VALUE", subtype="message", entityId=id, encryptedValue="x")


def subagents(run, n, end, **options):
    for id in ids(n):
        writer = run.subagent("s", id=id, **options)
        yield writer.text("Hi", message_id=id) + end(writer)


def subagent(id, ending, **fields):
    started = event("SUBAGENT_STARTED", subagentRunId=id, name="s", **fields)
    return [started, *message(id, subagentRunId=id), ending | {"subagentRunId": id}]


WRITING = {
    "`text`": (
        lambda run, n: [*(run.text(id, message_id="m") for id in ids(n)), run.end_message()],
        lambda n: message("m", ids(n)),
    ),
    "`text` with a `timestamp`": (
        lambda run, n: [run.text(id, message_id="m", timestamp=1) for id in ids(n)],
        lambda n: [each | {"timestamp": 1} for each in message("m", ids(n))[:-1]],
    ),
    "`text` and `end_message`, under one id": (
        lambda run, n: [run.text("Hi", message_id="c") + run.end_message("c") for _ in range(n)],
        lambda n: flat(map(message, numbered(n))),
    ),
    "`end_message` of many open messages": (
        lambda run, n: [*(run.text("Hi", message_id=id) for id in ids(n)), run.end_message()],
        lambda n: [*flat(message(id)[:2] for id in ids(n)), *(message(id)[2] for id in ids(n))],
    ),
    "`reasoning`": (
        lambda run, n: [*(run.reasoning(id, message_id="m") for id in ids(n)), run.end_message()],
        lambda n: reasoning("m", ids(n)),
    ),
    "`encrypted_value`": (
        lambda run, n: [
            run.reasoning(id, message_id=id) + run.encrypted_value("x") for id in ids(n)
        ],
        lambda n: flat(reasoning(id, [id], signature(id)) for id in ids(n)),
    ),
    "`tool_call`, deltas": (
        lambda run, n: [run.tool_call("c", "f", id, message_id="m") for id in ids(n)],
        lambda n: call("c", ids(n))[:-1],
    ),
    "`tool_call`, `end_tool_call`": (parallel_calls, lambda n: calls_then(ids(n))),
    "`wire_id`, `tool_result`, under one id": (
        lambda run, n: [
            *parallel_calls(run, n, "c"),
            *(
                run.tool_result("c", "ok", message_id="r" + run.wire_id("c", index=index))
                for index in range(n)
            ),
        ],
        lambda n: calls_then(numbered(n), *map(result, numbered(n))),
    ),
    "`start_step`, `finish_step`": (
        lambda run, n: [*map(run.start_step, ids(n)), *map(run.finish_step, ids(n))],
        lambda n: [
            event(type, stepName=id) for type in ("STEP_STARTED", "STEP_FINISHED") for id in ids(n)
        ],
    ),
    "`activity`": (
        lambda run, n: [run.activity(id, "plan", {"done": 0}) for id in ids(n)],
        lambda n: [
            event("ACTIVITY_SNAPSHOT", messageId=id, activityType="plan", content={"done": 0})
            for id in ids(n)
        ],
    ),
    "`custom`": (
        lambda run, n: [run.custom("acme.x", id) for id in ids(n)],
        lambda n: [event("CUSTOM", name="acme.x", value=id) for id in ids(n)],
    ),
    "`raw`": (
        lambda run, n: [run.raw({"id": id}) for id in ids(n)],
        lambda n: [event("RAW", event={"id": id}) for id in ids(n)],
    ),
    "`subagent`, its `finish`": (
        lambda run, n: subagents(run, n, lambda writer: writer.finish()),
        lambda n: flat(subagent(id, event("SUBAGENT_FINISHED")) for id in ids(n)),
    ),
    "`subagent` for calls under one id, its `fail`": (
        lambda run, n: [
            *parallel_calls(run, n, "c"),
            *subagents(run, n, lambda writer: writer.fail("x"), tool_call_id="c"),
        ],
        lambda n: calls_then(numbered(n)) + flat(
            subagent(id, event("SUBAGENT_ERROR", message="x"), parentToolCallId=call_id)
            for id, call_id in zip(ids(n), numbered(n), strict=True)
        ),
    ),
    "`messages_snapshot`, replacing and then repeating": (
        lambda run, n: [run.messages_snapshot(history(n)), run.messages_snapshot()],
        lambda n: [event("MESSAGES_SNAPSHOT", messages=history(n)) for _ in range(2)],
    ),
    "`finish`, with calls pending": (
        lambda run, n: [*parallel_calls(run, n), run.finish()],
        lambda n: calls_then(ids(n), pending(ids(n))),
    ),
    "`finish`, declaring calls under one id": (
        lambda run, n: [*parallel_calls(run, n, "c"), run.finish(pending=["c"] * n)],
        lambda n: calls_then(numbered(n), pending(numbered(n))),
    ),
    "`finish`, with interrupts under one id": (
        lambda run, n: [
            *parallel_calls(run, n, "c"),
            run.finish(interrupts=interrupted(["c"] * n)["interrupts"]),
        ],
        lambda n: calls_then(numbered(n), FINISHED | {"outcome": interrupted(numbered(n))}),
    ),
    "`cancel`": (
        lambda run, n: [*parallel_calls(run, n), run.cancel()],
        lambda n: calls_then(ids(n), FINISHED | {"outcome": {"type": "cancelled"}}),
    ),
    "`fail`": (
        lambda run, n: [*parallel_calls(run, n), run.fail("x")],
        lambda n: calls_then(ids(n), event("RUN_ERROR", message="x")),
    ),
}  # fmt: skip


def writing(calls, literals, n):
    def ours():
        run = RunWriter({**IDS, "messages": [], "tools": TOOLS})
        return run.start() + flat(calls(run, n))

    return ours, lambda: [STARTED, *literals(n)]


# Functions. Each row makes an input of a size, and then has our way and the hand-written way.


def pushed(decoder, chunks):
    items = []
    for chunk in chunks:
        decoder.push(chunk)
        items += iter(decoder.take, None)
    return [*items, *decoder.finish()]


def split_frames(chunks):
    frames, buffer = [], b""
    for chunk in chunks:
        buffer, start = buffer + chunk, 0
        while (end := start + 4 + int.from_bytes(buffer[start : start + 4], "big")) <= len(buffer):
            frames.append(buffer[start + 4 : end])
            start = end
        buffer = buffer[start:]
    return frames


def fed(events):
    pipeline = codec.Pipeline()
    checked = flat(map(pipeline.feed, events))
    pipeline.finish()
    return checked


def validated(events):
    return [each for each in events if validate(each)]


def collected(function, items):
    async def source():
        for item in items:
            yield item

    async def collect():
        return [each async for each in function(source())]

    return asyncio.run(collect())


async def validating(events):
    async for each in events:
        yield validate(each) and each


async def parsing_models(chunks):
    buffer = b""
    async for chunk in chunks:
        *frames, buffer = (buffer + chunk).split(b"\n\n")
        for frame in frames:
            yield EVENT_MODELS.validate_json(frame[6:])


def routed(events):
    router = codec.CustomRouter()
    router.on("acme.x")(len)
    return [*map(router.dispatch, events)]


def routed_by_hand(events):
    handlers = {"acme.x": len}
    return [handlers[each["name"]](each) if each["type"] == "CUSTOM" else None for each in events]


def negotiated_by_hand(accept):
    named = [each.partition(";")[0].strip() for each in accept.split(",")]
    return codec.PROTOBUF_MEDIA_TYPE if codec.PROTOBUF_MEDIA_TYPE in named else codec.SSE_MEDIA_TYPE


def request_body(n):
    return compact({**IDS, "messages": history(n), "tools": [], "context": []}).encode()


def asgi_request(body):
    """Returns a scope, and a `receive` that gives the body in pieces and then waits."""

    async def receive():
        if not pieces:
            await asyncio.Event().wait()
        return {"type": "http.request", "body": pieces.popleft(), "more_body": bool(pieces)}

    pieces, headers = deque(chunked(body)), [(b"content-type", b"application/json")]
    scope = {"type": "http", "method": "POST", "path": "/"}
    return scope | {"headers": [*headers, (b"host", b"localhost")]}, receive


def answer_of(app):
    async def send(message):
        chunks.append(message.get("body", b""))

    chunks = []
    asyncio.run(app(*asgi_request(request_body(0)), send))
    return b"".join(chunks)


async def streamed(items, convert=lambda item: item, waits=False):
    for item in items:
        yield convert(item)
        if waits:
            await asyncio.sleep(0)


def plain_response(events, waits=False):
    return answer_of(StreamingResponse(streamed(events, lambda each: sse([each]), waits)))


def on_each(function):
    return lambda items: [function(item) for item in items]


ACCEPT = f"text/event-stream, {codec.PROTOBUF_MEDIA_TYPE};q=0.9"
FUNCTIONS = {
    "`Pipeline`, against the official models": (run_of, fed, validated),
    "`check_events`, against the official models": (
        run_of, lambda events: [*codec.check_events(events)], validated
    ),
    "`acheck_events`, against the official models": (
        run_of, partial(collected, codec.acheck_events), partial(collected, validating)
    ),
    "`EventReader`": (
        lambda n: chunked(sse(run_of(n))),
        lambda chunks: pushed(codec.EventReader(), chunks),
        lambda chunks: events_of(b"".join(chunks)),
    ),
    "`FrameDecoder`": (
        lambda n: chunked(as_protobuf(sse(run_of(n)))),
        lambda chunks: pushed(codec.FrameDecoder(), chunks),
        split_frames,
    ),
    "`SseFrame.to_event`": (
        lambda n: [codec.SseFrame(compact(each)) for each in run_of(n)],
        on_each(codec.SseFrame.to_event),
        on_each(lambda frame: json.loads(frame.data)),
    ),
    "`encode_message` and `decode_message`, against JSON": (
        run_of,
        on_each(lambda each: codec.decode_message(codec.encode_message(each))),
        on_each(lambda each: json.loads(compact(each))),
    ),
    "`Encoder`": (run_of, lambda events: b"".join(map(codec.Encoder().encode, events)), sse),
    "`negotiate`": (lambda n: [ACCEPT] * n, on_each(codec.negotiate), on_each(negotiated_by_hand)),
    "`negotiate`, one long header": (
        lambda n: 'a/b;x="y,z";q=0.5, ' * n + ACCEPT, codec.negotiate, negotiated_by_hand
    ),
    "`omit_nulls`": (
        lambda n: [each | {"rawEvent": None, "timestamp": None} for each in run_of(n)],
        on_each(codec.omit_nulls),
        on_each(lambda each: {key: value for key, value in each.items() if value is not None}),
    ),
    "`custom_event`": (
        ids,
        on_each(lambda id: codec.custom_event("acme.x", id)),
        on_each(lambda id: {"type": "CUSTOM", "name": "acme.x", "value": id}),
    ),
    "`raw_event`": (
        ids, on_each(codec.raw_event), on_each(lambda id: {"type": "RAW", "event": id})
    ),
    "`CustomRouter`": (
        lambda n: run_of(n // 2) + [event("CUSTOM", name="acme.x", value=1)] * (n // 2),
        routed,
        routed_by_hand,
    ),
    "`parse_run_input`": (request_body, parse_run_input, json.loads),
    "`read_run_input`": (
        request_body,
        lambda body: asyncio.run(read_run_input(Request(*asgi_request(body)))),
        lambda body: asyncio.run(Request(*asgi_request(body)).json()),
    ),
    "`RunWriter` of a long thread, and its `messages`": (
        lambda n: json.loads(request_body(n)),
        lambda request: RunWriter(request).messages,
        lambda request: json.loads(json.dumps(request["messages"])),
    ),
    "`EventStreamResponse`": (
        run_of, lambda events: answer_of(EventStreamResponse(streamed(events))), plain_response
    ),
    "`sdk.from_model`": (
        lambda n: [*map(validate, run_of(n))],
        on_each(sdk.from_model),
        on_each(lambda model: model.model_dump(mode="json", by_alias=True, exclude_none=True)),
    ),
    "`sdk.from_model`, messages": (
        lambda n: [core.UserMessage(**each) for each in history(n)],
        on_each(sdk.from_model),
        on_each(lambda model: model.model_dump(mode="json", by_alias=True, exclude_none=True)),
    ),
    "`sdk.to_model`, with a class": (
        history,
        on_each(lambda plain: sdk.to_model(plain, core.UserMessage)),
        on_each(core.UserMessage.model_validate),
    ),
    "`sdk.aread_models`": (
        lambda n: chunked(sse(run_of(n))),
        partial(collected, sdk.aread_models),
        partial(collected, parsing_models),
    ),
    "`agui-codec serve`, one replay": (
        run_of,
        lambda events: answer_of(mock_agent(events, 0, protobuf=False)),
        partial(plain_response, waits=True),
    ),
}  # fmt: skip


def calling(make_input, ours, by_hand, n):
    given = make_input(n)
    return partial(ours, given), partial(by_hand, given)


# Commands. Each has its arguments, and a script that makes the same output from the stream's body.


def json_lines(body):
    return "".join(f"{compact(each)}\n" for each in events_of(body)).encode()


def type_counts(body):
    return Counter(each["type"] for each in validated(events_of(body)))


def transcript(body):
    shown = []
    for each in events_of(body):
        match each["type"]:
            case "TEXT_MESSAGE_START":
                shown.append("assistant: ")
            case "TOOL_CALL_START":
                shown.append(f"call {each['toolCallName']}: ")
            case "TEXT_MESSAGE_END" | "TOOL_CALL_END":
                shown.append("\n")
            case "TOOL_CALL_RESULT":
                shown.append(f"[result {each['content']!r}]\n")
            case _:
                shown.append(each.get("delta", ""))
    return "".join([*shown, "[success]\n"]).encode()


COMMANDS = {
    "decode FILE": json_lines,
    "encode FILE": lambda body: sse(events_of(body)),
    "encode FILE --wire protobuf": as_protobuf,
    "check FILE --json": type_counts,
    "check URL --json": type_counts,
    "run URL Hi": transcript,
    "run URL Hi --json": json_lines,
}


def command(line, folder, url, n):
    def ours():
        places = {"FILE": str(path), "URL": f"{url}/{path.name}"}
        with redirect_stdout(io.TextIOWrapper(io.BytesIO())) as output:
            assert main([places.get(word, word) for word in line.split()]) == 0
        printed = output.buffer.getvalue()
        if not line.startswith("check"):
            return printed
        found = json.loads(printed)
        types = found.get("answers", [found])[0]["types"]
        return {name: totals["events"] for name, totals in types.items()}

    def by_hand():
        body = path.read_bytes() if "FILE" in line else httpx.post(f"{url}/{path.name}").content
        return COMMANDS[line](body)

    path = folder / f"{n}.sse"
    path.write_bytes(sse(run_of(10 * n)))
    return ours, by_hand


@pytest.fixture
def agent_url(tmp_path):
    """The URL of an agent that answers with the file of `tmp_path` that the path names."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")
            self.wfile.write((tmp_path / self.path[1:]).read_bytes())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def cpu_seconds(function):
    gc.collect()
    start = process_time()
    function()
    return process_time() - start


@pytest.fixture
def compare(report):
    def run(work, case):
        small, large = case(SMALL), case(LARGE)
        for ours, by_hand in (small, large):
            agrees = ours() == by_hand()  # pytest would take minutes to explain a difference.
            assert agrees
        gc.collect()
        gc.freeze()
        rounds = [[*map(cpu_seconds, (small[0], *large))] for _ in range(ROUNDS)]
        milliseconds = 1000 * median(ours for _, ours, _ in rounds)
        work = f"{work} ({milliseconds:.1f} ms)"
        report(work, "by hand", median(by_hand / ours for _, ours, by_hand in rounds))
        report(work, "its time for a tenth", median(ours / tenth for tenth, ours, _ in rounds))

    return run


@pytest.mark.parametrize("name", WRITING)
def test_writer(compare, name):
    compare(f"`RunWriter`: {name}", partial(writing, *WRITING[name]))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function(compare, name):
    compare(name, partial(calling, *FUNCTIONS[name]))


@pytest.mark.parametrize("line", COMMANDS)
def test_command(compare, line, tmp_path, agent_url):
    compare(f"`agui-codec {line}`", partial(command, line, tmp_path, agent_url))
