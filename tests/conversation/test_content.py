"""What a tool's result becomes, when an agent gives it and when a client does."""

import json

import pytest

from agui_codec import EncodeError, read_events
from agui_codec.client import ReplayTransport, Session
from agui_codec.server import EventStream, RunWriter
from tests.support import both_wires
from tests.support.runs import FINISHED, STARTED, run_input, snapshot, user

TEXT = {"type": "text", "text": "hit"}
IMAGE = {"type": "image", "source": {"type": "data", "value": "AA==", "mimeType": "image/png"}}
CALL = {"id": "c", "type": "function", "function": {"name": "search", "arguments": "{}"}}
THREAD = [user("Find it"), {"id": "a", "role": "assistant", "toolCalls": [CALL]}]


def from_an_agent(wire, result):
    run = RunWriter(run_input(messages=THREAD))
    stream = EventStream([run.tool_result("c", result), run.finish()], wire.content_type)
    _, answered, finished = read_events(stream, wire.content_type, on_warning=pytest.fail)
    assert finished == FINISHED
    return answered["content"]


def from_a_client(wire, result):
    session = Session(ReplayTransport.with_runs([]), messages=THREAD, on_warning=pytest.fail)
    session.answer("c", result)
    events = [STARTED, snapshot(*session.messages), FINISHED]
    _, saved, _ = read_events(wire.body(events), wire.content_type, on_warning=pytest.fail)
    return saved["messages"][-1]["content"]


both_ends = pytest.mark.parametrize("content_of", [from_an_agent, from_a_client])


@both_wires
@both_ends
@pytest.mark.parametrize(
    "result",
    [
        [{"type": "image", "data": "AA==", "mimeType": "image/png"}],
        [TEXT | {"annotations": None}],
        [{"type": "document", "title": "Q3"}],
        [{"type": "text"}],
        [{"type": "text", "text": 1}],
        [TEXT | {"id": None}, IMAGE | {"caption": "rye"}],
        [IMAGE | {"source": {"type": "shelf", "value": "3"}}],
        [IMAGE | {"source": {"type": "data", "value": "AA==", "mime_type": "image/png"}}],
        [TEXT, "hit"],
        [TEXT, None],
        [{"type": "book"}, {"type": []}, 1],
        [],
        TEXT,
        None,
    ],
    ids=str,
)
def test_data_becomes_json_text_whole(wire, content_of, result):
    assert content_of(wire, result) == json.dumps(result, separators=(",", ":"))


@both_wires
@both_ends
@pytest.mark.parametrize(
    ("result", "content"),
    [
        ("[1]", "[1]"),
        ([TEXT, IMAGE], [TEXT, IMAGE]),
        ((TEXT | {"metadata": {"a": None}},), [TEXT | {"metadata": {"a": None}}]),
        ([TEXT | {"id": None}], [TEXT]),
    ],
)
def test_text_and_valid_parts_stay_as_they_are(wire, content_of, result, content):
    assert content_of(wire, result) == content


@both_wires
@both_ends
def test_parts_may_be_official_models(wire, content_of):
    core = pytest.importorskip("ag_ui.core")
    models = [core.TextPart.model_validate(TEXT), core.ImagePart.model_validate(IMAGE)]
    assert content_of(wire, models) == [TEXT, IMAGE]


@both_wires
@both_ends
def test_a_value_without_a_json_form_is_refused(wire, content_of):
    with pytest.raises(EncodeError, match="/0/when"):
        content_of(wire, [{"when": object()}])
