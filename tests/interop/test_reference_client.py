import pytest

from agui_codec import ProtocolError
from tests.interop.mutations import mutated_streams
from tests.interop.node import ask_node
from tests.runs import read
from tests.support import sse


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
