import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agui_codec import CodecError
from agui_codec.server import RunInputError, parse_run_input
from agui_codec.server.counting import has_more_values
from tests.support import CORPUS
from tests.support.runs import run_input, user

REQUESTS = sorted((CORPUS / "recordings").rglob("*.request.json"))
OPEN = {"thread_id": None, "tool_calls": [{"mime_type": None}]}
SOURCE = {"type": "data", "value": "AA==", "mimeType": "image/png"}
CALL = {"id": "c", "type": "function", "function": {"name": "f", "arguments": ""}}
FULL = run_input(
    parentRunId="p",
    protocolVersion="1.0",
    state=OPEN,
    forwardedProps=OPEN,
    messages=[
        user([{"type": "image", "source": SOURCE, "metadata": OPEN}]) | {"subagentRunId": "s"},
        {"id": "a", "role": "assistant", "toolCalls": [CALL | {"encryptedValue": "e"}]},
        {"id": "t", "role": "tool", "toolCallId": "c", "content": "", "metadata": OPEN},
        {"id": "p", "role": "activity", "activityType": "PLAN", "content": OPEN},
    ],
    tools=[{"name": "f", "description": "", "parameters": OPEN}],
    resume=[{"interruptId": "i", "status": "resolved", "payload": OPEN}],
)


def parsed(value):
    warnings = []
    run = parse_run_input(json.dumps(value), on_warning=warnings.append)
    return run, [(warning.kind, warning.path) for warning in warnings]


def refusal(*arguments, **options):
    with pytest.raises(RunInputError) as raised:
        parse_run_input(*arguments, **options)
    return raised.value


@pytest.mark.parametrize("path", REQUESTS, ids=lambda path: path.name.partition(".")[0])
def test_real_requests_read_as_the_official_models_read_them(path):
    core = pytest.importorskip("ag_ui.core")
    official = core.RunAgentInput.model_validate_json(path.read_bytes())
    ours = parse_run_input(path.read_bytes(), on_warning=pytest.fail)
    assert ours == official.model_dump(by_alias=True, exclude_unset=True)


@pytest.mark.parametrize("by_alias", [True, False])
def test_either_spelling_but_open_json_is_untouched(by_alias):
    core = pytest.importorskip("ag_ui.core")
    dumped = core.RunAgentInput.model_validate(FULL).model_dump(
        by_alias=by_alias, exclude_unset=True
    )
    assert ("forwarded_props" in dumped) != by_alias
    assert parsed(dumped) == (FULL, [])


def test_wire_spelling_wins_with_a_warning():
    sent = run_input(thread_id="other", forwarded_props={"a": 1}, forwardedProps=None)
    assert parsed(sent) == (run_input(forwardedProps={"a": 1}), [("unknown-field", "/thread_id")])


def test_nulls_unknown_material_and_retired_parts():
    binary = {"type": "binary", "mime_type": "image/png", "data": "AA==", "url": None}
    messages = [user([binary]) | {"name": None}, {"id": "x", "role": "oracle"}, user("", "v")]
    assert parsed(run_input(messages=messages, parent_run_id=None, state=None, mood=1)) == (
        run_input(messages=[user([{"type": "image", "source": SOURCE}]), user("", "v")]),
        [("unknown-member", "/messages/1"), ("unknown-field", "/mood")],
    )


def test_warnings_are_bounded():
    parts = [{"type": "binary", "mimeType": "a/b", "data": "AA==", "id": "lost"}] * 99
    assert len(parsed(run_input(messages=[user(parts)]))[1]) == 21


@pytest.mark.parametrize(("version", "warns"), [("1.0", 0), ("0.9", 0), ("1.10", 1), ("1", 1)])
def test_protocol_version(version, warns):
    sent = run_input(protocolVersion=version)
    assert parsed(sent) == (sent, [("protocol-version", "/protocolVersion")] * warns)


@pytest.mark.parametrize("form", [bytes, bytearray, memoryview, bytes.decode])
def test_forms_of_body(form):
    body = b"\xef\xbb\xbf " + json.dumps(FULL, indent=1).encode() + b"\r\n"
    assert parse_run_input(form(body), "Application/JSON; charset=utf-8") == FULL


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "not JSON"),
        (b'{"threadId":NaN}', 400, "not JSON"),
        (b'{"threadId":"\xff"}', 400, "not UTF-8"),
        ('{"threadId":"\ud83d"}', 400, "not UTF-8"),
        (b'{"state":' + b"[" * 128 + b"]" * 128 + b"}", 400, "deeper than 128"),
        (b" " * 1001, 413, "larger than 1000 bytes"),
        (b"[]", 422, "expected an object"),
        (b"{}", 422, "/threadId"),
        (b'{"thread_id":null,"run_id":"r","messages":[]}', 422, "/threadId"),
        (b'{"thread_id":"t","run_id":"r","messages":[{"role":[]},7]}', 422, "/messages/0/role"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else ascii(value),
)
def test_refusals(body, status, cause):
    error = pickle.loads(pickle.dumps(refusal(body, max_size=1000)))
    assert isinstance(error, CodecError)
    assert (error.status, cause in str(error)) == (status, True)
    assert error.path == (cause if cause.startswith("/") else "")


@pytest.mark.parametrize("content_type", [None, "", "text/plain", "text/plain; application/json"])
def test_only_json_is_taken(content_type):
    assert refusal(json.dumps(run_input()), content_type).status == 415


def test_limit_on_values():
    def body(count):
        # The input's own object and its four members count too.
        return json.dumps(run_input(state=[[]] * (count - 5)))

    assert len(parse_run_input(body(500_000))["state"]) == 499_995
    error = refusal(body(500_001))
    assert (error.status, "500000 JSON values" in str(error)) == (413, True)


def count_of(value):
    members = value.values() if isinstance(value, dict) else value
    return 1 + (sum(map(count_of, members)) if isinstance(value, dict | list) else 0)


punctuation = st.text('[]{},:"\\ é\n', max_size=6)


@given(
    st.recursive(
        st.none() | punctuation,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(punctuation, inner, max_size=3),
        max_leaves=8,
    ),
    st.sampled_from([None, 1]),
)
def test_values_are_counted_exactly(value, indent):
    text = json.dumps(value, indent=indent, ensure_ascii=False).replace("[]", "[ ]").encode()
    assert not has_more_values(text, count_of(value))
    assert has_more_values(text, count_of(value) - 1)


@pytest.mark.parametrize("unit", [b'"', b"[", b'"\\'])
def test_counting_what_is_not_json(unit):
    assert has_more_values(unit * 999, 10) == (unit != b'"\\')
