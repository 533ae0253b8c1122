"""Threads that a release saved open whole in every later one."""

import copy
import json
import re

import pytest

from agui_codec.client import ReplayTransport, Session
from tests.support import CORPUS, read_json_lines
from tests.support.runs import FINISHED, STARTED
from tests.support.threads import TOOL

CASES = list(read_json_lines(CORPUS / "saved-threads.jsonl"))


def outline(message):
    calls = [call["function"]["arguments"] for call in message.get("toolCalls", ())]
    return [message["role"], message.get("content"), *calls]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['version']}-{case['name']}")
def test_saved_thread_opens_whole_and_goes_on(case):
    saved, warnings = case["saved"], []
    transport = ReplayTransport([STARTED, FINISHED])
    session = Session(transport, **copy.deepcopy(saved), tools=[TOOL], on_warning=warnings.append)
    assert {key: getattr(session, key) for key in saved} == saved
    assert (session.pending_tool_calls, warnings) == (case["pending"], [])
    answers = {interrupt["id"]: True for interrupt in session.interrupts}
    run = (session.resume(answers) if answers else session.send("More.")).wait()
    assert list(map(outline, run.input["messages"])) == case["sent"]
    if not answers:
        # The results that joined the thread went to the right calls.
        assert list(map(outline, session.send().input["messages"])) == case["sent"]


def test_samples_hold_every_mark_that_a_release_wrote():
    marks = {"cutOff", "notPending", "notResumed", "superseded", "afterResult"}
    assert set(re.findall(r"agui_codec\.(\w+)", json.dumps(CASES))) == marks
