"""The agents behind the manual's views, which a test steers from its own process.

An agent queries the database, says `GREETING`, and is silent until it gets an order. On "talk" it
sends tokens slowly, on "rush" as fast as it may, and on "flood" large ones as fast as it may. On
"finish" it sends `LAST_TOKENS` more, and ends its run. On "save" it stores a row first, and on
"fail" it stores one and raises. The thread's first message gives the agent's kind: "async", "sync",
which yields `[]` while it is silent, or "threaded", which only blocks and has `own_thread=True`.
"""

import asyncio
import time
from contextvars import ContextVar

from agui_codec.server import RunWriter

GREETING = "Hello. "
LAST_TOKENS = 200
FLOOD_PADDING = "." * 16384
# A flood ends by itself at 64 MiB, which is far more than the sockets on its way can hold.
MOST_TOKENS = 4096
FAILURE = "the oven is out"

current_input = ContextVar("current_input", default=None)
"""The run's input. It is set only from the call of `bake` until the view has made its stream."""

records = {}
"""By thread id: the agent's `order`, the `tokens` that it has sent, and its `end`."""


def token(number, padding=""):
    return f"{number} é🍞{padding} "


def kind_of(run_input):
    return run_input["messages"][0]["content"]


def give_order(thread_id, order):
    records[thread_id]["order"] = order


def script(run_input, record, save):
    """Yields the run's lists of events, and between them the seconds to wait."""
    run = RunWriter(run_input)

    def next_token(padding=""):
        record["tokens"] += 1
        return run.text(token(record["tokens"], padding))

    record["has_context"] = current_input.get() is run_input
    yield run.text(GREETING)
    while (order := record["order"]) != "finish":
        if order is None:
            yield from [0.1, []] if kind_of(run_input) == "sync" else [0.1]
        elif order in ("save", "fail"):
            save(run_input["threadId"])
            if order == "fail":
                raise LookupError(FAILURE)
            break
        elif order == "talk":
            yield next_token()
            yield 0.02
        elif order == "rush":
            yield next_token()
        elif order == "flood" and record["tokens"] < MOST_TOKENS:
            yield next_token(FLOOD_PADDING)
        else:
            break
    for _ in range(LAST_TOKENS):
        yield next_token()
    yield run.finish()


def sync_agent(run_input, record, query, save):
    end = "stopped"
    try:
        query()
        for step in script(run_input, record, save):
            if isinstance(step, float):
                time.sleep(step)
            else:
                yield step
        query()  # A real agent saves the thread here.
        end = "finished"
    finally:
        record["end"] = end


async def async_agent(run_input, record, aquery, save):
    end = "stopped"
    try:
        await aquery()
        for step in script(run_input, record, save):
            if isinstance(step, float):
                await asyncio.sleep(step)
            else:
                yield step
        await aquery()
        end = "finished"
    finally:
        await asyncio.sleep(0.01)  # The cleanup must be allowed to await.
        record["end"] = end


def baker(query=lambda: None, aquery=None, save=lambda thread_id: None):
    """Returns a stand-in for the manual's `bake`, whose agents use the database as given."""

    async def query_in_place():
        query()

    def bake(run_input):
        record = records[run_input["threadId"]] = {"order": None, "tokens": 0, "end": None}
        current_input.set(run_input)
        if kind_of(run_input) != "async":
            return sync_agent(run_input, record, query, save)
        return async_agent(run_input, record, aquery or query_in_place, save)

    return bake
