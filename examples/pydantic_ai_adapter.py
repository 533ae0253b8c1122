"""Serves a pydantic-ai agent over AG-UI, by writing the agent's own events with a `RunWriter`.

Pass `run_agent(agent, run_input)` to an `EventStream` or an `EventStreamResponse`. The adapter
keeps no flags for what is open, and makes no ids. It covers text, reasoning, the agent's tools and
the client's, and errors. It leaves out approvals, files and a provider's built-in tools.
"""

import json
import logging
from collections.abc import AsyncIterator

from ag_ui import core
from pydantic_ai import Agent, AgentRunResultEvent, DeferredToolRequests, ToolDefinition
from pydantic_ai import messages as ai
from pydantic_ai.toolsets import ExternalToolset
from pydantic_ai.ui.ag_ui import AGUIAdapter

from agui_codec.events import Event, RunAgentInput
from agui_codec.sdk import to_model
from agui_codec.server import RunWriter

logger = logging.getLogger(__name__)

TOOL_STOPPED = "Tool execution was interrupted by an error."


async def run_agent(agent: Agent, run_input: RunAgentInput) -> AsyncIterator[list[Event]]:
    """Runs the agent on the input's thread, and yields the events of the run."""
    run, request = RunWriter(run_input), to_model(run_input, core.RunAgentInput)
    yield run.start()
    client_tools = [
        ToolDefinition(name=t.name, description=t.description, parameters_json_schema=t.parameters)
        for t in request.tools or ()
    ]
    running: list[str] = []
    try:
        async with agent.run_stream_events(
            message_history=AGUIAdapter.load_messages(request.messages),
            toolsets=[ExternalToolset(client_tools)],
            output_type=[agent.output_type, DeferredToolRequests],
        ) as events:
            async for event in events:
                yield write(run, event, running)
    except Exception:
        logger.exception("the agent failed")
        # Without a result, a client would take these calls for its own to carry out.
        for call_id in running:
            yield write_result(run, call_id, TOOL_STOPPED, "failed")
        yield run.fail("The agent failed.")


def write(run: RunWriter, event: object, running: list[str]) -> list[Event]:
    """Translates one of pydantic-ai's events. `running` holds the calls that tools are serving."""
    match event:
        case (
            ai.PartStartEvent(part=ai.TextPart(content=text))
            | ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text))
        ):
            return run.text(text)
        case (
            ai.PartStartEvent(part=ai.ThinkingPart(content=text))
            | ai.PartDeltaEvent(delta=ai.ThinkingPartDelta(content_delta=text))
        ):
            return run.reasoning(text or "")
        case ai.PartEndEvent(part=ai.ThinkingPart() as part):
            # The provider needs these back with the next request.
            keys = ("id", "signature", "provider_name", "provider_details")
            kept = {key: getattr(part, key) for key in keys if getattr(part, key) is not None}
            return run.encrypted_value(json.dumps(kept)) if kept else run.end_message()
        case ai.PartStartEvent(part=ai.ToolCallPart() as part, index=index):
            return run.tool_call(part.tool_call_id, part.tool_name, as_text(part.args), index=index)
        case ai.PartDeltaEvent(delta=ai.ToolCallPartDelta(tool_call_id=str(id)) as delta):
            return run.tool_call(id, None, as_text(delta.args_delta), index=event.index)
        case ai.FunctionToolCallEvent(part=part):
            running.append(part.tool_call_id)
        case ai.FunctionToolResultEvent(part=part) | ai.OutputToolResultEvent(part=part):
            if part.tool_call_id in running:
                running.remove(part.tool_call_id)
            return write_result(run, part.tool_call_id, part.content, part.outcome)
        case AgentRunResultEvent():
            return run.finish()
    return []


def write_result(run: RunWriter, call_id: str, content: object, outcome: str) -> list[Event]:
    """A result has no field for its outcome, so pydantic-ai reads that from an encrypted value."""
    events = run.tool_result(call_id, "" if content is None else content)
    if outcome != "success":
        value = json.dumps({"pydantic_ai": {"outcome": outcome}})
        events += run.encrypted_value(value, message_id=events[-1]["messageId"])
    return events


def as_text(arguments: str | dict[str, object] | None) -> str:
    """A provider gives arguments either as pieces of JSON text, or whole."""
    if isinstance(arguments, dict):
        return json.dumps(arguments, separators=(",", ":"), ensure_ascii=False)
    return arguments or ""
