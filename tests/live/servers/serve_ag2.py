import uvicorn
from ag2 import Agent, Context, tool
from ag2.ag_ui import AGUIStream
from ag2.config import OpenAIConfig
from ag2.middleware import approval_required
from fastapi import FastAPI


@tool
async def get_weather(city: str, context: Context) -> dict:
    """The weather in a city."""
    report = {"city": city, "celsius": 21.5, "sky": "light rain"}
    context.variables["weather"] = {**context.variables.get("weather", {}), city: report}
    return report


@tool
async def save_plan(stops: list[str], context: Context) -> str:
    """Save the plan."""
    context.variables["stops"] = stops
    return f"Saved {len(stops)} stops."


@tool(middleware=[approval_required()])
async def book_train(to: str, seats: int) -> str:
    """Book a train."""
    return f"Booked {seats} seats to {to}."


config = OpenAIConfig(
    model="gpt-4o", api_key="unused", base_url="http://127.0.0.1:18500/v1", streaming=True
)
agent = Agent(
    "travel", prompt="Help with travel.", config=config, tools=[get_weather, save_plan, book_train]
)
app = FastAPI()
app.add_route("/", AGUIStream(agent, require_resume_proof=True).build_asgi())
uvicorn.run(app, host="127.0.0.1", port=18506)
