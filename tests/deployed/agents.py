"""The agents behind the manual's views, which a test steers from its own process.

An agent queries the database, says `GREETING`, and is silent until it gets an order. On "talk" it
sends tokens slowly, on "rush" as fast as it may, and on "flood" large ones as fast as it may. On
"finish" it sends `LAST_TOKENS` more, and ends its run. The first message of the thread says whether
the agent is "sync" or "async".
"""

import asyncio
import time

from agui_codec.server import RunWriter

GREETING = "Hello. "
LAST_TOKENS = 200
FLOOD_PADDING = "." * 16384
# A flood ends by itself at 64 MiB, which is far more than the sockets on its way can hold.
MOST_TOKENS = 4096

records = {}
"""By thread id: the agent's `order`, the `tokens` that it has sent, and its `end`."""


def token(number, padding=""):
    return f"{number} é🍞{padding} "


def give_order(thread_id, order):
    records[thread_id]["order"] = order


def script(run_input, record):
    """Yields the run's lists of events, and between them the seconds to wait."""
    run = RunWriter(run_input)

    def next_token(padding=""):
        record["tokens"] += 1
        return run.text(token(record["tokens"], padding))

    yield run.text(GREETING)
    while (order := record["order"]) != "finish":
        if order is None:
            yield 0.1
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


def sync_agent(run_input, record, query):
    end = "stopped"
    try:
        query()
        for step in script(run_input, record):
            if isinstance(step, float):
                time.sleep(step)
            else:
                yield step
        query()  # A real agent saves the thread here.
        end = "finished"
    finally:
        record["end"] = end


async def async_agent(run_input, record, aquery):
    end = "stopped"
    try:
        await aquery()
        for step in script(run_input, record):
            if isinstance(step, float):
                await asyncio.sleep(step)
            else:
                yield step
        await aquery()
        end = "finished"
    finally:
        await asyncio.sleep(0.01)  # The cleanup must be allowed to await.
        record["end"] = end


def baker(query=lambda: None, aquery=None):
    """Returns a stand-in for the manual's `bake`, whose agents use the database as given."""

    async def query_in_place():
        query()

    def bake(run_input):
        record = records[run_input["threadId"]] = {"order": None, "tokens": 0, "end": None}
        if run_input["messages"][0]["content"] == "sync":
            return sync_agent(run_input, record, query)
        return async_agent(run_input, record, aquery or query_in_place)

    return bake
