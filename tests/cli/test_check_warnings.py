import json

import pytest

from tests.support import both_wires, sse
from tests.support.runs import (
    FAILED,
    FINISHED,
    STARTED,
    chunk,
    delta,
    end,
    event,
    run_input,
    snapshot,
    start,
    user,
)

NEXT_RUN = [FINISHED, STARTED | {"runId": "r2"}]
PATCH = event("STATE_DELTA", delta=[{"op": "replace", "path": "/n", "value": 1}])
ACTIVITY = {"messageId": "a", "activityType": "plan"}
FUNCTION = {"name": "bake", "arguments": "{}"}
CALLING = {
    "id": "h",
    "role": "assistant",
    "toolCalls": [{"id": "c", "type": "function", "function": FUNCTION}],
}
APPROVAL = {"interruptId": "i", "status": "resolved"}
TWINS = {"type": "interrupt", "interrupts": [{"id": "i", "reason": "x"}] * 2}


def whole(kind, item_id, *texts, **fields):
    deltas = [delta(kind, item_id, text) for text in texts]
    return [start(kind, item_id, **fields), *deltas, end(kind, item_id)]


def result(call_id="c", message_id="res"):
    return event("TOOL_CALL_RESULT", messageId=message_id, toolCallId=call_id, content="ok")


def call_chunk(text):
    return chunk("call", "c", toolCallName="bake", delta=text)


def state(value):
    return event("STATE_SNAPSHOT", snapshot=value)


TEXT = whole("text", "m", "", "Hi")
CALL = whole("call", "c", "{", "}")
TEXT_CHUNK = chunk("text", "m", delta="Hi")
TOOL_MESSAGE = {"id": "res", "role": "tool", "toolCallId": "c", "content": "ok"}
# The events inside a run, and the kinds of their warnings.
CASES = {
    "patch on a snapshot": ([state({}), PATCH], ["patch-failed"]),
    "patch that applies": ([state({"n": 0}), PATCH], []),
    "patch on an unknown state": ([PATCH], []),
    "patch on a state of an earlier run": ([state({}), *NEXT_RUN, PATCH], []),
    "patch on an activity": (
        [
            event("ACTIVITY_SNAPSHOT", content={}, **ACTIVITY),
            event("ACTIVITY_DELTA", patch=PATCH["delta"], **ACTIVITY),
        ],
        ["patch-failed"],
    ),
    "patch on no activity": (
        [*TEXT, event("ACTIVITY_DELTA", patch=[], **ACTIVITY)],
        ["unknown-target"],
    ),
    "arguments in Python's spelling": (whole("call", "c", "{'a': 1}"), ["invalid-arguments"]),
    "arguments twice": ([*whole("call", "c", "{}", "{}"), result()], ["invalid-arguments"]),
    "arguments cut": (whole("call", "c", '{"a"'), ["invalid-arguments"]),
    "arguments that a snapshot hides": (
        [*whole("call", "c", "no"), snapshot(CALLING)],
        ["invalid-arguments"],
    ),
    "arguments that end behind the result": (
        [start("call", "c"), delta("call", "c", "no"), result(), end("call", "c")],
        ["invalid-arguments"],
    ),
    "no arguments": (whole("call", "c"), []),
    "arguments that go on": ([*whole("call", "c", "{"), *whole("call", "c", "}")], ["reused-id"]),
    "result without a call": ([*TEXT, result()], ["result-without-call"]),
    "result of another call": ([*CALL, result("d")], ["result-without-call"]),
    "result against a known history": ([snapshot(user("Hi")), result()], ["result-without-call"]),
    "result that opens a resumed run": ([result(), *TEXT], []),
    "result of an earlier run's call": ([*CALL, *NEXT_RUN, *TEXT, result()], []),
    "result of a snapshot's call": ([snapshot(CALLING), result()], []),
    "result that is updated": ([*CALL, result(), result()], []),
    "result under a message's id": ([*TEXT, *CALL, result("c", "m")], ["reused-id"]),
    "message id twice": ([*TEXT, *TEXT], ["reused-id"]),
    "message id of an earlier run": ([*TEXT, *NEXT_RUN, *TEXT], ["reused-id"]),
    "text behind its call": ([*whole("call", "c", "{}", parentMessageId="m"), *TEXT], []),
    "call id twice": ([*CALL, result(), *whole("call", "c", "[]")], ["reused-id"]),
    "answered call that is replayed": ([*CALL, result(), *NEXT_RUN, *CALL], ["repeated-call"]),
    "two calls with one id": ([*CALL, *whole("call", "c", "[]")], ["reused-id"]),
    "two results": ([*CALL, result(), result("c", "other")], ["repeated-result"]),
    "snapshot without a result": ([*CALL, result(), snapshot(CALLING)], ["missing-result"]),
    "snapshot without a pending call": ([*CALL, snapshot(user("Hi"))], ["dropped-call"]),
    "chunks of parallel calls": (
        [call_chunk("{"), chunk("call", "d", toolCallName="bake", delta="{}"), call_chunk("}")],
        ["interleaved-chunks"],
    ),
    "chunks behind an empty one": ([call_chunk(""), state({}), call_chunk("{}")], []),
    "run id twice": ([FINISHED, STARTED], ["reused-id"]),
    "ids of another thread": ([*TEXT, FINISHED, STARTED | {"threadId": "t2"}, *TEXT], []),
    "reasoning and text": ([*whole("thought", "m", "Hm"), *TEXT], ["shared-id"]),
    "text chunks around another event": ([TEXT_CHUNK, state({}), TEXT_CHUNK], []),
    "call chunks around another event": (
        [call_chunk("{"), state({}), call_chunk("}")],
        ["interleaved-chunks"],
    ),
    "call chunk that is sent again": (
        [call_chunk("{}"), state({}), call_chunk("{}")],
        ["repeated-call"],
    ),
    "call chunk behind its result": ([call_chunk("{}"), result(), call_chunk("[]")], ["reused-id"]),
    "chunk of an earlier run's message": ([TEXT_CHUNK, *NEXT_RUN, TEXT_CHUNK], ["reused-id"]),
    "chunk of an ended message": ([*TEXT, TEXT_CHUNK], ["reused-id"]),
    "activity under a message's id": (
        [*whole("text", "a", "Hi"), event("ACTIVITY_SNAPSHOT", content={}, **ACTIVITY)],
        ["reused-id"],
    ),
    "activity that is replaced": ([event("ACTIVITY_SNAPSHOT", content={}, **ACTIVITY)] * 2, []),
    "snapshot with an id twice": ([snapshot(user("Hi", "u"), user("Ho", "u"))], ["reused-id"]),
    "snapshot with reasoning and text": (
        [snapshot({"id": "h", "role": "reasoning", "content": "Hm"}, CALLING)],
        ["shared-id"],
    ),
    "snapshot with a result alone": ([snapshot(TOOL_MESSAGE)], ["result-without-call"]),
    "snapshot with a call and its result": ([snapshot(CALLING, TOOL_MESSAGE)], []),
}


def kinds(found):
    assert found["verdict"] == "clean"
    return [each["kind"] for each in found["warnings"]]


@both_wires
@pytest.mark.parametrize("name", CASES)
def test_finding(report, wire, name):
    inner, expected = CASES[name]
    events = [STARTED, *inner]
    last_start = [each for each in events if each["type"] == "RUN_STARTED"][-1]
    status, found = report("--strict", wire.body([*events, last_start | {"type": "RUN_FINISHED"}]))
    assert (status, kinds(found)) == (1 if expected else 0, expected)


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([STARTED, FINISHED | {"runId": "x", "threadId": "y"}], ["changed-id"] * 2),
        ([STARTED | {"input": run_input(runId="x")}, FINISHED], ["changed-id"]),
        ([STARTED, FINISHED | {"outcome": TWINS}], ["reused-id"]),
        ([STARTED | {"input": run_input(state={})}, PATCH, FINISHED], ["patch-failed"]),
        ([STARTED | {"input": run_input(state={"n": 0})}, PATCH, FINISHED], []),
        ([STARTED | {"input": run_input()}, result(), FINISHED], ["result-without-call"]),
        ([STARTED, *whole("call", "c", '{"a"'), FAILED], []),
        ([STARTED, *whole("call", "c", "no"), FAILED], ["invalid-arguments"]),
    ],
)
def test_finding_at_a_boundary(report, events, expected):
    assert kinds(report(sse(*events))[1]) == expected


@pytest.mark.parametrize(
    ("fields", "inner", "expected"),
    [
        ({}, [PATCH], ["patch-failed"]),
        ({"state": {"n": 0}}, [PATCH], []),
        ({}, [result()], ["result-without-call"]),
        ({"messages": [CALLING]}, [*TEXT, result()], []),
        ({"messages": [CALLING], "resume": [APPROVAL]}, TEXT, ["unanswered-call"]),
        ({"messages": [CALLING], "resume": [APPROVAL]}, [result(), *TEXT], []),
        ({"messages": [user("Hi", "m")]}, TEXT, ["reused-id"]),
        ({"runId": "x", "threadId": "y"}, [], ["changed-id"] * 2),
    ],
)
def test_the_request_is_a_baseline(report, fields, inner, expected):
    request = json.dumps(run_input(**fields)).encode()
    assert kinds(report("--input", request, sse(STARTED, *inner, FINISHED))[1]) == expected


def test_bad_arguments_are_placed_at_the_end_of_their_call(report):
    before = [STARTED, start("call", "c"), delta("call", "c", "no")]
    (warning,) = report(sse(*before, end("call", "c"), *TEXT, FINISHED))[1]["warnings"]
    assert warning["offset"] == len(sse(*before))
