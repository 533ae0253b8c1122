"""A copy of a conversation or a session goes on as the original would, and shares nothing."""

import copy
import pickle
from itertools import islice

import pytest

from agui_codec import ProtocolError, read_events
from agui_codec.client import Conversation, HttpTransport, ReplayTransport, Session
from tests.support import CLEAN_RECORDINGS
from tests.support.runs import FINISHED, STARTED, user
from tests.support.threads import TOOL, asks, call, outline, result


def unpickled(value):
    return pickle.loads(pickle.dumps(value))


pytestmark = pytest.mark.parametrize("copy_of", [copy.deepcopy, unpickled])


def test_conversation_at_any_point_of_a_run(copy_of):
    for recording in CLEAN_RECORDINGS:
        original, copied = Conversation(on_warning=bool), Conversation(on_warning=bool)
        for each in islice(read_events(recording.read_bytes()), 200):
            original.apply(each)
            copied = copy_of(copied)
            copied.apply(each)
        assert (copied.messages, copied.state) == (original.messages, original.state), recording


def test_long_conversation_shares_nothing(copy_of):
    original = Conversation([user("", str(number)) for number in range(5000)], {"log": []})
    copied = copy_of(original)
    assert copied.messages == original.messages
    copied.messages[0]["content"] = "changed"
    copied.state["log"].append(1)
    assert (original.text_of("0"), original.state) == ("", {"log": []})


def test_session_keeps_its_interrupts_and_settings(copy_of):
    transport = ReplayTransport.with_runs([[STARTED, *call(), asks()], [STARTED, FINISHED]])
    session = Session(transport, tools=[TOOL])
    session.send("Go.").wait()
    run = copy_of(session).resume({"i": True}).wait()
    assert (run.input["threadId"], run.input["tools"]) == (session.thread_id, [TOOL])
    assert (run.status, len(session.interrupts), transport.remaining) == ("success", 1, 1)


def test_session_keeps_what_it_knows_of_its_calls(copy_of):
    runs = [[STARTED, *call("{oops"), FINISHED], [STARTED, result("r", "real"), FINISHED]]
    session = Session(ReplayTransport.with_runs(runs), tools=[TOOL])
    session.send("Go.").wait()
    session = copy_of(session)
    with pytest.raises(ProtocolError, match="needs an answer"):
        session.send("Never mind.")
    session.answer("c", "own")
    session = copy_of(session)
    session.send().wait()
    assert [each["content"] for each in session.messages[2:]] == ["real"]


def test_run_that_is_under_way_is_stopped_in_the_copy_alone(copy_of):
    runs = [[STARTED, *call(), FINISHED], [STARTED, FINISHED]]
    session = Session(ReplayTransport.with_runs(runs), tools=[TOOL])
    with session.send("Go.") as run:
        events = iter(run)
        next(each for each in events if each["type"] == "TOOL_CALL_END")
        sent = copy_of(session).send("Never mind.").wait().input["messages"]
        assert outline(sent) == ["user", ['{"kg":2}'], "error", "user"]
        assert (list(events), run.status) == ([FINISHED], "success")


def test_run_that_has_no_call_of_its_own_yet_is_stopped_too(copy_of):
    runs = [[STARTED, *call(), FINISHED], [STARTED, FINISHED], [STARTED, FINISHED]]
    session = Session(ReplayTransport.with_runs(runs))
    session.send("Go.").wait()
    with session.send() as run:
        next(events := iter(run))
        sent = copy_of(session).send("Never mind.").input["messages"]
        assert list(events) == [FINISHED]
    assert outline(sent) == ["user", ['{"kg":2}'], "tool", "user"]


def test_result_that_is_sent_again_finds_the_newest_call_with_its_ids(copy_of):
    conversation = Conversation()
    for each in [*call("[1]"), result("r", "one"), *call("[2]"), result("r", "two")]:
        conversation.apply(each)
    copied = copy_of(conversation)
    copied.apply(result("r", "three"))
    assert [each["content"] for each in copied.messages[1::2]] == ["one", "three"]


def test_session_over_http(copy_of, server):
    session = Session(HttpTransport(server.agent(lambda _: [STARTED, FINISHED])))
    session.send("Go.").wait()
    assert copy_of(session).send("More.").wait().status == "success"


def test_call_that_may_be_an_echo_at_any_point(copy_of):
    copied = Conversation(on_warning=bool)
    echoed = [STARTED, *call(), *call("[1]"), FINISHED]
    for each in [STARTED, *call(), result(), FINISHED, *echoed]:
        copied = copy_of(copied)
        copied.apply(each)
    assert outline(copied.messages) == [['{"kg":2}'], "tool", ["[1]"]]
