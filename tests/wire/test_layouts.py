"""The native reader expects the keys that it has seen before, whichever stream they were in."""

import copy
import gc
import json
import pickle
import random
import tracemalloc
import weakref
from itertools import islice, permutations

import pytest

from agui_codec import EventDecoder, InvalidEventError, decode_events
from tests.support import (
    CORPUS_EVENTS,
    MIB,
    PROTOBUF,
    SSE,
    both_wires,
    drain,
    exactly,
    measures_memory,
    needs_both_engines,
    pieces,
    sse,
)
from tests.support.python_engine import python_engine
from tests.support.runs import delta, event, start

# A layout has a template from its third use on.
USES = 4


def custom(value):
    return event("CUSTOM", name="n", value=value)


def decoded(wire, events):
    return list(decode_events(wire.body(events), wire.content_type))


def containers_in(value):
    if isinstance(value, dict | list):
        yield value
        for member in value.values() if isinstance(value, dict) else value:
            yield from containers_in(member)


@both_wires
@pytest.mark.parametrize("count", [0, 1, 5, 6, 10, 11, 21, 22, 31, 32, 33, 70])
def test_dicts_of_any_size_behave_like_any_other(wire, count):
    members = {f"key {number}": [number] for number in range(count)}
    for each in decoded(wire, [custom(members)] * USES):
        value = each["value"]
        assert list(value.items()) == list(members.items())
        assert pickle.loads(pickle.dumps(value)) == copy.deepcopy(value) == members
        value.update(dict.fromkeys(range(99)))
        for key in members:
            assert value.pop(key) == members[key]
        assert list(value) == list(range(99))


@pytest.mark.parametrize("space", [" ", "  ", "\t", "\n  "], ids=repr)
@pytest.mark.parametrize("after", ["{", ",", ":", '"}'])
def test_spacing_changes_no_event_and_hides_no_line_end(space, after):
    sent = delta("text", "m") | {"metadata": {"a": "b", "c": "d"}}
    spaced = after + space if len(after) == 1 else f'"{space}}}'
    payload = json.dumps(sent, separators=(",", ":")).replace(after, spaced)
    as_data = "data: {}\n\n".format
    body = as_data(payload.replace("\n", "\ndata: ")) * USES + as_data(payload) * USES
    found = list(decode_events(body.encode()))
    assert found[:USES] == [sent] * USES
    # Without its own `data:`, the rest of a payload is on a line that SSE ignores.
    assert [isinstance(each, InvalidEventError) for each in found[USES:]] == ["\n" in space] * USES


@both_wires
def test_cycle_through_a_decoded_dict_is_collected(wire):
    class Witness:
        pass

    for each in decoded(wire, [custom({"held": []})] * USES):
        witness = Witness()
        each["value"]["held"] += [each, witness]
        gone = weakref.ref(witness)
    del each, witness
    gc.collect()
    assert gone() is None


@both_wires
def test_events_share_no_container(wire):
    events = decoded(wire, [case["event"] for case in CORPUS_EVENTS[::3]] * USES)
    containers = [id(each) for each in containers_in(events)]
    assert len(set(containers)) == len(containers)


@both_wires
def test_streams_share_no_value(wire):
    sent = [delta("text", "one id", "some text", metadata={"key": "a value"})] * 200
    decoders = [EventDecoder(wire.content_type) for _ in range(2)]
    for decoder in decoders:
        decoder.push(wire.body(sent))
    kept = [[*islice(decoder, 100)] for decoder in decoders]
    found = [
        {id(value) for each in events for value in (each["messageId"], each["metadata"]["key"])}
        for events in kept
    ]
    assert kept == [sent[:100]] * 2
    assert not found[0] & found[1]


@both_wires
@pytest.mark.parametrize(
    "key", ["", "é", "😀", 'a"b', "a\\b", "a\nb", "k" * 43, "k" * 44, "k" * 45]
)
def test_unusual_keys(wire, key):
    sent = [custom({key: 1, "after": {key: [{key: None}]}})] * USES
    assert exactly(decoded(wire, sent)) == exactly(sent)


@pytest.mark.parametrize("key", ['a":1,"b', "a\nb", "a\\"])
def test_key_from_protobuf_is_never_taken_for_json(key):
    decoded(PROTOBUF, [custom({key: 1})] * USES)
    payload = f'{{"type":"CUSTOM","name":"n","value":{{"{key}":1}}}}'.replace("\n", "\x01")
    expected = list(python_engine.decode_events(sse(payload)))
    assert exactly(list(decode_events(sse(payload)))) == exactly(expected)


@pytest.mark.parametrize(
    "value",
    [
        '{"a":1,"b":2,"a":3}',
        '{"a":1, "a":2}',
        '{"a":1,"\\u0061":2}',
        '{"a":1 ,"b" :2 }',
        '{ "a":  1,  "b":\t2}',
        '{"a":1,"b":2,}',
        '{"a":1,"b":}',
        '{"a":1,"b"}',
        '{"a":1{"b":2}',
        '{,"b":2}',
    ],
)
def test_object_that_starts_like_a_known_one(value):
    decoded(SSE, [custom({"a": 1, "b": 2})] * USES)
    payload = f'{{"type":"CUSTOM","name":"n","value":{value}}}'
    for each in decode_events(sse(*[payload] * USES)):
        try:
            assert exactly(each) == exactly(json.loads(payload))
        except ValueError:
            assert isinstance(each, InvalidEventError)


def test_every_order_of_an_events_keys():
    whole = start("call", "c", "s", parentMessageId="p", timestamp=1, metadata={"k": 1})
    sent = [dict(order) for order in permutations(whole.items())]
    assert exactly(list(decode_events(sse(*sent)))) == exactly(sent)


@needs_both_engines
@both_wires
@measures_memory
def test_peer_with_endless_new_keys_holds_no_more_memory_and_harms_no_other_stream(wire):
    draw = random.Random(1)
    usual = [delta("text", "m", metadata={"model": {"name": "x", "tags": [1]}})] * USES
    other = EventDecoder(wire.content_type)

    def flood(rounds):
        for _ in range(rounds):
            keys = [f"{draw.random():.30f}" for _ in range(20)]
            sent = [custom(dict.fromkeys(keys[:size], 1)) for size in (20, 20, 9, 9)]
            assert drain(EventDecoder(wire.content_type), pieces(wire.body(sent), 999))[0] == sent
            other.push(wire.body(usual))
            assert list(other) == usual
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        assert flood(1500) < MIB
    finally:
        tracemalloc.stop()
    # Only keys that have a layout are shared between events.
    flood(1)
    other.push(wire.body(usual))
    *_, first, second = [next(iter(each["metadata"])) for each in other]
    assert first is second
