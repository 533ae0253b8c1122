from collections import OrderedDict
from enum import Enum

import pytest

from agui_codec import ProtocolError
from agui_codec._base.limits import MAX_DEPTH
from agui_codec.pipeline.run_input import checked_input
from tests.support.runs import run_input, user


class Flour(str, Enum):
    RYE = "rye"


def nested(levels):
    return [nested(levels - 1)] if levels else 0


def with_a_cycle():
    loop = []
    loop += [loop, loop]
    return loop


def test_a_plain_input_is_copied():
    given = run_input(messages=[user("Hi")], state={"loaves": [{"kg": 1.5}, None, True]})
    checked = checked_input(given, pytest.fail)
    assert repr(checked) == repr(given)
    given["messages"][0].clear()
    given["state"]["loaves"][0].clear()
    assert (checked["messages"], checked["state"]["loaves"][0]) == ([user("Hi")], {"kg": 1.5})


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        ((1, 2), [1, 2]),
        ({1: 2}, {"1": 2}),
        (OrderedDict(a=1), {"a": 1}),
        (Flour.RYE, "rye"),
        (float("nan"), None),
        (float("-inf"), None),
        (nested(MAX_DEPTH - 2), nested(MAX_DEPTH - 2)),
    ],
    ids=lambda each: type(each).__name__,
)
def test_open_json_in_a_valid_input_is_made_plain(value, plain):
    assert repr(checked_input(run_input(state=[value]), pytest.fail)["state"]) == repr([plain])


@pytest.mark.parametrize(
    "value",
    [object(), 10**5000, nested(MAX_DEPTH - 1), with_a_cycle()],
    ids=["object", "huge", "deep", "cycle"],
)
def test_open_json_that_cannot_be_sent_is_refused(value):
    with pytest.raises(ProtocolError, match="the run input at /state/0"):
        checked_input(run_input(state=[value]), pytest.fail)
