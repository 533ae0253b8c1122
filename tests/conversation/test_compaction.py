import copy
import random
from collections import Counter

import pytest

from agui_codec import ProtocolError, read_events
from agui_codec.client import Conversation
from agui_codec.conversation.compaction import compact_events
from tests.support import MIB, both_wires, every_recording, nested_lists
from tests.support.runs import (
    FAILED,
    FINISHED,
    STARTED,
    chunk,
    delta,
    end,
    event,
    fed,
    snapshot,
    start,
    user,
)

# Few ids, so that everything collides. The folding itself derives the last from the first.
IDS = ["a", "b", "a-reasoning"]
PIECES = ["", " ", "{", "}", "{}", '"k":', "x"]
PATHS = ["", "/n", "/n", "/list", "/list/0", "/list/-"]
STATES = [{}, {"n": 0}, {"n": 0, "list": [1, 2]}, None]
ACTIVITY = {"activityType": "plan"}


def state(value):
    return event("STATE_SNAPSHOT", snapshot=value)


def replace(path, value):
    return event("STATE_DELTA", delta=[{"op": "replace", "path": path, "value": value}])


def folded(events, messages=(), baseline=...):
    conversation = Conversation(messages, baseline, on_warning=lambda _: None)
    for each in events:
        conversation.apply(each)
    return conversation.messages, conversation.state


def inner(*events):
    return compact_events([STARTED, *events, FINISHED])[1:-1]


class Agent(random.Random):
    """Sends anything that the order of events allows."""

    def message(self):
        function = {"name": "bake", "arguments": self.choice(PIECES)}
        call = {"id": self.choice(IDS), "type": "function", "function": function}
        return {"id": self.choice(IDS)} | self.choice(
            [
                {"role": "user", "content": "Hi"},
                {"role": "assistant", "toolCalls": [call]},
                {"role": "reasoning", "content": "Hm"},
                {"role": "tool", "toolCallId": self.choice(IDS), "content": "x"},
                {"role": "activity", "content": {}, **ACTIVITY},
            ]
        )

    def messages(self):
        return [self.message() for _ in range(self.randrange(3))]

    def patch(self):
        def operation():
            op = self.choice(["add", "replace", "replace", "replace", "remove", "test", "copy"])
            operands = {"from": self.choice(PATHS), "value": self.choice([0, 1, [], {"n": 2}])}
            return {"op": op, "path": self.choice(PATHS), **operands}

        return [operation() for _ in range(self.choice([1, 1, 2]))]

    def whole_event(self):
        name, other = self.choice(IDS), self.choice(IDS)
        return self.choice(
            [
                state(self.choice(STATES)),
                *(event("STATE_DELTA", delta=self.patch()) for _ in range(3)),
                snapshot(*self.messages()),
                event("TOOL_CALL_RESULT", messageId=name, toolCallId=other, content="x"),
                event("ACTIVITY_SNAPSHOT", messageId=name, content={"n": 0}, **ACTIVITY),
                event("ACTIVITY_DELTA", messageId=name, patch=self.patch(), **ACTIVITY),
                event("CUSTOM", name="note", value=1),
            ]
        )

    def item_event(self, items, open_items):
        item = self.choice(items)
        fields = self.choice([{}, {"metadata": {self.choice("kl"): self.random()}}])
        if item not in open_items:
            open_items.append(item)
            if item[0] == "call" and self.random() < 0.5:
                fields["parentMessageId"] = self.choice(IDS)
            return start(*item, **fields)
        if self.random() < 0.75:
            return delta(*item, self.choice(PIECES), **fields)
        open_items.remove(item)
        return end(*item, **fields)

    def stream(self):
        every_item = [(kind, name) for kind in ("text", "call", "thought") for name in IDS]
        items, share = self.sample(every_item, self.randint(1, 4)), self.choice([0.1, 0.3, 0.8])
        for _ in range(self.randint(1, 3)):
            yield STARTED
            open_items = []
            for _ in range(self.randrange(30)):
                is_whole = self.random() < share
                yield self.whole_event() if is_whole else self.item_event(items, open_items)
            if self.random() < 0.4:
                yield FAILED
            else:
                yield from (end(*item) for item in open_items)
                yield FINISHED | self.choice([{}, {"outcome": {"type": "cancelled"}}])


@pytest.mark.parametrize("seed", range(5))
def test_any_stream_stays_valid_and_folds_alike_on_any_baseline(seed):
    agent, saved = Agent(seed), 0
    for _ in range(120):
        events = list(agent.stream())
        if agent.random() < 0.2:
            del events[agent.randrange(len(events)) :]
        before = copy.deepcopy(events)
        short = compact_events(iter(events))
        assert events == before
        outcome = fed(short)
        assert (outcome.events, outcome.warnings) == (short, [])
        assert type(outcome.error) is type(fed(events).error)
        for baseline in STATES[::2]:
            history = agent.messages()
            assert folded(short, history, baseline) == folded(events, history, baseline)
        saved += len(events) - len(short)
    assert saved > 500


@every_recording
def test_recording_keeps_one_delta_an_item_and_one_state(recording):
    events = list(read_events(recording.read_bytes(), on_warning=lambda _: None))
    short = compact_events(events)
    assert folded(short) == folded(events)
    assert fed(short).events == short == compact_events(short)
    counts = Counter(each["type"] for each in short)
    assert counts["TEXT_MESSAGE_CONTENT"] <= counts["TEXT_MESSAGE_START"]
    assert counts["TOOL_CALL_ARGS"] <= counts["TOOL_CALL_START"]
    assert counts["STATE_SNAPSHOT"] + counts["STATE_DELTA"] <= 1


def test_interleaved_deltas_are_joined_with_their_metadata():
    note = event("CUSTOM", name="note", value=1)
    first = delta("text", "m", "a", timestamp=1, rawEvent=1, metadata={"k": 1, "l": 1})
    call = [start("call", "c"), delta("call", "c", "{"), note]
    later = [delta("text", "m", "b", timestamp=2, metadata={"k": None}), delta("call", "c", "}")]
    assert inner(start("text", "m"), first, *call, *later) == [
        start("text", "m"),
        delta("text", "m", "ab", timestamp=1, metadata={"k": None, "l": 1}),
        start("call", "c"),
        delta("call", "c", "{}"),
        note,
    ]


def test_a_message_that_a_snapshot_dropped_may_come_back():
    lost = [start("text", "m"), snapshot(user("Hi")), delta("text", "m", "lost")]
    events = [STARTED, *lost, start("call", "c", parentMessageId="m"), delta("text", "m", "kept")]
    assert folded(compact_events(events))[0][1]["content"] == "kept"


def test_text_stays_apart_from_a_result_with_its_id():
    result = event("TOOL_CALL_RESULT", messageId="m", toolCallId="c", content="ok")
    text = [start("text", "m"), delta("text", "m", "Hi"), result, delta("text", "m", "!")]
    messages, _ = folded(compact_events([STARTED, result, *text]))
    assert [each["content"] for each in messages] == ["ok", "Hi!"]


def test_two_ids_of_one_reasoning_message_keep_the_order_of_their_metadata():
    ids = ["a", "a-reasoning"]
    deltas = [delta("thought", ids[turn % 2], metadata={"k": turn}) for turn in range(3)]
    events = [STARTED, start("text", "a"), *(start("thought", each) for each in ids), *deltas]
    assert folded(compact_events(events))[0][1]["metadata"] == {"k": 2}


def test_state_is_collapsed_only_where_it_is_known():
    changes = [replace("/n", 1), replace("/absent", 2)]
    assert inner(replace("/old", 0), state({"n": 0}), *changes) == [state({"n": 1})]
    assert inner(replace("/n", 0), *changes) == changes
    two_runs = [STARTED, state({"n": 0}), FINISHED, STARTED, *changes, FINISHED]
    assert compact_events(two_runs) == two_runs


def test_a_replacement_that_may_be_too_deep_hides_nothing():
    changes = [replace("/0" * 10, 1), replace("/0" * 10, nested_lists(120))]
    assert inner(*changes) == changes


def test_copies_are_not_spelled_out():
    doubling = [{"op": "copy", "from": "", "path": f"/{key}"} for key in range(12)]
    changes = [state({}), event("STATE_DELTA", delta=doubling)]
    assert inner(*changes) == changes


@both_wires
def test_the_result_can_be_read_with_the_default_limit(wire):
    text = [start("text", "m"), *[delta("text", "m", "x" * (MIB // 2))] * 17, end("text", "m")]
    growth = event("STATE_DELTA", delta=[{"op": "add", "path": "/-", "value": "x" * MIB}])
    short = compact_events([STARTED, *text, state([]), *[growth] * 9, FINISHED])
    assert list(read_events(wire.body(short), wire.content_type)) == short


def test_chunks_are_refused():
    with pytest.raises(ProtocolError, match="must be expanded first"):
        inner(chunk("text", "m", delta="x"))
