"""Every request holds a history that a model accepts, whatever happened to the runs before it."""

import json
import random

import pytest

from agui_codec import ProtocolError, TransportError, decode_events
from agui_codec.client import ReplayTransport, Session
from agui_codec.server import RunWriter
from tests.support import CORPUS, RECORDINGS, both_wires, read_json_lines
from tests.support.runs import (
    FAILED,
    FINISHED,
    STARTED,
    delta,
    end,
    event,
    run_input,
    snapshot,
    start,
    user,
)
from tests.support.threads import (
    CANCELLED,
    CUT_OFF,
    NOT_CARRIED_OUT,
    NOT_REPORTED,
    TOOL,
    Thread,
    answer,
    asks,
    call,
    holder,
    outline,
    result,
    said,
)

FOLDED = {case["name"]: case for case in read_json_lines(CORPUS / "recordings" / "folded.jsonl")}


@pytest.mark.parametrize("recording", [path for path in RECORDINGS if path.stem in FOLDED])
def test_recording_folds_as_in_the_reference_client(recording):
    request = json.loads(recording.with_suffix(".request.json").read_bytes())
    given = {key: request[key] for key in ("messages", "state") if key in request}
    transport = ReplayTransport(decode_events(recording.read_bytes()))
    session = Session(transport, on_warning=bool, **given)
    session.send().wait()
    expected = FOLDED[recording.stem]
    assert (session.messages, session.state) == (expected["messages"], expected["state"])


@both_wires
class TestSnapshots:
    def test_result_with_a_new_id(self, thread, wire):
        it = thread(wire, "snapshot-rekeys-result")
        it.send()
        assert it.ids == ["u", "a", "db-7", "b"]

    def test_call_in_a_message_with_a_new_id(self, thread, wire):
        it = thread(wire, "snapshot-splits-turn")
        it.send()
        assert (it.ids, it.pending) == (["u", "a", "b", "fresh", "r1"], [])

    def test_results_with_new_ids_stay_with_their_own_calls_of_one_id(self, thread, wire):
        said = {"id": "m", "role": "assistant", "content": ""}
        before = [holder("a", "1"), answer("r"), holder("b", "2"), answer("s"), said]
        after = [holder("a", "1"), answer("for 1"), holder("b", "2"), answer("for 2"), said]
        it = thread(wire, [[STARTED, snapshot(*after), FINISHED]], messages=before)
        it.send()
        assert it.ids == ["a", "for 1", "b", "for 2", "m"]

    @pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1], [1, 2, 0]])
    def test_saved_thread_with_a_misplaced_result(self, thread, wire, order):
        saved = [[holder("a", "{}"), user(""), answer("r")][place] for place in order]
        it = thread(wire, [], messages=saved, tools=[TOOL])
        assert (it.session.messages, it.pending) == (saved, [])
        it.send()
        assert it.request[it.request.index(["{}"]) + 1] == "tool"


@both_wires
class TestCallsThatAreStreamedAgain:
    def test_after_a_resume(self, thread, wire):
        it = thread(wire, "replayed-call-after-resume")
        it.send()
        it.resume({"i": True})
        assert outline(it.session.messages) == ["user", ['{"kg":2}'], "tool", "assistant"]
        assert it.warned == ["repeated-call"]

    @pytest.mark.parametrize("message", [None, "Again."])
    def test_after_a_cut(self, thread, wire, message):
        it = thread(wire, "cut-call-streamed-again")
        it.send("Go.")
        assert (it.pending, outline(it.session.messages)) == ([], ["user", ['{"kg']])
        it.send(message)
        assert it.request == ["user"] * (2 if message else 1)
        # A new turn's call is a call of its own, and leaves the earlier turn as it was.
        before = ["user", ['{"kg'], "user"] if message else ["user"]
        assert outline(it.session.messages) == [*before, ['{"kg":2}']]
        assert it.pending == ['{"kg":2}']
        assert it.warned == ["incomplete-call"] + ["repeated-call"] * (not message)

    def test_after_a_failure_that_closed_the_call(self, thread, wire):
        it = thread(wire, [[STARTED, *call('{"kg'), FAILED], [STARTED, *call(), FINISHED]])
        it.send("Go.")
        assert it.pending == []
        it.send()
        assert it.pending == ['{"kg":2}']

    def test_continuation_is_appended(self, thread, wire):
        it = thread(wire, "call-continued-after-reopening")
        it.send()
        assert (it.pending, it.warned) == (['{"kg":2}'], [])

    def test_second_telling_that_is_cut_leaves_the_first(self, thread, wire):
        it = thread(wire, [[STARTED, *call(), asks()], [STARTED, *call('{"k')[:2]]])
        it.send("Go.")
        it.resume({"i": True})
        it.resume({"i": True})
        assert it.request == ["user", ['{"kg":2}']]

    @pytest.mark.parametrize("parent", [{}, {"parentMessageId": "a"}])
    def test_answered_call_that_is_replayed_with_its_result(self, thread, wire, parent):
        run = [STARTED, *call(**parent), result(), FINISHED]
        it = thread(wire, [run, run])
        it.send("Go.")
        it.send()
        assert outline(it.session.messages) == ["user", ['{"kg":2}'], "tool"]

    def test_answered_call_that_is_replayed_in_its_message(self, thread, wire):
        it = thread(wire, [[STARTED, *call(parentMessageId="a"), FINISHED]] * 2, tools=[TOOL])
        it.send("Go.")
        it.session.answer("c", "done")
        it.send()
        assert (it.pending, outline(it.session.messages)) == ([], ["user", ['{"kg":2}'], "tool"])


@both_wires
class TestIdsThatAreUsedAgain:
    def test_in_a_later_run(self, thread, wire):
        it = thread(wire, "id-used-again")
        it.send("One.")
        it.session.answer("c", "2 kg")
        it.send()
        it.send("Two.")
        assert outline(it.session.messages) == ["user", ['{"kg":2}'], "tool", "user", ['{"kg":5}']]
        assert it.pending == ['{"kg":5}']

    @pytest.mark.parametrize("parent", [{}, {"parentMessageId": "a"}])
    @pytest.mark.parametrize("second", ["{}", "[2]"])
    def test_with_every_other_id_the_same_too(self, thread, wire, parent, second):
        turns = [*call("{}", **parent), result("r", "one"), *call(second, **parent)]
        it = thread(wire, [[STARTED, *turns, result("r", "two"), FINISHED]])
        it.send()
        messages = it.session.messages
        assert outline(messages) == [["{}"], "tool", [second], "tool"]
        assert ([each["content"] for each in messages[1::2]], len(set(it.ids))) == (
            ["one", "two"],
            4,
        )

    @pytest.mark.parametrize("reasoning_first", [True, False])
    def test_by_reasoning_and_an_answer(self, thread, wire, reasoning_first):
        first, second = ("thought", "text") if reasoning_first else ("text", "thought")
        opening = [start(first, "m"), delta(first, "m", first), start(second, "m")]
        rest = [
            delta(second, "m", second),
            delta(first, "m", "!"),
            end(first, "m"),
            end(second, "m"),
        ]
        it = thread(wire, [[STARTED, *opening, *rest, FINISHED]])
        run = it.send()
        texts = {each["role"]: (each["id"], each["content"]) for each in it.session.messages}
        assert texts == {
            "assistant": ("m", run.text),
            "reasoning": ("m-reasoning", "thought!" if reasoning_first else "thought"),
        }
        assert (run.text, it.warned) == ("text" if reasoning_first else "text!", ["shared-id"])


@both_wires
class TestStops:
    @pytest.mark.parametrize("ending", [[], [FAILED], [CANCELLED]], ids=["cut", "error", "cancel"])
    @pytest.mark.parametrize("is_restored", [False, True])
    def test_new_message_closes_the_calls(self, thread, wire, ending, is_restored):
        it = thread(wire, [[STARTED, *call(), *ending]], tools=[TOOL])
        it.send("Go.")
        if is_restored:
            it = thread(wire, [], messages=it.session.messages, tools=[TOOL])
        assert it.pending == ['{"kg":2}']
        with pytest.raises(ProtocolError, match="needs an answer"):
            it.session.send()
        it.send("Never mind.")
        assert it.request == outline(it.session.messages) == ["user", ['{"kg":2}'], "error", "user"]
        assert it.pending == []

    def test_leaving_the_loop_at_the_end_of_a_call(self, thread, wire, style):
        it = thread(wire, "abandoned-frontend-call")
        with style.enter(it.session.send("Go.")) as run:
            next(each for each in style.each(run) if each["type"] == "TOOL_CALL_END")
        assert it.pending == ['{"kg":2}']
        it.send("Never mind.")
        assert it.request == ["user", ['{"kg":2}'], "error", "user"]

    def test_message_that_is_not_sent_closes_nothing(self, style, wire):
        it = Thread(style, wire, [[STARTED, *call()]])
        it.send("Go.")
        with pytest.raises(TransportError):
            it.send("Never mind.")
        assert (it.pending, outline(it.session.messages)) == (['{"kg":2}'], ["user", ['{"kg":2}']])

    def test_call_of_a_finished_run_is_not_closed(self, thread, wire):
        it = thread(wire, [[STARTED, *call(), FINISHED]], tools=[TOOL])
        it.send("Go.")
        with pytest.raises(ProtocolError, match="needs an answer"):
            it.session.send("Never mind.")

    @pytest.mark.parametrize("arguments", ["", '{"kg', '{"kg":2}'])
    def test_half_streamed_call_stays_one_in_a_saved_thread(self, thread, wire, arguments):
        said = [start("text", "a"), delta("text", "a", "Wait."), end("text", "a")]
        it = thread(wire, [[STARTED, *said, *call(arguments, parentMessageId="a")[:2]]])
        it.send("Go.")
        saved = json.loads(json.dumps(it.session.messages))
        assert outline(saved) == ["user", [arguments]]
        for each in (it, thread(wire, [], messages=saved, tools=[TOOL])):
            assert each.pending == []
            with pytest.raises(ProtocolError, match="no tool call"):
                each.session.answer("c", "")
            each.send("Next.")
            assert each.request == ["user", "assistant", "user"]


@both_wires
class TestInterrupts:
    def test_resume_that_was_acted_on_and_then_failed(self, thread, wire):
        it = thread(wire, "resume-acted-on-then-failed")
        it.send("Go.")
        assert (it.resume({"i": True}).status, it.session.interrupts) == ("failed", [])

    def test_result_that_comes_in_a_snapshot(self, thread, wire):
        acted = [STARTED, snapshot(holder("c", "{}"), answer("r")), FAILED]
        it = thread(wire, [[STARTED, *call("{}"), asks()], acted])
        it.send()
        it.resume({"i": True})
        assert it.session.interrupts == []

    def test_question_about_a_result_stays_open(self, thread, wire):
        asking = [STARTED, *call("{}"), result(), asks(reason="confirmation")]
        it = thread(wire, [asking, [STARTED, snapshot(holder("c", "{}"), answer("r")), FAILED]])
        it.send()
        it.resume({"i": True})
        saved = {"messages": it.session.messages, "interrupts": it.session.interrupts}
        assert [each["id"] for each in thread(wire, [], **saved).session.interrupts] == ["i"]

    def test_failed_resume_leaves_the_calls_for_the_next(self, thread, wire):
        it = thread(wire, [[STARTED, *call("[1]"), *call("[2]", "d"), asks()], [STARTED, FAILED]])
        it.send()
        for _ in range(2):
            it.resume({"i": True})
            assert it.request == [["[1]"], ["[2]"]]


class ErraticAgent:
    """Knows what each of its calls means, and streams runs that end in every way."""

    def __init__(self, draw):
        self.draw, self.meant, self.count = draw, set(), 0
        self.reuses_ids, self.names_parents = draw.random() < 0.5, draw.random() < 0.7
        self.unfinished = None

    def new_id(self):
        self.count += 1
        return f"id-{self.count}"

    def run(self, request):
        check_request(request["messages"], self.meant)
        history, events = list(request["messages"]), [STARTED]
        for _ in range(self.draw.randint(0, 2)):
            events += self.response(history, is_answered=True)
        if self.draw.random() < 0.4:
            events.append(snapshot(*map(self.maybe_rekeyed, history)))
        if self.draw.random() < 0.5:
            events += self.response(history, is_answered=False)
        return ReplayTransport(self.ended(events)).run(request)

    def response(self, history, is_answered):
        parent = self.new_id()
        call_id = "call_0" if self.reuses_ids else self.new_id()
        # Now and then it starts over with the call that it last began.
        if self.unfinished and self.draw.random() < 0.5:
            call_id = self.unfinished
        arguments, cut = json.dumps({"n": self.count, "text": '}"'}), self.draw.randint(0, 12)
        self.meant.add(arguments)
        self.unfinished = call_id
        function = {"name": "search" if is_answered else "bake", "arguments": arguments}
        history.append(
            holder(parent, "")
            | {"toolCalls": [{"id": call_id, "type": "function", "function": function}]}
        )
        named = {"parentMessageId": parent} if self.names_parents else {}
        yield start("call", call_id, toolCallName=function["name"], **named)
        yield from (delta("call", call_id, part) for part in (arguments[:cut], arguments[cut:]))
        yield end("call", call_id)
        if is_answered:
            history.append(answer(self.new_id(), arguments) | {"toolCallId": call_id})
            yield result(history[-1]["id"], arguments, call_id)

    def maybe_rekeyed(self, message):
        is_rekeyed = message["role"] != "user" and self.draw.random() < 0.3
        return message | {"id": self.new_id()} if is_rekeyed else message

    def ended(self, events):
        cut = events[: self.draw.randint(1, len(events))]
        return self.draw.choice([[*events, FINISHED], [*events, CANCELLED], cut, [*cut, FAILED]])


def check_request(messages, meant):
    roles = [message["role"] for message in messages]
    waiting, is_continued = {}, False
    for place, message in enumerate(messages):
        if "user" not in roles[place:]:
            names = [
                c["function"]["name"] for m in messages[place:] for c in m.get("toolCalls", ())
            ]
            is_continued = is_continued or "bake" in names
        if message["role"] == "tool":
            arguments = waiting.pop(message["toolCallId"])
            assert message["content"] in (arguments, NOT_CARRIED_OUT, NOT_REPORTED)
            continue
        assert is_continued or not waiting
        waiting.clear()
        for each in message.get("toolCalls", ()):
            assert each["id"] not in waiting
            assert each["function"]["arguments"] in meant
            waiting[each["id"]] = each["function"]["arguments"]
    assert is_continued or not waiting
    assert len({message["id"] for message in messages}) == len(messages)


@pytest.mark.parametrize("seeds", [range(start, start + 100) for start in range(0, 400, 100)])
def test_every_request_of_an_erratic_thread(seeds):
    for seed in seeds:
        draw = random.Random(seed)
        agent, options = ErraticAgent(draw), {"tools": [TOOL], "on_warning": bool}
        session, run = Session(agent, **options), None
        for _ in range(8):
            if draw.random() < 0.3:
                saved, pending = json.dumps(session.messages), session.pending_tool_calls
                session = Session(agent, messages=json.loads(saved), **options)
                assert all(
                    each in pending
                    for each in session.pending_tool_calls
                    if each["function"]["name"] == "bake"
                ), seed
            is_new_message = draw.random() < 0.5
            for each in session.pending_tool_calls:
                is_owed = run.status == "success" or not is_new_message
                if each["function"]["name"] == "bake" and (is_owed or draw.random() < 0.5):
                    session.answer(each["id"], each["function"]["arguments"])
            run = session.send("More." if is_new_message else None).wait()


@both_wires
class TestUntidyEndings:
    def test_call_without_arguments_does_not_inherit_those_of_a_cut_one(self, thread, wire):
        bare = [start("call", "c", toolCallName="clock"), end("call", "c")]
        it = thread(wire, [[STARTED, *call('{"kg')[:2]], [STARTED, *bare, FINISHED]])
        it.send("Go.")
        it.send("What time is it?")
        assert it.pending == [""]

    def test_real_result_takes_the_place_of_the_error_that_closed_its_call(self, thread, wire):
        it = thread(wire, [[STARTED, *call()], [STARTED, result("r", "real"), FINISHED]])
        it.send("Go.")
        it.send("Go on.")
        assert outline(it.session.messages) == ["user", ['{"kg":2}'], "tool", "user"]
        assert it.session.messages[2]["content"] == "real"

    def test_answer_that_the_agent_echoes_is_there_once(self, thread, wire):
        it = thread(wire, [[STARTED, *call(), FINISHED], [STARTED, result("r", "no"), FINISHED]])
        it.send("Go.")
        it.session.answer("c", "no")
        it.send()
        assert outline(it.session.messages) == ["user", ['{"kg":2}'], "tool"]

    def test_malformed_arguments_of_a_finished_run_can_be_answered(self, thread, wire):
        it = thread(wire, [[STARTED, *call('{"size": "5" nail"}'), FINISHED]], tools=[TOOL])
        it.send("Go.")
        it.session.answer(it.session.pending_tool_calls[0]["id"], "", error="bad JSON")
        it.send()
        assert it.request == ["user", ['{"size": "5" nail"}'], "error"]

    def test_reused_id_that_comes_only_in_snapshots(self, thread, wire):
        told = [user(""), holder("a", "[1]"), answer("r"), holder("b", "[2]")]
        it = thread(wire, [[STARTED, snapshot(*told[:count]), FINISHED] for count in (2, 4)])
        it.send()
        it.session.answer("c", "ok")
        it.send()
        assert it.pending == ["[2]"]

    def test_saved_call_that_the_agent_went_on_from_gets_no_error(self, thread, wire):
        saved = [user(""), holder("a", "{}"), {"id": "m", "role": "assistant", "content": "Done."}]
        it = thread(wire, [], messages=saved)
        it.send("More.")
        assert it.request == ["user", ["{}"], "tool", "assistant", "user"]


@both_wires
class TestResultsWithoutACall:
    @pytest.mark.parametrize("message", [None, "More."])
    def test_stays_in_the_thread_but_is_not_sent(self, thread, wire, message):
        it = thread(wire, [[STARTED, result(), FINISHED]])
        it.send("Go.")
        it.send(message)
        assert (it.request, it.ids[1]) == (["user"] * (2 if message else 1), "r")
        assert it.warned == ["unknown-target"]

    @pytest.mark.parametrize("before", [[], [{"id": "s", "role": "system", "content": "Bake."}]])
    def test_thread_without_turns_is_for_an_agent_that_has_the_calls(self, thread, wire, before):
        it = thread(wire, [], messages=[*before, answer("r")])
        it.send()
        assert (it.request, it.warned) == (["system"] * len(before) + ["tool"], [])

    def test_goes_with_a_call_that_is_left_out_though_its_id_was_used(self, thread, wire):
        cut = [*call('{"kg')[:2], end("call", "c", metadata=CUT_OFF), result("r2")]
        it = thread(wire, [[STARTED, *call(), result(), FINISHED], [STARTED, *cut, FINISHED]])
        for text in ("Go.", "Again.", "More."):
            it.send(text)
        assert it.request == ["user", ['{"kg":2}'], "tool", "user", "user"]

    def test_call_that_follows_its_result_is_answered(self, thread, wire):
        it = thread(wire, [[STARTED, result(), *call(), FINISHED]], tools=[TOOL])
        it.send("Go.")
        assert it.pending == []
        it.send("More.")
        assert it.request == ["user", ['{"kg":2}'], "tool", "user"]

    def test_call_of_a_later_turn_is_not(self, thread, wire):
        it = thread(wire, [[STARTED, result(), FINISHED], [STARTED, *call(), FINISHED]])
        it.send("Go.")
        it.send("More.")
        it.session.answer("c", "new")
        it.send()
        assert it.request == ["user", "user", ['{"kg":2}'], "tool"]
        assert it.transport.requests[-1]["messages"][-1]["content"] == "new"


@both_wires
class TestFailedSubagents:
    def test_call_that_it_had_to_close(self, thread, wire):
        own = [event("SUBAGENT_STARTED", "s", name="n"), *call('{"kg', subagentRunId="s")]
        failed = event("SUBAGENT_ERROR", "s", message="burnt")
        it = thread(wire, [[STARTED, *call("{oops", "d"), *own, failed, FINISHED]])
        it.send("Go.")
        assert it.pending == ["{oops"]
        it.send("More.")
        assert it.request == ["user", "user"]

    @pytest.mark.parametrize(
        ("arguments", "sent"), [('{"kg', []), ("", [[""], "tool"]), ("{}", [["{}"], "tool"])]
    )
    def test_of_a_run_writer(self, thread, wire, arguments, sent):
        run = RunWriter(run_input())
        helper = run.subagent("helper")
        events = [*helper.tool_call("c", "bake", arguments), *helper.fail("burnt"), *run.finish()]
        it = thread(wire, [events], tools=[TOOL])
        it.send("Go.")
        for each in (thread(wire, [], messages=it.session.messages, tools=[TOOL]), it):
            assert each.pending == []
            each.send("More.")
            assert each.request == ["user", *sent, "user"]


@both_wires
def test_call_that_a_cancelled_writer_had_open(thread, wire):
    run = RunWriter(run_input())
    it = thread(wire, [[*run.tool_call("c", "bake"), *run.cancel()]], tools=[TOOL])
    it.send("Go.")
    assert it.pending == []
    it.send()
    assert it.request == ["user"]


@both_wires
def test_first_telling_stands_when_the_second_is_closed_as_cut_off(thread, wire):
    again = [*call('{"kg')[:2], end("call", "c", metadata=CUT_OFF)]
    it = thread(wire, [[STARTED, *call(), FINISHED], [STARTED, *again, CANCELLED]])
    it.send("Go.")
    it.send()
    assert it.session.messages[1:] == [holder("c", '{"kg":2}')]


@both_wires
class TestCallThatOneSnapshotDropsAndTheNextRestores:
    def snapshots(self, arguments):
        return snapshot(user("Go.")), snapshot(user("Go."), holder("a", arguments))

    def test_is_not_pending_a_second_time(self, thread, wire):
        runs = [[STARTED, *call("{}"), FINISHED], [STARTED, *self.snapshots("{}"), FINISHED]]
        it = thread(wire, runs)
        it.send("Go.")
        it.send()
        assert it.pending == []

    def test_stays_pending_with_malformed_arguments(self, thread, wire):
        it = thread(wire, [[STARTED, *call("{oops"), *self.snapshots("{oops"), FINISHED]])
        it.send("Go.")
        assert it.pending == ["{oops"]


def sent_results(it):
    """The arguments of each call in the last request, with the results right behind it."""
    pairs, behind = [], None
    for message in it.transport.requests[-1]["messages"]:
        if message["role"] == "tool":
            behind.append(message["content"])
        elif "toolCalls" in message:
            pairs.append(behind := [message["toolCalls"][0]["function"]["arguments"]])
        else:
            behind = None
    return pairs


@both_wires
class TestLatestResultIsSentBehindItsCall:
    BETWEEN = ("reasoning", "assistant", "activity", "user", "system", "developer")

    @pytest.fixture(params=["saved", "snapshot", "input"])
    def holding(self, request, thread, wire):
        """Makes a thread that has come by these messages, and then streams these events."""

        def build(messages, *events):
            opening = {
                "saved": [STARTED],
                "snapshot": [STARTED, snapshot(*messages)],
                "input": [STARTED | {"input": run_input() | {"messages": messages}}],
            }[request.param]
            saved = messages if request.param == "saved" else []
            it = thread(wire, [[*opening, *events, FINISHED]], messages=saved)
            it.send()
            return it

        return build

    @pytest.fixture
    def check(self, thread, wire):
        def check(it, *expected):
            for each in (thread(wire, [], messages=it.session.messages), it):
                each.send("More.")
                assert sent_results(each) == list(expected)

        return check

    @pytest.mark.parametrize("role", BETWEEN)
    def test_whatever_stands_between(self, holding, check, role):
        it = holding([user(""), holder("a", "1"), said(role), answer("r")])
        check(it, ["1", "ok"])
        assert set(it.warned) <= ({"misplaced-result"} if role != "activity" else set())

    @pytest.mark.parametrize("role", BETWEEN)
    def test_interim_result(self, holding, check, role):
        it = holding([holder("a", "1"), answer("r", "interim"), said(role), answer("s", "final")])
        check(it, ["1", "final"])
        assert set(it.warned) - {"misplaced-result"} == {"repeated-result"}
        assert {"r", "s"} <= set(it.ids)

    @pytest.mark.parametrize("role", BETWEEN)
    def test_streamed_result_after_a_separated_one(self, holding, check, role):
        it = holding([holder("a", "1"), said(role), answer("r", "interim")], result("s", "final"))
        check(it, ["1", "final"])

    @pytest.mark.parametrize("place", [0, 1, 2])
    def test_results_before_their_call(self, holding, check, place):
        messages = [answer("r", "interim"), answer("s", "final")]
        messages.insert(place, holder("a", "1"))
        check(holding(messages), ["1", "final"])

    def test_id_that_each_turn_uses(self, holding, check):
        first = [answer("r", "early"), holder("a", "1"), said("user")]
        second = [holder("b", "2"), answer("s", "interim"), said(), answer("t", "two"), user("")]
        third = [holder("d", "3"), said("reasoning"), answer("v", "three")]
        check(holding([*first, *second, *third]), ["1", "early"], ["2", "two"], ["3", "three"])

    def test_call_of_an_earlier_turn_does_not_take_the_final_result(self, holding, check):
        later = [holder("b", "2"), answer("r", "interim"), said(), answer("s", "final")]
        unreported = ["1", NOT_REPORTED]
        check(holding([holder("a", "1"), user(""), *later]), unreported, ["2", "final"])

    def test_snapshot_after_streamed_reasoning(self, thread, wire, check):
        thought = [start("thought", "t"), delta("thought", "t", "Hm."), end("thought", "t")]
        told = snapshot(holder("a", "1"), answer("r"))
        it = thread(wire, [[STARTED, *call("1", parentMessageId="a"), *thought, told, FINISHED]])
        it.send()
        check(it, ["1", "ok"])

    def test_snapshot_that_adds_an_interim_result(self, holding, check):
        told = snapshot(holder("a", "1"), answer("r", "interim"), answer("s", "final"))
        check(holding([holder("a", "1"), answer("s", "final")], told), ["1", "final"])

    @pytest.mark.parametrize(("ids", "latest"), [("rs", "1"), ("rsr", "2"), ("rstsr", "4")])
    def test_streamed_results(self, holding, check, ids, latest):
        results = [result(each, str(place)) for place, each in enumerate(ids)]
        check(holding([user("")], *call("1"), *results), ["1", latest])

    def test_result_of_a_call_that_is_left_out_replaces_no_other(self, holding, check):
        cut = [*call('{"kg')[:2], end("call", "c", metadata=CUT_OFF), result("s", "cut")]
        check(holding([holder("a", "1"), answer("r"), user("")], *cut), ["1", "ok"])
