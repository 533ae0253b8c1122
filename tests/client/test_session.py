import asyncio

import pytest

from agui_codec import ConfigError, ProtocolError, RunFailedError, TransportError, TruncatedRunError
from agui_codec.client import AsyncSession, ReplayTransport, Session
from tests.support import PROTOBUF, collect, sse
from tests.support.conformance import check_events, check_session, every_stream, expectations
from tests.support.runs import (
    FAILED,
    FINISHED,
    STARTED,
    as_protobuf,
    chunk,
    event,
    run_input,
    snapshot,
)
from tests.support.server import eventually

TOOL = {"name": "bake", "description": "Bakes."}


def says(text, message_id="m", ending=FINISHED):
    return [STARTED, chunk("text", message_id, delta=text), ending]


def calls(*names, **outcome):
    started = [chunk("call", f"c-{name}", toolCallName=name, delta="{}") for name in names]
    return [STARTED, *started, FINISHED | {"outcome": {"type": "success", **outcome}}]


def asks(*interrupts):
    listed = [{"reason": "approval", **each} for each in interrupts]
    return FINISHED | {"outcome": {"type": "interrupt", "interrupts": listed}}


def scripted(style, *runs, **options):
    transport = ReplayTransport.with_runs(runs)
    return style.session(transport, "t", **options), transport


@every_stream
def test_conformance_stream_over_http(style, server, case):
    expect = expectations(case)
    bodies = {
        "text/event-stream": sse(*case["stream"]),
        PROTOBUF.content_type: as_protobuf(case["stream"]),
    }
    for content_type, body in bodies.items():
        if body is None:
            continue
        seen, warnings = [], []
        transport = style.transport(server.script([body], 200, content_type, seen), protobuf=True)
        session = style.session(transport, on_warning=warnings.append, **case.get("input", {}))
        run = session.send()
        events, error = collect(style.each(run))
        check_events(expect, events, run.error if run.status == "truncated" else error, warnings)
        check_session(expect, session, seen[0][1])


def test_each_run_carries_the_thread_so_far(style):
    state = event("STATE_DELTA", delta=[{"op": "add", "path": "/n", "value": 1}])
    activity = event("ACTIVITY_SNAPSHOT", messageId="v", activityType="A", content={})
    first = [STARTED, state, activity, *says("Hello.")[1:]]
    session, transport = scripted(style, first, says("Bye.", "n"), tools=[TOOL], state={"k": 0})
    assert style.wait(session.send("Hi")).text == "Hello."
    assert transport.remaining == 1
    assert style.wait(session.send([{"type": "text", "text": "Go"}])).text == "Bye."
    one, two = transport.requests
    assert [message["role"] for message in two["messages"]] == ["user", "assistant", "user"]
    assert (one["state"], two["state"], session.state) == ({"k": 0}, *[{"k": 0, "n": 1}] * 2)
    assert (two["threadId"], two["tools"], two["protocolVersion"]) == ("t", [TOOL], "1.0")
    assert one["runId"] != two["runId"]
    assert len(session.messages) == 5


@pytest.mark.parametrize(
    ("script", "status", "error"),
    [
        (says("a"), "success", None),
        (says("a", ending=FINISHED | {"outcome": {"type": "cancelled"}}), "cancelled", None),
        (says("a", ending=asks({"id": "i"})), "interrupted", None),
        (says("a", ending=FAILED), "failed", RunFailedError),
        ([*says("a"), FAILED], "failed", RunFailedError),
        ([FAILED, *says("a")], "success", None),
        (says("a")[:-1], "truncated", TruncatedRunError),
        (says("a", ending=TruncatedRunError("lost")), "truncated", TruncatedRunError),
        ([*says("a"), TruncatedRunError("lost after a replay")], "truncated", TruncatedRunError),
    ],
)
def test_run_says_how_it_ended(style, script, status, error):
    session, _ = scripted(style, script)
    run = session.send("Hi")
    assert run.status is None
    assert (style.wait(run).status, run.error and type(run.error), run.text) == (status, error, "a")
    assert style.wait(run).status == status


def test_connection_lost_after_the_requested_run_ended_is_no_truncation(style):
    def own_id(each):
        return each | {"runId": run.input["runId"]}

    script = [STARTED, FINISHED | {"result": 7}, TruncatedRunError("lost")]
    run = scripted(style, script, middleware=[own_id])[0].send("Hi")
    assert (style.wait(run).status, run.result) == ("success", 7)


@pytest.mark.parametrize(("last", "status"), [(STARTED, "rejected"), (OSError(), "truncated")])
def test_other_errors_are_raised_and_what_arrived_stays(style, last, status):
    session, _ = scripted(style, says("a", ending=last))
    run = session.send("Hi")
    with pytest.raises((ProtocolError, OSError)) as raised:
        style.wait(run)
    assert (run.status, run.error, session.conversation.text_of("m")) == (status, raised.value, "a")


def test_text_is_what_the_run_itself_streamed(style):
    session, _ = scripted(style, says("one"), [*says("two")[:-1], snapshot(), FINISHED])
    runs = [style.wait(session.send("Hi")) for _ in range(2)]
    assert [run.text for run in runs] == ["one", "two"]


def test_malformed_stored_interrupt(style):
    with pytest.raises(ConfigError, match="interrupts/id"):
        scripted(style, interrupts=[{}])


def test_run_that_never_started_leaves_no_message(style):
    session, transport = scripted(style)
    run = session.send("Hi")
    with pytest.raises(TransportError, match="no run left"):
        style.wait(run)
    assert (run.status, session.messages, len(transport.requests)) == ("unsent", [], 1)


def test_one_run_at_a_time(style):
    session, transport = scripted(style, says("a"))
    with style.enter(session.send("Hi")) as run, pytest.raises(RuntimeError, match="has not ended"):
        session.send("Again")
    assert (run.status, transport.requests) == ("unsent", [])
    assert style.wait(session.send("Again")).status == "success"


def test_leaving_the_block_abandons_the_run_and_closes_the_connection(style, server):
    session = style.session(style.transport(server.script([sse(STARTED), 3600])))
    with style.enter(session.send("Hi")) as run:
        assert next(style.each(run)) == STARTED
    assert run.status == "truncated"
    eventually(lambda: server.connection_count == 0)


def test_plain_break_abandons_the_run():
    async def main():
        session = AsyncSession(ReplayTransport.with_runs([says("a"), says("b", "n")]))
        run = session.send("Hi")
        async for _ in run:
            break
        return run.status, (await session.send("Again")).text

    run = Session(ReplayTransport(says("a"))).send("Hi")
    for _ in run:
        break
    assert (run.status, asyncio.run(main())) == ("truncated", ("truncated", "b"))


def test_interrupt_round_trip(style):
    interrupted = [STARTED, asks({"id": "a", "expiresAt": "soon"}, {"id": "b"})]
    session, transport = scripted(style, interrupted, [FAILED], says("Done."))
    style.wait(session.send("Hi"))
    for status, left in (("failed", ["a", "b"]), ("success", [])):
        assert style.wait(session.resume({"a": {"ok": True}}, cancel=["b"])).status == status
        assert [interrupt["id"] for interrupt in session.interrupts] == left
    assert transport.requests[2]["resume"] == [
        {"interruptId": "a", "status": "resolved", "payload": {"ok": True}},
        {"interruptId": "b", "status": "cancelled"},
    ]
    with pytest.raises(ProtocolError, match="no interrupt"):
        session.resume()


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda session: session.send("Hi"), "'a' is pending"),
        (lambda session: session.resume({"a": 1}), "'old' is pending"),
        (lambda session: session.resume({"a": 1, "old": 1}), "can only be cancelled"),
        (lambda session: session.resume({"a": 1, "z": 1}, cancel="old"), "'z' is not pending"),
        (lambda session: session.resume({"a": 1}, cancel=["a", "old"]), "both"),
    ],
)
def test_bad_resume_is_refused_before_sending(style, attempt, cause):
    pending = asks(
        {"id": "a", "expiresAt": "9999-01-01T00:00:00Z"},
        {"id": "old", "expiresAt": "2001-01-01T00:00:00.000Z"},
    )
    session, _ = scripted(style, interrupts=pending["outcome"]["interrupts"])
    with pytest.raises(ProtocolError, match=cause):
        attempt(session)


@pytest.mark.parametrize(
    ("script", "tools", "pending"),
    [
        (calls("bake", "search"), [TOOL], ["c-bake", "c-search"]),
        (calls("bake", "search", pendingToolCallIds=["c-bake"]), [], ["c-bake"]),
    ],
)
def test_frontend_call_must_be_answered(style, script, tools, pending):
    session, transport = scripted(style, script, says("Done."), tools=tools)
    style.wait(session.send("Hi"))
    assert [call["id"] for call in session.pending_tool_calls] == pending
    assert session.pending_tool_calls[0]["function"] == {"name": "bake", "arguments": "{}"}
    with pytest.raises(ProtocolError, match="'c-bake' needs an answer"):
        session.send()
    session.answer("c-bake", "", error="no oven")
    with pytest.raises(ProtocolError, match="no tool call 'c-bake' is waiting"):
        session.answer("c-bake", "twice")
    assert (style.wait(session.send()).status, session.pending_tool_calls) == ("success", [])
    answer = transport.requests[1]["messages"][2]
    assert (answer["role"], answer["toolCallId"], answer["error"]) == ("tool", "c-bake", "no oven")


def test_call_that_awaits_approval_does_not_hold_up_its_resume(style):
    script = [*calls("bake")[:-1], asks({"id": "i", "toolCallId": "c-bake"})]
    session, _ = scripted(style, script, says("Done."), tools=[TOOL])
    style.wait(session.send("Hi"))
    assert style.wait(session.resume({"i": True})).status == "success"


def test_replay_is_independent_of_its_script(style):
    script, sent = [dict(STARTED)], run_input()
    transport = ReplayTransport(script)
    script[0].clear()
    with style.run(transport, sent) as events:
        sent.clear()
        assert list(events) == [STARTED]
    assert (transport.requests, transport.remaining) == ([run_input()], 0)
    with pytest.raises(ConfigError, match="list of events"):
        ReplayTransport.with_runs([STARTED])


def test_real_pydantic_ai_agent(style, server):
    adapter = pytest.importorskip("pydantic_ai.ui.ag_ui").AGUIAdapter
    from tests.support.pydantic_agent import REPLY, agent

    url = server.handle(lambda request: adapter.dispatch_request(request, agent=agent))
    session = style.session(style.transport(url, protobuf=True), on_warning=pytest.fail)
    for question in ("How hot?", "Sure?"):
        run = style.wait(session.send(question))
        assert (run.status, run.text) == ("success", REPLY)
    assert "240" in [
        message["content"] for message in session.messages if message["role"] == "tool"
    ]
