"""The native check that an event is clean never disagrees with the stages."""

import copy
import random
from collections import OrderedDict
from functools import reduce
from operator import getitem

import pytest

import agui_codec
from agui_codec import CodecError, read_events
from agui_codec.pipeline import pipeline
from agui_codec.schema.clean import is_clean
from agui_codec.schema.kinds import ListOf, Record, TextOr, Union
from agui_codec.schema.protocol import EVENT, RECORDS
from agui_codec.wire import decoders, json_payload
from tests.support import (
    CORPUS_EVENTS,
    SSE,
    both_wires,
    collect,
    every_clean_recording,
    exactly,
    needs_both_engines,
    portable_events,
    sse,
)
from tests.support.python_engine import python_engine
from tests.support.runs import STARTED, as_protobuf

pytestmark = needs_both_engines

MISSING = object()
VALUES = [
    *(MISSING, None, "", "unknown", "/a~0", "/a~", "/~2", "é\ud83d", "user", "tool", "add", "text"),
    *(0, -1, 1.0, 1.5, 2**53 - 1, 2**53, -(2**53), 2**64, 1e300, True, False),
    *([], [None], [""], [{}], {}, {"type": "unknown"}, {"k": None}),
]


def objects_within(value, kind, path=()):
    kind = kind.parts if isinstance(kind, TextOr) and isinstance(value, list) else kind
    if isinstance(kind, ListOf):
        for index, item in enumerate(value):
            yield from objects_within(item, kind.item, (*path, index))
    elif isinstance(kind, Union):
        yield from objects_within(value, kind.members[value[kind.tag]], path)
    elif isinstance(kind, Record):
        yield kind, path
        for name, member in value.items():
            yield from objects_within(member, kind.fields[name].kind, (*path, name))


def examples_of(record):
    found = [
        (case["event"], path)
        for case in CORPUS_EVENTS
        for kind, path in objects_within(case["event"], EVENT)
        if kind is record
    ]
    return sorted(found, key=lambda example: len(repr(example)))


def at(event, path):
    return reduce(getitem, path, event)


def changed(event, path, key, value):
    event = copy.deepcopy(event)
    holder = at(event, path)
    holder.pop(key, None) if value is MISSING else holder.update({key: value})
    return event


def variants_of(record):
    """Each field, and one that is unknown, with each of the values. The original comes first."""
    examples = examples_of(record)
    draw = random.Random(record.name)
    for key in [*record.fields, "unknownField"]:
        event, path = draw.choice(
            [each for each in examples if key in at(*each)][:3] or examples[:1]
        )
        yield event, [changed(event, path, key, value) for value in VALUES]


def fed(engine, event):
    warnings = []
    events = engine.check_events([STARTED, event], on_warning=warnings.append)
    return exactly([*collect(events), warnings])


every_record = pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.name)


@every_record
def test_engines_agree_on_every_value_of_every_field(record):
    for _, variants in variants_of(record):
        for event in variants:
            expected = fed(python_engine, event)
            assert fed(agui_codec, event) == expected
            assert fed(agui_codec, OrderedDict(event)) == fed(python_engine, OrderedDict(event))


def read(engine, body, wire):
    warnings = []
    events = engine.read_events(body, wire.content_type, on_warning=warnings.append)
    return exactly([*collect(events), warnings])


@both_wires
@every_record
def test_engines_agree_on_a_changed_value_after_like_events(wire, record):
    for original, variants in variants_of(record):
        primer = (sse(original) if wire is SSE else wire.encode(original)) * 3
        for event in variants:
            if last := sse(event) if wire is SSE else as_protobuf([event]):
                body = wire.encode(STARTED) + last
                # The reader then knows the original's layouts, and expects them.
                assert len(list(agui_codec.decode_events(primer, wire.content_type))) == 3
                assert read(agui_codec, body, wire) == read(python_engine, body, wire)


@every_record
def test_clean_means_that_validation_passes(record):
    """And the reverse, so that no valid event is left to the slow stages."""
    validate = python_engine.pipeline.enforcement.check_for(python_engine.schema.protocol.EVENT)
    for _, variants in variants_of(record):
        for event in variants:
            try:
                is_valid = validate(event) is None
            except python_engine.pipeline.enforcement.Violation:
                is_valid = False
            assert is_clean(event, EVENT) == is_valid, event


@both_wires
@every_clean_recording
@pytest.mark.parametrize("middleware", [[], [dict]], ids=["plain", "middleware"])
def test_clean_recording_never_leaves_the_native_path(wire, recording, middleware, monkeypatch):
    body = recording.read_bytes() if wire is SSE else wire.body(portable_events(recording))
    expected = list(python_engine.read_events(body, wire.content_type))
    monkeypatch.setattr(pipeline, "enforce", None)
    monkeypatch.setattr(json_payload, "read_payload", None)
    monkeypatch.setattr(decoders, "read_frame", None)
    events = read_events(body, wire.content_type, middleware=middleware)
    assert exactly(list(events)) == exactly(expected)


def test_event_with_a_warning_does_not_slow_those_after_it(monkeypatch):
    enforced, enforce = [], pipeline.enforce
    monkeypatch.setattr(pipeline, "enforce", lambda *given: enforced.append(1) or enforce(*given))
    step = {"type": "CUSTOM", "name": "n", "value": 1}
    sent = [STARTED, {"type": "NEW"}, step | {"extra": 1}, step | {"rawEvent": None}, *[step] * 30]
    with pytest.raises(CodecError, match="after 34 events"):
        list(read_events(sse(*sent), on_warning=bool))
    assert enforced == [1]
