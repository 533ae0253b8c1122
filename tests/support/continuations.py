"""Runs that leave the decoder expecting continuations, and events that may follow those."""

from tests.support.runs import FAILED, FINISHED, STARTED, chunk, delta, end, event, start

TEXT = [start("text", "m1"), delta("text", "m1"), delta("text", "m1")]
CHUNKS = [chunk("text", "m1", role="user", name="Al", delta=text) for text in "abc"]
CALL = [chunk("call", "c1", toolCallName="bake", parentMessageId="m0", delta=text) for text in "ab"]
OPENINGS = {"text": TEXT, "chunks": CHUNKS, "call chunks": CALL}
FOLLOWERS = [
    *(TEXT[0], TEXT[1], CHUNKS[0], CALL[0], end("text", "m1"), FINISHED, FAILED, STARTED),
    *(delta("text", "m2"), delta("call", "m1"), delta("thought", "m1"), delta("text", "m1", "")),
    *(delta("text", "m1", tag="s"), delta("text", "m1", metadata={"k": 1}, rawEvent=1)),
    *(chunk("text", delta="x"), chunk("text", "m1"), chunk("text", "m2", delta="x")),
    *(chunk("text", "m1", delta="x", role="system"), chunk("text", delta="x", name="Bo")),
    *(chunk("text", delta="x", metadata={"k": 1}), chunk("text", delta="x", rawEvent=[1])),
    *(chunk("text", metadata={"k": 1}), chunk("text", rawEvent=1), chunk("call", rawEvent=1)),
    *(chunk("text", "m1", "s", delta="x"), chunk("text", "m3", "s", delta="x")),
    *(chunk("call", delta="x"), chunk("call", delta="x", toolCallName="boil")),
    *(chunk("call", "c1", delta="x", parentMessageId="m1"), chunk("thought", "m1", delta="x")),
    *(event("RAW", event=1), event("CUSTOM", name="n", value=1)),
    STARTED | {"protocolVersion": "9.0"},
]
# Some producers add such fields to every event.
ADDED_FIELDS = [
    {"threadId": "t", "runId": "r"},
    {"rawEvent": None},
    {"model": {"name": "abcxxx"}, "rawEvent": None, "timestamp": 1},
]
# Protobuf cannot carry these.
SSE_FOLLOWERS = [
    *(delta("text", "m1", text) for text in ("\ud83d", "\ude00", 1)),
    *(chunk("text", delta="\ud83d"), delta("text", "m1", extra=1), event("NEWER")),
    delta("text", "m1", metadata={"k": 2**60}),
    *(last | added for last in (TEXT[-1], CHUNKS[-1], CALL[-1]) for added in ADDED_FIELDS),
    *({"é": 1, **TEXT[-1]}, TEXT[-1] | {"extra": 1, "subagentRunId": None}, STARTED | {"extra": 1}),
]
