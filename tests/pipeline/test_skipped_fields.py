"""The native decoder skips the fields that the stages would only strip. Nobody can tell."""

import random
from contextlib import closing

import pytest

import agui_codec
from agui_codec import Relay, SecretRedactor, decode_events, read_events
from agui_codec.client import Session
from agui_codec.schema.protocol import EVENT
from tests.support import (
    CORPUS_EVENTS,
    PROTOBUF,
    SSE,
    collect,
    exactly,
    needs_both_engines,
    run_python,
    sse,
)
from tests.support.continuations import ADDED_FIELDS, OPENINGS
from tests.support.python_engine import python_engine
from tests.support.runs import FAILED, FINISHED, STARTED, delta, end, event, read, start

IDS = {"threadId": "t", "runId": "r"}
TEXT = [start("text", "m"), *[delta("text", "m")] * 30, end("text", "m")]
RUN = [STARTED, *TEXT, FINISHED]
WITH_IDS = [STARTED, *(each | IDS for each in TEXT), FINISHED]


def outcome(engine, body, **options):
    warnings = []
    events = engine.read_events(body, on_warning=warnings.append, **options)
    return exactly([*collect(events), warnings])


def test_handler_is_warned_of_every_field():
    found = read(sse(*WITH_IDS))
    assert (found.events, found.error) == (RUN, None)
    assert found.warned == [("unknown-field", "/threadId"), ("unknown-field", "/runId")] * len(TEXT)
    assert str(found.warnings[-3]).startswith("event 31 (TEXT_MESSAGE_CONTENT) at /runId: ")


def test_log_takes_the_first_warnings(caplog):
    body = sse(STARTED, *(each | {f"k{n}": 1} for n, each in enumerate(TEXT)), FINISHED)
    assert list(read_events(body)) == RUN
    first = [str(each) for each in read(body).warnings[:20]]
    assert caplog.messages == [*first, "further warnings about this stream are not shown"]


def test_log_names_a_field_once_and_so_has_room_for_other_warnings(caplog):
    text = [each | IDS | {"rawEvent": None} for each in TEXT]
    text[-2] |= {"mood": "keen"}
    unknown = event("ACME_PING")
    assert list(read_events(sse(STARTED, *text, unknown, unknown, FINISHED))) == RUN
    assert [each.partition(":")[0] for each in caplog.messages] == [
        *(f"event 1 (TEXT_MESSAGE_START) at /{key}" for key in ["rawEvent", *IDS]),
        "event 31 (TEXT_MESSAGE_CONTENT) at /mood",
        "event 33 (ACME_PING)",
        "event 34 (ACME_PING)",
    ]


def test_null_is_reported_once_for_each_type_in_each_run():
    found = read(sse(*(each | {"rawEvent": None} for each in RUN * 2)))
    assert (found.events, found.warned) == (RUN * 2, [("null-field", "/rawEvent")] * 10)


def test_middleware_sees_every_field():
    seen = []
    assert list(read_events(sse(*WITH_IDS), middleware=[lambda e: seen.append(e) or e])) == RUN
    assert seen == WITH_IDS


def test_relay_keeps_the_fields():
    relay = Relay()
    assert relay.feed(sse(*WITH_IDS)) + relay.finish() == sse(*WITH_IDS)


@pytest.mark.parametrize("to", [SSE, PROTOBUF], ids=lambda wire: wire.name)
def test_redactor_sees_every_field(to):
    relay = Relay(to=to.content_type, middleware=[SecretRedactor(["hunter22"])])
    output = relay.feed(sse(*(each | {"key": "hunter22"} for each in RUN))) + relay.finish()
    assert (relay.status, b"hunter22" in output) == ("success", False)


@needs_both_engines
@pytest.mark.parametrize("value", [None, "x"])
def test_engines_agree_on_any_events_field_in_any_other_event(value):
    names = sorted({name for record in EVENT.members.values() for name in record.fields} - {"type"})
    for sent in {case["event"]["type"]: case["event"] for case in CORPUS_EVENTS}.values():
        for name in names:
            body = sse(FAILED if sent["type"] == "RUN_STARTED" else STARTED, sent | {name: value})
            assert outcome(agui_codec, body) == outcome(python_engine, body)


@needs_both_engines
@pytest.mark.parametrize("options", [{}, {"keep_raw": False}, {"types": ["RUN_ERROR"]}], ids=str)
@pytest.mark.parametrize(
    "members",
    [
        *(b'"a":1,"a":2', b'"a":1,"delta":"y"', b'"a":1,"\\u0062":2', b'"a":1 ,"b":2', b'"a":'),
        *(b'"a":"\xff"', b'"\xff":1', b'"a":"\\x"', b'"a":[1,]', b'"a":nul', b'"a":NaN', b'"a":01'),
        *(b'"a":"\\ud83d"', b'"a":1e999', b'"a":' + b"9" * 5000, b'"a":1,"timestamp":"x"'),
        *(b'"rawEvent":null,"rawEvent":1', b'"rawEvent":1,"rawEvent":null', b'"rawEvent":nul'),
        *(b'"a":' + b"[" * levels + b"]" * levels for levels in (127, 128)),
        *(b",".join(b'"k%d":1' % each for each in range(count)) for count in (21, 29, 30)),
    ],
    ids=lambda members: repr(members[:30]),
)
def test_engines_agree_on_odd_fields(members, options):
    odd = b'{"type":"TEXT_MESSAGE_CONTENT","messageId":"m","delta":"x",%b}' % members
    body = sse(STARTED, *TEXT[:3], odd, odd, odd, FAILED)
    assert outcome(agui_codec, body, **options) == outcome(python_engine, body, **options)


@needs_both_engines
@pytest.mark.parametrize("opening", OPENINGS.values(), ids=OPENINGS)
def test_engines_agree_on_what_is_logged(opening, caplog):
    def logged(engine, body):
        caplog.clear()
        relay = engine.Relay(to=PROTOBUF.content_type)
        relayed = relay.feed(body), relay.error
        return exactly([*collect(engine.read_events(body)), *relayed, caplog.messages])

    for added in ADDED_FIELDS:
        tail = [opening[-1] | added] * 24
        body = sse(STARTED, *opening, *tail, opening[-1] | {"rawEvent": 1}, *tail, FAILED)
        assert logged(agui_codec, body) == logged(python_engine, body)


def test_raw_event_is_kept_however_often_the_layouts_are_emptied():
    draw = random.Random(1)
    custom = event("CUSTOM", name="n", value=1)
    for _ in range(12):
        keys = [{f"k{draw.random()}": 1} for _ in range(draw.randrange(300, 600))]
        raws = [{"rawEvent": draw.choice([None, 1])} for _ in keys]
        sent = [
            custom | (raw | key if draw.random() < 0.5 else key | raw)
            for raw, key in zip(raws, keys, strict=True)
        ]
        expected = [custom | raw if raw["rawEvent"] else custom for raw in raws]
        assert read(sse(STARTED, *sent, FINISHED)).inner == expected
        assert list(decode_events(PROTOBUF.body(expected), PROTOBUF.content_type)) == expected


def raw_events_lost_while_searches_stray():
    draw = random.Random(1)
    custom = event("CUSTOM", name="n", value=1)
    # The middle ending makes the reader guess wrongly, and so search for `rawEvent`.
    endings = [{"rawEvent": None}, {"timestamp": 1}, {"rawEvent": 1}]
    probes = [custom | {f"k{n}": 1} | each for each in endings for n in range(300)]
    body = sse(STARTED, *probes, FINISHED)
    values = [{f"{draw.random():.8f}": 1 for _ in range(30)} for _ in range(1000)]
    floods = [sse(custom | {"value": value}) for value in values]
    lost = 0
    for _ in range(150):
        list(decode_events(b"".join(draw.sample(floods, 150))))
        lost += 300 - sum("rawEvent" in each for each in read_events(body, on_warning=bool))
    return lost


@needs_both_engines
def test_raw_event_is_kept_when_a_search_strays_onto_the_layout_for_a_null():
    """Both pools of layouts share their buckets, so emptying one sends searches astray.

    Very few of them meet the layout that skips a null in the same place. With this seed and the
    empty table of a new process, two do. Another hash or pool size may need another seed.
    """
    code = f"import {__name__} as tests; print(tests.raw_events_lost_while_searches_stray())"
    assert run_python(code).stdout == "0\n"


def test_session_is_warned_of_every_field():
    class Transport:
        def run(self, run_input):
            return closing(decode_events(sse(*WITH_IDS)))

    warnings = []
    assert list(Session(Transport(), "t", on_warning=warnings.append).send("Hi")) == RUN
    assert sum(each.kind == "unknown-field" for each in warnings) == 2 * len(TEXT)


def test_warning_that_the_log_would_ignore_is_not_worded(caplog):
    worded = []

    class Watcher(SecretRedactor):
        def _hide_in_message(self, message):
            worded.append(message)
            return message

    assert list(read_events(sse(*WITH_IDS), middleware=[Watcher(["hunter22"])])) == RUN
    assert [each for each in worded if each.startswith("event")] == caplog.messages
    assert len(caplog.messages) == len(IDS)
