"""What the fuzzers start from: the corpus, in each target's form."""

import json
from functools import cache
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
from tests.support.runs import FAILED, FINISHED, STARTED, chunk, delta, event

LONGEST = 4096
EVENTS = [case["event"] for case in CORPUS_EVENTS]


def _text(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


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
        [event("RAW", event=[nested_lists(126), *range(200)])],
    ]


def _with_options(bodies):
    heads = b"\0\0", b"\1\7", b"\6\0", b"\5\0", b"\2\0"
    return [heads[index % len(heads)] + body for index, body in enumerate(bodies)]


def _on_sse():
    return _short_runs(tuple(RECORDINGS))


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
    return _with_options(b"||".join(map(encode_message, run)) for run in runs)


def events():
    return [_text(run[0]) for run in _on_sse()]


def threads():
    return [
        *map(_text, read_json_lines(CORPUS / "threads.jsonl")),
        *(_text({"runs": [_abridged(path), []]}) for path in RECORDINGS),
        *(_text({"runs": [[STARTED, each, FINISHED], []]}) for each in EVENTS),
    ]


def states():
    values = [each["snapshot"] for run in _on_sse() for each in run if "snapshot" in each]
    values += [[0, 1, True, "a", [1], {"k": 1}], ["a", {"k": True}, 0, [1], 1]]
    return [_text({"old": old, "new": new}) for old, new in pairwise(values)]


def requests():
    recorded = [path.read_bytes() for path in sorted(CORPUS.glob("recordings/*.request.json"))]
    return recorded + [_text(each["input"]) for each in EVENTS if "input" in each]
