from agui_codec import ProtocolError
from tests.support import conformance_cases, read_json_lines
from tests.support.conformance import FAILED_PATCH, check_events, every_stream, expectations
from tests.support.runs import STARTED, chunk, outcomes, start

# Protobuf has no form for what these streams are about.
SSE_ONLY = {
    "era-0-0-45-thinking-translated",
    "malformed-known-field-fatal",
    "state-delta-unknown-op-dropped",
    "subagent-started-missing-name-fatal",
    "unknown-outcome-array-fatal",
    "unknown-part-in-message-list",
}


@every_stream
def test_stream(case):
    expect = expectations(case)
    if case["name"] == FAILED_PATCH:
        del expect["warnings"]  # Folding gives this one.
    found = outcomes(case["stream"])
    assert len(found) == (2 if case["name"] in SSE_ONLY else 3)
    for outcome in found:
        check_events(expect, *outcome)


@conformance_cases(lambda folder: read_json_lines(folder / "judged-events.jsonl"))
def test_judged_event(case):
    """The verdicts are those of the first stages, so each event is put where its order is right."""
    event = case["event"]
    before = [] if event["type"] == "RUN_STARTED" else [STARTED]
    expected = case.get("delivered")
    if event["type"] in ("TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END"):
        before.append(start("text", event["messageId"]))
    if event["type"] == "TOOL_CALL_CHUNK":
        before.append(chunk("call", event["toolCallId"], toolCallName="bake"))
        expected = start("call", event["toolCallId"])
    for outcome in outcomes([*before, event]):
        if case["verdict"] == "fatal":
            assert isinstance(outcome.error, ProtocolError)
            assert (outcome.error.index, bool(outcome.error.path)) == (len(before), True)
        else:
            assert not isinstance(outcome.error, ProtocolError)
            assert (outcome.events[-1], bool(outcome.warnings)) == (expected, case["warns"])
