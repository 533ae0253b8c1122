import json

import pytest

from agui_codec.conversation.arguments import canonical, parse_so_far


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
    ],
    ids=lambda each: repr(each)[:30],
)
def test_parse_so_far(text, value):
    assert repr(parse_so_far(text)) == repr(value)


@pytest.mark.parametrize("options", [{}, {"indent": 1, "ensure_ascii": False}])
def test_every_start_of_a_value_parses(options):
    value = {"a": [12, -3, True, None, {}], 'q"': {"é": "x\n\\😀,]"}, "z": [[False], ""]}
    text = json.dumps(value, **options)
    for length in range(len(text) + 1):
        assert isinstance(parse_so_far(text[:length]), dict), text[:length]


def test_canonical():
    assert canonical('{"b": 1.0, "a": "\\u00e9"}') == canonical('{"a":"é","b":1}')
    assert len({canonical(each) for each in ("[1]", "[true]", '["1"]', "[1.5]", "[1", "")}) == 6
