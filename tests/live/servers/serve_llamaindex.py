import uvicorn
from fastapi import FastAPI
from llama_index.core.workflow import Context
from llama_index.llms.openai import OpenAI
from llama_index.protocols.ag_ui.router import get_ag_ui_workflow_router


async def get_weather(ctx: Context, city: str) -> str:
    """The weather in a city."""
    state = await ctx.store.get("state")
    weather = {**state.get("weather", {}), city: {"celsius": 21.5, "sky": "light rain"}}
    await ctx.store.set("state", {**state, "weather": weather})
    return f"{city}: 21.5 °C, light rain"


async def save_plan(ctx: Context, stops: list[str]) -> str:
    """Save the plan."""
    await ctx.store.set("state", {**await ctx.store.get("state"), "stops": stops})
    return f"Saved {len(stops)} stops."


llm = OpenAI(model="gpt-4o", api_key="unused", api_base="http://127.0.0.1:18500/v1", max_retries=0)
app = FastAPI()
app.include_router(
    get_ag_ui_workflow_router(
        llm=llm, backend_tools=[get_weather, save_plan], system_prompt="Help with travel."
    )
)
uvicorn.run(app, host="127.0.0.1", port=18505)
