import copy
import gc
import tracemalloc
import weakref

import pytest

from agui_codec import ProtocolError
from agui_codec.client import Conversation
from tests.support import CORPUS, measures_memory, recorded_events
from tests.support.runs import STARTED, chunk, delta, end, event, run_input, snapshot, start, user


def fold(*events, messages=(), **options):
    warnings = []
    conversation = Conversation(messages, on_warning=warnings.append, **options)
    before = copy.deepcopy(events)
    for each in events:
        conversation.apply(each)
    assert events == before
    return conversation, [warning.kind for warning in warnings]


def messages_after(*events, **options):
    conversation, warned = fold(*events, **options)
    assert warned == []
    return conversation.messages


def ids_after(*events, **options):
    return [message["id"] for message in messages_after(*events, **options)]


def call(call_id, arguments="", **fields):
    function = {"name": "bake", "arguments": arguments}
    return {"id": call_id, "type": "function", "function": function, **fields}


def assistant(message_id, *call_ids, **fields):
    calls = {"toolCalls": [call(each) for each in call_ids]} if call_ids else {}
    return {"id": message_id, "role": "assistant", **calls, **fields}


def result(message_id, call_id, content="ok", **fields):
    return event(
        "TOOL_CALL_RESULT", messageId=message_id, toolCallId=call_id, content=content, **fields
    )


def activity(tag=None, **fields):
    return event(
        "ACTIVITY_SNAPSHOT",
        tag,
        **{"messageId": "v", "activityType": "A", "content": {"n": 0}, **fields},
    )


def activity_patch(path, **fields):
    patch = [{"op": "replace", "path": path, "value": 1}]
    return event("ACTIVITY_DELTA", messageId="v", activityType="B", patch=patch, **fields)


def encrypted(subtype, entity):
    return event("REASONING_ENCRYPTED_VALUE", subtype=subtype, entityId=entity, encryptedValue="e")


ACTIVITY = {"id": "v", "role": "activity", "activityType": "A", "content": {"n": 0}}
REASONING = {"id": "t", "role": "reasoning", "content": "Hm."}


def test_text_and_reasoning():
    assert messages_after(
        *(start("span", "p"), start("thought", "t"), delta("thought", "t", "Hm.")),
        start("text", "m", "s", name="bot", metadata={"a": {"x": 1}, "b": 1}),
        *(delta("text", "m", "He"), end("text", "m", metadata={"a": {"y": 2}, "b": None})),
        *(start("text", "m", role="user", name="other"), delta("text", "m", "llo")),
    ) == [
        REASONING,
        assistant(
            "m", content="Hello", name="bot", subagentRunId="s", metadata={"a": {"y": 2}, "b": None}
        ),
    ]


def test_text_of():
    parts = [
        {"type": "text", "text": "a"},
        {"type": "image", "source": {"type": "url", "value": ""}},
    ]
    conversation, _ = fold(start("text", "m"), messages=[user(parts * 2), assistant("a"), ACTIVITY])
    for piece, so_far in (("x", "x"), ("y", "xy")):
        conversation.apply(delta("text", "m", piece))
        assert conversation.text_of("m") == so_far
    assert [conversation.text_of(each) for each in "uav"] == ["aa", "", ""]
    with pytest.raises(KeyError):
        conversation.text_of("absent")


def test_delta_restarts_content_that_is_not_text():
    assert messages_after(delta("text", "u"), messages=[user([])]) == [user("x")]


@pytest.mark.parametrize(
    ("parent", "added"),
    [
        ({"parentMessageId": "new"}, assistant("new", "c", subagentRunId="s")),
        ({"parentMessageId": "u"}, assistant("c", "c", subagentRunId="s")),
        ({"parentMessageId": ""}, assistant("c", "c", subagentRunId="s")),
        ({}, assistant("c", "c", subagentRunId="s")),
    ],
)
def test_call_without_an_assistant_parent_gets_a_message(parent, added):
    assert messages_after(start("call", "c", "s", **parent), messages=[user("")]) == [
        user(""),
        added,
    ]


def test_call_joins_its_parent_and_arguments_go_on_after_reopening():
    opened = start("call", "c", parentMessageId="m", metadata={"k": 1})
    events = [opened, delta("call", "c", "{"), end("call", "c"), opened, delta("call", "c", "}")]
    assert messages_after(*events, encrypted("tool-call", "c"), messages=[assistant("m")]) == [
        assistant("m", toolCalls=[call("c", "{}", metadata={"k": 1}, encryptedValue="e")])
    ]


def test_renaming_a_call_warns():
    conversation, warned = fold(
        start("call", "c"), delta("call", "c", "{"), start("call", "c", toolCallName="fry")
    )
    assert (conversation.unanswered_call("c")["function"]["name"], warned) == (
        "fry",
        ["renamed-call"],
    )


def test_results_go_behind_their_calls():
    history = [assistant("a", "c1", "c2"), ACTIVITY, user(""), assistant("b", "c1")]
    results = [result("r1", "c1"), result("r2", "c1"), result("r3", "c2"), result("r4", "c1")]
    order = ids_after(*results, start("text", "z"), result("r5", "unknown"), messages=history)
    assert order == ["a", "v", "r3", "u", "b", "r1", "r2", "r4", "z", "r5"]


def test_repeated_result_is_updated_in_place():
    first = result("r", "c", subagentRunId="s", metadata={"a": 1})
    assert messages_after(first, result("r", "c", [], metadata={"b": 2})) == [
        {"id": "r", "role": "tool", "toolCallId": "c", "content": [], "metadata": {"a": 1, "b": 2}}
    ]


def test_snapshot_keeps_positions_and_drops_the_rest():
    history = [
        user("old", "1") | {"metadata": {"k": 1}},
        ACTIVITY,
        user("", "2"),
        REASONING,
        user("", "3"),
    ]
    replaced = snapshot(user("", "4"), user("", "3"), user("new", "1"))
    found = messages_after(delta("text", "1"), replaced, delta("text", "1", "er"), messages=history)
    assert found == [user("newer", "1"), ACTIVITY, REASONING, user("", "3"), user("", "4")]
    assert ids_after(snapshot(ACTIVITY | {"id": "w"}), messages=history) == ["t", "w"]
    assert ids_after(snapshot(REASONING | {"id": "w"}), messages=history) == ["v", "w"]


def test_run_started_appends_only_unseen_messages():
    started = STARTED | {"input": run_input(messages=[user("echo"), user("", "2")], state=7)}
    conversation, _ = fold(started, messages=[user("own")])
    assert (conversation.messages, conversation.state) == ([user("own"), user("", "2")], {})


@pytest.mark.parametrize(
    ("events", "changes"),
    [
        ([activity("s", metadata={"k": 1}), activity()], {"metadata": {"k": 1}}),
        ([activity(), activity("s", content={}, replace=False, metadata={})], {"metadata": {}}),
        (
            [activity(replace=False), activity_patch("/n")],
            {"activityType": "B", "content": {"n": 1}},
        ),
    ],
)
def test_activities(events, changes):
    assert messages_after(*events) == [ACTIVITY | changes]


@pytest.mark.parametrize("replace", [False, True])
def test_activity_leaves_another_message_with_its_id_alone(replace):
    said = assistant("v", content="Hi")
    conversation, warned = fold(activity(replace=replace), activity_patch("/n"), messages=[said])
    own = {"id": "v-activity", "activityType": "B", "content": {"n": 1}}
    assert (conversation.messages, warned) == ([said, ACTIVITY | own], ["reused-id"])


@pytest.mark.parametrize("taken", [ACTIVITY, user("Hi", "v"), {**REASONING, "id": "v"}])
def test_text_leaves_a_message_of_another_kind_or_turn_alone(taken):
    before = [taken, user("")] if taken["role"] == "reasoning" else [taken]
    said = [start("text", "v"), delta("text", "v"), end("text", "v")]
    conversation, warned = fold(*said, *said, messages=before)
    *kept, added = conversation.messages
    assert (kept, added["role"], added["content"]) == (before, "assistant", "xx")
    assert (added["id"] != "v", warned) == (True, ["reused-id"])


def test_user_message_that_the_run_streams_may_be_reopened():
    said = [start("text", "u", role="user"), delta("text", "u"), end("text", "u")]
    assert messages_after(*said, *said) == [user("xx")]


def test_activity_may_change_in_any_turn():
    assert messages_after(activity(content={}), messages=[ACTIVITY, user("")]) == [
        ACTIVITY | {"content": {}},
        user(""),
    ]


@pytest.mark.parametrize(
    ("declaration", "left", "left_beside_another"),
    [
        ({}, "vw", ""),
        ({"authoritativeActivityTypes": None}, "", ""),
        ({"authoritativeActivityTypes": ["B", "C"]}, "w", "w"),
        ({"authoritativeActivityTypes": ["A"]}, "v", "v"),
        *(({"authoritativeActivityTypes": types}, "vw", "vw") for types in ([], "A", ["A", 1])),
        *((malformed, "vw", "vw") for malformed in (None, [], "A")),
    ],
)
def test_snapshot_declares_which_activities_it_replaces(declaration, left, left_beside_another):
    before = [activity(), activity(messageId="w"), activity_patch("/n")]
    metadata = {"metadata": {"@ag-ui/client": declaration}}
    assert ids_after(*before, snapshot() | metadata) == [*left]
    another = snapshot(ACTIVITY | {"id": "x"})
    assert ids_after(*before, another | metadata) == [*left_beside_another, "x"]


def test_failed_activity_patch_keeps_the_type_but_merges_metadata():
    conversation, warned = fold(activity(), activity_patch("/absent", metadata={"k": 1}))
    assert (conversation.messages, warned) == (
        [ACTIVITY | {"metadata": {"k": 1}}],
        ["patch-failed"],
    )


@pytest.mark.parametrize("last", [{"op": "remove"}, {"op": "replace", "value": []}])
def test_activity_content_stays_an_object(last):
    patch = [{"op": "add", "path": "/k", "value": 1}, {"path": "", **last}]
    conversation, warned = fold(activity(), activity_patch("") | {"patch": patch})
    assert (conversation.messages, warned) == ([ACTIVITY], ["patch-failed"])


def nested(levels):
    return {"kept": 1, "in": nested(levels - 1)} if levels else "core"


@pytest.mark.parametrize(
    ("carrying", "room"),
    [
        (lambda value: start("text", "m", metadata=value), 123),
        (lambda value: start("call", "c", metadata=value), 123),
        (lambda value: activity(content=value), 125),
        (lambda value: result("r", "c", [{"type": "text", "text": "", "metadata": value}]), 123),
        (lambda value: event("STATE_SNAPSHOT", snapshot=value), 127),
        (lambda value: snapshot(user("") | {"metadata": value}), 125),
        (
            lambda value: STARTED | {"input": run_input(messages=[user("") | {"metadata": value}])},
            125,
        ),
    ],
)
@pytest.mark.parametrize("excess", [0, 1, 4])
def test_deepest_values_can_be_restored(carrying, room, excess):
    conversation, warned = fold(carrying(nested(room + excess)))
    restored = Conversation(conversation.messages, conversation.state)
    held = repr([restored.messages, restored.state])
    assert (held.count("kept"), warned) == (room, ["too-deep"] if excess else [])


@pytest.mark.parametrize(
    "sent",
    [
        *(delta("text", "absent"), delta("text", "v"), delta("call", "absent")),
        *(activity_patch("/n") | {"messageId": target} for target in ("absent", "u")),
        *(encrypted("message", "v"), encrypted("message", "absent"), encrypted("tool-call", "u")),
    ],
)
def test_missing_target_is_skipped_with_a_warning(sent):
    conversation, warned = fold(sent, messages=[ACTIVITY, user("")])
    assert (conversation.messages, warned) == ([ACTIVITY, user("")], ["unknown-target"])


@pytest.mark.parametrize("state", [None, False, 0, []])
def test_any_state_replaces(state):
    assert repr(fold(event("STATE_SNAPSHOT", "s", snapshot=state))[0].state) == repr(state)
    assert repr(Conversation(state=state).state) == repr(state)


def test_recorded_state():
    conversation, warned = fold(
        *recorded_events(CORPUS / "recordings/pydantic-ai-state-custom-raw.sse")
    )
    state = conversation.state
    assert (warned, sorted(state)) == ([], ["error", "final", "first", "log", "progress", "steps"])
    assert state["log"] == ["Feed starter", "Mix", "Fold", "Shape", "굽기"]


def containers(value):
    if isinstance(value, dict | list):
        yield id(value)
        for inner in value.values() if isinstance(value, dict) else value:
            yield from containers(inner)


def test_shares_nothing_mutable_with_what_it_was_given():
    note = {"metadata": {"k": []}}
    given = {"messages": [user([], "1") | note], "state": {"k": []}}
    events = [
        STARTED | {"input": run_input(messages=[user([], "2")])},
        *(activity(**note), result("r", "c", [], **note), start("call", "c", **note)),
        event("STATE_DELTA", delta=[{"op": "add", "path": "/k/-", "value": []}]),
        *(snapshot(assistant("a", "c")), event("STATE_SNAPSHOT", snapshot=[[]])),
    ]
    for count in range(len(events) + 1):
        conversation, _ = fold(*events[:count], **given)
        ours = [conversation.messages, conversation.state]
        theirs = [events, given]
        assert not set(containers(ours)) & set(containers(theirs))


@measures_memory
def test_folding_copies_neither_the_text_nor_the_state():
    big = "x" * 1_000_000
    conversation = Conversation([user(big)], {"items": dict.fromkeys(map(str, range(50_000)))})
    patch = [{"op": "remove", "path": "/items/7"}, {"op": "test", "path": "/items", "value": 1}]
    conversation.on_warning = bool
    tracemalloc.start()
    for _ in range(100):
        conversation.apply(delta("text", "u"))
        conversation.apply(event("STATE_DELTA", delta=patch))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 100_000
    assert conversation.text_of("u") == big + "x" * 100


def test_unchecked_material_is_refused():
    with pytest.raises(ProtocolError, match="expanded first"):
        Conversation().apply(chunk("text", "m", delta="x"))
    with pytest.raises(ProtocolError, match="/messages/0/content"):
        Conversation([{"id": "m", "role": "user"}])


@pytest.mark.parametrize("kind", ["text", "thought", "call"])
def test_message_that_the_caller_holds_is_whole_at_its_end(kind):
    conversation, _ = fold(start(kind, "m"))
    (held,) = conversation.messages
    for each in (delta(kind, "m", "a"), delta(kind, "m", "b"), end(kind, "m")):
        conversation.apply(each)
    assert (
        held["toolCalls"][0]["function"]["arguments"] if kind == "call" else held["content"]
    ) == "ab"


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        *(("{}", "[1]", "[1]"), ('"a"', '"b"', '"b"'), ("true", "false", "false")),
        *(('{"a":"}"', "}", '{"a":"}"}'), (r'["\"]"', "]", r'["\"]"]'), ("ab", "c", "abc")),
        *(("", "{}", "{}"), ("{}", " ", "{}"), ("{}", "", "{}")),
    ],
)
def test_reopened_call_goes_on_only_where_it_can(first, second, expected):
    tellings = [
        (start("call", "c"), delta("call", "c", each), end("call", "c")) for each in (first, second)
    ]
    conversation, warned = fold(*tellings[0], *tellings[1])
    assert conversation.unanswered_call("c")["function"]["arguments"] == expected
    assert warned == ["reused-id"] * (expected == second and first != "")


def test_long_conversation_is_freed():
    conversation = Conversation([user("", str(number)) for number in range(100_000)])
    reference = weakref.ref(conversation)
    del conversation
    gc.collect()
    assert reference() is None


def test_value_that_contains_itself():
    cycle = {}
    cycle["itself"] = [cycle]
    with pytest.raises(RecursionError):
        Conversation().apply(event("STATE_SNAPSHOT", snapshot=cycle))


def test_text_stays_out_of_an_activity_that_shares_the_user_messages_id():
    told = snapshot(ACTIVITY, user("", "v"))
    said = [start("text", "v"), delta("text", "v"), end("text", "v")]
    conversation, _ = fold(*said, told, *said)
    assert conversation.messages[:2] == told["messages"]
