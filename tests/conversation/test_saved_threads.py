"""Threads that a release saved open whole in every later one."""

import copy

import pytest

from agui_codec.client import ReplayTransport, Session
from tests.conversation.test_thread import TOOL
from tests.support import CORPUS, read_json_lines

CASES = list(read_json_lines(CORPUS / "saved-threads.jsonl"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['version']}-{case['name']}")
def test_saved_thread_opens_whole_and_goes_on(case):
    saved, warnings = case["saved"], []
    session = Session(
        ReplayTransport([]), **copy.deepcopy(saved), tools=[TOOL], on_warning=warnings.append
    )
    assert {key: getattr(session, key) for key in saved} == saved
    assert (session.pending_tool_calls, warnings) == (case["pending"], [])
    answers = {interrupt["id"]: True for interrupt in session.interrupts}
    sent = (session.resume(answers) if answers else session.send("More.")).input["messages"]
    outline = [[each["role"], *[call["id"] for call in each.get("toolCalls", ())]] for each in sent]
    assert outline == case["sent"]
