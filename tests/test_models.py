"""The official SDK's models are taken wherever a dict of the protocol is."""

import pytest
from ag_ui import core

from agui_codec import CustomRouter, Pipeline, check_events, compact_events
from agui_codec.client import Conversation, HttpTransport, ReplayTransport, Session
from agui_codec.sdk import from_model, to_model
from tests.support import sse

IDS = {"threadId": "t", "runId": "r"}
EVENTS = [
    {"type": "RUN_STARTED", **IDS},
    {"type": "TEXT_MESSAGE_START", "messageId": "m", "role": "assistant"},
    {"type": "TEXT_MESSAGE_CONTENT", "messageId": "m", "delta": "Hi"},
    {"type": "TEXT_MESSAGE_END", "messageId": "m"},
    {"type": "RUN_FINISHED", **IDS},
]
MODELS = [to_model(event) for event in EVENTS]
QUESTION = {"id": "u", "role": "user", "content": "Hello"}
ANSWER = {"id": "m", "role": "assistant", "content": "Hi"}
TOOL = {"name": "clock", "description": "Tells the time.", "parameters": {}}
PART = {"type": "text", "text": "Noon"}
INTERRUPT = {"id": "i", "reason": "confirmation"}
INPUT = {**IDS, "messages": [QUESTION], "tools": [TOOL], "context": []}


def nesting_run(build):
    """Dicts that hold what `build` makes of a model's class and its members."""
    call = {"id": "c", "type": "function", "function": {"name": "clock", "arguments": "{}"}}
    calling = {**ANSWER, "toolCalls": [build(core.ToolCall, call)]}
    result = {"messageId": "r", "toolCallId": "c", "content": [build(core.TextPart, PART)]}
    outcome = {"type": "interrupt", "interrupts": [build(core.Interrupt, INTERRUPT)]}
    return [
        {"type": "RUN_STARTED", **IDS, "input": build(core.RunAgentInput, INPUT)},
        {"type": "MESSAGES_SNAPSHOT", "messages": [build(core.UserMessage, QUESTION)]},
        {"type": "MESSAGES_SNAPSHOT", "messages": [QUESTION, calling]},
        {"type": "TOOL_CALL_RESULT", **result},
        {"type": "RUN_FINISHED", **IDS, "outcome": outcome},
    ]


def fed(events):
    pipeline = Pipeline()
    return [checked for event in events for checked in pipeline.feed(event)]


@pytest.mark.parametrize("door", [fed, check_events, compact_events])
def test_events(door):
    assert list(door(MODELS)) == EVENTS


def replayed(events):
    with ReplayTransport(events).run(INPUT) as sent:
        return list(sent)


def from_middleware(events):
    return check_events(EVENTS[:1], middleware=[lambda _: events])


def seen_by_middleware(events):
    seen = []
    list(check_events(events, middleware=[lambda event: seen.append(event) or event]))
    return seen


def folded(events):
    conversation = Conversation()
    for event in events:
        conversation.apply(event)
    return conversation.messages


@pytest.mark.parametrize(
    "door", [fed, compact_events, replayed, from_middleware, seen_by_middleware, folded]
)
def test_models_inside_dicts(door):
    with_models = nesting_run(lambda model, members: model(**members))
    assert list(door(with_models)) == list(door(nesting_run(lambda _, members: members)))


def test_custom_router():
    router = CustomRouter()
    router.on("acme.progress")(lambda event: event["value"])
    assert router.dispatch(core.CustomEvent(name="acme.progress", value=3)) == 3


@pytest.mark.parametrize(
    "run_input", [to_model(INPUT), {**INPUT, "messages": [to_model(QUESTION)]}]
)
def test_input_of_a_transport(server, run_input):
    seen, replay = [], ReplayTransport([])
    http = HttpTransport(server.script([sse(*EVENTS)], seen=seen))
    with http.run(run_input) as sent, replay.run(run_input):
        assert list(sent) == EVENTS
    assert seen[0][1] == {**INPUT, "protocolVersion": "1.0"}
    assert replay.requests == [INPUT]


@pytest.mark.parametrize("middleware", [to_model, lambda event: [to_model(event)]])
def test_result_of_a_middleware(middleware):
    assert list(check_events(EVENTS, middleware=[middleware])) == EVENTS


def test_conversation():
    conversation = Conversation([core.UserMessage(**QUESTION)])
    for model in MODELS:
        conversation.apply(model)
    assert conversation.messages == [QUESTION, ANSWER]


def test_session():
    transport = ReplayTransport(MODELS)
    session = Session(
        transport,
        messages=[core.UserMessage(**QUESTION)],
        tools=[core.Tool(**TOOL)],
        interrupts=[core.Interrupt(**INTERRUPT)],
    )
    assert session.interrupts == [INTERRUPT]
    assert session.resume({"i": True}).wait().status == "success"
    assert session.messages == [QUESTION, ANSWER]
    assert transport.requests[0]["tools"] == [TOOL]


def test_content_parts():
    session = Session(ReplayTransport(EVENTS))
    session.send([core.TextPart(**PART)]).wait()
    assert session.messages[0]["content"] == [PART]


def test_message_is_converted_both_ways():
    assert to_model(QUESTION) == core.UserMessage(**QUESTION)
    assert from_model(core.UserMessage(**QUESTION)) == QUESTION


def test_run_input_is_converted_both_ways():
    model = to_model(INPUT)
    assert isinstance(model, core.RunAgentInput)
    assert from_model(model) == INPUT
