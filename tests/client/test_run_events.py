"""What a run folds from each event, and that the caller may then do anything to the event."""

import asyncio
import gc
import sys
from contextlib import aclosing, asynccontextmanager, contextmanager, nullcontext
from pathlib import Path

import pytest

from agui_codec import ENGINE, adecode_events, check_events, decode_events, read_events
from agui_codec.client import AsyncSession, Conversation, Run, Session
from tests.support import both_wires, sse
from tests.support.runs import FINISHED, STARTED, chunk, delta, end, snapshot, start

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


def deltas_in_turn():
    """Most of these continue the item before them, which lets them skip the pipeline."""
    told = snapshot({"id": "m", "role": "assistant", "content": "A"})
    events = [start("text", "m"), start("thought", "t"), start("call", "c")]
    for kind, item_id in ("text", "m"), ("thought", "t"), ("call", "c"), ("text", "m"):
        events += [delta(kind, item_id, each) for each in "123"]
    events += [told, *(delta("text", "m", each) for each in "456")]
    events += [end("text", "m"), end("thought", "t"), end("call", "c")]
    events += [chunk("text", "n", delta=each) for each in "abc"]
    events += [chunk("text", delta="d"), chunk("text", delta="e", metadata={"k": 1})]
    events += [chunk("call", "d", toolCallName="bake", delta=each) for each in "[12]"]
    return [STARTED, *events, FINISHED]


class AsyncRecorded(Recorded):
    @asynccontextmanager
    async def run(self, input):
        async def chunks():
            yield self.arguments[0]

        async with aclosing(adecode_events(chunks(), *self.arguments[1:])) as events:
            yield events


@both_wires
@pytest.mark.parametrize("is_async", [False, True])
def test_deltas_that_continue_an_item(wire, is_async):
    async def read(run):
        return [each async for each in run]

    arguments = wire.body(deltas_in_turn()), wire.content_type
    if is_async:
        session = AsyncSession(AsyncRecorded(*arguments), on_warning=bool)
        events = asyncio.run(read(session.send()))
    else:
        session = Session(Recorded(*arguments), on_warning=bool)
        events = list(session.send())
    assert events == list(check_events(deltas_in_turn()))
    assert [each.get("content") for each in session.messages] == ["A456", "123", "abcde", None]
    assert session.messages[2]["metadata"] == {"k": 1}
    assert session.pending_tool_calls[0]["function"]["arguments"] == "[12]"


def test_a_transport_may_read_on_after_its_run():
    chunks, rest = [chunk("text", "m", delta=each) for each in "abcd"], []

    class Draining:
        @contextmanager
        def run(self, input):
            events = decode_events(sse(STARTED, *chunks))
            try:
                yield events
            finally:
                rest.extend(events)

    with Session(Draining()).send() as run:
        next(each for each in run if each.get("delta") == "b")
    assert rest == chunks[2:]


@pytest.mark.skipif(ENGINE != "native", reason="The Python engine leaves this to the collector.")
def test_a_dropped_session_frees_its_messages_at_once():
    session = Session(Recorded(sse(*deltas_in_turn())), on_warning=bool)
    session.send("Hi").wait()
    messages, unshared = session.messages, [{}]
    del session
    assert set(map(sys.getrefcount, messages)) == set(map(sys.getrefcount, unshared))


@pytest.mark.parametrize("read", [iter, Run.updates])
def test_a_finalizer_may_read_a_run_that_is_collected_with_it(read):
    seen = []

    class Page:
        def __del__(self):
            list(self.items)
            seen.append((self.run.status, self.session.messages[0]["content"]))

    session = Session(Recorded(sse(*deltas_in_turn())), on_warning=bool)
    run = session.send("Hi")
    items = read(run)
    next(items)
    # The collector finalizes older objects first, which closes the run's connection.
    page = Page()
    page.session, page.run, page.items, page.itself = session, run, items, page
    del session, run, items, page
    gc.collect()
    # Without the GIL it keeps no such order, and the run may then be read to its end.
    assert seen in ([("truncated", "Hi")], [("success", "A456")])
