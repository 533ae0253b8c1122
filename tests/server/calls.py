"""Random calls to a RunWriter, many of them mistaken, and what a client should make of them."""

import copy
import json
from collections import defaultdict

import pytest
from hypothesis import strategies as st

from agui_codec import EncodeError, ProtocolError, read_events
from agui_codec.client import Conversation
from agui_codec.server import RunWriter
from tests.support.runs import run_input, user

_keys = st.sampled_from(["a", "b", "", "0", "-", "a/b", "~1", "constructor", "prototype"])
_scalars = st.sampled_from([None, True, False, 0, 1, 2, 1.5, "", "a", "long " * 30])
json_values = st.recursive(
    _scalars,
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(_keys, inner),
    max_leaves=12,
)


def _call(call_id):
    return {"id": call_id, "type": "function", "function": {"name": "old", "arguments": "{}"}}


INPUT = run_input(
    messages=[
        user("hi"),
        {"id": "a", "role": "assistant", "toolCalls": [_call("answered"), _call("waiting")]},
        {"id": "b", "role": "tool", "toolCallId": "answered", "content": "done"},
    ],
    state={"log": ["long " * 30], "n": 0},
    tools=[{"name": "bake", "description": ""}],
)

_UNANSWERED = "The subagent stopped before this tool call had a result."
_DELTAS = ["x", "yz ", "é🌲", "\n", "", "\ud83c", "\udf32", None, {"text": "x"}]
_MESSAGE_IDS = [None] * 6 + ["m1", "m2"] * 3 + ["m1--2", "", "u", "plan", 7]
_CALL_IDS = ["c1", "c1", "c2", "c2", "c3", "", "answered", "waiting", None]
_VALUES = [None, True, 1, "a", [], {"a": [1]}, {"a": [True]}, {"": {"a/b": "long " * 30}}, object()]
_INTERRUPTS = [[{"reason": "ask"}], [{"id": "i", "reason": ""}] * 2, [{"why": 1}], [], None, None]
_USAGES = [
    None,
    None,
    {"inputTokens": 1},
    [{"model": "m"}],
    {"input_tokens": 1},
    {"imput_tokens": 1},
    {"inputTokens": -1},
]


def folded(events, wire, sent=INPUT, on_warning=pytest.fail):
    conversation = Conversation(sent["messages"], sent.get("state", {}), on_warning=on_warning)
    for event in read_events(wire.body(events), wire.content_type, on_warning=pytest.fail):
        conversation.apply(event)
    return conversation


def _arguments(random, method, state):
    pick = random.choice
    if method == "state":
        # In place, as agents do.
        state["log"].insert(random.randrange(len(state["log"]) + 1), pick(_VALUES[:-1]))
        state["n"] = pick([0, 1, True, False])
    return {
        "text": lambda: {
            "delta": pick(_DELTAS),
            "message_id": pick(_MESSAGE_IDS),
            "role": pick(["assistant"] * 8 + ["user", "system"]),
            "name": pick([None] * 6 + ["a", "b"]),
        },
        "end_message": lambda: {"message_id": pick(_MESSAGE_IDS)},
        "reasoning": lambda: {"delta": pick(_DELTAS), "message_id": pick(_MESSAGE_IDS)},
        "encrypted_value": lambda: {
            "value": "e",
            **pick([{"tool_call_id": pick(_CALL_IDS)}, {"message_id": pick(["m1", "m2", None])}]),
        },
        "tool_call": lambda: {
            "id": pick(_CALL_IDS),
            "name": pick(["bake", "bake", "bake", "mix", None]),
            "delta": pick(_DELTAS),
            "message_id": pick(_MESSAGE_IDS),
        },
        "custom": lambda: {"name": "acme.x", "value": pick(_VALUES)},
        "raw": lambda: {"event": pick(_VALUES)},
        "end_tool_call": lambda: {"id": pick(_CALL_IDS)},
        "tool_result": lambda: {
            "id": pick(_CALL_IDS),
            "content": pick(["ok", "", {"t": 1}, [{"type": "text", "text": "t"}], [1], object()]),
            "message_id": pick(_MESSAGE_IDS),
        },
        "start_step": lambda: {"name": pick(["s1", "s2", None])},
        "finish_step": lambda: {"name": pick(["s1", "s2", None])},
        "state": lambda: {"value": pick([state, state, state, pick(_VALUES)])},
        "activity": lambda: {
            "id": pick(["plan", "plan", "m1", "u"]),
            "activity_type": pick(["A", "A", "B"]),
            "content": pick([{"text": "long " * 30, "n": pick([0, False, [1]])}, pick(_VALUES)]),
        },
        "subagent": lambda: {"name": pick(["helper", "helper", None]), "id": pick([None, "s", ""])},
        "fail": lambda: {"message": pick(["burnt", None]), "code": pick([None, "c", 5])},
        "finish": lambda: {"result": pick(_VALUES)},
    }.get(method, dict)()


_METHODS = [
    *["text", "tool_call"] * 6,
    *["reasoning", "tool_result", "state", "activity"] * 3,
    *["subagent", "start_step", "finish_step"] * 2,
    *["start", "end_message", "end_tool_call", "encrypted_value", "finish", "fail"],
    *["custom", "raw", "messages_snapshot"],
]
_FIELDS = [{}] * 6 + [{"metadata": {"k": 1}}, {"raw_event": 1, "timestamp": 2}, {"metadata": 3}]


def _whole(text):
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


class Trial:
    """Makes random calls, and notes what each that was accepted means."""

    def __init__(self, random):
        sent = copy.deepcopy(INPUT)
        self.events, self.refused = [], 0
        self.run = RunWriter(sent)
        self._said = defaultdict(str)
        self._calls, self._results, self._activities = {}, {}, {}
        # By caller and id, the wire id of the newest call.
        self._wire_ids = {}
        self._state = copy.deepcopy(sent["state"])
        writers = [self.run]
        for _ in range(random.randrange(40)):
            writer, method = random.choice(writers), random.choice(_METHODS)
            if writer is self.run and method in ("finish", "fail") and random.random() < 0.8:
                continue
            writer = self.run if method == "messages_snapshot" else writer
            arguments = _arguments(random, method, sent["state"]) | random.choice(_FIELDS)
            writers += self._attempt(writer, method, arguments)
        ending = {"interrupts": random.choice(_INTERRUPTS), "usage": random.choice(_USAGES)}
        self._attempt(self.run, *random.choice([("finish", ending)] * 4 + [("cancel", {})]))
        self._attempt(self.run, "finish", {})

    def _attempt(self, writer, method, arguments):
        try:
            returned = getattr(writer, method)(**arguments)
        except (ProtocolError, EncodeError):
            self.refused += 1
            return []
        if method == "subagent":
            return [returned]
        self.events += returned
        self._note(getattr(writer, "id", None), method, copy.deepcopy(arguments), returned)
        return []

    def _note(self, owner, method, given, events):
        if method in ("text", "reasoning"):
            role = given.get("role", method)
            self._said[f"{role} of {owner}"] += given["delta"]
        elif method == "tool_call":
            for wire_id in [e["toolCallId"] for e in events if e["type"] == "TOOL_CALL_START"]:
                assert wire_id not in (*self._calls, "answered", "waiting")
                assert wire_id.partition("--")[0] == given["id"]
                self._wire_ids[owner, given["id"]] = wire_id
                self._calls[wire_id] = [owner, given["name"], ""]
            self._calls[self._wire_ids[owner, given["id"]]][2] += given["delta"]
        elif method == "tool_result":
            as_text = {"{'t': 1}": '{"t":1}', "[1]": "[1]"}
            wire_id = events[-1]["toolCallId"]
            assert wire_id.partition("--")[0] == given["id"]
            assert wire_id not in self._results
            self._results[wire_id] = as_text.get(repr(given["content"]), given["content"])
        elif method in ("fail", "cancel"):
            self._note_failed_subagents()
        elif method == "activity":
            self._activities[given["id"]] = [owner, given["activity_type"], given["content"]]
        elif method == "state":
            self._state = given["value"]

    def _note_failed_subagents(self):
        failed = [each["subagentRunId"] for each in self.events if each["type"] == "SUBAGENT_ERROR"]
        for call_id, (caller, *_) in self._calls.items():
            if caller in failed:
                self._results.setdefault(call_id, _UNANSWERED)

    def check(self, messages, state):
        """That a client ended with what was meant."""
        assert json.dumps(state, sort_keys=True) == json.dumps(self._state, sort_keys=True)
        earlier = [each for each in messages if each["id"] in ("u", "a", "b")]
        assert earlier == INPUT["messages"]
        assert len({each["id"] for each in messages}) == len(messages)
        said, calls, results, activities = _meaning(
            each for each in messages if each not in earlier
        )
        assert calls == {key: [*each[:2], _whole(each[2])] for key, each in self._calls.items()}
        assert results == self._results
        assert json.dumps(activities, sort_keys=True) == json.dumps(
            self._activities, sort_keys=True
        )
        for key in {*said, *self._said}:
            # A message that is reopened by its id grows in its old place, so order may differ.
            assert _letters(said[key]) == _letters(self._said[key])
        if self.events[-1]["type"] == "RUN_FINISHED":
            outcome = self.events[-1].get("outcome", {"type": "success"})
            pending = [
                id
                for id, (_, name, _) in self._calls.items()
                if name == "bake" and id not in self._results
            ]
            assert outcome["type"] != "success" or outcome.get("pendingToolCallIds", []) == pending


def _letters(text):
    """With one "?" for each half of an emoji, whether or not it found its other half."""
    halves = {0x1F332: "??", 0xD83C: "?", 0xDF32: "?", 0xFFFD: "?"}
    return sorted(text.translate(halves))


def _meaning(messages):
    said, calls, results, activities = defaultdict(str), {}, {}, {}
    for message in messages:
        owner = message.get("subagentRunId")
        if message["role"] == "tool":
            results[message["toolCallId"]] = message["content"]
        elif message["role"] == "activity":
            activities[message["id"]] = [owner, message["activityType"], message["content"]]
        else:
            said[f"{message['role']} of {owner}"] += message.get("content", "")
        for call in message.get("toolCalls", ()):
            calls[call["id"]] = [owner, call["function"]["name"], call["function"]["arguments"]]
    return said, calls, results, activities


def with_every_field(ending):
    """Returns a run in which every method was given every optional field."""
    every = {"timestamp": 7, "raw_event": {"n": 1}, "metadata": {"k": "v"}}
    run, long = RunWriter(INPUT), {"log": ["long " * 99]}
    outer = run.subagent("outer")
    named = {"description": "d", "tool_call_id": "c", "parent_message_id": "m"}
    inner = outer.subagent("inner", **named, **every)
    events = run.start(input=INPUT, parent_run_id="p", **every)
    for writer in run, inner:
        call_id, plan = ("c", "p") if writer is run else ("d", "q")
        for method, *arguments, named in [
            ("start_step", "s", {}),
            ("reasoning", "H", {}),
            ("reasoning", "m", {}),
            ("end_message", {}),
            ("encrypted_value", "e", {}),
            ("text", "H", {"role": "system", "name": "n"}),
            ("text", "i", {"role": "system"}),
            ("end_message", {}),
            ("tool_call", call_id, "f", {}),
            ("tool_call", call_id, None, "{}", {}),
            ("end_tool_call", call_id, {}),
            ("tool_result", call_id, "ok", {"role": "tool"}),
            ("state", call_id, {}),
            ("state", long, {}),
            ("state", long | {"n": 1}, {}),
            ("activity", plan, "PLAN", long, {"replace": True}),
            ("activity", plan, "PLAN", long | {"n": 1}, {}),
            ("custom", "acme.x", None, {}),
            ("raw", 1, {"source": "s"}),
            ("finish_step", "s", {}),
        ]:
            events += getattr(writer, method)(*arguments, **named, **every)
    events += inner.finish(1, outcome={"type": "success"}, **every) + outer.fail("m", "c", **every)
    events += run.messages_snapshot(**every)
    return events + ending(run, usage={"model": "m"}, **every)
