"""A scripted model behind OpenAI's streaming API. The last user message picks what it does.

Like a real provider, it refuses a history in which calls and results do not pair up.
"""

import json
import re
import time
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PORT = 18500
GREETING = "Hello there."
PLAN_SAVED = "It's 21 °C in both. I saved a plan. ☔"
MAP_SHOWN = "The map now shows Belém."
BOOKING_SETTLED = "That settles the train."
LONG_TEXT = "Walk downhill until you smell the river. " * 40
STOPS = ["Pack a raincoat", 'Lunch at "Café Açaí"', "Fly to 東京"]
FAILURE = {"error": {"message": "The model is overloaded.", "type": "server_error"}}


def say(text):
    return [{"content": piece} for piece in re.findall(r" ?[^ ]+| ", text)]


def call(index, name, **arguments):
    head = {"id": f"call_{uuid.uuid4().hex[:24]}", "type": "function"}
    pieces = re.findall(r".{1,6}", json.dumps(arguments, ensure_ascii=False))
    parts = [{**head, "function": {"name": name, "arguments": ""}}]
    parts += [{"function": {"arguments": piece}} for piece in pieces]
    return [{"tool_calls": [{"index": index, **part}]} for part in parts]


def script(messages):
    """Returns the deltas of the next reply."""
    # AG2 adds an empty user message, and LlamaIndex puts the state ahead of the user's words.
    turn = max(at for at, each in enumerate(messages) if each["role"] == "user" and each["content"])
    asked = json.dumps(messages[turn]["content"]).rpartition("</state>")[2]
    results = sum(message["role"] == "tool" for message in messages[turn:])
    forecasts = [*call(0, "get_weather", city="São Paulo"), *call(1, "get_weather", city="東京")]
    porto, settled = call(0, "book_train", to="Porto", seats=2), say(BOOKING_SETTLED)
    # For each word, the reply to the question, to one result, and so on.
    replies = {
        "weather": [say("Let me check.") + forecasts, [], call(0, "save_plan", stops=STOPS)],
        "Book": [porto, settled],
        "both trains": [[*porto, *call(1, "book_train", to="Faro", seats=1)], [], settled],
        "and then": [porto, call(0, "book_train", to="Faro", seats=1), settled],
        "map": [say("Opening it.") + call(0, "show_map", place="Belém"), say(MAP_SHOWN)],
        # LlamaIndex hands a frontend tool's result to the model as a user message.
        "shown": [say(MAP_SHOWN)],
        "three days": [say(LONG_TEXT)],
        "every stop": [call(0, "save_plan", stops=STOPS * 20)],
        "timetable": [[*say("The first train leaves at"), FAILURE]],
    }
    replies["weather"].append(say(PLAN_SAVED))
    found = [steps for word, steps in replies.items() if word in asked and results < len(steps)]
    return found[0][results] if found else say(GREETING)


def fault_in(messages):
    """Returns why a provider would refuse this history, or None."""
    waiting = set()
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                return f"no call waits for the result of {message['tool_call_id']}"
            waiting.remove(message["tool_call_id"])
        elif waiting:
            break
        else:
            waiting = {each["id"] for each in message.get("tool_calls") or ()}
    return f"the calls {sorted(waiting)} have no result" if waiting else None


class ModelHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.histories.append(request["messages"])
        fault = fault_in(request["messages"])
        self.send_response(400 if fault else 200)
        self.send_header("content-type", "application/json" if fault else "text/event-stream")
        self.end_headers()
        if fault:
            self.wfile.write(json.dumps({"error": {"message": fault}}).encode())
            return
        # An agent whose run is stopped may hang up.
        with suppress(ConnectionError):
            self.stream(request["model"], script(request["messages"]))

    def stream(self, model, deltas):
        base = {"id": f"chatcmpl-{uuid.uuid4().hex[:24]}", "object": "chat.completion.chunk"}
        base |= {"created": int(time.time()), "model": model}
        finish = "tool_calls" if "tool_calls" in deltas[-1] else "stop"
        for delta in [{"role": "assistant", **deltas[0]}, *deltas[1:], {}]:
            if delta is FAILURE:
                time.sleep(0.1)
                self.send(json.dumps(FAILURE))
                return
            choice = {"index": 0, "delta": delta, "finish_reason": None if delta else finish}
            self.send(json.dumps({**base, "choices": [choice]}))
        self.send("[DONE]")

    def send(self, data):
        self.wfile.write(f"data: {data}\n\n".encode())
        time.sleep(0.002)

    def log_message(self, *arguments):
        """Keeps the requests out of the tests' output."""


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", PORT), ModelHandler)
        self.histories = [[]]
