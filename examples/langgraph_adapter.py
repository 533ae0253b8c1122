"""Serves a LangGraph graph over AG-UI, by writing its stream with a `RunWriter`.

Pass `run_graph(graph, run_input)` to an `EventStream` or an `EventStreamResponse`. The graph needs
a checkpointer, and a `messages` key in its state. Its nodes become steps, and may speak at once.
Its tools call `approved`, `ask_client` and `ask_subagent`, as those of `langgraph_bakery.py` do.

The adapter covers streaming models and text. It leaves out reasoning, files, the rest of the state,
and subagents within subagents.
"""

from collections.abc import AsyncIterator
from typing import Any

from langchain_core.messages import AIMessageChunk, BaseMessage, RemoveMessage, ToolMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.pregel import Pregel
from langgraph.types import Command, Interrupt, interrupt

from agui_codec.events import Event, Message, RunAgentInput
from agui_codec.server import RunWriter, SubagentWriter, repair_messages

# The graph waits for a frontend tool as for an approval, but the client sees only a pending call.
FRONTEND = "frontend"


def approved(call_id: str, question: str) -> bool:
    """Pauses a tool until the user has answered, and tells whether it may go on."""
    return interrupt({"reason": "tool_call", "toolCallId": call_id, "message": question}) == "yes"


def ask_client(call_id: str) -> ToolMessage:
    """Pauses a tool until the client has carried the call out, and returns the client's result."""
    result = interrupt({"reason": FRONTEND, "toolCallId": call_id})
    # The mark keeps the result from being sent back to the client, which has it.
    return ToolMessage(result, tool_call_id=call_id, artifact=FRONTEND)


async def ask_subagent(graph: Pregel, call_id: str, task: str) -> str:
    """Runs another graph as the subagent that serves a call, and returns its last words."""
    config = {"metadata": {"subagent": graph.name, "subagent_call_id": call_id}}
    return (await graph.ainvoke({"messages": [("user", task)]}, config))["messages"][-1].text


async def run_graph(graph: Pregel, run_input: RunAgentInput) -> AsyncIterator[list[Event]]:
    """Runs or resumes the graph on the input's thread, and yields the events of the run."""
    stream = GraphWriter(run := RunWriter(run_input))
    yield run.start()
    config = {"configurable": {"thread_id": run_input["threadId"]}}
    start = graph_input(run_input, (await graph.aget_state(config)).interrupts)
    async for namespace, mode, item in graph.astream(
        start, config, stream_mode=["messages", "tasks"], subgraphs=True
    ):
        if mode == "messages":
            yield stream.write(namespace, *item)
        elif not namespace:
            yield run.start_step(item["name"]) if "input" in item else run.finish_step(item["name"])
    asked = [{"id": each.id, **each.value} for each in (await graph.aget_state(config)).interrupts]
    yield run.finish(
        interrupts=[each for each in asked if each["reason"] != FRONTEND],
        pending=[each["toolCallId"] for each in asked if each["reason"] == FRONTEND],
    )


class GraphWriter:
    """Writes LangGraph's messages, each with the writer of the agent that it comes from."""

    def __init__(self, run: RunWriter) -> None:
        self.run = run
        # By the id of the call that each serves.
        self.subagents: dict[str, SubagentWriter] = {}
        # Only a call's first chunk has its id. The others have its message and its index.
        self.call_ids: dict[tuple[str, int], str] = {}

    def write(self, namespace: tuple[str, ...], message: BaseMessage, metadata: Any) -> list[Event]:
        writer, events = self.writer_for(namespace, metadata), []
        if isinstance(message, AIMessageChunk):
            events += writer.text(message.text, message_id=message.id)
            for call in message.tool_call_chunks:
                id = self.call_ids.setdefault((message.id, call["index"]), call["id"])
                events += writer.tool_call(
                    id, call["name"], call["args"] or "", message_id=message.id, index=call["index"]
                )
            if message.chunk_position == "last":
                events += writer.end_message(message.id)
        elif isinstance(message, ToolMessage) and message.artifact != FRONTEND:
            if writer is self.run and message.tool_call_id in self.subagents:
                events += self.subagents.pop(message.tool_call_id).finish()
            events += writer.tool_result(message.tool_call_id, message.text)
        return events

    def writer_for(self, namespace: tuple[str, ...], metadata: Any) -> RunWriter | SubagentWriter:
        call_id = metadata.get("subagent_call_id")
        if call_id is None:
            return self.run
        if call_id not in self.subagents:
            # A resumed task keeps its namespace, so a suspended subagent goes on under its id.
            self.subagents[call_id] = self.run.subagent(
                metadata["subagent"], id=f"{namespace[0]}:{call_id}", tool_call_id=call_id
            )
        return self.subagents[call_id]


def graph_input(run_input: RunAgentInput, waiting: tuple[Interrupt, ...]) -> object:
    """Returns the answers that the graph waits for, or for a new turn, the client's history."""
    messages = run_input["messages"]
    if not waiting or (messages[-1]["role"] == "user" and not run_input.get("resume")):
        # The graph's model sees neither the subagents' messages nor the client's answers to them.
        own = [each for each in messages if "subagentRunId" not in each]
        kept = {None, *call_ids(own)}
        own = [each for each in own if each.get("toolCallId") in kept]
        history = repair_messages(run_input | {"messages": own})
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *map(as_langchain, history)]}
    answers = {}
    for entry in run_input.get("resume", ()):
        is_approved = entry["status"] == "resolved" and entry.get("payload") == {"approved": True}
        answers[entry["interruptId"]] = "yes" if is_approved else "no"
    # The writer sends a repeated id as `<id>--2`, and the graph waits for the newest such call.
    wire_ids = {id.split("--")[0]: id for id in call_ids(messages)}
    results = {each["toolCallId"]: each["content"] for each in messages if each["role"] == "tool"}
    for each in waiting:
        wire_id = wire_ids.get(each.value["toolCallId"])
        if each.value["reason"] == FRONTEND and wire_id in results:
            answers[each.id] = results[wire_id]
    return Command(resume=answers)


def call_ids(messages: list[Message]) -> list[str]:
    return [call["id"] for message in messages for call in message.get("toolCalls", ())]


def as_langchain(message: Message) -> dict[str, object]:
    """LangChain reads OpenAI's form of a message, which differs from AG-UI's in two names."""
    names = {"toolCalls": "tool_calls", "toolCallId": "tool_call_id"}
    renamed = {new: message[old] for old, new in names.items() if old in message}
    return {"role": message["role"], "content": message.get("content", ""), **renamed}
