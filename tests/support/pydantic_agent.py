"""A real pydantic-ai agent on its test model, which needs no network."""

from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel

REPLY = "Bake at 240 °C, 한 시간."

agent = Agent(TestModel(custom_output_text=REPLY))


@agent.tool_plain
def oven_temperature(room: str) -> int:
    return 240
