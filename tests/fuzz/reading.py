"""Targets that read a body. Its first two bytes choose the options, and where it is cut."""

from importlib import import_module

from agui_codec import EventDecoder, FrameDecoder, SseDecoder, read_events
from agui_codec.server.counting import has_more_values
from agui_codec.wire.decoders import read_json_object
from agui_codec.wire.json_payload import parse_value
from tests.support import PROTOBUF, SSE, collect, drain, exact_size, exactly, framed, pieces, sse
from tests.support.python_engine import python_engine
from tests.support.runs import STARTED, fed, read, start

python_counting = import_module(f"{python_engine.__name__}.server.counting")
OPENING = [STARTED, start("text", "m")]
OPENING_BODIES = {wire: wire.body(OPENING) for wire in (SSE, PROTOBUF)}


def split(data):
    options, size = data[:2].ljust(2, b"\0")
    return options, size or 10**6, data[2:]


def cut(body, size):
    """Only the start is cut small, since each piece costs as much as hundreds of bytes."""
    return [*pieces(body[: 12 * size], size), body[12 * size :]]


def _repeats(options):
    """Enough of one event give its keys templates, and its stream a cache of values."""
    return 16 if options & 4 else 1


def _rounds(options):
    """Many kinds of event in turn make the decoder guess wrongly which layout is next."""
    return 4 if options & 24 == 24 else 1


def _framers_agree(native, python, data, compares):
    options, size, body = split(data)
    cap = options or 10**6
    outcome = drain(native(cap), cut(body, size))
    if compares:
        assert exactly(outcome) == exactly(drain(python(cap), [body]))


def _decoded(decoder, wire, options, chunks):
    warnings = []
    built = decoder(wire.content_type, keep_raw=options % 4 != 1, on_warning=warnings.append)
    *early, last = chunks
    # Chunks that are pushed before any is read wait in a backlog.
    for chunk in early if options & 32 else ():
        built.push(exact_size(chunk))
    return *drain(built, [last] if options & 32 else chunks), warnings


def _decoders_agree(wire, body, options, size, compares):
    """And `read_events`, whose decoder checks events too, agrees with a plain `Pipeline`."""
    is_checked = options % 4 == 2
    opened = OPENING_BODIES[wire] + body
    if is_checked and not compares:
        middleware = [lambda event: [event]] if options & 32 else []
        collect(
            read_events(
                exact_size(opened), wire.content_type, middleware=middleware, on_warning=bool
            )
        )
        return
    outcome = events, error, warnings = _decoded(EventDecoder, wire, options, cut(body, size))
    if not compares:
        return
    assert exactly(outcome) == exactly(_decoded(python_engine.EventDecoder, wire, options, [body]))
    if is_checked and not (error or warnings or "THINKING" in repr(events)):
        checked, plain = read(opened, wire.content_type), fed([*OPENING, *events])
        assert (checked.events, type(checked.error)) == (plain.events, type(plain.error))


def fuzz_sse(data, compares):
    _framers_agree(SseDecoder, python_engine.SseDecoder, data, compares)


def fuzz_frames(data, compares):
    _framers_agree(FrameDecoder, python_engine.FrameDecoder, data, compares)


def fuzz_json(data, compares):
    options, size, body = split(data)
    _decoders_agree(SSE, b"\n" + body * _rounds(options), options, size, compares)


def fuzz_protobuf(data, compares):
    options, size, body = split(data)
    first, *others = body.split(b"||")
    frames = framed(first) * _repeats(options) + framed(*others) * _rounds(options)
    _decoders_agree(PROTOBUF, frames, options, size, compares)


def fuzz_reader(data, compares):
    """The native JSON reader against `json`, on payloads that end where their buffers do."""
    options, size, body = split(data)
    first, _, last = body.replace(b"\r", b" ").partition(b"\n")
    chunks = [sse(first) * _repeats(options), b"data: " + (last.partition(b"\n")[0] or first)]
    outcome = drain(EventDecoder(keep_raw=options & 1), chunks)
    members = read_json_object(exact_size(body))
    has_more = has_more_values(exact_size(body), size)
    if compares:
        python = drain(python_engine.EventDecoder(keep_raw=options & 1), chunks)
        assert exactly(outcome) == exactly(python)
        if members is not None:
            assert exactly(members) == exactly(parse_value(body.decode()))
            assert has_more == python_counting.has_more_values(body, size)
