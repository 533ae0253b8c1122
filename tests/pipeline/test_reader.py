import asyncio
import logging
import sys

import pytest

from agui_codec import (
    EventReader,
    Pipeline,
    ProtocolError,
    TruncatedRunError,
    acheck_events,
    adecode_events,
    check_events,
    decode_events,
    raw_event,
    read_events,
)
from tests.support import (
    PROTOBUF,
    both_wires,
    collect,
    drain,
    every_recording,
    exactly,
    framed,
    pieces,
    recorded_events,
    sse,
)
from tests.support.protobuf_bytes import field
from tests.support.runs import FAILED, FINISHED, STARTED, chunk, delta, end, event, fed, start

UNKNOWN_FRAME = framed(field(99))


@every_recording
def test_every_door_gives_what_a_pipeline_gives(recording):
    body, expected = recording.read_bytes(), fed(recorded_events(recording))
    doors = [
        lambda warn: drain(EventReader(on_warning=warn), pieces(body, 101)),
        lambda warn: collect(read_events(body, on_warning=warn)),
        lambda warn: collect(check_events(decode_events(body), on_warning=warn)),
        lambda warn: collect(check_events(recorded_events(recording), on_warning=warn)),
    ]
    for door in doors:
        warnings = []
        assert exactly([*door(warnings.append), warnings]) == exactly(list(expected))


@both_wires
def test_truncation_is_raised_after_the_rest_and_stays(wire):
    reader = EventReader(wire.content_type)
    reader.push(wire.body([STARTED, chunk("text", "m", delta="a")]))
    assert next(reader) == STARTED
    events, error = collect(reader.finish())
    assert ([each["type"] for each in events], type(error)) == (
        ["TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT"],
        TruncatedRunError,
    )
    with pytest.raises(TruncatedRunError, match="after 2 events"):
        next(reader)


@both_wires
def test_breach_comes_after_the_events_of_the_same_frame_and_stays(wire):
    reader = EventReader(wire.content_type)
    frames = [wire.encode(each) for each in (STARTED, chunk("text", "m"), end("text", "m"), FAILED)]
    events, error = drain(reader, [b"".join(frames)])
    assert (events[-1], error.index) == (end("text", "m"), 2)
    assert reader.frame_offset == len(frames[0] + frames[1])
    for use in (lambda: next(reader), lambda: reader.push(frames[0]), reader.finish):
        with pytest.raises(ProtocolError) as again:
            use()
        assert again.value is error


@pytest.mark.parametrize("reenter", [next, EventReader.finish, lambda reader: reader.push(b"x")])
def test_middleware_that_reenters_its_reader(reenter):
    def middleware(each):
        with pytest.raises(RuntimeError, match="already running"):
            reenter(reader)
        return each

    reader = EventReader(middleware=[middleware])
    assert drain(reader, [sse(STARTED, FINISHED)]) == ([STARTED, FINISHED], None)


def test_middleware_that_reenters_its_pipeline():
    pipeline = Pipeline(middleware=[lambda each: pipeline.feed(each)])
    with pytest.raises(RuntimeError, match="already running"):
        pipeline.feed(STARTED)


@pytest.mark.parametrize("never_initialized", [EventReader, Pipeline])
def test_object_that_was_never_initialized(never_initialized):
    with pytest.raises((TypeError, AttributeError)):
        never_initialized.__new__(never_initialized).finish()


@both_wires
def test_middleware_that_spoils_the_event_it_was_given(wire):
    def spoil(each):
        if each.get("delta") == "b":
            each["delta"] = 7
        return each

    sent = [STARTED, start("text", "m"), *(delta("text", "m", text) for text in "a" * 30 + "b")]
    _, error = collect(read_events(wire.body(sent), wire.content_type, middleware=[spoil]))
    assert (error.index, error.path) == (32, "/delta")


def test_stop_iteration_in_a_middleware_is_no_clean_end():
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(read_events(sse(STARTED), middleware=[lambda each: next(iter(()))]))


@pytest.mark.parametrize("sent", [None, 7, "RUN_STARTED"])
def test_check_events_refuses_what_is_no_event(sent):
    events, error = collect(check_events([STARTED, sent]))
    assert (events, error.index, "expected an object" in str(error)) == ([STARTED], 1, True)


def checked_sync(body, decoding, checking):
    return collect(check_events(decode_events(body, PROTOBUF.content_type, **decoding), **checking))


def checked_async(body, decoding, checking):
    async def chunks():
        yield body

    async def main():
        sent, events = adecode_events(chunks(), PROTOBUF.content_type, **decoding), []
        try:
            async for each in acheck_events(sent, **checking):
                events.append(each)
        except (ProtocolError, TruncatedRunError) as error:
            return events, error
        return events, None

    return asyncio.run(main())


both_styles = pytest.mark.parametrize("checked", [checked_sync, checked_async])


@both_styles
def test_events_that_the_decoder_dropped_count_for_check_events_too(checked):
    body = PROTOBUF.body([STARTED, raw_event(1)]) + UNKNOWN_FRAME
    options = {"keep_raw": False}, {"on_warning": bool}
    assert checked(body + PROTOBUF.encode(STARTED), *options)[1].index == 3
    assert "after 3 events" in str(checked(body, *options)[1])


@both_styles
@pytest.mark.parametrize("given_to", ["decoder", "checks", "each", "both alike"])
def test_decoders_warning_reaches_each_handler_once(checked, given_to, caplog):
    first, second = [], []
    handlers = {
        "decoder": (first.append, None),
        "checks": (None, first.append),
        "each": (first.append, second.append),
        "both alike": (first.append, first.append),
    }
    decoding, checking = ({"on_warning": each} for each in handlers[given_to])
    assert checked(UNKNOWN_FRAME + PROTOBUF.encode(FAILED), decoding, checking) == ([FAILED], None)
    assert (len(first), len(second), caplog.messages) == (1, given_to == "each", [])


def test_decoder_and_pipeline_share_one_bound_on_logged_warnings(caplog):
    newer = PROTOBUF.body([STARTED | {"protocolVersion": "9.0"}, FINISHED])
    with caplog.at_level(logging.WARNING, "agui_codec"):
        list(read_events((UNKNOWN_FRAME + newer) * 30, PROTOBUF.content_type))
    assert len(caplog.messages) == 21


@both_wires
def test_reader_keeps_no_event_alive(wire):
    reader = EventReader(wire.content_type)
    reader.push(wire.body([STARTED, event("STATE_SNAPSHOT", snapshot=[1])]))
    _, last = reader
    alone = {}
    assert sys.getrefcount(last) == sys.getrefcount(alone)
