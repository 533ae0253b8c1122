import pytest

from agui_codec import ProtocolError, TruncatedRunError
from tests.support.runs import (
    FAILED,
    FINISHED,
    STARTED,
    check,
    delta,
    end,
    event,
    run_input,
    snapshot,
    start,
)

KINDS = ("text", "call", "thought", "span")
RAW = event("RAW", event=1)


def step(stage, tag=None, name="s"):
    return event(f"STEP_{stage}", tag, stepName=name)


def announce(tag, **fields):
    return event("SUBAGENT_STARTED", tag, name="n", **fields)


def retire(tag):
    return event("SUBAGENT_FINISHED", tag)


def activity(tag=None, **fields):
    return event("ACTIVITY_SNAPSHOT", tag, messageId="x", activityType="", content={}, **fields)


def activity_delta(tag):
    return event("ACTIVITY_DELTA", tag, messageId="x", activityType="", patch=[])


def encrypted(subtype, tag):
    return event("REASONING_ENCRYPTED_VALUE", tag, subtype=subtype, entityId="x", encryptedValue="")


def whole(kind, item_id, tag=None, **fields):
    return [start(kind, item_id, tag, **fields), end(kind, item_id)]


def owned(role, tag, **fields):
    return {"id": "x", "role": role, "content": "", "subagentRunId": tag, **fields}


CALL = {"id": "c", "type": "function", "function": {"name": "", "arguments": ""}}


@pytest.mark.parametrize(
    "events",
    [
        [FAILED],
        [STARTED, FINISHED, FAILED, STARTED, FAILED, STARTED, FINISHED],
        [STARTED, *(start(kind, "x") for kind in KINDS), step("STARTED"), announce("a"), FAILED],
        [
            STARTED,
            start("text", "x", "a"),
            announce("a"),
            FAILED,
            STARTED,
            announce("a"),
            retire("a"),
            *whole("text", "x", "b"),
            FINISHED,
        ],
    ],
)
def test_legal_streams(events):
    assert check(*events) == (events, None, [])


@pytest.mark.parametrize(
    "inner",
    [
        [*(start(kind, "x") for kind in KINDS), *(end(kind, "x") for kind in KINDS)],
        whole("text", "x") * 2,
        [step("STARTED"), step("STARTED", "a"), step("FINISHED"), step("FINISHED", "a")],
        [announce("a"), retire("a"), announce("b", parentSubagentRunId="a"), retire("b")],
        [announce("a"), start("text", "x", "a"), retire("a"), end("text", "x", "a")],
        [start("text", "x", "unannounced"), delta("text", "x"), end("text", "x")],
        [*whole("text", "m", "a"), start("call", "c", parentMessageId="m"), end("call", "c", "a")],
        [*whole("text", "x", "a"), snapshot(owned("user", "b")), *whole("text", "x", "b")],
        [*whole("text", "x", "a"), *whole("thought", "x", "b"), activity("c")],
        [activity("a"), activity("b"), activity("c", replace=False), activity_delta("b")],
        [activity_delta("a"), encrypted("message", "a"), encrypted("tool-call", "a")],
        [event("TOOL_CALL_RESULT", messageId="x", toolCallId="unknown", content="")],
    ],
)
def test_legal_runs(inner):
    assert check(STARTED, *inner, FINISHED) == ([STARTED, *inner, FINISHED], None, [])


def check_last_is_refused(events, cause):
    delivered, error, _ = check(*events)
    assert (delivered, type(error), error.index) == (events[:-1], ProtocolError, len(events) - 1)
    assert cause in str(error)


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        ([RAW], "first event"),
        ([FINISHED], "first event"),
        ([STARTED, STARTED], "active run"),
        ([STARTED, FINISHED, RAW], "has finished"),
        ([STARTED, FINISHED, FINISHED], "has finished"),
        ([FAILED, FAILED], "ended with RUN_ERROR"),
        ([STARTED, FINISHED, FAILED, RAW], "ended with RUN_ERROR"),
        ([STARTED, start("text", "x"), FAILED, STARTED, end("text", "x")], "is not open"),
        (
            [
                STARTED | {"input": run_input(messages=[owned("user", "a"), owned("user", "b")])},
                start("text", "x", "b"),
            ],
            "owner of 'x', 'a', got 'b'",
        ),
    ],
)
def test_illegal_streams(events, cause):
    check_last_is_refused(events, cause)


OWNER = "expected the owner"


@pytest.mark.parametrize(
    ("inner", "cause"),
    [
        *(([start(kind, "x")] * 2, "that is not open") for kind in KINDS),
        *(([*whole(kind, "x"), end(kind, "x")], "is not open") for kind in KINDS),
        *(([start(kind, "x"), delta(kind, "y")], "'y' is not open") for kind in KINDS[:3]),
        *(([start(kind, "x"), FINISHED], "nothing to be open") for kind in KINDS),
        ([start("span", "x"), delta("thought", "x")], "is not open"),
        ([step("STARTED"), FINISHED | {"outcome": {"type": "cancelled"}}], "the step 's'"),
        ([announce("a"), FINISHED], "the subagent 'a'"),
        ([step("STARTED")] * 2, "is running"),
        ([step("STARTED", "a"), step("FINISHED")], "has not started"),
        ([announce("a"), retire("a"), announce("a")], "was announced"),
        ([announce("a", parentSubagentRunId="b")], "an announced subagent"),
        ([announce("a"), retire("a"), event("SUBAGENT_ERROR", "a", message="")], "an active"),
        *(([start(kind, "x"), end(kind, "x", "a")], "the parent agent") for kind in KINDS),
        ([start("text", "x", "a"), delta("text", "x", tag="")], OWNER),
        ([*whole("text", "x", "a"), *whole("text", "x"), start("text", "x", "b")], OWNER),
        ([start("span", "x", "a"), start("thought", "x", "b")], OWNER),
        ([*whole("text", "m", "a"), start("call", "c", "b", parentMessageId="m")], OWNER),
        (
            [
                *whole("text", "m", "a"),
                *whole("call", "c"),
                start("call", "c", parentMessageId="m"),
            ],
            OWNER,
        ),
        ([snapshot(owned("assistant", "a", toolCalls=[CALL])), start("call", "c", "b")], OWNER),
        ([snapshot(owned("reasoning", "a")), encrypted("message", "b")], OWNER),
        ([*whole("call", "x", "a"), encrypted("tool-call", "b")], OWNER),
        ([activity("a"), activity("b", replace=False), activity_delta("b")], OWNER),
        (
            [
                event("TOOL_CALL_RESULT", messageId="x", toolCallId="c", content=""),
                encrypted("message", "b"),
            ],
            OWNER,
        ),
    ],
)
def test_illegal_runs(inner, cause):
    check_last_is_refused([STARTED, *inner], cause)


@pytest.mark.parametrize(
    "events", [[], [STARTED], [STARTED, FINISHED, STARTED, start("text", "x")]]
)
def test_stream_without_a_terminal_event_is_truncated(events):
    delivered, error, _ = check(*events)
    assert (delivered, type(error)) == (events, TruncatedRunError)
