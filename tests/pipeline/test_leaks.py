"""Nothing piles up in a long-lived process. `make leaks` gives each test ten million events."""

import logging
import os
import sys
from contextlib import nullcontext, suppress
from itertools import cycle

import pytest

from agui_codec import CodecError, decode_events, read_events
from agui_codec.client import Session
from agui_codec.server import parse_run_input
from tests.pipeline.memory import SHARED, collect_garbage, counts_blocks
from tests.server.doors import async_source, by_aiter, by_iter, by_send_to, sent, sync_source
from tests.support import CLEAN_RECORDINGS, both_wires, collect, portable_events
from tests.support.runs import FAILED, FINISHED, STARTED, delta, end, event, snapshot, start, user

pytestmark = counts_blocks
EVENT_COUNT = int(os.environ.get("AGUI_LEAK_EVENTS", 0))
ROUNDS = 300
TAILS = b"", b"\xff" * 50 + b"\n\n", b"\x00" * 50 + b"\n\n"
RUNS = [run for path in CLEAN_RECORDINGS if len(run := portable_events(path)) < 100]
OPENING = [STARTED, start("text", "m"), *[delta("text", "m", "é")] * 4]
BAD_PATCH = event("STATE_DELTA", delta=[{"op": "remove", "path": "/absent"}])
# Each ends in another error, or earns another warning.
UNTIDY_RUNS = [
    OPENING,
    [*OPENING, FAILED],
    [*OPENING, delta("text", "other")],
    [*OPENING, event("STEP_FINISHED", stepName="never begun")],
    [*OPENING, event("RUN_FINISHED", threadId="t", runId="r")],
    [*OPENING, BAD_PATCH, snapshot({"id": "o", "role": "oracle"}), end("text", "m"), FINISHED],
    [*OPENING, start("call", "c"), delta("call", "c", '{"cut')],
]


def check_nothing_piles_up(work):
    """`work` gives how many events it handled. One block left by each call would show."""

    def measure(rounds, events):
        while rounds > 0 or events > 0:
            rounds, events = rounds - 1, events - work()
        collect_garbage()
        return sys.getallocatedblocks(), sum(map(sys.getrefcount, SHARED))

    after = measure(ROUNDS, 0)
    # Other threads and the interpreter's caches move the counts now and then; a leak always.
    for _ in range(3):
        before, after = after, measure(ROUNDS, EVENT_COUNT)
        growth = max(abs(late - early) for early, late in zip(before, after, strict=True))
        if growth < ROUNDS / 2:
            return
    pytest.fail(f"{growth} blocks or references were left")


class Agent:
    """Answers with each body in turn."""

    def __init__(self, wire, runs):
        self.content_type, self.bodies = wire.content_type, cycle(map(wire.body, runs))

    def run(self, run_input):
        return nullcontext(decode_events(next(self.bodies), self.content_type))


@pytest.fixture
def no_log():
    """pytest would keep every record."""
    logging.disable()
    yield
    logging.disable(logging.NOTSET)


@both_wires
@pytest.mark.parametrize("runs", [RUNS, UNTIDY_RUNS], ids=["recorded", "untidy"])
def test_new_sessions(wire, runs):
    agent = Agent(wire, runs)
    check_nothing_piles_up(lambda: len(collect(Session(agent, on_warning=bool).send("Hi"))[0]))


@both_wires
def test_one_session_whose_agent_trims_its_history(wire):
    def work():
        name = str(next(numbers))
        result = event("TOOL_CALL_RESULT", messageId=f"r{name}", toolCallId=name, content="ok")
        text = [start("text", name), *[delta("text", name)] * 20, end("text", name)]
        call = [start("call", name), delta("call", name, "{}"), end("call", name), result]
        trimmed = snapshot(user("In short.", f"u{name}"))
        agent.bodies = iter([wire.body([STARTED, *text, *call, trimmed, FINISHED])])
        return len(list(session.send("Go on.")))

    agent, numbers = Agent(wire, []), iter(range(10**9))
    session = Session(agent, on_warning=pytest.fail)
    check_nothing_piles_up(work)


@both_wires
@pytest.mark.usefixtures("no_log")
@pytest.mark.parametrize(
    ("door", "source"), [(by_iter, sync_source), (by_send_to, async_source), (by_aiter, list)]
)
def test_event_streams_that_end_well_or_fail(wire, door, source):
    failing = [[*OPENING, delta("text", "m", object())], [*OPENING, delta("text", "m", 7)]]
    runs = cycle([*RUNS, *UNTIDY_RUNS, *failing, [*OPENING, *OPENING[2:] * 200]])
    check_nothing_piles_up(lambda: len(sent(wire, next(runs), door, source)))


@both_wires
def test_damaged_bodies_and_requests(wire):
    def work():
        body = next(damaged)
        events, _ = collect(read_events(body, wire.content_type, on_warning=bool))
        with suppress(CodecError):
            parse_run_input(body[6:].partition(b"\n")[0], on_warning=bool)
        return len(events)

    whole = [wire.body(run) for run in RUNS]
    damaged = cycle([body[:-cut] + tail for body in whole for cut in (3, 40) for tail in TAILS])
    check_nothing_piles_up(work)
