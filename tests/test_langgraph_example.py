"""The example adapter for LangGraph, in a conversation with a `Session`."""

import pytest

from agui_codec.client import HttpTransport, Session
from tests.support import PROTOBUF, both_wires
from tests.support.langgraph_app import PICK_FLOUR, serve_bakery


def subagent_updates(run):
    return [(each.name, each.status) for each in run.updates() if each.kind == "subagent"]


@both_wires
def test_two_turns(server, wire):
    url, _, orders = serve_bakery(server)
    transport = HttpTransport(url, protobuf=wire is PROTOBUF)
    session = Session(transport, tools=[PICK_FLOUR], on_warning=pytest.fail)
    for flour, is_approved, outcome in (
        ("rye", True, "rye ordered"),
        ("spelt", False, "not ordered"),
    ):
        run = session.send("Stock up.")
        types = [each["type"] for each in run if each["type"].startswith("TEXT_MESSAGE")]
        assert types.count("TEXT_MESSAGE_END") == 2
        assert types[: types.index("TEXT_MESSAGE_END")].count("TEXT_MESSAGE_START") == 2
        assert sorted(run.text.split("\n\n")) == ["Flour is low.", "The oven is hot."]

        (call,) = session.pending_tool_calls
        assert call["function"]["name"] == "pick_flour"
        session.answer(call["id"], flour)
        assert subagent_updates(session.send()) == [("buyer", "started"), ("buyer", "suspended")]

        (asked,) = session.interrupts
        assert (asked["message"], session.pending_tool_calls) == (f"Order {flour}?", [])
        assert flour not in orders
        run = session.resume({asked["id"]: {"approved": is_approved}})
        assert subagent_updates(run) == [("buyer", "started"), ("buyer", "finished")]
        assert (run.status, run.text) == ("success", f"Done. Flour: {outcome}.")
        assert run.new_messages[-2]["subagentRunId"] == asked["subagentRunId"]
    assert orders == ["rye"]
    calls = [call["id"] for each in session.messages for call in each.get("toolCalls", ())]
    assert calls == [each["toolCallId"] for each in session.messages if each["role"] == "tool"]


def test_a_new_message_in_place_of_an_approval(server):
    url, graph, orders = serve_bakery(server)
    session = Session(HttpTransport(url), "t", tools=[PICK_FLOUR], on_warning=bool)
    session.send("Stock up.").wait()
    session.answer(session.pending_tool_calls[0]["id"], "rye")
    session.send().wait()
    session.drop_interrupts()
    assert session.send("Start over.").wait().status == "success"
    assert (len(session.pending_tool_calls), orders) == (1, [])
    seen = graph.get_state({"configurable": {"thread_id": "t"}}).values["messages"]
    assert " ".join(each.type for each in seen) == "human ai ai ai tool human ai ai ai"
