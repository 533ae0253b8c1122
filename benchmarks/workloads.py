"""The traffic that the benchmarks use."""

import json
from collections import deque
from pathlib import Path

from agui_codec import encode_protobuf

RECORDINGS = Path(__file__).parent.parent / "corpus" / "recordings"
CHUNK_SIZE = 64 * 1024
# The sink of a timed round.
DISCARD = deque(maxlen=0).append

TOKENS = (RECORDINGS / "pydantic-ai-long-text.sse").read_bytes() * 40
NESTED = (RECORDINGS / "langgraph-text-raw-events.sse").read_bytes() * 10


def chunked(body, size=CHUNK_SIZE):
    return [body[start : start + size] for start in range(0, len(body), size)]


def frames_of(body):
    return [frame + b"\n\n" for frame in body.split(b"\n\n")[:-1]]


def events_of(body):
    return [json.loads(frame[6:]) for frame in frames_of(body)]


def as_protobuf(body):
    return b"".join(map(encode_protobuf, events_of(body)))
