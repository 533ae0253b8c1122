"""Kinds of traffic that the recordings lack."""

import json
import random

from benchmarks.workloads import RECORDINGS, TOKENS, events_of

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
