"""Real runs that break the protocol's order are rejected at the event that breaks it."""

import json

import pytest

from agui_codec import ProtocolError, decode_events, read_events
from agui_codec.client import ReplayTransport, Session
from tests.support import CORPUS, both_wires, collect, pieces, recorded_events, run_cli
from tests.support.recipes import recipe

INVALID = CORPUS / "recordings" / "invalid"

every_invalid_recording = pytest.mark.parametrize(
    ("recording", "index", "reason"),
    [
        (INVALID / "tanstack-approval-2.sse", 0, "as the first event"),
        (INVALID / "tanstack-backend-tool.sse", 21, "since the run has finished"),
    ],
    ids=["approval", "backend-tool"],
)


@every_invalid_recording
@both_wires
def test_events_before_the_fault_are_delivered(wire, recording, index, reason):
    events = recorded_events(recording)
    chunks = pieces(wire.body(events), 101)
    assert list(decode_events(chunks, wire.content_type)) == events
    delivered, error = collect(read_events(chunks, wire.content_type))
    assert delivered == events[:index]
    assert (type(error), error.index) == (ProtocolError, index)
    assert reason in str(error)


@every_invalid_recording
def test_session_rejects_the_run(recording, index, reason):
    run = Session(ReplayTransport(recorded_events(recording))).send("Hi")
    with pytest.raises(ProtocolError, match=f"event {index} .*{reason}"):
        run.wait()


@every_invalid_recording
def test_check_rejects_the_run(recording, index, reason):
    result = run_cli("check", recording)
    assert result.returncode == 1
    assert f"event {index} (TOOL_CALL_RESULT)" in result.stdout.decode()
    assert reason in result.stdout.decode()


def mended_run(recording, events):
    """Plays events through the manual's transport for TanStack, from the recording's history."""
    request = json.loads(recording.with_suffix(".request.json").read_bytes())
    transport = recipe("frameworks.md", "OneRun").wrap(ReplayTransport(events))
    session = Session(transport, messages=request["messages"], on_warning=bool)
    return session, session.send().wait()


@pytest.mark.parametrize(
    ("name", "roles", "last_words", "model_calls"),
    [
        ("approval-2", "user assistant tool assistant", "are booked.", 1),
        ("backend-tool", "user assistant tool tool assistant tool assistant", "stops. ☔", 3),
    ],
)
@both_wires
def test_recipe_finishes_the_run(wire, name, roles, last_words, model_calls):
    recording = INVALID / f"tanstack-{name}.sse"
    events = decode_events(wire.body(recorded_events(recording)), wire.content_type)
    session, run = mended_run(recording, list(events))
    assert (run.status, len(run.usage), session.pending_tool_calls) == ("success", model_calls, [])
    assert run.text.endswith(last_words)
    sent = session.send("Thanks.").input["messages"][:-1]
    assert sent == session.messages
    assert [message["role"] for message in sent] == roles.split()
    assert len({message["id"] for message in sent}) == len(sent)


@pytest.mark.parametrize("name", ["approval-2", "backend-tool"])
def test_recipe_does_not_finish_a_run_that_is_cut_off(name):
    recording = INVALID / f"tanstack-{name}.sse"
    events = recorded_events(recording)
    statuses = {mended_run(recording, events[:cut])[1].status for cut in range(len(events))}
    assert statuses == {"truncated"}


@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("approval-1", "interrupted"),
        ("frontend-tool-1", "interrupted"),
        ("long-text", "success"),
        ("resume-refused", "failed"),
        ("run-error", "failed"),
    ],
)
def test_recipe_keeps_the_ending_of_a_valid_run(name, status):
    recording = INVALID.parent / f"tanstack-{name}.sse"
    assert mended_run(recording, recorded_events(recording))[1].status == status
