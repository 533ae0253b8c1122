"""Relays with each kind of middleware, and bodies in forms that clients disagree about."""

import json
import random

from agui_codec import encode_message
from tests.support import CLEAN_RECORDINGS, SSE, exactly, framed, portable_events
from tests.support.protobuf_bytes import field
from tests.support.runs import FINISHED, STARTED, chunk, event, run_input


def _masking(sent):
    return {**sent, "delta": "*"} if type(sent.get("delta")) is str else sent


def _masking_in_place(sent):
    sent.update(_masking(sent))
    return sent


# Each makes the middleware of one relay, on the given engine.
MIDDLEWARE = {
    "none": lambda engine: [],
    "masks": lambda engine: [_masking],
    "masks in place": lambda engine: [_masking_in_place],
    "drops": lambda engine: [lambda sent: [] if "delta" in sent else sent],
    "adds": lambda engine: [lambda sent: [sent] * (2 if "delta" in sent else 1)],
    "redacts": lambda engine: [engine.SecretRedactor(["abcxxx", "123456"], prefixes=["xx"])],
}


def relay_outcome(engine, wire, chunks, middleware, types, to):
    """Returns all that a relay's caller and its middleware can see, in a form to compare."""
    seen, warnings, chain = [], [], MIDDLEWARE[middleware](engine)
    if middleware == "redacts":
        types = None
    elif chain:
        chain = [lambda sent: seen.append(repr(sent)) or sent, *chain]
    options = {"types": types, "middleware": chain, "on_warning": warnings.append}
    relay = engine.Relay(wire.content_type, to=to.content_type, **options)
    output = [*map(relay.feed, chunks), relay.finish()]
    if middleware == "redacts":
        # The native engine copies a delta that has no secret, with the spacing that it came in.
        output = [list(engine.decode_events(each, to.content_type)) for each in output]
    results = relay.error, relay.status, relay.usage, relay.event_count
    return exactly([output, seen, warnings, *results])


# A guard on TOOL_CALL_START must keep this event from every client.
FORBIDDEN = chunk("call", "c", toolCallName="wipe")
_FORBIDDEN = json.dumps(FORBIDDEN)
_HARMLESS = '{"type":"CUSTOM","name":"a.b","value":'
# We read each of these as a harmless event or as none, but some client does not.
DISGUISED = [
    f"data: {_HARMLESS}1\r,{_FORBIDDEN[1:-1]}\ndata: }}\n\n",
    f"data: {_HARMLESS}\ndata: {_FORBIDDEN}\ndata: }}\n\n",
    f"data: {_FORBIDDEN[:-1]},{_HARMLESS[1:]}1}}\n\n",
    f'data: {_HARMLESS}"\u2028\x85\u2029"}}\n\n',
    f": x\u2028data: {_FORBIDDEN}\n\n",
    f"id: \x0cdata: {_FORBIDDEN}\n\n",
    f"{_FORBIDDEN}\n\n",
    f"\ufeffdata: {_FORBIDDEN}\n\n",
    "data:\n\n",
    "data\n\n",
    "data:  \ndata: \n\n",
]
_UNKNOWN_STATUS = {"interruptId": "i", "status": "later"}
_REJECTED_BY_THE_REFERENCE = [
    STARTED | {"input": run_input(tools=[], context=[], resume=[_UNKNOWN_STATUS])},
    chunk("text", "m", role="model", delta="x"),
    event("TEXT_MESSAGE_START", messageId="n", role="model"),
    event("TEXT_MESSAGE_END", messageId="n"),
    event("REASONING_ENCRYPTED_VALUE", subtype="other", entityId="m", encryptedValue="e"),
    FINISHED,
]


def _odd_sse_frame(sent, draw):
    text = json.dumps(sent, ensure_ascii=False, indent=draw.choice([None, None, 0]))
    lines = [draw.choice(["data: ", "data:", "data:  "]) + line for line in text.split("\n")]
    for other in draw.sample([": hm", "id: 1", "event: message", "stray"], draw.randrange(2)):
        lines.insert(draw.randrange(len(lines) + 1), other)
    line_end = draw.choice(["\n", "\n", "\r\n", "\r"])
    frame = line_end.join([*lines, "", ""])
    return (frame + (draw.choice(DISGUISED) if draw.random() < 0.3 else "")).encode()


def _odd_protobuf_frame(sent, draw):
    """An envelope that stands twice is merged by some readers, and replaced by others."""
    message = encode_message(sent)
    forms = [message, message, message + message, message + field(99), field(99) + message]
    return framed(draw.choice(forms if "_SNAPSHOT" not in sent["type"] else forms[:1]))


def odd_bodies(wire, count):
    """Returns valid runs, each written in an unusual way."""
    draw, odd_frame = random.Random(1), _odd_sse_frame if wire is SSE else _odd_protobuf_frame
    runs = [run for run in map(portable_events, CLEAN_RECORDINGS) if 1 < len(run) < 20]
    runs += [_REJECTED_BY_THE_REFERENCE] * 5
    bodies = []
    for run in draw.choices(runs, k=count):
        frames = [odd_frame(each, draw) for each in run[:-1]]
        bodies.append(b"".join([*frames, wire.encode(run[-1])]))
    return bodies


def without_tool_calls(sent):
    """A guard, to be given `types={"TOOL_CALL_START"}`."""
    return [] if sent.get("toolCallName") == "wipe" else sent
