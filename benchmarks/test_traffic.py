"""Other kinds of traffic than the two recordings."""

import json
import random

import pytest

from agui_codec import Relay, decode_events, read_events
from benchmarks.peers import by_hand, looping_over
from benchmarks.test_recordings import long_recordings, same_once_checked
from benchmarks.workloads import RECORDINGS, TOKENS, chunked, events_of

EVENTS = events_of(TOKENS)
DELTAS = [event for event in EVENTS if "delta" in event]


def written(events, frame="data: %s\n\n", separators=(",", ":"), ensure_ascii=False):
    to_json = json.JSONEncoder(separators=separators, ensure_ascii=ensure_ascii).encode
    return "".join(frame % to_json(event) for event in events).encode()


def with_text(alphabet):
    draw = random.Random(1)
    return [
        each | {"delta": "".join(draw.choices(alphabet, k=draw.randint(1, 6)))} for each in DELTAS
    ]


def interleaved(count):
    return [
        each | {"messageId": f"{each['messageId']}-{index % count}"}
        for index, each in enumerate(DELTAS)
    ]


def tool_arguments():
    text = json.dumps([{"path": f"src/part_{n}.py", "lines": [n, n + 9]} for n in range(3000)])
    pieces = (text[start : start + 8] for start in range(0, len(text), 8))
    return [{"type": "TOOL_CALL_ARGS", "toolCallId": "call_7fa2", "delta": each} for each in pieces]


def snapshot():
    rows = [
        {"id": n, "title": f"Loaf {n}", "done": n % 3 == 0, "kg": n / 8, "tags": ["rye", None]}
        for n in range(19_000)
    ]
    return [{"type": "STATE_SNAPSHOT", "snapshot": {"rows": rows}}] * 2


def with_fields():
    frames = (
        written([each], f"event: message\nid: {n:06}\ndata: %s\n\n")
        for n, each in enumerate(EVENTS)
    )
    return b"".join(frames)


KOREAN_AND_EMOJI = [*"반죽을 접고 발효시킵니다", "🥖", "🌾", "🇰🇷"]
# Each is a function that gives the body, and what B has to know about its frames.
TRAFFIC = {
    "tool arguments": (lambda: written(tool_arguments()), {}),
    "reasoning": (lambda: (RECORDINGS / "pydantic-ai-reasoning.sse").read_bytes() * 200, {}),
    "Korean and emoji": (lambda: written(with_text(KOREAN_AND_EMOJI)), {}),
    "`\\u` escapes": (lambda: written(with_text(KOREAN_AND_EMOJI), ensure_ascii=True), {}),
    "short escapes": (lambda: written(with_text('ab "\\\n\t')), {}),
    "spaces after separators": (lambda: written(EVENTS, separators=(", ", ": ")), {}),
    "CRLF": (lambda: TOKENS.replace(b"\n", b"\r\n"), {"separator": b"\r\n\r\n"}),
    "`event:` and `id:` lines": (with_fields, {"skip": len("event: message\nid: 000000\ndata: ")}),
    "2 interleaved messages": (lambda: written(interleaved(2)), {}),
    "16 interleaved messages": (lambda: written(interleaved(16)), {}),
    "a 1.5 MB snapshot": (lambda: written(snapshot()), {}),
}


@pytest.mark.parametrize("name", TRAFFIC)
def test_traffic(race, name):
    build, framing = TRAFFIC[name]
    chunks = chunked(build())
    race(f"SSE, {name}", looping_over(decode_events, chunks), by_hand(chunks, **framing))


def in_a_run(events):
    ids = {"threadId": "t", "runId": "r"}
    return [{"type": "RUN_STARTED", **ids}, *events, {"type": "RUN_FINISHED", **ids}]


def interleaved_messages():
    deltas = interleaved(16)[:457]
    ids = [{"messageId": each["messageId"]} for each in deltas[:16]]
    starts = [{"type": "TEXT_MESSAGE_START", **each, "role": "assistant"} for each in ids]
    return in_a_run([*starts, *deltas, *({"type": "TEXT_MESSAGE_END", **each} for each in ids)])


def small_patches():
    def operation(n):
        if n % 2:
            return {"op": "replace", "path": "/progress", "value": n / 10}
        return {"op": "add", "path": "/steps/-", "value": {"id": n, "title": f"Fold {n}"}}

    patches = [{"type": "STATE_DELTA", "delta": [operation(n)]} for n in range(1000)]
    return in_a_run(
        [{"type": "STATE_SNAPSHOT", "snapshot": {"progress": 0, "steps": []}}, *patches]
    )


RUNS = {"16 interleaved messages": interleaved_messages, "1,000 small patches": small_patches}


@pytest.mark.parametrize("name", RUNS)
def test_checked_traffic(race, name):
    chunks = chunked(written(RUNS[name]()))
    race(f"`read_events`, {name}", looping_over(read_events, chunks), by_hand(chunks))


ADDED_FIELDS = {
    "`threadId` and `runId`": {"threadId": "thread-7fa2c91e", "runId": "run-03b8d4f6"},
    "a null `rawEvent`": {"rawEvent": None},
}
every_added_field = pytest.mark.parametrize("name", ADDED_FIELDS)


def with_added_fields(events, name):
    """Puts the fields after each event's type, where AgentScope Java has them."""
    return chunked(written({"type": each["type"], **ADDED_FIELDS[name], **each} for each in events))


@long_recordings
@every_added_field
@pytest.mark.parametrize("on_warning", [None, bool], ids=["logged", "handled"])
def test_irregular_traffic(race, recording, name, on_warning):
    chunks = with_added_fields(events_of(recording.body), name)
    ours = looping_over(read_events, chunks, on_warning=on_warning)
    work = f"`read_events`, {name} in every event{', with `on_warning`' if on_warning else ''}"
    race(work, ours, by_hand(chunks, agrees=same_once_checked), recording=recording)


@long_recordings
@every_added_field
def test_relay_of_irregular_traffic(race, recording, name):
    chunks = with_added_fields(events_of(recording.body), name)
    ours = looping_over(lambda: Relay().stream(chunks))
    peer = by_hand(chunks, agrees=lambda ours, theirs: events_of(b"".join(ours)) == theirs)
    race(f"`Relay`, {name} in every event", ours, peer, recording=recording)
