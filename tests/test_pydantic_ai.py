import asyncio

import pytest
from ag_ui import core, encoder

from agui_codec import decode_events
from agui_codec.sdk import EventEncoder

pytest.importorskip("pydantic_ai")

from pydantic_ai.ui.ag_ui import AGUIAdapter, _event_stream

from tests.support.pydantic_agent import REPLY, agent


def test_swapping_the_encoder_changes_no_byte(monkeypatch):
    user = core.UserMessage(id="u", content="How hot?")
    run_input = core.RunAgentInput(thread_id="t", run_id="r", messages=[user], tools=[], context=[])
    adapter = AGUIAdapter(agent, run_input, accept="*/*")

    async def frames_with(encoder_class, models):
        async def replay():
            for model in models:
                yield model

        monkeypatch.setattr(_event_stream, "EventEncoder", encoder_class)
        return [frame async for frame in adapter.encode_stream(replay())]

    async def main():
        models = [model async for model in adapter.run_stream()]
        return [await frames_with(each, models) for each in (EventEncoder, encoder.EventEncoder)]

    ours, theirs = asyncio.run(main())
    assert ours == theirs
    events = list(decode_events(frame.encode() for frame in ours))
    assert "".join(e["delta"] for e in events if e["type"] == "TEXT_MESSAGE_CONTENT") == REPLY
    assert {"TOOL_CALL_RESULT", "RUN_FINISHED"} <= {event["type"] for event in events}
