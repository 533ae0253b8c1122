import pytest
from hypothesis import given

from agui_codec import ProtocolError
from agui_codec.pipeline.enforcement import enforce
from agui_codec.schema.protocol import EVENT
from tests.support import strategies
from tests.support.runs import (
    FINISHED,
    STARTED,
    check,
    chunk,
    delta,
    end,
    event,
    fed,
    in_run,
    snapshot,
    start,
    user,
)

TEXT = {"type": "text", "text": "kept"}
STEP = event("STEP_STARTED", stepName="mix")


def patch(*operations):
    return event("STATE_DELTA", delta=list(operations))


def test_fields_that_a_producer_adds_to_every_delta_are_stripped():
    kept = [start("text", "m"), delta("text", "m", "a"), delta("text", "m", "b"), end("text", "m")]
    sent = [{"model": "x"} | each | {"content": "ab"} for each in kept]
    outcome = in_run(*sent)
    assert outcome.events[1:-1] == kept
    assert outcome.warned == [("unknown-field", "/model"), ("unknown-field", "/content")] * 4
    assert all("model" in each for each in sent)


def test_added_field_hides_no_fault():
    outcome = check(STARTED, STEP | {"model": "x", "stepName": 7})
    assert (outcome.error.index, outcome.error.path) == (1, "/stepName")


def test_unknown_event_is_dropped_wherever_it_is():
    unknown = event("HOLOGRAM", timestamp="unchecked")
    outcome = check(unknown, STARTED, FINISHED, unknown)
    assert outcome[:2] == ([STARTED, FINISHED], None)
    assert outcome.warned == [("unknown-event", "")] * 2
    assert "HOLOGRAM" in outcome.warnings[0].message


@pytest.mark.parametrize(
    ("sent", "delivered", "warned"),
    [
        (STEP | {"a/b": 1}, STEP, ("unknown-field", "/a~1b")),
        (FINISHED | {"subagentRunId": "s"}, FINISHED, ("unknown-field", "/subagentRunId")),
        (
            snapshot(user([TEXT | {"bold": True}])),
            snapshot(user([TEXT])),
            ("unknown-field", "/messages/0/content/0/bold"),
        ),
        (
            snapshot({"id": 7, "role": "oracle", "x": 1}, user("")),
            snapshot(user("")),
            ("unknown-member", "/messages/0"),
        ),
        (
            snapshot(user([{"type": "image", "x": 1, "id": 7, "source": {"type": "tape"}}, TEXT])),
            snapshot(user([TEXT])),
            ("unknown-member", "/messages/0/content/0"),
        ),
        (FINISHED | {"outcome": {"type": "paused"}}, FINISHED, ("unknown-member", "/outcome")),
        (patch({"op": "increment"}), patch(), ("unknown-member", "/delta/0")),
        (start("text", "m", role="oracle"), start("text", "m"), ("unknown-member", "/role")),
        (
            event("REASONING_ENCRYPTED_VALUE", subtype="span", entityId=7),
            STARTED,
            ("unknown-event", ""),
        ),
    ],
)
def test_unknown_material_is_stripped(sent, delivered, warned):
    outcome = check(STARTED, sent)
    assert not isinstance(outcome.error, ProtocolError)
    assert (outcome.events[-1], outcome.warned) == (delivered, [warned])


def test_open_json_and_patch_extras_are_untouched():
    payload = {"type": "nonsense", "role": None}
    events = [
        event("CUSTOM", name="anything", value=payload, metadata=payload, rawEvent=payload),
        event("ACTIVITY_SNAPSHOT", messageId="a", activityType="new", content=payload),
        patch({"op": "remove", "path": "/a", "note": None, "from": 7}),
    ]
    assert in_run(*events) == ([STARTED, *events, FINISHED], None, [])


@pytest.mark.parametrize(
    ("sent", "path", "cause"),
    [
        (event("STEP_STARTED", step_name="x"), "/stepName", "missing"),
        (STEP | {"stepName": 7, "extra": 1}, "/stepName", "expected a string, got 7"),
        (STEP | {"timestamp": True}, "/timestamp", "got a boolean"),
        (STEP | {"timestamp": "1"}, "/timestamp", "got '1'"),
        (STEP | {"timestamp": 1.5}, "/timestamp", "an integer"),
        (STEP | {"timestamp": 2**53}, "/timestamp", "within"),
        (STEP | {"metadata": []}, "/metadata", "an object"),
        (FINISHED | {"usage": [{"inputTokens": -1}]}, "/usage/0/inputTokens", "from 0"),
        (FINISHED | {"outcome": "success"}, "/outcome", "an object"),
        (FINISHED | {"outcome": {"type": 1}}, "/outcome/type", "a string"),
        (FINISHED | {"outcome": {}}, "/outcome/type", "got nothing"),
        (
            FINISHED | {"outcome": {"type": "interrupt", "interrupts": []}},
            "/outcome/interrupts",
            "at least one",
        ),
        (patch({"op": "remove", "path": "a"}), "/delta/0/path", "a JSON pointer"),
        (patch({"op": "move", "path": "", "from": "/~2"}), "/delta/0/from", "a JSON pointer"),
        (patch({"op": "add", "path": ""}), "/delta/0/value", "missing"),
        (snapshot(user(7)), "/messages/0/content", "a string or an array"),
        (start("thought", "m", role="assistant"), "/role", "expected 'reasoning'"),
        (start("text", "m", role=7), "/role", "'developer' or"),
        (chunk("text", "m", delta=7), "/delta", "a string"),
        (event("RAW"), "/event", "missing"),
        (event("CUSTOM", name="a.b"), "/value", "missing"),
        (event("CUSTOM", value=1), "/name", "missing"),
        (event("SUBAGENT_STARTED", name="n"), "/subagentRunId", "missing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_known_value_is_fatal(sent, path, cause):
    events, error, _ = check(STARTED, sent, FINISHED)
    assert events == [STARTED]
    assert (error.index, error.event_type, error.path) == (1, sent["type"], path)
    assert str(error).startswith(f"event 1 ({sent['type']}) at {path}: expected")
    assert cause in str(error)


def test_whole_floats_and_empty_ids_are_valid():
    events = [start("text", "", "", timestamp=1e3), end("text", "", "", timestamp=1 - 2**53)]
    assert in_run(*events).inner == events


@pytest.mark.parametrize("sent", [None, "text", [], {}, {"type": ""}, {"type": ["RAW"]}])
def test_feeding_what_is_no_event(sent):
    assert isinstance(fed([sent]).error, ProtocolError)


def test_peer_text_is_escaped_and_warnings_are_bounded():
    extras = {f"\x1b[2J{index}{'x' * 999}": 1 for index in range(500)}
    outcome = check(STARTED | extras, event("\x1b" * 999), FINISHED)
    assert len(outcome.warnings) == 22
    assert "further warnings" in outcome.warnings[20].message
    for warning in outcome.warnings:
        assert (warning.message + warning.path).isprintable()
        assert len(warning.message) < 1000


@pytest.mark.parametrize(
    "build",
    [
        lambda: FINISHED | {"usage": [{}] * 1_000_001},
        lambda: FINISHED | {"usage": [{"newer": 1}] * 500_000},
        lambda: event("MESSAGES_SNAPSHOT", messages=[{"role": "oracle", "content": [0] * 10**6}]),
    ],
    ids=["elements", "unknown keys", "within an unknown role"],
)
def test_over_a_million_keys_and_elements_is_fatal_before_any_is_stripped(build):
    outcome = fed([STARTED, build()])
    assert "at most 1000000" in str(outcome.error)
    assert not outcome.warnings


def test_open_json_does_not_count_towards_the_million():
    sent = event("ACTIVITY_SNAPSHOT", messageId="m", activityType="t", content={"a": [0] * 10**6})
    assert fed([STARTED, sent | {"newer": 1}, FINISHED]).events == [STARTED, sent, FINISHED]


@given(strategies.events)
def test_valid_event_passes_as_the_same_object(sent):
    assert enforce(sent, EVENT, pytest.fail) is sent


@given(strategies.events.flatmap(strategies.mistaken))
def test_whatever_is_delivered_is_valid(sent):
    for delivered in fed([STARTED, sent]).events + fed([sent]).events:
        assert enforce(delivered, EVENT, pytest.fail) is delivered
