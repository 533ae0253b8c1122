import uvicorn
from ag_ui_strands import (
    PredictStateMapping,
    StrandsAgent,
    StrandsAgentConfig,
    ToolBehavior,
    add_strands_fastapi_endpoint,
)
from fastapi import FastAPI
from strands import Agent, tool
from strands.models.openai import OpenAIModel


@tool
def get_weather(city: str) -> dict:
    """The weather in a city."""
    return {"city": city, "celsius": 21.5, "sky": "light rain"}


@tool
def save_plan(stops: list[str]) -> str:
    """Save the plan."""
    return f"Saved {len(stops)} stops."


@tool
def book_train(to: str, seats: int) -> str:
    """Book a train."""
    return f"Booked {seats} seats to {to}."


model = OpenAIModel(
    client_args={"api_key": "unused", "base_url": "http://127.0.0.1:18500/v1"}, model_id="gpt-4o"
)
agent = Agent(
    model=model,
    system_prompt="Help with travel.",
    tools=[get_weather, save_plan, book_train],
    callback_handler=None,
)
behaviors = {
    "get_weather": ToolBehavior(
        state_from_result=lambda c: {"stops": [], "weather": c.result_data}
    ),
    "save_plan": ToolBehavior(
        predict_state=[PredictStateMapping("stops", "save_plan", "stops")],
        state_from_args=lambda c: c.tool_input,
    ),
    "book_train": ToolBehavior(interrupt_on_call=True),
}
app = FastAPI()
add_strands_fastapi_endpoint(
    app, StrandsAgent(agent, "travel", config=StrandsAgentConfig(tool_behaviors=behaviors)), "/"
)
uvicorn.run(app, host="127.0.0.1", port=18503)
