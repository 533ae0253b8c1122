import uvicorn
from agent_framework import Agent, Content, tool
from agent_framework.ag_ui import (
    AgentFrameworkAgent,
    add_agent_framework_fastapi_endpoint,
    state_update,
)
from agent_framework.openai import OpenAIChatCompletionClient
from fastapi import FastAPI


@tool
def get_weather(city: str) -> Content:
    """The weather in a city."""
    report = {"city": city, "celsius": 21.5, "sky": "light rain"}
    return state_update(
        text=f"{city}: 21.5 °C, light rain", tool_result=report, state={"weather": report}
    )


@tool
def save_plan(stops: list[str]) -> str:
    """Save the plan."""
    return f"Saved {len(stops)} stops."


@tool(approval_mode="always_require")
def book_train(to: str, seats: int) -> str:
    """Book a train."""
    return f"Booked {seats} seats to {to}."


def agent():
    client = OpenAIChatCompletionClient(
        model="gpt-4o", api_key="unused", base_url="http://127.0.0.1:18500/v1"
    )
    return Agent(
        name="travel",
        instructions="Help with travel.",
        client=client,
        tools=[get_weather, save_plan, book_train],
    )


app = FastAPI()
add_agent_framework_fastapi_endpoint(app, agent(), "/", single_user=True)
stateful = AgentFrameworkAgent(
    agent(),
    state_schema={"stops": {"type": "array"}, "weather": {"type": "object"}},
    predict_state_config={"stops": {"tool": "save_plan", "tool_argument": "stops"}},
    require_confirmation=False,
)
add_agent_framework_fastapi_endpoint(app, stateful, "/state", single_user=True)
uvicorn.run(app, host="127.0.0.1", port=18501)
