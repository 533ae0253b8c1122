"""Untidy threads that real agents have made, each with the thread and the request that it gives."""

import json

import pytest

from agui_codec import ProtocolError, decode_events
from agui_codec.client import Session
from tests.support import CORPUS, both_wires
from tests.support.runs import FAILED, FINISHED, STARTED, chunk, snapshot, user
from tests.support.threads import (
    CANCELLED,
    TOOL,
    Wired,
    answer,
    asks,
    call,
    holder,
    outline,
    result,
    text,
)

pytestmark = both_wires
KG = ['{"kg":2}']


def recorded(name):
    return list(decode_events((CORPUS / "recordings" / f"{name}.sse").read_bytes()))


class TestCallWithoutAResult:
    @pytest.mark.parametrize(
        ("name", "kept"),
        [("copilotkit", ["book_train"]), ("agent-framework", ["book_train", "confirm_changes"])],
    )
    def test_after_an_approval(self, thread, wire, with_restored, name, kept):
        runs = [recorded(f"{name}-approval-{number}") for number in (1, 2)]
        it = thread(wire, runs)
        it.send(user("Book it.", "user-1"))
        asked = json.loads(json.dumps(it.session.messages))
        resumed = it.resume({it.session.interrupts[0]["id"]: {"approved": True}})
        assert (resumed.input["messages"], it.warned) == (asked, [])
        for each in with_restored(it):
            assert each.pending == []
            sent = each.send("Thanks.").input["messages"]
            names = [c["function"]["name"] for m in sent for c in m.get("toolCalls", ())]
            assert (names, outline(sent).count("tool")) == (kept, len(kept))
            assert each.warned == ["closed-call"]

    def test_in_an_earlier_turn(self, thread, wire):
        it = thread(wire, [], messages=[user(""), holder("a", "{}"), user("", "v")])
        it.send()
        assert (it.request, it.warned) == (["user", ["{}"], "tool", "user"], ["closed-call"])

    @pytest.mark.parametrize(("tools", "closing"), [([TOOL], "error"), ([], "tool")])
    def test_that_a_new_message_cuts_in_on(self, thread, wire, with_restored, tools, closing):
        it = thread(wire, [[STARTED, *call(), FAILED]], tools=tools)
        it.send("Go.")
        for each in with_restored(it, tools=tools):
            each.send("More.")
            each.send("And more.")
            assert each.request == ["user", KG, closing, "user", "user"]
            assert each.warned == ["closed-call"]

    def test_is_closed_for_a_request_that_only_tries_again(self, thread, wire, with_restored):
        it = thread(wire, [[STARTED, *call(), *call("[2]", "d"), result(), FAILED]])
        it.send("Go.")
        for each in with_restored(it):
            each.send()
            assert each.request == ["user", KG, "tool", ["[2]"], "tool"]
            assert outline(each.session.messages) == each.request[:-1]

    @pytest.mark.parametrize("ending", [asks(toolCallId="d"), FINISHED], ids=["asks", "hands over"])
    def test_is_closed_once_its_agent_goes_on_from_its_approval(
        self, thread, wire, with_restored, ending
    ):
        second = [STARTED, *call("[2]", "d"), ending]
        it = thread(wire, [[STARTED, *call(), asks()], second, [STARTED, FAILED]])
        it.send("Go.")
        it.resume({"i": True})
        for each in with_restored(it, [[STARTED, FAILED]]):
            if each.pending:
                each.session.answer("d", "done")
            for _ in range(2):
                each.resume({"i": True}) if each.session.interrupts else each.send()
                assert each.request[:4] == ["user", KG, "tool", ["[2]"]]

    @pytest.mark.parametrize(
        ("before", "after"),
        [(call("[2]", "d"), []), ([], call("[2]", "d", subagentRunId="s"))],
        ids=["asked one by one", "delegated"],
    )
    def test_is_sent_as_it_is_with_a_later_approval(
        self, thread, wire, with_restored, before, after
    ):
        runs = [[STARTED, *call(), *before, asks()], [STARTED, *after, asks(toolCallId="d")]]
        it = thread(wire, runs)
        it.send("Go.")
        it.resume({"i": True})
        for each in with_restored(it):
            each.resume({"i": True})
            assert (each.request, each.warned) == (["user", KG, ["[2]"]], [])

    def test_agent_framework_gets_one_confirm_changes_in_a_message(self, thread, wire):
        prompts = [
            call(f"[{n}]", n, toolCallName="confirm_changes", parentMessageId="a") for n in "12"
        ]
        first = [STARTED, *call(parentMessageId="a"), *prompts[0], *prompts[1], asks()]
        it = thread(wire, [first, [STARTED, result(), FINISHED]])
        it.send("Go.")
        it.resume({"i": True})
        assert (it.request, it.warned) == (["user", [*KG, "[1]"]], ["unanswered-call"])
        for _ in range(2):
            it.send("More.")
            assert it.request[:5] == ["user", [*KG, "[1]"], "tool", "tool", "user"]

    def test_is_resumed_by_an_interrupt_that_names_none(self, thread, wire, with_restored):
        outcome = {"type": "interrupt", "interrupts": [{"id": "i", "reason": "input"}]}
        it = thread(wire, [[STARTED, *call(), *text("Sure?"), FINISHED | {"outcome": outcome}]])
        it.send("Go.")
        for each in with_restored(it):
            each.resume({"i": True})
            assert (each.request, each.warned) == (["user", KG, "assistant"], [])

    def test_approved_frontend_call_is_not_pending_after_a_restore(
        self, thread, wire, with_restored
    ):
        it = thread(wire, [[STARTED, *call(), asks()]], tools=[TOOL])
        it.send("Go.")
        it.resume({"i": True})
        for each in with_restored(it, tools=[TOOL]):
            assert each.pending == []
            each.send()
            assert each.request == ["user", KG, "error"]


@pytest.mark.parametrize("is_restored", [False, True])
class TestAnsweredCallThatIsStreamedAgain:
    @pytest.fixture
    def again(self, thread, wire, with_restored, is_restored):
        def play(*events, message=None):
            first = [STARTED, *call('{"a":1,"b":[2]}', parentMessageId="a"), FINISHED]
            it = thread(wire, [first, [STARTED, *events]], tools=[TOOL])
            it.send("Go.")
            it.session.answer("c", "paid")
            it = with_restored(it, [[STARTED, *events]], tools=[TOOL])[not is_restored]
            it.send(message)
            return it

        return play

    @pytest.mark.parametrize("parent", [{}, {"parentMessageId": "a"}])
    @pytest.mark.parametrize("arguments", ['{"a":1,"b":[2]}', '{ "b": [2.0], "a": 1 }'])
    def test_is_an_echo(self, again, parent, arguments):
        it = again(*call(arguments, **parent), FINISHED)
        assert (it.pending, len(it.ids), it.warned) == ([], 3, ["repeated-call"])

    @pytest.mark.parametrize("arguments", ["", '{"a', '{"b": [2], "a'])
    def test_leaves_nothing_if_it_is_cut_off(self, again, arguments):
        assert len(again(*call(arguments)[:2], FAILED).ids) == 3

    @pytest.mark.parametrize(
        "events",
        [
            [*call('{"a":true,"b":[2]}'), FINISHED],
            [*call('{"a":1,"b":[2]}', toolCallName="fry"), FINISHED],
            [*call('{"a":1,"b":[2]}', parentMessageId="b"), FINISHED],
            [*call('{"a":1,"b":[2]}'), asks()],
            [
                *call('{"a":1,"b":[2]}'),
                FINISHED | {"outcome": {"type": "success", "pendingToolCallIds": ["c"]}},
            ],
        ],
        ids=["arguments", "name", "parent", "interrupt", "declared"],
    )
    def test_is_new(self, again, events):
        it = again(*events)
        assert outline(it.session.messages)[2:] == ["tool", [events[1]["delta"]]]
        is_ours = events[0]["toolCallName"] == "bake" and not it.session.interrupts
        assert it.pending == [events[1]["delta"]] * is_ours

    def test_in_a_new_turn(self, again):
        it = again(*call('{"a":1,"b":[2]}', parentMessageId="a"), FINISHED, message="Again.")
        assert (it.pending, it.ids[-1]) == (['{"a":1,"b":[2]}'], "a-turn-2")

    def test_in_interleaved_chunks(self, again):
        pieces = [("c", ""), ("d", "["), ("c", '{"a":1,'), ("d", "]"), ("c", '"b":[2]}')]
        chunks = [chunk("call", name, toolCallName="bake", delta=piece) for name, piece in pieces]
        assert again(*chunks, FINISHED).pending == ["[]"]

    def test_with_the_agents_own_result(self, again):
        it = again(*call('{"a":1,"b":[2]}'), result("r", "real"), FINISHED)
        assert [each.get("content") for each in it.session.messages] == ["Go.", None, "real"]


def test_call_that_was_only_closed_may_be_made_again(thread, wire):
    it = thread(wire, [[STARTED, *call(), CANCELLED], [STARTED, *call(), FINISHED]])
    it.send("Go.")
    it.send("Try again.")
    assert it.pending == KG


def test_equal_call_of_a_later_turn_keeps_its_own_result(thread, wire):
    it = thread(wire, [[STARTED, *call(), result(each, each), FINISHED] for each in ("12", "13")])
    it.send("The time?")
    it.send("And now?")
    assert outline(it.session.messages) == ["user", KG, "tool"] * 2


class TestSnapshot:
    @pytest.mark.parametrize("holder_id", ["a", "new"])
    def test_without_a_streamed_result(self, thread, wire, holder_id):
        told = snapshot(holder(holder_id, '{"kg": 2}'))
        it = thread(wire, [[STARTED, *call(parentMessageId="a"), result(), told, FINISHED]])
        it.send()
        assert (it.ids, it.pending, it.warned) == ([holder_id, "r"], [], ["missing-result"])

    def test_gives_no_result_to_the_call_of_another_turn(self, thread, wire):
        saved = [user(""), holder("a", "[1]"), answer("r")]
        told = snapshot(user("", "v"), holder("b", "[2]"))
        it = thread(wire, [[STARTED, told, FINISHED]], messages=saved)
        it.send(user("", "v"))
        assert (it.ids, it.pending) == (["v", "b"], ["[2]"])

    def test_that_drops_an_open_call_leaves_an_earlier_one_with_its_id(self, thread, wire):
        saved = [user(""), holder("a", "[1]"), answer("r"), user("", "v")]
        opened, *rest = call("[2]", parentMessageId="b")
        it = thread(wire, [[STARTED, opened, snapshot(*saved), *rest, FINISHED]], messages=saved)
        it.send()
        assert it.session.messages == [*saved, holder("b", "[2]")]

    def test_that_shows_the_start_of_a_call_with_a_reused_id(self, thread, wire):
        saved = [user(""), holder("a", "[1]"), answer("r")]
        opened, *rest = call("[2]")
        told = snapshot(*saved, holder("b", "["))
        it = thread(wire, [[STARTED, opened, told, *rest, FINISHED]], messages=saved)
        it.send()
        assert it.session.messages == [*saved, holder("b", "[2]")]

    def test_without_a_pending_call(self, thread, wire):
        it = thread(wire, [[STARTED, *call(), snapshot(user("")), FINISHED]])
        it.send()
        assert (it.pending, it.warned) == ([], ["dropped-call"])


@pytest.mark.parametrize(("kind", "role"), [("text", "assistant"), ("thought", "reasoning")])
@pytest.mark.parametrize("added", ["Hello", "He", "Hello there", " again"])
def test_text_over_a_message_of_the_turn_is_appended(thread, wire, kind, role, added):
    run = [STARTED, *text(added, kind=kind), FINISHED]
    it = thread(wire, [run], messages=[user(""), {"id": "m", "role": role, "content": "Hello"}])
    assert it.send().text == (added if kind == "text" else "")
    assert (it.session.conversation.text_of("m"), it.warned) == ("Hello" + added, [])


class TestSnapshotThatRewritesArguments:
    @pytest.mark.parametrize("arguments", ["", "{}", '{"a":1,"unit":"C"}'])
    def test_keeps_the_result(self, thread, wire, arguments):
        told = snapshot(holder("a", arguments))
        it = thread(
            wire, [[STARTED, *call('{"a":1}', parentMessageId="a"), result(), told, FINISHED]]
        )
        it.send()
        assert it.ids == ["a", "r"]
        assert (it.pending, it.warned) == ([], ["missing-result"])

    def test_does_not_make_an_earlier_runs_call_pending_again(self, thread, wire):
        first = [STARTED, *call('{"a":1}', parentMessageId="a"), asks()]
        it = thread(wire, [first, [STARTED, snapshot(holder("a", '{"a":1,"b":2}')), FINISHED]])
        it.send()
        it.resume({"i": True})
        assert it.pending == []


class TestTwoCallsWithOneId:
    @pytest.mark.parametrize("parent", [{}, {"parentMessageId": "a"}])
    def test_are_answered_in_order(self, thread, wire, with_restored, parent):
        run = [STARTED, *call("[1]", **parent), *call("[2]", **parent), FINISHED]
        it = thread(wire, [run], tools=[TOOL])
        it.send("Go.")
        assert it.warned == ["reused-id"]
        for each in with_restored(it, tools=[TOOL]):
            assert each.pending == ["[1]", "[2]"]
            each.session.answer("c", "one")
            with pytest.raises(ProtocolError, match="needs an answer"):
                each.session.send()
            each.session.answer("c", "two")
            sent = each.send().input["messages"]
            assert outline(sent) == ["user", ["[1]"], "tool", ["[2]"], "tool"]
            assert [message["content"] for message in sent[2::2]] == ["one", "two"]

    def test_keep_their_order_when_a_snapshot_renames_one(self, thread, wire, with_restored):
        run = [STARTED, *call("[1]"), result(), *text("Hm.", message_id="t", kind="thought")]
        run += [*call("[2]", parentMessageId="b"), *call("[3]", parentMessageId="d")]
        told = snapshot(holder("a", "[1]"), answer("r"), holder("b", "[2]"), holder("d", "[3]"))
        it = thread(wire, [[*run, told, FINISHED]])
        it.send()
        for each in with_restored(it):
            assert (each.ids, each.pending) == (["t", "a", "r", "b", "d"], ["[2]", "[3]"])

    def test_answer_passes_one_that_was_cut_off(self, thread, wire):
        it = thread(wire, [], messages=[user(""), holder("a", "["), holder("b", "[2]")])
        it.session.answer("c", "baked")
        assert it.send().input["messages"][-1]["content"] == "baked"
        assert it.request == ["user", ["[2]"], "tool"]

    def test_answer_passes_the_agents_own_call(self, thread, wire, with_restored):
        run = [STARTED, *call("[1]", toolCallName="send_mail"), *call("[2]"), FINISHED]
        it = thread(wire, [run], tools=[TOOL])
        it.send("Go.")
        for each in with_restored(it, tools=[TOOL]):
            each.session.answer("c", "baked")
            sent = each.send().input["messages"]
            assert outline(sent) == ["user", ["[1]"], "tool", ["[2]"], "tool"]
            assert sent[-1]["content"] == "baked"

    @pytest.mark.parametrize(
        "namesake", [[*call("[1]"), result()], call("[1]", toolCallName="fry")]
    )
    def test_are_not_pending_after_a_later_run(self, thread, wire, with_restored, namesake):
        it = thread(wire, [[STARTED, *namesake, *call("[2]"), asks()]], tools=[TOOL])
        it.send("Go.")
        it.resume({"i": True})
        assert [each.pending for each in with_restored(it, tools=[TOOL])] == [[], []]

    def test_in_a_saved_thread(self, thread, wire):
        saved = [holder("a", "[1]"), holder("b", "[2]"), answer("r"), answer("s")]
        sent = thread(wire, [], messages=saved).send().input["messages"]
        assert [message["id"] for message in sent] == ["a", "r", "b", "s"]


class TestLaterRunReusesTheIdOfWaitingCalls:
    FIRST = (STARTED, *call("[1]", parentMessageId="a"), *call("[2]", parentMessageId="b"), asks())

    def test_it_restates_only_the_newest(self, thread, wire):
        it = thread(wire, [list(self.FIRST), [STARTED, *call("[3]"), *call("[4]"), FAILED]])
        it.send("Go.")
        it.resume({"i": True})
        assert outline(it.session.messages) == ["user", ["[1]"], ["[3]"], ["[4]"]]

    @pytest.mark.parametrize("content", [None, "Never mind."])
    def test_a_call_that_is_cut_off_makes_none_pending(self, thread, wire, with_restored, content):
        runs = [list(self.FIRST), [STARTED, FINISHED], [STARTED, *call("[3")[:2], FAILED]]
        it = thread(wire, runs, tools=[TOOL])
        it.send("Go.")
        it.resume({"i": True})
        if content:
            it.session.conversation.add(user(content))
        it.send()
        assert [each.pending for each in with_restored(it, tools=[TOOL])] == [[], []]

    def test_a_call_that_is_still_open_makes_none_pending(self, wire):
        runs = [list(self.FIRST), [STARTED, FINISHED], [STARTED, *call("[3")[:2], FAILED]]
        session = Session(Wired.over(wire, runs), tools=[TOOL], on_warning=bool)
        session.send("Go.").wait()
        session.resume({"i": True}).wait()
        for _ in session.send():
            saved = Session(Wired([]), messages=session.messages, tools=[TOOL])
            assert session.pending_tool_calls == saved.pending_tool_calls == []


def test_interleaved_chunks(thread, wire):
    pieces = [("c", '{"a"'), ("d", "[1"), ("c", ":1}"), ("d", ",2]"), ("c", "")]
    chunks = [chunk("call", name, toolCallName="bake", delta=piece) for name, piece in pieces]
    it = thread(wire, [[STARTED, *chunks, FINISHED]])
    it.send()
    assert (it.pending, it.warned) == (['{"a":1}', "[1,2]"], [])


def test_approval_of_a_call_that_has_a_result_survives_a_restore(thread, wire, with_restored):
    it = thread(wire, [[STARTED, *call(), result(content="awaiting approval"), asks()]])
    it.send()
    assert [len(each.session.interrupts) for each in with_restored(it)] == [1, 1]
