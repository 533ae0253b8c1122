"""What an application adds to a thread and takes from it, between runs."""

import pytest
from ag_ui.core import UserMessage

from agui_codec import ConfigError, ProtocolError, TransportError
from tests.client.scripts import TOOL, asks, calls, says, scripted
from tests.support import sse
from tests.support.runs import FAILED, FINISHED, STARTED, run_input, snapshot, user
from tests.support.threads import call, outline, result

SYSTEM = {"id": "s", "role": "system", "content": "Bake."}


def ids(messages):
    return [message["id"] for message in messages]


class TestSendingMessages:
    @pytest.mark.parametrize(
        ("given", "expected"),
        [
            (user("Hi"), [user("Hi")]),
            (UserMessage(id="u", content="Hi"), [user("Hi")]),
            ((SYSTEM, UserMessage(id="u", content="Hi")), [SYSTEM, user("Hi")]),
        ],
    )
    def test_they_are_sent_and_kept(self, style, given, expected):
        session, transport = scripted(style, says("a"))
        run = style.wait(session.send(given))
        assert transport.requests[0]["messages"] == session.messages[:-1] == expected
        assert ids(run.new_messages) == ["m"]

    def test_one_without_an_id_gets_one(self, style):
        given = {"role": "user", "content": "Hi", "name": "Ada"}
        (sent,) = scripted(style)[0].send(given).input["messages"]
        assert (len(sent.pop("id")), sent, "id" in given) == (36, given, False)

    def test_a_result_answers_its_call(self, style):
        session, _ = scripted(style, calls("bake"), says("a"), tools=[TOOL])
        style.wait(session.send("Hi"))
        answer = {"role": "tool", "toolCallId": "c-bake", "content": "ok"}
        run = style.wait(session.send([user("More"), answer]))
        assert outline(run.input["messages"]) == ["user", ["{}"], "tool", "user"]
        assert session.messages[:-1] == run.input["messages"]

    @pytest.mark.parametrize(
        "given", [SYSTEM, [user("a"), user("b")], {"role": "user"}, [user("a"), {"type": "text"}]]
    )
    def test_bad_ones_are_refused(self, style, given):
        session, _ = scripted(style, messages=[SYSTEM])
        with pytest.raises(ProtocolError):
            session.send(given)
        assert session.messages == [SYSTEM]

    def test_failed_start_keeps_none(self, style):
        session, _ = scripted(style)
        run = session.send([SYSTEM, user("Hi")])
        with pytest.raises(TransportError):
            style.wait(run)
        assert session.messages == run.new_messages == []


class TestRewind:
    def test_edit_and_regenerate(self, style):
        session, transport = scripted(style, says("a"), says("b"), says("c"), state={"n": 1})
        style.wait(session.send(user("Hi")))
        session.rewind("m")
        style.wait(session.send())
        assert session.conversation.text_of("m") == "b"
        session.rewind("u")
        style.wait(session.send(user("Ho")))
        assert [each["messages"] for each in transport.requests[1:]] == [[user("Hi")], [user("Ho")]]
        assert session.state == {"n": 1}

    @pytest.mark.parametrize(("first", "left"), [("m", ["1", "2"]), ("d", ["1"]), ("u", [])])
    def test_interrupts_go_with_what_they_ask_about(self, style, first, left):
        asked = asks({"id": "1", "toolCallId": "c"}, {"id": "2", "toolCallId": "d"}, {"id": "3"})
        run = [STARTED, *call(), *call("{}", "d"), says("a")[1], asked]
        session, _ = scripted(style, run, tools=[TOOL])
        style.wait(session.send(user("Hi")))
        session.rewind(first)
        assert (ids(session.interrupts), len(session.pending_tool_calls)) == (left, len(left))

    def test_forgotten_call_is_no_echo_and_a_forgotten_result_may_be_given(self, style):
        run = [STARTED, *call(), result(), FINISHED]
        session, _ = scripted(style, run, run, on_warning=pytest.fail)
        style.wait(session.send(user("Hi")))
        session.rewind("c")
        assert ids(style.wait(session.send()).new_messages) == ["c", "r"]
        session.rewind("r")
        assert session.pending_tool_calls == []
        session.answer("c", "again")
        assert session.messages[-1]["content"] == "again"

    def test_refusals_change_nothing(self, style):
        session, _ = scripted(style, says("a"), messages=[user("Hi")])
        with pytest.raises(ProtocolError, match="no message with the id 'x'"):
            session.rewind("x")
        with style.enter(session.send()):
            for attempt in (lambda: session.rewind("u"), session.drop_interrupts):
                with pytest.raises(RuntimeError, match="has not ended"):
                    attempt()
        assert session.messages == [user("Hi")]


def test_drop_interrupts_frees_a_thread_whose_agent_lost_them(style):
    asking = [STARTED, *call(), asks({"id": "i", "toolCallId": "c"})]
    session, _ = scripted(style, asking, [FAILED], says("a"), tools=[TOOL], on_warning=bool)
    style.wait(session.send("Hi"))
    assert style.wait(session.resume(cancel=["i"])).status == "failed"
    session.drop_interrupts()
    sent = style.wait(session.send("Never mind.")).input
    assert outline(sent["messages"]) == ["user", ['{"kg":2}'], "error", "user"]
    assert ("resume" in sent, session.interrupts) == (False, [])


@pytest.mark.parametrize("payload", [{"why": "late"}, False, 0, "", None])
def test_cancel_with_a_payload(style, payload):
    session, _ = scripted(style, interrupts=[{"id": "i", "reason": "r"}])
    carried = {} if payload is None else {"payload": payload}
    entry = {"interruptId": "i", "status": "cancelled", **carried}
    assert repr(session.resume(cancel={"i": payload}).input["resume"]) == repr([entry])


def test_new_messages_are_the_agents_and_stay_with_their_run(style):
    told = snapshot(user("Hi"), {"id": "m", "role": "assistant", "content": "a"}, user("", "x"))
    session, _ = scripted(style, [*says("a")[:2], told], says("b", "n"))
    first = session.send(user("Hi"))
    seen = [ids(first.new_messages) for _ in style.each(first)]
    second = style.wait(session.send("More"))
    assert (seen[0], seen[1], ids(first.new_messages)) == ([], ["m"], ["m", "x"])
    assert second.new_messages == [{"id": "n", "role": "assistant", "content": "b"}]


def test_a_sent_message_that_snapshots_drop_and_bring_back_is_not_new(style):
    told = snapshot(user("Hi"), {"id": "m", "role": "assistant", "content": "a"})
    session, _ = scripted(style, [STARTED, snapshot(), told, FINISHED])
    assert ids(style.wait(session.send(user("Hi"))).new_messages) == ["m"]


@pytest.mark.parametrize("content", ["Hi", [{"type": "text", "text": "Hi"}]])
@pytest.mark.parametrize("between", [[], [snapshot()]])
def test_sent_messages_that_a_snapshot_renames_are_not_new(style, content, between):
    stored = [user("Hi", "1"), {"id": "2", "role": "assistant", "content": "a"}, user(content, "3")]
    told = snapshot(*stored, {"id": "4", "role": "assistant", "content": "a"}, user("Hi", "5"))
    session, _ = scripted(style, says("a"), [STARTED, *between, told, FINISHED])
    style.wait(session.send("Hi"))
    assert ids(style.wait(session.send("Hi")).new_messages) == ["4", "5"]


def test_answer_is_new_though_a_snapshot_gives_it_an_earlier_answers_id(style):
    first, second = ({"id": "m", "role": "assistant", "content": each} for each in "ab")
    told = snapshot(user("Hi", "1"), first, user("Ho", "2"), second)
    session, _ = scripted(style, says("a"), [STARTED, told, FINISHED])
    style.wait(session.send(user("Hi", "1")))
    assert style.wait(session.send(user("Ho", "2"))).new_messages == [second]


def test_a_streamed_answer_is_new_though_a_snapshot_drops_an_equal_one(style):
    told = snapshot({"id": "n", "role": "assistant", "content": "a"})
    session, _ = scripted(style, says("a"), [*says("a", "n")[:-1], told, FINISHED])
    style.wait(session.send("Hi"))
    assert ids(style.wait(session.send("Again")).new_messages) == ["n"]


def test_url_and_headers_of_a_transport(style, server):
    seen = []
    url = server.script([sse(STARTED, FINISHED)], 200, "text/event-stream", seen)
    transport = style.transport(url.replace("//", "//ada:secret@"), headers={"X-Key": "old"})
    assert (transport.url, transport.headers) == (url, {"X-Key": "old"})
    with pytest.raises(TypeError):
        transport.headers["X-Key"] = "lost"
    with pytest.raises(ConfigError, match="X-Key"):
        transport.headers = {"X-Key": "a\nb"}
    transport.headers = {**transport.headers, "X-Key": "new"}
    with style.run(transport, run_input()) as events:
        list(events)
    sent = seen[0][0].headers
    assert (sent["x-key"], sent["authorization"][:5]) == ("new", "Basic")
