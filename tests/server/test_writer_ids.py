"""What a RunWriter makes of a provider's ids."""

import json

import pytest

from agui_codec import ProtocolError
from agui_codec.server import RunWriter
from agui_codec.server.call_ids import Claims
from tests.server.calls import folded
from tests.support import both_wires
from tests.support.runs import run_input, user

pytestmark = both_wires

TOOLS = [{"name": name, "description": ""} for name in ("f", "now")]


class Written:
    """A writer whose events are kept, to be read back through a wire."""

    def __init__(self, wire, **fields):
        self._wire, self._input = wire, run_input(tools=TOOLS, **fields)
        self.run, self.events = RunWriter(self._input), []

    def __getattr__(self, method):
        return lambda *args, **named: self.events.extend(getattr(self.run, method)(*args, **named))

    def thread(self, **ending):
        self.finish(**ending)
        messages = folded(self.events, self._wire, self._input).messages
        assert self.run.messages == messages
        return messages

    def calls(self, **ending):
        """Maps each wire id to its call's arguments and result."""
        messages = self.thread(**ending)
        results = {m["toolCallId"]: m["content"] for m in messages if m["role"] == "tool"}
        calls = [call for message in messages for call in message.get("toolCalls", ())]
        return {c["id"]: (c["function"]["arguments"], results.get(c["id"])) for c in calls}


@pytest.fixture
def run(wire):
    return Written(wire)


def test_ids_of_empty_deltas_are_kept(run):
    run.text("", message_id="m1", name="baker", metadata={"a": 1})
    run.reasoning("", message_id="r1")
    run.reasoning("Hm")
    run.text("", message_id="m1")
    run.reasoning("m.")
    run.text("Hi", metadata={"b": 2})
    run.text("", message_id="m2")
    run.text("Bye")
    run.reasoning("", message_id="r2")
    run.encrypted_value("signed")
    run.text("", message_id="never used")
    first = {"id": "m1", "role": "assistant", "content": "Hi", "name": "baker"}
    assert run.thread() == [
        {"id": "r1", "role": "reasoning", "content": "Hmm."},
        first | {"metadata": {"a": 1, "b": 2}},
        {"id": "m2", "role": "assistant", "content": "Bye"},
        {"id": "r2", "role": "reasoning", "content": "", "encryptedValue": "signed"},
    ]


def test_a_call_takes_the_id_and_name_of_an_empty_delta(run):
    run.text("", name="baker")
    run.text("", message_id="m1")
    run.tool_call("c", "f")
    run.text("", message_id="m1")
    run.tool_result("c", "")
    run.text("Done.")
    turn, _, last = run.thread()
    assert (turn["id"], turn["name"], len(turn["toolCalls"])) == ("m1", "baker", 1)
    assert (last["content"], last["id"] != "m1") == ("Done.", True)


def test_a_call_names_its_parent(run):
    run.text("One.", message_id="m1")
    run.text("Two.", message_id="m2")
    run.tool_call("c1", "f", message_id="m1")
    run.tool_call("c2", "f", message_id="m3")
    run.tool_call("c3", "f")
    parents = {m["id"]: [call["id"] for call in m.get("toolCalls", ())] for m in run.thread()}
    assert parents == {"m1": ["c1"], "m2": [], "m3": ["c2", "c3"]}


def test_one_id_in_every_step_and_every_run(run, wire):
    for step in "ab":
        run.tool_call("call_0", "now", "{}")
        run.tool_result("call_0", step)
    with pytest.raises(ProtocolError, match="already has a result"):
        run.tool_result("call_0", "again")
    run.tool_call("call_0", "now", "{}")
    run.encrypted_value("signed", tool_call_id="call_0")
    thread = run.thread(interrupts=[{"id": "i", "reason": "approve", "toolCallId": "call_0"}])
    assert run.events[-1]["outcome"]["interrupts"][0]["toolCallId"] == "call_0--3"
    assert thread[-1]["toolCalls"][0]["encryptedValue"] == "signed"

    resumed = Written(wire, messages=thread, resume=[{"interruptId": "i", "status": "resolved"}])
    resumed.tool_result("call_0", "c")
    resumed.tool_call("call_0", "now", "{}")
    assert resumed.run.wire_id("call_0") == "call_0--4"
    results = {"call_0": "a", "call_0--2": "b", "call_0--3": "c", "call_0--4": None}
    assert resumed.calls() == {id: ("{}", result) for id, result in results.items()}
    assert resumed.events[-1]["outcome"]["pendingToolCallIds"] == ["call_0--4"]


def test_a_result_passes_over_a_call_that_an_earlier_run_abandoned(run, wire):
    run.tool_call("c", "f", "1")
    run.end_tool_call("c")
    run.end_message()
    run.tool_call("c", "f", "2")
    later = Written(wire, messages=run.thread())
    later.tool_result("c", "ok")
    assert later.calls() == {"c": ("1", None), "c--2": ("2", "ok")}


def test_an_id_that_only_a_result_has_is_not_reused(wire):
    run = Written(wire, messages=[{"id": "t", "role": "tool", "toolCallId": "c", "content": ""}])
    run.tool_call("c", "f", "{}")
    assert run.calls() == {"c--2": ("{}", None)}


def test_subagents_share_an_id(run):
    run.tool_call("c", "ask", '{"n":0}')
    run.tool_call("c", "ask", '{"n":1}')
    helpers = [run.run.subagent("helper", tool_call_id="c") for _ in range(2)]
    for helper in helpers:
        run.events += helper.tool_call("c", "f", "[")
    for number, helper in reversed(list(enumerate(helpers))):
        run.events += helper.tool_call("c", None, f"{number}]") + helper.tool_result("c", number)
    with pytest.raises(ProtocolError, match="already has a result"):
        helpers[0].tool_result("c", "again")
    assert [e["parentToolCallId"] for e in run.events if "parentToolCallId" in e] == ["c", "c--2"]
    assert run.calls() == {
        "c": ('{"n":0}', None),
        "c--2": ('{"n":1}', None),
        "c--3": ("[0]", "0"),
        "c--4": ("[1]", "1"),
    }


@pytest.mark.parametrize(
    "pieces",
    [
        [("f", '{"a":1}'), ("f", '{"b":2}')],
        [("f", '{"a":1}'), ("g", ""), (None, '{"b":2}')],
        [("f", ""), (None, '{"a":1}'), ("f", ""), (None, '{"b"'), (None, ":2}")],
        [("f", '{"a"'), ("f", ":1}"), ("f", "{"), ("f", '"b":2}'), ("f", "")],
    ],
)
def test_successive_calls_under_one_id_are_parted(run, pieces):
    for name, delta in pieces:
        run.tool_call("c", name, delta)
    run.tool_result("c", "first")
    run.tool_result("c", "second")
    assert run.calls() == {"c": ('{"a":1}', "first"), "c--2": ('{"b":2}', "second")}


def test_index_parts_interleaved_calls(run):
    run.tool_call("", "f", '{"a":', index=0)
    run.tool_call("", "f", '{"b":', index=1)
    run.tool_call("", None, "1}", index=0)
    run.end_tool_call("", index=0)
    run.tool_call("", None, "2}", index=1)
    run.tool_result("", "second", index=1)
    run.tool_result("", "first")
    assert run.calls() == {"": ('{"a":1}', "first"), "--2": ('{"b":2}', "second")}


@pytest.mark.parametrize(
    ("first", "name", "delta"),
    [
        ('{"a"', "f", '{"b"'),
        ('{"a":"x', "f", '{"b":'),
        ('{"a":1}', None, '{"b":2}'),
        ("", "g", ""),
    ],
)
def test_calls_that_cannot_be_parted_are_refused(run, first, name, delta):
    run.tool_call("c", "f", first)
    with pytest.raises(ProtocolError, match="pass `index`"):
        run.tool_call("c", name, delta)
    assert run.calls() == {"c": (first, None)}


def test_calls_that_prove_to_be_mixed_are_logged(run, caplog):
    for delta in '{"a":', '{"b":', "1}", "2}":
        run.tool_call("c", "f", delta)
    for delta in '{"a":', '{"b":':
        run.tool_call("cut off", "f", delta)
    run.end_tool_call("c")
    run.cancel()
    (warning,) = caplog.messages
    assert "'c' are not JSON, and may be those of two" in warning


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_one_call_is_never_parted_or_refused(run, size, caplog):
    text = json.dumps({"a": {"b": [{}, {"c": 'if x {"y"} \\{'}]}, "{": "}{", "d": {}}, indent=1)
    for start in range(0, len(text), size):
        run.tool_call("c", "f", text[start : start + size])
    assert (run.calls(), caplog.text) == ({"c": (text, None)}, "")


def test_a_snapshot_gets_the_same_wire_ids(run):
    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    turns = [{"id": id, "role": "assistant", "toolCalls": [call]} for id in ("m1", "m2", "m3")]
    results = [{"id": id, "role": "tool", "toolCallId": "c", "content": id} for id in ("t1", "t2")]
    for turn, result in zip(turns, results, strict=False):
        run.tool_call("c", "f", "{}", message_id=turn["id"])
        run.tool_result("c", result["content"], message_id=result["id"])
    run.tool_call("c", "f", "{", message_id="m3")
    run.messages_snapshot([user("hi"), turns[0], results[0], turns[1], results[1], turns[2]])
    assert run.calls() == {"c": ("{}", "t1"), "c--2": ("{}", "t2"), "c--3": ("{}", None)}
    assert run.events[-1]["outcome"]["pendingToolCallIds"] == ["c--3"]
    assert call["id"] == "c"


def test_mixed_calls_that_stay_unclosed_are_logged(run, caplog):
    for delta in '{"a":', '{"b":2}':
        run.tool_call("c", "f", delta)
    run.finish()
    (warning,) = caplog.messages
    assert "may be those of two" in warning


def test_another_parent_parts_calls_under_one_id(run):
    run.tool_call("c", "now", message_id="m1")
    run.tool_call("c", "now", '{"a"', message_id="m2")
    with pytest.raises(ProtocolError, match="pass `index`"):
        run.tool_call("c", "now", message_id="m3")
    run.tool_call("c", "now", ":1}", message_id="m2")
    assert run.calls() == {"c": ("", None), "c--2": ('{"a":1}', None)}
    assert [message["id"] for message in run.run.messages] == ["m1", "m2"]


def test_an_encrypted_value_finds_the_message_of_an_empty_delta(run):
    run.text("", message_id="m", name="baker")
    run.encrypted_value("signed", message_id="m")
    run.text("Hi")
    message = {"id": "m", "role": "assistant", "name": "baker", "content": "Hi"}
    assert run.thread() == [message | {"encryptedValue": "signed"}]


def test_calls_without_arguments_under_one_id_need_an_index(run, wire):
    run.tool_call("0", "f")
    run.tool_call("0", "f")
    run.tool_result("0", "one")
    with pytest.raises(ProtocolError, match=r"already has a result.*`index=`"):
        run.tool_result("0", "two")
    for index in (0, 1):
        run.tool_call("1", "f", index=index)
    run.tool_result("1", "a")
    run.tool_result("1", "b")
    assert run.calls() == {"0": ("", "one"), "1": ("", "a"), "1--2": ("", "b")}


def contents(messages):
    return [(message["id"], message.get("content")) for message in messages]


def test_two_speakers_interleave_in_two_messages(run):
    for speaker in "ab":
        run.text("", message_id=speaker, metadata={"node": speaker})
    for word in "123":
        for speaker in "ab":
            run.start_step(speaker)
            run.reasoning(word, message_id=f"thought of {speaker}")
            run.text(word, message_id=speaker)
    run.tool_call("c", "f", message_id="a")
    run.text("4", message_id="a")
    run.tool_result("c", "ok", message_id="result")
    run.text("4", message_id="b")
    thread = [each for each in run.thread() if each["role"] != "reasoning"]
    assert contents(thread) == [("a", "1234"), ("result", "ok"), ("b", "1234")]
    assert [thread[0]["metadata"], thread[2]["metadata"]] == [{"node": "a"}, {"node": "b"}]
    assert [e["messageId"] for e in run.events if e["type"] == "TEXT_MESSAGE_END"] == ["a", "b"]
    assert [each["content"] for each in run.run.messages if each not in thread] == ["123"] * 2


def test_an_id_is_numbered_once_its_message_has_ended(run):
    for speaker in "ab":
        run.text("1", message_id=speaker)
    run.end_message("a")
    run.end_message("never used")
    for speaker in "ab":
        run.text("2", message_id=speaker)
    run.end_message()
    run.text("3", message_id="b")
    run.text("4", message_id="b", name="another")
    expected = [("a", "1"), ("b", "12"), ("a--2", "2"), ("b--2", "3"), ("b--3", "4")]
    assert contents(run.thread()) == expected


def test_one_id_for_every_message_of_every_turn(run, wire):
    run.reasoning("Hm", message_id="x")
    run.text("Looking.", message_id="x")
    run.tool_call("c1", "f", message_id="x")
    run.tool_call("c2", "f", message_id="x")
    run.tool_result("c1", "1", message_id="x")
    run.tool_result("c2", "2", message_id="x")
    run.reasoning("So", message_id="x")
    run.encrypted_value("signed", message_id="x")
    run.tool_call("c3", "f", message_id="x")
    run.tool_result("c3", "3", message_id="x")
    run.text("Found.", message_id="x")
    thread = run.thread()
    said = ["Hm", "Looking.", "1", "2", "So", None, "3", "Found."]
    assert contents(thread) == [(f"x--{n}" if n > 1 else "x", s) for n, s in enumerate(said, 1)]
    assert [each["id"] for each in thread if "encryptedValue" in each] == ["x--5"]

    later = Written(wire, messages=[*thread, user("More?")])
    later.text("No.", message_id="x")
    later.encrypted_value("signed", message_id="x")
    *before, last = later.thread()
    assert (before[:-1], last["id"], last["encryptedValue"]) == (thread, "x--9", "signed")


def test_a_snapshot_gets_the_same_message_ids(run):
    said = [{"id": "x", "role": "assistant", "content": text} for text in "ab"]
    for message in said:
        run.text(message["content"], message_id="x")
        run.end_message()
    streamed = run.run.messages
    run.messages_snapshot(said)
    assert run.thread() == streamed


def test_claims_under_one_id_look_at_each_call_only_a_few_times(run):
    class CountingSet(set):
        looks = 0

        def __contains__(self, wire_id):
            self.looks += 1
            return super().__contains__(wire_id)

    count = 50
    for index in range(count):
        run.tool_call("c", "f", "{}", index=index)
    call_ids, claims = run.run._run.call_ids, Claims()
    claims.taken = CountingSet()
    assert [call_ids.claim(None, "c", claims) for _ in range(count)] == list(call_ids.made)
    assert count <= claims.taken.looks <= 3 * count
