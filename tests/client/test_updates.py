"""`run.updates()`: what it says, and that it ends in one `done` however the run ends."""

import asyncio
import copy
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import anyio
import pytest

from agui_codec import ProtocolError, RunFailedError, TransportError, TruncatedRunError, read_events
from agui_codec.client import (
    AsyncHttpTransport,
    AsyncSession,
    HttpTransport,
    ReplayTransport,
    Session,
)
from tests.client.scripts import asks, says, scripted
from tests.support import CLEAN_RECORDINGS, sse
from tests.support.runs import FAILED, FINISHED, STARTED, delta, end, event, snapshot, start, user
from tests.support.server import eventually
from tests.support.threads import CANCELLED, call, result, text

OPENING = [STARTED, start("text", "m"), delta("text", "m", "Hi")]


def updates_of(style, *events, **options):
    session, _ = scripted(style, list(events), on_warning=bool, **options)
    return list(style.each(session.send("Hi").updates()))


def kinds(updates):
    return [update.kind for update in updates]


def test_every_kind(style):
    activity = {"messageId": "v", "activityType": "oven"}
    patch = [{"op": "add", "path": "/n", "value": 1}]
    found = updates_of(
        style,
        *(STARTED, *text("Hm", message_id="t", kind="thought"), *text("He", "llo")),
        *(*call("{}", parentMessageId="m"), result(), event("STATE_DELTA", delta=patch)),
        event("ACTIVITY_SNAPSHOT", content={}, **activity),
        *(event("ACTIVITY_DELTA", patch=patch, **activity), event("CUSTOM", name="n", value=1)),
        *(snapshot(user("New")), asks({"id": "a"}, {"id": "b"})),
    )
    assert kinds(found) == [
        *("reasoning", "text", "text", "tool_call", "tool_call", "tool_call", "tool_result"),
        *("state", "activity", "activity", "custom", "messages", "interrupt", "interrupt", "done"),
    ]
    assert [(each.message_id, each.delta, each.text) for each in found[:3]] == [
        ("t", "Hm", "Hm"),
        ("m", "He", "He"),
        ("m", "llo", "Hello"),
    ]
    assert [(each.name, each.text, each.is_complete) for each in found[3:6]] == [
        ("bake", "", False),
        ("bake", "{}", False),
        ("bake", "{}", True),
    ]
    assert (found[6].tool_call_id, found[6].name, found[6].content) == ("c", "bake", "ok")
    assert (found[7].state, found[9].message["content"]) == ({"n": 1}, {"n": 1})
    assert user("New") in found[11].messages
    assert [each.interrupt["id"] for each in found[12:14]] == ["a", "b"]


def test_subagents_steps_and_custom_events(style):
    def started(name, **fields):
        return event("SUBAGENT_STARTED", name[0], name=name, **fields)

    *found, _ = updates_of(
        style,
        *(STARTED, event("STEP_STARTED", stepName="plan")),
        started("asker", description="Asks.", parentToolCallId="c"),
        *(started("buyer", parentSubagentRunId="a"), started("cook")),
        *(event("STEP_STARTED", "b", stepName="pay"), event("CUSTOM", "b", name="n", value=[1])),
        *(event("STEP_FINISHED", "b", stepName="pay"), event("SUBAGENT_FINISHED", "b", result=0)),
        event("SUBAGENT_ERROR", "c", message="burnt", code="oven"),
        event("SUBAGENT_FINISHED", "a", outcome={"type": "suspended"}),
        *(event("STEP_FINISHED", stepName="plan"), FINISHED),
    )
    assert [(e.kind, e.name, getattr(e, "status", None), e.subagent_run_id) for e in found] == [
        ("step", "plan", "started", None),
        ("subagent", "asker", "started", "a"),
        ("subagent", "buyer", "started", "b"),
        ("subagent", "cook", "started", "c"),
        ("step", "pay", "started", "b"),
        ("custom", "n", None, "b"),
        ("step", "pay", "finished", "b"),
        ("subagent", "buyer", "finished", "b"),
        ("subagent", "cook", "failed", "c"),
        ("subagent", "asker", "suspended", "a"),
        ("step", "plan", "finished", None),
    ]
    assert (found[5].value, found[7].result, found[7].parent_subagent_run_id) == ([1], 0, "a")
    assert (found[8].error, found[8].code) == ("burnt", "oven")
    assert (found[9].description, found[9].parent_tool_call_id) == ("Asks.", "c")


def streamed_call(arguments):
    deltas = [delta("call", "c", arguments[at : at + 3]) for at in range(0, len(arguments), 3)]
    events = [STARTED, start("call", "c"), *deltas, end("call", "c"), FINISHED]
    return Session(ReplayTransport(events)).send().updates()


def test_text_and_arguments_are_the_same_in_any_order_and_on_any_thread():
    arguments = json.dumps({"rows": [{"n": n, "tags": ["é", "🌲"]} for n in range(20)]})
    *found, _ = updates = list(streamed_call(arguments))
    expected = [
        (each.text, copy.deepcopy(each.arguments))
        for each in streamed_call(arguments)
        if each.kind == "tool_call"
    ]
    assert [text for text, _ in expected] == [arguments[: 3 * n] for n in range(len(found))]

    def read(step):
        return [(each.text, each.arguments) for each in found[::step]][::step]

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(read, [1, -1, 1, 1])) == [expected] * 4
    assert copy.deepcopy(updates[30]).arguments == expected[30][1]


def test_complete_arguments_are_the_readers_own():
    *_, last, complete, _ = streamed_call('{"rows":[1]}')
    for _ in range(2):
        assert last.arguments == complete.arguments == {"rows": [1]}
        complete.arguments["rows"].clear()


def test_interleaved_messages_keep_their_own_text(style):
    deltas = [delta("text", id, id + word) for word in "12" for id in "ab"]
    *found, _ = updates_of(style, STARTED, start("text", "a"), start("text", "b"), *deltas)
    assert [each.text for each in found] == ["a1", "b1", "a1a2", "b1b2"]
    assert copy.copy(found[0]).text == "a1"


def test_arguments_are_those_of_their_moment_whenever_they_are_read(style):
    deltas = [delta("call", "c", each) for each in ('{"ci', 'ty":"Os', 'lo"}')]
    found = updates_of(style, STARTED, start("call", "c"), *deltas, end("call", "c"), FINISHED)
    cities = [{"city": city} for city in ("Os", "Oslo", "Oslo")]
    assert [each.arguments for each in found[:-1]] == [{}, {}, *cities]


def test_call_that_may_be_an_echo_is_shown_once_it_turns_out_to_be_new(style):
    first = [STARTED, *call(), result(), FINISHED]
    second = [STARTED, *call(), *call("[2]"), FINISHED]
    session, _ = scripted(style, first, second, on_warning=bool)
    style.wait(session.send("Hi"))
    *found, _ = style.each(session.send().updates())
    assert [(each.delta, each.text, each.is_complete) for each in found] == [
        ("[2]", "[2]", False),
        ("", "[2]", True),
    ]


def test_message_and_run_text_are_up_to_date_at_every_update():
    events = [STARTED, *text("a", "b", "c"), *text("d", "e", message_id="n"), FINISHED]
    run, held, seen = Session(ReplayTransport(events)).send(), {}, []
    for update in run.updates():
        if update.kind == "text":
            seen.append((held.setdefault(update.message_id, update.message)["content"], run.text))
    assert seen[:3] == [("a", "a"), ("ab", "ab"), ("abc", "abc")]
    assert seen[3:] == [("d", "abc\n\nd"), ("de", "abc\n\nde")]


def test_deltas_add_up_to_the_thread():
    for path in CLEAN_RECORDINGS:
        events = list(read_events(path.read_bytes()))
        plain, session = (Session(ReplayTransport(events), on_warning=bool) for _ in range(2))
        expected, said = plain.send().wait(), ""
        for update in session.send().updates():
            if update.kind == "text" and "subagentRunId" not in update.message:
                said += update.delta
        assert said.replace("\n\n", "") == expected.text.replace("\n\n", ""), path.name
        assert (session.messages, session.state) == (plain.messages, plain.state), path.name


@pytest.mark.parametrize(
    ("script", "status", "error"),
    [
        (says("a"), "success", None),
        (says("a", ending=CANCELLED), "cancelled", None),
        (says("a", ending=FAILED), "failed", RunFailedError),
        ([*says("a", ending=asks({"id": "i"})), FAILED], "failed", RunFailedError),
        (says("a")[:-1], "truncated", TruncatedRunError),
        (says("a", ending=OSError()), "truncated", OSError),
        (says("a", ending=STARTED), "rejected", ProtocolError),
        (None, "unsent", TransportError),
    ],
)
def test_one_done_however_it_ends(style, script, status, error):
    run = scripted(style, *[script] * bool(script))[0].send("Hi")
    *before, done = style.each(run.updates())
    assert kinds(before) == ["text"] * bool(script)
    assert (done.kind, done.status, done.error and type(done.error)) == ("done", status, error)
    assert (run.status, run.error, list(style.each(run.updates()))) == (status, done.error, [])


def test_run_that_has_ended_gives_only_its_ending(style):
    run = style.wait(scripted(style, says("a"))[0].send("Hi"))
    assert kinds(style.each(run.updates())) == ["done"]


@pytest.mark.parametrize("ending", [[FINISHED], []])
def test_handler_that_raises(style, ending):
    def refuse(warning):
        raise KeyError(warning.kind)

    old = [{"id": "m", "role": "assistant", "content": "Hello"}, user("Hi")]
    session, _ = scripted(
        style, [STARTED, *text("Hello"), *ending], messages=old, on_warning=refuse
    )
    (done,) = style.each(session.send().updates())
    assert (done.status, type(done.error), session.messages) == ("truncated", KeyError, old)
    assert session.send("Again").status is None


def test_leaving_the_loop_frees_the_session_at_once():
    async def main():
        session = AsyncSession(ReplayTransport.with_runs([says("a"), says("b", "n")]))
        run = session.send("Hi")
        async for _ in run.updates():
            break
        return run.status, (await session.send("Again")).text

    session = Session(ReplayTransport.with_runs([says("a"), says("b", "n")]))
    run = session.send("Hi")
    for _ in run.updates():
        break
    assert (run.status, session.send("Again").wait().text) == ("truncated", "b")
    assert asyncio.run(main()) == ("truncated", "b")


def test_stop_from_another_thread(server):
    run = Session(HttpTransport(server.script([sse(*OPENING), 3600]))).send("Hi")
    updates = run.updates()
    assert next(updates).delta == "Hi"
    with ThreadPoolExecutor() as pool, run:
        reading = pool.submit(list, updates)
        time.sleep(0.05)
        with pytest.raises(RuntimeError, match="already"):
            next(updates)
        run.close()
        assert [(each.kind, each.status) for each in reading.result(5)] == [("done", "truncated")]
    eventually(lambda: server.connection_count == 0)


def test_stop_at_any_moment_loses_no_text():
    script = [STARTED, start("text", "m"), *[delta("text", "m")] * 300, end("text", "m"), FINISHED]
    for number in range(20):
        run = Session(ReplayTransport(script)).send("Hi")
        closer = threading.Timer(number / 20_000, run.close)
        closer.start()
        *before, done = run.updates()
        closer.join()
        assert ("".join(each.delta for each in before), done.status) == (run.text, run.status)


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
@pytest.mark.parametrize("how", ["aclose", "cancel"])
def test_stop_from_another_task(server, backend, how):
    async def main():
        run, seen = AsyncSession(AsyncHttpTransport(url)).send("Hi"), []
        updates, has_text = run.updates(), anyio.Event()

        async def read():
            async for update in updates:
                seen.append(update.kind)
                has_text.set()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(read)
            await has_text.wait()
            await run.aclose() if how == "aclose" else tasks.cancel_scope.cancel()
        return run.status, seen, [update.kind async for update in updates]

    url = server.script([sse(*OPENING), 3600])
    # A cancellation is not swallowed, so the `done` waits for whoever reads on.
    expected = (["text", "done"], []) if how == "aclose" else (["text"], ["done"])
    assert anyio.run(main, backend=backend) == ("truncated", *expected)
    eventually(lambda: server.connection_count == 0)


def test_arguments_that_nobody_reads_are_not_parsed(monkeypatch):
    monkeypatch.setattr("agui_codec.client.updates.PartialJson", pytest.fail)
    events = [STARTED, start("call", "c"), *[delta("call", "c", "[1,")] * 1000]
    found = list(Session(ReplayTransport(events)).send().updates())
    assert found[500].text == "[1," * 500


def test_delta_may_be_of_a_subclass_of_str():
    class Text(str):
        pass

    class Transport:
        def run(self, run_input):
            return nullcontext(
                [STARTED, *text(Text("He"), "l", Text("lo")), *call(Text("{}")), FINISHED]
            )

    *found, done = Session(Transport()).send("Hi").updates()
    assert (done.status, done.error) == ("success", None)
    assert [each.text for each in found] == ["He", "Hel", "Hello", "", "{}", "{}"]
