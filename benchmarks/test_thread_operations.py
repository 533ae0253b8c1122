"""Each public operation on a thread, on a small and a large input, beside a hand-written way.

A case takes a size, and returns our way and the hand-written one. Both give the same result, but
the hand-written one checks nothing and handles only this input. Making the input is not timed.
"""

import gc
import json
import pickle
from contextlib import nullcontext
from copy import deepcopy
from functools import cache
from statistics import median
from time import process_time

import jsonpatch
import pytest

from agui_codec import compact_events
from agui_codec.client import Conversation, ReplayTransport, Rewriter, Session
from agui_codec.server import repair_messages, state_patch
from tests.support.runs import FINISHED, STARTED, delta, end, event, run_input, start

SMALL, LARGE = 300, 3000
TOOLS = [{"name": "bake", "description": "Bakes."}]
CASES = {}


def case(work):
    return lambda function: CASES.setdefault(work, function)


class Canned:
    def __init__(self, events=(STARTED, FINISHED)):
        self.events = events

    def run(self, input):
        return nullcontext(self.events)


def spoken(count, message_id="m"):
    deltas = [delta("text", message_id, "word ") for _ in range(count)]
    return [start("text", message_id), *deltas, end("text", message_id)]


def rows(count):
    return [{"id": n, "name": f"row {n}", "tags": ["a"]} for n in range(count)]


def asking(*call_ids):
    function = {"name": "bake", "arguments": '{"loaves":2}'}
    calls = [{"id": each, "type": "function", "function": function} for each in call_ids]
    return {"id": f"a{call_ids[0]}", "role": "assistant", "toolCalls": calls}


def answered(call_id):
    return {"id": f"r{call_id}", "role": "tool", "toolCallId": call_id, "content": "ok"}


@cache
def turns(count):
    questions = [{"id": f"u{n}", "role": "user", "content": "Bake."} for n in range(count)]
    return [m for n, u in enumerate(questions) for m in (u, asking(f"c{n}"), answered(f"c{n}"))]


def replacing(count):
    return [[{"op": "replace", "path": f"/{n}/name", "value": "new"}] for n in range(count)]


def texts_by_hand(events):
    texts = {}
    for each in events:
        if each["type"] == "TEXT_MESSAGE_CONTENT":
            texts.setdefault(each["messageId"], []).append(each["delta"])
    return ["".join(pieces) for pieces in texts.values()]


def patched_by_hand(state, patches):
    state = deepcopy(state)
    for patch in patches:
        jsonpatch.apply_patch(state, patch, in_place=True)
    return state


def folded(events, **start_with):
    conversation = Conversation(**start_with)
    for each in events:
        conversation.apply(each)
    return conversation


@case("`compact_events`, deltas")
def compacting_deltas(size):
    events = [each for n in range(size // 10) for each in spoken(50, str(n))]

    def by_hand():
        output = []
        for each in events:
            if "delta" in each and "delta" in output[-1]:
                output[-1] = output[-1] | {"delta": output[-1]["delta"] + each["delta"]}
            else:
                output.append(each)
        return output

    return lambda: compact_events(events), by_hand


@case("`compact_events`, state")
def compacting_state(size):
    state, patches = rows(size), replacing(size)
    events = [event("STATE_SNAPSHOT", snapshot=state)]
    events += [event("STATE_DELTA", delta=patch) for patch in patches]
    return lambda: compact_events(events)[0]["snapshot"], lambda: patched_by_hand(state, patches)


@case("`state_patch`, a tenth of the rows changed")
def diffing(size):
    old = rows(size)
    new = [was if was["id"] % 10 else was | {"name": "new"} for was in deepcopy(old)]
    return lambda: state_patch(old, new), lambda: jsonpatch.make_patch(old, new).patch


@case("`state_patch`, a row appended")
def diffing_an_append(size):
    old, new = rows(size), rows(size + 1)
    return lambda: state_patch(old, new), lambda: jsonpatch.make_patch(old, new).patch


@case("`repair_messages`")
def repairing(size):
    given = run_input(messages=turns(size))

    def by_hand():
        results = {each["toolCallId"]: each for each in given["messages"] if each["role"] == "tool"}
        ordered = []
        for each in given["messages"]:
            if each["role"] != "tool":
                ordered += [each, *[results[call["id"]] for call in each.get("toolCalls", ())]]
        return deepcopy(ordered)

    return lambda: repair_messages(given), by_hand


@case("`Conversation.apply`, text")
def folding_text(size):
    events = [each for n in range(size // 10) for each in spoken(50, str(n))]
    return lambda: [m["content"] for m in folded(events).messages], lambda: texts_by_hand(events)


@case("`Conversation.apply`, patches")
def folding_patches(size):
    state, patches = rows(size), replacing(size)
    events = [event("STATE_DELTA", delta=patch) for patch in patches]
    return lambda: folded(events, state=state).state, lambda: patched_by_hand(state, patches)


@case("`Conversation.add`")
def adding(size):
    def ours():
        conversation = Conversation()
        for message in turns(size):
            conversation.add(message)
        return conversation.messages

    return ours, lambda: [*map(deepcopy, turns(size))]


@case("`Conversation.text_of` and `unanswered_call`")
def looking_up(size):
    conversation, messages = Conversation(turns(size)), turns(size)
    ids = [(f"u{n}", f"c{n}") for n in range(size)]

    def by_hand():
        texts = {each["id"]: each.get("content") for each in messages}
        results = {each.get("toolCallId") for each in messages}
        return [(texts[u], None if c in results else c) for u, c in ids]

    return lambda: [
        (conversation.text_of(u), conversation.unanswered_call(c)) for u, c in ids
    ], by_hand


@case("Restoring a `Session`")
def restoring(size):
    saved = json.dumps(turns(size))
    return lambda: Session(Canned(), messages=json.loads(saved)).messages, lambda: json.loads(saved)


@case("Pickling a `Session` and back")
def pickling(size):
    session, messages = Session(Canned(), messages=turns(size)), deepcopy(turns(size))
    return (
        lambda: pickle.loads(pickle.dumps(session)).messages,
        lambda: pickle.loads(pickle.dumps(messages)),
    )


@case("`send` on a long thread, with `new_messages`")
def sending(size):
    session = Session(Canned(), messages=turns(size), tools=TOOLS)

    def ours():
        run = session.send().wait()
        return run.input["messages"], run.new_messages

    return ours, lambda: (deepcopy(turns(size)), [])


@case("`pending_tool_calls`, `answer` and `send`")
def answering(size):
    messages = [asking(*map(str, range(size)))]

    def ours():
        session = Session(Canned(), messages=messages, tools=TOOLS)
        for call in session.pending_tool_calls:
            session.answer(call["id"], {"ok": True})
        return [json.loads(each["content"]) for each in session.send().input["messages"][1:]]

    def by_hand():
        calls = messages[0]["toolCalls"]
        results = [answered(each["id"]) | {"content": json.dumps({"ok": True})} for each in calls]
        return [json.loads(each["content"]) for each in deepcopy(messages + results)[1:]]

    return ours, by_hand


@case("`resume`, cancelling every interrupt")
def resuming(size):
    ids = [f"interrupt-{n}" for n in range(size)]
    interrupts = [{"id": each, "reason": "approval"} for each in ids]
    return (
        lambda: Session(Canned(), interrupts=interrupts).resume(cancel=ids).input["resume"],
        lambda: [{"interruptId": e["id"], "status": "cancelled"} for e in deepcopy(interrupts)],
    )


@case("`rewind` to the middle")
def rewinding(size):
    middle = f"u{size // 2}"

    def ours():
        session = Session(Canned(), messages=turns(size))
        session.rewind(middle)
        return session.messages

    def by_hand():
        messages = deepcopy(turns(size))
        return messages[: [each["id"] for each in messages].index(middle)]

    return ours, by_hand


@case("`connect` to a replay of many runs")
def connecting(size):
    events = []
    for n in range(size):
        asked = run_input(messages=[{"id": f"u{n}", "role": "user", "content": "Bake."}])
        call = [start("call", f"c{n}"), delta("call", f"c{n}", "{}"), end("call", f"c{n}")]
        events += [STARTED | {"input": asked}, *spoken(5, f"m{n}"), *call, FINISHED]

    def ours():
        messages = Session(Canned(), tools=TOOLS).connect(Canned(events)).wait().new_messages
        return [each["content"] for each in messages if each["id"].startswith("m")]

    return ours, lambda: texts_by_hand(events)


@case("`run.text` at every event")
def reading_the_text(size):
    events = [STARTED, *spoken(size * 3), FINISHED]

    def ours():
        run = Session(Canned(events)).send()
        for _ in run:
            text = run.text
        return text

    def by_hand():
        text = ""
        for each in events:
            text += each.get("delta", "")
        return text

    return ours, by_hand


def given_by(transport):
    with transport.run(run_input()) as events:
        return list(events)


@case("`ReplayTransport`")
def replaying(size):
    events = spoken(size * 3)
    return lambda: given_by(ReplayTransport(events)), lambda: given_by(Canned(deepcopy(events)))


@case("`Rewriter`")
def rewriting(size):
    inner, rewrite = Canned(spoken(size * 10)), Rewriter(run_input()).rewrite
    return (
        lambda: given_by(Rewriter.wrap(inner)),
        lambda: [new for each in given_by(inner) for new in rewrite(each)],
    )


def seconds(work):
    # The smaller size never meets a full collection, which would be all that was measured.
    gc.disable()
    began = process_time()
    work()
    elapsed = process_time() - began
    gc.enable()
    return elapsed


@pytest.mark.parametrize("work", CASES)
def test_operation(report, work):
    contenders = [*CASES[work](SMALL), *CASES[work](LARGE)]
    assert contenders[0]() == contenders[1]()
    rounds = [[seconds(each) for each in contenders] for _ in range(5)]
    report(f"{work}, small", "by hand", median(each[1] / each[0] for each in rounds))
    report(f"{work}, large", "by hand", median(each[3] / each[2] for each in rounds))
    growth = median(each[2] / each[0] for each in rounds)
    report(f"{work}, time for ten times the input", "", growth)
