import json
from random import Random

import pytest

from agui_codec.client.partial_json import PartialJson, parse_so_far


def values_of(deltas):
    parser = PartialJson()
    return [parser.feed(delta) or parser.value() for delta in deltas]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *(("", {}), (" {", {}), ('{"ci', {}), ('{"city"', {}), ('{"city": ', {})),
        *(('{"city":"', {"city": ""}), ('{"city":"Os', {"city": "Os"}), ('{"a":1,"b', {"a": 1})),
        *(('{"a":-', {}), ('{"a":1.', {"a": 1}), ('{"a":1.5e', {"a": 1.5}), ("[1, ", [1])),
        *(('{"a":tr', {"a": True}), ("[n", [None]), ('[{"a":[{', [{"a": [{}]}]), ('"x', "x")),
        *((r'["a\"b', ['a"b']), ('["a\\', ["a"]), (r'["a\u00', ["a"]), (r'["a\ud83d', ["a"])),
        *((r'["\ud83d\ude00', ["😀"]), ('{"a":"}{', {"a": "}{"}), ('{"a":{},"b"', {"a": {}})),
        *(("{'a': 1}", None), ("{}}", None), ('{"a":1}{"b', None), ("[" * 10_000, None)),
        *(("[1,]", None), ('{"a" 1', None), ("{1", None), ('["\\x', None), ('["\n', None)),
        *(("[NaN]", None), ("[01]", None), ('["\\uzz"', None), ("[1}", None), ("nonsense", None)),
    ],
    ids=lambda each: repr(each)[:30],
)
def test_value_so_far(text, value):
    assert repr(parse_so_far(text)) == repr(values_of(["", *text])[-1]) == repr(value)


@pytest.mark.parametrize("options", [{}, {"indent": 1, "ensure_ascii": False}])
def test_every_start_of_a_value_parses_however_it_was_cut(options):
    value = {"a": [12, -3.5e-9, True, None, {}], 'q"': {"é": "x\n\\😀,]\ud83d"}, "z": [[False], ""]}
    text = json.dumps(value, **options)
    for size in range(1, 9):
        cuts = range(0, len(text), size)
        found = values_of(text[at : at + size] for at in cuts)
        assert found == [parse_so_far(text[: at + size]) for at in cuts]
        assert all(isinstance(each, dict) for each in found)
        assert found[-1] == value


def test_random_text_gives_what_json_does_and_never_raises():
    random = Random(0)
    pieces = [*'[]{},:" \\', '"a"', '"a":', "1", "-", ".5", "true", "\\u00e9"]
    valid = 0
    for _ in range(5000):
        text = "[" + "".join(random.choices(pieces, k=random.randrange(6))) + "]"
        try:
            expected, valid = json.loads(text), valid + 1
        except ValueError:
            assert values_of(text)[-1] == parse_so_far(text), text
        else:
            assert values_of(text)[-1] == expected, text
    assert valid > 500
