import json
import random
import re
import tracemalloc
from collections import defaultdict
from contextlib import nullcontext, suppress
from itertools import combinations
from traceback import format_exception
from types import SimpleNamespace

import pytest

from agui_codec import (
    ConfigError,
    DecodeError,
    HttpStatusError,
    Pipeline,
    ProtocolError,
    Relay,
    SecretRedactor,
    TruncatedRunError,
    check_events,
    decode_events,
    encode_message,
    read_events,
)
from agui_codec.client import Conversation, Session
from tests.support import (
    IS_FREE_THREADED,
    IS_SANITIZED,
    PROTOBUF,
    SSE,
    both_wires,
    collect,
    every_clean_recording,
    framed,
    measures_memory,
    split_at,
    sse,
)
from tests.support.protobuf_bytes import field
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
ANY_KEY = r"(?<![A-Za-z])sk-(?=[\w.-]{19}\.{0,2}[\w-])(?!.{0,17}\.{3})(?:\.{0,2}[\w-])+"
WHOLE = re.compile(f"(?=(pass word 2|pass word( $)?|pass wor$|ababac|{ANY_KEY}))", re.ASCII)
WORDS = [*SECRETS, KEY, KEY + "x" * 30, KEY[:-1], "pass wor", "ab", "s", "ta", " ", " ", ".", "é😀"]
KINDS = ["text", "call", "thought"]


def redactor(**options):
    return SecretRedactor(SECRETS, prefixes=["sk-"], **options)


def redacted(*events, **options):
    return fed([STARTED, *events, FINISHED], middleware=[redactor(**options)]).inner


def wholly_redacted(text):
    """Replaces each stretch of the text that overlapping secrets cover."""
    result, covered = "", 0
    for found in WHOLE.finditer(text):
        if found.start() >= covered:
            result += text[covered : found.start()] + "[redacted]"
        covered = max(covered, found.end(1))
    return result + text[covered:]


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
        expected = {key: wholly_redacted(text) for key, text in texts.items()}, rest
        body, to = wire.body(sent), draw.choice([SSE, PROTOBUF]).content_type
        relay = Relay(wire.content_type, to=to, types=redactor().types, middleware=[redactor()])
        for outcome in (
            read(body, wire.content_type, middleware=[redactor()]),
            read(b"".join(relay.stream(split_at(body, [draw.randrange(9999)]))), to),
        ):
            assert (outcome.error, outcome.warnings) == (None, []), seed
            assert texts_and_rest(outcome.events) == expected, seed


@pytest.mark.parametrize(
    ("secrets", "text", "expected"),
    [
        (["abc-def", "def-ghi"], "x abc-def-ghi y", "x [redacted] y"),
        (["abc-def", "def-ghi"], "x abc-def-gh y", "x [redacted]-gh y"),
        (["abc-def", "def-ghi"], "abc-defdef-ghi", "[redacted][redacted]"),
        (["abc-def", "def-ghi"], "abc%2Ddef\\u002dghi.", "[redacted]."),
        (["abcabc"], "abcabcabcabc!", "[redacted]!"),
        (["pass word"], f"{KEY}pass word!", "[redacted]!"),
        (["my sk-Q7"], f"my {KEY}xyz!", "[redacted]!"),
        (["123456", "456789"], '{"n": 123456789}', '{"n": "[redacted]"}'),
        (["abc-def", "def-ghi"], '{"abc-def-ghi": 1}', '{"[redacted]": 1}'),
    ],
)
def test_secrets_that_overlap_are_replaced_together(secrets, text, expected):
    middleware = [SecretRedactor(secrets, prefixes=["sk-"])]
    whole = event("CUSTOM", name="n", value=text)
    for parts in [list(text), *(split_at(text, [cut]) for cut in range(len(text)))]:
        chunks = [chunk("text", "m", delta=part) for part in parts]
        *streamed, custom = fed([STARTED, *chunks, whole, FINISHED], middleware=middleware).inner
        assert "".join(each.get("delta", "") for each in streamed) == expected, parts
        assert custom["value"] == expected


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
        [(KEY, "[redacted]"), (".", None), ("tail.", None), (" Then", ". Then")],
        [("\\", None), ("n", "\\n"), (KEY, "[redacted]")],
    ],
)
def test_text_is_held_only_while_it_may_become_a_secret(steps):
    pipeline = Pipeline(middleware=[redactor()])
    pipeline.feed(STARTED)
    pipeline.feed(start("text", "m"))
    for text, given in steps:
        expected = [] if given is None else [delta("text", "m", given)]
        assert pipeline.feed(delta("text", "m", text)) == expected


@pytest.mark.parametrize(
    "before",
    [
        "",
        "=",
        "_",
        "7",
        r"\t",
        r"\u00ab",
        "%3D",
        "%253D",
        "\x1b[32m",
        "\x1b[0;m",
        "\x1b[K",
        r"\x1b",
    ],
)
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


def streamed(text, secrets, **options):
    """Returns a call's arguments, once a redactor has had them one character at a time."""
    sent = [chunk("call", "c", toolCallName="f", delta=each) for each in text]
    events = fed([STARTED, *sent, FINISHED], middleware=[SecretRedactor(secrets, **options)]).inner
    return "".join(each.get("delta", "") for each in events)


def whole(value, secrets, **options):
    sent = event("STATE_SNAPSHOT", snapshot=value)
    (kept,) = fed([STARTED, sent, FINISHED], middleware=[SecretRedactor(secrets, **options)]).inner
    return kept["snapshot"]


both_ways = pytest.mark.parametrize("through", [streamed, whole])


@both_ways
@pytest.mark.parametrize(
    ("secret", "spelling"),
    [
        ("abc/def+ghi=", "abc/def%2Bghi%3D"),
        ("abc/def+ghi=", r"abc/def\u002Bghi="),
        ("abc/def+ghi=", r"\u0061bc\/def%2bghi\u003d"),
        ("abc/def+ghi=", r"abc\\\/def\\u002Bghi%253D"),
        ("abc/def+ghi=", r"abc%5C%2Fdef\u00252Bghi="),
        ("abc/def~ghi=", "abc~1def~0ghi="),
        ("pä ss€word", "p%C3%A4+ss%E2%82%ACword"),
        ('pä"ss/w\\rd', r"p\u00e4\"ss\/w\\rd"),
        ("100%41\\n+~1", "100%41\\n+~1"),
        ("100%41\\n+~1", r"100%2541\\n+~1"),
    ],
)
def test_any_spelling_is_found(through, secret, spelling):
    assert through(f"50%{spelling} and", [secret]) == "50%[redacted] and"


@both_ways
@pytest.mark.parametrize(
    "key",
    [
        "sk-ws-H.aaaaaaaa.bbbbbbbb",
        "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl",
        "eyJhbGciOiJkaXIifQ..aXY.Y2lwaGVy.dGFn",
        r"s\u006b%2D" + "a" * 20 + r"%2Eb\u0063",
    ],
)
@pytest.mark.parametrize("after", ["", ".", ". Next", "...and"])
def test_key_with_dots_goes_whole_and_a_full_stop_stays(through, key, after):
    assert through(f"Use {key}{after}", [], prefixes=["sk-", "eyJ"]) == f"Use [redacted]{after}"


@both_ways
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"pin":123456}', '{"pin":"[redacted]"}'),
        ('{"a": [1, -91234567.5e+3, 2]}', '{"a": [1, "[redacted]", 2]}'),
        ('{"say":"pin: 123456, ok"}', '{"say":"pin: [redacted], ok"}'),
        (r'{"a\"":123456,"b\\":123456}', r'{"a\"":"[redacted]","b\\":"[redacted]"}'),
        (r'["{\"pin\":123456,\"b\":\"123456\"}"]', None),
        (r'["\u0012345678"]', '["[redacted]78"]'),
        ("My pin: 123456.", "My pin: [redacted]."),
        ('{"pin":12345}', '{"pin":12345}'),
    ],
)
def test_json_text_stays_json(through, text, expected):
    inner = {"pin": "[redacted]", "b": "[redacted]"}
    assert through(text, ["123456"]) == (
        expected or json.dumps([json.dumps(inner, separators=(",", ":"))])
    )


@both_ways
@pytest.mark.parametrize(
    ("secret", "text", "expected"),
    [
        ('{"user":"u"}', '{"cred":{"user":"u"}}', {"cred": "[redacted]"}),
        ("hunter2\\", r'{"a":"hunter2\"","b":1}', {"a": '[redacted]"', "b": 1}),
        (
            "hunter",
            '{"hunter1":["hunter","hunter"],"hunter":2}',
            {"[redacted]1": ["[redacted]"] * 2, "[redacted][2]": 2},
        ),
    ],
)
def test_secret_among_the_punctuation_of_json_text(through, secret, text, expected):
    assert json.loads(through(text, [secret])) == expected


def test_names_and_keys_may_end_in_the_start_of_a_secret():
    call = start("call", "c-postgres", toolCallName="query_postgres"), end("call", "c-postgres")
    patch = event(
        "STATE_DELTA", delta=[{"op": "add", "path": "/postgres", "value": {"postgres": 1}}]
    )
    sent = [STARTED, *call, patch, FINISHED]
    assert fed(sent, middleware=[SecretRedactor(["postgres://app:pw@db"])]).events == sent


@both_wires
@pytest.mark.parametrize(("item_id", "owner"), [(KEY, None), ("m", KEY)])
def test_id_that_is_a_secret_is_changed_in_every_delta(wire, item_id, owner):
    def run(item_id, owner):
        deltas = [delta("text", item_id, text, owner) for text in "xyz"]
        return [STARTED, start("text", item_id, owner), *deltas, end("text", item_id), FINISHED]

    relay = Relay(wire.content_type, middleware=[redactor()])
    expected = run(*["[redacted]" if each == KEY else each for each in (item_id, owner)])
    assert relay.feed(wire.body(run(item_id, owner))) == wire.body(expected)


def test_relay_copies_no_bytes_that_the_redactor_has_not_seen():
    text = delta("text", "m", metadata={"a": 1})
    shadowed = SSE.encode(text).replace(b'{"a"', b'{"a":"%b","a"' % KEY.encode())
    bare = encode_message(delta("text", "m"))
    newer = framed(field(2, bare[2:] + field(15, KEY.encode())))
    for wire, frame, sent in ((SSE, shadowed, text), (PROTOBUF, newer, delta("text", "m"))):
        relay, opening = (
            Relay(wire.content_type, middleware=[redactor()]),
            [STARTED, start("text", "m"), sent],
        )
        assert relay.feed(wire.body(opening) + frame) == wire.body([*opening, sent])


def test_number_that_holds_a_secret_is_replaced_but_the_protocols_own_are_not():
    state = {"pin": 123456, "more": [-91234567.5, 12345, True]}
    assert whole(state, ["123456"]) == {"pin": "[redacted]", "more": ["[redacted]", 12345, True]}
    last = FINISHED | {"timestamp": 1123456, "usage": [{"inputTokens": 123456}]}
    assert fed([STARTED, last], middleware=[SecretRedactor(["123456"])]).events[-1] == last


def test_protocols_own_words_are_no_secrets():
    sent = [STARTED, start("text", "m", role="assistant"), end("text", "m"), FINISHED]
    assert (
        fed(sent, middleware=[SecretRedactor(["assistant", "messageId", "MESSAGE"])]).events == sent
    )


def test_only_the_protocols_own_encrypted_value_is_exempt():
    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": ""}}

    def message(text):
        members = {"encryptedValue": KEY, "metadata": {"encryptedValue": text}}
        return {"id": "m", "role": "assistant", "toolCalls": [call | members], **members}

    assert redacted(snapshot(message(KEY))) == [snapshot(message("[redacted]"))]
    assert whole({"encryptedValue": KEY}, [KEY]) == {"encryptedValue": "[redacted]"}


def test_string_that_ends_in_the_start_of_a_secret_loses_that_end():
    secret = "abc/def+ghi=jkl"
    shown = [whole(f"key {secret[:size]}", [secret]) for size in range(len(secret) + 1)]
    assert shown == [f"key {secret[:size]}" for size in range(8)] + ["key [redacted]"] * 8
    assert whole("key abc/def%2Bg%6", [secret]) == "key [redacted]"
    assert whole(f"key {secret[:-1]}!", [secret]) == f"key {secret[:-1]}!"


def folded(*events, secrets):
    conversation = Conversation(on_warning=pytest.fail)
    for each in fed([STARTED, *events, FINISHED], middleware=[SecretRedactor(secrets)]).events:
        conversation.apply(each)
    return conversation


@pytest.mark.parametrize(
    ("rest", "expected"), [(" now", "Pay 15 now"), ("67890", "Pay 15[redacted]")]
)
@pytest.mark.parametrize("streamed_first", [[delta("text", "m", "Pay 15")], []])
def test_snapshot_inside_an_open_message(rest, expected, streamed_first):
    so_far = snapshot({"id": "m", "role": "assistant", "content": "Pay 15"})
    sent = [start("text", "m"), *streamed_first, so_far, delta("text", "m", rest), end("text", "m")]
    assert folded(*sent, secrets=["567890"]).messages[0]["content"] == expected


def test_keys_that_are_secrets_keep_their_values_and_their_patches():
    state = {"first/secret": 1, "[redacted]": 0, "second secret": 2}
    patch = [{"op": "replace", "path": "/second secret", "value": 3}]
    patch += [{"op": "replace", "path": "/first~1secret", "value": 4}]
    sent = event("STATE_SNAPSHOT", snapshot=state), event("STATE_DELTA", delta=patch)
    assert folded(*sent, secrets=["first/secret", "second secret"]).state == {
        "[redacted][2]": 4,
        "[redacted]": 0,
        "[redacted][3]": 3,
    }


def test_values_that_an_earlier_middleware_added_are_searched():
    assert whole({"a": (KEY,), "b": {KEY}, "c": (1,)}, [KEY]) == {
        "a": ["[redacted]"],
        "b": ["[redacted]"],
        "c": (1,),
    }


LONG = "Zq9/" * 8
FAULTS = {
    "not JSON": lambda text: sse(STARTED, f'{{"type":"CUSTOM","value":"{text}"'),
    "clipped": lambda text: sse(STARTED, "x " * 50 + text),
    "not SSE": lambda text: f"<h1>{text}</h1>".encode(),
    "id": lambda text: sse(STARTED, delta("text", text)),
    "value": lambda text: sse(STARTED, start("text", "m", timestamp=text)),
    "key": lambda text: sse(STARTED | {"x " * 20 + text: 1}),
    "type": lambda text: sse(STARTED, event(text, rawEvent=None)),
    "error text": lambda text: sse(STARTED, {"type": "error", "errorText": text}),
    "version": lambda text: sse(STARTED | {"protocolVersion": text}),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("secret", [LONG, "sk-" + "Zq9_" * 8])
def test_no_error_warning_or_log_line_holds_a_secret(fault, secret, caplog):
    def reports(*middleware):
        body, warnings = FAULTS[fault](secret), []
        relay = Relay(middleware=[each() for each in middleware])
        relay.feed(body), relay.finish()
        errors = [relay.error, read(body, middleware=[each() for each in middleware]).error]
        options = {"middleware": [each() for each in middleware], "on_warning": warnings.append}
        errors.append(collect(check_events(decode_events(body), **options))[1])
        shown = [(repr(each), vars(each), format_exception(each)) for each in errors]
        return repr([shown, warnings, caplog.text])

    assert "Zq9" not in reports(lambda: SecretRedactor([LONG], prefixes=["sk-"]))
    assert "Zq9" in reports()


@pytest.mark.parametrize("error_class", [HttpStatusError, DecodeError, TruncatedRunError])
def test_sessions_transport_error_holds_no_secret_and_its_redactor_serves_the_next_run(error_class):
    def answers():
        yield STARTED
        raise error_class(f"Incorrect key: {LONG}")

    runs = iter([answers(), [STARTED, chunk("text", "m", delta=LONG), FINISHED]])
    transport = SimpleNamespace(run=lambda sent: nullcontext(next(runs)))
    session = Session(transport, middleware=[SecretRedactor([LONG])])
    first = session.send("Hi")
    with suppress(error_class):
        first.wait()
    assert str(first.error) == "Incorrect key: [redacted]"
    assert session.send("Again").wait().text == "[redacted]"


def test_foreign_error_that_holds_a_secret_gets_a_stand_in(caplog):
    relay = Relay(middleware=[lambda sent: {}[LONG], SecretRedactor([LONG])])
    relay.feed(sse(STARTED))
    assert "KeyError: '[redacted]'" in str(relay.error)
    assert "KeyError: '[redacted]'" in caplog.text
    assert "Zq9" not in caplog.text + repr(relay.error)
    for cause, is_kept in ((OSError("reset"), True), (OSError(LONG), False)):
        relay = Relay(middleware=[SecretRedactor([LONG])])
        relay.finish(cause)
        assert (relay.error is cause, "Zq9" in repr(relay.error)) == (is_kept, False)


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
    def texts(**options):
        events = list(read_events(recording.read_bytes(), **options))
        patches = [each for each in events if each["type"] == "STATE_DELTA"]
        return patches, texts_and_rest(each for each in events if each["type"] != "STATE_DELTA")

    assert texts(middleware=[redactor()]) == texts(keep_raw=False)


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


def test_streams_that_share_a_redactor_do_not_share_its_state():
    shared = [redactor()]
    first, second = Pipeline(middleware=shared), Pipeline(middleware=shared)
    for pipeline in (first, second):
        pipeline.feed(STARTED), pipeline.feed(start("text", "m"))
    assert first.feed(delta("text", "m", "pass ")) == []
    assert second.feed(delta("text", "m", "word!")) == [delta("text", "m", "word!")]
    assert first.feed(delta("text", "m", "word!")) == [delta("text", "m", "[redacted]!")]


def test_redactor_that_other_code_calls_refuses_two_streams_at_once():
    shared = [redactor().__call__]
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
