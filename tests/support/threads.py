"""A shorthand for the events and messages of threads, and sessions that play them."""

import json

import pytest

from agui_codec import decode_events
from agui_codec.client import ReplayTransport
from tests.support import CORPUS, read_json_lines
from tests.support.runs import FINISHED, STARTED, delta, end, event, start

THREADS = {case["name"]: case for case in read_json_lines(CORPUS / "threads.jsonl")}
TOOL = {"name": "bake", "description": "Bakes."}
CUT_OFF = {"agui_codec.cutOff": True}
NOT_CARRIED_OUT = "This tool call was not carried out."
NOT_REPORTED = "No result was reported for this tool call."
CANCELLED = FINISHED | {"outcome": {"type": "cancelled"}}


class Wired(ReplayTransport):
    """Its events have crossed a wire."""

    @classmethod
    def over(cls, wire, runs):
        return cls.with_runs(list(decode_events(wire.body(run), wire.content_type)) for run in runs)


class Thread:
    def __init__(self, style, wire, runs, **options):
        self.style, self.warned = style, []
        self.transport = Wired.over(wire, runs)
        self.session = style.session(self.transport, on_warning=self.note, **options)

    def note(self, warning):
        self.warned.append(warning.kind)

    def send(self, *content, **options):
        return self.style.wait(self.session.send(*content, **options))

    def resume(self, answers):
        return self.style.wait(self.session.resume(answers))

    @property
    def ids(self):
        return [message["id"] for message in self.session.messages]

    @property
    def pending(self):
        return [call["function"]["arguments"] for call in self.session.pending_tool_calls]

    @property
    def request(self):
        return outline(self.transport.requests[-1]["messages"])


def outline(messages):
    """Roles, but a call's arguments in place of its holder's, and `error` for a failed result."""
    return [
        [call["function"]["arguments"] for call in each["toolCalls"]]
        if "toolCalls" in each
        else "error"
        if "error" in each
        else each["role"]
        for each in messages
    ]


@pytest.fixture
def thread(style):
    def build(wire, name_or_runs, **options):
        case = THREADS[name_or_runs] if isinstance(name_or_runs, str) else {"runs": name_or_runs}
        given = {key: case[key] for key in ("messages", "tools") if key in case}
        return Thread(style, wire, [*case["runs"], *[[STARTED, FINISHED]] * 2], **given, **options)

    return build


def call(arguments='{"kg":2}', call_id="c", **fields):
    return [
        start("call", call_id, **fields),
        delta("call", call_id, arguments),
        end("call", call_id),
    ]


def result(message_id="r", content="ok", call_id="c"):
    return event("TOOL_CALL_RESULT", messageId=message_id, toolCallId=call_id, content=content)


def holder(message_id, arguments):
    function = {"name": "bake", "arguments": arguments}
    calls = [{"id": "c", "type": "function", "function": function}]
    return {"id": message_id, "role": "assistant", "toolCalls": calls}


def answer(message_id, content="ok"):
    return {"id": message_id, "role": "tool", "toolCallId": "c", "content": content}


def said(role="assistant"):
    if role == "activity":
        return {"id": role, "role": role, "activityType": "oven", "content": {}}
    return {"id": role, "role": role, "content": "Hm."}


def asks(**interrupt):
    listed = [{"id": "i", "reason": "tool_call", "toolCallId": "c", **interrupt}]
    return FINISHED | {"outcome": {"type": "interrupt", "interrupts": listed}}


def text(*deltas, message_id="m", kind="text"):
    pieces = [delta(kind, message_id, each) for each in deltas]
    return [start(kind, message_id), *pieces, end(kind, message_id)]


@pytest.fixture
def with_restored(thread, wire):
    """Gives a restored copy of a thread, and then the thread itself."""

    def both(it, runs=(), **options):
        saved = json.dumps({"messages": it.session.messages, "interrupts": it.session.interrupts})
        return thread(wire, list(runs), **json.loads(saved), **options), it

    return both
