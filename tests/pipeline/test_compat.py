import pytest

from tests.support.runs import (
    FAILED,
    FINISHED,
    STARTED,
    check,
    chunk,
    delta,
    end,
    event,
    fed,
    in_run,
    outcomes,
    run_input,
    snapshot,
    start,
    user,
)

THINKING = [
    event("THINKING_START", title="Plan", timestamp=5),
    event("THINKING_TEXT_MESSAGE_START"),
    event("THINKING_TEXT_MESSAGE_CONTENT", delta="Hm."),
    event("THINKING_TEXT_MESSAGE_END"),
    event("THINKING_END"),
]
PNG = {"type": "url", "value": "https://example.com/a", "mimeType": "image/png"}
BINARY = {"type": "binary", "mimeType": "image/png", "url": PNG["value"]}


def test_thinking_becomes_reasoning_under_fresh_ids():
    for outcome in outcomes([STARTED, *THINKING, *THINKING, FINISHED]):
        ids = [each["messageId"] for each in outcome.inner]
        span, message = ids[:2]
        assert outcome.inner[:5] == [
            start("span", span, timestamp=5),
            start("thought", message),
            delta("thought", message, "Hm."),
            end("thought", message),
            end("span", span),
        ]
        assert len(set(ids)) == 4
        assert outcome.warned[:2] == [("retired-event", ""), ("retired-field", "/title")]
        assert len(outcome.warnings) == 12


def test_orphan_thinking_event_fails_verification():
    assert "expected an open reasoning span" in str(fed([STARTED, *THINKING, THINKING[4]]).error)


def without(value, path):
    key, *rest = path
    if isinstance(value, list):
        return [without(value[0], rest)]
    return {k: without(v, rest) if k == key else v for k, v in value.items() if k != key or rest}


def started(**fields):
    return {**STARTED, "input": run_input(**fields)}


USAGE_KEYS = ("provider", "reasoningTokens", "cachedInputTokens", "cacheWriteInputTokens")
MEDIA = [user([{"type": "image", "source": PNG, "metadata": None}])]


@pytest.mark.parametrize(
    ("sent", "path"),
    [
        (event("RAW", event=None, rawEvent=None), "/rawEvent"),
        (event("RAW", event=1) | {"subagentRunId": None}, "/subagentRunId"),
        (STARTED | {"parentRunId": None}, "/parentRunId"),
        (STARTED | {"input": None}, "/input"),
        (started(forwardedProps=None), "/input/forwardedProps"),
        (
            started(tools=[{"name": "", "description": "", "parameters": None}]),
            "/input/tools/0/parameters",
        ),
        (
            started(resume=[{"interruptId": "", "status": "resolved", "payload": None}]),
            "/input/resume/0/payload",
        ),
        (started(messages=MEDIA), "/input/messages/0/content/0/metadata"),
        (snapshot(*MEDIA), "/messages/0/content/0/metadata"),
        (FINISHED | {"result": None}, "/result"),
        (FINISHED | {"outcome": None}, "/outcome"),
        (
            FINISHED | {"outcome": {"type": "success", "pendingToolCallIds": None}},
            "/outcome/pendingToolCallIds",
        ),
        *((FINISHED | {"usage": [{key: None}]}, f"/usage/0/{key}") for key in USAGE_KEYS),
        (FAILED | {"usage": None}, "/usage"),
        (event("SUBAGENT_FINISHED", "s", result=None), "/result"),
        (start("call", "c", parentMessageId=None), "/parentMessageId"),
        (event("TOOL_CALL_RESULT", messageId="m", toolCallId="c", content="", role=None), "/role"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_tolerated_null_becomes_absent(sent, path):
    opening = [STARTED, event("SUBAGENT_STARTED", "s", name="n")]
    before = opening[: {"RUN_STARTED": 0, "SUBAGENT_FINISHED": 2}.get(sent["type"], 1)]
    outcome = check(*before, sent)
    assert outcome.events[len(before) :] == [without(sent, path.split("/")[1:])]
    assert outcome.warned == [("null-field", path)]


def test_null_state_of_an_input_is_dropped_silently():
    assert check(started(state=None), FINISHED) == ([started(), FINISHED], None, [])


def test_null_warns_once_for_each_place_in_each_run():
    sent = chunk("call", "c", toolCallName="bake", parentMessageId=None)
    assert len(check(*[STARTED, sent, sent, FINISHED] * 2).warnings) == 2


def test_unknown_types_share_one_place():
    outcome = in_run(*(event(f"NEW_{index}", rawEvent=None) for index in range(3)))
    assert outcome.warned.count(("null-field", "/rawEvent")) == 1


@pytest.mark.parametrize(
    ("sent", "path"),
    [
        (event("RAW", event=1, source=None), "/source"),
        (FINISHED | {"usage": [{"model": None}]}, "/usage/0/model"),
        (
            snapshot(user([{"type": "text", "text": "", "metadata": None}])),
            "/messages/0/content/0/metadata",
        ),
        (
            event("TOOL_CALL_RESULT", messageId="m", toolCallId="c", content=MEDIA[0]["content"]),
            "/content/0/metadata",
        ),
    ],
)
def test_any_other_optional_null_is_fatal(sent, path):
    assert check(STARTED, sent).error.path == path


@pytest.mark.parametrize(
    ("mime_type", "medium"),
    [("image/png", "image"), ("audio/wav", "audio"), ("video/mp4", "video"), ("x/y", "document")],
)
def test_binary_part_becomes_a_media_part(mime_type, medium):
    part = {"type": "binary", "mimeType": mime_type, "data": "aGk=", "filename": "a"}
    source = {"type": "data", "value": "aGk=", "mimeType": mime_type}
    modern = {"type": medium, "source": source, "metadata": {"filename": "a"}}
    outcome = check(started(messages=[user([part])]), snapshot(user([part])))
    assert outcome.events == [started(messages=[user([modern])]), snapshot(user([modern]))]
    assert outcome.warned[1] == ("retired-part", "/messages/0/content/0")


def test_losses_from_a_binary_part_are_named():
    parts = [BINARY | {"data": "aGk=", "id": "7"}, {"type": "binary", "mimeType": "a/b", "id": "7"}]
    outcome = in_run(snapshot(user(parts)))
    assert len(outcome.inner[0]["messages"][0]["content"]) == 1
    lost = [path for kind, path in outcome.warned if kind == "retired-field"]
    assert lost == [f"/messages/0/content/{place}" for place in ("0/url", "0/id", "1")]


@pytest.mark.parametrize(
    ("filename", "kept_filename", "count"), [("", "", 1), ("", "a", 1), ("a", "a", 1), ("a", "", 2)]
)
def test_binary_twin_of_a_modern_part_is_discarded(filename, kept_filename, count):
    modern = {"type": "image", "source": PNG, "metadata": {"filename": kept_filename}}
    (delivered,) = in_run(snapshot(user([BINARY | {"filename": filename}, modern]))).inner
    assert len(delivered["messages"][0]["content"]) == count


@pytest.mark.parametrize(
    ("version", "warns"),
    [("1.0", False), ("0.10", False), ("1.1", True), ("10.0", True), ("1", True), ("1.0.0", True)],
)
def test_protocol_version(version, warns):
    outcome = check(STARTED | {"protocolVersion": version}, FINISHED)
    assert outcome.error is None
    assert outcome.warned == [("protocol-version", "/protocolVersion")] * warns
