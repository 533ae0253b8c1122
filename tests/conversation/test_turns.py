"""An id belongs to its turn, and only what the application may carry out now is pending."""

import json

import pytest

from agui_codec import ProtocolError
from tests.support import both_wires
from tests.support.runs import FAILED, FINISHED, STARTED, event, snapshot, user
from tests.support.threads import (
    NOT_REPORTED,
    TOOL,
    asks,
    call,
    holder,
    outline,
    result,
    text,
)

pytestmark = both_wires
KG = ['{"kg":2}']


def declares(*call_ids):
    return FINISHED | {"outcome": {"type": "success", "pendingToolCallIds": [*call_ids]}}


def contents(messages):
    return [message.get("content") for message in messages]


class TestIdsThatEachTurnUses:
    @pytest.mark.parametrize("second", ["Not yet.", "No", "N"])
    def test_for_its_answer(self, thread, wire, with_restored, second):
        runs = [[STARTED, *text(each, message_id="msg_1"), FINISHED] for each in ("No", second)]
        it = thread(wire, runs)
        it.send("Is it done?")
        for each in with_restored(it, runs[1:]):
            assert each.send("And now?").text == second
            assert contents(each.session.messages) == ["Is it done?", "No", "And now?", second]
            assert (each.ids[1::2], each.warned) == (["msg_1", "msg_1-turn-2"], ["reused-id"])

    def test_later_events_find_the_renamed_message(self, thread, wire, with_restored):
        secret = event(
            "REASONING_ENCRYPTED_VALUE", subtype="message", entityId="m", encryptedValue="e"
        )
        more = [STARTED, *text("!"), *call(parentMessageId="m"), secret, FINISHED]
        it = thread(wire, [*[[STARTED, *text("Hi"), FINISHED]] * 2, more])
        it.send("One.")
        it.send("Two.")
        for each in with_restored(it, [more]):
            each.send()
            _, first, _, second = each.session.messages
            assert first == {"id": "m", "role": "assistant", "content": "Hi"}
            assert (second["content"], second["encryptedValue"]) == ("Hi!", "e")
            assert outline([second]) == [KG]

    def test_for_reasoning_and_an_answer(self, thread, wire):
        it = thread(wire, [[STARTED, *text("Hm", kind="thought"), *text("Hi"), FINISHED]] * 3)
        for _ in range(3):
            it.send("Go.")
        assert contents(it.session.messages) == ["Go.", "Hm", "Hi"] * 3
        assert len(set(it.ids)) == 9

    @pytest.mark.parametrize("parents", ["abd", "aaa", None])
    @pytest.mark.parametrize("made", [["{}", "{}"], ['{"on":true}', '{"on":false}', '{"on":true}']])
    def test_for_a_frontend_call(self, thread, wire, parents, made):
        runs = []
        for place, arguments in enumerate(made):
            named = {"parentMessageId": parents[place]} if parents else {}
            runs += [[STARTED, *call(arguments, "call_0", **named), FINISHED], [STARTED, FINISHED]]
        it, expected = thread(wire, runs, tools=[TOOL]), []
        for arguments in made:
            it.send("Go.")
            assert it.pending == [arguments]
            it.session.answer("call_0", "done")
            it.send()
            expected += ["user", [arguments], "tool"]
            assert it.request == expected

    def test_for_a_backend_call_and_its_result(self, thread, wire):
        made = ['{"on":true}', '{"on":false}', '{"on":true}']
        runs = [[STARTED, *call(each), result("r", "ok"), FINISHED] for each in made]
        it = thread(wire, runs)
        for _ in range(4):
            it.send("Go.")
        assert it.request == [item for each in made for item in ("user", [each], "tool")] + ["user"]
        assert len(set(it.ids)) == 10


def test_model_still_sees_a_call_whose_result_was_not_reported(thread, wire, with_restored):
    run = [STARTED, *call(toolCallName="send_mail"), *text("Sent."), FINISHED]
    it = thread(wire, [run], tools=[TOOL])
    it.send("Write to Ada.")
    for each in with_restored(it, tools=[TOOL]):
        assert each.pending == []
        sent = each.send("Thanks.").input["messages"]
        assert outline(sent) == ["user", KG, "tool", "assistant", "user"]
        assert (sent[2]["content"], each.warned) == (NOT_REPORTED, ["closed-call"])


def test_activity_with_the_id_of_an_answer(thread, wire):
    shown = event("ACTIVITY_SNAPSHOT", messageId="m", activityType="oven", content={})
    it = thread(wire, [[STARTED, *text("Hi"), shown, *text("!"), FINISHED]])
    assert it.send().text == "Hi!"
    assert (contents(it.session.messages), it.warned) == (["Hi!", {}], ["reused-id"])


class TestSubagent:
    DELEGATES = (
        *call("[1]", "task", toolCallName="delegate"),
        event("SUBAGENT_STARTED", "s", name="baker", parentToolCallId="task"),
        *call(subagentRunId="s"),
        event("SUBAGENT_FINISHED", "s"),
    )

    @pytest.mark.parametrize(
        ("ending", "tools"), [(FINISHED, [TOOL]), (declares("c"), [TOOL]), (declares("c"), [])]
    )
    def test_calls_a_frontend_tool(self, thread, wire, with_restored, ending, tools):
        last = [STARTED, result("r", "baked", "task"), FINISHED]
        it = thread(wire, [[STARTED, *self.DELEGATES, ending], last], tools=tools)
        it.send("Go.")
        for each in with_restored(it, [last], tools=tools):
            assert each.pending == KG
            each.session.answer("c", "done")
            each.send()
            assert (each.request, each.warned) == (["user", ["[1]"], KG, "tool"], [])
            assert outline(each.session.messages) == ["user", ["[1]"], "tool", KG, "tool"]

    def test_needs_approval(self, thread, wire, with_restored):
        said = text("May I?", message_id="q")
        run = [STARTED, *self.DELEGATES[:2], *said, *self.DELEGATES[2:], asks(subagentRunId="s")]
        it = thread(wire, [run])
        it.send("Go.")
        for each in with_restored(it):
            assert each.pending == []
            each.resume({"i": True})
            assert (each.request, each.warned) == (["user", ["[1]"], "assistant", KG], [])


@pytest.mark.parametrize("tools", [[TOOL], []], ids=["frontend", "backend"])
class TestApproval:
    @pytest.fixture
    def decided(self, thread, wire, with_restored, tools):
        """Gives threads that were restored before the decision, after it, and never."""

        def play(*events):
            it = thread(wire, [[STARTED, *call(), asks()], [STARTED, *events]], tools=tools)
            it.send(user("Go."))
            threads = with_restored(it, [[STARTED, *events]], tools=tools)
            for each in threads:
                assert each.pending == []
                each.resume({"i": True})
            return [threads[0], *with_restored(it, tools=tools)]

        return play

    @pytest.mark.parametrize(
        "events",
        [
            [*text("Not baked."), FINISHED],
            [FAILED],
            [*call()[:2]],
            [snapshot(user("Go."), holder("renamed", '{"kg": 2}')), FINISHED],
        ],
        ids=["refused", "failed", "cut", "snapshot"],
    )
    def test_call_that_is_not_handed_over_is_never_pending(self, decided, events):
        for each in decided(*events):
            assert each.pending == []
            each.session.drop_interrupts()
            assert each.pending == []

    @pytest.mark.parametrize("events", [[declares("c")], [*call(), FINISHED]])
    def test_call_that_is_handed_over_is_pending(self, decided, events):
        assert [each.pending for each in decided(*events)] == [KG] * 3

    def test_edited_arguments_hold(self, decided):
        assert [each.pending for each in decided(*call("[3]"), FINISHED)] == [["[3]"]] * 3

    def test_dropping_it_makes_nothing_pending(self, thread, wire, with_restored, tools):
        run = [STARTED, *call(), *call("{}", "d", toolCallName="confirm"), asks()]
        it = thread(wire, [run], tools=tools)
        it.send("Go.")
        for dropping in with_restored(it, tools=tools):
            dropping.session.drop_interrupts()
            assert [each.pending for each in with_restored(dropping, tools=tools)] == [[], []]

    @pytest.mark.parametrize("first", ["r", "m"])
    def test_rewinding_to_a_refusal_makes_nothing_pending(
        self, decided, with_restored, tools, first
    ):
        it = decided(result("r", "Refused."), *text("Not baked."), FINISHED)[-1]
        it.session.rewind(first)
        assert [each.pending for each in with_restored(it, tools=tools)] == [[], []]


class TestPendingCalls:
    def test_beside_an_approval(self, thread, wire, with_restored):
        others = [*call("[1]", "d"), *call("[2]", "e", toolCallName="fry")]
        it = thread(wire, [[STARTED, *call(), *others, asks()]], tools=[TOOL])
        it.send("Go.")
        for each in with_restored(it, tools=[TOOL]):
            assert each.pending == ["[1]"]
            with pytest.raises(ProtocolError, match="'d' needs an answer"):
                each.session.resume({"i": True})

    def test_that_another_kind_of_interrupt_names(self, thread, wire, with_restored):
        runs = [[STARTED, *call(), asks()], [STARTED, asks(reason="client_tool")]]
        it = thread(wire, runs, tools=[TOOL])
        it.send("Go.")
        it.resume({"i": True})
        assert [each.pending for each in with_restored(it, tools=[TOOL])] == [KG, KG]

    def test_declared_call_to_another_tool(self, thread, wire, with_restored):
        it = thread(wire, [[STARTED, *call(toolCallName="fry"), declares("c")]], tools=[TOOL])
        it.send("Go.")
        for each in with_restored(it, tools=[TOOL]):
            assert each.pending == KG
            each.session.answer("c", "fried")
            assert "agui_codec" not in json.dumps(each.send().input["messages"])

    def test_error_needs_no_content(self, thread, wire):
        it = thread(wire, [[STARTED, *call(), *call("{}", "d"), FINISHED]], tools=[TOOL])
        it.send("Go.")
        with pytest.raises(TypeError, match="content, or an error"):
            it.session.answer("c")
        it.session.answer("c", error="No oven.")
        it.session.answer("d", None)
        sent = it.send().input["messages"][2::2]
        assert [(each["content"], each.get("error")) for each in sent] == [
            ("No oven.", "No oven."),
            ("null", None),
        ]
