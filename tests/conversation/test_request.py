"""What a transport sends when it is given a run's input directly."""

from agui_codec.conversation.request import outgoing_input
from tests.support.runs import run_input
from tests.support.threads import answer, holder, said


def sent_ids(messages):
    warned = []
    sent = outgoing_input(run_input() | {"messages": messages}, warned.append)["messages"]
    return [message["id"] for message in sent], [warning.kind for warning in warned]


def test_latest_result_goes_behind_its_call():
    messages = [holder("a", "1"), answer("interim"), said("reasoning"), answer("final")]
    assert sent_ids(messages) == (
        ["a", "final", "reasoning"],
        ["repeated-result", "misplaced-result"],
    )


def test_result_without_a_call_is_sent_but_parts_no_other_from_its_call():
    stray = answer("stray") | {"toolCallId": "other"}
    assert sent_ids([holder("a", "1"), stray, answer("r")]) == (["a", "r", "stray"], [])


def test_calls_that_share_an_id_in_one_message_keep_a_result_each():
    both = holder("a", "1")
    both["toolCalls"] += holder("a", "2")["toolCalls"]
    assert sent_ids([both, answer("r"), answer("s")]) == (["a", "r", "s"], [])
