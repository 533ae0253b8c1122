"""`to_model` against pydantic. It runs with any ag-ui-protocol; `make interop` adds 0.1.x."""

import gc
import weakref
from abc import abstractmethod
from collections import OrderedDict
from enum import Enum
from types import SimpleNamespace
from typing import Annotated, Any, Literal

import pytest
from ag_ui import core
from hypothesis import given
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    PrivateAttr,
    RootModel,
    TypeAdapter,
    create_model,
    field_validator,
    model_validator,
)

from agui_codec.sdk import from_model, to_model
from agui_codec.wire.model_builder import ModelBuilder
from tests.support import CORPUS_EVENTS, needs_both_engines, strategies
from tests.support.models import anatomy, by_pydantic, outcome_of
from tests.support.runs import delta, event, snapshot, user

IS_1_0 = hasattr(core, "PROTOCOL_VERSION")
CONTEXT = {"description": "oven", "value": " Hot "}


def check_against_pydantic(plain, cls):
    assert outcome_of(to_model, plain, cls) == outcome_of(TypeAdapter(cls).validate_python, plain)


def test_corpus():
    for case in CORPUS_EVENTS:
        assert outcome_of(to_model, case["event"]) == outcome_of(by_pydantic, case["event"])


@given(strategies.events.flatmap(strategies.mistaken))
def test_any_mistaken_event(plain):
    assert outcome_of(to_model, plain, core.Event) == outcome_of(by_pydantic, plain)


@needs_both_engines
def test_official_events_are_built_without_pydantic():
    schema = TypeAdapter(core.Event).core_schema
    builder = ModelBuilder(
        SimpleNamespace(core_schema=schema, validator=SimpleNamespace(validate_python=None))
    )
    events = [case["event"] for case in CORPUS_EVENTS] if IS_1_0 else []
    for plain in [*events, delta("text", "m", timestamp=1), snapshot(user("a"))]:
        assert anatomy(builder.build(plain)) == anatomy(by_pydantic(plain))


class Text(str):
    pass


@pytest.mark.parametrize(
    "plain",
    [
        *(delta("text", "m", text) for text in ("", "\ud83d", Text("a"), b"a", None, 1)),
        *(delta("text", "m", timestamp=n) for n in (True, 1.0, "1", 2**53 - 1, 2**53, -(2**70))),
        *(delta("text", "m", metadata=each) for each in ({1: 2}, {Text("a"): 1}, {"\ud83d": 1})),
        *(
            event("STATE_DELTA", delta=[{"op": "remove", "path": path}])
            for path in ("", "a", "/~", "/~2", "/\n", "\n", "/\ud83d", "/é~1")
        ),
        delta("text", "m", message_id="other"),
        delta("text", "m", **{f"extra{n}": n for n in range(20)}),
        {"type": "TEXT_MESSAGE_END", "message_id": "m"},
        {"type": core.EventType.TEXT_MESSAGE_END, Text("messageId"): "m"},
        OrderedDict(delta("text", "m")),
        event("MESSAGES_SNAPSHOT", messages=(user("a"),)),
        event("ACTIVITY_SNAPSHOT", messageId="m", activityType="a", content={}, replace=1),
        event("RUN_FINISHED", threadId="t", runId="r", outcome=event("interrupt", interrupts=[])),
        snapshot(core.UserMessage(**user("a"))),
    ],
)
def test_awkward_event(plain):
    assert outcome_of(to_model, plain) == outcome_of(by_pydantic, plain)


class Validated(core.Context):
    @field_validator("value")
    @classmethod
    def shout(cls, value):
        return value.upper()


class Rewritten(core.Context):
    @model_validator(mode="before")
    @classmethod
    def rewrite(cls, plain):
        return plain | {"value": "cold"}


class Initialized(core.Context):
    def __init__(self, **members):
        super().__init__(**members, note="made")


class WithPrivate(core.Context):
    _seen: list = PrivateAttr(default_factory=list)


class Allocated(core.Context):
    def __new__(cls, *_, **__):
        return super().__new__(Validated)


class Abstract(core.Context):
    @abstractmethod
    def describe(self): ...


class Nested(core.Context):
    inner: "Nested | None" = None


class Heat(str, Enum):
    HIGH = "high"


def configured(**config):
    return type("Configured", (core.Context,), {"model_config": ConfigDict(**config)})


@pytest.mark.parametrize(
    "cls",
    [
        *(core.Context, Validated, Rewritten, Initialized, WithPrivate, Allocated, Nested),
        *(configured(extra=extra) for extra in ("ignore", "forbid")),
        configured(str_strip_whitespace=True),
        configured(str_max_length=2),
        configured(strict=True),
        configured(frozen=True),
        configured(alias_generator=str.upper, validate_by_alias=False),
        RootModel[dict[str, Any]],
        create_model("Empty"),
        create_model("Wide", **{f"field{n}": (int, n) for n in range(40)}),
    ],
)
def test_class_with_behaviour_of_its_own(cls):
    upper = {key.upper(): value for key, value in CONTEXT.items()}
    for plain in (CONTEXT, upper, {}, CONTEXT | {"inner": CONTEXT | {"inner": CONTEXT}}):
        check_against_pydantic(plain, cls)


def test_abstract_class_is_refused():
    with pytest.raises(TypeError, match="abstract"):
        to_model(CONTEXT, Abstract)


@pytest.mark.parametrize(
    "field",
    [
        *((each, None) for each in (float, bytes, Heat, set[int], int | str, str | list[int])),
        *((each, None) for each in (dict[str, float], dict[int, Any], list[float], Validated)),
        (Literal[Heat.HIGH, "a"], Heat.HIGH),
        (Literal[1, "a"], 1),
        (Annotated[str, AfterValidator(str.upper)] | None, "a"),
        (int, Field("1", validate_default=True)),
        (int, Field(0, gt=1)),
        (int, Field(0, ge=2, le=2**80)),
        (str, Field("", pattern="^h")),
        (str, Field("", min_length=2)),
        (str, Field("", min_length=0)),
        (list[int], Field([], max_length=0)),
        (list[int], Field(default_factory=list)),
        (str, Field("", alias="value")),
        (str, Field("", validation_alias=AliasChoices("other", "value"))),
    ],
)
def test_field_of_a_subclass(field):
    cls = create_model("Extended", __base__=core.Context, more=field)
    check_against_pydantic(CONTEXT, cls)
    for value in (None, True, 1, 1.5, "a", "high", "\ud83d", [], [1], {"1": 1}, CONTEXT):
        check_against_pydantic(CONTEXT | {"more": value}, cls)


def test_mutable_default_is_not_shared():
    cls = create_model("Listing", __base__=core.Context, tags=(list[str], []))
    to_model(CONTEXT, cls).tags.append("changed")
    assert to_model(CONTEXT, cls).tags == []


def test_containers_are_copied_as_pydantic_copies_them():
    cls = create_model("Holder", items=(list[Any], ...), members=(dict[str, Any], ...))
    plain = {"items": [[]], "members": {"a": []}}
    for model in (to_model(plain, cls), cls.model_validate(plain)):
        assert model.items is not plain["items"]
        assert model.members is not plain["members"]
        assert model.items[0] is plain["items"][0]


def test_cycle_through_a_model_is_collected():
    model = to_model(CONTEXT, core.Context)
    model.value = model
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


def test_finalizer_may_empty_the_dicts_that_are_being_converted():
    def empty(phase, _):
        for each in [*messages, plain]:
            each.clear()

    to_model(snapshot())
    messages = [user(f"text {n}", f"id {n}") for n in range(50)]
    plain, thresholds = snapshot(*messages), gc.get_threshold()
    gc.collect()
    gc.callbacks.append(empty)
    gc.set_threshold(20)
    try:
        outcome = outcome_of(to_model, plain, core.Event)
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(empty)
    assert "union_tag_not_found" in outcome or "text 49" in repr(outcome)


def test_classes_that_were_given_are_not_kept_for_ever():
    def convert_with_a_new_class():
        return weakref.ref(type(to_model({}, type("Passing", (BaseModel,), {}))))

    first = convert_with_a_new_class()
    for _ in range(300):
        convert_with_a_new_class()
    gc.collect()
    assert first() is None


FUNCTION = {"name": "clock", "arguments": "{}"}
SOURCE = {"type": "url", "value": "https://example.com/loaf.png"}


@pytest.mark.parametrize(
    ("name", "plain"),
    [
        ("Context", CONTEXT),
        ("Tool", {"name": "clock", "description": "Tells the time.", "parameters": {"a": None}}),
        ("FunctionCall", FUNCTION),
        ("ToolCall", {"id": "c", "type": "function", "function": FUNCTION}),
        ("Interrupt", {"id": "i", "reason": "confirmation", "toolCallId": "c"}),
        ("ResumeEntry", {"interruptId": "i", "status": "resolved"}),
        ("TokenUsage", {"inputTokens": 0}),
        ("RunFinishedSuccessOutcome", {"type": "success"}),
        ("InputContent", {"type": "text", "text": "Noon"}),
        ("ImageInputContent", {"type": "image", "source": SOURCE}),
        ("InputContentUrlSource", SOURCE),
        ("Message", user("a")),
    ],
)
def test_any_record_is_converted_both_ways(name, plain):
    cls = getattr(core, name, None) or getattr(core.types, name, None)
    if cls is None and not IS_1_0:
        pytest.skip("this version of the SDK lacks the class")
    check_against_pydantic(plain, cls)
    assert from_model(to_model(plain, cls)) == plain


def test_subclass_of_a_record_is_converted_both_ways():
    assert from_model(to_model(CONTEXT, Validated)) == CONTEXT | {"value": " HOT "}
