"""Differential fuzz targets. The engines agree, and only a `CodecError` is ever raised.

Each takes bytes, of which the first two choose the options and where the input is cut.
"""

import json

from agui_codec import (
    CodecError,
    EventDecoder,
    FrameDecoder,
    SseDecoder,
    check_events,
    decode_events,
    encode_message,
    encode_protobuf,
    encode_sse,
)
from agui_codec._base.payload import parse_value
from agui_codec.codec import general_encode as general
from agui_codec.codec.json_reader import read_json_object
from agui_codec.pipeline.validation import check_for
from agui_codec.pipeline.violation import Violation
from agui_codec.schema.clean import is_clean
from agui_codec.schema.protocol import EVENT
from tests.support import (
    CORPUS,
    CORPUS_EVENTS,
    PROTOBUF,
    SSE,
    collect,
    drain,
    exact_size,
    exactly,
    framed,
    pieces,
    read_json_lines,
    sse,
)
from tests.support.python_engine import python_engine
from tests.support.runs import FAILED, STARTED, chunk, delta, fed, read, start


def _split(data):
    options, size = data[:2].ljust(2, b"\0")
    return options, size or 10**6, data[2:]


def _framers_agree(native, python, data):
    options, size, body = _split(data)
    cap = options or 10**6
    assert exactly(drain(native(cap), pieces(body, size))) == exactly(drain(python(cap), [body]))


def _decoders_agree(wire, body, options, size):
    """And `read_events`, whose decoder checks events too, agrees with a plain `Pipeline`."""

    def outcome(decoder, chunks):
        warnings = []
        built = decoder(wire.content_type, keep_raw=options % 4 != 1, on_warning=warnings.append)
        return *drain(built, chunks), warnings

    expected = events, error, warnings = outcome(python_engine.EventDecoder, [body])
    assert exactly(outcome(EventDecoder, pieces(body, size))) == exactly(expected)
    if options % 4 == 2 and not (error or warnings or "THINKING" in repr(events)):
        opening = [STARTED, start("text", "m")]
        checked = read(wire.body(opening) + body, wire.content_type)
        plain = fed([*opening, *events])
        assert (checked.events, type(checked.error)) == (plain.events, type(plain.error))


def fuzz_sse(data):
    _framers_agree(SseDecoder, python_engine.SseDecoder, data)


def fuzz_frames(data):
    _framers_agree(FrameDecoder, python_engine.FrameDecoder, data)


def fuzz_json(data):
    options, size, body = _split(data)
    _decoders_agree(SSE, b"\n" + body, options, size)


def fuzz_protobuf(data):
    options, size, body = _split(data)
    first, *others = body.split(b"||")
    _decoders_agree(PROTOBUF, framed(*[first] * _repeats(options), *others), options, size)


def _repeats(options):
    """Enough of one event make the native decoder read the next by how they differ."""
    return 16 if options & 4 else 1


def fuzz_reader(data):
    """The native JSON reader against `json`, on payloads that end where their buffers do."""
    options, _, body = _split(data)
    first, *others = body.replace(b"\r", b" ").split(b"\n")
    for last in others[:4] or [first]:
        chunks = [sse(*[first] * _repeats(options)), b"data: " + last]
        native, python = (
            EventDecoder(keep_raw=options & 1),
            python_engine.EventDecoder(keep_raw=options & 1),
        )
        assert exactly(drain(native, chunks)) == exactly(drain(python, chunks))
    if (members := read_json_object(exact_size(body))) is not None:
        assert exactly(members) == exactly(parse_value(body.decode()))


def fuzz_clean(data):
    """What the native check calls clean, the Python stages pass on as it is, and no less."""
    try:
        event = parse_value(data[2:].decode(errors="replace"))
    except ValueError:
        return
    try:
        is_valid = check_for(EVENT)(event) is None
    except Violation:
        is_valid = False
    assert is_clean(event, EVENT) == is_valid or has_many_members(event)
    if "THINKING" not in repr(event):
        ours, theirs = [], []
        sent = [STARTED, start("text", "m"), event]
        native = collect(check_events(sent, on_warning=ours.append))
        python = collect(python_engine.check_events(sent, on_warning=theirs.append))
        assert exactly([*native, ours]) == exactly([*python, theirs])


def has_many_members(event):
    """A patch operation may have any number, and the native check leaves those to the stages."""
    operations = event.get("delta") or event.get("patch")
    return isinstance(operations, list) and any(len(each) > 16 for each in operations)


def _written(encode, event):
    try:
        return encode(event)
    except CodecError as error:
        return exactly(error)


def fuzz_encoders(data):
    try:
        event = parse_value(data[2:].decode(errors="replace"))
    except ValueError:
        return
    for wire, python in ((SSE, general.encode_sse), (PROTOBUF, general.encode_protobuf)):
        frame = _written(encode_sse if wire is SSE else encode_protobuf, event)
        assert frame == _written(python, event)
        if isinstance(frame, bytes):
            (decoded,) = decode_events(frame, wire.content_type)
            assert decoded["type"] == event["type"]


TARGETS = {
    "sse": fuzz_sse,
    "frames": fuzz_frames,
    "json": fuzz_json,
    "reader": fuzz_reader,
    "clean": fuzz_clean,
    "protobuf": fuzz_protobuf,
    "encoders": fuzz_encoders,
}


def seeds(name):
    runs = [[case["event"]] * 2 for case in CORPUS_EVENTS]
    runs.append(
        [*(delta("text", "m", text, timestamp=7) for text in ("a", "é", "\n", "b")), FAILED]
    )
    runs.append([chunk("text", "n", "s", delta=text) for text in "abc"])
    cases = read_json_lines(CORPUS / "sse-cases.jsonl")
    bodies = {
        "sse": [bytes.fromhex("".join(case["chunks"])) for case in cases],
        "frames": [framed(b"oak", b"", b"x" * 300)],
        "json": [sse(*run) for run in runs],
        "protobuf": [b"||".join(map(encode_message, run)) for run in runs],
        "reader": ["\n".join(map(json.dumps, run)).encode() for run in runs],
        "clean": [json.dumps(run[0]).encode() for run in runs],
        "encoders": [json.dumps(run[0]).encode() for run in runs],
    }
    return [head + body for body in bodies[name] for head in (b"\0\0", b"\1\7", b"\6\0", b"\5\0")]
