"""Real runs that break the protocol's order are rejected at the event that breaks it."""

import pytest

from agui_codec import ProtocolError, decode_events, read_events
from agui_codec.client import ReplayTransport, Session
from tests.support import CORPUS, both_wires, collect, pieces, recorded_events, run_cli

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
