"""What agents insist on when a run resumes: its parent's id, and an answer to each interrupt."""

import copy
import pickle

import pytest

from agui_codec.client import ReplayTransport, Session
from examples.terminal_chat import chat
from tests.support import both_wires
from tests.support.runs import FAILED, FINISHED, STARTED, chunk
from tests.support.threads import Thread


def asking(run_id):
    outcome = {"type": "interrupt", "interrupts": [{"id": "i", "reason": "input"}]}
    return [STARTED | {"runId": run_id}, FINISHED | {"runId": run_id, "outcome": outcome}]


@both_wires
def test_resume_names_the_last_interrupted_run(style, wire):
    runs = [asking("a"), [FAILED], [STARTED, FAILED], asking("b"), *[[STARTED, FINISHED]] * 2]
    it = Thread(style, wire, runs)
    it.send("Hi")
    while it.session.interrupts:
        it.resume({"i": True})
    assert it.session.interrupted_run_id is None
    it.send("More")
    parents = [request.get("parentRunId") for request in it.transport.requests]
    assert parents == [None, "a", "a", "a", "b", None]


@pytest.fixture
def interrupted():
    session = Session(ReplayTransport(asking("a")))
    session.send("Hi").wait()
    return session


@pytest.mark.parametrize("given", ["other", ""])
def test_given_parent_holds(interrupted, given):
    assert interrupted.resume({"i": 1}, parent_run_id=given).input["parentRunId"] == given


def restored(session):
    keys = "messages", "interrupts", "interrupted_run_id"
    return Session(ReplayTransport([]), **{key: getattr(session, key) for key in keys})


@pytest.mark.parametrize(
    "duplicate", [restored, copy.deepcopy, lambda session: pickle.loads(pickle.dumps(session))]
)
def test_duplicate_names_the_same_run(interrupted, duplicate):
    assert duplicate(interrupted).resume(cancel=["i"]).input["parentRunId"] == "a"


def test_thread_that_was_saved_without_the_id_names_no_run(interrupted):
    session = Session(ReplayTransport([]), interrupts=interrupted.interrupts)
    assert "parentRunId" not in session.resume({"i": 1}).input


@pytest.mark.parametrize("cancelled", [[STARTED, FINISHED], [FAILED]], ids=["held", "lost"])
def test_terminal_chat_cancels_before_it_drops(cancelled):
    agent = ReplayTransport.with_runs([asking("a"), [FAILED], cancelled, [STARTED, FINISHED]])
    typed = iter(["Hi", "y", "More", ""])
    chat(Session(agent), lambda prompt: next(typed))
    statuses = [[each["status"] for each in sent.get("resume", ())] for sent in agent.requests]
    assert statuses == [[], ["resolved"], ["cancelled"], []]


def test_terminal_chat_answers_a_tool_that_fails_beside_an_approval():
    called = [STARTED, chunk("call", "c", toolCallName="weigh", delta="{}"), asking("a")[-1]]
    agent, typed = ReplayTransport.with_runs([called, [STARTED, FINISHED]]), iter(["Hi", "y", ""])
    session = Session(agent, tools=[{"name": "weigh", "description": ""}])
    chat(session, lambda prompt: next(typed), {"weigh": lambda: 1 / 0})
    resumed = agent.requests[1]
    assert "ZeroDivisionError" in resumed["messages"][-1]["error"]
    assert resumed["resume"][0]["payload"] == {"approved": True}
