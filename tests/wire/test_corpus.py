from hypothesis import given
from hypothesis import strategies as st

from agui_codec import decode_events, decode_message, encode_message, encode_protobuf, encode_sse
from agui_codec.schema.kinds import ListOf, Record, TextOr, Union
from agui_codec.schema.protocol import EVENT, RECORDS
from agui_codec.wire import general_encoders as general
from agui_codec.wire.protobuf import message_reader as general_protobuf
from tests.support import (
    CORPUS_EVENTS,
    PROTOBUF,
    both_wires,
    conformance_cases,
    every_clean_recording,
    every_corpus_event,
    exactly,
    framed,
    needs_both_engines,
    pieces,
    portable_events,
    read_json_lines,
    split_at,
    strategies,
)


def check_protobuf(case):
    message = bytes.fromhex(case["protobuf"])
    assert encode_message(case["event"]) == message
    assert encode_protobuf(case["event"]) == framed(message)
    assert decode_message(message) == case.get("decoded", case["event"])


@every_corpus_event
def test_pinned_bytes(case):
    check_protobuf(case)
    assert encode_sse(case["event"]) == case["sse"].encode()
    assert exactly(list(decode_events(case["sse"].encode()))) == exactly([case["event"]])


@conformance_cases(lambda folder: read_json_lines(folder / "valid-events.jsonl"))
def test_public_valid_event(case):
    check_protobuf(case)
    assert list(decode_events(encode_sse(case["event"]))) == [case["event"]]


def fields_used(value, kind):
    kind = kind.parts if isinstance(kind, TextOr) and isinstance(value, list) else kind
    if isinstance(kind, ListOf):
        for item in value:
            yield from fields_used(item, kind.item)
    elif isinstance(kind, Union):
        yield from fields_used(value, kind.members[value[kind.tag]])
    elif isinstance(kind, Record):
        for name, member in value.items():
            yield kind.name, name
            yield from fields_used(member, kind.fields[name].kind)


def test_corpus_covers_every_field():
    used = {field for case in CORPUS_EVENTS for field in fields_used(case["event"], EVENT)}
    assert used == {(record.name, name) for record in RECORDS for name in record.fields}


@needs_both_engines
@both_wires
def test_corpus_never_leaves_the_native_path(wire, monkeypatch):
    monkeypatch.delattr(general, "plain_event")
    monkeypatch.delattr(general_protobuf, "envelope_slots")
    body = wire.body(case["event"] for case in CORPUS_EVENTS)
    assert len(list(decode_events(body, wire.content_type))) == len(CORPUS_EVENTS)


@both_wires
@every_clean_recording
def test_recording_survives_the_wire(wire, recording):
    events = portable_events(recording)
    assert list(decode_events(pieces(wire.body(events), 333), wire.content_type)) == events


@both_wires
@given(st.lists(strategies.events, max_size=3), strategies.cuts)
def test_any_event_survives_the_wire(wire, events, cuts):
    chunks = split_at(wire.body(events * 2), cuts)
    assert list(decode_events(chunks, wire.content_type)) == events * 2


def test_content_type_picks_protobuf_in_any_spelling():
    event = CORPUS_EVENTS[0]["event"]
    content_type = f"{PROTOBUF.content_type.upper()}; charset=utf-8"
    assert list(decode_events(encode_protobuf(event), content_type)) == [event]
