"""Hypothesis strategies for JSON and for awkward streams."""

import json

from hypothesis import strategies as st

from agui_codec.schema.kinds import Basic, Choice, ListOf, Record, TextOr
from agui_codec.schema.protocol import EVENT

AWKWARD = '"\\/\n\r\t\b\f\x00\x1f\x7f\x85é한\u2028\u2029\ufeff🌲{}[]:, a'

texts = st.text(max_size=40) | st.text(AWKWARD, max_size=40)
texts_with_surrogates = texts | st.lists(
    st.sampled_from(["\ud83d", "\ude00", "\\", "u", "é"]), max_size=5
).map("".join)
cuts = st.lists(st.integers(0, 2000), max_size=8)


def json_values(strings=texts, integers=None):
    numbers = st.integers() if integers is None else integers
    floats = st.floats(allow_nan=False, allow_infinity=False)
    return st.recursive(
        st.none() | st.booleans() | numbers | floats | strings,
        lambda inner: st.lists(inner, max_size=4) | st.dictionaries(strings, inner, max_size=4),
        max_leaves=8,
    )


_portable_json = json_values(integers=st.integers(-(2**53), 2**53))
_BASIC = {
    Basic.STRING: texts,
    Basic.POINTER: st.sampled_from(["", "/", "/a/0", "/~0~1"]),
    Basic.BOOLEAN: st.booleans(),
    Basic.INTEGER: st.integers(1 - 2**53, 2**53 - 1),
    Basic.COUNT: st.integers(0, 2**53 - 1),
    Basic.JSON: _portable_json,
    Basic.OBJECT: st.dictionaries(texts, _portable_json, max_size=2),
    Basic.OBJECT_IN_VALUE: st.dictionaries(texts, _portable_json, max_size=2),
}


def values_of(kind, min_items=0):
    """Valid values, in the forms that both wires give back unchanged."""
    if isinstance(kind, Basic):
        return _BASIC[kind]
    if isinstance(kind, Choice):
        return st.sampled_from(kind.values)
    if isinstance(kind, ListOf):
        return st.lists(values_of(kind.item), min_size=min_items or int(kind.non_empty), max_size=2)
    if isinstance(kind, TextOr):
        return texts | values_of(kind.parts)
    if not isinstance(kind, Record):
        return st.one_of([values_of(member) for member in kind.members.values()])
    always = {name for name, field in kind.fields.items() if field.required or field.decodes_empty}
    return st.fixed_dictionaries(
        {name: values_of(field.kind) for name, field in kind.fields.items() if name in always},
        optional={
            name: values_of(field.kind, min_items=1).filter(lambda value: value is not None)
            for name, field in kind.fields.items()
            if name not in always
        },
    )


events = values_of(EVENT)


@st.composite
def mistaken(draw, value):
    """`value` with one member replaced, added or removed, at any depth."""
    if isinstance(value, list) and value and draw(_mostly):
        return [draw(mistaken(value[0])), *value[1:]]
    if not isinstance(value, dict) or not value:
        return draw(_wrong_values)
    key = draw(st.sampled_from([*value, *value, *_EXTRA_KEYS]))
    others = {name: member for name, member in value.items() if name != key}
    return {**others, key: draw(mistaken(value.get(key)))} if draw(_mostly) else others


_EXTRA_KEYS = ["extra", "message_id", "content", "content_parts", "interrupts", "value", "role", 1]
_wrong_values = st.sampled_from(
    [None, None, "", "x", "\ud83d", 1, -1, 1.0, 1.5, 2**53, 2**64, True, [], [None], {}, (1,), b""]
) | st.sampled_from([float("nan"), {"type": "x"}, {"a_b": None}])


sse_bodies = st.lists(
    st.sampled_from(
        [
            *(b"data", b"data:", b"data: ", b"event: ", b"id:", b"retry: ", b":", b" ", b"12"),
            *(b"\n", b"\n", b"\n\n", b"\r", b"\r\n", b"\0", b"\xef\xbb\xbf", b"\xc3", b"\xa9"),
            *("한🌲\u2028".encode(), b"x" * 20, b'{"type":"A"}', b'{"type":"A","delta":"'),
        ]
    )
    | st.binary(max_size=2),
    max_size=30,
).map(b"".join)


@st.composite
def json_payloads(draw):
    """Payloads from one producer, most of them alike, as the deltas of a message are."""
    style = {
        "ensure_ascii": draw(st.booleans()),
        "separators": draw(st.sampled_from([(",", ":"), (", ", ": "), (" ,\t", " : ")])),
    }
    strings = texts_with_surrogates if style["ensure_ascii"] else texts
    fields = {
        "type": st.sampled_from(["A", "A", "A", "RAW", "é"]),
        "timestamp": st.integers() | st.floats(allow_nan=False, allow_infinity=False),
        "messageId": st.sampled_from(["m1", "m1", "m2", 1]),
        "delta": strings,
        "rawEvent": json_values(strings),
        draw(strings.filter(lambda key: key != "type")): json_values(strings),
    }
    keys = [key for key in draw(st.permutations(list(fields))) if key == "type" or draw(_mostly)]
    events = [{key: draw(fields[key]) for key in keys} for _ in range(draw(st.integers(1, 4)))]
    return [json.dumps(event, **style).encode() for event in events]


_mostly = st.sampled_from([True, True, False])


@st.composite
def damaged(draw, data, insertions):
    start = draw(st.integers(0, len(data)))
    return data[:start] + draw(insertions) + data[start + draw(st.integers(0, 2)) :]


json_fragments = st.sampled_from(
    [b"", *(bytes([byte]) for byte in b'"\\,:{}[]-+.eE01 \t\x01'), b"\\u", b"NaN", b"null"]
)
