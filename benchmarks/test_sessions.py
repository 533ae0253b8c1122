"""Making a session and its request, iterating its run over `decode_events`, then its messages."""

import gc
from contextlib import nullcontext
from statistics import median
from time import perf_counter

import pytest

from agui_codec import decode_events
from agui_codec.client import Conversation, ReplayTransport, Session
from agui_codec.server import RunWriter
from benchmarks.made_up_traffic import RUNS, written
from benchmarks.peers import by_hand
from benchmarks.recordings import every_recording, race_reading, same_once_checked
from benchmarks.workloads import DISCARD, chunked
from tests.support.runs import (
    FINISHED,
    STARTED,
    delta,
    end,
    event,
    run_input,
    snapshot,
    start,
    user,
)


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
    "a call echoed with its result in each run": lambda n: [
        STARTED,
        *item("call", "c", "{}"),
        result(0, "c"),
    ],
    "one id for a new call in each run": lambda n: [
        STARTED,
        *item("call", "c", f"[{n}]"),
        result(n, "c"),
    ],
    "an old message reopened in each run": lambda n: [STARTED, *item("text", "m", "a few words")],
    "one id for the answer of each turn": lambda n: [
        STARTED | {"input": run_input(messages=[user("", str(n))])},
        *item("text", "m"),
    ],
    "activities between snapshots": lambda n: [
        event("ACTIVITY_SNAPSHOT", messageId=str(n), activityType="A", content={}),
        snapshot(user("")),
    ],
    "a call repeated with its result": lambda n: [*item("call", "c", "{}"), result(0, "c")],
    "a call reopened for each delta": lambda n: item("call", "c", "[{}," if n else "["),
    "a message reopened for each delta": lambda n: item("text", "m", "a few more words"),
    "many results of one call": lambda n: [result(n, "c")] if n else item("call", "c"),
}


def calls_with_one_id(count, ending):
    calls = [each for n in range(count) for each in item("call", "c", f"[{n}]")]
    results = [result(n, "c") for n in range(count)]
    runs = [STARTED, *calls, ending], [STARTED, *results, FINISHED]
    session = Session(ReplayTransport.with_runs(runs), on_warning=bool)
    session.send("Hi").wait()
    return session


def answered_by_the_application(count):
    session = calls_with_one_id(count, FINISHED)
    for n in range(count):
        session.answer("c", n)
    session.send()


def answered_after_an_approval(count):
    asked = [{"id": "i", "reason": "tool_call", "toolCallId": "c"}]
    ending = FINISHED | {"outcome": {"type": "interrupt", "interrupts": asked}}
    calls_with_one_id(count, ending).resume({"i": True}).wait()


def answered_after_many_interrupts(count):
    calls = [each for n in range(count) for each in item("call", str(n), "{}")]
    asked = [{"id": str(n), "reason": "tool_call", "toolCallId": str(n)} for n in range(count)]
    ending = FINISHED | {"outcome": {"type": "interrupt", "interrupts": asked}}
    results = [result(n, str(n)) for n in range(count)]
    runs = [STARTED, *calls, ending], [STARTED, *results, FINISHED]
    session = Session(ReplayTransport.with_runs(runs), on_warning=bool)
    session.send("Hi").wait()
    session.resume(dict.fromkeys(map(str, range(count)), True)).wait()


def answered_in_many_runs_of_one_response(count):
    runs = (
        [STARTED, *item("call", str(n), "{}"), result(n, str(n)), FINISHED] for n in range(count)
    )
    transport = ReplayTransport([each for run in runs for each in run])
    Session(transport, tools=[{"name": "bake", "description": ""}]).send("Hi").wait()


ANSWERING = (
    answered_by_the_application,
    answered_after_an_approval,
    answered_after_many_interrupts,
    answered_in_many_runs_of_one_response,
)


def answered_by_a_writer(count):
    writer = RunWriter(run_input())
    for n in range(count):
        writer.tool_call("c", "bake", f"[{n}]", index=n)
    for n in range(count):
        writer.tool_result("c", n)


def answered_by_failed_subagents(count):
    writer = RunWriter(run_input())
    for n in range(count):
        writer.tool_call(f"c{n}", "ask", "{}")
        helper = writer.subagent("helper", tool_call_id=f"c{n}")
        helper.tool_call("c", "bake", "{")
        helper.fail("burnt")
    writer.finish()


def seconds_for(work, argument):
    start = perf_counter()
    # The smaller size never meets a full collection, which would be all that was measured.
    gc.disable()
    work(argument)
    gc.enable()
    return perf_counter() - start


def test_answering_is_linear(report):
    ratios = {
        work.__name__.replace("_", " "): median(
            seconds_for(work, 5000) / seconds_for(work, 500) for _ in range(5)
        )
        for work in (*ANSWERING, answered_by_a_writer, answered_by_failed_subagents)
    }
    worst = max(ratios, key=ratios.get)
    report(
        f"Time to answer ten times the calls, worst of {len(ratios)} ways",
        worst,
        ratios[worst],
    )


def test_folding_is_linear(report):
    def fold(events):
        conversation = Conversation(on_warning=bool)
        DISCARD([*map(conversation.apply, events), conversation.messages])

    ratios = {}
    for name, step in GROWING.items():
        small, large = ([each for n in range(size) for each in step(n)] for size in (1000, 10_000))
        ratios[name] = median(seconds_for(fold, large) / seconds_for(fold, small) for _ in range(7))
    worst = max(ratios, key=ratios.get)
    work = f"Time to fold ten times the events, worst of {len(GROWING)} kinds"
    report(work, worst, ratios[worst])
