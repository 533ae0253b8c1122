import copy
from random import Random

import pytest

from agui_codec import EncodeError, ProtocolError, read_events
from agui_codec.client import Conversation
from agui_codec.server import RunWriter
from tests.server.calls import INPUT, Trial
from tests.support import both_wires, nested_lists
from tests.support.runs import run_input, user


def folded(events, wire, sent=INPUT):
    conversation = Conversation(sent["messages"], sent.get("state", {}), on_warning=pytest.fail)
    for event in read_events(wire.body(events), wire.content_type, on_warning=pytest.fail):
        conversation.apply(event)
    return conversation


def types(events):
    return " ".join(event["type"] for event in events)


@pytest.fixture
def run():
    writer = RunWriter(INPUT)
    writer.start()
    return writer


@both_wires
def test_any_calls_raise_or_give_the_run_that_was_meant(wire):
    trials = [Trial(Random(seed)) for seed in range(300)]
    for trial in trials:
        conversation = folded(trial.events, wire)
        trial.check(conversation.messages, conversation.state)
    assert sum(trial.refused for trial in trials) > len(trials)
    assert len({event["type"] for trial in trials for event in trial.events}) == 25


def test_first_call_starts_the_run():
    run = RunWriter(run_input(parentRunId="p"))
    started = {"type": "RUN_STARTED", "threadId": "t", "runId": "r", "parentRunId": "p"}
    assert run.text("") == [{**started, "protocolVersion": "1.0"}]
    assert run.start() == []
    assert run.finish() == [{"type": "RUN_FINISHED", "threadId": "t", "runId": "r"}]


def test_input_may_be_an_official_model():
    core = pytest.importorskip("ag_ui.core")
    model = core.RunAgentInput.model_validate(run_input(messages=[user("hi")]))
    assert RunWriter(model).start()[0]["runId"] == "r"


@both_wires
def test_a_turn_with_parallel_calls(wire):
    run = RunWriter(run_input())
    events = [
        *run.reasoning("Hm"),
        *run.encrypted_value("signed"),
        *run.text("One "),
        *run.text("moment."),
        *run.tool_call("c1", "bake", '{"a"'),
        *run.tool_call("c2", "mix"),
        *run.tool_call("c1", None, ":1}"),
        *run.tool_result("c1", {"ok": True}),
        *run.tool_call("c2", "", "{}"),
        *run.text("Done."),
        *run.finish(usage={"inputTokens": 3}),
    ]
    thought, turn, result, last = folded(events, wire, run_input()).messages
    assert (thought["content"], thought["encryptedValue"]) == ("Hm", "signed")
    assert turn["content"] == "One moment."
    assert [call["function"]["arguments"] for call in turn["toolCalls"]] == ['{"a":1}', "{}"]
    assert (result["content"], last["content"]) == ('{"ok":true}', "Done.")
    assert events[-1]["outcome"] == {"type": "success", "pendingToolCallIds": ["c2"]}
    assert events[-1]["usage"] == [{"inputTokens": 3}]


def test_calls_share_a_message_until_a_result(run):
    first, second = run.tool_call("c1", "f")[0], run.tool_call("c2", "f")[0]
    run.tool_result("c1", "")
    third = run.tool_call("c3", "f")[0]
    assert first["parentMessageId"] == second["parentMessageId"] != third["parentMessageId"]


def test_explicit_message_ids(run):
    assert run.text("a", message_id="m1")[0]["messageId"] == "m1"
    assert [event["messageId"] for event in run.text("b")] == ["m1"]
    assert [event["messageId"] for event in run.text("c", message_id="m2")] == ["m1", "m2", "m2"]
    assert types(run.end_message()) == "TEXT_MESSAGE_END"


def test_an_emoji_that_was_cut_is_joined(run):
    events = run.text("a\ud83c") + run.text("\udf32\udf32") + run.text("\ud83c") + run.finish()
    assert [event["delta"] for event in events if "delta" in event] == ["a", "🌲\ufffd", "\ufffd"]


def test_state_that_is_changed_in_place():
    sent = copy.deepcopy(INPUT)
    run, state = RunWriter(sent), sent["state"]
    assert types(run.state(state)) == "RUN_STARTED"
    state["log"].append(entry := ["new"])
    (delta,) = run.state(state)
    entry.clear()
    assert delta["delta"] == [{"op": "add", "path": "/log/1", "value": ["new"]}]
    # Nor does the writer's copy change with the events that it gave.
    delta["delta"][0]["value"].clear()
    assert run.state(state)[0]["delta"] == [{"op": "remove", "path": "/log/1/0"}]
    assert run.state({"n": 1}) == [{"type": "STATE_SNAPSHOT", "snapshot": {"n": 1}}]


@pytest.mark.parametrize("value", [{}, None, nested_lists(127)])
def test_state_is_a_snapshot_where_the_clients_is_unknown(value):
    assert RunWriter(run_input()).state(value)[1] == {"type": "STATE_SNAPSHOT", "snapshot": value}


def test_activity_is_patched(run):
    plan = {"title": "long " * 30, "done": 0}
    assert types(run.activity("p", "PLAN", plan)) == "ACTIVITY_SNAPSHOT"
    assert run.activity("p", "PLAN", plan) == []
    assert types(run.activity("p", "PLAN", plan | {"done": 1})) == "ACTIVITY_DELTA"
    assert types(run.activity("p", "LIST", plan | {"done": 1})) == "ACTIVITY_SNAPSHOT"


def test_interrupts_suspend_subagents():
    run = RunWriter(run_input())
    outer = run.subagent("outer")
    inner = outer.subagent("inner", id="s")
    run.subagent("never used")
    assert types(inner.start_step("ask")) == (
        "RUN_STARTED SUBAGENT_STARTED SUBAGENT_STARTED STEP_STARTED"
    )
    _, first, second, last = run.finish(interrupts=[{"reason": "ask", "subagentRunId": inner.id}])
    (interrupt,) = last["outcome"]["interrupts"]
    assert first["outcome"] == {"type": "suspended", "interruptIds": [interrupt["id"]]}
    assert (second["subagentRunId"], second["outcome"]) == (outer.id, {"type": "suspended"})


def test_cancelling_reports_no_success(run):
    run.subagent("helper").start()
    stopped, finished = run.cancel()
    assert (stopped["type"], finished["outcome"]) == ("SUBAGENT_ERROR", {"type": "cancelled"})


def test_failure_does_not_complete_a_call(run):
    run.tool_call("c", "delete", '{"path":"/')
    run.text("Hm")
    ended, error = run.fail("burnt", code="oven")
    assert ended["type"] == "TEXT_MESSAGE_END"
    assert error == {"type": "RUN_ERROR", "message": "burnt", "code": "oven"}


def test_failed_subagent_leaves_no_call_waiting(run):
    helper = run.subagent("helper")
    helper.tool_call("done", "bake")
    helper.tool_result("done", "ok")
    helper.tool_call("whole", "bake", "{}")
    helper.end_tool_call("whole")
    helper.tool_call("half", "delete", '{"path":"/')
    ended, *results, failed = helper.fail("burnt")
    assert (ended["toolCallId"], ended["metadata"]) == ("half", {"agui_codec.cutOff": True})
    assert [each["toolCallId"] for each in results] == ["whole", "half"]
    assert failed["type"] == "SUBAGENT_ERROR"
    assert "outcome" not in run.finish()[-1]


def test_only_failure_may_follow_the_finish(run):
    run.finish()
    with pytest.raises(ProtocolError, match="already ended"):
        run.text("late")
    assert types(run.fail("not saved")) == "RUN_ERROR"
    with pytest.raises(ProtocolError, match="already ended"):
        run.fail("again")


def test_resumed_run_may_answer_a_call_that_the_input_lacks():
    run = RunWriter(run_input(resume=[{"interruptId": "i", "status": "resolved"}]))
    assert types(run.tool_result("c", "ok")) == "RUN_STARTED TOOL_CALL_RESULT"


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda run: run.text(None), "delta to be a string"),
        (lambda run: run.text("x", message_id="u"), "'u' belongs to another message"),
        (lambda run: run.tool_call("c"), "/toolCallName"),
        (lambda run: run.tool_call("c", "f", {"a": 1}), "delta to be a string"),
        (lambda run: run.tool_call("answered", "f"), "closed"),
        (lambda run: run.tool_result("typo", ""), "no tool call 'typo'"),
        (lambda run: run.tool_result("answered", ""), "already has a result"),
        (lambda run: run.tool_result("waiting", [{"a": object()}]), "/0/a"),
        (lambda run: run.finish_step("s"), "not running"),
        (lambda run: run.state({"a": object()}), "/snapshot/a"),
        (lambda run: run.activity("p", "PLAN", []), "expected an object"),
        (lambda run: run.finish(usage={"input_tokens": 1}), "/usage/0/input_tokens"),
        (lambda run: run.finish(interrupts=[{"id": "i", "reason": ""}] * 2), "same id"),
        (lambda run: run.fail(OSError()), "/message"),
    ],
)
def test_a_mistake_raises_and_changes_nothing(mistake, cause):
    run = RunWriter(INPUT)
    with pytest.raises((ProtocolError, EncodeError), match=cause):
        mistake(run)
    assert types(run.finish()) == "RUN_STARTED RUN_FINISHED"
