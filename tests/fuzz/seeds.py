"""What the fuzzers start from: the corpus, in each target's form."""

import json
from functools import cache, reduce
from itertools import groupby, pairwise

from agui_codec import encode_message
from tests.support import (
    CLEAN_RECORDINGS,
    CORPUS,
    CORPUS_EVENTS,
    RECORDINGS,
    framed,
    nested_lists,
    portable_events,
    read_json_lines,
    sse,
)
from tests.support.continuations import ADDED_FIELDS
from tests.support.protobuf_bytes import field, message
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

LONGEST = 4096
EVENTS = [case["event"] for case in CORPUS_EVENTS]
BINARY = {"type": "binary", "mimeType": "image/png", "url": "u", "filename": "f", "id": "i"}
IMAGE = {"type": "image", "source": {"type": "url", "value": "u", "mimeType": "image/png"}}
OPERATIONS = [
    {"op": "copy", "from": "/a", "path": "/b"},
    {"op": "move", "from": "/a/0", "path": "/b/-"},
    {"op": "test", "path": "/b", "value": [1, {"k": "v"}, 1]},
    {"op": "remove", "path": "/b/0"},
]
# What the recordings lack, and changes to bytes do not hit upon.
ODD_RUNS = [
    [event("THINKING_START", title="t"), event("THINKING_END")],
    [snapshot(user([BINARY, IMAGE]))],
    *([delta("text", "m") | added] * 3 for added in ADDED_FIELDS),
    *([added | chunk("text", "n", delta="x")] * 3 for added in ADDED_FIELDS),
    [delta("text", "m", text) for text in ("\ud83c", "\udf32", "\ud83c\udf32")],
    [
        event("STATE_SNAPSHOT", snapshot={"a": [1, {"k": "v"}]}),
        event("STATE_DELTA", delta=OPERATIONS),
    ],
    [start("text", "m", metadata={"k": nested_lists(123)}), end("text", "m")],
    [
        event("SUBAGENT_STARTED", "s", name="n"),
        chunk("call", "c", "s", toolCallName="bake", parentMessageId="m", delta="{"),
        chunk("call", delta="}"),
        event("SUBAGENT_ERROR", "s", message="burnt"),
        event("ACTIVITY_SNAPSHOT", messageId="m", activityType="t", content={"a": [1]}),
        event("ACTIVITY_DELTA", messageId="m", activityType="t", patch=OPERATIONS[:2]),
    ],
]


def _text(value):
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return text.encode(errors="backslashreplace")


def _abridged(recording):
    """A recording with at most two events of a type in a row."""
    by_type = groupby(portable_events(recording), lambda each: each["type"])
    return [each for _, same in by_type for each in list(same)[:2]]


@cache
def _short_runs(recordings):
    """Pairs of events, one for each two types that a recording has in a row."""
    pairs = {
        (path.stem[:6], first["type"], second["type"]): [first, second]
        for path in recordings
        for first, second in pairwise(_abridged(path))
    }
    return [
        *([each, each] for each in EVENTS),
        *pairs.values(),
        [*(delta("text", "m", text, timestamp=7) for text in ("a", "é", "\n", "b")), FAILED],
        [chunk("text", "n", "s", delta=text) for text in "abc"],
        [
            *(chunk("text", "n", role="user", delta=text) for text in "abc"),
            end("text", "m"),
            FINISHED,
        ],
        [*(chunk("call", "c", toolCallName="bake", delta=text) for text in "abc"), FAILED, STARTED],
        [event("RAW", event=[nested_lists(126), *range(200)])],
        [event("RAW", event=["\1" * 600, "é"], metadata={"k": nested_lists(126)})],
        [delta("text", "m" * size, timestamp=size) for size in range(1, 12) for _ in range(3)],
    ]


def _with_options(bodies):
    heads = b"\0\0", b"\1\7", b"\6\0", b"\5\0", b"\2\0", b"\x1a\0", b"\x20\x50"
    return [heads[index % len(heads)] + body for index, body in enumerate(bodies)]


def _on_sse():
    return [*_short_runs(tuple(RECORDINGS)), *ODD_RUNS]


def sse_bodies():
    cases = read_json_lines(CORPUS / "sse-cases.jsonl")
    return _with_options(bytes.fromhex("".join(case["chunks"])) for case in cases)


def frames():
    return _with_options([framed(b"oak", b"", b"x" * 300)] * 5)


def sse_events():
    return _with_options(sse(*map(_text, run)) for run in _on_sse())


def json_lines():
    return _with_options(b"\n".join(map(_text, run)) for run in _on_sse())


def messages():
    runs = _short_runs(tuple(CLEAN_RECORDINGS))
    too_deep = reduce(lambda value, _: field(6, field(1, value)), range(128), b"")
    unknown_source = field(7, field(2, field(1, field(9))))
    odd = [message("RAW", field(2, too_deep)), message("TOOL_CALL_RESULT", unknown_source)]
    return _with_options([*odd, *(b"||".join(map(encode_message, run)) for run in runs)])


def events():
    return [_text(run[0]) for run in _on_sse()]


def threads():
    return [
        *map(_text, read_json_lines(CORPUS / "threads.jsonl")),
        *(_text({"runs": [_abridged(path), []]}) for path in RECORDINGS),
        *(_text({"runs": [[STARTED, each, FINISHED], []]}) for each in EVENTS),
        *(_text({"runs": [[STARTED, *run, FINISHED], []]}) for run in ODD_RUNS),
    ]


def states():
    values = [each["snapshot"] for run in _on_sse() for each in run if "snapshot" in each]
    values += [[0, 1, True, "a", [1], {"k": 1}], ["a", {"k": True}, 0, [1], 1]]
    return [_text({"old": old, "new": new}) for old, new in pairwise(values)]


def requests():
    recorded = [path.read_bytes() for path in sorted(CORPUS.glob("recordings/*.request.json"))]
    recorded.append(_text(run_input(messages=[user([BINARY, IMAGE])])))
    return recorded + [_text(each["input"]) for each in EVENTS if "input" in each]
