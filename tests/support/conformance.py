"""Reads the AG-UI project's conformance streams, and compares with what they expect."""

import json

from tests.support import conformance_cases


def _streams(folder):
    return [json.loads(path.read_bytes()) for path in sorted((folder / "streams").glob("*.json"))]


every_stream = conformance_cases(_streams)

# These two pin gaps that the reference client admits to. We follow the specification.
_OURS = {
    "truncated-run-reported-as-completed": {"outcome": "truncated"},
    "unknown-enum-value-role-fatal": {
        "outcome": "completed",
        "errorContains": None,
        "warnings": ["/role"],
        "eventAbsentPaths": ["1.role"],
    },
}
# The streams quote the reference client's wording; this is ours for the same cause.
_CAUSES = {
    "chunk-conflicting-tool-name-fatal": "/toolCallName: expected what the first chunk had",
    "content-without-start-fatal": "expected an open text message",
    "custom-closes-chunk-stream-fatal": "/messageId: expected this field in the first chunk",
    "event-after-run-finished-fatal": "the run has finished",
    "first-chunk-missing-id-fatal": "/messageId: expected this field in the first chunk",
    "first-event-not-run-started-fatal": "as the first event",
    "nested-run-started-fatal": "expected the active run to end",
    "open-message-at-run-finished-fatal": "nothing to be open, but the text message",
    "reasoning-discipline-verified": "expected an open reasoning message",
    "step-finished-without-start-fatal": "has not started",
    "subagent-attribution-mismatch-fatal": "expected the owner of",
    "unknown-outcome-array-fatal": "/outcome: expected an object, got an array",
}
FAILED_PATCH = "state-delta-unappliable-warns-and-keeps"
ABSENT = object()


def expectations(case):
    expect = {**case["expect"], **_OURS.get(case["name"], {})}
    if case["name"] == FAILED_PATCH:
        expect["warnings"] = ["the patch was skipped"]
    if case["name"] in _CAUSES:
        expect["errorContains"] = _CAUSES[case["name"]]
    return expect


def at(value, dotted_path):
    for key in dotted_path.split("."):
        try:
            value = value[int(key) if isinstance(value, list) else key]
        except (KeyError, IndexError):
            return ABSENT
    return value


def check_events(expect, events, error, warnings):
    verdicts = {
        "NoneType": "completed",
        "ProtocolError": "failed",
        "TruncatedRunError": "truncated",
    }
    assert verdicts[type(error).__name__] == expect["outcome"]
    assert (expect.get("errorContains") or "") in str(error)
    types = [event["type"] for event in events]
    assert types == expect.get("eventTypes", types)
    assert not set(types) & set(expect.get("eventTypesAbsent", ()))
    for path, value in expect.get("eventPaths", {}).items():
        assert at(events, path) == value
    for path in expect.get("eventAbsentPaths", ()):
        assert at(events, path) is ABSENT
    if (run_error := expect.get("runError")) is not None:
        failures = [event["message"] for event in events if event["type"] == "RUN_ERROR"]
        assert bool(failures) == bool(run_error)
        assert isinstance(run_error, bool) or run_error in failures[-1]
    for text in expect.get("warnings", ()):
        assert any(text in warning.message for warning in warnings)
    assert not (expect.get("noWarnings") and warnings)


def is_subset(expected, found):
    """Lists have equal length, and objects agree on the keys named."""
    if isinstance(expected, dict) and isinstance(found, dict):
        return all(key in found and is_subset(value, found[key]) for key, value in expected.items())
    if isinstance(expected, list) and isinstance(found, list):
        return len(expected) == len(found) and all(map(is_subset, expected, found))
    return repr(expected) == repr(found)


def check_session(expect, session, request):
    assert len(session.messages) == expect.get("messageCount", len(session.messages))
    for key, found in (
        ("messages", session.messages),
        ("state", session.state),
        ("request", request),
    ):
        assert key not in expect or is_subset(expect[key], found), found
    for path in expect.get("requestAbsentPaths", ()):
        assert at(request, path) is ABSENT
