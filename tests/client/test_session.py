import asyncio
from contextlib import nullcontext
from datetime import datetime, timedelta, timezone

import pytest

from agui_codec import ConfigError, ProtocolError, RunFailedError, TransportError, TruncatedRunError
from agui_codec.client import AsyncSession, ReplayTransport, Session
from tests.client.scripts import TOOL, asks, calls, says, scripted
from tests.support import PROTOBUF, SSE, both_wires, collect, framed, sse
from tests.support.conformance import check_events, check_session, every_stream, expectations
from tests.support.protobuf_bytes import field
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
        (calls("bake", "search"), [TOOL], ["c-bake"]),
        (calls("bake", "fry", pendingToolCallIds=["c-bake"]), [TOOL], ["c-bake"]),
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


def test_text_leaves_out_subagents_and_other_roles(style):
    others = [chunk("text", "s", "helper", delta="no"), chunk("text", "u", role="user", delta="no")]
    script = [STARTED, *others, chunk("thought", "t", delta="no"), *says("yes")[1:]]
    assert style.wait(scripted(style, script)[0].send("Hi")).text == "yes"


@pytest.mark.parametrize(("run_id", "status"), [("r", "success"), ("another", "truncated")])
def test_leaving_at_the_end_of_a_run_that_may_be_a_replay(style, run_id, status):
    with style.enter(scripted(style, says("a"))[0].send("Hi", run_id=run_id)) as run:
        assert FINISHED in style.each(run)
    assert run.status == status


def test_rejection_after_a_failure_still_tells_the_agents_message(style):
    run = scripted(style, [STARTED, FAILED, FINISHED])[0].send("Hi")
    with pytest.raises(ProtocolError, match=r"ended with RUN_ERROR.*the agent failed: 'burnt'"):
        style.wait(run)
    assert run.status == "rejected"


def test_options_hold_for_one_run(style):
    note = {"description": "d", "value": "v"}
    session, transport = scripted(
        style, [STARTED, asks({"id": "i"})], says("a"), says("b"), tools=[TOOL], forwarded_props=1
    )
    own = {"parent_run_id": "p", "forwarded_props": 0, "tools": (), "context": iter([note])}
    style.wait(session.send("Hi", run_id="one", **own))
    style.wait(
        session.resume({"i": 1}, metadata={"i": {"proof": "x"}}, run_id="two", context=[note])
    )
    style.wait(session.send("Bye"))
    keys = "runId", "parentRunId", "forwardedProps", "tools", "context"
    one, two, three = ([each.get(key) for key in keys] for each in transport.requests)
    assert (one, two) == (["one", "p", 0, [], [note]], ["two", "r", 1, [TOOL], [note]])
    assert three[1:] == [None, 1, [TOOL], []]
    assert transport.requests[1]["resume"][0]["metadata"] == {"proof": "x"}


def test_call_to_a_tool_of_one_run_must_be_answered_too(style):
    session, _ = scripted(style, calls("bake"))
    style.wait(session.send("Hi", tools=[TOOL]))
    with pytest.raises(ProtocolError, match="needs an answer"):
        session.send()


def test_metadata_for_an_interrupt_that_is_not_pending(style):
    session, _ = scripted(style, interrupts=[{"id": "i", "reason": "r"}])
    with pytest.raises(ProtocolError, match="'z' is not pending"):
        session.resume({"i": 1}, metadata={"z": {}})


@pytest.mark.parametrize("ending", [FINISHED, FAILED])
def test_usage(style, ending):
    usage = [{"model": "m", "inputTokens": 3}]
    session, _ = scripted(
        style, says("a", ending=ending | {"usage": usage}), says("b", "n", ending)
    )
    assert [style.wait(session.send("Hi")).usage for _ in range(2)] == [usage, []]


def test_null_state_is_an_empty_one_to_both_sides(style):
    patch = event("STATE_DELTA", delta=[{"op": "add", "path": "/n", "value": 1}])
    session, transport = scripted(style, [STARTED, patch, FINISHED], state=None)
    style.wait(session.send("Hi"))
    assert ("state" in transport.requests[0], session.state) == (False, {"n": 1})


@pytest.mark.parametrize(
    "spelling",
    [
        *("YEAR-01-02T03:04:05Z", "YEAR-01-02t03:04:05.5z", "YEAR-01-02T03:04:05.123456789+01:00"),
        *("YEAR0102T030405Z", "YEAR-01-02 03:04:05,12-0530", "YEAR-01-02T03:04+01", "YEAR-01-02"),
        *("YEAR-W01-1T24:00:00Z", "YEAR-01-02T23:59:60Z"),
    ],
)
def test_expiry_in_any_spelling(spelling):
    def resume(year):
        interrupt = {"id": "i", "reason": "r", "expiresAt": spelling.replace("YEAR", year)}
        return Session(ReplayTransport([]), interrupts=[interrupt]).resume({"i": 1})

    assert resume("9000").input["resume"][0]["status"] == "resolved"
    with pytest.raises(ProtocolError, match="has expired"):
        resume("2001")


@pytest.mark.parametrize(("hours", "is_past"), [(-5, False), (5, True)])
def test_expiry_minds_its_zone(hours, is_past):
    now = datetime.now(timezone.utc).replace(tzinfo=timezone(timedelta(hours=hours)))
    interrupt = {"id": "i", "reason": "r", "expiresAt": now.isoformat()}
    with pytest.raises(ProtocolError) if is_past else nullcontext():
        Session(ReplayTransport([]), interrupts=[interrupt]).resume({"i": 1})


@both_wires
def test_decoder_and_session_agree_on_indexes_and_warnings(style, server, wire):
    unknown = sse(event("NEW")) if wire is SSE else framed(field(99))
    body = wire.body([STARTED, event("RAW", event=1)]) + unknown + wire.encode(STARTED)
    url, warnings = server.script([body], 200, wire.content_type), []
    session = style.session(style.transport(url, keep_raw=False), on_warning=warnings.append)
    with pytest.raises(ProtocolError) as raised:
        style.wait(session.send("Hi"))
    assert (raised.value.index, [each.kind for each in warnings]) == (3, ["unknown-event"])


def test_what_a_transport_yields_is_not_closed_for_it():
    class Connection(list):
        close = pytest.fail

        def run(self, input):
            return nullcontext(self)

    assert Session(Connection(says("a"))).send("Hi").wait().text == "a"


def test_patches_of_a_body_share_one_budget(style):
    def doubling(count):
        copies = [{"op": "copy", "from": "", "path": f"/{n}"} for n in range(count)]
        return [STARTED, *(event("STATE_DELTA", delta=[each]) for each in copies), FINISHED]

    reset = [STARTED, event("STATE_SNAPSHOT", snapshot={"text": "x" * 2**20}), FINISHED]
    warnings, state = [], reset[1]["snapshot"]
    runs = [*doubling(4), *reset] * 3, doubling(4)
    session, _ = scripted(style, *runs, state=state, on_warning=warnings.append)
    style.wait(session.send("Hi"))
    assert {each.kind for each in warnings} == {"patch-failed"}
    warnings.clear()
    style.wait(session.send("Again"))
    assert (warnings, len(session.state)) == ([], 5)
