import json
import uuid

import uvicorn
from ag_ui_crewai import (
    CopilotKitState,
    add_crewai_flow_fastapi_endpoint,
    agui_feedback_provider,
    copilotkit_emit_state,
    copilotkit_emit_tool_result,
    copilotkit_predict_state,
    copilotkit_stream,
)
from crewai.flow.flow import Flow, listen, router, start
from crewai.flow.human_feedback import human_feedback
from fastapi import FastAPI
from litellm import acompletion
from pydantic import Field

BACKEND = {"get_weather": {"city": {"type": "string"}}, "save_plan": {"stops": {"type": "array"}}}
TOOLS = [
    {
        "type": "function",
        "function": {"name": name, "parameters": {"type": "object", "properties": properties}},
    }
    for name, properties in BACKEND.items()
]


class State(CopilotKitState):
    stops: list[str] = Field(default_factory=list)
    weather: dict = Field(default_factory=dict)
    bookings: list[str] = Field(default_factory=list)


class Travel(Flow[State]):
    @start()
    async def chat(self):
        await self.reply()

    @router(chat)
    def route(self):
        return "asks" if self.state.bookings else "done"

    @listen("asks")
    @human_feedback(message="Book this train?", provider=agui_feedback_provider)
    def ask(self):
        return self.state.bookings

    @listen(ask)
    async def book(self, answer):
        for call_id in self.state.bookings:
            id, content = str(uuid.uuid4()), answer.feedback or "Cancelled."
            self.state.messages.append(
                {"id": id, "role": "tool", "tool_call_id": call_id, "content": content}
            )
            await copilotkit_emit_tool_result(call_id, content, message_id=id)
        await self.reply()

    @router(book)
    def route_again(self):
        return "asks" if self.state.bookings else "done"

    async def reply(self):
        self.state.bookings = []
        while True:
            response = await copilotkit_stream(
                await acompletion(
                    model="openai/gpt-4o",
                    api_base="http://127.0.0.1:18500/v1",
                    messages=[
                        {"role": "system", "content": "Help with travel."},
                        *self.state.messages,
                    ],
                    tools=[*self.state.copilotkit.actions, *TOOLS],
                    stream=True,
                )
            )
            message = response.choices[0].message
            self.state.messages.append(message)
            for call in message.tool_calls or []:
                if call.function.name == "book_train":
                    self.state.bookings.append(call.id)
            calls = [call for call in message.tool_calls or [] if call.function.name in BACKEND]
            if not calls:
                return
            for call in calls:
                arguments = json.loads(call.function.arguments)
                if call.function.name == "get_weather":
                    result = self.state.weather[arguments["city"]] = {
                        "celsius": 21.5,
                        "sky": "light rain",
                    }
                else:
                    self.state.stops = arguments["stops"]
                    result = {"saved": len(self.state.stops)}
                id, content = str(uuid.uuid4()), json.dumps(result)
                self.state.messages.append(
                    {"id": id, "role": "tool", "tool_call_id": call.id, "content": content}
                )
                await copilotkit_emit_tool_result(call.id, content, message_id=id)
            await copilotkit_emit_state({"stops": self.state.stops, "weather": self.state.weather})
            await copilotkit_predict_state(
                {"stops": {"tool_name": "save_plan", "tool_argument": "stops"}}
            )


app = FastAPI()
add_crewai_flow_fastapi_endpoint(app, Travel(), "/", emit_interrupt_outcome=True)
uvicorn.run(app, host="127.0.0.1", port=18507)
