"""The official SDK's models are taken wherever a dict of the protocol is."""

import pytest
from ag_ui import core

from agui_codec import Pipeline, check_events, compact_events
from agui_codec.client import Conversation, ReplayTransport, Session
from agui_codec.sdk import from_model, to_model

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


def fed(events):
    pipeline = Pipeline()
    return [checked for event in events for checked in pipeline.feed(event)]


@pytest.mark.parametrize("door", [fed, check_events, compact_events])
def test_events(door):
    assert list(door(MODELS)) == EVENTS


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
    interrupt = {"id": "i", "reason": "confirmation"}
    session = Session(
        transport,
        messages=[core.UserMessage(**QUESTION)],
        tools=[core.Tool(**TOOL)],
        interrupts=[core.Interrupt(**interrupt)],
    )
    assert session.interrupts == [interrupt]
    assert session.resume({"i": True}).wait().status == "success"
    assert session.messages == [QUESTION, ANSWER]
    assert transport.requests[0]["tools"] == [TOOL]


def test_message_is_converted_both_ways():
    assert to_model(QUESTION) == core.UserMessage(**QUESTION)
    assert from_model(core.UserMessage(**QUESTION)) == QUESTION


def test_run_input_is_converted_both_ways():
    run_input = {**IDS, "messages": [QUESTION], "tools": [TOOL], "context": []}
    model = to_model(run_input)
    assert isinstance(model, core.RunAgentInput)
    assert from_model(model) == run_input
