"""The target that folds runs into a thread."""

import re
from contextlib import nullcontext
from importlib import import_module

from agui_codec import CodecError, client
from agui_codec._base.objects import copied
from tests.fuzz.documents import of_an_object
from tests.support import exactly
from tests.support.python_engine import python_engine

python_client = import_module(f"{python_engine.__name__}.client")
_NEW_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|thinking-[0-9a-f]{32}")


class _Agent:
    events = request = ()

    def run(self, run_input):
        self.request = run_input["messages"]
        return nullcontext(copied(self.events))


def _folded(package, thread, runs):
    """All that a user can see after each run, and the session."""
    agent, seen = _Agent(), []
    session = package.Session(agent, "t", messages=thread, on_warning=seen.append)
    for agent.events in runs:
        has_turns = any(each["role"] in ("user", "assistant") for each in session.messages)
        agent.request = ()
        answers = {interrupt["id"]: True for interrupt in session.interrupts}
        try:
            run = session.resume(answers) if answers else session.send("Go on.", run_id="r")
            seen.append(run.wait().status)
        except CodecError as error:
            seen.append(error)
        if has_turns:
            _check_order(agent.request)
        seen.append(copied([session.messages, session.state, session.pending_tool_calls]))
    return seen, session


def _check_order(request):
    """Each result is right behind its call."""
    calls = []
    for message in request:
        if message["role"] == "tool":
            assert message["toolCallId"] in calls
        else:
            calls = [call["id"] for call in message.get("toolCalls", ())]


def _is_list_of(kind, items):
    return isinstance(items, list) and all(isinstance(item, kind) for item in items)


@of_an_object
def fuzz_folding(case, compares):
    """The engines fold alike, and what they fold can be saved and restored."""
    thread, runs = case.get("messages", []), case.get("runs")
    if not (_is_list_of(dict, thread) and _is_list_of(list, runs)):
        return
    try:
        seen, session = _folded(client, thread, runs)
    except CodecError:
        return
    if compares:
        python, _ = _folded(python_client, thread, runs)
        assert _NEW_ID.sub("", str(exactly(seen))) == _NEW_ID.sub("", str(exactly(python)))
        restored, _ = _folded(client, session.messages, [[]])
        assert "ProtocolError" not in str(exactly(restored[:-1]))
