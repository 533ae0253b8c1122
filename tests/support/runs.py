"""A shorthand for writing runs, and ways to put them through the pipeline."""

import copy
from typing import NamedTuple

from agui_codec import EncodeError, Pipeline, decode_events, read_events
from tests.support import PROTOBUF, collect, exactly, sse

STARTED = {"type": "RUN_STARTED", "threadId": "t", "runId": "r"}
FINISHED = {"type": "RUN_FINISHED", "threadId": "t", "runId": "r"}
FAILED = {"type": "RUN_ERROR", "message": "burnt"}

_PREFIXES = {
    "text": "TEXT_MESSAGE",
    "call": "TOOL_CALL",
    "thought": "REASONING_MESSAGE",
    "span": "REASONING",
}


def event(event_type, tag=None, **fields):
    return {"type": event_type, **fields, **({} if tag is None else {"subagentRunId": tag})}


def _item(kind, stage, item_id, tag, fields):
    identity = {} if item_id is None else {"toolCallId" if kind == "call" else "messageId": item_id}
    return event(f"{_PREFIXES[kind]}_{stage}", tag, **identity, **fields)


def start(kind, item_id, tag=None, **fields):
    needed = {"call": {"toolCallName": "bake"}, "thought": {"role": "reasoning"}}.get(kind, {})
    return _item(kind, "START", item_id, tag, {**needed, **fields})


def delta(kind, item_id, text="x", tag=None, **fields):
    stage = "ARGS" if kind == "call" else "CONTENT"
    return _item(kind, stage, item_id, tag, {"delta": text, **fields})


def end(kind, item_id, tag=None, **fields):
    return _item(kind, "END", item_id, tag, fields)


def chunk(kind, item_id=None, tag=None, **fields):
    return _item(kind, "CHUNK", item_id, tag, fields)


def snapshot(*messages):
    return event("MESSAGES_SNAPSHOT", messages=list(messages))


def user(content, message_id="u"):
    return {"id": message_id, "role": "user", "content": content}


def run_input(**fields):
    return {"threadId": "t", "runId": "r", "messages": [], **fields}


class Outcome(NamedTuple):
    events: list
    error: Exception | None
    warnings: list

    @property
    def inner(self):
        """The events between RUN_STARTED and RUN_FINISHED of a stream that passed."""
        assert self.error is None
        return self.events[1:-1]

    @property
    def warned(self):
        return [(warning.kind, warning.path) for warning in self.warnings]


def fed(events, **options):
    warnings = []
    pipeline = Pipeline(on_warning=warnings.append, **options)

    def delivered():
        for each in events:
            yield from pipeline.feed(each)
        pipeline.finish()

    return Outcome(*collect(delivered()), warnings)


def read(body, content_type="text/event-stream", **options):
    warnings = []
    events = read_events(body, content_type, on_warning=warnings.append, **options)
    return Outcome(*collect(events), warnings)


def as_protobuf(events):
    """None unless the binary wire can express these events."""
    try:
        body = PROTOBUF.body(events)
    except EncodeError:
        return None
    return body if list(decode_events(body, PROTOBUF.content_type)) == events else None


def outcomes(events):
    """From `Pipeline`, from SSE and, where it can express them, from protobuf."""
    before = copy.deepcopy(events)
    found = [fed(events), read(sse(*events))]
    assert events == before
    if (body := as_protobuf(events)) is not None:
        found.append(read(body, PROTOBUF.content_type))
    return found


def check(*events):
    """The one outcome that every carrier gives."""
    first, *others = outcomes(list(events))
    for other in others:
        assert (other.events, other.warnings) == (first.events, first.warnings)
        assert exactly(other.error) == exactly(first.error)
    return first


def in_run(*events):
    return check(STARTED, *events, FINISHED)
