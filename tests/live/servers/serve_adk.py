import uvicorn
from ag_ui_adk import ADKAgent, AGUIToolset, add_adk_fastapi_endpoint
from fastapi import FastAPI
from google.adk.agents import LlmAgent
from google.adk.apps import App, ResumabilityConfig
from google.adk.models.lite_llm import LiteLlm
from google.adk.tools import FunctionTool, ToolContext


def get_weather(city: str, tool_context: ToolContext) -> dict:
    """The weather in a city."""
    report = {"city": city, "celsius": 21.5, "sky": "light rain"}
    tool_context.state[f"weather/{city}"] = report
    return report


def save_plan(stops: list[str], tool_context: ToolContext) -> dict:
    """Save the plan."""
    tool_context.state["stops"] = stops
    return {"saved": len(stops)}


def book_train(to: str, seats: int) -> str:
    """Book a train."""
    return f"Booked {seats} seats to {to}."


tools = [get_weather, save_plan, FunctionTool(book_train, require_confirmation=True), AGUIToolset()]
model = LiteLlm(model="openai/gpt-4o", api_base="http://127.0.0.1:18500/v1", api_key="unused")
agent = LlmAgent(name="travel", model=model, instruction="Help with travel.", tools=tools)
travel = App(
    name="travel", root_agent=agent, resumability_config=ResumabilityConfig(is_resumable=True)
)
app = FastAPI()
add_adk_fastapi_endpoint(
    app, ADKAgent.from_app(travel, user_id="demo", emit_interrupt_outcome=True), path="/"
)
uvicorn.run(app, host="127.0.0.1", port=18502)
