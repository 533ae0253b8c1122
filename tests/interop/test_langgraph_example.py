"""The example adapter for LangGraph, in a conversation with the reference client."""

from tests.interop.node import ask_node
from tests.support.langgraph_app import PICK_FLOUR, serve_bakery


def test_an_order_that_is_approved_and_one_that_is_refused(server):
    url, _, orders = serve_bakery(server)
    questions = [{"url": url, "tools": [PICK_FLOUR], "approved": each} for each in (True, False)]
    answers = ask_node("langgraph.js", questions)
    for theirs, outcome in zip(answers, ["rye ordered", "not ordered"], strict=True):
        assert (theirs["complaints"], theirs["otherCalls"]) == ([], [])
        said = [
            each.get("content") or each["toolCalls"][0]["function"]["name"]
            for each in theirs["messages"]
        ]
        assert sorted(said[1:3]) == ["Flour is low.", "The oven is hot."]
        report = f"Flour: {outcome}."
        by_the_buyer = ["pick_flour", "rye", "order", outcome, report]
        assert said[3:] == ["ask_buyer", report, *by_the_buyer, f"Done. {report}"]
    assert orders == ["rye"]
