"""Changes a JSON document's structure, which changes to its bytes rarely leave intact."""

import json
import random

from agui_codec.schema.protocol import EVENT, FIELDS, MESSAGE, PATCH_OPERATION
from agui_codec.wire.decoders import read_json_object
from tests.support import CORPUS_EVENTS, nested_lists

KEYS = sorted({field.name for field in FIELDS} | {"__proto__", "constructor", "tool_call_id", "0"})
VALUES = [
    *(None, True, False, 0, 1, -1, 1.0, 0.5, 2**53, 2**64, [], {}, [[]], [{}]),
    *(
        "",
        "a",
        "c",
        "m",
        "é",
        "\ud83d",
        "\ude00",
        "{",
        "{}",
        "/",
        "/a",
        "/a/0",
        "/a/-",
        "/~",
        "binary",
    ),
    nested_lists(124),
    *EVENT.members,
    *MESSAGE.members,
    *PATCH_OPERATION.members,
]
EVENTS = [case["event"] for case in CORPUS_EVENTS]


def mutated(data, seed):
    """None unless `data` is a JSON object."""
    if not (document := read_json_object(data)):
        return None
    draw = random.Random(seed)
    holder, key = _place_in(document, draw)
    other_holder, other_key = _place_in(document, draw)
    # Through text, so that it shares nothing with where it was found.
    value = json.loads(json.dumps(draw.choice([other_holder[other_key], draw.choice(VALUES)])))
    change = draw.randrange(5)
    if change == 0:
        del holder[key]
    elif change == 1 and isinstance(holder, list):
        holder.insert(draw.randrange(len(holder)), holder.pop(key))
    elif change == 2 and isinstance(holder, list):
        holder.insert(key, draw.choice([value, draw.choice(holder), draw.choice(EVENTS)]))
    else:
        holder[draw.choice(KEYS) if change < 3 else key] = value
    return json.dumps(document, separators=(",", ":")).encode()


def _place_in(holder, draw):
    while True:
        key = draw.choice(list(holder)) if isinstance(holder, dict) else draw.randrange(len(holder))
        inner = holder[key]
        if not (inner and isinstance(inner, dict | list)) or draw.random() < 0.2:
            return holder, key
        holder = inner
