"""A graph for `langgraph_adapter.py`, on a scripted model.

Two nodes report at once. The baker then asks a buyer, which is a subagent. The buyer has the client
pick a flour, which is a frontend tool, and orders it, which needs approval.
"""

import asyncio
import json
from typing import Annotated

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk, ToolMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from examples.langgraph_adapter import approved, ask_client, ask_subagent

CallId = Annotated[str, InjectedToolCallId]


class ScriptedModel(BaseChatModel):
    """Gives the next reply after each result of the turn. `{}` stands for the latest result.

    A reply is a text, or a tool's name with its arguments. Like some real providers, the model
    gives every call the same id.
    """

    replies: list[str | tuple[str, dict[str, str]]]

    @property
    def _llm_type(self):
        return "scripted"

    def _generate(self, *args, **kwargs):
        raise NotImplementedError("this model only streams")

    async def _astream(self, messages, stop=None, run_manager=None, **kwargs):
        asked = max(place for place, each in enumerate(messages) if each.type == "human")
        results = [each.text for each in messages[asked:] if each.type == "tool"]
        reply = self.replies[min(len(results), len(self.replies) - 1)]
        latest = results[-1] if results else ""
        if isinstance(reply, str):
            chunks = [AIMessageChunk(letter) for letter in reply.format(latest)]
        else:
            arguments = json.dumps({key: each.format(latest) for key, each in reply[1].items()})
            calls = [{"name": reply[0], "id": "call_0"}, *({"args": each} for each in arguments)]
            chunks = [AIMessageChunk("", tool_call_chunks=[each | {"index": 0}]) for each in calls]
        for chunk in chunks:
            await asyncio.sleep(0)
            yield ChatGenerationChunk(message=chunk)


def speaker(*replies):
    model = ScriptedModel(replies=replies)

    async def node(state: MessagesState):
        return {"messages": [await model.ainvoke(state["messages"])]}

    return node


def agent(name, tools, *replies):
    """Returns a graph in which the node `name` calls tools until it has an answer."""
    graph = StateGraph(MessagesState)
    graph.add_node(name, speaker(*replies)).add_node("tools", ToolNode(tools))
    return graph.add_conditional_edges(name, tools_condition).add_edge("tools", name)


def bakery(orders: list[str]):
    """Returns the graph, which adds to `orders` each flour that it orders."""

    @tool
    async def pick_flour(call_id: CallId) -> ToolMessage:
        """Lets the user pick a flour."""
        return ask_client(call_id)

    @tool
    async def order(flour: str, call_id: CallId) -> str:
        """Orders a sack of flour."""
        if not approved(call_id, f"Order {flour}?"):
            return "not ordered"
        orders.append(flour)
        return f"{flour} ordered"

    script = ("pick_flour", {}), ("order", {"flour": "{}"}), "Flour: {}."
    buyer = agent("buyer", [pick_flour, order], *script).add_edge(START, "buyer")

    @tool
    async def ask_buyer(task: str, call_id: CallId) -> str:
        """Has the buyer do a task."""
        return await ask_subagent(buyer.compile(name="buyer"), call_id, task)

    graph = agent("baker", [ask_buyer], ("ask_buyer", {"task": "Buy flour."}), "Done. {}")
    for name, report in ("stock", "Flour is low."), ("oven", "The oven is hot."):
        graph.add_node(name, speaker(report)).add_edge(START, name)
    return graph.add_edge(["stock", "oven"], "baker").compile(checkpointer=InMemorySaver())
