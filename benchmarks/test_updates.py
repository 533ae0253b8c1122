"""Reading a run for its updates, as a UI does."""

import json
from contextlib import nullcontext
from statistics import median
from time import process_time

import pytest

from agui_codec import check_events, decode_events
from agui_codec.client import Session
from benchmarks.peers import by_hand
from benchmarks.recordings import long_recordings
from benchmarks.workloads import frames_of
from tests.support import sse
from tests.support.runs import FINISHED, STARTED, delta, end, start

DELTAS = ("TEXT_MESSAGE_CONTENT", "REASONING_MESSAGE_CONTENT", "TOOL_CALL_ARGS")


class Framed:
    """Gives one event to a chunk, as a live agent does."""

    def __init__(self, body):
        self.chunks = frames_of(body)

    def run(self, input):
        return nullcontext(decode_events(self.chunks))


def have_the_same_deltas(updates, events):
    ours = [each.delta for each in updates if getattr(each, "delta", "")]
    checked = check_events(events, on_warning=bool)
    return ours == [each["delta"] for each in checked if each["type"] in DELTAS and each["delta"]]


@long_recordings
def test_one_event_to_a_chunk(race, recording):
    transport = Framed(recording.body)

    def ours(sink):
        for update in Session(transport, on_warning=bool).send("Hi").updates():
            sink(update)

    peer = by_hand(transport.chunks, agrees=have_the_same_deltas)
    race("`run.updates()`, one event to a chunk", ours, peer, recording=recording)


def streamed(kind, text):
    deltas = [delta(kind, "id", text[at : at + 4]) for at in range(0, len(text), 4)]
    return Framed(sse(STARTED, start(kind, "id"), *deltas, end(kind, "id"), FINISHED))


WORDS = "Knead the dough well. " * 10_000
# Each is about 30 kB.
ARGUMENTS = {
    "one text": {"path": "bread.md", "text": WORDS[:30_000]},
    "rows": {"rows": [{"id": n, "name": f"row {n}", "tags": ["a"]} for n in range(660)]},
    "numbers": {"values": list(range(5200))},
}


def seconds_to_render(transport, field, expected):
    """The value is kept until the next one comes, as a widget keeps it."""
    began = process_time()
    for update in Session(transport).send("Hi").updates():
        if update.kind != "done" and update.delta:
            shown = getattr(update, field)
    elapsed = process_time() - began
    assert shown == expected
    return elapsed


@pytest.mark.parametrize("shape", ARGUMENTS)
def test_arguments_read_at_every_update(report, shape):
    transport = streamed("call", json.dumps(ARGUMENTS[shape]))
    seconds = median(seconds_to_render(transport, "arguments", ARGUMENTS[shape]) for _ in range(5))
    work = f"`update.arguments` at each four characters of 30 kB, {shape}"
    report(work, "", seconds * 1000, " ms")


@pytest.mark.parametrize("alphabet", ["ASCII", "emoji"])
def test_text_read_at_every_update(report, alphabet):
    text = (WORDS if alphabet == "ASCII" else WORDS.replace(".", "🍞"))[:200_000]
    transport = streamed("text", text)
    seconds = median(seconds_to_render(transport, "text", text) for _ in range(5))
    report(f"`update.text` at each of 50,000 deltas, {alphabet}", "", seconds * 1000, " ms")
