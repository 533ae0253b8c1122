"""Conversations with real frameworks. After every step, the thread must take one more message."""

import json
import time
import uuid
from threading import Thread

import httpx
import pytest

from agui_codec.client import HttpTransport, Session
from tests.live.agents import AGENTS, serving
from tests.live.model import (
    BOOKING_SETTLED,
    GREETING,
    LONG_TEXT,
    MAP_SHOWN,
    PLAN_SAVED,
    ScriptedModel,
)
from tests.support.recipes import recipe

SHOW_MAP = {
    "name": "show_map",
    "description": "Shows a place.",
    "parameters": {"type": "object", "properties": {"place": {"type": "string"}}},
}


def outline(messages):
    """Returns a line for each message, for the output of a test that fails."""
    lines = [""]
    for each in messages:
        calls = each.get("toolCalls") or each.get("tool_calls") or ()
        names = [call["function"]["name"] for call in calls]
        lines.append(f"{each['role']} {str(each.get('content'))[:70]!r} {' '.join(names)}")
    return "\n  ".join(lines)


class Chat:
    """One thread with a live agent."""

    def __init__(self, agent, model, restores_always=False):
        self.agent, self.model, self.restores_always = agent, model, restores_always
        self.transport = HttpTransport(agent.url)
        if agent.name == "tanstack":
            self.transport = recipe("frameworks.md", "OneRun")(self.transport)
        self.session = self.open()
        self.greetings = []

    def open(self, **saved):
        return Session(self.transport, tools=[SHOW_MAP], on_warning=print, **saved)

    def restore(self, **changes):
        names = "thread_id", "messages", "state", "interrupts", "interrupted_run_id"
        saved = json.dumps({name: getattr(self.session, name) for name in names})
        self.session = self.open(**json.loads(saved) | changes)

    def finish(self, run, *statuses):
        run.wait()
        print("Sent:", outline(run.input["messages"]))
        print("The model last saw:", outline(self.model.histories[-1]))
        print(f"The run is {run.status}, and leaves:", outline(self.session.messages))
        assert run.status in statuses, run.error
        if self.restores_always:
            self.restore()
        return run

    def send(self, text, status="success", **options):
        return self.finish(self.session.send(text, **options), status)

    def stop_at(self, event_type, run):
        with run:
            assert any(event["type"] == event_type for event in run)
        self.finish(run, "truncated")
        if self.agent.name == "copilotkit":
            # Its run outlives the connection, and the thread takes no other until that has ended.
            thread_id = self.session.thread_id
            stop_url = self.agent.url.replace("/run", f"/stop/{thread_id}")
            httpx.post(stop_url, trust_env=False).raise_for_status()
            time.sleep(0.5)

    def ask_to_book(self):
        self.send("Book a train.", "interrupted")
        (interrupt,) = self.session.interrupts
        assert self.session.pending_tool_calls == []
        return interrupt["id"]

    def resume(self, answers=None, cancel=()):
        proofs = {each["id"]: each.get("metadata") for each in self.session.interrupts}
        metadata = proofs if self.agent.name == "ag2" else None
        run = self.session.resume(answers, cancel=cancel, metadata=metadata)
        assert "parentRunId" in run.input
        return run

    def decide(self, interrupt_id, is_approved):
        answer = is_approved if self.agent.name == "ag2" else {"approved": is_approved}
        return self.resume({interrupt_id: answer})

    def approve_all(self, text):
        """Approves whatever a question leads to. Returns how many approvals each run asked for."""
        run, counts = self.send(text, "interrupted"), []
        while self.session.interrupts:
            assert (self.session.pending_tool_calls, len(counts) < 3) == ([], True)
            counts.append(len(self.session.interrupts))
            answer = True if self.agent.name == "ag2" else {"approved": True}
            answers = {each["id"]: answer for each in self.session.interrupts}
            run = self.finish(self.resume(answers), "success", "interrupted")
        assert (run.text, self.session.pending_tool_calls) == (BOOKING_SETTLED, [])
        return counts

    def give_up(self):
        """Cancels the open interrupts, or drops them if the agent no longer knows them."""
        # ADK starts the turn over if it has lost the thread, and so asks a second time.
        for _ in range(2):
            if self.session.interrupts:
                run = self.resume(cancel=[each["id"] for each in self.session.interrupts])
                self.finish(run, "success", "cancelled", "interrupted", "failed")
                if run.status == "failed":
                    self.session.drop_interrupts()

    def greet(self):
        """Sends one more message, which must reach the model with each earlier one, once."""
        self.greetings.append(f"Greeting {uuid.uuid4()}.")
        assert self.send(self.greetings[-1]).text == GREETING
        assert self.session.pending_tool_calls == []
        # A run that was stopped may still be calling the model.
        histories = map(json.dumps, reversed(self.model.histories))
        heard = next(each for each in histories if self.greetings[-1] in each)
        assert [heard.count(each) for each in self.greetings] == [1] * len(self.greetings)


def backend_tools(chat):
    run = chat.send("How is the weather?")
    assert run.text.endswith(PLAN_SAVED)
    assert sum(message["role"] == "tool" for message in run.new_messages) == 3


def frontend_tool(chat):
    chat.finish(chat.session.send("Open the map."), "success", "interrupted")
    (call,) = chat.session.pending_tool_calls
    assert json.loads(call["function"]["arguments"]) == {"place": "Belém"}
    chat.session.answer(call["id"], "shown")
    # TanStack asks for a frontend tool's result with an interrupt.
    answers = {each["id"]: "shown" for each in chat.session.interrupts}
    run = chat.resume(answers) if answers else chat.session.send()
    assert chat.finish(run, "success").text == MAP_SHOWN


def approval(chat):
    assert chat.finish(chat.decide(chat.ask_to_book(), True), "success").text == BOOKING_SETTLED


def two_approvals_at_once(chat):
    # AG2 asks about one call at a time, and a CrewAI flow pauses once.
    expected = {"ag2": [1, 1], "crewai": [1]}.get(chat.agent.name, [2])
    assert chat.approve_all("Reserve both trains.") == expected


def two_approvals_in_a_row(chat):
    assert chat.approve_all("Reserve Porto, and then Faro.") == [1, 1]


def refusal(chat):
    chat.finish(chat.decide(chat.ask_to_book(), False), "success")


def cancel(chat):
    chat.finish(chat.resume(cancel=[chat.ask_to_book()]), "success", "cancelled")


def lost_approval(chat):
    chat.ask_to_book()
    # An agent that has been restarted knows as little of the thread.
    chat.restore(thread_id=str(uuid.uuid4()))
    chat.give_up()


def malformed_answer(chat):
    chat.finish(chat.resume({chat.ask_to_book(): [7]}), "success", "failed")
    chat.give_up()


def stop_in_resume(chat):
    chat.stop_at("TEXT_MESSAGE_CONTENT", chat.decide(chat.ask_to_book(), True))
    chat.give_up()


def restored_approval(chat):
    interrupt_id = chat.ask_to_book()
    chat.restore()
    assert chat.finish(chat.decide(interrupt_id, True), "success").text == BOOKING_SETTLED


def stop_in_text(chat):
    chat.stop_at("TEXT_MESSAGE_CONTENT", chat.session.send("Plan three days."))
    assert LONG_TEXT.startswith(chat.session.messages[-1]["content"])


def stop_in_call(chat):
    chat.stop_at("TOOL_CALL_ARGS", chat.session.send("Save every stop."))


def stop_after_call(chat):
    chat.stop_at("TOOL_CALL_END", chat.session.send("Open the map."))


def model_failure(chat):
    chat.send("Read the timetable.", "failed")


def restore(chat):
    chat.restore()


def parent_run(chat):
    parent = chat.send("Hi.")
    assert chat.send("Hi again.", parent_run_id=parent.input["runId"]).text == GREETING


APPROVALS = [
    approval,
    two_approvals_at_once,
    two_approvals_in_a_row,
    refusal,
    cancel,
    restored_approval,
]
APPROVALS += [lost_approval, malformed_answer, stop_in_resume]
STOPS = [stop_in_text, stop_in_call, stop_after_call, model_failure]
STEPS = [backend_tools, frontend_tool, *APPROVALS, *STOPS, restore, parent_run]


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as server:
        Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module", params=AGENTS, ids=lambda agent: agent.name)
def agent(request):
    with serving(request.param):
        yield request.param


def steps_for(agent):
    return [step for step in STEPS if agent.has_approvals or step not in APPROVALS]


def converse(chat, steps):
    chat.greet()
    for step in steps:
        print("Step:", step.__name__)
        step(chat)
        chat.greet()


@pytest.mark.parametrize("step", STEPS)
def test_step(agent, model, step):
    if step not in steps_for(agent):
        pytest.skip("this server has no tool that needs approval")
    converse(Chat(agent, model), [step])


@pytest.mark.parametrize("restores_always", [False, True], ids=["kept", "restored"])
def test_all_steps_in_one_thread(agent, model, restores_always):
    converse(Chat(agent, model, restores_always), steps_for(agent))


def chat_with(name, agent, model):
    if agent.name != name:
        pytest.skip("this is about another framework")
    return Chat(agent, model)


def test_copilotkit_remembers_an_approval_that_the_application_reports(agent, model):
    chat = chat_with("copilotkit", agent, model)
    # The interrupt has the id of its call.
    call_id = chat.ask_to_book()
    chat.finish(chat.decide(call_id, True), "success")
    chat.session.answer(call_id, {"approved": True})
    chat.greet()
    assert call_id in json.dumps(model.histories[-1])


def test_copilotkit_takes_a_stopped_resume_again_after_a_rewind(agent, model):
    chat = chat_with("copilotkit", agent, model)
    interrupt_id = chat.ask_to_book()
    stopped = chat.decide(interrupt_id, True)
    chat.stop_at("TEXT_MESSAGE_CONTENT", stopped)
    chat.session.rewind(stopped.new_messages[0]["id"])
    assert chat.finish(chat.decide(interrupt_id, True), "success").text == BOOKING_SETTLED
    chat.greet()


def connected(chat):
    """Opens the chat's thread in a new session, which has yet to read the replay."""
    chat.session = chat.open(thread_id=chat.session.thread_id)
    return chat.session.connect(HttpTransport(chat.agent.url.replace("/run", "/connect")))


def test_copilotkit_replays_a_thread(agent, model):
    chat = chat_with("copilotkit", agent, model)
    assert chat.finish(connected(chat), "success").new_messages == []
    for step in (backend_tools, frontend_tool, approval):
        step(chat)
        chat.greet()
    interrupt_id = chat.ask_to_book()
    before = chat.session
    chat.finish(connected(chat), "interrupted")
    assert outline(chat.session.messages) == outline(before.messages)
    assert chat.session.interrupts == before.interrupts
    assert chat.finish(chat.decide(interrupt_id, True), "success").text == BOOKING_SETTLED
    chat.greet()


def test_copilotkit_lets_a_session_rejoin_a_run(agent, model):
    chat = chat_with("copilotkit", agent, model)
    with chat.session.send("Plan three days.") as left:
        assert any(event["type"] == "TEXT_MESSAGE_CONTENT" for event in left)
    assert chat.finish(connected(chat), "success").text == LONG_TEXT
    assert [each["content"] for each in chat.session.messages] == ["Plan three days.", LONG_TEXT]
    chat.greet()


def test_tanstack_refuses_a_resume_that_names_no_run(agent, model):
    chat = chat_with("tanstack", agent, model)
    answers = {chat.ask_to_book(): {"approved": True}}
    run_id = chat.session.interrupted_run_id
    chat.restore(interrupted_run_id=None)
    chat.finish(chat.session.resume(answers), "failed")
    chat.finish(chat.session.resume(answers, parent_run_id=run_id), "success")
    chat.greet()
