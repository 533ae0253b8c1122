import pytest

from agui_codec import ProtocolError
from agui_codec.client import Conversation
from tests.interop.mutations import mutated_streams
from tests.interop.node import ask_node
from tests.support import PLAIN_RECORDINGS, both_wires, portable_events, sse
from tests.support.runs import FINISHED, STARTED, chunk, read


@pytest.fixture(scope="module")
def trials():
    streams = mutated_streams(3000)
    return list(zip(streams, ask_node("client.js", streams), strict=True))


def test_verdicts_and_events_agree(trials):
    rejected = 0
    for stream, theirs in trials:
        events, error, _ = read(sse(*stream))
        # A documented difference: the reference takes a truncated stream for a completed one.
        assert isinstance(error, ProtocolError) == bool(theirs["error"]), (stream, error)
        if theirs["error"]:
            rejected += 1
        else:
            assert events == theirs["events"], stream
    assert len(trials) / 5 < rejected < len(trials) * 4 / 5


def folded(events):
    conversation = Conversation(on_warning=bool)
    for event in events:
        conversation.apply(event)
    return conversation.messages, conversation.state


def reopens_a_call(events):
    started = [event["toolCallId"] for event in events if event["type"] == "TOOL_CALL_START"]
    return len(started) != len(set(started))


def is_repaired(events):
    """The reference folds into any message with an id, and loses a result that a snapshot lacks."""
    warnings = []
    conversation = Conversation(on_warning=warnings.append)
    for event in events:
        conversation.apply(event)
    return any(each.kind in ("reused-id", "missing-result") for each in warnings)


def test_messages_and_state_agree(trials):
    # A documented difference: the reference discards the arguments of a call that is reopened.
    accepted = [theirs for _, theirs in trials if not theirs["error"]]
    comparable = [theirs for theirs in accepted if not reopens_a_call(theirs["events"])]
    repaired = [theirs for theirs in comparable if is_repaired(theirs["events"])]
    assert len(repaired) < len(comparable) / 20
    comparable = [theirs for theirs in comparable if theirs not in repaired]
    assert len(comparable) > len(trials) / 5
    for theirs in comparable:
        assert folded(theirs["events"]) == (theirs["messages"], theirs["state"]), theirs["events"]


@both_wires
def test_http_agent_against_our_server(server, wire):
    runs = [portable_events(recording) for recording in PLAIN_RECORDINGS]
    urls = [server.agent(lambda _, run=run: run) for run in runs]
    answers = ask_node("http_agent.js", [{"url": url, "accept": wire.content_type} for url in urls])
    for events, theirs in zip(runs, answers, strict=True):
        assert (theirs["contentType"], theirs["events"]) == (wire.content_type, events)
        assert (theirs["messages"], theirs["state"]) == folded(events)


def test_reference_loses_the_arguments_of_interleaved_chunks():
    """This is why `check` warns of them."""
    pieces = [("c", "[1"), ("d", "{}"), ("c", ",2]")]
    chunks = [chunk("call", name, toolCallName="bake", delta=piece) for name, piece in pieces]
    (theirs,) = ask_node("client.js", [[STARTED, *chunks, FINISHED]])
    both = theirs["messages"], folded(theirs["events"])[0]
    assert [each[0]["toolCalls"][0]["function"]["arguments"] for each in both] == [",2]", "[1,2]"]
