import json
import random
import re
import tracemalloc
from collections import defaultdict
from itertools import combinations

import pytest

from agui_codec import ConfigError, Pipeline, ProtocolError, Relay, SecretRedactor, read_events
from tests.support import (
    IS_FREE_THREADED,
    IS_SANITIZED,
    PROTOBUF,
    SSE,
    both_wires,
    every_clean_recording,
    measures_memory,
    split_at,
    sse,
)
from tests.support.runs import (
    FAILED,
    FINISHED,
    STARTED,
    chunk,
    delta,
    end,
    event,
    fed,
    read,
    snapshot,
    start,
    user,
)

KEY = "sk-" + "Q7" * 10
# The second starts with the first, and the third starts with its own end.
SECRETS = ["pass word", "pass word 2", "ababac"]
WHOLE = re.compile(r"pass word 2|pass word|ababac|(?<![A-Za-z])sk-[A-Za-z0-9_-]{20,}")
WORDS = [*SECRETS, KEY, KEY + "x" * 30, KEY[:-1], "pass wor", "ab", "s", "ta", " ", " ", ".", "é😀"]
KINDS = ["text", "call", "thought"]


def redactor(**options):
    return SecretRedactor(SECRETS, prefixes=["sk-"], **options)


def redacted(*events, **options):
    return fed([STARTED, *events, FINISHED], middleware=[redactor(**options)]).inner


def texts_and_rest(events):
    texts, rest = defaultdict(str), []
    for each in events:
        if "delta" in each:
            texts[each["type"], each.get("messageId") or each["toolCallId"]] += each["delta"]
        else:
            rest.append(each)
    return {key: text for key, text in texts.items() if text}, rest


def random_item(draw, item_id, owner):
    kind, text = draw.choice(KINDS), "".join(draw.choices(WORDS, k=draw.randrange(1, 7)))
    parts = split_at(text, [draw.randrange(999) for _ in range(draw.choice([0, 2, 9, 99]))])
    if draw.random() < 0.5:
        deltas = [delta(kind, item_id, part, owner) for part in parts]
        return [start(kind, item_id, owner), *deltas, end(kind, item_id, owner)]
    first = chunk(kind, item_id, owner, **({"toolCallName": "f"} if kind == "call" else {}))
    names = [(item_id, owner), (None, owner), (item_id, None)]
    return [first, *[chunk(kind, *draw.choice(names), delta=part) for part in parts]]


def random_run(draw):
    """Three agents stream at once. Each one's items end explicitly, or by whatever comes next."""
    lanes = []
    for owner in (None, "a", "b"):
        lanes.append([])
        for number in range(draw.randrange(1, 4)):
            lanes[-1] += random_item(draw, f"{owner}{number}", owner)
            lanes[-1] += [event("CUSTOM", owner, name="n", value=1)] * draw.randrange(2)
    turns = [iter(lane) for lane in lanes]
    order = [turn for turn, lane in zip(turns, lanes, strict=True) for _ in lane]
    draw.shuffle(order)
    events = [STARTED, *map(next, order)]
    return events if draw.random() < 0.5 else events[: draw.randrange(1, len(events))]


@both_wires
def test_any_run_gives_what_redacting_its_whole_texts_would(wire):
    for seed in range(120):
        draw = random.Random(seed)
        sent = random_run(draw)
        sent.append(FINISHED if fed([*sent, FINISHED]).error is None else FAILED)
        texts, rest = texts_and_rest(fed(sent).events)
        expected = {key: WHOLE.sub("[redacted]", text) for key, text in texts.items()}, rest
        body, to = wire.body(sent), draw.choice([SSE, PROTOBUF]).content_type
        relay = Relay(wire.content_type, to=to, types=redactor().types, middleware=[redactor()])
        for outcome in (
            read(body, wire.content_type, middleware=[redactor()]),
            read(b"".join(relay.stream(split_at(body, [draw.randrange(9999)]))), to),
        ):
            assert (outcome.error, outcome.warnings) == (None, []), seed
            assert texts_and_rest(outcome.events) == expected, seed


@pytest.mark.parametrize("secret", [KEY, *SECRETS])
def test_secret_that_is_cut_at_any_two_places(secret):
    text = f"a {secret}."
    for cuts in combinations(range(len(text)), 2):
        events = redacted(*[chunk("text", "m", delta=part) for part in split_at(text, cuts)])
        assert "".join(each.get("delta", "") for each in events) == "a [redacted].", cuts


@pytest.mark.parametrize(
    "steps",
    [
        [("Yes", "Yes"), (" s", " "), ("o", "so")],
        [("a pass", "a "), (" word", None), ("!", "[redacted]!")],
        [("abab", None), ("ab", "ab"), ("ac", "[redacted]")],
        [(KEY[:-1], None), ("7", "[redacted]"), ("more", None), ("-. Then", ". Then")],
        [("the ri", "the ri"), (KEY, KEY)],
        [("\\", "\\"), ("n", "n"), (KEY, "[redacted]")],
    ],
)
def test_text_is_held_only_while_it_may_become_a_secret(steps):
    pipeline = Pipeline(middleware=[redactor()])
    pipeline.feed(STARTED)
    pipeline.feed(start("text", "m"))
    for text, given in steps:
        expected = [] if given is None else [delta("text", "m", given)]
        assert pipeline.feed(delta("text", "m", text)) == expected


@pytest.mark.parametrize("before", ["", "=", "_", "7", r"\t", r"\u00ab", "%3D", "\x1b[32m"])
def test_key_behind_anything_but_a_word(before):
    events = redacted(*[chunk("text", "m", delta=each) for each in before + KEY])
    assert "".join(each.get("delta", "") for each in events) == before + "[redacted]"


def test_held_delta_keeps_its_metadata_and_still_ends_a_chunked_item():
    sent = [delta("text", "m", "s", metadata={"k": 1}), chunk("thought", "r", delta="hm")]
    events = redacted(start("text", "m"), *sent, delta("text", "m", "k"), end("text", "m"))
    assert events[1] == delta("text", "m", "", metadata={"k": 1})
    assert events[4:7] == [end("thought", "r"), delta("text", "m", ""), delta("text", "m", "sk")]


def test_secret_in_a_message_that_is_opened_again_is_not_whole():
    parts = [("m", KEY[:9]), ("n", "other"), ("m", KEY[9:]), ("n", "."), ("m", "rest!")]
    texts, _ = texts_and_rest(redacted(*[chunk("text", each, delta=text) for each, text in parts]))
    assert list(texts.values()) == [KEY[:9] + "[redacted]!", "other."]


@pytest.mark.parametrize("is_ascii", [True, False])
def test_arguments_stay_json_and_escaped_secrets_are_found(is_ascii):
    secret = 'pä"ss/w\\rd'
    text = json.dumps({"a": secret}, ensure_ascii=is_ascii)
    for arguments in (text, text.replace("/", r"\/")):
        sent = [chunk("call", "c", toolCallName="f", delta=each) for each in arguments]
        events = fed([STARTED, *sent, FINISHED], middleware=[SecretRedactor([secret])]).inner
        assert json.loads("".join(each.get("delta", "") for each in events)) == {"a": "[redacted]"}


def holders(text):
    return [
        STARTED | {"metadata": {text: [text]}},
        snapshot(user(f"Use {text}.")),
        event("TOOL_CALL_RESULT", messageId="t", toolCallId="c", content=text),
        event("STATE_DELTA", delta=[{"op": "add", "path": f"/{text}", "value": text}]),
        chunk("text", "m", delta="x", metadata={"k": text}, rawEvent=text),
        event("RAW", event=[text]),
        event("NEWER", field=text),
        FAILED | {"message": text},
    ]


@pytest.mark.parametrize("secret", [KEY, SECRETS[0]])
def test_whole_secret_is_replaced_in_any_event(secret):
    relay = Relay(middleware=[redactor(keep_raw=True)], on_warning=bool)
    assert relay.feed(sse(*holders(secret))) == SSE.body(holders("[redacted]"))


def test_raw_copies_of_tokens_are_dropped_and_ciphertext_is_kept():
    sealed = event("REASONING_ENCRYPTED_VALUE", subtype="message", entityId="m", encryptedValue=KEY)
    assert redacted(event("RAW", event="sk-"), sealed | {"rawEvent": "Q7"}) == [sealed]


@every_clean_recording
def test_recording_without_secrets_loses_nothing(recording):
    def streamed(**options):
        events = list(read_events(recording.read_bytes(), **options))
        patches = [each for each in events if each["type"] == "STATE_DELTA"]
        return patches, texts_and_rest(each for each in events if each["type"] != "STATE_DELTA")

    assert streamed(middleware=[redactor()]) == streamed(keep_raw=False)


@both_wires
@pytest.mark.parametrize("to", [SSE, PROTOBUF], ids=lambda wire: f"to {wire.name}")
def test_held_text_comes_before_the_error_of_a_relay_that_is_cut_off(wire, to):
    relay = Relay(wire.content_type, to=to.content_type, middleware=[redactor()])
    body = wire.body([STARTED, chunk("text", "m", delta="a pass"), FINISHED])[:-9]
    events = read(b"".join(relay.stream(body)), to.content_type).events
    assert "".join(each.get("delta", "") for each in events) == "a pass"
    assert events[-1]["code"] == "truncated"


def test_invalid_stream_gets_the_error_that_it_would_without():
    sent = [STARTED, event("RAW", event=1), delta("text", "m", "s")]
    assert str(fed(sent, middleware=[redactor()]).error) == str(fed(sent).error)


def test_one_redactor_refuses_two_streams_at_once():
    shared = [redactor()]
    Pipeline(middleware=shared).feed(STARTED)
    with pytest.raises(ProtocolError, match="two streams"):
        Pipeline(middleware=shared).feed(STARTED)


@pytest.mark.skipif(IS_FREE_THREADED or IS_SANITIZED, reason="another allocator blurs the count")
@pytest.mark.parametrize(("opening", "text"), [(KEY, "x" * 99), ("", "ab" * 49), ("", "y" * 99)])
@measures_memory
def test_memory_does_not_follow_the_text(opening, text):
    pipeline = Pipeline(middleware=[redactor()])
    pipeline.feed(STARTED)
    pipeline.feed(chunk("text", "m", delta=opening))
    tracemalloc.start()
    for _ in range(600):
        pipeline.feed(chunk("text", delta=text))
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert size < 30_000


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "needs secrets or prefixes"),
        ({"secrets": "hunter2"}, "not one string"),
        ({"secrets": [None]}, "must be a string"),
        ({"prefixes": [""]}, "not empty"),
        ({"secrets": ["hunt"]}, "at least 6"),
        ({"secrets": ["hunter😀"]}, "cannot hold"),
        ({"prefixes": ["sk-"], "min_length": 0}, "positive"),
    ],
)
def test_unusable_options(options, cause):
    with pytest.raises(ConfigError, match=cause) as raised:
        SecretRedactor(**options)
    assert "hunt" not in str(raised.value)


def test_relay_refuses_to_show_it_only_some_types():
    with pytest.raises(ConfigError, match="a SecretRedactor must see"):
        Relay(types={"TEXT_MESSAGE_CONTENT"}, middleware=[redactor()])
