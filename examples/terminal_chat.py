"""A chat in the terminal. Start it with an agent's URL, and end it with an empty line.

It prints the answer as it arrives, carries out frontend tools, and asks the user whenever the agent
is interrupted. An agent's text can hold escape sequences, so filter it if you do not trust it.
"""

import json
import sys
from collections.abc import Callable, Mapping

from agui_codec.client import HttpTransport, Run, Session

Ask = Callable[[str], str]
Functions = Mapping[str, Callable[..., object]]


def chat(session: Session, ask: Ask = input, functions: Functions | None = None) -> None:
    """Holds the conversation. `functions` has one for each of the session's tools, by its name."""
    while line := ask("> "):
        run = show(session.send(line))
        while run.status == "success" or session.interrupts:
            has_answered = carry_out(session, functions or {})
            if session.interrupts:
                run = settle(session, ask)
            elif has_answered:
                run = show(session.send())
            else:
                break


def show(run: Run) -> Run:
    for update in run.updates():
        if update.kind == "text":
            print(update.delta, end="", flush=True)
        elif update.kind == "tool_call" and update.is_complete:
            print(f"[{update.name} {update.arguments}]", end="")
        elif update.kind == "subagent":
            print(f"[{update.name} {update.status}]", end="")
        elif update.kind == "done":
            print(f" ({update.error})" if update.error else "")
    return run


def carry_out(session: Session, functions: Functions) -> bool:
    """Answers the pending calls, and tells whether there were any."""
    # Without tools, a session cannot tell the agent's own calls from the application's.
    calls = session.pending_tool_calls if session.tools else []
    for call in calls:
        try:
            arguments = json.loads(call["function"]["arguments"] or "{}")
            function = functions[call["function"]["name"]]
            session.answer(call["id"], function(**arguments))
        except Exception as error:
            session.answer(call["id"], error=repr(error))
    return bool(calls)


def settle(session: Session, ask: Ask) -> Run:
    """Asks the user about each interrupt, and resumes the run."""
    answers = {
        each["id"]: {"approved": ask(f"{each.get('message')} [y/n] ") == "y"}
        for each in session.interrupts
    }
    run = show(session.resume(answers))
    if run.status == "failed" and session.interrupts:
        # An agent that still holds the interrupts takes no message until they are settled.
        run = show(session.resume(cancel=[each["id"] for each in session.interrupts]))
        if run.status == "failed":
            session.drop_interrupts()
    return run


if __name__ == "__main__":
    chat(Session(HttpTransport(sys.argv[1])))
