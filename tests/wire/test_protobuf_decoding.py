import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agui_codec import (
    DecodeError,
    EventDecoder,
    TruncatedRunError,
    decode_events,
    decode_message,
    encode_message,
)
from tests.support import (
    CORPUS_EVENTS,
    PROTOBUF,
    SSE,
    drain,
    exactly,
    framed,
    needs_both_engines,
    nested_lists,
    strategies,
)
from tests.support.protobuf_bytes import arm, base, entry, field, message
from tests.support.python_engine import python_engine

STEP = {"type": "STEP_STARTED", "stepName": "mix"}
STEP_BYTES = encode_message(STEP)
NEWER_EVENT = field(99, field(1, "x"))


def decode(*messages, decoder=EventDecoder, **options):
    warnings = []
    built = decoder(PROTOBUF.content_type, on_warning=warnings.append, **options)
    return *drain(built, [framed(*messages)]), warnings


def snapshot_of(*value):
    return decode_message(message("STATE_SNAPSHOT", field(2, *value)))["snapshot"]


def only_message(*fields):
    return message("MESSAGES_SNAPSHOT", field(2, field(1, "m"), *fields))


@pytest.mark.parametrize(
    "unknown",
    [field(9, 1), field(9, "x"), field(9, 1.5), b"\x4d1234", b"\x4b\x08\x01\x4c", field(2**28, 1)],
)
def test_unknown_fields_are_skipped_silently(unknown):
    variants = [
        message("STEP_STARTED", field(2, "mix"), unknown),
        message("STEP_STARTED", unknown, field(2, "mix")),
        arm("STEP_STARTED", base("STEP_STARTED", unknown), field(2, "mix")),
        STEP_BYTES + NEWER_EVENT,
    ]
    assert decode(*variants) == ([STEP] * 4, None, [])


def test_unknown_arm_drops_its_frame_with_a_warning():
    events, error, (warning,) = decode(STEP_BYTES, NEWER_EVENT, STEP_BYTES)
    assert (events, error) == ([STEP, STEP], None)
    assert (warning.kind, warning.path) == ("unknown-event", "")
    assert f"byte {4 + len(STEP_BYTES)}" in warning.message
    assert "field 99" in warning.message


def test_warnings_are_logged_by_default_and_bounded(caplog):
    with caplog.at_level(logging.WARNING, "agui_codec"):
        assert list(decode_events(framed(NEWER_EVENT) * 100, PROTOBUF.content_type)) == []
        assert decode_message(NEWER_EVENT) is None
    assert len(caplog.messages) == 22
    assert "further warnings" in caplog.messages[20]


@pytest.mark.parametrize("part", [field(9, ""), b"", field(2, field(1, field(9, "")))])
def test_unknown_part_or_source_drops_the_part(part):
    text = field(8, field(1, field(1, "kept")))
    (event,), _, (warning,) = decode(only_message(field(2, "user"), field(8, part), text))
    assert event["messages"][0]["content"] == [{"type": "text", "text": "kept"}]
    assert (warning.kind, warning.path) == ("unknown-member", "/messages/0/content/0")


@pytest.mark.parametrize(
    ("data", "members"),
    [
        (message("STEP_STARTED"), {"stepName": ""}),
        (message("STEP_STARTED", field(2, "a"), field(2, "b")), {"stepName": "b"}),
        (message("STEP_STARTED", field(2, 7)), {"stepName": ""}),
        (arm("STEP_STARTED", field(2, "a"), base("STEP_STARTED")), {"stepName": "a"}),
        (
            STEP_BYTES + arm("STEP_STARTED", field(1, field(2, 5))),
            {"timestamp": 5, "stepName": "mix"},
        ),
        (message("STATE_SNAPSHOT", field(2)), {}),
        (message("STATE_DELTA"), {"delta": []}),
        (message("STATE_DELTA", field(2, field(1, 9))), {"delta": [{"op": "9", "path": ""}]}),
        (
            only_message(field(2, "user")),
            {"messages": [{"id": "m", "role": "user", "content": []}]},
        ),
        (
            only_message(field(2, "oracle"), field(13)),
            {"messages": [{"id": "m", "role": "oracle", "content": {}}]},
        ),
        (
            message("RUN_FINISHED", field(5, "paused"), field(8, "c")),
            {
                "threadId": "",
                "runId": "",
                "outcome": {"type": "paused", "pendingToolCallIds": ["c"]},
            },
        ),
        (
            message("RUN_FINISHED", field(5, "interrupt")),
            {"threadId": "", "runId": "", "outcome": {"type": "interrupt", "interrupts": []}},
        ),
    ],
)
def test_irregular_but_legal_messages(data, members):
    event = decode_message(data)
    del event["type"]
    assert event == members


def test_repeats_of_a_struct_merge_and_the_last_kind_wins():
    first, second = field(5, entry("z", field(4, 1))), field(5, entry("a"), entry("", field(3, "")))
    data = message("STATE_SNAPSHOT", field(2, first), field(2, second))
    assert exactly(decode_message(data)["snapshot"]) == exactly({"z": True, "a": None, "": ""})
    assert snapshot_of(first, field(3, "text")) == "text"


@pytest.mark.parametrize(
    ("double", "value"),
    [
        *((3.0, 3), (-0.0, 0), (2.0**53, 2**53), (-(2.0**53), -(2**53)), (0.5, 0.5)),
        *((2.0**53 + 2, 2.0**53 + 2), (1e300, 1e300), (float("nan"), None), (float("-inf"), None)),
    ],
)
def test_numbers(double, value):
    assert exactly(snapshot_of(field(2, double))) == exactly(value)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "holds no event"),
        (field(99, 1), "holds no event"),
        (b"\xff\xff", "not a protobuf message"),
        (STEP_BYTES[:-1], "not a protobuf message"),
        (field(99, b"\xff"), "not a protobuf message"),
        (message("STEP_STARTED", b"\x00\x00"), "not a protobuf message"),
        (message("STEP_STARTED", b"\x17"), "not a protobuf message"),
        (STEP_BYTES + message("STEP_FINISHED"), "both step_started and step_finished"),
        (arm("STEP_STARTED", field(2, "mix")), "no base_event"),
        (arm("STEP_STARTED", base("RAW")), "says STEP_STARTED, but its type is RAW"),
        (message("STEP_STARTED", field(2, b"\xed\xa0\xbd")), "not valid UTF-8"),
        (message("RAW", field(2, field(5, entry(b"\xff", field(4, 1))))), "not valid UTF-8"),
        (arm("RAW", base("RAW", field(2, 2**53))), "beyond"),
        (arm("RAW", base("RAW", field(2, -(2**53)))), "beyond"),
        (
            only_message(field(2, "user"), field(3, ""), field(8, field(1))),
            "content is given twice",
        ),
        (only_message(field(2, "activity"), field(3, "")), "cannot have content"),
        (only_message(field(2, "user"), field(8, field(1), field(2))), "both text and image"),
        (message("RUN_ERROR", field(4) * 1_000_001), "more than 1000000"),
        (message("MESSAGES_SNAPSHOT", field(2) * 333_334), "more than 1000000 keys and elements"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bytes_that_are_no_event_are_fatal(data, cause):
    events, error, _ = decode(STEP_BYTES, data, STEP_BYTES)
    assert events == [STEP]
    assert (type(error), error.offset) == (DecodeError, 4 + len(STEP_BYTES))
    assert cause in str(error)


def test_body_cut_inside_a_frame_is_truncated():
    events, error = drain(
        EventDecoder(PROTOBUF.content_type), [framed(STEP_BYTES, STEP_BYTES)[:-1]]
    )
    assert (events, type(error)) == ([STEP], TruncatedRunError)


def nested_value(levels):
    value = field(2, 1.0)
    for _ in range(levels):
        value = field(6, field(1, value))
    return value


@pytest.mark.parametrize(
    ("wrap", "levels_above"),
    [
        (lambda value: message("STATE_SNAPSHOT", field(2, value)), 1),
        (lambda value: message("STATE_DELTA", field(2, field(4, value))), 3),
        (lambda value: only_message(field(9, entry("k", value))), 4),
        (
            lambda value: message(
                "RUN_FINISHED", field(5, "x"), field(6, field(5, field(5, entry("k", value))))
            ),
            5,
        ),
    ],
)
def test_nesting_limit_is_128_json_levels(wrap, levels_above):
    allowed = decode_message(wrap(nested_value(128 - levels_above)))
    assert repr(nested_lists(128 - levels_above)) in repr(allowed)
    assert list(decode_events(SSE.encode(allowed))) == [allowed]
    assert decode_message(encode_message(allowed)) == allowed
    for levels in (129 - levels_above, 3000):
        with pytest.raises(DecodeError, match="deeper than 128 levels"):
            decode_message(wrap(nested_value(levels)))


def test_deltas_that_differ_in_one_respect():
    delta = {"type": "REASONING_MESSAGE_CONTENT", "messageId": "m", "delta": "a"}
    changes = [
        *({"timestamp": 1}, {"timestamp": -1}, {"messageId": "n"}, {"messageId": "m" * 300}),
        *({"delta": ""}, {"delta": "한" * 99}, {"subagentRunId": "s"}, {"metadata": {}}),
        *({"type": "TEXT_MESSAGE_CHUNK", "name": "a"}, {"type": "TEXT_MESSAGE_CHUNK", "name": "b"}),
    ]
    events = [each for change in changes for each in (delta, delta | change, delta | change)]
    assert decode(*map(encode_message, events)) == (events, None, [])


@needs_both_engines
@given(st.sampled_from(CORPUS_EVENTS), st.booleans(), st.data())
def test_engines_agree_on_damaged_messages(case, keep_raw, data):
    intact = bytes.fromhex(case["protobuf"])
    changed = bytearray(intact)
    changed[data.draw(st.integers(0, len(intact) - 1))] = data.draw(st.integers(0, 255))
    for damaged in (bytes(changed), data.draw(strategies.damaged(intact, st.binary(max_size=2)))):
        python = decode(intact, damaged, decoder=python_engine.EventDecoder, keep_raw=keep_raw)
        assert exactly(decode(intact, damaged, keep_raw=keep_raw)) == exactly(python)
