import copy
import json
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agui_codec import EncodeError
from agui_codec.client import Conversation
from agui_codec.server import state_patch
from tests.server.calls import json_values


def patched(old, patch):
    conversation = Conversation(state={}, on_warning=pytest.fail)
    conversation.apply({"type": "STATE_SNAPSHOT", "snapshot": old})
    conversation.apply({"type": "STATE_DELTA", "delta": patch})
    return conversation.state


def text_of(value):
    return json.dumps(value, sort_keys=True)


few_values = st.lists(st.sampled_from([0, 1, True, "a", "b", [], [1], {"k": 1}, {"k": True}]))


@given(json_values, json_values)
def test_patch_leads_from_old_to_new(old, new):
    before = copy.deepcopy([old, new])
    patch = state_patch(old, new)
    assert text_of([old, new]) == text_of(before)
    assert text_of(patched(old, patch)) == text_of(new)
    assert (patch == []) == (text_of(old) == text_of(new))


@given(few_values, few_values)
def test_lists_with_repeats(old, new):
    jsonpatch = pytest.importorskip("jsonpatch")
    assert text_of(
        jsonpatch.apply_patch(json.loads(text_of(old)), state_patch(old, new))
    ) == text_of(new)


@pytest.mark.parametrize(
    ("old", "new"),
    [(1, True), (0, False), ([1], [True]), ({"a": [{"b": 0}]}, {"a": [{"b": False}]})],
)
def test_booleans_are_not_numbers(old, new):
    assert len(state_patch(old, new)) == len(state_patch(new, old)) == 1


def test_equal_as_json():
    nan = float("nan")
    assert state_patch([{"a": 1, "b": (2,), "c": nan}], [{"c": nan, "b": [2.0], "a": 1.0}]) == []


@pytest.mark.parametrize("item", [str, lambda n: {"id": n, "tags": [n]}, lambda n: n % 3])
@pytest.mark.parametrize("place", [0, 1, 1500, 2999])
def test_one_item_is_one_operation(item, place):
    longer = [item(n) for n in range(3000)]
    shorter = longer[:place] + longer[place + 1 :]
    assert [each["op"] for each in state_patch({"l": shorter}, {"l": longer})] == ["add"]
    assert [each["op"] for each in state_patch({"l": longer}, {"l": shorter})] == ["remove"]


def test_far_apart_edits_stay_small():
    old = [{"id": n, "done": False} for n in range(500)]
    new = copy.deepcopy([*old[1:], {"id": 500}])
    new[250]["done"] = True
    assert state_patch(old, new) == [
        {"op": "remove", "path": "/0"},
        {"op": "replace", "path": "/250/done", "value": True},
        {"op": "add", "path": "/499", "value": {"id": 500}},
    ]


def test_keys_are_escaped():
    assert state_patch({}, {"a/b~": 1}) == [{"op": "add", "path": "/a~1b~0", "value": 1}]


@pytest.mark.parametrize(
    ("old", "new", "path"),
    [
        ({"a": {}}, {"a": {"__proto__": 1}}, "/a"),
        ({"constructor": {"prototype": 1}}, {"constructor": {"prototype": 2}}, "/constructor"),
        ({"__proto__": [1], "b": 1}, {"__proto__": [1], "b": 2}, "/b"),
    ],
)
def test_no_path_that_javascript_refuses(old, new, path):
    assert [each["path"] for each in state_patch(old, new)] == [path]


def test_python_values_are_read_as_the_encoders_read_them():
    @dataclass
    class Oven:
        trays: list

    oven = Oven([["rye"]])
    patch = state_patch({"trays": ()}, oven)
    oven.trays[0].clear()
    assert patch == [{"op": "add", "path": "/trays/0", "value": ["rye"]}]
    with pytest.raises(EncodeError, match="/trays/0"):
        state_patch({}, Oven([object()]))
