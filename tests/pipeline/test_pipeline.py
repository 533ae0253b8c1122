import logging
import tracemalloc
from itertools import repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agui_codec import InvalidEventError, Pipeline, ProtocolError, read_events
from tests.support import both_wires, every_plain_recording, measures_memory, portable_events, sse
from tests.support.runs import (
    FAILED,
    FINISHED,
    STARTED,
    check,
    chunk,
    delta,
    end,
    event,
    fed,
    in_run,
    read,
    start,
)

HIGH, LOW = "\ud83c", "\udf32"


@both_wires
@every_plain_recording
def test_recording_passes_untouched(wire, recording):
    events = portable_events(recording)
    assert read(wire.body(events), wire.content_type) == (events, None, [])


def test_middleware_runs_after_compatibility_and_before_enforcement():
    def translate(each):
        if each["type"] == "ACME_SAY":
            assert "rawEvent" not in each
            yield from (chunk("text", "m", delta=word, extra=1) for word in each["words"])
        else:
            yield each

    def shout(each):
        return each | {"delta": each["delta"].upper()} if "delta" in each else [each]

    sent = [STARTED, event("ACME_SAY", words=["a", "b"], rawEvent=None), FINISHED]
    for run, given_as in ((fed, sent), (read, sse(*sent))):
        outcome = run(given_as, middleware=[translate, shout])
        assert [each.get("delta") for each in outcome.inner] == [None, "A", "B", None]
        assert outcome.warned == [("null-field", "/rawEvent")] + [("unknown-field", "/extra")] * 2


@both_wires
def test_middleware_sees_every_delta_and_may_drop_it(wire):
    sent = [STARTED, start("text", "m"), *(delta("text", "m", text) for text in "aaaba"), FAILED]
    middleware = [lambda each: [] if each.get("delta") == "b" else [each]]
    events = read(wire.body(sent), wire.content_type, middleware=middleware).events
    assert events == sent[:5] + sent[6:]


def test_middleware_that_returns_nothing_is_an_error():
    with pytest.raises(TypeError, match=r"\[\] to drop one"):
        Pipeline(middleware=[lambda each: None]).feed(STARTED)


def test_failure_comes_after_earlier_events_and_stays():
    pipeline = Pipeline(middleware=[lambda each: [each, each]])
    delivered = iter(pipeline.feed(STARTED))
    assert next(delivered) == STARTED
    for use in (lambda: next(delivered), lambda: pipeline.feed(FINISHED), pipeline.finish):
        with pytest.raises(ProtocolError, match="active run"):
            use()


def test_invalid_payload_is_raised():
    events, error, _ = read(sse(STARTED, "[DONE]", FINISHED))
    assert (events, type(error)) == ([STARTED], InvalidEventError)


def test_violation_is_raised_without_waiting_for_another_chunk():
    def chunks():
        yield sse(STARTED, chunk("text", "m"), end("text", "m"))
        pytest.fail("read on after the violation")

    assert isinstance(read(chunks()).error, ProtocolError)


def texts(outcome):
    return [each["delta"] for each in outcome.events if "delta" in each]


@pytest.mark.parametrize("kind", ["text", "call", "thought"])
def test_surrogate_pair_cut_between_deltas_is_joined(kind):
    sent = [("a", "x"), ("a", f"y{HIGH}"), ("b", "z"), ("a", ""), ("a", f"{LOW}{HIGH}"), ("a", LOW)]
    deltas = [delta(kind, *each) for each in sent]
    outcome = in_run(start(kind, "a"), start(kind, "b"), *deltas, end(kind, "a"), end(kind, "b"))
    assert (texts(outcome), outcome.warnings) == (["x", "y", "z", "", "🌲", "🌲"], [])


def test_surrogate_pair_cut_between_chunks_is_joined():
    assert texts(in_run(chunk("text", "m", delta=HIGH), chunk("text", delta=LOW))) == ["", "🌲"]


@pytest.mark.parametrize(
    ("sent", "closer", "expected"),
    [
        ([LOW], end("text", "m"), ["\ufffd"]),
        ([HIGH, "x"], end("text", "m"), ["", "\ufffdx"]),
        ([f"x{HIGH}"], end("text", "m"), ["x", "\ufffd"]),
        ([HIGH], FAILED, ["", "\ufffd"]),
    ],
)
def test_half_that_finds_no_partner_is_replaced(sent, closer, expected):
    outcome = check(STARTED, start("text", "m"), *(delta("text", "m", t) for t in sent), closer)
    assert (texts(outcome), outcome.warned) == (expected, [("lone-surrogate", "/delta")])
    assert outcome.events[-1] == closer


def test_half_that_the_stream_ends_on_is_reported():
    outcome = check(STARTED, start("text", "m"), delta("text", "m", f"x{HIGH}"))
    assert (texts(outcome), outcome.warned) == (["x"], [("lone-surrogate", "")])


ids = st.sampled_from("ab")
_deltas = st.builds(
    lambda item_id, changes: delta("text", item_id, timestamp=1) | changes,
    ids,
    st.sampled_from(
        [{}] * 30
        + [{"delta": value} for value in (HIGH, LOW, "\n한", 7, None)]
        + [{"timestamp": value} for value in (2**53, -(2**53), 1.5, "1", None)]
        + [{"subagentRunId": "s"}, {"extra": 1}, {"rawEvent": 1}, {"rawEvent": None}]
    ),
)
_others = st.sampled_from(
    [end("text", "a"), start("text", "a"), chunk("text", "c"), chunk("text", "d", "s"), FAILED]
)


@given(st.lists(st.tuples(_deltas, st.integers(1, 3)) | st.tuples(_others, st.just(1))))
def test_runs_of_like_deltas_are_judged_as_single_ones_are(groups):
    """The native decoder checks only what differs from the delta before; `Pipeline` checks all."""
    events = [each for sent, count in groups for each in [sent] * count]
    primers = [delta("text", "a", timestamp=1)] * 20
    outcome = in_run(start("text", "a"), start("text", "b"), *primers, *events)
    assert outcome.events[:1] == [STARTED]


@both_wires
@pytest.mark.parametrize(
    "last",
    [[end("text", "m"), delta("text", "m", timestamp=1)], [delta("text", "m", tag="s")]],
)
def test_error_after_a_long_run_of_deltas_has_the_right_index(wire, last):
    sent = [STARTED, start("text", "m"), *[delta("text", "m", timestamp=1)] * 50, *last]
    assert read(wire.body(sent), wire.content_type).error.index == len(sent) - 1


@pytest.mark.parametrize(
    "change", [{"timestamp": 2**53}, {"timestamp": 1.5}, {"timestamp": "1"}, {"delta": 7}]
)
def test_bad_value_in_a_run_of_deltas_is_caught(change):
    good = delta("text", "m", timestamp=1)
    assert check(STARTED, start("text", "m"), *[good] * 30, good | change).error.index == 32


def peak_memory(chunks, content_type):
    tracemalloc.start()
    try:
        for _ in read_events(chunks, content_type, on_warning=bool):
            pass
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@both_wires
@pytest.mark.parametrize("many_runs", [False, True])
@measures_memory
def test_memory_stays_flat(wire, many_runs):
    def chunks(count):
        if many_runs:
            for index in range(count):
                yield wire.body([STARTED, chunk("text", f"m{index}", delta="x"), FINISHED])
        else:
            yield wire.body([STARTED, start("text", "m")])
            yield from repeat(wire.body([delta("text", "m")] * 5), count)
            yield wire.encode(FAILED)

    limit = peak_memory(chunks(500), wire.content_type) + 40_000
    # The interpreter's own tables grow now and then. A leak would show every time.
    assert any(peak_memory(chunks(2500), wire.content_type) < limit for _ in range(3))


def test_default_warnings_are_logged_and_bounded(caplog):
    with caplog.at_level(logging.WARNING, "agui_codec"):
        assert list(read_events(sse(*[event("HOLOGRAM")] * 99, FAILED))) == [FAILED]
    assert len(caplog.messages) == 21
    assert "event 0 (HOLOGRAM)" in caplog.messages[0]
