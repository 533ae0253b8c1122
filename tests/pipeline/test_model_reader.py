"""`read_models` against pydantic. It runs with any ag-ui-protocol; `make interop` adds 0.1.x."""

import asyncio
import copy
import inspect
import io
import pickle

import pytest
from ag_ui import core
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from agui_codec import ConfigError, ProtocolError, TruncatedRunError, aread_events, read_events
from agui_codec.schema.protocol import EVENT
from agui_codec.sdk import aread_models, read_models
from tests.support import (
    PROTOBUF,
    SSE,
    both_wires,
    collect,
    every_clean_recording,
    every_recording,
    pieces,
    portable_events,
    split_at,
    strategies,
)
from tests.support.models import anatomy, read_both_ways
from tests.support.runs import FINISHED, STARTED, chunk, delta, end, event, snapshot, start, user

IS_1_0 = hasattr(core, "PROTOCOL_VERSION")
DELTAS = [
    *(delta("text", "m", text) for text in ("a", "b", "é")),
    *(delta("text", "m", timestamp=n, metadata={"n": [n]}, rawEvent={"n": n}) for n in range(3)),
]
RUN = [STARTED, start("text", "m"), *DELTAS, end("text", "m"), FINISHED]


def check_alike_in_use(ours, theirs):
    assert ours == theirs
    assert [each.model_dump_json() for each in ours] == [each.model_dump_json() for each in theirs]
    copies = [*map(copy.copy, ours)], copy.deepcopy(ours), pickle.loads(pickle.dumps(ours))
    expected = anatomy(theirs)
    assert all(anatomy(each) == expected for each in copies)


@every_recording
def test_recording(recording):
    ours, theirs = read_both_ways(pieces(recording.read_bytes(), 4096), SSE.content_type)
    check_alike_in_use(ours, theirs)
    if IS_1_0:
        assert ours[-1].type in ("RUN_FINISHED", "RUN_ERROR")


@every_clean_recording
def test_recording_as_protobuf(recording):
    ours, _ = read_both_ways(PROTOBUF.body(portable_events(recording)), PROTOBUF.content_type)
    assert ours or not IS_1_0


_deltas = strategies.values_of(EVENT.members["TEXT_MESSAGE_CONTENT"]).map(
    lambda each: {key: each[key] for key in each if key != "subagentRunId"} | {"messageId": "m"}
)


@both_wires
@given(st.lists(_deltas, max_size=3), strategies.events, strategies.cuts, st.booleans())
def test_any_run(wire, deltas, last, cuts, keep_raw):
    body = wire.body([*RUN[:3], *deltas, end("text", "m"), last, FINISHED])
    check_alike_in_use(*read_both_ways(split_at(body, cuts), wire.content_type, keep_raw=keep_raw))


@both_wires
def test_chunks_are_expanded(wire):
    chunks = [chunk("text", "m", delta=text) for text in "abc"]
    ours, _ = read_both_ways(wire.body([STARTED, *chunks, FINISHED]), wire.content_type)
    assert [each.delta for each in ours if type(each) is core.TextMessageContentEvent] == [*"abc"]


@both_wires
def test_changing_one_model_changes_no_other(wire):
    body = wire.body([*RUN[:-1], snapshot(user("a"), user("b", "v")), FINISHED])
    models, expected = read_both_ways(body, wire.content_type)
    for place, model in enumerate(models):
        assert anatomy(model) == anatomy(expected[place])
        for each in (model, *getattr(model, "messages", ())):
            assert not hasattr(each, "note")
            (getattr(each, "metadata", None) or {})["changed"] = True
            each.timestamp, each.note = 7, "an extra"
            each.model_fields_set.add("raw_event")
            vars(each).clear()
    assert anatomy(list(read_models(body, wire.content_type))) == anatomy(expected)


def test_options_are_those_of_read_events():
    def options(function):
        return [
            (each.name, each.default) for each in inspect.signature(function).parameters.values()
        ]

    assert options(read_models) == options(read_events)
    assert options(aread_models) == options(aread_events)


def _shout(each):
    assert type(each) is dict
    return each | {"delta": each["delta"].upper()} if "delta" in each else each


@both_wires
@pytest.mark.parametrize(
    ("options", "field", "expected"),
    [
        ({}, "raw_event", [None] * 5 + [{"n": 0}, {"n": 1}, {"n": 2}, None, None]),
        ({"keep_raw": False}, "raw_event", [None] * 10),
        ({"types": ["RUN_FINISHED"]}, "run_id", ["r"]),
        ({"types": {"TEXT_MESSAGE_CONTENT"}}, "delta", [*"abéxxx"]),
        ({"types": {"TEXT_MESSAGE_CONTENT"}, "middleware": [_shout]}, "delta", [*"ABÉXXX"]),
    ],
)
def test_options_sync_and_async(wire, options, field, expected):
    async def source():
        for piece in pieces(wire.body(RUN), 50):
            yield piece

    async def read():
        return [each async for each in aread_models(source(), wire.content_type, **options)]

    ours, _ = read_both_ways(wire.body(RUN), wire.content_type, **options)
    assert [getattr(each, field) for each in ours] == expected
    assert anatomy(asyncio.run(read())) == anatomy(ours)


@both_wires
@pytest.mark.parametrize(
    ("last", "error_class"), [([], TruncatedRunError), ([delta("text", "other")], ProtocolError)]
)
def test_models_before_a_fault_are_given(wire, last, error_class):
    models, error = collect(read_models(wire.body([*RUN[:5], *last]), wire.content_type))
    assert len(models) == 5
    assert type(error) is error_class


def test_unknown_material_warns_as_it_does_for_dicts():
    warnings = []
    body = SSE.body([STARTED | {"novel": 1}, event("NOVEL"), FINISHED])
    started, _ = read_models(body, on_warning=warnings.append)
    assert (started.model_extra, len(warnings)) == ({}, 2)


@pytest.mark.parametrize("options", [{"types": ["NOVEL"]}, {"max_frame_size": -1}])
def test_bad_option_closes_the_source(options):
    source = io.BytesIO()
    with pytest.raises(ConfigError):
        read_models(source, **options)
    assert source.closed


@pytest.mark.skipif(hasattr(core, "ReasoningStartEvent"), reason="needs an SDK that lacks a type")
def test_event_that_an_old_sdk_lacks_is_an_error():
    source = io.BytesIO(SSE.body([STARTED, start("span", "s")]))
    models = read_models(source)
    assert type(next(models)) is core.RunStartedEvent
    with pytest.raises(ValidationError, match="REASONING_START"):
        next(models)
    assert source.closed
