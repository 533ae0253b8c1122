"""`repair_messages` gives a server the history that a session would have sent."""

import copy

import pytest
from ag_ui.core import RunAgentInput

from agui_codec import ProtocolError
from agui_codec.client import ReplayTransport, Session
from agui_codec.server import repair_messages
from tests.support.runs import run_input, user
from tests.support.threads import NOT_CARRIED_OUT, NOT_REPORTED, TOOL, answer, holder, outline, said

RESUME = [{"interruptId": "i", "status": "resolved"}]
DELEGATION = holder("parent", "[0]")
DELEGATION["toolCalls"][0] |= {"id": "task", "function": {"name": "delegate", "arguments": "[0]"}}
NEXT = user("Next.", "v")
# The messages behind the first question, what is left of them, and the warnings.
CASES = {
    "tidy": (
        [holder("a", "{}"), answer("r"), said(), NEXT],
        [["{}"], "tool", "assistant", "user"],
        [],
    ),
    "stopped after a call": ([holder("a", "{}"), NEXT], [["{}"], "error", "user"], ["closed-call"]),
    "stopped in a call": ([holder("a", '{"kg'), NEXT], ["user"], ["incomplete-call"]),
    "tried again": ([DELEGATION], [["[0]"], "tool"], ["closed-call"]),
    "answered": ([DELEGATION, holder("a", "{}"), answer("r")], [["[0]"], ["{}"], "tool"], []),
    "result without a call": ([answer("r"), said("activity")], [], ["unknown-target"]),
    "late results": (
        [holder("a", "{}"), answer("r"), said(), answer("s")],
        [["{}"], "tool", "assistant"],
        ["repeated-result", "misplaced-result"],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_history_is_the_one_that_a_session_sends(name):
    messages, expected, kinds = CASES[name]
    given, warned = run_input(messages=[user("Go."), *messages], tools=[TOOL]), []
    before = copy.deepcopy(given)
    repaired = repair_messages(given, warned.append)
    assert (outline(repaired), [each.kind for each in warned]) == (["user", *expected], kinds)
    assert repair_messages(given | {"messages": repaired}, pytest.fail) == repaired
    assert repair_messages(RunAgentInput.model_validate(given), bool) == repaired
    session = Session(ReplayTransport([]), messages=given["messages"], on_warning=bool)
    assert session.send(tools=[TOOL]).input["messages"] == repaired
    repaired[0]["content"] = "Changed."
    assert given == before


@pytest.mark.parametrize(("tools", "content"), [([TOOL], NOT_CARRIED_OUT), ([], NOT_REPORTED)])
def test_resume_leaves_only_its_own_turn_open(tools, content):
    messages = [user("Go."), holder("a", "[1]"), NEXT, holder("b", "[2]")]
    repaired = repair_messages(run_input(messages=messages, tools=tools, resume=RESUME), bool)
    assert (repaired.pop(2)["content"], repaired) == (content, messages)


def test_last_result_is_an_answer_if_the_input_names_no_tools():
    messages = [user("Go."), DELEGATION, holder("a", "{}"), answer("r")]
    assert repair_messages(run_input(messages=messages), pytest.fail) == messages


def test_result_for_a_subagents_call_is_that_subagents():
    messages = [user("Go."), holder("a", "{}") | {"subagentRunId": "s"}, NEXT]
    assert repair_messages(run_input(messages=messages), bool)[2]["subagentRunId"] == "s"


def test_warnings_are_logged_by_default(caplog):
    repair_messages(run_input(messages=[user("Go."), holder("a", "{}"), NEXT]))
    assert "calls without a result" in caplog.text


def test_malformed_input_is_refused():
    with pytest.raises(ProtocolError, match="/messages/0"):
        repair_messages(run_input(messages=[{"role": "user"}]))
