"""What a session may carry out after a writer's run, when subagents make the calls."""

from contextlib import nullcontext

import pytest

from agui_codec import decode_events
from agui_codec.client import Session
from agui_codec.server import RunWriter
from tests.support import both_wires
from tests.support.runs import run_input

TOOLS = [{"name": "confirm", "description": "Asks the baker."}]
# Providers that number their calls give the parent's and the subagent's the same id.
call_ids = pytest.mark.parametrize(("inner", "sent_as"), [("in", "in"), ("out", "out--2")])


class Agent:
    """Answers each request with the next function, which is given a writer."""

    def __init__(self, wire, *runs):
        self._wire, self._runs, self.events = wire, iter(runs), []

    def run(self, input):
        self.events = next(self._runs)(RunWriter(input))
        return nullcontext(decode_events(self._wire.body(self.events), self._wire.content_type))


def delegate(run, inner, tool):
    events = run.tool_call("out", "ask_buyer", "{}")
    buyer = run.subagent("buyer", id="s", tool_call_id="out")
    return events + buyer.tool_call(inner, tool, "{}")


def pending_ids(session):
    return [call["id"] for call in session.pending_tool_calls]


@both_wires
@call_ids
def test_subagent_calls_a_frontend_tool(wire, inner, sent_as):
    agent = Agent(
        wire,
        lambda run: delegate(run, inner, "confirm") + run.finish(),
        lambda run: run.tool_result("out", "bought") + run.text("Done.") + run.finish(),
    )
    session = Session(agent, tools=TOOLS, on_warning=pytest.fail)
    session.send("Buy flour.").wait()
    assert pending_ids(session) == agent.events[-1]["outcome"]["pendingToolCallIds"] == [sent_as]
    session.answer(sent_as, "yes")
    assert session.send().wait().text == "Done."
    results = {m["toolCallId"]: m["content"] for m in session.messages if m["role"] == "tool"}
    assert results == {"out": "bought", sent_as: "yes"}


@both_wires
@call_ids
def test_subagent_needs_approval(wire, inner, sent_as):
    def resumed(run):
        buyer = run.subagent("buyer", id="s")
        events = buyer.tool_result(inner, "paid") + buyer.finish()
        return events + run.tool_result("out", "bought") + run.finish()

    asked = {"id": "i", "reason": "tool_call", "toolCallId": inner}
    agent = Agent(
        wire, lambda run: delegate(run, inner, "pay") + run.finish(interrupts=[asked]), resumed
    )
    session = Session(agent, on_warning=pytest.fail)
    session.send("Buy flour.").wait()
    assert session.interrupts == [asked | {"toolCallId": sent_as, "subagentRunId": "s"}]
    (ended,) = [each for each in agent.events if each["type"] == "SUBAGENT_FINISHED"]
    assert ended["outcome"] == {"type": "suspended", "interruptIds": ["i"]}
    assert pending_ids(session) == []
    session.resume({"i": True}).wait()
    results = {m["toolCallId"]: m["content"] for m in session.messages if m["role"] == "tool"}
    assert results == {"out": "bought", sent_as: "paid"}


@both_wires
def test_pending_hands_over_an_approved_call(wire):
    asked = [{"id": "i", "reason": "tool_call", "toolCallId": "c"}]
    agent = Agent(
        wire,
        lambda run: run.tool_call("c", "confirm") + run.finish(interrupts=asked, pending=["c"]),
        lambda run: run.finish(pending=["c"]),
    )
    session = Session(agent, tools=TOOLS, on_warning=pytest.fail)
    session.send("Buy flour.").wait()
    assert pending_ids(session) == []
    session.resume({"i": True}).wait()
    assert pending_ids(session) == ["c"]


@pytest.mark.parametrize(
    ("pending", "declared"),
    [(None, ["c--2"]), ([], None), (["c"], ["c"]), (["c", "c"], ["c", "c--2"])],
)
def test_pending_replaces_the_default(pending, declared):
    run = RunWriter(run_input(tools=TOOLS))
    run.tool_call("c", "send_mail", "{}")
    run.tool_call("c", "confirm", "{}")
    finished = run.finish(pending=pending)[-1]
    assert finished.get("outcome", {}).get("pendingToolCallIds") == declared


def test_a_pending_call_suspends_its_subagent_and_those_above_it():
    run = RunWriter(run_input(tools=TOOLS))
    run.subagent("idle", id="idle").start()
    run.subagent("outer", id="outer").subagent("inner", id="inner").tool_call("c", "confirm")
    ended = [each for each in run.finish() if each["type"] == "SUBAGENT_FINISHED"]
    outcomes = {each["subagentRunId"]: each.get("outcome", {}).get("type") for each in ended}
    assert outcomes == {"inner": "suspended", "outer": "suspended", "idle": None}


def test_a_later_run_gives_each_agent_its_own_call():
    first = RunWriter(run_input())
    delegate(first, "out", "pay")
    later = RunWriter(run_input(messages=first.messages))
    assert later.tool_result("out", "refused")[-1]["toolCallId"] == "out"


def test_subagents_number_a_shared_message_id():
    run = RunWriter(run_input())
    run.text("Asking.", message_id="m")
    outer = run.subagent("outer")
    outer.text("Asking too.", message_id="m")
    (started,) = outer.subagent("inner", parent_message_id="m").start()
    assert started["parentMessageId"] == "m--2"
    assert [each["id"] for each in run.messages] == ["m", "m--2"]
