"""Seeded streams that are legal, or nearly so."""

import random

from tests.support import CLEAN_RECORDINGS, portable_events
from tests.support.runs import (
    FAILED,
    FINISHED,
    STARTED,
    chunk,
    delta,
    end,
    event,
    snapshot,
    start,
    user,
)

TAGS = [None, "a", "b"]


def _subagents():
    return [
        STARTED,
        event("SUBAGENT_STARTED", "a", name="n"),
        event("STEP_STARTED", "a", stepName="s"),
        *(start("text", "m", "a"), delta("text", "m", "x", "a"), end("text", "m", "a")),
        *(start("call", "c", parentMessageId="m"), delta("call", "c", "{}"), end("call", "c", "a")),
        event("TOOL_CALL_RESULT", "a", messageId="r", toolCallId="c", content="ok"),
        event("SUBAGENT_STARTED", "b", name="n", parentSubagentRunId="a"),
        *(start("span", "p", "b"), start("thought", "t", "b"), delta("thought", "t")),
        *(end("thought", "t", "b"), end("span", "p")),
        event(
            "REASONING_ENCRYPTED_VALUE", "b", subtype="message", entityId="t", encryptedValue="e"
        ),
        event("ACTIVITY_SNAPSHOT", "b", messageId="v", activityType="A", content={"n": 0}),
        event(
            "ACTIVITY_DELTA",
            "b",
            messageId="v",
            activityType="B",
            patch=[{"op": "replace", "path": "/n", "value": 1}],
        ),
        event("SUBAGENT_ERROR", "b", message="no"),
        event("STEP_FINISHED", "a", stepName="s"),
        event("SUBAGENT_FINISHED", "a"),
        FINISHED,
    ]


def _chunks():
    return [
        STARTED,
        *(chunk("text", "m", delta="a", metadata={"k": 1}), chunk("text", "n", "a", delta="b")),
        *(chunk("text", delta="c"), event("RAW", event=1), chunk("text", tag="a", delta="d")),
        chunk("call", "c", toolCallName="bake", parentMessageId="m"),
        *(chunk("call", delta="{}", metadata={"k": 2}), chunk("text", "n", delta="e")),
        *(event("CUSTOM", name="a.b", value=1), chunk("thought", "t", "b", delta="f")),
        *(chunk("thought", metadata={"k": 3}), snapshot(user("hi"), user("replaced", "n")), FAILED),
        *(STARTED, chunk("text", "m", "b", delta="g"), FINISHED),
    ]


def _mutate(stream, draw):
    place, other = draw.randrange(len(stream)), draw.randrange(len(stream))
    how = draw.choice(["drop", "repeat", "swap", "swap neighbours", "retag", "retag"])
    if how == "drop":
        del stream[place]
    elif how == "repeat":
        stream.insert(other, stream[place])
    elif how == "retag":
        fields = {key: value for key, value in stream[place].items() if key != "subagentRunId"}
        stream[place] = event(fields.pop("type"), draw.choice(TAGS), **fields)
    else:
        other = place - 1 if how == "swap neighbours" else other
        stream[place], stream[other] = stream[other], stream[place]


def mutated_streams(count):
    draw = random.Random(1)
    # A mutation may delete an event, so a run of one event could be left with none to mutate.
    recorded = [run for run in map(portable_events, CLEAN_RECORDINGS) if 1 < len(run) < 40]
    seeds = recorded + [_subagents(), _chunks()] * 4
    streams = [list(draw.choice(seeds)) for _ in range(count)]
    for stream in streams:
        for _ in range(draw.choice([1, 1, 2, 3])):
            _mutate(stream, draw)
    return seeds + streams
