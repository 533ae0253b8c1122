"""Targets that take one JSON document."""

import json
from functools import wraps
from importlib import import_module

from agui_codec import (
    CodecError,
    RunInputError,
    check_events,
    decode_events,
    encode_protobuf,
    encode_sse,
)
from agui_codec.client import Conversation
from agui_codec.schema.clean import is_clean
from agui_codec.schema.protocol import EVENT, RUN_AGENT_INPUT
from agui_codec.server import parse_run_input, state_patch
from agui_codec.wire import general_encoders as general
from agui_codec.wire.decoders import read_json_object
from tests.fuzz.reading import OPENING
from tests.support import PROTOBUF, SSE, collect, exact_size, exactly
from tests.support.python_engine import python_engine

python_server = import_module(f"{python_engine.__name__}.server")
python_validate = python_engine.pipeline.enforcement.check_for(python_engine.schema.protocol.EVENT)


def of_an_object(target):
    @wraps(target)
    def parsing(data, compares):
        if (members := read_json_object(data)) is not None:
            target(members, compares)

    return parsing


@of_an_object
def fuzz_clean(event, compares):
    """What the native check calls clean, the Python stages pass on as it is, and no less."""
    seems_clean = is_clean(event, EVENT)
    ours, theirs = [], []
    native = collect(check_events([*OPENING, event], on_warning=ours.append))
    if compares:
        assert seems_clean == _is_valid(event) or _has_many_members(event)
        if "THINKING" not in repr(event):
            python = collect(
                python_engine.check_events([*OPENING, event], on_warning=theirs.append)
            )
            assert exactly([*native, ours]) == exactly([*python, theirs])


def _is_valid(event):
    try:
        python_validate(event)
    except python_engine.pipeline.enforcement.Violation:
        return False
    return True


def _has_many_members(event):
    """A patch operation may have any number, and the native check leaves those to the stages."""
    operations = event.get("delta") or event.get("patch")
    return isinstance(operations, list) and any(len(each) > 16 for each in operations)


def written(encode, event):
    try:
        return encode(event)
    except CodecError as error:
        return exactly(error)


@of_an_object
def fuzz_encoders(event, compares):
    frames = written(encode_sse, event), written(encode_protobuf, event)
    if compares:
        assert frames == (
            written(general.encode_sse, event),
            written(general.encode_protobuf, event),
        )
        for wire, frame in zip((SSE, PROTOBUF), frames, strict=True):
            if isinstance(frame, bytes):
                (decoded,) = decode_events(frame, wire.content_type)
                assert decoded["type"] == event["type"]


@of_an_object
def fuzz_patches(states, compares):
    """A patch leads from the one state to the other, and is empty only if they are equal."""
    old, new = states.get("old"), states.get("new")
    try:
        patch = state_patch(old, new)
    except CodecError:
        return
    if compares:
        warnings = []
        conversation = Conversation(on_warning=warnings.append)
        conversation.apply({"type": "STATE_SNAPSHOT", "snapshot": old})
        conversation.apply({"type": "STATE_DELTA", "delta": patch})
        assert (_as_json(conversation.state), warnings) == (_as_json(new), [])
        assert (patch == []) == (_as_json(old) == _as_json(new))


def _as_json(value):
    """To JSON, 1.0 is 1 and true is not, and what overflowed is null."""
    text = json.dumps(value, sort_keys=True)
    return repr(json.loads(text, parse_float=_whole_as_int, parse_constant=lambda _: None))


def _whole_as_int(text):
    return int(number) if (number := float(text)).is_integer() else number


def _parsed(parse, body):
    warnings = []
    try:
        return parse(body, on_warning=warnings.append), warnings
    except RunInputError as error:
        return error, warnings


def fuzz_requests(body, compares):
    """A request is refused with a status, or gives an input that needs no more repair."""
    outcome = run_input, _ = _parsed(parse_run_input, exact_size(body))
    assert isinstance(run_input, RunInputError) or is_clean(run_input, RUN_AGENT_INPUT)
    if compares:
        assert exactly(outcome) == exactly(_parsed(python_server.parse_run_input, body))
