"""What a run folds from each event, and that the caller may then do anything to the event."""

from contextlib import nullcontext
from pathlib import Path

import pytest

from agui_codec import decode_events, read_events
from agui_codec.client import Conversation, Session
from tests.support import both_wires, sse
from tests.support.runs import FINISHED, STARTED, delta, end, start

RECORDINGS = sorted((Path(__file__).parents[2] / "corpus" / "recordings").glob("*.sse"))


class Recorded:
    def __init__(self, *arguments):
        self.arguments = arguments

    def run(self, input):
        return nullcontext(decode_events(*self.arguments))


def containers_in(value):
    if isinstance(value, dict | list):
        yield value
        for member in value.values() if isinstance(value, dict) else value:
            yield from containers_in(member)


def emptied(value):
    for container in list(containers_in(value)):
        container.clear()


def test_emptying_each_event_changes_nothing_in_the_thread():
    assert RECORDINGS
    for path in RECORDINGS:
        body = path.read_bytes()
        expected = Conversation(on_warning=bool)
        for each in read_events(body, on_warning=bool):
            expected.apply(each)
        session = Session(Recorded(body), on_warning=bool)
        for each in session.send():
            emptied(each)
        assert (session.messages, session.state) == (expected.messages, expected.state), path.name


@both_wires
@pytest.mark.parametrize(
    ("first", "last"),
    [
        ({"a": {"b": [1]}}, {"a": {"b": [1]}}),
        ({"a": {"b": [1]}}, {"a": {"b": [True]}}),
        ({"a": {"b": [False]}}, {"a": {"b": [0]}}),
        ({"a": {"b": [1]}}, {"a": {"b": [1, 2]}}),
        ({"a": {"b": 1, "c": 2}}, {"a": {"b": 1}}),
        ({"a": {"b": None}}, {"a": {"c": None}}),
        ({"a": []}, {"a": {}}),
        ({"a": 1}, {"b": None}),
    ],
    ids=repr,
)
def test_the_latest_metadata_of_a_delta_holds(wire, first, last):
    deltas = [delta("text", "m", metadata=each) for each in (first, first, last)]
    body = wire.body([STARTED, start("text", "m"), *deltas, end("text", "m"), FINISHED])
    session = Session(Recorded(body, wire.content_type))
    for each in session.send():
        emptied(each)
    assert repr(session.messages[0]["metadata"]) == repr(first | last)


def test_a_handler_that_raises_stop_iteration_does_not_end_the_run_quietly():
    def handler(warning):
        raise StopIteration

    patch = {"type": "STATE_DELTA", "delta": [{"op": "remove", "path": "/absent"}]}
    run = Session(Recorded(sse(STARTED, patch, FINISHED)), on_warning=handler).send()
    with pytest.raises(RuntimeError):
        run.wait()
    assert run.status == "truncated"
