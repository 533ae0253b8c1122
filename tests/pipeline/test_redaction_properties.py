"""For generated secrets, spellings, cuts and places, a client's thread never holds the secret."""

import json
import os
import random
import re
import string
from urllib.parse import unquote

import pytest

from agui_codec import Relay, SecretRedactor, read_events
from agui_codec.client import Conversation
from tests.support import PROTOBUF, SSE, split_at
from tests.support.runs import FINISHED, STARTED, chunk, delta, end, event, snapshot, start

SEEDS = range(int(os.environ.get("AGUI_TEST_EXAMPLES", "200")))
ALPHABETS = [string.digits, string.ascii_letters + "/+=", string.printable + "äß€", 'ab\\"%25u0~1']
SHORT_ESCAPES = {character: json.dumps(character)[1:-1] for character in '"\\\b\f\n\r\t'}


def new_secret(draw):
    """Its first and last characters are not in the text around it, so it stands only once."""
    alphabet = draw.choice(ALPHABETS)
    middle = "".join(draw.choices(alphabet, k=draw.randrange(4, 20)))
    return f"7{middle}9" if alphabet is string.digits else f"Q{middle}Z"


def in_json(text, draw):
    def spelled(character):
        escapes = [f"\\u{ord(character):04x}", f"\\u{ord(character):04X}"]
        if character in SHORT_ESCAPES or character < " ":
            return draw.choice([*escapes, *[SHORT_ESCAPES.get(character, escapes[0])] * 4])
        return draw.choice([*escapes, *[character] * 8, *["\\/"] * (character == "/") * 8])

    return "".join(map(spelled, text))


def in_url(text, draw):
    def spelled(character):
        escape = "".join(draw.choice(["%%%02x", "%%%02X"]) % byte for byte in character.encode())
        may_stay = character.isalnum() or character in "/+=~"
        return draw.choice([escape, *[character] * may_stay * 3, *"+" * (character == " ")])

    return "".join(map(spelled, text))


def spelling_of(secret, draw):
    for escape in draw.choice([[], [in_json], [in_url], [in_json] * 2, [in_url, in_json]]):
        secret = escape(secret, draw)
    return secret


def streamed(kind, item_id, text, draw):
    """Streams a text in one of the two forms, perhaps with a snapshot of it in the middle."""
    parts = split_at(text, [draw.randrange(9999) for _ in range(draw.choice([0, 2, 9, 99]))])
    if draw.random() < 0.4:
        name = {"toolCallName": "bake"} if kind == "call" else {}
        return [chunk(kind, item_id, delta=part, **name) for part in parts]
    deltas = [delta(kind, item_id, part) for part in parts]
    if kind == "text" and draw.random() < 0.5:
        count = draw.randrange(len(parts))
        so_far = {"id": item_id, "role": "assistant", "content": "".join(parts[:count])}
        deltas.insert(count, snapshot(so_far))
    return [start(kind, item_id), *deltas, end(kind, item_id)]


def run_around(secret, spelling, draw):
    """Returns a run that has the spelling in every sort of place."""
    text = f"{draw.choice(['', 'a ', '50% ', '[', 'é'])}{spelling}{draw.choice(['', '.', ' b'])}"
    value = {"text": text, text: [int(secret) if secret.isdigit() else 1.5]}
    arguments = json.dumps(draw.choice([value, {"inner": json.dumps(value)}]))
    growing = [
        event("STATE_DELTA", delta=[{"op": "add", "path": f"/{size}", "value": secret[:size]}])
        for size in range(len(secret) + 1)
    ]
    return [
        STARTED,
        *streamed("text", "m", text, draw),
        *streamed("thought", "r", text, draw),
        *streamed("call", "c", arguments, draw),
        event("TOOL_CALL_RESULT", messageId="t", toolCallId="c", content=arguments),
        event("STATE_SNAPSHOT", snapshot={"encryptedValue": value}),
        *growing,
        event("ACTIVITY_SNAPSHOT", messageId="v", activityType="A", content=value),
        chunk("text", "n", delta="x", metadata=value, rawEvent=text),
        FINISHED,
    ]


def thread_of(events):
    conversation = Conversation(on_warning=bool)
    for each in events:
        conversation.apply(each)
    return {"messages": conversation.messages, "state": conversation.state}


def through_a_redactor(sent, secret, draw):
    wire, middleware = draw.choice([SSE, PROTOBUF]), [SecretRedactor([secret], prefixes=["sk-"])]
    if draw.random() < 0.3:
        return read_events(wire.body(sent), wire.content_type, middleware=middleware)
    to = draw.choice([wire, wire, SSE, PROTOBUF]).content_type
    relay = Relay(wire.content_type, to=to, middleware=middleware, on_warning=bool)
    return read_events(relay.stream(map(wire.encode, sent)), to)


def texts_in(value):
    """Yields every string, key and number, as it stands and with its escapes removed."""
    if isinstance(value, (dict, list)):
        for each in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from texts_in(each)
        return
    yield (text := str(value))
    plain = re.sub(
        r'\\u[0-9a-fA-F]{4}|\\["\\/bfnrt]', lambda found: json.loads(f'"{found[0]}"'), text
    )
    for decoded in {plain, unquote(text)} - {text}:
        yield from texts_in(decoded)


def is_portable(secret):
    return not secret.isdigit() or int(secret) < 2**53


@pytest.mark.parametrize("seeds", [SEEDS[::2], SEEDS[1::2]], ids=["even", "odd"])
def test_folded_output_has_no_secret(seeds):
    for seed in seeds:
        draw = random.Random(seed)
        while not is_portable(secret := new_secret(draw)):
            pass
        sent = run_around(secret, spelling_of(secret, draw), draw)
        assert any(secret in text for text in texts_in(thread_of(read_events(SSE.body(sent)))))
        thread = thread_of(through_a_redactor(sent, secret, draw))
        # Seven characters may be shown, and then the start of an escape that looks like the eighth.
        assert not any(secret[:9] in text for text in texts_in(thread)), seed
        (call,) = [call for each in thread["messages"] for call in each.get("toolCalls", ())]
        arguments = json.loads(call["function"]["arguments"])
        assert len(json.loads(arguments["inner"]) if "inner" in arguments else arguments) == 2


def test_stream_without_a_secret_folds_as_its_input_does():
    for seed in SEEDS:
        draw = random.Random(seed)
        secret = new_secret(draw)
        # These are held back, and come to nothing.
        innocent = secret[: draw.randrange(1, 6)]
        spelling = spelling_of(innocent, draw) + draw.choice(["", " sk-short", "\\", "%4"])
        sent = run_around(innocent, spelling, draw)
        expected = thread_of(read_events(SSE.body(sent)))
        assert thread_of(through_a_redactor(sent, secret, draw)) == expected, seed
