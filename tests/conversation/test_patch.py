import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agui_codec import check_events
from agui_codec.client import Conversation, ReplayTransport, Session
from agui_codec.conversation.patch import Patcher, PatchError
from tests.support import collect, conformance_cases, exactly, nested_lists
from tests.support.runs import FINISHED, STARTED, event


def apply_patch(document, operations):
    return Patcher().apply(document, operations, 127, False)


def op(name, path, *argument):
    key = "from" if name in ("move", "copy") else "value"
    return {"op": name, "path": path, **dict(zip([key], argument, strict=False))}


@pytest.mark.parametrize(
    ("document", "operation", "result"),
    [
        ({"a": [1]}, op("add", "/a/0", 0), {"a": [0, 1]}),
        ({"a": [1]}, op("add", "/a/-", None), {"a": [1, None]}),
        ({}, op("add", "/~01~1", 1), {"~1/": 1}),
        ({}, op("add", "/", 1), {"": 1}),
        ({}, op("add", "/__proto__", 1), {"__proto__": 1}),
        (None, op("add", "", [1]), [1]),
        ({"a": 1}, op("remove", ""), None),
        ({"-": 1, "b": 2}, op("replace", "/-", 3), {"-": 3, "b": 2}),
        ([1, 2, 3], op("move", "/2", "/0"), [2, 3, 1]),
        ({"a": {"b": 1}}, op("move", "", "/a"), {"b": 1}),
        ({"a": 1}, op("copy", "/b", ""), {"a": 1, "b": {"a": 1}}),
        ({"a": [1, {"b": 2}]}, op("test", "/a", [1.0, {"b": 2}]), {"a": [1, {"b": 2}]}),
    ],
)
def test_operations(document, operation, result):
    assert exactly(apply_patch(document, [operation])) == exactly(result)


@pytest.mark.parametrize(
    "operation",
    [
        *(op("add", f"/list/{index}", 0) for index in ("9", "01", "-1", "x", "0\n", "9" * 5000)),
        *(op("remove", "/list/-"), op("replace", "/absent", 1), op("add", "/absent/a", 1)),
        *(op("add", "/text/0", 1), op("test", "/text/0", "a"), op("copy", "/x", "/absent")),
        *(op("test", "/flag", 1), op("test", "/list", [True]), op("move", "/list/0", "/list")),
        op("move", "/absent/a", "/flag"),
        op("add", "/deep", nested_lists(127)),
    ],
    ids=lambda operation: f"{operation['op']} {operation['path'][:12]!r}",
)
def test_failure_keeps_the_old_value(operation):
    document = {"list": [1], "text": "abc", "flag": True, "gone": {"a": [1, 2]}}
    before = copy.deepcopy(document)
    earlier = [op("remove", "/gone/a/0"), op("move", "/new", "/gone"), op("replace", "/text", "z")]
    with pytest.raises(PatchError) as raised:
        apply_patch(document, [*earlier, operation])
    assert (document, raised.value.operation) == (before, 3)


def test_result_shares_nothing_with_the_patch_or_itself():
    value = {"items": []}
    patch = [op("add", "/a", value), op("copy", "/b", "/a"), op("add", "/a/items/-", 1)]
    assert apply_patch({}, patch) == {"a": {"items": [1]}, "b": {"items": []}}
    assert value == {"items": []}


def test_doubling_is_refused():
    with pytest.raises(PatchError, match="copy more than"):
        apply_patch({}, [op("copy", f"/{index}", "") for index in range(60)])


keys = st.sampled_from(["a", "b", "0", "1", "-"])
documents = st.recursive(
    st.sampled_from([0, 1, True, None, "a"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=8,
)
pointers = st.lists(keys, min_size=1, max_size=2).map(lambda path: "/" + "/".join(path))
operations = (
    st.builds(op, st.sampled_from(["add", "add", "replace", "test"]), pointers, documents)
    | st.builds(op, st.sampled_from(["move", "copy"]), pointers, pointers)
    | st.builds(op, st.just("remove"), pointers)
)


@given(st.fixed_dictionaries(dict.fromkeys("ab01", documents)), st.lists(operations, max_size=3))
def test_agrees_with_jsonpatch(document, patch):
    jsonpatch = pytest.importorskip("jsonpatch")
    before = copy.deepcopy(document)
    try:
        expected = jsonpatch.apply_patch(before, copy.deepcopy(patch))
    except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException):
        with pytest.raises(PatchError):
            apply_patch(document, patch)
        assert document == before
    else:
        assert apply_patch(document, patch) == expected


def public_cases(folder):
    files = [folder / "json-patch" / name for name in ("tests.json", "spec_tests.json")]
    cases = [case for path in files for case in json.loads(path.read_bytes())]
    runnable = [case for case in cases if "patch" in case and not case.get("disabled")]
    return [case | {"name": str(number)} for number, case in enumerate(runnable)]


@conformance_cases(public_cases)
def test_public_case(case):
    """A malformed operation is refused or stripped by the pipeline, and any other error here."""
    warnings = []
    conversation = Conversation(state=case["doc"], on_warning=warnings.append)
    sent = [STARTED, event("STATE_DELTA", delta=case["patch"]), FINISHED]
    events, error = collect(check_events(sent, on_warning=warnings.append))
    for each in events:
        conversation.apply(each)
    assert bool(error or warnings) == ("error" in case)
    expected = case.get("expected", case["doc"])
    assert json.dumps(conversation.state, sort_keys=True) == json.dumps(expected, sort_keys=True)


def after_patches(state, *patches):
    warnings = []
    conversation = Conversation(state=state, on_warning=warnings.append)
    for patch in patches:
        conversation.apply(event("STATE_DELTA", delta=patch))
    return conversation, [warning.message for warning in warnings]


@pytest.mark.parametrize("seed", ["x" * 1000, {"k" * 1000: 0}, 10**1000, [[]] * 9])
def test_growth_is_bounded_over_many_small_patches(seed):
    doubling = [[op("copy", f"/{index}", "")] for index in range(40)]
    conversation, warned = after_patches({"seed": seed}, *doubling)
    assert "copy more than 1000000 values" in warned[0]
    assert len(json.dumps(conversation.state)) < 40_000_000


def test_failed_patches_are_paid_for_too():
    failing = [op("copy", "/b", "/a"), op("test", "/a", 0)]
    _, warned = after_patches({"a": [0] * 400_000}, *[failing] * 3)
    assert ["copy more than" in each for each in warned] == [False, False, True]


def test_small_copies_go_on_once_the_budget_is_spent():
    spend = [op("copy", f"/big/{index}", "/big") for index in range(40)]
    small = [op("copy", "/b", "/a"), op("move", "/big/c", "/b")]
    state = {"a": list(range(20)), "big": {"text": "x" * 1000}}
    _, warned = after_patches(state, spend, *[small] * 100)
    assert len(warned) == 1


def test_each_run_has_a_budget_of_its_own():
    conversation, warned = after_patches({"a": [0] * 600_000}, *[[op("copy", "/b", "/a")]] * 2)
    conversation.apply(STARTED)
    conversation.apply(event("STATE_DELTA", delta=[op("copy", "/c", "/a")]))
    assert (len(warned), sorted(conversation.state)) == (1, ["a", "b", "c"])


def test_moves_cannot_nest_the_state_too_deeply_to_be_sent():
    wrap = [op("add", "/b", {}), op("move", "/b/a", "/a"), op("move", "/a", "/b")]
    conversation, warned = after_patches({"a": {}}, *[wrap] * 130)
    assert (len(warned), "nested too deeply" in warned[0]) == (5, True)
    assert Session(ReplayTransport([]), state=conversation.state).send("Hi").input["state"]
