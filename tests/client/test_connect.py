"""`session.connect` loads a thread that the agent replays."""

import pytest

from agui_codec import ProtocolError, TransportError, TruncatedRunError
from agui_codec.client import ReplayTransport
from tests.support import both_wires, sse
from tests.support.runs import FAILED, FINISHED, STARTED, event, run_input, user
from tests.support.threads import TOOL, Wired, answer, asks, call, outline, result, text

KG = ['{"kg":2}']


def began(*messages):
    return STARTED | {"input": run_input(messages=[*messages])}


FIRST = [began(user("Done?")), *text("No"), FINISHED]


@both_wires
def test_replay_gives_the_thread_and_later_runs_use_the_sessions_transport(style, wire):
    replay = [
        *FIRST,
        *(began(user("Bake.", "v")), *call(), *text("Wait.", message_id="w"), FINISHED),
        *(began(answer("r")), event("STATE_SNAPSHOT", snapshot={"n": 1}), *text("No"), FINISHED),
    ]
    replaying, own = Wired.over(wire, [replay]), ReplayTransport([STARTED, FINISHED])
    session = style.session(own, "t", tools=[TOOL], on_warning=bool)
    run = style.wait(session.connect(replaying, forwarded_props={"k": 1}))
    assert (run.status, run.text, run.new_messages) == ("success", "No", session.messages)
    assert outline(session.messages) == [
        "user",
        "assistant",
        "user",
        KG,
        "tool",
        *["assistant"] * 2,
    ]
    assert (session.state, session.pending_tool_calls) == ({"n": 1}, [])
    (asked,) = replaying.requests
    assert (asked["threadId"], asked["messages"], asked["forwardedProps"]) == ("t", [], {"k": 1})
    style.wait(session.send("More."))
    assert own.requests[0]["messages"] == session.messages


@pytest.mark.parametrize(
    ("last", "status", "interrupts", "pending"),
    [
        ([FINISHED], "success", 0, 1),
        ([asks()], "interrupted", 1, 0),
        ([asks(), STARTED, *text("Not baked."), FINISHED], "success", 0, 0),
        ([asks(), STARTED, result(), FAILED], "failed", 0, 0),
    ],
)
def test_it_leaves_what_the_last_run_left(style, last, status, interrupts, pending):
    session = style.session(ReplayTransport([]), tools=[TOOL])
    run = style.wait(session.connect(ReplayTransport([began(user("Bake.")), *call(), *last])))
    assert run.status == status
    assert (len(session.interrupts), len(session.pending_tool_calls)) == (interrupts, pending)


def test_it_follows_a_run_that_is_still_going(style, server):
    going = [began(user("And?", "v")), *text("Soon", message_id="n")]
    url = server.script([sse(*FIRST, *going[:3]), 3600])
    session = style.session(ReplayTransport([STARTED, FINISHED]))
    with style.enter(session.connect(style.transport(url))) as run:
        assert "Soon" in (each.delta for each in style.each(run.updates()) if each.kind == "text")
        assert [each["content"] for each in session.messages] == ["Done?", "No", "And?", "Soon"]
    assert (run.status, style.wait(session.send("Stop.")).status) == ("truncated", "success")


@pytest.mark.parametrize("body", [[], [b": keep-alive\n\n"]])
def test_empty_answer_is_an_empty_thread(style, server, body):
    session = style.session(ReplayTransport([]))
    run = session.connect(style.transport(server.script(body)))
    assert [(each.kind, each.status) for each in style.each(run.updates())] == [("done", "success")]
    assert (run.error, session.messages) == (None, [])
    assert style.wait(session.send("Hi")).status == "truncated"


@pytest.mark.parametrize("script", [[TruncatedRunError("lost")], [STARTED], FIRST[:-1]])
def test_lost_answer_is_no_empty_thread(style, script):
    session = style.session(ReplayTransport([]))
    assert style.wait(session.connect(ReplayTransport(script))).status == "truncated"


def test_answer_that_ends_inside_its_first_event_is_no_empty_thread(style, server):
    transport = style.transport(server.script([sse(STARTED)[:20]]))
    assert style.wait(style.session(transport).connect(transport)).status == "truncated"


def test_failed_start_can_be_tried_again(style):
    session = style.session(ReplayTransport([]))
    with pytest.raises(TransportError):
        style.wait(session.connect(ReplayTransport.with_runs([])))
    assert style.wait(session.connect(ReplayTransport(FIRST))).text == "No"


def test_it_needs_an_idle_session_without_messages(style):
    replaying = ReplayTransport(FIRST)
    session = style.session(ReplayTransport([]))
    with style.enter(session.connect(replaying)) as run:
        with pytest.raises(RuntimeError, match="has not ended"):
            session.connect(replaying)
        list(style.each(run))
    with pytest.raises(ProtocolError, match="no messages"):
        session.connect(replaying)
    assert len(replaying.requests) == 1
