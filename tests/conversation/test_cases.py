"""Untidy threads that real agents have made, each with the thread and the request that it gives."""

import json

import pytest

from agui_codec import ProtocolError, decode_events
from agui_codec.client import Session
from tests.conversation.test_thread import (
    CANCELLED,
    TOOL,
    Wired,
    answer,
    asks,
    call,
    holder,
    outline,
    result,
    thread,
)
from tests.support import CORPUS, both_wires
from tests.support.runs import FAILED, FINISHED, STARTED, chunk, delta, end, snapshot, start, user

__all__ = ["thread"]
pytestmark = both_wires
KG = ['{"kg":2}']


def text(*deltas, message_id="m", kind="text"):
    pieces = [delta(kind, message_id, each) for each in deltas]
    return [start(kind, message_id), *pieces, end(kind, message_id)]


def recorded(name):
    return list(decode_events((CORPUS / "recordings" / f"{name}.sse").read_bytes()))


@pytest.fixture
def with_restored(thread, wire):
    """Gives a restored copy of a thread, and then the thread itself."""

    def both(it, runs=(), **options):
        saved = json.dumps({"messages": it.session.messages, "interrupts": it.session.interrupts})
        return thread(wire, list(runs), **json.loads(saved), **options), it

    return both


class TestCallWithoutAResult:
    @pytest.mark.parametrize(
        ("name", "kept"), [("copilotkit", []), ("agent-framework", ["book_train"])]
    )
    def test_after_an_approval(self, thread, wire, with_restored, name, kept):
        runs = [recorded(f"{name}-approval-{number}") for number in (1, 2)]
        it = thread(wire, runs)
        it.send(user("Book it.", "user-1"))
        asked = json.loads(json.dumps(it.session.messages))
        resumed = it.resume({it.session.interrupts[0]["id"]: {"approved": True}})
        assert (resumed.input["messages"], it.warned) == (asked, [])
        for each in with_restored(it):
            sent = each.send("Thanks.").input["messages"]
            names = [c["function"]["name"] for m in sent for c in m.get("toolCalls", ())]
            assert (names, outline(sent).count("tool")) == (kept, len(kept))
            assert each.warned == ["unanswered-call"]

    def test_in_an_earlier_turn(self, thread, wire):
        it = thread(wire, [], messages=[user(""), holder("a", "{}"), user("", "v")])
        it.send()
        assert (it.request, it.warned) == (["user", "user"], ["unanswered-call"])

    def test_that_a_new_message_cuts_in_on(self, thread, wire, with_restored):
        it = thread(wire, [[STARTED, *call(), FINISHED]])
        it.send("Go.")
        for each in with_restored(it):
            each.send("More.")
            assert (each.request, each.warned) == (["user", KG, "error", "user"], ["closed-call"])

    def test_is_not_resumed_with_a_later_approval(self, thread, wire, with_restored):
        second = [STARTED, *call("[2]", "d"), asks(toolCallId="d")]
        it = thread(wire, [[STARTED, *call(), asks()], second])
        it.send("Go.")
        it.resume({"i": True})
        for each in with_restored(it):
            each.resume({"i": True})
            assert each.request == ["user", ["[2]"]]
            assert "metadata" not in json.dumps(each.session.messages)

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
            assert each.request == ["user"]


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

    @pytest.mark.parametrize("parent", [{}, {"parentMessageId": "a"}, {"parentMessageId": "b"}])
    @pytest.mark.parametrize("arguments", ['{"a":1,"b":[2]}', '{ "b": [2.0], "a": 1 }'])
    def test_is_a_replay(self, again, parent, arguments):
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
            [*call('{"a":1,"b":[2]}'), asks()],
            [
                *call('{"a":1,"b":[2]}'),
                FINISHED | {"outcome": {"type": "success", "pendingToolCallIds": ["c"]}},
            ],
        ],
        ids=["arguments", "name", "interrupt", "declared"],
    )
    def test_is_new(self, again, events):
        it = again(*events)
        assert it.pending == [events[1]["delta"]]
        assert outline(it.session.messages)[2:] == ["tool", it.pending]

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

    def test_with_only_the_interim_result(self, thread, wire):
        results = result("r", "interim"), result("s", "final")
        told = snapshot(holder("c", "{}"), answer("r", "interim"))
        it = thread(wire, [[STARTED, *call("{}"), *results, told, FINISHED]])
        it.send()
        assert it.send().input["messages"][-1]["content"] == "final"

    def test_with_another_call_under_the_id(self, thread, wire):
        it = thread(
            wire, [[STARTED, *call("[1]"), result(), snapshot(holder("b", "[2]")), FINISHED]]
        )
        it.send()
        assert (it.ids, it.pending) == (["b"], ["[2]"])

    def test_without_a_pending_call(self, thread, wire):
        it = thread(wire, [[STARTED, *call(), snapshot(user("")), FINISHED]])
        it.send()
        assert (it.pending, it.warned) == ([], ["dropped-call"])


@pytest.mark.parametrize(("kind", "role"), [("text", "assistant"), ("thought", "reasoning")])
@pytest.mark.parametrize(
    ("deltas", "is_stopped", "expected"),
    [
        (["Hello"], False, "Hello"),
        (["He", "", "llo"], False, "Hello"),
        (["Hel", "lo the", "re"], False, "Hello there"),
        (["He"], True, "Hello"),
        (["He"], False, "HelloHe"),
        (["He", "y"], False, "HelloHey"),
        ([" again"], False, "Hello again"),
    ],
)
def test_text_over_an_old_message(thread, wire, kind, role, deltas, is_stopped, expected):
    run = [STARTED, *text(*deltas, kind=kind), FAILED if is_stopped else FINISHED]
    it = thread(wire, [run], messages=[{"id": "m", "role": role, "content": "Hello"}])
    added = it.send().text
    assert it.session.conversation.text_of("m") == expected
    assert it.warned == ["repeated-message"] * (expected != "Hello" + "".join(deltas))
    assert added == (expected.removeprefix("Hello") if kind == "text" else "")


@pytest.mark.parametrize(
    ("tellings", "added"),
    [
        (["Hello", "Hello", "Hello"], ""),
        (["Hello there", "Hello there"], " there"),
        (["Hello there", "Hello"], " there"),
        (["Hello", "Hello there", "Hello you"], " there you"),
        (["Hello", " there"], " there"),
        (["He", "llo", "Hello"], ""),
        (["He", "Hello"], ""),
        (["Hel", "Hello there"], " there"),
        (["H", "Hel", "He", "llo"], ""),
    ],
)
def test_old_text_that_one_run_streams_several_times(thread, wire, tellings, added):
    told = [each for telling in tellings for each in text(*telling)]
    old = {"id": "m", "role": "assistant", "content": "Hello"}
    it = thread(wire, [[STARTED, *told, *text("new", message_id="n"), FINISHED]], messages=[old])
    run = it.send()
    assert it.session.conversation.text_of("m") == "Hello" + added
    assert run.text == (f"{added}\n\nnew" if added else "new")
    assert it.warned == ["repeated-message"]


@pytest.mark.parametrize("is_watched", [False, True])
@pytest.mark.parametrize(
    ("old", "tellings", "added"),
    [
        ("Hello", ["He", "Hey"], "HeHey"),
        ("Hello", ["He", "He"], "HeHe"),
        ("Hello", ["He", "ly"], "Hely"),
        ("haha!", ["ha", "haha!"], ""),
        ("haha!", ["ha", "ha!"], ""),
    ],
)
def test_a_repetition_that_breaks_off(wire, is_watched, old, tellings, added):
    told = [each for telling in tellings for each in text(*telling)]
    saved = [{"id": "m", "role": "assistant", "content": old}]
    transport = Wired.over(wire, [[STARTED, *told, FINISHED]])
    session = Session(transport, messages=saved, on_warning=bool)
    run = session.send()
    list(run.updates() if is_watched else run)  # Deltas are joined unless somebody watches.
    assert (session.conversation.text_of("m"), run.text) == (old + added, added)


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

    def test_gives_it_to_no_other_call(self, thread, wire):
        calls = [*call("[1]", parentMessageId="a"), result(), *call("[2]", parentMessageId="a")]
        it = thread(wire, [[STARTED, *calls, snapshot(holder("a", "[2]")), FINISHED]])
        it.send()
        assert it.pending == ["[2]"]


@pytest.mark.parametrize("shape", ["text between", "no text", "one message", "answered late"])
def test_a_failed_resume_reuses_an_id_of_the_interrupted_run(thread, wire, with_restored, shape):
    asked = [{"id": "i", "reason": "tool_call", "toolCallId": "d"}]
    early, late = ([], [result()]) if shape == "answered late" else ([result()], [])
    first = [STARTED, *call("[1]", parentMessageId="a"), *early]
    first += text("Next.") if shape == "text between" else []
    first += call("{}", "d", parentMessageId="a" if shape == "one message" else "b")
    first.append(FINISHED | {"outcome": {"type": "interrupt", "interrupts": asked}})
    second = [STARTED, *late, *call("[2]", parentMessageId="e"), FAILED]
    it = thread(wire, [first, second])
    it.send("Go.")
    for each in with_restored(it, [second]):
        each.resume({"i": True})
        sent = each.session.resume({"i": True}).input["messages"]
        calls = [one for message in sent for one in message.get("toolCalls", ())]
        assert [one["function"]["arguments"] for one in calls] == ["[1]", "{}"]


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
            assert (each.ids, each.pending) == (["a", "r", "t", "b", "d"], ["[2]", "[3]"])

    def test_stay_answered_after_one_was_streamed_again(self, thread, wire):
        first = [STARTED, *call("[1]"), *call("[2]"), *call("[3]"), asks()]
        second = [STARTED, *call("[1]"), *map(result, "rst"), *call("[1]"), FINISHED]
        it = thread(wire, [first, second])
        it.send("Go.")
        it.resume({"i": True})
        assert outline(it.session.messages) == [
            "user",
            ["[1]"],
            "tool",
            ["[2]"],
            "tool",
            ["[3]"],
            "tool",
        ]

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
    TOLD = snapshot(user("Go."), holder("a", "[1]"), holder("b", "[2]"), holder("d", "[3]"))

    def resumed(self, thread, wire, *runs):
        it = thread(wire, [list(self.FIRST), *runs])
        it.send(user("Go."))
        it.resume({"i": True})
        return it

    @pytest.mark.parametrize(
        ("events", "waiting"),
        [
            (call("[3]"), ["[3]"]),
            ([*call("[3]"), *call("[4]")], ["[3]", "[4]"]),
            ([TOLD], ["[3]"]),
            ([*call("[3]"), TOLD], ["[3]"]),
            ([TOLD, *call("[3]"), TOLD], ["[3]"]),
            ([*call("[1]"), *call("[3]")], ["[1]", "[3]"]),
            ([*call("[1]"), TOLD], ["[1]", "[3]"]),
            ([*call("[3]"), *call("[1]")], ["[3]", "[1]"]),
            (call("[1]"), ["[1]", "[2]"]),
        ],
    )
    def test_only_its_own_are_resumed(self, thread, wire, with_restored, events, waiting):
        last = [STARTED, *map(result, "rs"[: len(waiting)]), FINISHED]
        it = self.resumed(thread, wire, [STARTED, *events, asks()], last)
        for each in with_restored(it, [last]):
            assert each.pending == waiting
            each.resume({"i": True})
            assert each.request == ["user", *([arguments] for arguments in waiting)]
            each.send()
            answered = [item for arguments in waiting for item in ([arguments], "tool")]
            assert each.request == ["user", *answered]

    def test_rewritten_arguments_are_no_new_call(self, thread, wire):
        told = snapshot(user("Go."), holder("a", "[1]"), holder("b", "[2,0]"))
        it = self.resumed(thread, wire, [STARTED, told, asks()])
        it.resume({"i": True})
        assert it.request == ["user", ["[1]"], ["[2,0]"]]

    def test_a_later_snapshot_does_not_revive_the_others(self, thread, wire):
        it = self.resumed(thread, wire, *[[STARTED, self.TOLD, asks()]] * 2)
        it.resume({"i": True})
        it.resume({"i": True})
        assert it.request == ["user", ["[3]"]]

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

    def test_a_call_that_was_passed_over_may_be_made_again(self, thread, wire):
        again = [*call("[1]", parentMessageId="a"), result("s")]
        it = self.resumed(thread, wire, [STARTED, *call("[2]"), result("r"), *again, FINISHED])
        it.send()
        assert it.request == ["user", ["[2]"], "tool", ["[1]"], "tool"]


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
