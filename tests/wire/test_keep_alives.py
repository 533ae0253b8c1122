"""Everything that reads a stream passes over the keep-alives of both wires."""

from io import BytesIO

import pytest

from agui_codec import decode_events, decode_message, read_saved_run
from tests.support import PROTOBUF, both_wires, chunkings, framed, run_cli
from tests.support.protobuf_bytes import field
from tests.support.runs import FINISHED, STARTED, delta, end, read, start

RUN = [STARTED, start("text", "m"), *[delta("text", "m")] * 3, end("text", "m"), FINISHED]


def with_keep_alives(wire, events):
    return wire.keep_alive.join([b"", *map(wire.encode, events), b""])


@both_wires
def test_there_is_no_event_and_no_warning(wire):
    body = with_keep_alives(wire, RUN)
    for chunks in chunkings(body):
        assert list(decode_events(chunks, wire.content_type, on_warning=pytest.fail)) == RUN
    outcome = read(body, wire.content_type)
    assert (outcome.events, outcome.warnings, outcome.error) == (RUN, [], None)
    assert list(read_saved_run(BytesIO(body), on_warning=pytest.fail)) == RUN


@both_wires
def test_the_index_in_an_error_does_not_count_them(wire):
    body = with_keep_alives(wire, [*RUN[:4], delta("text", "other")])
    assert str(read(body, wire.content_type).error).startswith("event 4 ")


def test_the_command_line_passes_over_them():
    body = with_keep_alives(PROTOBUF, RUN)
    for command in ("decode", "check"):
        plain, padded = (run_cli(command, "-", stdin=each) for each in (PROTOBUF.body(RUN), body))
        assert (padded.returncode, padded.stdout, padded.stderr) == (0, plain.stdout, plain.stderr)


def test_only_an_empty_field_1007_is_one():
    assert framed(field(1007)) == PROTOBUF.keep_alive
    assert decode_message(field(1007), on_warning=pytest.fail) is None
    for message in (field(1006), field(1007, field(1, b"x"))):
        warnings = []
        assert decode_message(message, on_warning=warnings.append) is None
        assert [each.kind for each in warnings] == ["unknown-event"]
