"""Repeats a small job, and fails a different one of its allocations each time.

`main` prints how many of those runs raised `MemoryError`. It fails if a run ended in any other way
than that or the job's usual result. It needs a process of its own, since the faults that it looks
for are crashes: `python -m tests.support.failing_allocations JOB WIRE`.
"""

import _testcapi
import gc
import logging
import re
import sys

from agui_codec import ENGINE, Encoder, EventReader, Relay, decode_events, read_events
from agui_codec.client import Conversation, Session
from tests.support import PROTOBUF, SSE, pieces
from tests.support.runs import FINISHED, STARTED, chunk, delta, end, event, snapshot, start, user

# These come from `threading`, from `struct`, and from the interpreter for an uncompiled function.
OTHER_WORDS_FOR_IT = re.compile("can't allocate|is not a float|^<function .* returned NULL")
# A job that loses or keeps a reference to what it was given changes this object's count.
WITNESS = "".join(["wit", "ness"])
STATE = {"rows": [{"a": 2**40, "b": 0.5}, {"a": -1, "b": 'é\n"'}], "many": [WITNESS] * 20}
RUN = [
    STARTED,
    snapshot(user("Hello")),
    start("text", "m", role="assistant"),
    delta("text", "m", "Hi 🥐", timestamp=1_700_000_000_000),
    delta("text", "m", " there", timestamp=1_700_000_000_001),
    end("text", "m"),
    chunk("call", "c", toolCallName="bake", delta='{"kg":'),
    chunk("call", "c", delta="25}"),
    event("TOOL_CALL_RESULT", messageId="r", toolCallId="c", content="done"),
    event("STATE_SNAPSHOT", snapshot=STATE),
    event("STATE_DELTA", delta=[{"op": "copy", "from": "/rows/0", "path": "/rows/-"}]),
    FINISHED,
]


def unchanged(sent):
    return sent


def reading(wire, chunks):
    return list(read_events(chunks, wire.content_type))


def pushing(wire, chunks):
    reader, events = EventReader(wire.content_type, types={"TOOL_CALL_ARGS"}), []
    for each in chunks:
        reader.push(each)
        events += reader
    return [*events, *reader.finish()]


def relayed(relay, chunks):
    sent = [*map(relay.feed, chunks), relay.finish()]
    if relay.error is not None:
        raise relay.error
    return b"".join(sent)


def copying(wire, chunks):
    relay = Relay(wire.content_type, types={"TOOL_CALL_RESULT"}, middleware=[unchanged])
    return relayed(relay, chunks)


def converting(wire, chunks):
    other = PROTOBUF if wire is SSE else SSE
    return relayed(Relay(wire.content_type, to=other.content_type), chunks)


class BodyTransport:
    def __init__(self, wire, chunks):
        self._wire, self._chunks = wire, chunks

    def run(self, run_input):
        return self

    def __enter__(self):
        return decode_events(self._chunks, self._wire.content_type)

    def __exit__(self, *error):
        pass


def running_a_session(wire, chunks):
    session = Session(BodyTransport(wire, chunks), "t")
    with session.send(user("Hello")) as run:
        events = list(run)
    if run.error is not None:
        raise run.error
    return events, session.messages, session.state, run.status


def folding(wire, chunks):
    conversation = Conversation()
    conversation.apply(event("STATE_SNAPSHOT", snapshot=STATE))
    return conversation.state


def encoding(wire, chunks):
    encoder = Encoder(wire.content_type)
    return [encoder.encode(each) for each in RUN]


JOBS = {
    job.__name__: job
    for job in (reading, pushing, copying, converting, running_a_session, folding, encoding)
}


def outcome_of(job, wire, chunks, failing):
    """Returns the job's result or error, and whether it got as far as the failing allocation."""
    # A full collection empties the free lists, from which objects come without an allocation.
    gc.collect()
    # Pairs are put back. CPython itself crashes if `dict.items()` cannot get one for its iterator.
    pairs = [(number, number) for number in range(500)]
    del pairs
    _testcapi.set_nomemory(failing, failing + 1)
    try:
        outcome = job(wire, chunks)
    except Exception as error:
        _testcapi.remove_mem_hooks()
        return error, True
    try:
        for _ in range(failing + 1):
            object()
    except MemoryError:
        return outcome, False
    finally:
        _testcapi.remove_mem_hooks()
    return outcome, True


def is_out_of_memory(outcome):
    """CPython has a few other ways to report it, which Python code cannot avoid."""
    if not isinstance(outcome, Exception):
        return False
    return isinstance(outcome, MemoryError) or bool(OTHER_WORDS_FOR_IT.search(str(outcome)))


def main(name, wire_name):
    logging.disable()  # A relay logs the error that it keeps.
    job, wire = JOBS[name], {each.name: each for each in (SSE, PROTOBUF)}[wire_name]
    chunks = pieces(wire.body(RUN), 150)
    expected, references = job(wire, chunks), sys.getrefcount(WITNESS)
    gc.freeze()
    failing, failures, was_reached, wrong = 0, 0, True, []
    while was_reached:
        outcome, was_reached = outcome_of(job, wire, chunks, failing)
        if is_out_of_memory(outcome):
            failures += 1
        elif outcome != expected:
            wrong.append(f"allocation {failing}: {outcome!r}")
        failing += 1
    del outcome
    gc.collect()
    assert not wrong, "\n".join(wrong)
    # Python code cannot miscount, though the interpreter may leak an object when it fails.
    assert ENGINE != "native" or sys.getrefcount(WITNESS) == references
    assert job(wire, chunks) == expected
    print(failures)


if __name__ == "__main__":
    main(*sys.argv[1:])
