from agui_codec.conversation.arguments import canonical


def test_canonical():
    assert canonical('{"b": 1.0, "a": "\\u00e9"}') == canonical('{"a":"é","b":1}')
    assert len({canonical(each) for each in ("[1]", "[true]", '["1"]', "[1.5]", "[1", "")}) == 6
