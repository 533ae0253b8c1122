"""The example adapter, against pydantic-ai's own AG-UI adapter on the same scripted model."""

import asyncio

import pytest

from agui_codec import read_events
from agui_codec.client import Conversation
from agui_codec.server import EventStream
from tests.support import both_wires
from tests.support.runs import run_input, user

pytest.importorskip("pydantic_ai")

from ag_ui import core
from pydantic_ai import Agent
from pydantic_ai.models.function import DeltaThinkingPart, DeltaToolCall, FunctionModel
from pydantic_ai.ui.ag_ui import AGUIAdapter

from examples.pydantic_ai_adapter import run_agent

CONFIRM = {"name": "confirm", "description": "Asks the baker.", "parameters": {"type": "object"}}
INPUT = run_input(messages=[user("How hot?")], tools=[CONFIRM], context=[], protocolVersion="1.0")


def thought(text=None, signature=None):
    return {0: DeltaThinkingPart(content=text, signature=signature)}


def call(place, id=None, name=None, arguments=None):
    return {place: DeltaToolCall(name=name, json_args=arguments, tool_call_id=id)}


# Each script has a list of chunks for each of the model's responses.
SCRIPTS = {
    "text": [["Bake at ", "240 °C 🌲."]],
    "reasoning": [[thought("Hot, "), thought("surely."), "Hot."]],
    "signed reasoning": [[thought("Hm"), thought(signature="signed"), "Hot."]],
    "parallel calls": [
        [
            thought("Both."),
            "Let me check.",
            call(2, "c1", "oven", '{"room":'),
            call(2, arguments='"north"}'),
            call(3, "c2", "oven", '{"room":"south"}'),
        ],
        [call(0, "c3", "oven", '{"room":"east"}')],
        ["All are ", "hot."],
    ],
    "a client's tool": [["One moment.", call(1, "c1", "confirm", "{}")]],
    "the model fails": [["Let me ", OSError("overloaded")]],
    "a tool fails": [[call(0, "c1", "oven", '{"room":"cellar"}')]],
}


def scripted(script):
    responses = iter(script)

    async def stream(messages, info):
        for chunk in next(responses):
            if isinstance(chunk, Exception):
                raise chunk
            yield chunk

    agent = Agent(FunctionModel(stream_function=stream))

    @agent.tool_plain(sequential=True)
    async def oven(room: str) -> dict[str, object]:
        if room == "cellar":
            raise OSError("no oven there")
        return {"room": room, "degrees": 240}

    return agent


def folded(source, wire):
    """Returns the thread without its message ids, which are random, and the run's last event."""

    async def body():
        return [chunk async for chunk in EventStream(source, wire.content_type)]

    thread = Conversation(INPUT["messages"], on_warning=pytest.fail)
    for event in read_events(asyncio.run(body()), wire.content_type, on_warning=pytest.fail):
        thread.apply(event)
    # The official adapter gives an empty text to a message that has only calls.
    messages = [{"content": "", **message, "id": None} for message in thread.messages]
    return messages, event


@both_wires
@pytest.mark.parametrize("name", SCRIPTS)
def test_runs_fold_to_the_official_adapters_thread(wire, name):
    official = AGUIAdapter(scripted(SCRIPTS[name]), core.RunAgentInput.model_validate(INPUT))
    theirs, their_end = folded(official.run_stream(), wire)
    ours, our_end = folded(run_agent(scripted(SCRIPTS[name]), INPUT), wire)
    assert ours == theirs
    assert len(ours) > len(INPUT["messages"])
    ending = "RUN_ERROR" if "fails" in name else "RUN_FINISHED"
    assert our_end["type"] == their_end["type"] == ending
    pending = [each.get("outcome", {}).get("pendingToolCallIds") for each in (our_end, their_end)]
    assert pending == [["c1"] if name == "a client's tool" else None] * 2


@both_wires
def test_a_model_that_repeats_its_id_and_interleaves_its_calls(wire):
    first = [
        call(0, "call_0", "oven", '{"room":'),
        call(1, "call_1", "oven", '{"room":'),
        call(0, arguments='"north"}'),
        call(1, arguments='"south"}'),
    ]
    script = [first, [call(0, "call_0", "oven", '{"room":"east"}')], ["Hot."]]
    messages, last = folded(run_agent(scripted(script), INPUT), wire)
    calls = {c["id"]: c["function"]["arguments"] for m in messages for c in m.get("toolCalls", ())}
    results = {m["toolCallId"]: m["content"] for m in messages if m["role"] == "tool"}
    rooms = {"call_0": "north", "call_1": "south", "call_0--2": "east"}
    assert calls == {id: f'{{"room":"{room}"}}' for id, room in rooms.items()}
    assert results == {id: f'{{"room":"{room}","degrees":240}}' for id, room in rooms.items()}
    assert last["type"] == "RUN_FINISHED"
