"""The traffic that the benchmarks use."""

import json
import re
from collections import deque
from pathlib import Path
from typing import NamedTuple

from agui_codec import EncodeError, encode_protobuf, read_events

RECORDINGS = Path(__file__).parent.parent / "corpus" / "recordings"
CHUNK_SIZE = 64 * 1024
# The sink of a timed round.
DISCARD = deque(maxlen=0).append

TOKENS = (RECORDINGS / "pydantic-ai-long-text.sse").read_bytes() * 40
NESTED = (RECORDINGS / "langgraph-text-raw-events.sse").read_bytes() * 10


def chunked(body, size=CHUNK_SIZE):
    return [body[start : start + size] for start in range(0, len(body), size)]


def without_comments(body):
    return re.sub(rb"(?m)^:.*\n\r?\n", b"", body)


def frames_of(body):
    return [frame + b"\n\n" for frame in without_comments(body).split(b"\n\n")[:-1]]


def events_of(body):
    return [json.loads(frame[6:]) for frame in frames_of(body)]


def as_protobuf(body):
    return b"".join(map(encode_protobuf, events_of(body)))


def with_protobuf_lists(event):
    """Protobuf cannot tell an absent list in a run's input from an empty one."""
    if event["type"] != "RUN_STARTED" or "input" not in event:
        return event
    return event | {"input": {"tools": [], "context": [], "resume": []} | event["input"]}


class Recording(NamedTuple):
    name: str
    body: bytes
    event_count: int
    warns: bool

    @property
    def is_long(self):
        return self.event_count >= 50

    @property
    def fits_protobuf(self):
        """Protobuf carries no unknown or retired material, and no integer beyond 2^53."""
        try:
            as_protobuf(self.body)
        except EncodeError:
            return False
        return not self.warns

    @property
    def label(self):
        return f"{self.name} (warns)" if self.warns else self.name


def _recording(path):
    body, warnings = path.read_bytes(), []
    deque(read_events(body, on_warning=warnings.append), maxlen=0)
    return Recording(path.stem, body, len(events_of(body)), bool(warnings))


RECORDED = [_recording(path) for path in sorted(RECORDINGS.glob("*.sse"))]
