"""What a pydantic model hides stays hidden, whichever way the model is written."""

import dataclasses
import json
import traceback
from collections.abc import Iterable
from datetime import timedelta
from enum import Enum
from pathlib import Path
from random import Random
from typing import Annotated, Any, Literal

import pydantic
import pytest
from ag_ui import core, encoder
from pydantic import (
    AfterValidator,
    AnyUrl,
    BaseModel,
    Field,
    PlainSerializer,
    SecretStr,
    SerializeAsAny,
    TypeAdapter,
    WrapSerializer,
    computed_field,
    create_model,
    field_serializer,
    model_serializer,
)
from typing_extensions import TypedDict

from agui_codec import EncodeError, decode_events, encode_message, encode_protobuf, encode_sse
from agui_codec.sdk import EventEncoder, from_model
from agui_codec.wire.model_plans import plan_model
from tests.support import both_wires

SECRET = "4111-1111"
every_writer = pytest.mark.parametrize(
    "write",
    [EventEncoder().encode, encode_sse, encode_protobuf, encode_message, from_model],
    ids=lambda write: write.__name__,
)
# pydantic warns when a value does not have its field's declared type.
pytestmark = pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")


def custom(value, model_class=core.CustomEvent):
    return model_class(type="CUSTOM", name="acme.x", value=value)


def plain_custom(value):
    return {"type": "CUSTOM", "name": "acme.x", "value": value}


def custom_class(annotation):
    return create_model("Typed", __base__=core.CustomEvent, value=(annotation, ...))


def received(wire, event):
    (decoded,) = decode_events(wire.encode(event), wire.content_type)
    return decoded


def assert_written_as_officially(model):
    text = encoder.EventEncoder().encode(model)
    assert EventEncoder().encode(model) == text
    event = json.loads(text.removeprefix("data: "))
    # The encoder of older SDKs drops a null value, which the protocol requires.
    event.setdefault("value", None)
    assert from_model(model) == event
    assert json.loads(encode_sse(model).removeprefix(b"data: ")) == event
    if event.keys() == plain_custom(None).keys():
        assert encode_protobuf(model) == encode_protobuf(event)


def failing_card(error_class):
    class Card(BaseModel):
        holder: str = "Ada"
        number: str = SECRET

        @field_serializer("number", when_used="json")
        def mask(self, number):
            raise error_class(f"cannot mask {number}")

    return Card()


@every_writer
@pytest.mark.parametrize("error_class", [ValueError, KeyError, TypeError, AssertionError])
@pytest.mark.parametrize(("wrap", "path"), [(custom, "/value"), (plain_custom, "/value/0/number")])
def test_failing_serializer_sends_and_quotes_nothing(write, error_class, wrap, path):
    with pytest.raises(EncodeError) as raised:
        write(wrap([failing_card(error_class)]))
    assert raised.value.path == path
    assert SECRET not in "".join(traceback.format_exception(raised.value))


@every_writer
def test_path_does_not_lead_through_what_a_serializer_hides(write):
    class Wallet(BaseModel):
        cards: Annotated[Any, PlainSerializer(len, when_used="json")] = {SECRET: object()}
        other: Any = object()

    with pytest.raises(EncodeError, match="/value/other: a value of type object"):
        write(custom(Wallet()))


class Redacted(core.CustomEvent):
    def model_dump_json(self, **options):
        return super().model_dump_json(**options).replace(SECRET, "***")


class Broken(core.CustomEvent):
    def model_dump_json(self, **options):
        raise RuntimeError(SECRET)


def test_own_model_dump_json_is_followed():
    assert_written_as_officially(custom(SECRET, Redacted))


@every_writer
@pytest.mark.parametrize("model", [custom([SECRET, "\ud83d"], Redacted), custom(SECRET, Broken)])
def test_own_model_dump_json_is_not_bypassed_when_it_fails(write, model):
    with pytest.raises(EncodeError) as raised:
        write(model)
    assert SECRET not in str(raised.value)


@every_writer
def test_lone_surrogate_in_a_key_is_refused_as_pydantic_refuses_it(write):
    with pytest.raises(EncodeError):
        write(custom({"\ud83d": 1}))


@both_wires
def test_model_that_is_not_an_object_is_not_an_event(wire):
    with pytest.raises(EncodeError, match="expected a dict or an event model, got list"):
        wire.encode(pydantic.RootModel([1]))


class User(TypedDict):
    user_name: Annotated[str, Field(serialization_alias="login")]
    password: Annotated[str, Field(exclude=True)]


@pydantic.dataclasses.dataclass
class Account:
    user_name: Annotated[str, Field(serialization_alias="login")]
    password: Annotated[str, Field(exclude=True)]


@both_wires
def test_typed_dict_in_a_union_keeps_its_exclusions_and_aliases(wire):
    model = custom({"user_name": "ada", "password": SECRET}, custom_class(User | dict[str, Any]))
    assert received(wire, model)["value"] == {"login": "ada"}
    assert_written_as_officially(model)


@both_wires
@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (Account("ada", SECRET), {"login": "ada"}),
        (SecretStr(SECRET), "**********"),
        (AnyUrl("https://example.com"), "https://example.com/"),
        (Path("menu.txt"), "menu.txt"),
        (timedelta(seconds=90), "PT1M30S"),
        (
            {timedelta(1): 1, Path("a"): 2, AnyUrl("https://example.com"): 3},
            {"P1D": 1, "a": 2, "https://example.com/": 3},
        ),
    ],
)
def test_value_in_a_plain_dict_is_written_as_in_a_model(wire, value, expected):
    assert received(wire, plain_custom(value)) == plain_custom(expected)
    assert received(wire, custom(value)) == plain_custom(expected)


def test_durations_are_spelt_as_pydantic_spells_them():
    random = Random(1)
    for _ in range(500):
        parts = [random.choice([0, 0, 1, 10, 60, 365, 3600, -1, 86399]) for _ in range(3)]
        duration = timedelta(*parts)
        expected = TypeAdapter(timedelta).dump_python(duration, mode="json")
        assert from_model(plain_custom(duration))["value"] == expected


def test_field_that_is_excluded_after_first_use_stays_hidden():
    model_class = create_model("Late", __base__=core.CustomEvent, token=(str, SECRET))
    assert SECRET in EventEncoder().encode(custom(1, model_class))
    model_class.model_fields["token"].exclude = True
    model_class.model_rebuild(force=True)
    assert_written_as_officially(custom(1, model_class))
    assert SECRET not in EventEncoder().encode(custom(1, model_class))


def test_iterator_is_read_only_once():
    model_class = custom_class(Iterable[Any])
    assert encode_sse(custom(iter([2**70]), model_class)) == encode_sse(plain_custom([2**70]))
    with pytest.raises(EncodeError):
        EventEncoder().encode(custom(iter([object(), 1]), model_class))


def test_every_official_model_has_a_plan():
    classes = [each for each in vars(core).values() if isinstance(each, type)]
    models = [each for each in classes if issubclass(each, BaseModel)]
    assert len(models) > 30
    assert [each for each in models if plan_model(each) is None] == []


class Grain(str, Enum):
    RYE = "rye"


LEAVES = [
    (str, SECRET),
    (int, 7),
    (float, 0.5),
    (float, 2),
    (bool, True),
    (Grain, Grain.RYE),
    (Literal["a", "b"], "a"),
    (SecretStr, SecretStr(SECRET)),
    (timedelta, timedelta(seconds=90)),
    (dict[str, Any], {"a": SECRET, "b": None}),
    (dict[str, float], {"a": 1}),
    (Any, [SECRET, {"a": 1.5}]),
]
ANNOTATIONS = [
    PlainSerializer(lambda _: "***"),
    PlainSerializer(lambda _: "***", when_used="json"),
    WrapSerializer(lambda value, write: [write(value)]),
    AfterValidator(lambda value: value),
    SerializeAsAny(),
]
FIELD_OPTIONS = [{"exclude": True}, {"serialization_alias": "renamed"}, {}, {}, {}]
JSON_ONLY = {"when_used": "json", "check_fields": False}
CLASS_MEMBERS = [
    lambda: {"size": computed_field(property(lambda _: 3), return_type=int)},
    lambda: {"mask": field_serializer("value", "a", **JSON_ONLY)(lambda self, value: "***")},
    lambda: {"whole": model_serializer(lambda self: plain_custom("***"))},
    lambda: {"model_config": {"extra": "ignore"}},
    *[dict] * 8,
]
OFFICIAL_BASE = core.BaseEvent.__base__


class ModelMaker:
    """Makes random annotations, each with a value of that type."""

    def __init__(self, seed):
        self.pick = Random(seed).choice

    def event(self):
        annotation, value = self.typed(3)
        fields = {"value": (annotation, value)}
        if self.pick([True, False, False]):
            fields["more"] = self.field(1)
        return self.model(core.CustomEvent, fields, type=core.EventType.CUSTOM, name="acme.x")[1]

    def typed(self, depth):
        if not depth:
            return self.pick(LEAVES)
        makers = [self.typed, self.union, self.union, self.container, self.annotated]
        return self.pick([*makers, self.record, self.record, self.subclassed])(depth - 1)

    def union(self, depth):
        (one, value), (other, _) = self.typed(depth), self.typed(depth)
        other = self.pick([other, other, dict[str, Any], Any, None])
        return self.pick([one | other, other | one]), self.pick(
            [value, None]
        ) if other is None else value

    def container(self, depth):
        item, value = self.typed(depth)
        return self.pick([(list[item], [value]), (dict[str, item], {"a": value})])

    def annotated(self, depth):
        annotation, value = self.typed(depth)
        return Annotated[annotation, self.pick(ANNOTATIONS)], value

    def field(self, depth):
        annotation, value = self.typed(depth)
        return Annotated[annotation, Field(**self.pick(FIELD_OPTIONS))], value

    def record(self, depth):
        annotation, value = self.field(depth)
        form = self.pick([TypedDict, dataclasses, pydantic, BaseModel, *[OFFICIAL_BASE] * 2])
        if form is TypedDict:
            return TypedDict("Record", {"a": annotation}), {"a": value}
        if form in (BaseModel, OFFICIAL_BASE):
            return self.model(form, {"a": (annotation, value)})
        record = dataclasses.make_dataclass("Record", [("a", annotation)])
        if form is pydantic:
            record = pydantic.dataclasses.dataclass(record)
        instance = object.__new__(record)
        instance.a = value
        return record, instance

    def subclassed(self, depth):
        """pydantic hides a subclass's own fields wherever it takes the value for the parent."""
        parent, first = self.model(OFFICIAL_BASE, {"a": (int, 1)}, is_parent=True)
        child, second = self.model(parent, {"b": self.typed(depth)}, a=2)
        return self.pick(
            [
                (parent, second),
                (parent | child, second),
                (list[parent] | list[child], [first, second]),
            ]
        )

    def model(self, base, fields, is_parent=False, **inherited):
        annotations = {name: annotation for name, (annotation, _) in fields.items()}
        members = {"__annotations__": annotations, "__module__": __name__}
        # pydantic allows a field one serializer, so a class that has a subclass gets none.
        members |= {} if is_parent else self.pick(CLASS_MEMBERS)()
        model_class = type("Made", (base,), members)
        values = {name: value for name, (_, value) in fields.items()}
        return model_class, model_class.model_construct(**inherited, **values)


def test_generated_models_are_written_as_the_official_encoder_writes_them():
    planned = 0
    for seed in range(300):
        model = ModelMaker(seed).event()
        planned += plan_model(type(model)) is not None
        assert_written_as_officially(model)
    assert 20 < planned < 250
