"""Users' programs for a type checker: one written for it, some examples, and the manual's."""

import shutil

from tests.support import ROOT
from tests.support.pages import PAGES, PYTHON_BLOCK

PROGRAM = """
# pyright: strict
from ag_ui import core, encoder

from agui_codec import CustomRouter, Event, Middleware, OnWarning, check_events, read_events, sdk
from agui_codec.client import HttpTransport, ReplayTransport, RunStatus, Session
from agui_codec.server import RunWriter


def unchanged(event: Event) -> Event:
    return event


def text_of(body: bytes, on_warning: OnWarning) -> str:
    middleware: list[Middleware] = [unchanged]
    events = read_events(body, middleware=middleware, on_warning=on_warning)
    return "".join(event["delta"] for event in events if event["type"] == "TEXT_MESSAGE_CONTENT")


def model_of(event: Event) -> core.BaseEvent:
    return sdk.to_model(event)


def status_of(script: list[core.BaseEvent], question: core.UserMessage) -> RunStatus | None:
    return Session(ReplayTransport(script), messages=[question]).send().wait().status


def message_of(message: core.Message) -> core.Message:
    return sdk.to_model(sdk.from_model(message))


def streamed_text(body: bytes) -> str:
    models = sdk.read_models(body, keep_raw=False)
    return "".join(each.delta for each in models if isinstance(each, core.TextMessageContentEvent))


def reason_of(interrupt: core.Interrupt) -> str:
    return sdk.to_model(sdk.from_model(interrupt), core.Interrupt).reason


def route(router: CustomRouter, run_input: core.RunAgentInput) -> None:
    with HttpTransport("http://localhost/").run(run_input) as sent:
        for event in check_events(sent):
            router.dispatch(model_of(event))


def write(run: RunWriter) -> list[Event]:
    # A strict mypy reports an ignore that is not needed, so the misspelling must be caught.
    run.text("a", metdata={})  # type: ignore
    return run.text("a", metadata={"k": 1}, timestamp=7) + run.activity("p", "A", {}, replace=True)


official: encoder.EventEncoder = sdk.EventEncoder()
"""
# The manual leaves its functions unannotated, for brevity. Their bodies are still checked.
BRIEF = "# mypy: allow-untyped-defs, allow-untyped-calls, allow-incomplete-defs\n"


def write_programs(folder):
    (folder / "program.py").write_text(PROGRAM, "utf-8")
    for name in ("only_new_messages.py", "terminal_chat.py", "websocket_transport.py"):
        shutil.copy(ROOT / "examples" / name, folder)
    for page in PAGES:
        blocks = [code for code, _ in PYTHON_BLOCK.findall(page.read_text("utf-8"))]
        name = f"page_{page.stem.replace('-', '_')}.py"
        (folder / name).write_text(BRIEF + "\n".join(blocks), "utf-8")
