"""The rules of a request and of pending calls, as properties of generated threads.

The agent here gives every call a serial number in its arguments, and so knows which calls are the
same and which result is the latest, whatever ids it streams them under. That record is the oracle.
"""

import copy
import json
import random
import re
from contextlib import nullcontext

import pytest

from agui_codec import decode_events
from agui_codec.client import Session
from tests.support import both_wires
from tests.support.runs import FAILED, FINISHED, STARTED, delta, end, event, snapshot, start, user
from tests.support.threads import CANCELLED, NOT_CARRIED_OUT, NOT_REPORTED, TOOL

RANDOM_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def serial_of(call):
    """None for arguments that were cut off."""
    try:
        return json.loads(call["function"]["arguments"])["n"]
    except ValueError:
        return None


def last_turn(messages):
    users = [place for place, each in enumerate(messages) if each["role"] == "user"]
    return messages[users[-1] :]


def calls_in(messages):
    return [call for message in messages for call in message.get("toolCalls", ())]


class Agent:
    """Writes untidy runs. Each comes as pairs of an event and what that event makes true."""

    def __init__(self, seed):
        self.draw, self.count = random.Random(seed), 0
        self.reuses_ids, self.names_parents = self.chance(0.3), self.chance(0.6)
        # Only its message identifies a call whose arguments change, and a replay would be new.
        self.rewrites_arguments = self.names_parents and not self.reuses_ids and self.chance(0.3)
        self.only_tool = self.reuses_ids and self.draw.choice(["search", "bake"])
        self.calls, self.texts = {}, {}
        # What has been delivered: by serial, each call's latest result.
        self.latest = {}

    def chance(self, share):
        return self.draw.random() < share

    def new_id(self):
        self.count += 1
        return f"id-{self.count}"

    def run(self, request):
        self.stored = copy.deepcopy(request["messages"])
        turn = [serial_of(each) for each in calls_in(last_turn(self.stored))]
        self.answered = set(turn) & set(self.latest)
        self.unanswered, self.replayed = [], set()
        steps = [(STARTED, None)]
        # Under one id, a new call would restate one that waits, and results go by their order.
        for serial in turn:
            if serial not in self.answered and (self.reuses_ids or self.chance(0.6)):
                is_newest = serial == turn[-1] or not self.reuses_ids
                is_open = "resume" in request
                steps += (
                    self.stream_call(serial) if is_newest and is_open and self.chance(0.5) else []
                )
                steps += self.result(serial)
        self.echoable = sorted(set(turn) & set(self.latest))
        moves = [self.say, self.call, self.call, self.call, self.late, self.replay, self.tell]
        for _ in range(self.draw.randint(0, 6)):
            steps += self.draw.choice(moves)()
        cut = steps[: self.draw.randint(1, len(steps))]
        whole = [*steps, self.ending()]
        return self.draw.choice(
            [whole] * 4 + [[*steps, (CANCELLED, None)], cut, [*cut, (FAILED, None)]]
        )

    def ending(self):
        if self.unanswered and self.chance(0.5):
            serial = self.draw.choice(self.unanswered)
            call_id = self.calls[serial][0]
            asked = [{"id": self.new_id(), "reason": "tool_call", "toolCallId": call_id}]
            return FINISHED | {"outcome": {"type": "interrupt", "interrupts": asked}}, None
        return FINISHED, None

    def say(self):
        kind, message_id = self.draw.choice(["text", "thought"]), self.new_id()
        self.texts[message_id] = kind, f"Said in {message_id}."
        role = "assistant" if kind == "text" else "reasoning"
        text = self.texts[message_id][1]
        self.stored.append({"id": message_id, "role": role, "content": text})
        deltas = [delta(kind, message_id, part) for part in (text[:4], text[4:])]
        return [(each, None) for each in (start(kind, message_id), *deltas, end(kind, message_id))]

    def call(self):
        parent, serial = self.new_id(), self.count
        name = self.only_tool or self.draw.choice(["search", "search", "bake"])
        call_id = "call_0" if self.reuses_ids else f"call-{serial}"
        self.calls[serial] = call_id, name, parent
        function = {"name": name, "arguments": json.dumps({"n": serial, "text": '}"'})}
        calls = [{"id": call_id, "type": "function", "function": function}]
        self.stored.append({"id": parent, "role": "assistant", "toolCalls": calls})
        self.unanswered.append(serial)
        steps = self.stream_call(serial)
        if self.chance(0.6):
            for each in list(self.unanswered) if self.reuses_ids else [serial]:
                steps += self.result(each)
        return steps

    def stream_call(self, serial):
        call_id, name, parent = self.calls[serial]
        members = [("n", serial), ("text", '}"')]
        text = json.dumps(dict(self.draw.sample(members, 2)), indent=self.draw.choice([None, 1]))
        named = {"parentMessageId": parent} if self.names_parents else {}
        cut = self.draw.randint(0, len(text))
        return [
            (start("call", call_id, toolCallName=name, **named), None),
            *((delta("call", call_id, part), None) for part in (text[:cut], text[cut:])),
            (end("call", call_id), None),
        ]

    def result(self, serial):
        call_id, message_id = self.calls[serial][0], self.new_id()
        content = f"{serial} gave {message_id}"
        if serial in self.unanswered:
            self.unanswered.remove(serial)
        # An agent may be slow to store a call's first result.
        is_first = not any(each.get("toolCallId") == call_id for each in self.stored)
        self.answered.add(serial)
        if self.reuses_ids or not is_first or self.chance(0.7):
            message = {"id": message_id, "role": "tool", "toolCallId": call_id, "content": content}
            self.stored.append(message)
        fields = {"messageId": message_id, "toolCallId": call_id, "content": content}
        return [(event("TOOL_CALL_RESULT", **fields), (serial, content))]

    def late(self):
        """Gives a first or a further result to any call."""
        known = [serial_of(each) for each in calls_in(self.stored)]
        known = [each for each in known if each not in self.replayed]
        return self.result(self.draw.choice(known)) if known and not self.reuses_ids else []

    def replay(self):
        if not self.echoable or self.rewrites_arguments:
            return []
        self.replayed.add(serial := self.draw.choice(self.echoable))
        return self.stream_call(serial)

    def tell(self):
        told = copy.deepcopy(self.stored)
        # An agent may store other arguments than it streamed, such as with defaults filled in.
        if self.rewrites_arguments:
            for call in calls_in(told):
                arguments = json.loads(call["function"]["arguments"]) | {"unit": self.count}
                call["function"]["arguments"] = json.dumps(arguments)
        return [(snapshot(*told), None)]

    def note(self, fact):
        if fact:
            self.latest[fact[0]] = fact[1]


class Line:
    """A transport that plays whatever `events` holds when the run begins."""

    events = ()

    def run(self, request):
        return nullcontext(copy.deepcopy(self.events))

    def __deepcopy__(self, memo):
        return self


def restored(session, warned):
    keys = "thread_id", "messages", "state", "interrupts", "interrupted_run_id"
    saved = json.loads(json.dumps({key: getattr(session, key) for key in keys}))
    return Session(session._transport, **saved, tools=[TOOL], on_warning=warned.append)


def next_run(session, message, answers):
    """Answers the calls with these serials, and makes the next run without starting it."""
    for call in session.pending_tool_calls:
        if serial_of(call) in answers:
            session.answer(call["id"], answers[serial_of(call)])
    if session.interrupts:
        return session.resume({each["id"]: True for each in session.interrupts}, run_id="r")
    return session.send(message, run_id="r")


def owed(session):
    return {serial_of(each): f"baked {serial_of(each)}" for each in session.pending_tool_calls}


def comparable(run):
    return RANDOM_ID.sub("", json.dumps(run.input["messages"], sort_keys=True))


def check_request(run, thread, latest):
    """Each complete call is sent once, with its latest result, unless its turn is continued."""
    messages, sent, waiting = run.input["messages"], {}, {}
    turn = calls_in(last_turn(messages))
    is_answering = any(c["function"]["name"] == "bake" and serial_of(c) in latest for c in turn)
    may_wait = set(map(serial_of, turn)) if is_answering or "resume" in run.input else set()
    for message in [*messages, user("The end.")]:
        if message["role"] == "tool":
            sent[waiting.pop(message["toolCallId"])] = message
            continue
        assert set(waiting.values()) <= may_wait
        waiting = {call["id"]: serial_of(call) for call in message.get("toolCalls", ())}
    serials = [serial_of(call) for call in calls_in(messages)]
    whole = [
        call for call in calls_in(thread) if "agui_codec.cutOff" not in call.get("metadata", ())
    ]
    assert set(serials) >= set(map(serial_of, whole)) - {None}
    assert None not in serials
    assert len(set(serials)) == len(serials)
    assert len({message["id"] for message in messages}) == len(messages)
    for serial in set(serials) & set(latest):
        assert sent[serial]["content"] == latest[serial]
    for serial in set(sent) - set(latest):
        assert sent[serial]["content"] in (NOT_CARRIED_OUT, NOT_REPORTED)


def check_thread(session, agent):
    """No answered call is pending, nor one that awaits approval, and no text is doubled."""
    pending = session.pending_tool_calls
    assert not set(map(serial_of, pending)) & set(agent.latest)
    assert not {each["id"] for each in pending} & {
        each["toolCallId"] for each in session.interrupts
    }
    for message in session.messages:
        if message["id"] in agent.texts:
            assert agent.texts[message["id"]][1].startswith(message["content"])


def check_stop_here(session, agent, message):
    """A save within a run goes on as the session would if the run were stopped."""
    live = copy.deepcopy(session)
    saved, answers = restored(session, []), owed(live)
    check_thread(saved, agent)
    assert owed(saved) == answers
    thread = live.messages
    run = next_run(live, message, answers)
    check_request(run, thread, agent.latest | answers)
    assert comparable(next_run(saved, message, answers)) == comparable(run)


def hold_conversation(seed, wire):
    agent, line, warned = Agent(seed), Line(), []
    live = shadow = Session(line, tools=[TOOL], on_warning=lambda each: warned.append(each))
    for turn in range(6):
        message = user("Go on.", f"user-{turn}") if agent.chance(0.5) or not turn else None
        # The shadow is restored before each run, and then reads the same events.
        shadow, answers = restored(shadow, []), owed(live)
        warned.clear()
        run, twin = next_run(live, message, answers), next_run(shadow, message, answers)
        agent.latest |= answers
        check_request(run, live.messages, agent.latest)
        assert comparable(twin) == comparable(run)
        as_held = live.messages + ([message] if message and not live.interrupts else [])
        assert bool(warned) == (run.input["messages"] != as_held)

        steps = agent.run(run.input)
        line.events = list(decode_events(wire.body([each for each, _ in steps]), wire.content_type))
        for _, (_, fact) in zip(run, steps, strict=True):
            agent.note(fact)
            check_thread(live, agent)
            if turn == seed % 6:
                check_stop_here(live, agent, message and user("Stop.", "stop"))
        twin.wait()


@both_wires
@pytest.mark.parametrize("first", range(0, 300, 100))
def test_rules_hold_for_generated_threads(wire, first):
    for seed in range(first, first + 100):
        try:
            hold_conversation(seed, wire)
        except Exception as error:
            raise AssertionError(f"with the seed {seed}") from error
