"""The LangGraph example behind an endpoint. It is imported late, since that takes over a second."""

import pytest

from agui_codec.starlette import EventStreamResponse, read_run_input

PICK_FLOUR = {"name": "pick_flour", "description": "Lets the user pick a flour."}


def serve_bakery(server):
    """Returns the endpoint's URL, the graph, and the list of the flours that it has ordered."""
    pytest.importorskip("langgraph")
    from examples.langgraph_adapter import run_graph
    from examples.langgraph_bakery import bakery

    graph = bakery(orders := [])

    async def view(request):
        return EventStreamResponse(run_graph(graph, await read_run_input(request)))

    return server.handle(view), graph, orders
