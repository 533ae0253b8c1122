import copy
from datetime import date
from random import Random

import pytest

from agui_codec import EncodeError, ProtocolError, decode_events, encode_sse, read_events
from agui_codec.client import Conversation
from agui_codec.schema.protocol import EVENT
from agui_codec.server import RunWriter, state_patch
from tests.server.calls import INPUT, Trial, folded, with_every_field
from tests.support import both_wires, nested_lists
from tests.support.runs import run_input, user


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
        assert trial.run.messages == conversation.messages
    assert sum(trial.refused for trial in trials) > len(trials)
    assert len({event["type"] for trial in trials for event in trial.events}) == 28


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
    run = RunWriter(run_input(tools=[{"name": "mix", "description": ""}]))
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
        *run.finish(usage={"input_tokens": 3, "outputTokens": 4}),
    ]
    thought, turn, result, last = folded(events, wire, run_input()).messages
    assert (thought["content"], thought["encryptedValue"]) == ("Hm", "signed")
    assert turn["content"] == "One moment."
    assert [call["function"]["arguments"] for call in turn["toolCalls"]] == ['{"a":1}', "{}"]
    assert (result["content"], last["content"]) == ('{"ok":true}', "Done.")
    assert events[-1]["outcome"] == {"type": "success", "pendingToolCallIds": ["c2"]}
    assert events[-1]["usage"] == [{"inputTokens": 3, "outputTokens": 4}]


def test_calls_share_a_message_until_a_result(run):
    first, second = run.tool_call("c1", "f")[0], run.tool_call("c2", "f")[0]
    run.tool_result("c1", "")
    third = run.tool_call("c3", "f")[0]
    assert first["parentMessageId"] == second["parentMessageId"] != third["parentMessageId"]


def test_explicit_message_ids(run):
    assert run.text("a", message_id="m1")[0]["messageId"] == "m1"
    assert [event["messageId"] for event in run.text("b")] == ["m1"]
    assert [event["messageId"] for event in run.text("c", message_id="m2")] == ["m2", "m2"]
    assert types(run.end_message()) == "TEXT_MESSAGE_END TEXT_MESSAGE_END"


def test_steps_with_one_name_are_sent_as_one(run):
    written = [run.start_step("s"), run.start_step("s"), run.finish_step("s"), run.start_step("s")]
    written += [run.finish_step("s"), run.finish_step("s")]
    assert list(map(types, written)) == ["STEP_STARTED", "", "", "", "", "STEP_FINISHED"]
    assert types(run.start_step("s") + run.start_step("s") + run.finish()) == (
        "STEP_STARTED STEP_FINISHED RUN_FINISHED"
    )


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
        (lambda run: run.text("x", message_id=7), "id to be a string"),
        (lambda run: run.activity("u", "PLAN", {}), "'u' belongs to another message"),
        (lambda run: run.tool_call("c"), "/toolCallName"),
        (lambda run: run.tool_call("c", "f", {"a": 1}), "delta to be a string"),
        (lambda run: run.finish(pending=["answered"]), "no tool call 'answered' is waiting"),
        (lambda run: run.finish(interrupts=[{"reason": ""}], pending=["waiting"]), "declare"),
        (lambda run: run.text("x", role="model"), "role 'model'"),
        (lambda run: run.text("x", metadata=[]), "/metadata"),
        (lambda run: run.start(timestamp="now"), "/timestamp"),
        (lambda run: run.custom("acme.x", object()), "/value"),
        (lambda run: run.messages_snapshot([{"id": "m", "role": "model"}]), "role 'model'"),
        (lambda run: run.tool_result("typo", ""), "no tool call 'typo'"),
        (lambda run: run.tool_result("answered", ""), "already has a result"),
        (lambda run: run.tool_result("waiting", [{"a": object()}]), "/0/a"),
        (lambda run: run.finish_step("s"), "not running"),
        (lambda run: run.state({"a": object()}), "/snapshot/a"),
        (lambda run: run.activity("p", "PLAN", []), "expected an object"),
        (lambda run: run.finish(usage={"input_tokens": 1, "inputTokens": 2}), "/0/input_tokens"),
        (lambda run: run.finish(interrupts=[{"id": "i", "reason": ""}] * 2), "same id"),
        (lambda run: run.fail(OSError()), "/message"),
    ],
)
def test_a_mistake_raises_and_changes_nothing(mistake, cause):
    run = RunWriter(INPUT)
    with pytest.raises((ProtocolError, EncodeError), match=cause):
        mistake(run)
    assert types(run.finish()) == "RUN_STARTED RUN_FINISHED"


@both_wires
def test_messages_are_the_clients_at_every_moment(wire):
    run, thread = RunWriter(INPUT), Conversation(INPUT["messages"], on_warning=pytest.fail)
    for method, *arguments in [
        ("reasoning", "H"),
        ("reasoning", "m"),
        ("text", "One "),
        ("text", "moment"),
        ("messages_snapshot",),
        ("text", "."),
        ("tool_call", "c", "f", "{"),
        ("tool_call", "c", None, '"a"'),
        ("activity", "p", "PLAN", {"done": 0}),
        ("messages_snapshot",),
        ("tool_call", "c", None, ":1}"),
        ("tool_result", "waiting", "late"),
        ("fail", "burnt"),
    ]:
        for event in decode_events(
            [wire.body(getattr(run, method)(*arguments))], wire.content_type
        ):
            thread.apply(event)
        assert run.messages == thread.messages
        run.messages[-1].clear()
    turn = thread.messages[-2]
    assert turn["content"] == "One moment."
    assert turn["toolCalls"][0]["function"]["arguments"] == '{"a":1}'


@both_wires
def test_a_snapshot_spares_the_activities_that_a_request_leaves_out(wire):
    old = {"id": "old", "role": "activity", "activityType": "PLAN", "content": {}}
    run = RunWriter(run_input())
    events = run.activity("new", "PLAN", {}) + run.messages_snapshot() + run.finish()
    thread = folded(events, wire, run_input(messages=[old]))
    assert [message["id"] for message in thread.messages] == ["old", "new"]


@both_wires
def test_a_snapshot_of_other_messages_replaces_the_thread(wire):
    core = pytest.importorskip("ag_ui.core")
    run = RunWriter(INPUT)
    events = run.text("Draft") + run.tool_call("c", "f", "{")
    events += run.messages_snapshot([core.UserMessage(id="summary", content="So far")])
    with pytest.raises(ProtocolError, match="no tool call 'c'"):
        run.tool_result("c", "")
    events += run.text("Hi", message_id="a") + run.finish()
    assert [message["content"] for message in run.messages] == ["So far", "Hi"]
    warnings = []
    assert folded(events, wire, on_warning=warnings.append).messages == run.messages
    assert [each.kind for each in warnings] == ["dropped-call"]
    assert "outcome" not in events[-1]


@both_wires
def test_every_optional_field_can_be_given(wire):
    seen = {}
    for ending in (
        lambda run, **named: run.finish(1, **named),
        lambda run, **named: run.fail("m", "c", **named),
        RunWriter.cancel,
    ):
        body = wire.body(with_every_field(ending))
        for event in read_events(body, wire.content_type, on_warning=pytest.fail):
            seen.setdefault(event["type"], set()).update(event)
    for event_type, record in EVENT.members.items():
        if event_type in ("REASONING_START", "REASONING_END"):
            # These only bracket the reasoning message, whose own events take the fields.
            assert seen[event_type] == set(record.fields) - {"metadata", "rawEvent"}
        elif not event_type.endswith("_CHUNK"):
            assert seen[event_type] == set(record.fields), event_type


def test_fields_go_on_the_calls_own_event_and_its_time_on_all():
    run = RunWriter(run_input())
    events = run.text("a") + run.tool_call("c", "f", "{}", raw_event=1, timestamp=7)
    assert [each["type"] for each in events if "rawEvent" in each] == ["TOOL_CALL_START"]
    assert [each.get("timestamp") for each in events] == [None, None, None, 7, 7, 7]
    (late,) = run.tool_call("c", None, "", metadata={"k": 1})
    assert (late["delta"], run.messages[0]["toolCalls"][0]["metadata"]) == ("", {"k": 1})
    assert run.tool_call("c", None, "", metadata=None) == []


@pytest.mark.parametrize("keyword", ["metdata", "rawEvent", "subagent_run_id", "step_name"])
def test_an_unknown_keyword_is_refused(run, keyword):
    with pytest.raises(TypeError, match=keyword):
        run.start_step("s", **{keyword: "x"})
    assert types(run.finish()) == "RUN_FINISHED"


@both_wires
def test_custom_and_raw_events_keep_their_place(wire):
    run = RunWriter(run_input())
    helper = run.subagent("helper")
    events = helper.raw(1) + run.text("a") + run.custom("acme.x", 2) + run.text("b") + run.finish()
    assert types(read_events(wire.body(events), wire.content_type)) == (
        "RUN_STARTED SUBAGENT_STARTED RAW TEXT_MESSAGE_START TEXT_MESSAGE_CONTENT CUSTOM "
        "TEXT_MESSAGE_CONTENT SUBAGENT_FINISHED TEXT_MESSAGE_END RUN_FINISHED"
    )
    assert events[2]["subagentRunId"] == helper.id
    with pytest.warns(UserWarning, match="vendor prefix"):
        RunWriter(run_input()).custom("progress", 1)


def rows():
    return [{"id": n, "name": f"row {n}", "done": 0, "tags": ["a", "b"]} for n in range(1000)]


@both_wires
@pytest.mark.parametrize(
    ("change", "operation"),
    [
        (lambda rows: rows[500].update(done=False), ("replace", "/rows/500/done")),
        (lambda rows: rows[500].update(done=date(2026, 3, 1)), ("replace", "/rows/500/done")),
        (lambda rows: rows[500].update(tags=("a", "b", "c")), ("add", "/rows/500/tags/2")),
        (lambda rows: rows[500].update(done=float("nan")), ("replace", "/rows/500/done")),
        (lambda rows: rows.insert(0, {"id": -1}), ("add", "/rows/0")),
        (lambda rows: rows.pop(), ("remove", "/rows/999")),
    ],
)
def test_one_change_in_a_large_state(wire, change, operation):
    sent, state = run_input(state={"rows": rows()}), {"rows": rows()}
    run = RunWriter(sent)
    change(state["rows"])
    events = run.state(state)
    assert [(each["op"], each["path"]) for each in events[1]["delta"]] == [operation]
    assert run.state(state) == []
    assert state_patch(folded(events + run.finish(), wire, sent).state, state) == []


def test_a_change_is_checked_like_a_whole_state():
    run, state = RunWriter(run_input(state={"rows": rows()})), {"rows": rows()}
    for bad in object(), state, nested_lists(125):
        state["rows"][500]["done"] = bad
        with pytest.raises(EncodeError):
            run.state(state)
    assert types(run.state({"rows": rows()})) == "RUN_STARTED"


def test_one_change_in_a_large_state_encodes_and_copies_only_itself(monkeypatch):
    run, state = RunWriter(run_input(state={"rows": rows()})), {"rows": rows()}
    sizes = []

    def measured(event):
        sizes.append(len(frame := encode_sse(event)))
        return frame

    for module in "server.client_view", "conversation.content":
        monkeypatch.setattr(f"agui_codec.{module}.encode_sse", measured)
    state["rows"][500]["done"] = 1
    assert types(run.state(state)) == "RUN_STARTED STATE_DELTA"
    assert max(sizes) < 200
