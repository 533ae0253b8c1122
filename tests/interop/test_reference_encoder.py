from itertools import product

from agui_codec import encode_message, negotiate
from tests.interop.node import ask_node
from tests.support import CLEAN_RECORDINGS, CORPUS_EVENTS, portable_events


def check_both_directions(events, expected):
    ours = [encode_message(event).hex() for event in events]
    questions = [{"event": event, "ours": data} for event, data in zip(events, ours, strict=True)]
    answers = ask_node("proto.js", questions)
    assert [answer["written"] for answer in answers] == ours
    assert [answer["read"] for answer in answers] == expected


def test_corpus():
    events = [case["event"] for case in CORPUS_EVENTS]
    check_both_directions(events, [case.get("decoded", case["event"]) for case in CORPUS_EVENTS])


def test_recordings():
    events = [event for recording in CLEAN_RECORDINGS for event in portable_events(recording)]
    check_both_directions(events, events)


def test_negotiation():
    types = ["*/*", "application/*", "Application/VND.ag-ui.event+proto", "text/event-stream"]
    parameters = ["", ";q=0", "; q=0.1", ";q=high", ";v=2", ";v=*", ";q=1;v=2"]
    ranges = [media_type + parameter for media_type, parameter in product(types, parameters)]
    pairs = [(a, b) for a, b in product(ranges, ranges) if a.split(";")[0] != b.split(";")[0]]
    headers = ["", *ranges, *map(", ".join, pairs)]
    theirs = ask_node("negotiate.js", headers)
    assert dict(zip(headers, theirs, strict=True)) == {each: negotiate(each) for each in headers}
