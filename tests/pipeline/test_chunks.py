import pytest

from agui_codec import TruncatedRunError
from tests.support.runs import (
    FAILED,
    FINISHED,
    STARTED,
    check,
    chunk,
    delta,
    end,
    event,
    in_run,
    outcomes,
    snapshot,
    start,
)

ASSISTANT = {"role": "assistant"}


def test_each_kind_expands_and_closes_the_one_before():
    outcome = in_run(
        chunk("text", "m", delta="a", timestamp=1),
        chunk("text", delta=""),
        chunk("call", "c", toolCallName="bake", parentMessageId="m"),
        chunk("call", "c", toolCallName="bake", delta="{}"),
        chunk("thought", "m", delta="b"),
        chunk("text", "n", role="user", name="Åsa"),
        chunk("text", "o"),
    )
    assert outcome.inner == [
        start("text", "m", **ASSISTANT),
        delta("text", "m", "a"),
        delta("text", "m", ""),
        end("text", "m"),
        start("call", "c", parentMessageId="m"),
        delta("call", "c", "{}"),
        end("call", "c"),
        start("thought", "m"),
        delta("thought", "m", "b"),
        end("thought", "m"),
        start("text", "n", role="user", name="Åsa"),
        end("text", "n"),
        start("text", "o", **ASSISTANT),
        end("text", "o"),
    ]


def test_where_metadata_and_raw_events_go():
    note, raw = {"metadata": {"k": 1}}, {"rawEvent": [1]}
    sent = [("m", note), (None, note), (None, {}), ("n", note | raw)]
    assert in_run(*(chunk("thought", id_, "s", **extras) for id_, extras in sent)).inner == [
        start("thought", "m", "s", **note),
        delta("thought", "m", "", "s", **note),
        end("thought", "m", "s"),
        start("thought", "n", "s", **note),
        delta("thought", "n", "", "s", **note, **raw),
        end("thought", "n", "s"),
    ]


@pytest.mark.parametrize(
    ("open_lanes", "continuation", "reaches"),
    [
        ([None, "a"], chunk("text", delta="x"), None),
        ([None, "a"], chunk("text", tag="a", delta="x"), "a"),
        ([None, "a"], chunk("text", "m-a", delta="x"), "a"),
        (["a"], chunk("text", delta="x"), "a"),
        ([None, ""], chunk("text", tag="", delta="x"), ""),
    ],
)
def test_continuation_finds_its_lane(open_lanes, continuation, reaches):
    openers = [chunk("text", f"m-{lane}", lane) for lane in open_lanes]
    assert in_run(*openers, continuation).inner[len(openers) :] == [
        delta("text", f"m-{reaches}", "x", reaches),
        *(end("text", f"m-{lane}", lane) for lane in open_lanes),
    ]


@pytest.mark.parametrize(
    ("events", "path", "cause"),
    [
        ([chunk("text", delta="x")], "/messageId", "first chunk"),
        ([chunk("call", "c")], "/toolCallName", "first chunk"),
        ([chunk("text", "m"), chunk("thought")], "/messageId", "first chunk"),
        ([chunk("text", "m"), chunk("text", "m", "a")], "/subagentRunId", "the owner"),
        (
            [chunk("text", "m", "a"), chunk("text", "n", "b"), chunk("text")],
            "/messageId",
            "several",
        ),
        ([chunk("text", "m"), chunk("text", role="user")], "/role", "'assistant'"),
        ([chunk("text", "m"), chunk("text", name="n")], "/name", "(none)"),
        (
            [chunk("call", "c", toolCallName="a"), chunk("call", toolCallName="b")],
            "/toolCallName",
            "'a'",
        ),
        (
            [chunk("call", "c", toolCallName="a"), chunk("call", parentMessageId="m")],
            "/parentMessageId",
            "(none)",
        ),
        ([chunk("text", "m"), end("text", "m")], "/messageId", "is not open"),
        ([chunk("text", "m"), delta("text", "m")], "/messageId", "is not open"),
    ],
)
def test_fatal(events, path, cause):
    error = in_run(*events).error
    assert (error.index, error.path) == (len(events), path)
    assert cause in str(error)


def test_synthesized_end_is_delivered_before_the_error():
    assert in_run(chunk("text", "m"), end("text", "m")).events[-1] == end("text", "m")


@pytest.mark.parametrize(
    ("sent", "closed"),
    [
        (event("CUSTOM", name="a.b", value=None), [None]),
        (event("CUSTOM", "a", name="a.b", value=None), ["a"]),
        (event("CUSTOM", "other", name="a.b", value=None), []),
        (event("STATE_SNAPSHOT", snapshot=0), [None]),
        (event("STATE_DELTA", "a", delta=[]), ["a"]),
        (event("STEP_STARTED", stepName="s"), [None]),
        (event("TOOL_CALL_RESULT", messageId="r", toolCallId="c", content=""), [None]),
        (start("span", "x"), [None]),
        (start("call", "x", "a"), ["a"]),
        (event("SUBAGENT_FINISHED", "a"), ["a"]),
        (event("SUBAGENT_ERROR", "a", message=""), ["a"]),
        (snapshot(), ["a", None]),
        (FAILED, ["a", None]),
        (event("RAW", event=None), []),
        (event("ACTIVITY_SNAPSHOT", messageId="x", activityType="", content={}), []),
        (event("ACTIVITY_DELTA", messageId="x", activityType="", patch=[]), []),
        (event("REASONING_ENCRYPTED_VALUE", subtype="message", entityId="", encryptedValue=""), []),
        (event("SUBAGENT_STARTED", "b", name="n"), []),
    ],
    ids=lambda value: value["type"] if isinstance(value, dict) else "",
)
def test_which_lanes_an_event_closes(sent, closed):
    openers = [chunk("text", f"m-{lane}", lane) for lane in ("a", None)]
    events = check(STARTED, event("SUBAGENT_STARTED", "a", name="n"), *openers, sent).events
    assert events[4:] == [*(end("text", f"m-{lane}", lane) for lane in closed), sent]


def test_end_of_input_synthesizes_nothing():
    events, error, _ = check(STARTED, chunk("text", "m"))
    assert (events, type(error)) == ([STARTED, start("text", "m", **ASSISTANT)], TruncatedRunError)


def test_events_of_one_chunk_share_no_object():
    for outcome in outcomes(
        [STARTED, chunk("text", "m", delta="x", metadata={"k": [1]}), FINISHED]
    ):
        opened, content, _ = outcome.inner
        opened["metadata"]["k"].append(2)
        assert content["metadata"] == {"k": [1]}
