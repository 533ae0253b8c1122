"""Runs against whichever ag-ui-protocol is installed; `make interop` adds 0.1.x."""

import functools
import gc
import re
import weakref
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from importlib.metadata import version
from types import SimpleNamespace
from typing import Annotated
from unittest import mock

import pytest
from ag_ui import core, encoder
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    computed_field,
    field_serializer,
    model_serializer,
)

from agui_codec import EncodeError, Encoder, decode_events, encode_message, encode_sse
from agui_codec.sdk import AGUI_MEDIA_TYPE, EventEncoder, from_model, to_model
from agui_codec.wire import general_encoders
from tests.support import (
    both_wires,
    every_clean_recording,
    every_corpus_event,
    needs_both_engines,
    recorded_events,
    run_python,
)

IS_1_0 = not version("ag-ui-protocol").startswith("0.")
needs_1_0 = pytest.mark.skipif(not IS_1_0, reason="uses events that 0.1.x lacks")
# pydantic warns when a mutated field no longer has its declared type.
pytestmark = pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")


def official(model):
    text = encoder.EventEncoder().encode(model)
    return re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", text)


def delta(model_class=core.TextMessageContentEvent, **fields):
    return model_class(
        **{"type": "TEXT_MESSAGE_CONTENT", "message_id": "m", "delta": "x", **fields}
    )


def custom(value):
    return core.CustomEvent(type="CUSTOM", name="acme.x", value=value)


def mutated(model, **changes):
    for name, value in changes.items():
        setattr(model, name, value)
    return model


def reassigned(model, name):
    """Deleting a field and setting it again moves it to the end of the instance's dict."""
    value = getattr(model, name)
    delattr(model, name)
    return mutated(model, **{name: value})


class Shouting(core.TextMessageContentEvent):
    volume: int = 11

    @field_serializer("delta")
    def shout(self, text):
        return text.upper()


class Traced(core.TextMessageContentEvent):
    trace_ids: list[str] | None = None
    cost: float = 1
    at: datetime | None = None
    note: str | None = "none yet"


class Hidden(core.TextMessageContentEvent):
    secret: str = Field("hunter2", exclude=True)


class Masked(core.TextMessageContentEvent):
    secrets: list[Annotated[str, PlainSerializer(lambda _: "***")]] = Field(["hunter2"])


class Measured(core.TextMessageContentEvent):
    @computed_field
    def size(self) -> int:
        return len(self.delta)


class Redacted(core.TextMessageContentEvent):
    def model_dump_json(self, **options):
        return super().model_dump_json(**options, exclude={"delta"})


class Replaced(core.TextMessageContentEvent):
    @model_serializer
    def _omit_fields_without_value(self):
        return {"type": "RAW", "event": 1}


class Boundless(core.TextMessageContentEvent):
    model_config = ConfigDict(ser_json_inf_nan="strings")


class PrivateMessage(core.UserMessage):
    secret: str = "hunter2"


def snapshot(*messages):
    return core.MessagesSnapshotEvent(type="MESSAGES_SNAPSHOT", messages=list(messages))


def thread():
    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    return snapshot(
        {"id": "u", "role": "user", "content": "hi"},
        {"id": "a", "role": "assistant", "toolCalls": [call]},
        {"id": "t", "role": "tool", "toolCallId": "c", "content": "é"},
    )


class Oven(BaseModel):
    lit_at: datetime = datetime(2026, 3, 1, tzinfo=timezone.utc)
    note: str | None = None


def test_the_imported_sdk_is_the_version_meant():
    assert hasattr(core, "PROTOCOL_VERSION") == IS_1_0


@needs_1_0
@every_corpus_event
def test_corpus_model(case):
    model = to_model(case["event"])
    assert EventEncoder().encode(model) == official(model)
    assert from_model(model) == case["event"]
    assert encode_message(model).hex() == case["protobuf"]
    assert list(decode_events(encode_sse(model))) == [case["event"]]


@needs_1_0
@every_clean_recording
def test_recording(recording):
    models = [to_model(event) for event in recorded_events(recording)]
    assert [EventEncoder().encode(model) for model in models] == [*map(official, models)]


@pytest.mark.parametrize(
    "build",
    [
        delta,
        lambda: delta(delta='"\\\n\x00\x7f\x85\u2028é🌲', timestamp="12"),
        lambda: delta(Shouting),
        lambda: delta(Traced, trace_ids=["a"], cost=0.25, note=None),
        lambda: delta(Traced),
        lambda: delta(Traced, cost=2, at=datetime(2026, 3, 1)),
        lambda: delta(Hidden),
        lambda: delta(Masked),
        lambda: delta(Measured),
        lambda: delta(Redacted),
        lambda: delta(Replaced),
        lambda: delta(Boundless, raw_event=[float("inf")]),
        thread,
        snapshot,
        lambda: snapshot(PrivateMessage(id="u", role="user", content="hi")),
        lambda: mutated(snapshot(), messages=[{"id": "u", "tool_calls": None}]),
        lambda: delta(Shouting, delta="\u2029"),
        lambda: delta(raw_event={"a": [None, 1.0, 0.1, True], "b": {}}),
        lambda: mutated(delta(), delta="changed", timestamp=5),
        lambda: mutated(delta(), delta=7),
        lambda: mutated(delta(), delta=None),
        lambda: mutated(delta(), timestamp=True),
        lambda: mutated(delta(), timestamp=2**70),
        lambda: mutated(delta(), type=core.EventType.RAW),
        lambda: reassigned(delta(), "message_id"),
        lambda: core.TextMessageContentEvent.model_construct(
            delta="x", type="TEXT_MESSAGE_CONTENT"
        ),
        lambda: delta().model_copy(update={"delta": "y", "other": 1}),
        lambda: custom(None),
        lambda: delta(raw_event=float("nan")),
        lambda: custom([1e-7, 1e-5, 1e16, 1e15, -0.0, float("nan"), float("inf")]),
        lambda: custom({1: "number", "1": "text"}),
        lambda: delta(raw_event=[Boundless.model_construct(raw_event=float("inf"))]),
        lambda: custom([1e15, 0.0001, -0.0, float("nan")]),
        lambda: custom([Oven(), Decimal("1.50"), b"bytes", timedelta(1), {1: 2}, (1,)]),
    ],
)
def test_output_equals_the_official_encoders(build):
    assert EventEncoder().encode(build()) == official(build())
    assert encode_sse(build()) == general_encoders.encode_sse(build())


@needs_both_engines
@pytest.mark.parametrize("build", [delta, thread, lambda: delta(Traced, cost=0.5, trace_ids=["a"])])
def test_snapshots_and_subclasses_are_written_without_pydantic(build, monkeypatch):
    expected = official(build())
    for method in ("model_dump", "model_dump_json"):
        monkeypatch.setattr(BaseModel, method, None)
    assert EventEncoder().encode(build()) == encode_sse(build()).decode() == expected


@both_wires
def test_reassigned_field_keeps_its_name(wire):
    body = Encoder(wire.content_type).encode(reassigned(delta(), "message_id"))
    assert list(decode_events(body, wire.content_type)) == [from_model(delta())]


def test_classes_made_for_each_event_are_not_kept_for_ever():
    def encode_with_a_new_class():
        model = delta(type("Passing", (Shouting,), {}))
        assert EventEncoder().encode(model) == official(model)
        return weakref.ref(type(model))

    first = encode_with_a_new_class()
    for _ in range(1000):
        encode_with_a_new_class()
    gc.collect()
    assert first() is None


@needs_1_0
def test_extra_fields():
    clashing = mutated(delta(), messageId="other", rawEvent=None)
    assert EventEncoder().encode(clashing) == official(clashing)
    model = delta(trace_id="abc", nothing=None)
    assert '"trace_id":"abc","nothing":null' in official(model)
    assert EventEncoder().encode(model) == official(model)


@pytest.mark.parametrize("accept", [None, "*/*", AGUI_MEDIA_TYPE])
def test_always_sse_text(accept):
    drop_in = EventEncoder(accept=accept)
    assert drop_in.get_content_type() == "text/event-stream"
    assert drop_in.encode(event=from_model(delta())) == official(delta())
    assert not hasattr(drop_in, "encode_binary")
    assert AGUI_MEDIA_TYPE == encoder.AGUI_MEDIA_TYPE


def overriding_the_frame(base):
    class Named(base):
        def _encode_sse(self, event):
            return f"event: {event.type.value}\n{super()._encode_sse(event)}"

    return Named().encode(delta())


def mixing_in_a_frame(base):
    class Numbering:
        def _encode_sse(self, event):
            return f"id: 1\n{base._encode_sse(self, event=event)}"

    return type("Numbered", (Numbering, base), {})().encode(delta())


def overriding_all_else(base):
    class Twice(base):
        def __init__(self):
            self.suffix = "; charset=utf-8"

        def get_content_type(self):
            return super().get_content_type() + self.suffix

        def encode(self, event):
            return base.encode(self, event) + self._encode_sse(event)

    return Twice().get_content_type(), Twice().encode(delta())


def patching_an_instance_in_use(base):
    instance = base()
    encode = instance.encode
    before = encode(delta())
    instance._encode_sse = lambda event: event.delta
    return before, encode(delta()), base().encode(delta())


def patching_the_class(name, base):
    instance, original = base(), getattr(base, name)
    with mock.patch.object(base, name, autospec=True) as patched:
        patched.side_effect = lambda self, event: original(self, event).upper()
        during = instance.encode(delta())
    return during, instance.encode(delta())


@pytest.mark.parametrize(
    "customize",
    [
        overriding_the_frame,
        mixing_in_a_frame,
        overriding_all_else,
        patching_an_instance_in_use,
        functools.partial(patching_the_class, "encode"),
        functools.partial(patching_the_class, "_encode_sse"),
    ],
)
def test_customized_encoder_gives_what_the_official_one_gives(customize):
    assert customize(EventEncoder) == customize(encoder.EventEncoder)


def test_every_method_of_the_official_encoder_is_there():
    methods = {name for name, each in vars(encoder.EventEncoder).items() if callable(each)}
    assert methods <= vars(EventEncoder).keys()


def test_anything_with_model_dump_json_is_an_event():
    wrapper = SimpleNamespace(model_dump_json=delta().model_dump_json)
    assert EventEncoder().encode(wrapper) == official(delta())


@pytest.mark.parametrize("is_in_use", [False, True])
def test_patched_model_dump_json_is_followed(is_in_use):
    class Patched(Shouting):
        pass

    @functools.wraps(BaseModel.model_dump_json)
    def masked(self, **options):
        return BaseModel.model_dump_json(self, **options).replace("SECRET", "***")

    model = delta(Patched, delta="secret")
    if is_in_use:
        assert "SECRET" in EventEncoder().encode(model)
    Patched.model_dump_json = masked
    assert EventEncoder().encode(model) == official(model)
    assert "***" in official(model)


def test_lone_surrogate_is_escaped():
    for model in (mutated(delta(), delta="\ud83d"), custom(["\ud83d", Decimal(1)])):
        assert '"\\ud83d"' in EventEncoder().encode(model)


def test_unwritable_value_is_named():
    for convert in (EventEncoder().encode, from_model, encode_sse):
        with pytest.raises(EncodeError, match="/value/0"):
            convert(custom([object()]))


@both_wires
def test_encoder_takes_models(wire):
    user = core.UserMessage(id="m", role="user", content="hi")
    events = [custom(None), custom(Oven()), {"type": "MESSAGES_SNAPSHOT", "messages": [user]}]
    body = b"".join(map(Encoder(wire.content_type).encode, events))
    nothing, oven, snapshot = decode_events(body, wire.content_type)
    assert nothing == {"type": "CUSTOM", "name": "acme.x", "value": None}
    assert oven["value"]["lit_at"] == "2026-03-01T00:00:00Z"
    assert snapshot["messages"] == [{"id": "m", "role": "user", "content": "hi"}]


def test_conversions():
    event = {"type": "TEXT_MESSAGE_CONTENT", "messageId": "m", "delta": "x"}
    assert to_model(event) == delta()
    assert repr(from_model(delta())) == repr(event)
    with pytest.raises(ValidationError):
        to_model({"type": "TEXT_MESSAGE_CONTENT"})


def test_official_package_is_optional():
    result = run_python("""
import sys
sys.modules["ag_ui"] = sys.modules["pydantic"] = None
from agui_codec.sdk import EventEncoder, to_model
print(EventEncoder().encode({"type": "A"}), end="")
to_model({"type": "A"})""")
    assert result.stdout == 'data: {"type":"A"}\n\n'
    assert "pip install ag-ui-protocol" in result.stderr
