"""What an EventStream sends."""

import logging
from datetime import date

import pytest

from agui_codec import (
    ConfigError,
    HttpStatusError,
    TransportError,
    TruncatedRunError,
    decode_events,
    read_events,
)
from agui_codec.server import EventStream
from tests.server.doors import every_door, every_source, sent, sync_source
from tests.support import MIB, PROTOBUF, SSE, both_wires, every_recording, run_python
from tests.support.runs import FAILED, FINISHED, STARTED, chunk, delta, end, event, start

RUN = [STARTED, FINISHED]
HIDDEN = {"type": "RUN_ERROR", "message": "The agent failed."}


def custom(value):
    return event("CUSTOM", name="acme.x", value=value)


@both_wires
@every_door
@pytest.mark.parametrize("source", [*every_source.args[1], list, tuple])
def test_each_item_is_one_write(wire, door, source):
    message = [start("text", "m"), delta("text", "m"), end("text", "m")]
    stream = EventStream(source([STARTED, [], message, (FINISHED,)]), wire.content_type)
    assert door(stream) == [wire.encode(STARTED), wire.body(message), wire.encode(FINISHED)]
    with pytest.raises(RuntimeError, match="already been sent"):
        door(stream)


def test_headers():
    own = {"Vary": "Origin", "Cache-Control": "no-store", "Content-Type": "text/html"}
    assert EventStream([], PROTOBUF.content_type, headers=own).headers == {
        "content-type": PROTOBUF.content_type,
        "vary": "Origin, Accept",
        "cache-control": "no-store",
        "x-accel-buffering": "no",
        "content-encoding": "identity",
    }


@pytest.mark.parametrize(
    ("accept", "options", "wire"),
    [
        (None, {}, SSE),
        ("*/*", {}, SSE),
        ("application/*", {}, SSE),
        ("application/json, text/plain, */*", {}, SSE),
        (f"{SSE.content_type}, {PROTOBUF.content_type}", {}, PROTOBUF),
        (f"{PROTOBUF.content_type};q=0, */*", {}, SSE),
        ("*/*", {"wildcards": True}, PROTOBUF),
        (PROTOBUF.content_type, {"protobuf": False}, SSE),
    ],
)
def test_protobuf_is_sent_only_to_a_client_that_names_it(accept, options, wire):
    stream = EventStream(RUN, accept, **options)
    assert (stream.content_type, b"".join(stream)) == (wire.content_type, wire.body(RUN))


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), "15"])
def test_unusable_keep_alive(seconds):
    with pytest.raises(ConfigError, match="keep_alive"):
        EventStream([], keep_alive=seconds)


@both_wires
@pytest.mark.parametrize(
    ("good", "bad", "logged"),
    [
        ([], delta("text", "m"), "event 0 (TEXT_MESSAGE_CONTENT): expected RUN_STARTED"),
        ([STARTED, start("text", "m")], FINISHED, "event 2 (RUN_FINISHED): expected nothing"),
        ([STARTED, start("text", "m")], delta("text", "m", {"a": 1}), "at /delta"),
        ([STARTED], custom(1) | {"timestamp": 1.5}, "event 1 (CUSTOM) at /timestamp"),
        ([STARTED], custom(object()), "event 1: cannot encode /value"),
        ([STARTED], event("STEP_STARTED", step_name="s"), "camelCase"),
        ([STARTED], "data: {}\n\n", "got str"),
        (RUN, custom(1), "since the run has finished"),
    ],
)
def test_an_invalid_event_is_logged_and_not_sent(wire, caplog, good, bad, logged):
    assert sent(wire, [[*good, bad, FINISHED], FINISHED]) == [*good, HIDDEN]
    (record,) = caplog.records
    assert (record.levelno, logged in record.message) == (logging.ERROR, True)


@both_wires
def test_a_breach_behind_the_end_of_a_chunked_message(wire):
    events = sent(wire, [STARTED, chunk("text", "m"), end("text", "m"), FINISHED])
    assert events[-1] == HIDDEN
    assert "TEXT_MESSAGE_END" not in [each["type"] for each in events]


@both_wires
@every_door
@every_source
@pytest.mark.parametrize("items", [[], [STARTED], [*RUN, STARTED]])
def test_a_source_that_ends_early_fails(wire, door, source, items, caplog):
    assert sent(wire, items, door, source) == [*items, HIDDEN | {"code": "truncated"}]
    assert "before RUN_FINISHED" in caplog.text


@both_wires
def test_unchecked_sends_anything(wire, caplog):
    events = [delta("text", "m"), chunk("text"), FINISHED, STARTED]
    assert (sent(wire, events, check=False), caplog.records) == (events, [])


@both_wires
def test_python_values_are_checked_as_they_will_be_read(wire, caplog):
    core = pytest.importorskip("ag_ui.core")
    user = core.UserMessage(id="u", role="user", content="hi")
    events = sent(
        wire,
        [
            core.RunStartedEvent(thread_id="t", run_id="r"),
            {"type": core.EventType.STEP_STARTED, "stepName": date(2026, 3, 1), "timestamp": None},
            event("MESSAGES_SNAPSHOT", messages=(user,)),
            core.MessagesSnapshotEvent(messages=[user]),
            FAILED | {"code": None},
        ],
    )
    assert (events[1]["stepName"], events[2], events[4]) == ("2026-03-01", events[3], FAILED)
    assert caplog.records == []


def test_sse_sends_oddities_as_given_and_logs_the_first_of_each(caplog):
    odd = [
        chunk("text", "m", delta="\ud83c", raw_event=1),
        chunk("text", delta="\udf32"),
        event("TEXT_MESAGE_CONTENT"),
        custom("x" * (8 * MIB)),
    ]
    events = [STARTED, *odd, *odd, FINISHED]
    assert b"".join(EventStream(events)) == SSE.body(events)
    key, misspelt, large = caplog.messages
    assert "event 1 (TEXT_MESSAGE_CHUNK) at /raw_event" in key
    assert "did you mean rawEvent?" in key
    assert "did you mean TEXT_MESSAGE_CONTENT?" in misspelt
    assert "event 4" in large
    assert "8 MiB" in large


def test_oddities_cannot_flood_the_log_or_hide_another_kind(caplog):
    sent(SSE, [STARTED, *(custom(1) | {f"k{n}": 1} for n in range(99)), event("NEW"), FINISHED])
    assert (len(caplog.messages), "NEW" in caplog.messages[-1]) == (11, True)


def test_protobuf_repairs_as_a_consumer_would(caplog):
    events = [
        STARTED | {"mood": "keen"},
        event("NEW"),
        event("THINKING_START"),
        event("THINKING_END"),
        chunk("text", "m", delta="a\ud83c"),
        chunk("text", delta="\udf32"),
        custom({"\ud83c": [2**60 + 1, 10**400, 2**53]}),
        FINISHED,
    ]
    received = sent(PROTOBUF, events)
    assert [received[0], received[-1]] == RUN
    assert [each["type"] for each in received[1:3]] == ["REASONING_START", "REASONING_END"]
    assert [each["delta"] for each in received if "delta" in each] == ["a", "🌲"]
    assert received[-2]["value"] == {"\ufffd": [2.0**60, None, 2**53]}
    for logged in ("/mood", "NEW", "THINKING_START", "nearest value"):
        assert logged in caplog.text


@every_recording
def test_real_agents_work_on_either_wire(recording):
    events = list(decode_events(recording.read_bytes()))
    assert sent(SSE, events) == events
    expected = list(read_events(recording.read_bytes(), on_warning=bool))
    stream = EventStream(events, PROTOBUF.content_type)
    received = list(read_events(stream, PROTOBUF.content_type, on_warning=pytest.fail))
    assert [each["type"] for each in received] == [each["type"] for each in expected]
    assert received[-1].get("message") == expected[-1].get("message")


def broken(error):
    raise RuntimeError("the handler failed too")


@both_wires
@every_door
@every_source
def test_an_exception_is_logged_and_becomes_run_error(wire, door, source, caplog):
    error = OSError("password=hunter2")
    stream = EventStream(source([STARTED, error]), wire.content_type)
    assert stream.error is None
    assert list(decode_events(door(stream), wire.content_type)) == [STARTED, HIDDEN]
    assert [record.exc_info[1] for record in caplog.records] == [error] == [stream.error]


@both_wires
@pytest.mark.parametrize(
    ("error", "describe", "fields"),
    [
        (HttpStatusError("secret", status=429), None, {"code": "upstream_429"}),
        (TransportError("secret"), None, {"code": "upstream_unreachable"}),
        (TruncatedRunError("cut"), str, {"message": "cut", "code": "truncated"}),
        (OSError(), lambda _: ("no flour", "pantry"), {"message": "no flour", "code": "pantry"}),
        (OSError(), broken, {}),
        (OSError(), lambda _: None, {}),
        (OSError(), lambda _: ("no flour", 7), {}),
        (SystemExit(), None, {}),
    ],
)
def test_message_and_code(wire, error, describe, fields):
    assert sent(wire, [error], describe_error=describe, own_thread=True) == [HIDDEN | fields]


def test_an_exit_on_the_callers_thread_is_the_callers():
    with pytest.raises(SystemExit):
        sent(SSE, [SystemExit()])


@both_wires
@pytest.mark.parametrize("check", [True, False])
def test_run_error_is_never_repeated(wire, check):
    assert sent(wire, [FAILED, OSError()], check=check) == [FAILED]
    assert sent(wire, [FAILED, STARTED, OSError()], check=check) == [FAILED, STARTED, HIDDEN]
    assert sent(wire, [*RUN, OSError()], check=check) == [*RUN, HIDDEN]


def test_an_event_that_is_changed_after_its_yield_was_already_written():
    def produce():
        yield STARTED
        reused = custom(0)
        for reused["value"] in range(3):
            yield reused
        yield FINISHED

    assert [each.get("value") for each in sent(SSE, produce())[1:-1]] == [0, 1, 2]


@every_door
def test_a_thread_that_cannot_start_fails_the_run(door, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr("threading.Thread.start", refuse)
    assert sent(SSE, RUN, door, sync_source, own_thread=True) == [HIDDEN]


def test_no_framework_is_imported():
    result = run_python("import sys, agui_codec.server; print(*sys.modules)")
    frameworks = {"starlette", "anyio", "trio", "pydantic", "httpx2", "agui_codec.server"}
    assert frameworks & set(result.stdout.split()) == {"agui_codec.server"}


@both_wires
def test_a_choice_that_the_reference_client_rejects_is_stripped(wire, caplog):
    resume = [{"interruptId": "i", "status": "later"}, {"interruptId": "j", "status": "resolved"}]
    events = [
        STARTED | {"input": {"threadId": "t", "runId": "r", "messages": [], "resume": resume}},
        start("text", "m") | {"role": "model"},
        end("text", "m"),
        event("REASONING_ENCRYPTED_VALUE", subtype="step", entityId="m", encryptedValue="e"),
        *[chunk("text", f"n{number}", role="model", delta="x") for number in range(30)],
        FINISHED,
    ]
    received = sent(wire, events)
    assert received[0]["input"]["resume"] == resume[1:]
    assert received[1] == {"type": "TEXT_MESSAGE_START", "messageId": "m"}
    assert "model" not in [each.get("role") for each in received]
    assert "REASONING_ENCRYPTED_VALUE" not in [each["type"] for each in received]
    assert (sum("delta" in each for each in received), received[-1]) == (30, FINISHED)
    assert "the role 'model' is unknown" in caplog.text
    assert "sent as given" not in caplog.text
