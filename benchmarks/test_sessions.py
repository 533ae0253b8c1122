"""Making a session and its request, iterating its run over `decode_events`, then its messages."""

import gc
from contextlib import nullcontext
from statistics import median
from time import perf_counter

import pytest

from agui_codec import decode_events
from agui_codec.client import Conversation, Session
from benchmarks.peers import by_hand
from benchmarks.test_recordings import every_recording, race_reading, same_once_checked
from benchmarks.test_traffic import RUNS, written
from benchmarks.workloads import DISCARD, chunked
from tests.support.runs import delta, end, event, snapshot, start, user


class Recorded:
    def __init__(self, body):
        self.chunks = chunked(body)

    def run(self, input):
        return nullcontext(decode_events(self.chunks))


def folding(body):
    transport = Recorded(body)

    def contender(sink):
        session = Session(transport, on_warning=bool)
        for each in session.send("Hi"):
            sink(each)
        DISCARD(session.messages)

    return contender


@every_recording
def test_recording(race, recording):
    ours = folding(recording.body)
    race_reading(race, "`Session`", recording, ours, agrees=same_once_checked)


@pytest.mark.parametrize("name", RUNS)
def test_traffic(race, name):
    body = written(RUNS[name]())
    race(f"`Session`, {name}", folding(body), by_hand(chunked(body)))


def item(kind, item_id, text="x"):
    return [start(kind, item_id), delta(kind, item_id, text), end(kind, item_id)]


def result(number, call_id):
    return event(
        "TOOL_CALL_RESULT", messageId=f"r{number}", toolCallId=call_id, content=str(number)
    )


# Each gives the events of one step.
GROWING = {
    "reasoning between snapshots": lambda n: [*item("thought", str(n)), snapshot(user(""))],
    "one id for every call": lambda n: [*item("call", "c", f"[{n}]"), result(n, "c")],
    "one id for calls that all wait": lambda n: item("call", "c", f"[{n}]"),
    "a call replayed with its result": lambda n: [*item("call", "c", "{}"), result(0, "c")],
    "a call reopened for each delta": lambda n: item("call", "c", "[{}," if n else "["),
    "a message reopened for each delta": lambda n: item("text", "m", "a few more words"),
    "many results of one call": lambda n: [result(n, "c")] if n else item("call", "c"),
}


def test_folding_is_linear(report):
    def seconds(events):
        conversation, start = Conversation(on_warning=bool), perf_counter()
        # The smaller size never meets a full collection, which would be all that was measured.
        gc.disable()
        DISCARD([*map(conversation.apply, events), conversation.messages])
        gc.enable()
        return perf_counter() - start

    ratios = {}
    for name, step in GROWING.items():
        small, large = ([each for n in range(size) for each in step(n)] for size in (1000, 10_000))
        ratios[name] = median(seconds(large) / seconds(small) for _ in range(7))
    worst = max(ratios, key=ratios.get)
    work = f"Time to fold ten times the events, worst of {len(GROWING)} kinds"
    report(work, worst, ratios[worst])
